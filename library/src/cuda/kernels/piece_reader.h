#pragma once

#include <cstdint>

#include "cuda/kernels/hardware.h"
#include "layout/matrix.h"

namespace weftlt::cuda {

/// Whether each piece of each line is 16 contiguous, aligned bytes, if the first is.
WEFTLT_INLINE bool hasAlignedStrides(const Matrix& matrix) {
  const Index lineStride = matrix.swizzled || matrix.outer == 1 ? 0 : matrix.outerStride;
  return matrix.innerStride == 1 &&
         (matrix.bytesOf(lineStride) | matrix.bytesOf(matrix.batchStride)) % kPieceBytes == 0;
}

WEFTLT_INLINE bool isAligned(const void* pointer, std::uintptr_t bytes = kPieceBytes) {
  return reinterpret_cast<std::uintptr_t>(pointer) % bytes == 0;
}

/// The same, and the first is known to be. No data counts as aligned.
WEFTLT_INLINE bool hasAlignedPieces(const Matrix& matrix) {
  return hasAlignedStrides(matrix) && isAligned(matrix.data) && !matrix.indirect;
}

/// Reads the lines of a matrix in pieces, whatever its order and alignment. What lies past the end
/// of a line reads as zero, and is never touched.
template <class Element>
class PieceReader {
 public:
  static constexpr int kLength = kPieceBytes / sizeof(Element);

  explicit PieceReader(const Matrix& matrix)
      : pieceStride_(matrix.offset(0, kLength)),
        elementStride_(matrix.innerStride),
        length_(static_cast<int>(matrix.withPadding().inner)),
        alignedStrides_(hasAlignedStrides(matrix)),
        alignedPieces_(hasAlignedPieces(matrix)) {}

  WEFTLT_DEVICE Piece read(const Element* line, int piece) const {
    if (alignedPieces_ && (piece + 1) * kLength <= length_) {
      return *reinterpret_cast<const Piece*>(line + piece * pieceStride_);
    }
    constexpr int kPerWord = kLength / 4;
    Piece result{};
    WEFTLT_UNROLLED
    for (int i = 0; i < kLength; ++i) {
      if (piece * kLength + i >= length_) continue;
      result.at[i / kPerWord] |= std::uint32_t{line[piece * pieceStride_ + i * elementStride_]}
                                 << i % kPerWord * (32 / kPerWord);
    }
    return result;
  }

  /// How many of a line's pieces are whole and aligned, and how far apart they then are.
  WEFTLT_DEVICE int wholePieces() const { return alignedPieces_ ? length_ / kLength : 0; }
  WEFTLT_DEVICE unsigned alignedStrideBytes() const {
    return static_cast<unsigned>(pieceStride_ * sizeof(Element));
  }

  /// The piece is there after the next waitForCopies.
  WEFTLT_DEVICE void copyToShared(Piece* shared, const Element* line, int piece) const {
    if (!aligned(line)) {
      *shared = read(line, piece);
      return;
    }
    const int left = length_ - piece * kLength;
    const int count = left < 0 ? 0 : left < kLength ? left : kLength;
    copyAsync(shared, count > 0 ? line + piece * pieceStride_ : line,
              count * static_cast<int>(sizeof(Element)));
  }

 private:
  /// The host cannot tell for an array of pointers.
  WEFTLT_DEVICE bool aligned(const Element* line) const {
    return alignedStrides_ && isAligned(line);
  }

  Index pieceStride_;
  Index elementStride_;
  int length_;
  bool alignedStrides_;
  bool alignedPieces_;
};

}  // namespace weftlt::cuda
