// The shape of a launch, and CUDA's form of it.
#pragma once

#include <array>

#include "cuda/runtime.h"

namespace weftlt::cuda {

struct Grid {
  Index blocks;
  int threads;
  std::size_t sharedBytes = 0;
  /// Whether it may start while the stream's last kernel still runs. Each of its blocks must then
  /// call waitForEarlierKernels.
  bool startsEarly = false;
  int clusterBlocks = 1;
  /// If not 0, the kernel counts on starting with this many for each thread.
  int registers = 0;
};

class LaunchConfig {
 public:
  /// Also readies the kernel for that grid.
  LaunchConfig(const void* kernel, const Grid& grid, weftLtStream_t stream);
  LaunchConfig(const LaunchConfig&) = delete;
  LaunchConfig& operator=(const LaunchConfig&) = delete;

  const cudaLaunchConfig_t& get() const { return config_; }

 private:
  cudaLaunchAttributeValue& add(cudaLaunchAttributeID id);

  std::array<cudaLaunchAttribute, 2> attributes_{};
  cudaLaunchConfig_t config_{};
};

}  // namespace weftlt::cuda
