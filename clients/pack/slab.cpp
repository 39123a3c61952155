#include "pack/slab.h"

#include <algorithm>
#include <cstring>

#include "pack/block_rows.h"
#include "pack/value_range.h"

namespace weftlt::pack {
namespace {

/// One part's rows within a slab.
template <Direction kDirection>
struct Mover {
  const Source& source;
  Index expert;  // of the source
  Range rows;    // of the slab
  Index shift;   // from those to the source's
  Range columns;

  static void moveBytes(std::byte* stored, std::byte* staged, std::size_t count) {
    kDirection == Direction::fromSources ? std::memcpy(staged, stored, count)
                                         : std::memcpy(stored, staged, count);
  }

  static unsigned nibble(const std::byte* bytes, Index at) {
    return std::to_integer<unsigned>(bytes[at >> 1]) >> (at & 1) * 4 & 15;
  }

  static void setNibble(std::byte* bytes, Index at, unsigned value) {
    bytes[at >> 1] = (bytes[at >> 1] & std::byte{0xF0} >> (at & 1) * 4) |
                     static_cast<std::byte>((value & 15) << (at & 1) * 4);
  }

  /// In blocks of columns, since a source may have its rows side by side.
  template <class Function>
  void forEach(Range span, Index step, const Function& function) const {
    constexpr Index kBlock = 64;
    for (Index first = span.begin; first < span.end; first += kBlock) {
      const Index end = std::min(first + kBlock, span.end);
      for (Index row = rows.begin; row < rows.end; ++row) {
        for (Index column = first; column < end; column += step) function(row, column);
      }
    }
  }

  Index codeAt(Index row, Index column) const {
    return source.codeAt(expert, row + shift, columns.begin + column);
  }

  template <std::size_t kBytes>
  void moveElements(std::byte* stored, std::byte* staged, Index ld) const {
    if (!source.transposed) {
      for (Index row = rows.begin; row < rows.end; ++row)
        moveBytes(stored + codeAt(row, 0) * kBytes, staged + row * ld * kBytes,
                  columns.size() * kBytes);
      return;
    }
    std::byte* corner = stored + codeAt(0, 0) * Index{kBytes};
    forEach({0, columns.size()}, 1, [=, m = source.m](Index row, Index column) {
      moveBytes(corner + (column * m + row) * kBytes, staged + (row * ld + column) * kBytes,
                kBytes);
    });
  }

  void moveNibbles(std::byte* stored, std::byte* staged, Index ld) const {
    const bool byWords = source.encoding != Encoding::awq && columns.begin % 8 == 0;
    const Index whole = byWords ? columns.size() / 8 * 8 : 0;
    const auto oriented = [](auto ofStored, auto ofStaged) {
      return kDirection == Direction::fromSources ? std::pair(ofStored, ofStaged)
                                                  : std::pair(ofStaged, ofStored);
    };
    const unsigned flip = source.codeFlip();
    forEach({0, whole}, 8, [&](Index row, Index column) {
      const auto [from, to] =
          oriented(stored + codeAt(row, column) / 2, staged + (row * ld + column) / 2);
      std::uint32_t word = 0;
      std::memcpy(&word, from, sizeof word);
      word ^= flip * 0x11111111U;
      std::memcpy(to, &word, sizeof word);
    });
    forEach({whole, columns.size()}, 1, [&](Index row, Index column) {
      const auto [from, to] = oriented(stored, staged);
      const auto [fromAt, toAt] = oriented(codeAt(row, column), row * ld + column);
      setNibble(to, toAt, nibble(from, fromAt) ^ flip);
    });
  }

  void moveCodes(std::byte* stored, std::byte* staged, Index ld, int bits) const {
    switch (bits) {
      case 4: return moveNibbles(stored, staged, ld);
      case 8: return moveElements<1>(stored, staged, ld);
      case 16: return moveElements<2>(stored, staged, ld);
      case 32: return moveElements<4>(stored, staged, ld);
      default: return moveElements<8>(stored, staged, ld);
    }
  }

  void moveZero(std::byte* stored, Index at, std::byte& zero) const {
    const unsigned place = at % 8 * 4;
    std::uint32_t word = 0;
    std::memcpy(&word, stored + at / 8 * 4, sizeof word);
    if constexpr (kDirection == Direction::fromSources) {
      zero = static_cast<std::byte>((word + source.zeroOffset()) >> place & 15);
    } else {
      word += (std::to_integer<std::uint32_t>(zero) - source.zeroOffset() % 16) << place;
      std::memcpy(stored + at / 8 * 4, &word, sizeof word);
    }
  }

  /// The slab's are in panels. FP8 with no scales gets ones.
  void moveScales(const Locator& locate, const Format& format, std::byte* scales,
                  std::byte* zeros) const {
    std::byte* storedScales = source.scales ? locate(source.scales->name) : nullptr;
    std::byte* storedZeros = source.zeros ? locate(source.zeros->name) : nullptr;
    const Index groups = format.groupSize > 0 ? ceilDiv(columns.size(), format.groupSize) : 1;
    const Index bytes = bitsOf(format.scaleType) / 8;
    float one = 1;
    forEach({0, groups}, 1, [&](Index row, Index group) {
      const Index at = (row / kPanelRows * groups + group) * kPanelRows + row % kPanelRows;
      const Index column = columns.begin + group * format.groupSize;
      moveBytes(storedScales != nullptr
                    ? storedScales + source.scaleAt(expert, row + shift, column) * bytes
                    : reinterpret_cast<std::byte*>(&one),
                scales + at * bytes, bytes);
      if (storedZeros != nullptr)
        moveZero(storedZeros, source.zeroAt(row + shift, column), zeros[at]);
    });
  }
};

}  // namespace

Slab::Slab(const Recipe& recipe) : recipe_(recipe), shape_(recipe.shape) {
  // Small enough for the cache, and tall enough to use whole cache lines of a transposed source.
  constexpr Index kBytes = 1 << 20;
  const Index rowBytes = stagedRowBytes();
  mostRows_ =
      std::min(std::max<Index>(kBytes / rowBytes / kPanelRows, 4), ceilDiv(shape_.m, kPanelRows)) *
      kPanelRows;
  shape_.m = mostRows_;
  shape_.experts = 1;
  staged_.resize(mostRows_ * rowBytes);
  for (std::size_t i = 0; i < packed_.size(); ++i) packed_[i].resize(sizes()[i]);
}

void Slab::forEach(const std::function<void()>& function) {
  for (expert_ = 0; expert_ < recipe_.shape.experts; ++expert_) {
    for (firstRow_ = 0; firstRow_ < recipe_.shape.m; firstRow_ += mostRows_) {
      shape_.m = std::min(mostRows_, recipe_.shape.m - firstRow_);
      if (std::ranges::any_of(recipe_.parts,
                              [&](const Part& part) { return rowsOf(part).size() > 0; }))
        function();
    }
  }
}

std::array<std::size_t, 3> Slab::offsets() const {
  const Index rowsBefore = expert_ * ceilDiv(recipe_.shape.m, kPanelRows) * kPanelRows + firstRow_;
  return WeightShape{shape_.format, rowsBefore, shape_.k}.bytes();
}

Range Slab::rowsOf(const Part& part) const {
  if (expert_ < part.expert || expert_ >= part.expert + part.source.experts) return {};
  return {std::max<Index>(part.row - firstRow_, 0),
          std::min(part.row + part.rows.size() - firstRow_, shape_.m)};
}

MatrixView Slab::stagedView() {
  MatrixView view(staged_.data(), recipe_.stagedFormat().type, shape_.m, shape_.k);
  const Index length = recipe_.stagedFormat().row().blockLength;
  view.ld = ceilDiv(view.ld, length) * length;
  return view;
}

Index Slab::stagedRowBytes() const {
  const weftLtFormat_t& row = recipe_.stagedFormat().row();
  return ceilDiv(shape_.k, row.blockLength) * row.blockBytes;
}

void Slab::walkBlocks(Direction direction, const Part& part, Range rows, const Locator& locate) {
  const Index expert = expert_ - part.expert;
  const Index firstLine = expert * part.source.m + firstRow_ - part.row + part.rows.begin;
  for (Index row = rows.begin; row < rows.end; ++row) {
    moveBlockRow(direction, part.source, locate, firstLine + row, recipe_.columns,
                 &staged_[row * stagedRowBytes()]);
  }
  if (direction == Direction::fromSources && shape_.format.hasScales()) {
    std::fill_n(reinterpret_cast<float*>(packed_[1].data()) + rows.begin, rows.size(),
                factorOf(part.source, locate, expert));
  }
}

template <Direction kDirection>
void Slab::walk(const Locator& locate) {
  for (const Part& part : recipe_.parts) {
    const Range rows = rowsOf(part);
    if (rows.size() <= 0) continue;
    if (part.source.inBlocks()) {
      walkBlocks(kDirection, part, rows, locate);
      continue;
    }
    const Mover<kDirection> mover{part.source, expert_ - part.expert, rows,
                                  firstRow_ - part.row + part.rows.begin, recipe_.columns};
    mover.moveCodes(locate(part.source.weight.name), staged_.data(), stagedView().ld,
                    bitsOf(stagedView().type));
    if (isImported()) mover.moveScales(locate, shape_.format, packed_[1].data(), packed_[2].data());
  }
}

std::array<const std::byte*, 3> Slab::pack(weftLtHandle_t handle, const Locator& locate) {
  for (const int padded : {1, 2}) std::ranges::fill(packed_[padded], std::byte{0});
  walk<Direction::fromSources>(locate);
  const PackedWeight weight(shape_, packed_[0].data(), packed_[1].data(), packed_[2].data());
  if (isImported()) {
    check(weftLtRepack(handle, stagedView().layout(), staged_.data(), weight.layout(),
                       weight.codes(), nullptr));
  } else {
    const MatrixView values = stagedView();
    requireRepresentable(std::span(staged_).first(values.rows * stagedRowBytes()), values.type,
                         shape_.format);
    weight.search(handle, values);
  }
  return {packed_[0].data(), packed_[1].data(), packed_[2].data()};
}

bool Slab::fits(weftLtHandle_t handle, const Locator& locate) {
  walk<Direction::fromSources>(locate);
  return PackedWeight(shape_, packed_[0].data()).loadIfItFits(handle, stagedView());
}

void Slab::unpack(weftLtHandle_t handle, const std::array<const std::byte*, 3>& packed,
                  const Locator& locate) {
  // The copies are aligned, whatever wrote the file.
  for (std::size_t i = 0; i < packed.size(); ++i)
    std::copy_n(packed[i], sizes()[i], packed_[i].data());
  const PackedWeight weight(shape_, packed_[0].data(), packed_[1].data(), packed_[2].data());
  if (isImported()) {
    check(weftLtRepack(handle, weight.layout(), weight.codes(), stagedView().layout(),
                       staged_.data(), nullptr));
  } else {
    weight.unpack(handle, stagedView());
  }
  walk<Direction::toSources>(locate);
}

void moveBias(Direction direction, const Recipe& recipe, std::byte* joined, const Locator& locate) {
  for (const Part& part : recipe.parts) {
    if (!part.source.bias) continue;
    const TensorInfo& bias = *part.source.bias;
    const auto bytes = static_cast<Index>(bias.bits() / 8);
    for (Index expert = 0; expert < part.source.experts; ++expert) {
      std::byte* from = locate(bias.name) + (expert * part.source.m + part.rows.begin) * bytes;
      std::byte* to = joined + ((part.expert + expert) * recipe.shape.m + part.row) * bytes;
      if (direction == Direction::toSources) std::swap(from, to);
      std::memcpy(to, from, part.rows.size() * bytes);
    }
  }
}

}  // namespace weftlt::pack
