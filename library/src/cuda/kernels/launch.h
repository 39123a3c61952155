#pragma once

#include <type_traits>

#include "cuda/grid.h"
#include "cuda/kernels/hardware.h"

namespace weftlt::cuda {

template <class Parameters>
void launchKernel(void (*kernel)(Parameters), const Grid& grid, weftLtStream_t stream,
                  std::type_identity_t<Parameters> parameters) {
  const auto* function = reinterpret_cast<const void*>(kernel);
  const LaunchConfig config(function, grid, stream);
#ifdef WEFTLT_EMULATED
  check(emulator::launch(config.get(), function, [=] { kernel(parameters); }),
        "launching a kernel");
#else
  void* arguments[] = {&parameters};
  check(cudaLaunchKernelExC(&config.get(), function, arguments), "launching a kernel");
#endif
}

}  // namespace weftlt::cuda
