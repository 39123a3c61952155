// Runs a program over flat arrays.
#pragma once

#include "core/elementwise.h"
#include "cpu/kernels/elements.h"
#include "cpu/kernels/prefetcher.h"
#include "cpu/kernels/vector_math.h"

namespace weftlt::cpu::WEFTLT_ISA {

/// Raises the amax at `target` to the magnitudes of the first `count` lanes. Magnitudes order as
/// their bits do, with NaN above all, and a maximum does not depend on the order of the threads.
template <class Real>
void raiseAmax(std::byte* target, const Vector<Real>* values, Index count) {
  using Bits = std::conditional_t<sizeof(Real) == 4, std::int32_t, std::int64_t>;
  constexpr auto kMagnitude = static_cast<Bits>(~std::uint64_t{0} >> (65 - 8 * sizeof(Bits)));
  Vector<Bits> lanes{};
  Index done = 0;
  for (; done + kLanes<Real> <= count; done += kLanes<Real>) {
    const auto bits = bitCast<Vector<Bits>>(values[done / kLanes<Real>]) & kMagnitude;
    lanes = bits > lanes ? bits : lanes;
  }
  Bits largest = 0;
  for (Index i = 0; i < kLanes<Real>; ++i) largest = greater(largest, lanes[i]);
  for (; done < count; ++done) {
    largest =
        greater(largest, load<Bits>(reinterpret_cast<const Real*>(values) + done) & kMagnitude);
  }

  auto* amax = reinterpret_cast<Bits*>(target);
  Bits seen = __atomic_load_n(amax, __ATOMIC_RELAXED);
  while (largest > seen && !__atomic_compare_exchange_n(amax, &seen, largest, true,
                                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
}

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
  for (; done + kStep <= count; done += kStep) {
    const auto values = narrowWhole<T>(apply([&](const T* input) __attribute__((always_inline)) {
      prefetch(reinterpret_cast<std::uintptr_t>(input + done) + kAhead);
      return loadWhole<T>(input + done);
    }));
    streams ? stream(output + done, values) : store(output + done, values);
  }
  if (done < count) applyToPart(done, count - done);
}

inline void evaluate(const Elementwise& work, std::byte* const* arrays, Index count, bool streams) {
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
