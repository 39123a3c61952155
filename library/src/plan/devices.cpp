#include "plan/devices.h"

#include "core/cores.h"
#include "core/environment.h"
#include "core/error.h"
#include "core/log.h"
#include "cpu/machine/detect.h"
#include "cpu/machine/isa.h"
#include "cpu/schedule/probation.h"
#include "cpu/tensor/copy.h"
#include "cpu/tensor/elementwise.h"
#include "cpu/tensor/lossless.h"
#include "cpu/tensor/recode.h"
#include "cuda/copy.h"
#include "cuda/device.h"
#include "cuda/elementwise.h"
#include "cuda/recode.h"

namespace weftlt::plan {
namespace {

void openCpu(Context& context, int index) {
  require(index == 0, "index is ", index, "; the CPU's is 0");
  context.machine = cpu::afterProbation(cpu::usableMachine());
  setThreadCount(context, environmentNumber("WEFTLT_NUM_THREADS", kMaxThreads).value_or(0));
  logging::write(logging::Level::info, "weftLtCreate", "cpu, ",
                 traitsOf(cpu::bestIsa(context.machine)).name, ", ", context.threads.load(),
                 " threads");
}

void openCuda([[maybe_unused]] Context& context, [[maybe_unused]] int index) {
#ifdef WEFTLT_HAVE_CUDA
  cuda::openDevice(context, index);
  logging::write(logging::Level::info, "weftLtCreate", "cuda device ", index, ", sm_",
                 context.computeCapability, ", ", context.multiprocessors, " multiprocessors");
#else
  fail(WEFTLT_STATUS_NOT_SUPPORTED, "this build of the library has no CUDA back end");
#endif
}

}  // namespace

void openDevice(Context& context, weftLtDeviceKind_t kind, int index) {
  context.device = kind;
  context.deviceIndex = index;
  switch (kind) {
    case WEFTLT_DEVICE_CPU: return openCpu(context, index);
    case WEFTLT_DEVICE_CUDA: return openCuda(context, index);
  }
  fail(WEFTLT_STATUS_INVALID_VALUE, "kind is ", kind,
       "; it must be WEFTLT_DEVICE_CPU or WEFTLT_DEVICE_CUDA");
}

std::optional<int> defaultGpu() {
#ifdef WEFTLT_HAVE_CUDA
  return cuda::currentUsableDevice();
#else
  return std::nullopt;
#endif
}

void openDefaultDevice(Context& context) {
  const std::optional<int> gpu = defaultGpu();
  openDevice(context, gpu ? WEFTLT_DEVICE_CUDA : WEFTLT_DEVICE_CPU, gpu.value_or(0));
}

void setThreadCount(Context& context, int threads) {
  context.threads = threads > 0 ? threads : usableCores();
}

void copy(const Context& context, const Copy& copy, weftLtStream_t stream) {
  if (isLossless(copy.target.type)) {
    // A GPU could report a weight that does not fit only by making the host wait.
    if (context.device != WEFTLT_DEVICE_CPU)
      fail(WEFTLT_STATUS_NOT_SUPPORTED,
           "only a CPU packs bf16_lossless; pack it there and copy the bytes");
    return cpu::packLosslessly(context, copy);
  }
  if (isLossless(copy.source.type))
    return run(context, LosslessCopy{copy.source, copy.target, copy.batches}, stream);
  if (isBlockType(copy.source.type))
    return run(context, BlockCopy{copy.source, copy.target, {}, copy.batches}, stream);
  if (isNibble(copy.source.type))
    return run(context, Recode{copy.source, copy.target, {}, copy.batches}, stream);
#ifdef WEFTLT_HAVE_CUDA
  if (context.device == WEFTLT_DEVICE_CUDA) return cuda::copy(context, copy, stream);
#endif
  cpu::copy(context, copy);
}

void run(const Context& context, const Elementwise& work, [[maybe_unused]] weftLtStream_t stream) {
  if (work.box.volume() == 0) return;
#ifdef WEFTLT_HAVE_CUDA
  if (context.device == WEFTLT_DEVICE_CUDA) return cuda::run(context, work, stream);
#endif
  cpu::run(context, work);
}

void run(const Context& context, const Recode& recode, [[maybe_unused]] weftLtStream_t stream) {
#ifdef WEFTLT_HAVE_CUDA
  if (context.device == WEFTLT_DEVICE_CUDA) return cuda::run(context, recode, stream);
#endif
  cpu::run(context, recode);
}

void run(const Context& context, const BlockCopy& copy, [[maybe_unused]] weftLtStream_t stream) {
#ifdef WEFTLT_HAVE_CUDA
  if (context.device == WEFTLT_DEVICE_CUDA) return cuda::run(context, copy, stream);
#endif
  cpu::run(context, copy);
}

void run(const Context& context, const LosslessCopy& copy, [[maybe_unused]] weftLtStream_t stream) {
#ifdef WEFTLT_HAVE_CUDA
  if (context.device == WEFTLT_DEVICE_CUDA) return cuda::run(context, copy, stream);
#endif
  cpu::run(context, copy);
}

}  // namespace weftlt::plan
