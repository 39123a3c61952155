// The epilogue of most layers, which is only scales and a bias, straight from the sums to D. With a
// short K, the passes of TileValues would take as long as the products. The bits are the same.
#pragma once

#include "cpu/dispatch/task.h"
#include "cpu/simd/elements.h"

namespace weftlt::cpu::WEFTLT_ISA {

WEFTLT_INLINE bool finishesInOnePass(const Problem& problem, const FinishedSums& sums) {
  const DataType type = problem.d.type;
  const bool copiesIntegers = type == WEFTLT_R_32I && problem.alpha == 1 &&
                              problem.bias.data == nullptr &&
                              problem.factors[kWeightScale].data == nullptr;
  return sums.tokens.size() > 1 && sums.rows.size() % kLanes<float> == 0 &&
         problem.composed == nullptr && problem.gate == Gate::none &&
         problem.activation.kind == ActivationKind::none && problem.c.data == nullptr &&
         problem.factors[kRowAlpha].data == nullptr &&
         problem.factors[kTokenScale].data == nullptr && problem.d.innerStride == 1 &&
         problem.bias.outerStride == 0 && problem.factors[kWeightScale].outerStride == 0 &&
         (problem.integerSums ? copiesIntegers : isSingle(type));
}

/// A vector of rows of a matrix that is the same for all tokens, or `absent` if there is none.
WEFTLT_INLINE Floats rowsOf(const Matrix& matrix, Index row, float absent) {
  Floats values = broadcast(absent);
  if (matrix.data == nullptr) return values;
  visitStored<float>(matrix.type, [&]<class T>(T) {
    values = loadElements(reinterpret_cast<const T*>(matrix.data) + row * matrix.innerStride,
                          matrix.innerStride, kLanes<float>);
  });
  return values;
}

template <class T>
[[gnu::noinline]] void storeInOnePass(const Problem& problem, const FinishedSums& tile) {
  const auto alpha = static_cast<float>(problem.alpha);
  const Index sumStride = tile.stride;
  const Index tokenStride = problem.d.outerStride;
  for (Index row = tile.rows.begin; row < tile.rows.end; row += kLanes<float>) {
    const Floats scale = rowsOf(problem.factors[kWeightScale], row, 1);
    const Floats bias = rowsOf(problem.bias, row, -0.F);
    const float* sums = reinterpret_cast<const float*>(tile.sums) + (row - tile.rows.begin);
    T* d = reinterpret_cast<T*>(problem.d.data) + tile.tokens.begin * tokenStride + row;
    for (Index left = tile.tokens.size(); left > 0; --left, sums += sumStride, d += tokenStride) {
      if constexpr (std::is_integral_v<T>) {
        store(d, load<Words>(sums));
      } else {
        store(d, narrowWhole<T>(alpha * load<Floats>(sums) * scale + bias));
      }
    }
  }
}

WEFTLT_INLINE void finishInOnePass(const Problem& problem, const FinishedSums& sums) {
  switch (problem.d.type) {
    case WEFTLT_R_32I: return storeInOnePass<std::int32_t>(problem, sums);
    case WEFTLT_R_16F: return storeInOnePass<Half>(problem, sums);
    case WEFTLT_R_16BF: return storeInOnePass<BFloat16>(problem, sums);
    default: return storeInOnePass<float>(problem, sums);
  }
}

}  // namespace weftlt::cpu::WEFTLT_ISA
