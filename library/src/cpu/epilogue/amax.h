// The largest magnitude, which threads find together.
#pragma once

#include <cstdint>
#include <type_traits>

#include "cpu/simd/simd.h"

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

}  // namespace weftlt::cpu::WEFTLT_ISA
