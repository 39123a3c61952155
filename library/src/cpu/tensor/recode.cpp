#include "cpu/tensor/recode.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <vector>

#include "core/error.h"
#include "cpu/tensor/panels.h"

namespace weftlt::cpu {
namespace {

/// As BlockCopy::convert on a whole panel, with both orders known. A model's loading waits for it.
template <class Format>
void swizzlePanel(const Matrix& plain, std::byte* panel) {
  const Index lineBytes = plain.bytesOf(plain.outerStride);
  std::byte* first = plain.data;
  for (Index left = ceilDiv(plain.inner, Format::kRow.length); left > 0; --left) {
    for (Index row = 0; row < kPanelRows; ++row) {
      const RowBlock source(first + row * lineBytes, row, false);
      RowBlock(panel, row, true).copy<Format>(&source);
    }
    first += Format::kRow.bytes;
    panel += Format::kRow.bytes * kPanelRows;
  }
}

void raise(std::uint32_t* bits, std::uint32_t value) {
  const std::atomic_ref shared(*bits);
  std::uint32_t seen = shared.load(std::memory_order_relaxed);
  while (value > seen && !shared.compare_exchange_weak(seen, value, std::memory_order_relaxed)) {
  }
}

void measure(const Context& context, const Recode& recode) {
  const Scales& scales = recode.scales;
  std::memset(scales.data, 0, recode.scaleCount * elementBytes(scales.type));
  if (scales.zeros != nullptr) std::memset(scales.zeros, 0, recode.scaleCount);
  forEachStep(context, recode.source, recode.batches, recode.measuredDepth(),
              [&](Index batch, Index line, Index k) { recode.measure(batch, line, k, raise); });
}

/// Values may need more than an f16 scale can hold. The caller's memory is written only once none
/// does.
void measureInHalves(const Context& context, const Recode& recode) {
  constexpr float kLargestHalf = 65504;
  std::vector<std::byte> scales(recode.scaleCount * sizeof(Half));
  std::vector<std::uint8_t> zeros(recode.scales.zeros != nullptr ? recode.scaleCount : 0);
  Recode trial = recode;
  trial.scales.data = scales.data();
  if (!zeros.empty()) trial.scales.zeros = zeros.data();

  std::uint32_t excessBits = 0;
  forEachStep(context, recode.source, recode.batches, recode.measuredDepth(),
              [&](Index batch, Index line, Index k) {
                const float needed = trial.measure(batch, line, k, raise);
                if (needed > kLargestHalf && std::isfinite(needed))
                  raise(&excessBits, bitCast<std::uint32_t>(needed));
              });
  require(excessBits == 0, "src has values that need a scale of ", bitCast<float>(excessBits),
          ", but the scales are f16, which ends at 65504; use bf16 or f32 scales");
  std::ranges::copy(scales, recode.scales.data);
  std::ranges::copy(zeros, recode.scales.zeros);
}

}  // namespace

void run(const Context& context, const Recode& recode) {
  if (recode.rule.measures)
    (recode.scales.type == WEFTLT_R_16F ? measureInHalves : measure)(context, recode);
  forEachStep(context, recode.target.withPadding(), recode.batches, Recode::kRun,
              [&](Index batch, Index line, Index k) { recode.convert(batch, line, k); });
}

void run(const Context& context, const BlockCopy& copy) {
  blocks::All::visit(copy.source.type, [&]<class Format>(Format) {
    const Matrix whole = copy.whole();
    const bool swizzles = whole.type == copy.source.type && whole.swizzled && !copy.source.swizzled;
    forEachPanel(context, whole, copy.batches, [&](Index batch, Range lines) {
      if (swizzles && lines.end <= copy.source.outer && whole.inner > 0) {
        return swizzlePanel<Format>(copy.source.batch(batch).window(lines, {0, copy.source.inner}),
                                    whole.batch(batch).at(lines.begin, 0));
      }
      for (Index line = lines.begin; line < lines.end; ++line) {
        for (Index k = 0; k < whole.inner; k += Format::kRow.length)
          copy.convert<Format>(batch, line, k);
      }
    });
  });
}

}  // namespace weftlt::cpu
