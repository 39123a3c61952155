#include "emulator/runtime.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <numeric>
#include <optional>
#include <string_view>

#include "common/buffer.h"
#include "emulator/block.h"
#include "emulator/tensor_map.h"

using Work = std::vector<std::function<void()>>;

// NOLINTBEGIN(readability-identifier-naming): CUDA's names.
struct CUstream_st {
  std::optional<Work> captured;
};
struct CUgraph_st : Work {};
struct CUgraphExec_st : Work {};
// NOLINTEND(readability-identifier-naming)

namespace weftlt::emulator {
namespace {

struct Gpu {
  int computeCapability;
  int multiprocessors;
  std::size_t sharedBytes;
  bool readsHostMemory = false;
};

/// A Hopper so small that small problems take several waves, an Ampere with the least shared
/// memory of any, one that is too old, and a Blackwell that shares the host's memory.
constexpr std::array kGpus{Gpu{90, 4, 227 << 10}, Gpu{86, 84, 99 << 10}, Gpu{75, 40, 64 << 10},
                           Gpu{121, 48, 99 << 10, true}};

struct Allocation {
  client::Buffer buffer;
  cudaMemoryType type;
  int device;
};

struct Machine {
  std::recursive_mutex mutex;
  std::map<const std::byte*, Allocation, std::greater<>> allocations;
  std::map<std::pair<const void*, int>, std::size_t> sharedLimits;
  Work queue;
  int captures = 0;
  bool captureBroken = false;
  std::mt19937 random{std::getenv("WEFTLT_EMULATOR_SEED") != nullptr
                          ? std::stoul(std::getenv("WEFTLT_EMULATOR_SEED"))
                          : 1};

  void openMemory(bool open, bool managedToo = false) {
    for (const auto& [start, allocation] : allocations) {
      if (allocation.type == cudaMemoryTypeManaged && !managedToo) continue;
      const std::size_t slack = reinterpret_cast<std::uintptr_t>(start) % sysconf(_SC_PAGESIZE);
      mprotect(allocation.buffer.data() - slack, allocation.buffer.size() + slack,
               open ? PROT_READ | PROT_WRITE : PROT_NONE);
    }
  }

  /// For a call that a capture does not allow.
  cudaError_t outsideCapture() {
    captureBroken |= captures > 0;
    return captures > 0 ? cudaErrorStreamCaptureUnsupported : cudaSuccess;
  }

  cudaError_t drain() {
    if (const cudaError_t error = outsideCapture()) return error;
    cudaError_t result = cudaSuccess;
    openMemory(true);
    try {
      for (const auto& work : std::exchange(queue, {})) work();
    } catch (const Fault& fault) {
      std::fprintf(stderr, "emulated GPU: %s\n", fault.what());
      openMemory(true, true);
      result = cudaErrorLaunchFailure;
    }
    openMemory(false);
    return result;
  }
};

thread_local int currentDevice = 0;

// Each GPU has one context, which is its address.
CUresult getContext(const Gpu** context) {
  *context = &kGpus[currentDevice];
  return CUDA_SUCCESS;
}

CUresult setContext(const Gpu* context) {
  currentDevice = static_cast<int>(context - kGpus.data());
  return CUDA_SUCCESS;
}

/// The machine, locked until the end of the statement or of the variable's life.
struct Locked {
  static Machine& machine() {
    static auto* const instance = new Machine;  // never destroyed: buffers may outlive statics
    return *instance;
  }
  Machine* operator->() const { return &machine(); }
  std::scoped_lock<std::recursive_mutex> lock{machine().mutex};
};

cudaError_t allocate(void** pointer, std::size_t bytes, cudaMemoryType type) {
  const Locked machine;
  if (const cudaError_t error = machine->outsideCapture()) return error;
  const auto buffer = client::Buffer::onHost((bytes + 255) / 256 * 256, client::Placement::atEnd);
  poison(buffer.data(), buffer.size());
  machine->allocations[buffer.data()] = {buffer, type, currentDevice};
  if (type == cudaMemoryTypeDevice) machine->openMemory(false);
  *pointer = buffer.data();
  return cudaSuccess;
}

}  // namespace

cudaError_t enqueue(cudaStream_t stream, std::function<void()> work) {
  const Locked machine;
  if (stream == nullptr) {
    if (const cudaError_t error = machine->outsideCapture()) return error;
  }
  (stream != nullptr && stream->captured ? *stream->captured : machine->queue)
      .push_back(std::move(work));
  return cudaSuccess;
}

cudaError_t launch(const cudaLaunchConfig_t& config, const void* kernel,
                   std::function<void()> body) {
  BlockShape shape{0, config.gridDim.x, static_cast<int>(config.blockDim.x),
                   config.dynamicSmemBytes, kGpus[currentDevice].computeCapability};
  bool startsEarly = false;
  for (const cudaLaunchAttribute& attribute : std::span(config.attrs, config.numAttrs)) {
    if (shape.computeCapability < 90) return cudaErrorNotSupported;
    if (attribute.id == cudaLaunchAttributeClusterDimension)
      shape.clusterBlocks = static_cast<int>(attribute.val.clusterDim.x);
    startsEarly |= attribute.id == cudaLaunchAttributeProgrammaticStreamSerialization;
  }
  const std::size_t sharedLimit =
      std::max<std::size_t>(Locked()->sharedLimits[{kernel, currentDevice}], 48 << 10);
  if (shape.count == 0 || shape.count >= 1U << 31 || shape.count % shape.clusterBlocks != 0 ||
      shape.threads > 1024 || shape.sharedBytes > sharedLimit) {
    return cudaErrorInvalidConfiguration;
  }
  return enqueue(config.stream, [shape, startsEarly, body = std::move(body)] {
    Machine& machine = Locked::machine();
    BlockShape block = shape;
    // What earlier kernels have written is not there yet, so all memory faults until the first
    // wait.
    bool closed = startsEarly;
    if (startsEarly) {
      machine.openMemory(false, true);
      block.awaitEarlierKernels = [&] {
        if (std::exchange(closed, false)) machine.openMemory(true, true);
      };
    }
    std::vector<unsigned> order(shape.count / shape.clusterBlocks);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, machine.random);
    for (const unsigned cluster : order) {
      block.index = cluster * shape.clusterBlocks;
      Block::run(block, body, machine.random);
    }
  });
}

}  // namespace weftlt::emulator

using namespace weftlt::emulator;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaErrorLaunchFailure ? "the emulator found a fault"
                                         : "the emulator refused the call";
}

cudaError_t cudaGetLastError() { return cudaSuccess; }

cudaError_t cudaGetDeviceCount(int* count) {
  *count = kGpus.size();
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = currentDevice;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= std::ssize(kGpus)) return cudaErrorInvalidDevice;
  currentDevice = device;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  const Gpu& gpu = kGpus.at(device);
  switch (attribute) {
    case cudaDevAttrComputeCapabilityMajor: *value = gpu.computeCapability / 10; break;
    case cudaDevAttrComputeCapabilityMinor: *value = gpu.computeCapability % 10; break;
    case cudaDevAttrMultiProcessorCount: *value = gpu.multiprocessors; break;
    case cudaDevAttrPageableMemoryAccess: *value = gpu.readsHostMemory ? 1 : 0; break;
    default: return cudaErrorInvalidValue;
  }
  return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* /*kernel*/) {
  *attributes = {};
  attributes->numRegs = 168;
  attributes->ptxVersion = kGpus[currentDevice].computeCapability >= 90 ? 90 : 80;
  return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value) {
  const auto bytes = static_cast<std::size_t>(value);
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize ||
      bytes > kGpus[currentDevice].sharedBytes) {
    return cudaErrorInvalidValue;
  }
  Locked()->sharedLimits[{kernel, currentDevice}] = bytes;
  return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function,
                                             unsigned /*version*/, unsigned long long /*flags*/,
                                             cudaDriverEntryPointQueryResult* /*status*/) {
  const std::map<std::string_view, void*> known{
      {"cuTensorMapEncodeTiled", reinterpret_cast<void*>(encodeTensorMap)},
      {"cuCtxGetCurrent", reinterpret_cast<void*>(getContext)},
      {"cuCtxSetCurrent", reinterpret_cast<void*>(setContext)}};
  *function = known.contains(name) ? known.at(name) : nullptr;
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** pointer, std::size_t bytes) {
  return allocate(pointer, bytes, cudaMemoryTypeDevice);
}

cudaError_t cudaMallocManaged(void** pointer, std::size_t bytes, unsigned /*flags*/) {
  return allocate(pointer, bytes, cudaMemoryTypeManaged);
}

/// Only for a capture. CUDA does not know a graph's memory before the graph runs.
cudaError_t cudaMallocAsync(void** pointer, std::size_t bytes, cudaStream_t stream) {
  if (stream == nullptr || !stream->captured) return cudaErrorNotSupported;
  const auto buffer = weftlt::client::Buffer::onHost(bytes);
  *pointer = buffer.data();
  return enqueue(stream, [buffer] { poison(buffer.data(), buffer.size()); });
}

cudaError_t cudaFreeAsync(void* /*pointer*/, cudaStream_t /*stream*/) { return cudaSuccess; }

cudaError_t cudaFree(void* pointer) {
  const Locked machine;
  const cudaError_t error = machine->drain();
  machine->allocations.erase(static_cast<std::byte*>(pointer));
  return error;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  const Locked machine;
  const auto found = machine->allocations.lower_bound(static_cast<const std::byte*>(pointer));
  *attributes = {};
  if (found != machine->allocations.end() && pointer < found->second.buffer.end()) {
    attributes->type = found->second.type;
    attributes->device = found->second.device;
  }
  return cudaSuccess;
}

cudaError_t cudaMemcpy(void* target, const void* source, std::size_t bytes,
                       cudaMemcpyKind /*kind*/) {
  const cudaError_t error = enqueue(nullptr, [=] { std::memcpy(target, source, bytes); });
  return error != cudaSuccess ? error : Locked()->drain();
}

cudaError_t cudaMemsetAsync(void* target, int value, std::size_t bytes, cudaStream_t stream) {
  return enqueue(stream, [=] { std::memset(target, value, bytes); });
}

cudaError_t cudaDeviceSynchronize() { return Locked()->drain(); }

cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  *stream = new CUstream_st;
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* /*mode*/) {
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  ++Locked()->captures;
  stream->captured.emplace();
  return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  *status = stream != nullptr && stream->captured ? cudaStreamCaptureStatusActive
                                                  : cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  const Locked machine;
  if (!stream->captured) return cudaErrorIllegalState;
  Work work = std::move(*stream->captured);
  stream->captured.reset();
  --machine->captures;
  if (std::exchange(machine->captureBroken, false)) return cudaErrorStreamCaptureInvalidated;
  *graph = new CUgraph_st{std::move(work)};
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  *executable = new CUgraphExec_st{*graph};
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return enqueue(stream, [all = Work(*executable)] {
    for (const auto& work : all) work();
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  delete executable;
  return cudaSuccess;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
