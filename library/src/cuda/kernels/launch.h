#pragma once

#include "cuda/kernels/hardware.h"
#include "cuda/runtime.h"

namespace weftlt::cuda {

struct Grid {
  Index blocks;
  int threads;
  std::size_t sharedBytes = 0;
};

template <class Parameters>
void launchKernel(void (*kernel)(Parameters), const Grid& grid, weftLtStream_t stream,
                  Parameters parameters) {
  constexpr std::size_t kSharedWithoutAsking = 48 << 10;
  const auto* function = reinterpret_cast<const void*>(kernel);
  if (grid.sharedBytes > kSharedWithoutAsking) {
    check(cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               static_cast<int>(grid.sharedBytes)),
          "reserving shared memory");
  }
  const dim3 blocks(static_cast<unsigned>(grid.blocks));
  const dim3 threads(grid.threads);
#ifdef WEFTLT_EMULATED
  check(emulator::launch(function, blocks, threads, grid.sharedBytes, stream,
                         [=] { kernel(parameters); }),
        "launching a kernel");
#else
  void* arguments[] = {&parameters};
  check(cudaLaunchKernel(function, blocks, threads, arguments, grid.sharedBytes, stream),
        "launching a kernel");
#endif
}

}  // namespace weftlt::cuda
