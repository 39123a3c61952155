// How wgmma is told where an operand lies in shared memory, with K along its lines.
#pragma once

#include <cstdint>

#include "numeric/portability.h"

namespace weftlt::cuda {

/// Blocks of 8 lines x 16 bytes, each contiguous. The strides lead to the next 16 bytes of K, and
/// to the next 8 lines.
WEFTLT_INLINE constexpr std::uint64_t blockedDescriptor(std::uint32_t address,
                                                        std::uint64_t depthStride,
                                                        std::uint64_t lineStride) {
  return (address & 0x3FFFFU) >> 4 | depthStride >> 4 << 16 | lineStride >> 4 << 32;
}

/// Lines of 128 bytes in the copy engine's swizzle, whose pattern starts at a multiple of 1024.
WEFTLT_INLINE constexpr std::uint64_t swizzledDescriptor(std::uint32_t address) {
  constexpr std::uint64_t kSwizzle128 = std::uint64_t{1} << 62;
  return blockedDescriptor(address, 16, 8 * 128) | kSwizzle128;
}

}  // namespace weftlt::cuda
