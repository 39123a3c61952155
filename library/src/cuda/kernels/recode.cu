// Quantises, dequantises and swizzles blocks, with one item for each thread.
#include "cuda/recode.h"

#include "cuda/kernels/launch.h"

namespace weftlt::cuda {
namespace {

constexpr int kThreads = 128;
constexpr Index kMostBlocks = 1 << 20;

template <class Work>
struct Parameters {
  Work work;
  Index lines;
  Index step;
  Index steps;  // in a line
};

struct Measuring : Recode {
  WEFTLT_DEVICE void operator()(Index batch, Index line, Index k) const {
    measure(batch, line, k, [](std::uint32_t* bits, std::uint32_t value) {
      if (value > *static_cast<const volatile std::uint32_t*>(bits)) raiseTo(bits, value);
    });
  }
};

struct Converting : Recode {
  WEFTLT_DEVICE void operator()(Index batch, Index line, Index k) const { convert(batch, line, k); }
};

struct CopyingBlocks : BlockCopy {
  WEFTLT_DEVICE void operator()(Index batch, Index line, Index k) const {
    blocks::All::visit(source.type,
                       [&](auto format) { convert<decltype(format)>(batch, line, k); });
  }
};

struct Expanding : LosslessCopy {
  WEFTLT_DEVICE void operator()(Index batch, Index line, Index k) const { convert(batch, line, k); }
};

template <class Work>
WEFTLT_KERNEL(kThreads, 1)
void recodeKernel(WEFTLT_PARAMETER Parameters<Work> parameters) {
  const Index items = parameters.work.batches * parameters.lines * parameters.steps;
  for (Index item = Index{blockIndex()} * kThreads + threadIndex(); item < items;
       item += Index{blockCount()} * kThreads) {
    parameters.work(item / parameters.steps / parameters.lines,
                    item / parameters.steps % parameters.lines,
                    item % parameters.steps * parameters.step);
  }
}

template <class Work>
void launchOver(const Work& work, const Matrix& matrix, Index step, weftLtStream_t stream) {
  const Parameters<Work> parameters{work, matrix.outer, step, ceilDiv(matrix.inner, step)};
  const Index blocks = ceilDiv(work.batches * parameters.lines * parameters.steps, kThreads);
  launchKernel(recodeKernel<Work>, {lesser(blocks, kMostBlocks), kThreads}, stream, parameters);
}

}  // namespace

void run(const Context& context, const Recode& recode, weftLtStream_t stream) {
  const DeviceScope scope(context, stream);
  const Scales& scales = recode.scales;
  scope.requireReachable(recode.source.data, "src");
  scope.requireReachable(recode.target.data, "dst");
  scope.requireReachable(scales);
  scope.requireReachable(recode.rule.importance, "importance");
  if (recode.rule.measures) {
    clear(scales.data, recode.scaleCount * elementBytes(scales.type), stream);
    if (scales.zeros != nullptr) clear(scales.zeros, recode.scaleCount, stream);
    launchOver(Measuring{recode}, recode.source, recode.measuredDepth(), stream);
  }
  launchOver(Converting{recode}, recode.target.withPadding(), Recode::kRun, stream);
}

void run(const Context& context, const BlockCopy& copy, weftLtStream_t stream) {
  const DeviceScope scope(context, stream);
  scope.requireReachable(copy.source.data, "src");
  scope.requireReachable(copy.target.data, "dst");
  scope.requireReachable(copy.scales);
  launchOver(CopyingBlocks{copy}, copy.whole(), copy.source.blockLength(), stream);
}

void run(const Context& context, const LosslessCopy& copy, weftLtStream_t stream) {
  const DeviceScope scope(context, stream);
  scope.requireReachable(copy.source.data, "src");
  scope.requireReachable(copy.target.data, "dst");
  launchOver(Expanding{copy}, copy.whole(), lossless::kDepth, stream);
}

}  // namespace weftlt::cuda
