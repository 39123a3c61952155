#include "cuda/grid.h"

#include <map>
#include <mutex>

namespace weftlt::cuda {
namespace {

constexpr std::size_t kSharedWithoutAsking = 48 << 10;

/// Of the code that the current GPU runs for this kernel.
const cudaFuncAttributes& attributesOf(const void* kernel) {
  static std::mutex mutex;
  static auto* const known = new std::map<std::pair<const void*, int>, cudaFuncAttributes>;
  int device = 0;
  check(cudaGetDevice(&device), "finding the current GPU");
  const std::scoped_lock lock(mutex);
  if (const auto found = known->find({kernel, device}); found != known->end()) return found->second;
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, kernel), "loading a kernel");
  return (*known)[{kernel, device}] = attributes;
}

}  // namespace

LaunchConfig::LaunchConfig(const void* kernel, const Grid& grid, weftLtStream_t stream) {
  const cudaFuncAttributes& built = attributesOf(kernel);
  if (grid.registers != 0 && built.numRegs != grid.registers) {
    fail(WEFTLT_STATUS_EXECUTION_FAILED, "a kernel was compiled with ", built.numRegs,
         " registers, and would hang without ", grid.registers,
         "; build weftLt with machine code for this GPU, and with no limit on registers");
  }
  if (grid.sharedBytes > kSharedWithoutAsking) {
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               static_cast<int>(grid.sharedBytes)),
          "reserving shared memory");
  }
  config_.gridDim = static_cast<unsigned>(grid.blocks);
  config_.blockDim = grid.threads;
  config_.dynamicSmemBytes = grid.sharedBytes;
  config_.stream = stream;
  config_.attrs = attributes_.data();
  // Code made from older PTX has no instruction to wait with, whichever GPU runs it.
  if (grid.startsEarly && built.ptxVersion >= 90)
    add(cudaLaunchAttributeProgrammaticStreamSerialization).programmaticStreamSerializationAllowed =
        1;
  if (grid.clusterBlocks > 1)
    add(cudaLaunchAttributeClusterDimension).clusterDim = {
        static_cast<unsigned>(grid.clusterBlocks), 1, 1};
}

cudaLaunchAttributeValue& LaunchConfig::add(cudaLaunchAttributeID id) {
  cudaLaunchAttribute& attribute = attributes_.at(config_.numAttrs++);
  attribute.id = id;
  return attribute.val;
}

}  // namespace weftlt::cuda
