#include "bench/gpu.h"

#include "common/cuda.h"

namespace weftlt::bench {
namespace {

using client::check;

std::shared_ptr<CUevent_st> makeEvent() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreate(&event));
  return {event, cudaEventDestroy};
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

double nominalBandwidth(const client::Device& device) {
  int kilohertz = 0;
  int bits = 0;
  check(cudaDeviceGetAttribute(&kilohertz, cudaDevAttrMemoryClockRate, device.index()));
  check(cudaDeviceGetAttribute(&bits, cudaDevAttrGlobalMemoryBusWidth, device.index()));
  return 2 * 1e3 * kilohertz * bits / 8;
}

}  // namespace weftlt::bench
