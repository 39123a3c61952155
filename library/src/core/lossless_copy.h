// Unpacking bf16_lossless, as small independent items that any back end can deal out.
#pragma once

#include "format/lossless.h"
#include "numeric/convert.h"

namespace weftlt {

/// The target is as large as the source, and is f32, f16 or bf16 in any order.
struct LosslessCopy {
  Matrix source;
  Matrix target;
  Index batches = 1;

  /// The target with its padding. An item is one block's depth of one of its lines.
  WEFTLT_INLINE Matrix whole() const { return target.withPadding(); }

  WEFTLT_INLINE void convert(Index batch, Index line, Index first) const {
    const Index end = lesser(first + lossless::kDepth, whole().inner);
    const Index depth = line < source.outer ? source.inner : 0;
    const lossless::Block* block =
        first < depth ? &lossless::blockOf(source, batch, line, first) : nullptr;
    visitElement<float>(target.type, [&](auto type) {
      using T = decltype(type);
      for (Index k = first; k < end; ++k) {
        const BFloat16 value =
            k < depth ? block->value(lossless::placeOf(line % kPanelRows, k - first)) : BFloat16{};
        if constexpr (std::is_same_v<T, BFloat16>) {
          *target.element<T>(line, k, batch) = value;
        } else {
          *target.element<T>(line, k, batch) = convertElement<T>(value);
        }
      }
    });
  }
};

}  // namespace weftlt
