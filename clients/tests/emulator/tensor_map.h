#pragma once

#include <cuda.h>

#include <array>
#include <cstddef>
#include <cstdint>

#include "cuda/kernels/piece.h"

namespace weftlt::emulator {

/// What the emulator keeps in a CUtensorMap. The first axis counts bytes.
struct TensorMap {
  static constexpr int kRank = 4;

  int boxBytes() const { return static_cast<int>(box[0] * box[1] * box[2] * box[3]); }

  /// The 16 bytes that lie at this offset of a box.
  void readPiece(cuda::Corner corner, std::uint32_t offset, std::byte* piece) const;

  const std::byte* data;
  std::array<std::uint64_t, kRank> sizes;
  std::array<std::uint64_t, kRank> strides;
  std::array<std::uint32_t, kRank> box;
  int elementBytes;
  bool swizzled;  // by 128 bytes
};

/// Refuses what the driver's documentation says that it refuses, and what is not modelled.
CUresult encodeTensorMap(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void* data,
                         const cuuint64_t* sizes, const cuuint64_t* strides, const cuuint32_t* box,
                         const cuuint32_t* steps, CUtensorMapInterleave interleave,
                         CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                         CUtensorMapFloatOOBfill fill);

}  // namespace weftlt::emulator
