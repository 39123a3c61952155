#include "bench/gpu.h"

#include <fmt/format.h>

#include "common/cuda.h"

namespace weftlt::bench {
namespace {

using client::check;

std::shared_ptr<CUevent_st> makeEvent() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreate(&event));
  return {event, cudaEventDestroy};
}

int attribute(const client::Device& device, cudaDeviceAttr which) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, device.index()));
  return value;
}

}  // namespace

double timeOnGpu(const client::Device& device, const Contender& contender, int calls) {
  const client::Graph graph(device.stream(), [&] {
    for (int i = 0; i < calls; ++i) contender.call();
  });
  const auto start = makeEvent();
  const auto stop = makeEvent();
  graph.launch();  // uploads the graph, and keeps the GPU busy while the timed one is queued
  check(cudaEventRecord(start.get(), device.stream()));
  graph.launch();
  check(cudaEventRecord(stop.get(), device.stream()));
  device.synchronize();
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start.get(), stop.get()));
  return milliseconds / 1e3 / calls;
}

double timeCopyOnGpu(const client::Device& device, const client::Buffer& to,
                     const client::Buffer& from) {
  const auto copy = [&] {
    check(cudaMemcpyAsync(to.data(), from.data(), from.size(), cudaMemcpyDeviceToDevice,
                          device.stream()));
  };
  return timeOnGpu(device, {"copy", copy}, 10);
}

std::string describeGpu(const client::Device& device) {
  cudaDeviceProp properties{};
  int driver = 0;
  check(cudaGetDeviceProperties(&properties, device.index()));
  check(cudaDriverGetVersion(&driver));
  return fmt::format("{}, with a driver for CUDA {}.{}", properties.name, driver / 1000,
                     driver / 10 % 100);
}

double nominalBandwidth(const client::Device& device) {
  return 2e3 * attribute(device, cudaDevAttrMemoryClockRate) *
         attribute(device, cudaDevAttrGlobalMemoryBusWidth) / 8;
}

double nominalFlops(const client::Device& device, const client::GemmSpec& spec) {
  const int major = attribute(device, cudaDevAttrComputeCapabilityMajor);
  const bool isA100 = major == 8 && attribute(device, cudaDevAttrComputeCapabilityMinor) == 0;
  // Of one multiprocessor in one cycle, in 16 bits.
  const double ofPairs = major == 10 ? 8192 : major == 9 ? 4096 : isA100 ? 2048 : 1024;
  const auto bits = reference::bitsIn(spec.b.type);
  return (bits > 16    ? 256
          : bits == 16 ? ofPairs
                       : 2 * ofPairs) *
         1e3 * attribute(device, cudaDevAttrClockRate) *
         attribute(device, cudaDevAttrMultiProcessorCount);
}

}  // namespace weftlt::bench
