#pragma once

#include <cuda.h>

#include <array>
#include <cstddef>
#include <cstdint>

namespace weftlt::emulator {

/// What the emulator keeps in a CUtensorMap: three axes of bytes, in the 128-byte
/// swizzle.
struct TensorMap {
  const std::byte* data;
  std::array<std::uint64_t, 3> sizes;
  std::array<std::uint64_t, 2> strides;
  std::uint32_t boxLines;
};

/// Refuses what the driver's documentation says that it refuses, and what is not modelled.
CUresult encodeTensorMap(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void* data,
                         const cuuint64_t* sizes, const cuuint64_t* strides, const cuuint32_t* box,
                         const cuuint32_t* steps, CUtensorMapInterleave interleave,
                         CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                         CUtensorMapFloatOOBfill fill);

}  // namespace weftlt::emulator
