// The three ways in which operands reach mma. A kernel is built once for each, and picks the type
// within the family as it runs.
#pragma once

#include <cstdint>

#include "core/problem.h"
#include "cuda/kernels/hardware.h"

namespace weftlt::cuda {

/// Both in f16, or both in bf16.
struct Pairs {
  using Element = std::uint16_t;
  using Sum = float;
  static constexpr bool kWidens = false;

  /// Calls `visit(T{})` with the type that mma takes the tokens in.
  template <class Visitor>
  WEFTLT_DEVICE static void visitType(const Problem& problem, const Visitor& visit) {
    problem.tokens.type == WEFTLT_R_16BF ? visit(BFloat16{}) : visit(Half{});
  }
};

/// A quantised weight, and any 8-bit tokens, widened in registers. Scales apply to the sums.
struct Widened : Pairs {
  static constexpr bool kWidens = true;
};

/// Bytes as they are, with exact sums.
struct Integers {
  using Element = std::uint8_t;
  using Sum = int;
  static constexpr bool kWidens = false;

  template <class Visitor>
  WEFTLT_DEVICE static void visitType(const Problem& problem, const Visitor& visit) {
    problem.tokens.type == WEFTLT_R_8U ? visit(std::uint8_t{}) : visit(std::int8_t{});
  }
};

template <class Visitor>
void visitFamily(const Problem& problem, const Visitor& visit) {
  if (problem.integerSums) return visit(Integers{});
  isQuantised(problem.weight.type) ? visit(Widened{}) : visit(Pairs{});
}

}  // namespace weftlt::cuda
