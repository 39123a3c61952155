// The general epilogue, which every GPU kernel has. A kernel leaves a tile's sums in shared memory,
// in the order of D, and the threads then take four adjacent outputs each, so that stores are
// coalesced.
#pragma once

#include <cstdint>
#include <type_traits>

#include "cuda/kernels/hardware.h"
#include "cuda/kernels/scalar_math.h"
#include "cuda/kernels/tiles.h"
#include "numeric/convert.h"

namespace weftlt::cuda {

inline constexpr int kRun = 4;

template <class Real>
using Run = Pack<Real, kRun>;

/// Sums as [token][slot]. The padding spreads a tensor-core fragment over all the banks.
template <class Real, int kSlots, int kTokens>
struct alignas(16) StagedSums {
  Real at[kTokens][kSlots + kRun];

  WEFTLT_DEVICE Run<Real> operator()(int token, int slot) const {
    return *reinterpret_cast<const Run<Real>*>(&at[token][slot]);
  }

  /// Stores the 16 x 8 sums that a warp holds as mma and wgmma leave them. Its two halves of 8 rows
  /// go to slots `halfStride` apart.
  WEFTLT_DEVICE void storeFragment(const Real* sums, int token, int slot, int halfStride = 8) {
    const int lane = laneIndex();
    WEFTLT_UNROLLED
    for (int i = 0; i < 4; ++i) {
      at[token + lane % 4 * 2 + i % 2][slot + lane / 4 + i / 2 * halfStride] = sums[i];
    }
  }
};

/// A problem that carries its composed epilogue to the GPU. Each kernel is built for this and for
/// the plain Problem, so that named epilogues pay neither for the bytes nor for the interpreter.
struct ComposedProblem : Problem {
  ComposedEpilogue epilogue;
};

/// Calls `visit` with the problem as one of the two.
template <class Visitor>
void visitProblem(const Problem& problem, const Visitor& visit) {
  problem.composed != nullptr ? visit(ComposedProblem{problem, *problem.composed}) : visit(problem);
}

template <class Real, class AnyProblem>
class Epilogue {
 public:
  WEFTLT_DEVICE explicit Epilogue(const AnyProblem& problem)
      : problem_(problem),
        alpha_(scalar(problem.deviceAlpha, problem.alpha)),
        beta_(scalar(problem.deviceBeta, problem.beta)) {
    for (AmaxBits<Real>& amax : amaxes_) amax = 0;
    // The host could not refuse a scalar that it cannot see, but whose matrix is missing.
    if ((alpha_ != 0 && problem.skipsProduct) || (beta_ != 0 && problem.c.data == nullptr)) {
      alpha_ = static_cast<Real>(__builtin_nanf(""));
      beta_ = 0;
    }
    if (beta_ != 0 && problem.cScale != nullptr) beta_ *= *problem.cScale;
  }

  /// Called by the block's first kThreads. `sumsAt(token, slot)` gives a Run, counting from the
  /// tile's corner.
  template <int kThreads, int kSlots, class Sums>
  WEFTLT_DEVICE void finish(const Tile<kSlots>& tile, const Sums& sumsAt) const {
    const unsigned runs = problem_.gate == Gate::none ? kSlots / kRun : kSlots / kRun / 2;
    const auto items = static_cast<int>(tile.tokens.size() * runs);
    WEFTLT_ROLLED
    for (int item = threadIndex(); item < items; item += kThreads) {
      const int token =
          problem_.gate == Gate::none ? item / (kSlots / kRun) : item / (kSlots / kRun / 2);
      const int slot = (item & (runs - 1)) * (problem_.gate == Gate::interleaved ? 2 * kRun : kRun);
      if (tile.rows.has(slot)) finishRun(tile, token, slot, sumsAt);
    }
  }

 private:
  /// Some adjacent rows of one token.
  struct Place {
    Index batch;
    Index token;
    Index row;
    int count;  // may be more than a run, or none
  };

  template <int kSlots, class Sums>
  WEFTLT_DEVICE void finishRun(const Tile<kSlots>& tile, int token, int slot,
                               const Sums& sumsAt) const {
    const Index row = tile.rows.first + slot;
    Place place{tile.batch, tile.tokens.begin + token, row,
                static_cast<int>(lesser(tile.rows.limit - row, 2 * kRun))};
    Run<Real> values = linear(sumsAt(token, slot), place);
    Run<Real> up{};
    if (problem_.gate != Gate::none) {
      const bool stacked = problem_.stacked();
      Place second = place;
      second.row += stacked ? tile.rows.limit : kRun;
      second.count -= stacked ? 0 : kRun;
      up = linear(sumsAt(token, slot + (stacked ? kSlots / 2 : kRun)), second);
      sortIntoGateAndUp(values, up);
      if (!stacked) place = {place.batch, place.token, row / 2, place.count / 2};
    }

    if constexpr (std::is_same_v<AnyProblem, ComposedProblem>) {
      interpret<ScalarMath<Real>, Real, kRun>(problem_.epilogue.program, kRun,
                                              RunIo{problem_, place, values, up, amaxes_});
    } else {
      activateAndStore(values, up, place);
    }
  }

  /// Connects the interpreter to one run.
  struct RunIo {
    const AnyProblem& problem;
    Place place;
    Run<Real> first;
    Run<Real> up;
    AmaxBits<Real>* amaxes;

    WEFTLT_DEVICE int count() const { return place.count < kRun ? place.count : kRun; }

    template <class Function>
    WEFTLT_DEVICE void forEach(int slot, const Function& function) const {
      const EpilogueOperand& operand = problem.epilogue.operands[slot];
      visitStored<Real>(operand.type, [&](auto type) {
        auto* elements =
            problem.template locate<decltype(type)>(operand, place.batch, place.token, place.row);
        for (int i = 0; i < count(); ++i) function(i, elements[i * operand.strides.row]);
      });
    }

    WEFTLT_DEVICE void load(int slot, Real* values) const {
      WEFTLT_UNROLLED
      for (int i = 0; i < kRun; ++i) values[i] = slot == kUpSlot ? up.at[i] : first.at[i];
      if (slot < kAccumulatorSlot || slot > kUpSlot)
        forEach(slot, [&](int i, auto element) { values[i] = widen(element); });
    }

    WEFTLT_DEVICE void store(int slot, const Real* values) const {
      forEach(slot, [&](int i, auto& element) {
        element = narrowTo<std::remove_reference_t<decltype(element)>>(values[i]);
      });
    }

    WEFTLT_DEVICE void amax(int slot, const Real* values) const {
      raiseAmax(problem.epilogue.operands[slot].data, values, count(), amaxes[slot]);
    }

    WEFTLT_DEVICE void storeMask(int slot, const Real* values) const {
      unsigned bits = 0;
      for (int i = 0; i < count(); ++i) bits |= (values[i] > 0 ? 1U : 0U) << i;
      auto* column = problem.template locate<std::byte>(problem.epilogue.operands[slot],
                                                        place.batch, place.token, 0);
      replaceBits(reinterpret_cast<unsigned*>(column) + place.row / 32,
                  ((1U << count()) - 1) << place.row % 32, bits << place.row % 32);
    }
  };

  WEFTLT_DEVICE void activateAndStore(Run<Real> values, const Run<Real>& up,
                                      const Place& place) const {
    visitActivation<ScalarMath<Real>, Real>(problem_.activation, [&](auto function) {
      WEFTLT_UNROLLED
      for (Real& value : values.at) value = function(value);
    });
    if (problem_.gate != Gate::none) {
      WEFTLT_UNROLLED
      for (int i = 0; i < kRun; ++i) values.at[i] *= up.at[i];
    }
    store(values, place);
  }

  WEFTLT_DEVICE void sortIntoGateAndUp(Run<Real>& first, Run<Real>& second) const {
    const Run<Real> a = first;
    const Run<Real> b = second;
    if (problem_.gate == Gate::upGate) {
      first = b;
      second = a;
    } else if (problem_.gate == Gate::interleaved) {
      first = {{a.at[0], a.at[2], b.at[0], b.at[2]}};
      second = {{a.at[1], a.at[3], b.at[1], b.at[3]}};
    }
  }

  WEFTLT_DEVICE Real scalar(const void* onDevice, double onHost) const {
    if (onDevice == nullptr) return static_cast<Real>(onHost);
    if (problem_.scaleType == WEFTLT_R_32I)
      return static_cast<Real>(*static_cast<const std::int32_t*>(onDevice));
    if (problem_.scaleType == WEFTLT_R_32F) return *static_cast<const float*>(onDevice);
    return visitElement<Real>(problem_.scaleType, [&](auto type) -> Real {
      return widen(*static_cast<const decltype(type)*>(onDevice));
    });
  }

  WEFTLT_DEVICE Run<Real> linear(Run<Real> values, const Place& place) const {
    WEFTLT_UNROLLED
    for (Real& value : values.at) value = alpha_ != 0 ? value * alpha_ : 0;
    WEFTLT_ROLLED
    for (const Matrix& factor : problem_.factors) {
      if (factor.data != nullptr && alpha_ != 0)
        combine<false>(values, factor, place, [](Real z, Real by) { return z * by; });
    }
    if (beta_ != 0)
      combine<true>(values, problem_.c, place, [&](Real z, Real c) { return z + beta_ * c; });
    if (problem_.bias.data != nullptr)
      combine<false>(values, problem_.bias, place, [](Real z, Real bias) { return z + bias; });
    return values;
  }

  template <class T>
  WEFTLT_DEVICE static T* start(const Matrix& matrix, const Place& place) {
    return matrix.start<T>(place.batch) + place.token * matrix.outerStride +
           place.row * matrix.innerStride;
  }

  template <bool kMayHave8Bits, class Function>
  WEFTLT_DEVICE static void combine(Run<Real>& values, const Matrix& matrix, const Place& place,
                                    const Function& function) {
    const auto combineAs = [&](auto type) {
      const auto* elements = start<decltype(type)>(matrix, place);
      WEFTLT_UNROLLED
      for (int i = 0; i < kRun; ++i) {
        if (i < place.count)
          values.at[i] = function(values.at[i], widen(elements[i * matrix.innerStride]));
      }
    };
    if constexpr (kMayHave8Bits || sizeof(Real) > sizeof(float)) {
      visitStored<Real>(matrix.type, combineAs);
    } else {
      visitElement<Real>(matrix.type, combineAs);
    }
  }

  WEFTLT_DEVICE void store(const Run<Real>& values, const Place& place) const {
    const Matrix& d = problem_.d;
    visitStored<Real>(d.type, [&](auto type) {
      using T = decltype(type);
      Pack<T, kRun> rounded;
      WEFTLT_UNROLLED
      for (int i = 0; i < kRun; ++i) rounded.at[i] = narrowTo<T>(values.at[i]);

      T* elements = start<T>(d, place);
      if (place.count >= kRun && d.innerStride == 1 &&
          reinterpret_cast<std::uintptr_t>(elements) % alignof(Pack<T, kRun>) == 0) {
        *reinterpret_cast<Pack<T, kRun>*>(elements) = rounded;
        return;
      }
      WEFTLT_UNROLLED
      for (int i = 0; i < kRun; ++i) {
        if (i < place.count) elements[i * d.innerStride] = rounded.at[i];
      }
    });
  }

  const AnyProblem& problem_;
  Real alpha_;
  Real beta_;
  mutable AmaxBits<Real> amaxes_[std::is_same_v<AnyProblem, ComposedProblem> ? kSlotCount : 1];
};

/// Epilogue::finish, for sums of any type.
template <int kThreads, class Sum, class AnyProblem, int kSlots, class Sums>
WEFTLT_DEVICE void finishTile(const AnyProblem& problem, const Tile<kSlots>& tile,
                              const Sums& sumsAt) {
  const auto finishAs = [&](auto real) {
    using Real = decltype(real);
    Epilogue<Real, AnyProblem>(problem).template finish<kThreads>(tile, [&](int token, int slot) {
      const Run<Sum> sums = sumsAt(token, slot);
      Run<Real> values;
      WEFTLT_UNROLLED
      for (int i = 0; i < kRun; ++i) values.at[i] = static_cast<Real>(sums.at[i]);
      return values;
    });
  };
  if constexpr (std::is_integral_v<Sum>) {
    if constexpr (std::is_same_v<AnyProblem, Problem>) {
      if (problem.finishesInDouble()) return finishAs(double{});
    }
    finishAs(float{});
  } else {
    finishAs(Sum{});
  }
}

}  // namespace weftlt::cuda
