// A SwiGLU kernel as an inference stack has one, with 16-byte accesses where the sizes allow.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>

#include "bench/gate_kernel.h"

namespace weftlt::bench {
namespace {

constexpr int kThreads = 256;

template <class T, int kCount>
struct alignas(sizeof(T) * kCount) Elements {
  T at[kCount];
};

template <class T, int kCount>
__global__ void swigluKernel(const Elements<T, kCount>* product, Elements<T, kCount>* d,
                             std::int64_t half) {
  const std::int64_t token = blockIdx.x;
  const std::int64_t index = blockIdx.y * kThreads + threadIdx.x;
  if (index >= half) return;
  auto gate = product[2 * token * half + index];
  const auto up = product[(2 * token + 1) * half + index];
  for (int i = 0; i < kCount; ++i) {
    const float x = gate.at[i];
    gate.at[i] = __fdividef(x, 1 + __expf(-x)) * static_cast<float>(up.at[i]);
  }
  d[token * half + index] = gate;
}

template <class T, int kCount = 16 / sizeof(T)>
void launchAs(const void* product, void* d, std::int64_t half, std::int64_t tokens,
              weftLtStream_t stream) {
  if (half % kCount != 0) return launchAs<T, 1>(product, d, half, tokens, stream);
  const dim3 blocks(tokens, (half / kCount + kThreads - 1) / kThreads);
  swigluKernel<<<blocks, kThreads, 0, stream>>>(static_cast<const Elements<T, kCount>*>(product),
                                                static_cast<Elements<T, kCount>*>(d),
                                                half / kCount);
}

}  // namespace

void launchSwiglu(weftLtDataType_t type, const void* product, void* d, std::int64_t half,
                  std::int64_t tokens, weftLtStream_t stream) {
  (type == WEFTLT_R_16F    ? launchAs<__half>
   : type == WEFTLT_R_16BF ? launchAs<__nv_bfloat16>
                           : launchAs<float>)(product, d, half, tokens, stream);
}

}  // namespace weftlt::bench
