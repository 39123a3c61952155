// Elementwise programs on flat arrays. Built once for each instruction set, as unit.cpp is.

// On x86 GCC leaves independent chains one after another, further apart than the CPU looks ahead.
#ifndef __clang__
#pragma GCC optimize("schedule-insns", "sched-pressure", "fp-contract=off")
#endif

#include "cpu/epilogue/evaluate.h"

#include "cpu/epilogue/amax.h"
#include "cpu/simd/elements.h"
#include "cpu/simd/prefetcher.h"
#include "cpu/simd/simd_integer.h"
#include "cpu/simd/vector_math.h"

namespace weftlt::cpu::WEFTLT_ISA {
namespace {

template <class Real>
struct FlatIo {
  using V = Vector<Real>;
  static constexpr DataType kType = sizeof(Real) == 4 ? WEFTLT_R_32F : WEFTLT_R_64F;

  const Elementwise& work;
  std::byte* const* arrays;
  Range range;

  std::byte* at(int slot) const {
    return arrays[slot] + range.begin * elementBytes(work.tensors[slot].type);
  }

  void load(int slot, V* values) const {
    values[(range.size() - 1) / kLanes<Real>] = V{};
    convert(at(slot), work.tensors[slot].type, reinterpret_cast<std::byte*>(values), kType,
            range.size());
  }
  void store(int slot, const V* values) const {
    convert(reinterpret_cast<const std::byte*>(values), kType, at(slot), work.tensors[slot].type,
            range.size());
  }
  void amax(int slot, const V* values) const {
    raiseAmax<Real>(arrays[slot], values, range.size());
  }
  void storeMask(int /*slot*/, const V* /*values*/) const { __builtin_trap(); }  // a matmul's alone
};

template <class Real>
void evaluateAs(const Elementwise& work, std::byte* const* arrays, Index count) {
  constexpr int kWidth = 1024 / kVectorBytes;
  constexpr Index kStep = kWidth * kLanes<Real>;
  for (Index first = 0; first < count; first += kStep) {
    const Range range{first, lesser(first + kStep, count)};
    interpret<VectorMath<Real>, Vector<Real>, kWidth>(
        work.program, static_cast<int>(ceilDiv(range.size(), kLanes<Real>)),
        FlatIo<Real>{work, arrays, range});
  }
}

constexpr std::size_t evenOfFirstOddOfSecond(std::size_t lane) {
  return lane + lane % 2 * kLanes<std::uint16_t>;
}

/// narrowToBFloat16 of two vectors at once, into the low and the high halves of words. A NaN must
/// show in its high half, as any does that comes from bf16 or from arithmetic.
WEFTLT_INLINE HalfWords narrowToPairs(Floats first, Floats second) {
  const auto mix = [](Words even, Words odd) WEFTLT_INLINE_LAMBDA {
    return shuffle<kLanes<std::uint16_t>, evenOfFirstOddOfSecond>(bitCast<HalfWords>(even),
                                                                  bitCast<HalfWords>(odd));
  };
  const HalfWords kept = mix(bitCast<Words>(first) >> 16, bitCast<Words>(second));
  const HalfWords dropped = mix(bitCast<Words>(first), bitCast<Words>(second) << 16);
  const auto roundsUp = bitCast<SignedHalfWords>((dropped | (kept & 1)) ^ 0x8000) > 0;
  const auto isNan = bitCast<SignedHalfWords>(kept & 0x7FFF) > 0x7F80;
  return (kept - bitCast<HalfWords>(roundsUp & ~isNan)) | (bitCast<HalfWords>(isNan) & 0x40);
}

/// One operation, from loads to store in registers.
template <class T, class Functor>
void evaluateSole(const Step& step, std::byte* const* arrays, Index count, bool streams) {
  constexpr Index kStep = kLanes<float>;
  constexpr Index kChains = 4;    // an activation is one long chain of latencies; several overlap
  constexpr Index kAhead = 2048;  // bytes
  const T* inputs[kMostArguments];
  for (int i = 0; i < kMostArguments; ++i)
    inputs[i] = reinterpret_cast<const T*>(arrays[step.arguments[i]]);
  T* output = reinterpret_cast<T*>(arrays[kOutputSlot]);
  const auto apply = [&](auto read) __attribute__((always_inline)) {
    const Floats a = read(inputs[0]);
    return Functor::template apply<VectorMath<float>>(a, Functor::kArity > 1 ? read(inputs[1]) : a,
                                                      Functor::kArity > 2 ? read(inputs[2]) : a);
  };
  const auto applyToPart = [&](Index first, Index size) {
    storeElements(output + first, 1, size,
                  apply([&](const T* input) { return loadElements(input + first, 1, size); }));
  };
  // The order of the lanes does not matter, so bf16 needs no shuffle.
  constexpr bool kInPairs = std::is_same_v<T, BFloat16>;
  constexpr Index kWhole = kInPairs ? 2 * kStep : kStep;
  const auto applyToWhole = [&](Index first) WEFTLT_INLINE_LAMBDA {
    if constexpr (kInPairs) {
      const auto applyToHalf = [&](Index half) WEFTLT_INLINE_LAMBDA {
        return apply([&](const T* input) WEFTLT_INLINE_LAMBDA {
          const auto pairs = load<Words>(input + first);
          return bitCast<Floats>(half == 0 ? pairs << 16 : pairs & 0xFFFF0000U);
        });
      };
      return narrowToPairs(applyToHalf(0), applyToHalf(1));
    } else {
      return narrowWhole<T>(
          apply([&](const T* input) WEFTLT_INLINE_LAMBDA { return loadWhole<T>(input + first); }));
    }
  };

  const auto toAligned =
      static_cast<Index>((0 - reinterpret_cast<std::uintptr_t>(output)) / sizeof(T) % kWhole);
  Index done = lesser(toAligned, count);
  for (Index first = 0; first < done; first += kStep) applyToPart(first, done - first);
  for (; done + kChains * kStep <= count; done += kChains * kStep) {
    decltype(applyToWhole(0)) results[kChains * kStep / kWhole];
    WEFTLT_UNROLL
    for (Index i = 0; i < kChains * kStep / kWhole; ++i)
      results[i] = applyToWhole(done + i * kWhole);
    WEFTLT_UNROLL
    for (Index i = 0; i < kChains * kStep / kWhole; ++i) {
      T* target = output + done + i * kWhole;
      streams ? stream(target, results[i]) : store(target, results[i]);
    }
    WEFTLT_UNROLL
    for (Index i = 0; i < Functor::kArity * kChains; ++i) {
      const Index bytes = i / Functor::kArity * kStep * sizeof(T);
      if (bytes % kCacheLineBytes == 0)
        prefetch(reinterpret_cast<std::uintptr_t>(inputs[i % Functor::kArity] + done) + bytes +
                 kAhead);
    }
  }
  for (; done < count; done += kStep) applyToPart(done, count - done);
}

}  // namespace

void evaluate(const Elementwise& work, std::byte* const* arrays, Index count, bool streams) {
  if (!work.hasSoleStep)
    return (work.inDouble ? evaluateAs<double> : evaluateAs<float>)(work, arrays, count);
  visitElement<float>(work.output().type, [&]<class T>(T) {
    visitOperation(static_cast<weftLtElementwiseOp_t>(work.soleStep.detail),
                   [&]<class Functor>(Functor) {
                     evaluateSole<T, Functor>(work.soleStep, arrays, count, streams);
                   });
  });
}

}  // namespace weftlt::cpu::WEFTLT_ISA
