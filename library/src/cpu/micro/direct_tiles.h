// The register tiles of the direct form.
#pragma once

#include "cpu/dispatch/direct_task.h"
#include "cpu/simd/elements.h"

namespace weftlt::cpu::WEFTLT_ISA::direct {

inline constexpr Index kWidth = kLanes<float>;
inline constexpr Index kPassVectors = kAccumulators / 6;
inline constexpr Index kPassRows = kPassVectors * kWidth;

/// One span of some rows, times a tile of tokens in f32. Strides count elements.
struct Stretch {
  const std::byte* weights;
  Index rowStride;  // from one row to the next; in outer products, from one pass's to the next
  Index weightDepthStride;
  const float* tokens;
  Index tokenStride;
  Index tokenDepthStride;
  Index rows;
  Index depth;
  float* sums;
  Index sumStride;
  bool isFirst;
  /// Where outer products leave their sums, times alpha: in those again, or in D.
  float* results;
  Index resultStride;
  float alpha;
  bool storesToD;
};

/// Both operands are contiguous along K.
template <class T>
struct DotProducts {
  static constexpr Index kRows = 4;
  static constexpr Index kMostTokens = kAccumulators / kRows;
  using Four = VectorOf<float, kRows>;

  template <Index kTokens>
  [[gnu::noinline]] static void multiply(const Stretch& given) {
    const Stretch all = given;  // a copy can stay in registers
    for (Index first = 0; first < all.rows; first += kRows) {
      const T* rows[kRows];
      WEFTLT_UNROLL
      for (Index i = 0; i < kRows; ++i)
        rows[i] = reinterpret_cast<const T*>(all.weights) +
                  lesser(first + i, all.rows - 1) * all.rowStride;
      Floats sums[kTokens][kRows] = {};
      const auto add = [&](Index k, Index count) WEFTLT_INLINE_LAMBDA {
        Floats tokens[kTokens];
        WEFTLT_UNROLL
        for (Index i = 0; i < kTokens; ++i)
          tokens[i] = loadSome(all.tokens + i * all.tokenStride + k, count);
        WEFTLT_UNROLL
        for (Index row = 0; row < kRows; ++row) {
          const auto weights = bitCast<Words>(loadSome(rows[row] + k, count));
          WEFTLT_UNROLL
          for (Index i = 0; i < kTokens; ++i)
            sums[i][row] = addProducts(weights, bitCast<Words>(tokens[i]), sums[i][row]);
        }
      };
      Index k = 0;
      for (; k + kWidth <= all.depth; k += kWidth) add(k, kWidth);
      if (k < all.depth) add(k, (all.depth - k) % kWidth);
      WEFTLT_UNROLL
      for (Index i = 0; i < kTokens; ++i) {
        float* totals = all.sums + i * all.sumStride + first;
        store(totals, all.isFirst ? addUp(sums[i]) : addUp(sums[i]) + load<Four>(totals));
      }
    }
  }

 private:
  template <class V>
  WEFTLT_INLINE static Four addPieces(V pieces) {
    if constexpr (kLanesOf<V> == kRows) {
      return pieces;
    } else {
      return addPieces(halfOf<0>(pieces) + halfOf<1>(pieces));
    }
  }

  WEFTLT_INLINE static Four addUp(const Floats (&rows)[kRows]) {
    const auto pairs = [](Floats a, Floats b)
                           WEFTLT_INLINE_LAMBDA { return unzip<0>(a, b) + unzip<1>(a, b); };
    return addPieces(pairs(pairs(rows[0], rows[1]), pairs(rows[2], rows[3])));
  }
};

/// The weight is contiguous across its rows, and the tokens may have any strides.
template <class T>
struct OuterProducts {
  static constexpr Index kMostTokens = kAccumulators / kPassVectors;

  template <Index kTokens>
  [[gnu::noinline]] static void multiply(const Stretch& given) {
    const Stretch all = given;
    const T* weights = reinterpret_cast<const T*>(all.weights);
    Index row = 0;
    wholePasses<kTokens, greater(kLeastChains / (kTokens * kPassVectors), 1)>(all, weights, row);
    if (row < all.rows) lastPass<kTokens, kPassVectors>(given, weights, row);
  }

 private:
  /// So many side by side, and then fewer.
  template <Index kTokens, Index kAtOnce>
  WEFTLT_INLINE static void wholePasses(const Stretch& all, const T*& weights, Index& row) {
    for (; row + kAtOnce * kPassRows <= all.rows; row += kAtOnce * kPassRows) {
      pass<kTokens, kAtOnce * kPassVectors>(all, weights, row, kWidth, all.results + row,
                                            all.resultStride);
      weights += kAtOnce * all.rowStride;
    }
    if constexpr (kAtOnce > 1) wholePasses<kTokens, kAtOnce / 2>(all, weights, row);
  }

  template <Index kTokens, Index kVectors>
  [[gnu::noinline]] static void lastPass(const Stretch& given, const T* weights, Index row) {
    const Index lanes = given.rows - row - (kVectors - 1) * kWidth;
    if constexpr (kVectors > 1) {
      if (lanes <= 0) return lastPass<kTokens, kVectors - 1>(given, weights, row);
    }
    if (!given.storesToD)
      return raggedPass<kTokens, kVectors>(given, weights, row, lanes, given.results + row,
                                           given.resultStride);
    // With masked stores in the pass itself, GCC spills its sums.
    Floats results[kTokens][kVectors];
    raggedPass<kTokens, kVectors>(given, weights, row, lanes, reinterpret_cast<float*>(results),
                                  kVectors * kWidth);
    float* line = given.results + row;
    const Index stride = given.resultStride;
    for (Index token = 0; token < kTokens; ++token, line += stride) {
      WEFTLT_UNROLL
      for (Index i = 0; i + 1 < kVectors; ++i) store(line + i * kWidth, results[token][i]);
      storeElements(line + (kVectors - 1) * kWidth, 1, lanes, results[token][kVectors - 1]);
    }
  }

  template <Index kTokens, Index kVectors>
  [[gnu::noinline]] static void raggedPass(const Stretch& given, const T* weights, Index row,
                                           Index lanes, float* results, Index resultStride) {
    pass<kTokens, kVectors>(Stretch(given), weights, row, lanes, results, resultStride);
  }

  /// The last vector has only so many lanes.
  template <Index kTokens, Index kVectors>
  WEFTLT_INLINE static void pass(const Stretch& all, const T* weights, Index row, Index lanes,
                                 float* results, Index resultStride) {
    const auto lanesOf = [&](Index vector) WEFTLT_INLINE_LAMBDA {
      return vector + 1 < kVectors ? kWidth : lanes;
    };
    Floats sums[kTokens * kVectors] = {};
    if (!all.isFirst) {
      WEFTLT_UNROLL
      for (Index i = 0; i < kTokens * kVectors; ++i)
        sums[i] =
            load<Floats>(all.sums + row + i / kVectors * all.sumStride + i % kVectors * kWidth);
    }
    const float* tokens = all.tokens;
    Index left = all.depth;
    do {
      Words rows[kVectors];
      WEFTLT_UNROLL
      for (Index i = 0; i < kVectors; ++i) {
        const T* own = weights + i / kPassVectors * all.rowStride + i % kPassVectors * kWidth;
        rows[i] = bitCast<Words>(loadSome(own, lanesOf(i)));
      }
      WEFTLT_UNROLL
      for (Index i = 0; i < kTokens * kVectors; ++i) {
        const auto token = broadcast(load<std::uint32_t>(tokens + i / kVectors * all.tokenStride));
        sums[i] = addProducts(rows[i % kVectors], token, sums[i]);
      }
      weights += all.weightDepthStride;
      tokens += all.tokenDepthStride;
    } while (--left > 0);
    auto* line = reinterpret_cast<std::byte*>(results);
    WEFTLT_UNROLL
    for (Index i = 0; i < kTokens * kVectors; ++i) {
      forgetValue(line);
      store(line + i % kVectors * kVectorBytes, all.alpha * sums[i]);
      if (i % kVectors + 1 == kVectors) line += resultStride * sizeof(float);
    }
  }
};

}  // namespace weftlt::cpu::WEFTLT_ISA::direct
