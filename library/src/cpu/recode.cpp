#include "cpu/recode.h"

#include <atomic>
#include <cstring>

#include "cpu/parallel.h"

namespace weftlt::cpu {
namespace {

constexpr double kElementsPerWorker = 16 << 10;

/// Calls `function(batch, line, k)` at every `step` of each line, a panel to a thread.
template <class Function>
void forEachStep(const Context& context, const Matrix& matrix, Index batches, Index step,
                 const Function& function) {
  const Index panels = ceilDiv(matrix.outer, kPanelRows);
  const auto elements = static_cast<double>(matrix.outer * matrix.inner * batches);
  forEachItem(context, workersFor(context, elements, kElementsPerWorker), panels * batches,
              [&](int /*worker*/, Index item) {
                const Range lines = piece(item % panels, kPanelRows, matrix.outer);
                const Index batch = item / panels;
                for (Index line = lines.begin; line < lines.end; ++line) {
                  for (Index k = 0; k < matrix.inner; k += step) function(batch, line, k);
                }
              });
}

void raise(std::uint32_t* bits, std::uint32_t value) {
  const std::atomic_ref shared(*bits);
  std::uint32_t seen = shared.load(std::memory_order_relaxed);
  while (value > seen && !shared.compare_exchange_weak(seen, value, std::memory_order_relaxed)) {
  }
}

}  // namespace

void run(const Context& context, const Recode& recode) {
  if (recode.measures) {
    const Scales& scales = recode.scales;
    std::memset(scales.data, 0, recode.scaleCount * elementBytes(scales.type));
    if (scales.zeros != nullptr) std::memset(scales.zeros, 0, recode.scaleCount);
    forEachStep(context, recode.source, recode.batches, recode.measuredDepth(),
                [&](Index batch, Index line, Index k) { recode.measure(batch, line, k, raise); });
  }
  forEachStep(context, recode.target.withPadding(), recode.batches, Recode::kRun,
              [&](Index batch, Index line, Index k) { recode.convert(batch, line, k); });
}

}  // namespace weftlt::cpu
