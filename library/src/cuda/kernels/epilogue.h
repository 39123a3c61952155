// The epilogue of every GPU kernel. A kernel leaves a tile's sums in shared memory, in the order
// of D, and the threads then take four adjacent outputs each, so that stores are coalesced.
#pragma once

#include <cmath>
#include <cstdint>

#include "cuda/kernels/hardware.h"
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
  WEFTLT_DEVICE void storeFragment(const float* sums, int token, int slot, int halfStride = 8) {
    const int lane = threadIndex() % kWarpSize;
    WEFTLT_UNROLLED
    for (int i = 0; i < 4; ++i) {
      at[token + lane % 4 * 2 + i % 2][slot + lane / 4 + i / 2 * halfStride] = sums[i];
    }
  }
};

template <class RealType>
struct ScalarMath {
  using Real = RealType;
  WEFTLT_DEVICE static Real exp(Real x) { return std::exp(x); }
};

template <class Real>
class Epilogue {
 public:
  WEFTLT_DEVICE explicit Epilogue(const Problem& problem)
      : problem_(problem),
        alpha_(problem.k() == 0 ? 0 : scalar(problem.deviceAlpha, problem.alpha)),
        beta_(problem.c.data == nullptr ? 0 : scalar(problem.deviceBeta, problem.beta)) {}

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
    return visitElement<Real>(problem_.scaleType, [&](auto type) -> Real {
      return widen(*static_cast<const decltype(type)*>(onDevice));
    });
  }

  WEFTLT_DEVICE Run<Real> linear(Run<Real> values, const Place& place) const {
    WEFTLT_UNROLLED
    for (Real& value : values.at) value *= alpha_;
    if (beta_ != 0) add(values, problem_.c, beta_, place);
    if (problem_.bias.data != nullptr) add(values, problem_.bias, 1, place);
    return values;
  }

  template <class T>
  WEFTLT_DEVICE static T* start(const Matrix& matrix, const Place& place) {
    return reinterpret_cast<T*>(matrix.data) + place.batch * matrix.batchStride +
           place.token * matrix.outerStride + place.row * matrix.innerStride;
  }

  WEFTLT_DEVICE static void add(Run<Real>& values, const Matrix& matrix, Real scale,
                                const Place& place) {
    visitElement<Real>(matrix.type, [&](auto type) {
      const auto* elements = start<decltype(type)>(matrix, place);
      WEFTLT_UNROLLED
      for (int i = 0; i < kRun; ++i) {
        if (i < place.count) values.at[i] += scale * widen(elements[i * matrix.innerStride]);
      }
    });
  }

  WEFTLT_DEVICE void store(const Run<Real>& values, const Place& place) const {
    const Matrix& d = problem_.d;
    visitElement<Real>(d.type, [&](auto type) {
      using T = decltype(type);
      Pack<T, kRun> rounded;
      WEFTLT_UNROLLED
      for (int i = 0; i < kRun; ++i) rounded.at[i] = roundTo<T>(values.at[i]);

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

  const Problem& problem_;
  Real alpha_;
  Real beta_;
};

}  // namespace weftlt::cuda
