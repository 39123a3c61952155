#pragma once

#include <cstdint>

#include "cuda/kernels/hardware.h"
#include "layout/matrix.h"

namespace weftlt::cuda {

/// Whether each piece of each line is 16 contiguous, aligned bytes. No data counts as aligned.
WEFTLT_INLINE bool hasAlignedPieces(const Matrix& matrix) {
  const Index lineStride = matrix.swizzled || matrix.outer == 1 ? 0 : matrix.outerStride;
  const auto offsets =
      static_cast<std::uintptr_t>((lineStride | matrix.batchStride) * elementBytes(matrix.type));
  return matrix.innerStride == 1 &&
         (reinterpret_cast<std::uintptr_t>(matrix.data) | offsets) % kPieceBytes == 0;
}

/// Reads the lines of a 16-bit matrix in pieces of eight, whatever its order and alignment. What
/// lies past the end of a line reads as zero, and is never touched.
class PieceReader {
 public:
  using Element = std::uint16_t;
  static constexpr int kLength = kPieceBytes / sizeof(Element);

  explicit PieceReader(const Matrix& matrix)
      : pieceStride_(matrix.offset(0, kLength)),
        elementStride_(matrix.innerStride),
        length_(static_cast<int>(matrix.withPadding().inner)),
        aligned_(hasAlignedPieces(matrix)) {}

  WEFTLT_DEVICE Piece read(const Element* line, int piece) const {
    if (aligned_ && (piece + 1) * kLength <= length_) {
      return *reinterpret_cast<const Piece*>(line + piece * pieceStride_);
    }
    Piece result{};
    WEFTLT_UNROLLED
    for (int i = 0; i < kLength; ++i) {
      if (piece * kLength + i >= length_) continue;
      result.at[i / 2] |= std::uint32_t{line[piece * pieceStride_ + i * elementStride_]}
                          << i % 2 * 16;
    }
    return result;
  }

  /// The piece is there after the next waitForCopies.
  WEFTLT_DEVICE void copyToShared(Piece* shared, const Element* line, int piece) const {
    if (!aligned_) {
      *shared = read(line, piece);
      return;
    }
    const int left = length_ - piece * kLength;
    const int count = left < 0 ? 0 : left < kLength ? left : kLength;
    copyAsync(shared, count > 0 ? line + piece * pieceStride_ : line,
              count * static_cast<int>(sizeof(Element)));
  }

 private:
  Index pieceStride_;
  Index elementStride_;
  int length_;
  bool aligned_;
};

}  // namespace weftlt::cuda
