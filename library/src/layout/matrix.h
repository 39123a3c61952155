// A view of a batch of matrices: the one form in which the back ends see every operand.
#pragma once

#include <cstddef>
#include <cstdint>

#include "layout/swizzle.h"
#include "numeric/element.h"

namespace weftlt {

/// `outer` lines of `inner` elements. A column-major layout has one line per column, so the weight
/// is M lines of K, the tokens are N lines of K, and the output is N lines of M.
struct Matrix {
  std::byte* data = nullptr;
  DataType type = WEFTLT_R_32F;
  bool swizzled = false;
  Index outer = 0;
  Index inner = 0;
  /// Strides count elements. When swizzled, `outerStride` is the padded depth.
  Index outerStride = 0;
  Index innerStride = 1;
  Index batchStride = 0;
  /// Whether `data` is an array of pointers, one for each matrix of the batch.
  bool indirect = false;
  /// Of a block type: 2^blockShift values take blockBytes.
  std::uint8_t blockShift = 0;
  std::uint16_t blockBytes = 0;

  /// Lines that follow one another with no gaps.
  WEFTLT_INLINE static Matrix dense(void* data, DataType type, Index outer, Index inner) {
    return {static_cast<std::byte*>(data), type, false, outer, inner, inner};
  }

  WEFTLT_INLINE static Matrix packed(void* data, DataType type, Index outer, Index inner) {
    Matrix matrix{static_cast<std::byte*>(data), type, true, outer, inner};
    matrix.outerStride = paddedDepth(inner, matrix.pieceLength());
    return matrix;
  }

  /// The same lines of a block type, whose format has these sizes.
  WEFTLT_INLINE Matrix inBlocks(Index length, Index bytes) const {
    Matrix matrix = *this;
    while (matrix.blockLength() < length) ++matrix.blockShift;
    matrix.blockBytes = bytes;
    if (swizzled) matrix.outerStride = roundUp(inner, length);
    return matrix;
  }

  WEFTLT_INLINE Index blockLength() const { return Index{1} << blockShift; }

  /// The whole bytes, or whole blocks, in `count` elements.
  WEFTLT_INLINE Index bytesOf(Index count) const {
    return blockBytes != 0 ? (count >> blockShift) * blockBytes : byteCount(type, count);
  }

  /// How many chunks this much of K takes, in whole blocks.
  WEFTLT_INLINE Index chunksIn(Index depth) const {
    return ceilDiv((depth + blockLength() - 1) & -blockLength(), pieceLength());
  }

  /// How much of K a chunk has. GGUF's blocks count as 4 bits do.
  WEFTLT_INLINE Index pieceLength() const {
    const Index bytes = elementBytes(expandedType(type));
    return 2 * kPieceBytes >> (bytes == 8 ? 4 : bytes == 4 ? 3 : bytes);
  }
  WEFTLT_INLINE bool empty() const { return outer == 0 || inner == 0; }
  WEFTLT_INLINE bool sharedByBatch() const { return batchStride == 0 && !indirect; }
  WEFTLT_INLINE bool hasContiguousLines() const { return !swizzled && innerStride == 1; }

  /// The matrix as memory holds it: with its padding, if swizzled.
  WEFTLT_INLINE Matrix withPadding() const {
    Matrix matrix = *this;
    if (swizzled) matrix.outer = roundUp(outer, kPanelRows);
    if (swizzled) matrix.inner = outerStride;
    return matrix;
  }

  /// A matrix of 4 bits or of blocks as the stretch of bytes that holds it. Any other as it is.
  WEFTLT_INLINE Matrix asBytes() const {
    if (elementBytes(type) != 0) return *this;
    const Index lineBytes = bytesOf(inner + greater(blockLength(), 2) - 1);
    return {data, WEFTLT_R_8U,          swizzled, outer, lineBytes, bytesOf(outerStride),
            1,    bytesOf(batchStride), indirect};
  }

  WEFTLT_INLINE Index offset(Index line, Index element) const {
    if (swizzled && isNibble(type)) return swizzledNibbleOffset(line, element, outerStride);
    return swizzled ? swizzledOffset(line, element, outerStride, pieceLength())
                    : line * outerStride + element * innerStride;
  }

  WEFTLT_INLINE std::byte* at(Index line, Index element) const {
    return data + bytesOf(offset(line, element));
  }

  template <class T>
  WEFTLT_INLINE T* start(Index batchIndex) const {
    return indirect ? reinterpret_cast<T* const*>(data)[batchIndex]
                    : reinterpret_cast<T*>(data) + batchIndex * batchStride;
  }

  /// As at(), where the element type is known, so that no division is left for run time.
  template <class T>
  WEFTLT_INLINE T* element(Index line, Index index, Index batchIndex = 0) const {
    return start<T>(batchIndex) +
           (swizzled ? swizzledOffset(line, index, outerStride, kPieceBytes / sizeof(T))
                     : line * outerStride + index * innerStride);
  }

  WEFTLT_INLINE Matrix batch(Index index) const {
    Matrix matrix = *this;
    matrix.indirect = false;
    if (data != nullptr)
      matrix.data = indirect ? start<std::byte>(index) : data + bytesOf(index * batchStride);
    return matrix;
  }

  /// A part of the matrix. If swizzled, it must begin at a panel, a piece and a block.
  WEFTLT_INLINE Matrix window(Range lines, Range elements) const {
    Matrix matrix = *this;
    matrix.outer = greater(lines.size(), 0);
    matrix.inner = greater(elements.size(), 0);
    if (!matrix.empty()) matrix.data = at(lines.begin, elements.begin);
    return matrix;
  }

  /// Not for a swizzled matrix.
  WEFTLT_INLINE Matrix transposed() const {
    return {data, type, false, inner, outer, innerStride, outerStride, batchStride, indirect};
  }
};

}  // namespace weftlt
