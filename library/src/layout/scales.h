// Where each element of a quantised matrix finds its scale and its zero point.
#pragma once

#include <cstddef>
#include <cstdint>

#include "layout/swizzle.h"
#include "numeric/convert.h"

namespace weftlt {

/// No group is shorter than this, and each is a multiple of it.
inline constexpr Index kLeastGroup = 32;

/// GPTQ stores one less than the zero point, so its largest is one past the largest code.
inline constexpr std::uint8_t kMostZeroPoint = 16;

/// One scale serves 2^lineShift lines by 2^depthShift of K. Offsets and strides count scales.
struct Scales {
  static constexpr std::uint8_t kAll = 62;  // a shift that leaves 0 of any index

  std::byte* data = nullptr;
  std::uint8_t* zeros = nullptr;
  DataType type = WEFTLT_R_32F;
  bool present = false;  // known before `data` is
  bool tiled = false;    // cuBLASLt's 128 x 4 tiles, whose rows are `panelStride` apart
  std::uint8_t lineShift = kAll;
  std::uint8_t depthShift = kAll;
  Index lineStride = 0;  // within a panel
  Index panelStride = 0;
  Index groupStride = 0;
  Index batchStride = 0;

  WEFTLT_INLINE Index groupDepth() const { return Index{1} << depthShift; }

  WEFTLT_INLINE Index lineOffset(Index line, Index batch) const {
    const Index row = line >> lineShift;
    return batch * batchStride +
           (tiled ? row / 128 * panelStride + row % 32 * 16 + row / 32 % 4 * 4
                  : row / kPanelRows * panelStride + row % kPanelRows * lineStride);
  }

  WEFTLT_INLINE Index groupOffset(Index k) const {
    const Index group = k >> depthShift;
    return tiled ? (group >> 2) * 512 + (group & 3) : group * groupStride;
  }

  WEFTLT_INLINE Index offset(Index line, Index k, Index batch = 0) const {
    return lineOffset(line, batch) + groupOffset(k);
  }

  WEFTLT_INLINE float scale(Index at) const {
    if (!present) return 1;
    return visitScale(type, [&](auto element) {
      return widen(reinterpret_cast<const decltype(element)*>(data)[at]);
    });
  }

  WEFTLT_INLINE unsigned zero(Index at) const {
    return zeros != nullptr ? lesser(zeros[at], kMostZeroPoint) : 0;
  }

  WEFTLT_INLINE Scales movedBy(Index count) const {
    Scales moved = *this;
    if (data != nullptr) moved.data += count * elementBytes(type);
    if (zeros != nullptr) moved.zeros += count;
    return moved;
  }

  WEFTLT_INLINE Scales batch(Index index) const { return movedBy(index * batchStride); }
};

}  // namespace weftlt
