// Quantises and dequantises, with one item of a Recode for each thread.
#include "cuda/recode.h"

#include "cuda/kernels/launch.h"

namespace weftlt::cuda {
namespace {

constexpr int kThreads = 128;
constexpr Index kMostBlocks = 1 << 20;

struct Parameters {
  Recode recode;
  Index lines;
  Index step;
  Index steps;  // in a line
};

template <bool kMeasures>
WEFTLT_KERNEL(kThreads, 1)
void recodeKernel(WEFTLT_PARAMETER Parameters parameters) {
  const Index items = parameters.recode.batches * parameters.lines * parameters.steps;
  for (Index item = Index{blockIndex()} * kThreads + threadIndex(); item < items;
       item += Index{blockCount()} * kThreads) {
    const Index k = item % parameters.steps * parameters.step;
    const Index line = item / parameters.steps % parameters.lines;
    const Index batch = item / parameters.steps / parameters.lines;
    if constexpr (kMeasures) {
      parameters.recode.measure(batch, line, k, [](std::uint32_t* bits, std::uint32_t value) {
        if (value > *static_cast<const volatile std::uint32_t*>(bits)) raiseTo(bits, value);
      });
    } else {
      parameters.recode.convert(batch, line, k);
    }
  }
}

template <bool kMeasures>
void launchOver(const Recode& recode, const Matrix& matrix, Index step, weftLtStream_t stream) {
  const Parameters parameters{recode, matrix.outer, step, ceilDiv(matrix.inner, step)};
  const Index blocks = ceilDiv(recode.batches * parameters.lines * parameters.steps, kThreads);
  launchKernel(recodeKernel<kMeasures>, {lesser(blocks, kMostBlocks), kThreads}, stream,
               parameters);
}

}  // namespace

void run(const Context& context, const Recode& recode, weftLtStream_t stream) {
  const DeviceScope scope(context);
  const Scales& scales = recode.scales;
  scope.requireReachable(recode.source.data, "src");
  scope.requireReachable(recode.target.data, "dst");
  scope.requireReachable(scales);
  if (recode.measures) {
    clear(scales.data, recode.scaleCount * elementBytes(scales.type), stream);
    if (scales.zeros != nullptr) clear(scales.zeros, recode.scaleCount, stream);
    launchOver<true>(recode, recode.source, recode.measuredDepth(), stream);
  }
  launchOver<false>(recode, recode.target.withPadding(), Recode::kRun, stream);
}

}  // namespace weftlt::cuda
