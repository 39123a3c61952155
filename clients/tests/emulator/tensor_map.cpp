#include "emulator/tensor_map.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

namespace weftlt::emulator {

void TensorMap::readPiece(cuda::Corner corner, std::uint32_t offset, std::byte* piece) const {
  std::memset(piece, 0, 16);
  std::uint64_t source = 0;
  std::uint64_t count = 16;
  for (int axis = 0; axis < kRank; offset /= box[axis++]) {
    const std::uint64_t at =
        std::int64_t{corner.at[axis]} * (axis == 0 ? elementBytes : 1) + offset % box[axis];
    if (at >= sizes[axis]) return;
    if (axis == 0) count = std::min(count, sizes[0] - at);
    source += at * strides[axis];
  }
  std::memcpy(piece, data + source, count);
}

CUresult encodeTensorMap(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void* data,
                         const cuuint64_t* sizes, const cuuint64_t* strides, const cuuint32_t* box,
                         const cuuint32_t* steps, CUtensorMapInterleave interleave,
                         CUtensorMapSwizzle swizzle, CUtensorMapL2promotion /*promotion*/,
                         CUtensorMapFloatOOBfill fill) {
  constexpr int kRank = TensorMap::kRank;
  const int bytes = type == CU_TENSOR_MAP_DATA_TYPE_UINT64 ? 8 : 1;
  const bool swizzled = swizzle == CU_TENSOR_MAP_SWIZZLE_128B;
  const bool modelled =
      (bytes == 8 || type == CU_TENSOR_MAP_DATA_TYPE_UINT8) && rank == kRank &&
      interleave == CU_TENSOR_MAP_INTERLEAVE_NONE &&
      (swizzled ? box[0] * bytes == 128 : swizzle == CU_TENSOR_MAP_SWIZZLE_NONE) &&
      fill == CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE && std::count(steps, steps + kRank, 1) == kRank;
  if (!modelled) return CUDA_ERROR_NOT_SUPPORTED;
  const bool valid =
      reinterpret_cast<std::uintptr_t>(map) % 64 == 0 &&
      reinterpret_cast<std::uintptr_t>(data) % 16 == 0 && box[0] * bytes % 16 == 0 &&
      std::all_of(box, box + kRank, [](auto size) { return size >= 1 && size <= 256; }) &&
      std::all_of(sizes, sizes + kRank,
                  [](auto size) { return size >= 1 && size <= 1ULL << 32; }) &&
      std::all_of(strides, strides + kRank - 1,
                  [](auto stride) { return stride % 16 == 0 && stride < 1ULL << 40; });
  if (!valid) return CUDA_ERROR_INVALID_VALUE;

  const TensorMap model{static_cast<const std::byte*>(data),
                        {sizes[0] * bytes, sizes[1], sizes[2], sizes[3]},
                        {1, strides[0], strides[1], strides[2]},
                        {box[0] * bytes, box[1], box[2], box[3]},
                        bytes,
                        swizzled};
  std::memcpy(map, &model, sizeof model);
  return CUDA_SUCCESS;
}

static_assert(std::is_same_v<decltype(encodeTensorMap), decltype(cuTensorMapEncodeTiled)>);

}  // namespace weftlt::emulator
