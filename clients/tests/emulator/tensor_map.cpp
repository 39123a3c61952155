#include "emulator/tensor_map.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

namespace weftlt::emulator {

CUresult encodeTensorMap(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void* data,
                         const cuuint64_t* sizes, const cuuint64_t* strides, const cuuint32_t* box,
                         const cuuint32_t* steps, CUtensorMapInterleave interleave,
                         CUtensorMapSwizzle swizzle, CUtensorMapL2promotion /*promotion*/,
                         CUtensorMapFloatOOBfill fill) {
  const bool modelled = type == CU_TENSOR_MAP_DATA_TYPE_UINT8 && rank == 3 &&
                        interleave == CU_TENSOR_MAP_INTERLEAVE_NONE &&
                        swizzle == CU_TENSOR_MAP_SWIZZLE_128B &&
                        fill == CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE && box[0] == 128 && box[2] == 1 &&
                        std::count(steps, steps + 3, 1) == 3;
  if (!modelled) return CUDA_ERROR_NOT_SUPPORTED;
  const bool valid =
      reinterpret_cast<std::uintptr_t>(map) % 64 == 0 &&
      reinterpret_cast<std::uintptr_t>(data) % 16 == 0 && box[1] >= 1 && box[1] <= 256 &&
      std::all_of(sizes, sizes + 3, [](auto size) { return size >= 1 && size <= 1ULL << 32; }) &&
      std::all_of(strides, strides + 2,
                  [](auto stride) { return stride % 16 == 0 && stride < 1ULL << 40; });
  if (!valid) return CUDA_ERROR_INVALID_VALUE;

  const TensorMap model{static_cast<const std::byte*>(data),
                        {sizes[0], sizes[1], sizes[2]},
                        {strides[0], strides[1]},
                        box[1]};
  std::memcpy(map, &model, sizeof model);
  return CUDA_SUCCESS;
}

static_assert(std::is_same_v<decltype(encodeTensorMap), decltype(cuTensorMapEncodeTiled)>);

}  // namespace weftlt::emulator
