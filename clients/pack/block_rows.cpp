#include "pack/block_rows.h"

#include <cmath>
#include <cstring>

namespace weftlt::pack {
namespace {

/// A checkpoint has the even and the odd value in one byte, and a block has i and i + 8.
void moveNvfp4Group(Direction direction, std::byte* stored, std::byte* staged) {
  constexpr int kBytes = kNvfp4Group / 2;
  const std::byte* from = direction == Direction::fromSources ? stored : staged;
  std::array<std::byte, kBytes> moved{};
  for (int i = 0; i < kNvfp4Group; ++i) {
    std::pair places(i, i % kBytes * 2 + i / kBytes);  // in half bytes
    if (direction == Direction::toSources) std::swap(places.first, places.second);
    const std::byte code = from[places.first / 2] >> places.first % 2 * 4 & std::byte{15};
    moved[places.second / 2] |= code << places.second % 2 * 4;
  }
  std::ranges::copy(moved, direction == Direction::fromSources ? staged : stored);
}

void moveNvfp4Row(Direction direction, std::byte* codes, std::byte* scales, Index groups,
                  std::byte* blocks) {
  const weftLtFormat_t& format = Format{WEFTLT_R_NVFP4}.row();
  const Index blockGroups = format.blockLength / kNvfp4Group;  // whose scales come first
  for (Index group = 0; group < groups; ++group) {
    std::byte* block = blocks + group / blockGroups * format.blockBytes;
    const Index place = group % blockGroups;
    moveNvfp4Group(direction, codes + group * kNvfp4Group / 2,
                   block + blockGroups + place * kNvfp4Group / 2);
    if (direction == Direction::toSources) {
      scales[group] = block[place];
      continue;
    }
    constexpr std::byte kNan{0x7F};
    constexpr std::byte kMinusZero{0x80};
    require(scales[group] < kNan || scales[group] == kMinusZero,
            "one of its scales is negative or NaN, which NVFP4's blocks cannot hold");
    block[place] = scales[group];
  }
}

}  // namespace

void moveBlockRow(Direction direction, const Source& source, const Locator& locate, Index line,
                  Range columns, std::byte* blocks) {
  std::byte* codes = locate(source.weight.name);
  const Index first = line * source.k + columns.begin;
  if (source.scales) {
    return moveNvfp4Row(direction, codes + first / 2,
                        locate(source.scales->name) + first / kNvfp4Group,
                        columns.size() / kNvfp4Group, blocks);
  }
  const weftLtFormat_t& format = source.format().row();
  codes += first / format.blockLength * format.blockBytes;
  if (direction == Direction::toSources) std::swap(codes, blocks);
  std::memcpy(blocks, codes, columns.size() / format.blockLength * format.blockBytes);
}

float factorOf(const Source& source, const Locator& locate, Index expert) {
  if (!source.factor) return 1;
  float stored = 0;
  const bool isShared = source.factor->size() == sizeof stored;
  std::memcpy(&stored, locate(source.factor->name) + (isShared ? 0 : expert * sizeof stored),
              sizeof stored);
  const float factor = source.dividesByFactor ? 1 / stored : stored;
  require(std::isfinite(factor), Quoted{source.factor->name}, " is ", stored,
          ", which leaves no finite weight");
  return factor;
}

}  // namespace weftlt::pack
