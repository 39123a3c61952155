// Elementwise programs on flat arrays. Built once for each instruction set, as unit.cpp is.

// On x86 GCC leaves independent chains one after another, further apart than the CPU looks ahead.
#ifndef __clang__
#pragma GCC optimize("schedule-insns", "sched-pressure", "fp-contract=off")
#endif

#include "cpu/epilogue/evaluate.h"

#include "cpu/epilogue/amax.h"
#include "cpu/simd/elements.h"
#include "cpu/simd/prefetcher.h"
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

  const auto toAligned =
      static_cast<Index>((0 - reinterpret_cast<std::uintptr_t>(output)) / sizeof(T) % kStep);
  Index done = lesser(toAligned, count);
  if (done > 0) applyToPart(0, done);
  for (; done + kChains * kStep <= count; done += kChains * kStep) {
    decltype(narrowWhole<T>(Floats{})) results[kChains];
    WEFTLT_UNROLL
    for (Index i = 0; i < kChains; ++i) {
      results[i] = narrowWhole<T>(apply([&](const T* input) __attribute__((always_inline)) {
        return loadWhole<T>(input + done + i * kStep);
      }));
    }
    WEFTLT_UNROLL
    for (Index i = 0; i < kChains; ++i) {
      T* target = output + done + i * kStep;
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
