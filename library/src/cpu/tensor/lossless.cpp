#include "cpu/tensor/lossless.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <functional>

#include "core/error.h"
#include "cpu/tensor/copy_window.h"
#include "cpu/tensor/panels.h"

namespace weftlt::cpu {
namespace {

using lossless::Block;

/// One block's values, with zeros for its padding, and the table that suits them.
class BlockEncoder {
 public:
  BlockEncoder(const Matrix& source, Index batch, Range lines, Index first) {
    const Matrix own = source.batch(batch).window(
        lines, piece(first / lossless::kDepth, lossless::kDepth, source.inner));
    const Matrix values = Matrix::dense(values_, WEFTLT_R_16BF, kPanelRows, lossless::kDepth);
    if (isLossless(source.type)) {
      const LosslessCopy copy{own, values};
      for (Index row = 0; row < kPanelRows; ++row) copy.convert(0, row, 0);
    } else if (source.type == WEFTLT_R_16BF) {
      copyWindow(own, values);
    } else {
      visitElement<float>(source.type, [&]<class T>(T) {
        T wide[kPanelRows][lossless::kDepth];
        copyWindow(own, Matrix::dense(wide, source.type, kPanelRows, lossless::kDepth));
        for (Index row = 0; row < kPanelRows; ++row) {
          for (Index k = 0; k < lossless::kDepth; ++k)
            values_[row][k] = convertElement<BFloat16>(wide[row][k]).bits;
        }
      });
    }
    findUsualRange();
  }

  bool fits() const {
    return unusual_ <= lossless::kMostExceptions || commonest().missed <= lossless::kMostExceptions;
  }

  Block encoded() const {
    Block block{};
    Codes codes;
    unusual_ == 0 ? codeByRange(block, codes) : codeByCounts(block, codes);
    // The loops over a piece become vectors, since what they write is local.
    for (Index row = 0; row < kPanelRows; ++row) {
      for (Index first = 0; first < lossless::kDepth; first += kPieceBytes) {
        std::uint8_t low[kPieceBytes];
        for (Index i = 0; i < kPieceBytes; ++i) low[i] = values_[row][first + i];
        std::memcpy(block.lowBytes + lossless::placeOf(row, first), low, sizeof low);
      }
      for (Index first = 0; first < lossless::kDepth; first += 2 * kPieceBytes) {
        std::uint8_t pairs[kPieceBytes];
        for (Index i = 0; i < kPieceBytes; ++i)
          pairs[i] = codes[row][first + i] | codes[row][first + kPieceBytes + i] << 4;
        std::memcpy(block.codes + Block::codeByte(lossless::placeOf(row, first)), pairs,
                    sizeof pairs);
      }
    }
    return block;
  }

 private:
  using Codes = std::uint8_t[kPanelRows][lossless::kDepth];
  static constexpr int kHighBytes = 256;
  static constexpr int kSizes = lossless::kTableEntries / 2;  // each with both signs

  struct Table {
    std::array<std::uint8_t, lossless::kTableEntries> highBytes;
    int entries;
    int missed;  // values
  };

  static std::int16_t sizeOf(std::uint16_t bits) { return bits >> 8 & 0x7F; }

  /// Most blocks have nothing but their largest sizes, and so need no counting, which is slow.
  void findUsualRange() {
    std::int16_t largest = kSizes - 1;
    for (const auto& row : values_) {
      for (const std::uint16_t bits : row) largest = std::max(largest, sizeOf(bits));
    }
    const std::int16_t least = largest - (kSizes - 1);
    std::int16_t unusual = 0;
    for (const auto& row : values_) {
      for (const std::uint16_t bits : row) unusual += sizeOf(bits) < least ? 1 : 0;
    }
    least_ = least;
    unusual_ = unusual;
  }

  void codeByRange(Block& block, Codes& codes) const {
    for (int code = 0; code < lossless::kTableEntries; ++code)
      block.table[code] = code / kSizes << 7 | (least_ + code % kSizes);
    for (Index row = 0; row < kPanelRows; ++row) {
      for (Index k = 0; k < lossless::kDepth; ++k)
        codes[row][k] = (values_[row][k] >> 15) * kSizes + sizeOf(values_[row][k]) - least_;
    }
  }

  void codeByCounts(Block& block, Codes& codes) const {
    constexpr std::uint8_t kMissing = lossless::kTableEntries;
    const Table table = commonest();
    std::array<std::uint8_t, kHighBytes> codeOf;
    codeOf.fill(kMissing);
    for (int code = 0; code < table.entries; ++code)
      codeOf[block.table[code] = table.highBytes[code]] = code;

    int listed = 0;
    for (Index row = 0; row < kPanelRows; ++row) {
      for (Index k = 0; k < lossless::kDepth; ++k) {
        const unsigned high = values_[row][k] >> 8;
        codes[row][k] = codeOf[high];
        if (codes[row][k] != kMissing) continue;
        const auto exception = static_cast<std::uint16_t>(
            Block::kListed + high / 16 * lossless::kValues + lossless::placeOf(row, k));
        std::memcpy(block.exceptions[listed++], &exception, sizeof exception);
        codes[row][k] = high % 16;
      }
    }
  }

  Table commonest() const {
    // Most values have one of a few high bytes, so a sole count would always wait for itself.
    constexpr int kTallies = 4;
    std::uint16_t tallies[kTallies][kHighBytes] = {};
    for (const auto& row : values_) {
      for (Index k = 0; k < lossless::kDepth; k += kTallies) {
        for (int i = 0; i < kTallies; ++i) ++tallies[i][row[k + i] >> 8];
      }
    }
    std::array<int, kHighBytes> found;  // each as its count and then itself
    int count = 0;
    for (int high = 0; high < kHighBytes; ++high) {
      int times = 0;
      for (const auto& tally : tallies) times += tally[high];
      found[count] = times * kHighBytes + high;
      count += times > 0 ? 1 : 0;
    }
    Table table{{}, std::min(count, lossless::kTableEntries), 0};
    if (count > table.entries) std::sort(found.begin(), found.begin() + count, std::greater{});
    for (int code = 0; code < table.entries; ++code)
      table.highBytes[code] = found[code] % kHighBytes;
    for (int rest = table.entries; rest < count; ++rest) table.missed += found[rest] / kHighBytes;
    return table;
  }

  std::uint16_t values_[kPanelRows][lossless::kDepth];
  std::int16_t least_ = 0;
  int unusual_ = 0;  // values under that size
};

}  // namespace

void packLosslessly(const Context& context, const Copy& copy) {
  const auto forEachBlock = [&](const auto& function) {
    forEachPanel(context, copy.target, copy.batches, [&](Index batch, Range lines) {
      for (Index k = 0; k < copy.target.inner; k += lossless::kDepth) function(batch, lines, k);
    });
  };
  std::atomic<Index> wildLine = -1;
  forEachBlock([&](Index batch, Range lines, Index k) {
    if (wildLine < 0 && !BlockEncoder(copy.source, batch, lines, k).fits()) wildLine = lines.begin;
  });
  if (wildLine >= 0) {
    fail(WEFTLT_STATUS_NOT_SUPPORTED, "the weight's 16 rows from ", wildLine.load(),
         " on have values of too many different sizes for bf16_lossless; keep it in bf16");
  }
  forEachBlock([&](Index batch, Range lines, Index k) {
    lossless::blockOf(copy.target, batch, lines.begin, k) =
        BlockEncoder(copy.source, batch, lines, k).encoded();
  });
}

void run(const Context& context, const LosslessCopy& copy) {
  forEachStep(context, copy.whole(), copy.batches, lossless::kDepth,
              [&](Index batch, Index line, Index k) { copy.convert(batch, line, k); });
}

}  // namespace weftlt::cpu
