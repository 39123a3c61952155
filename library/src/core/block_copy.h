// Swizzling and dequantising blocks, as small independent items that any back end can deal out.
#pragma once

#include "layout/block_order.h"
#include "layout/scales.h"

namespace weftlt {

/// The source has a block type. The target is as large, and has the same type or a floating one.
struct BlockCopy {
  Matrix source;
  Matrix target;
  Scales scales = {};  // of whole lines, for a floating target
  Index batches = 1;

  /// The target with its padding. An item is one block's length of one of its lines.
  WEFTLT_INLINE Matrix whole() const { return target.withPadding(); }

  template <class Format>
  WEFTLT_INLINE void convert(Index batch, Index line, Index first) const {
    const bool exists = line < source.outer && first < source.inner;
    const RowBlock block(source, batch, exists ? line : 0, exists ? first : 0);
    if (target.type == source.type)
      return RowBlock(target, batch, line, first).copy<Format>(exists ? &block : nullptr);

    const float scale = exists ? scales.scale(scales.offset(line, 0, batch)) : 0;
    const Index end = lesser(first + source.blockLength(), whole().inner);
    for (Index k = first; k < end; k += 4) {
      float values[4];
      block.unpack<Format>(static_cast<int>(k - first), values);
      write(batch, line, {k, lesser(k + 4, end)}, values, scale, exists ? source.inner : 0);
    }
  }

 private:
  WEFTLT_INLINE void write(Index batch, Index line, Range elements, const float* values,
                           float scale, Index depth) const {
    visitElement<float>(target.type, [&](auto type) {
      using T = decltype(type);
      for (Index k = elements.begin; k < elements.end; ++k)
        *target.element<T>(line, k, batch) =
            narrow<T>(k < depth ? values[k - elements.begin] * scale : 0.F);
    });
  }
};

}  // namespace weftlt
