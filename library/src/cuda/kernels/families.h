// The ways in which operands reach the tensor cores. A kernel is built once for each family, and
// picks the types within it as it runs.
#pragma once

#include <cstdint>

#include "core/problem.h"
#include "cuda/kernels/hardware.h"

namespace weftlt::cuda {

/// Both in f16, or both in bf16.
struct Pairs {
  using Element = std::uint16_t;  // as the tensor cores take it
  using Sum = float;
  static constexpr int kWeightBits = 16;
  static constexpr bool kWidens = false;
  /// Whether sums are taken a group at a time, and scaled into f32.
  static constexpr bool kScales = false;

  /// Calls `visit(A{}, B{})` with the types that the tensor cores take the operands in.
  template <class Visitor>
  WEFTLT_DEVICE static void visitTypes(const Problem& problem, const Visitor& visit) {
    problem.tokens.type == WEFTLT_R_16BF ? visit(BFloat16{}, BFloat16{}) : visit(Half{}, Half{});
  }
};

/// A quantised weight, and any 8-bit tokens, widened in registers.
struct Widened : Pairs {
  static constexpr int kWeightBits = 8;  // at most
  static constexpr bool kWidens = true;
  static constexpr bool kScales = true;
};

/// The same, where the weight is known to have 4 bits.
struct WidenedNibbles : Widened {
  static constexpr int kWeightBits = 4;
};

/// Bytes as they are, with exact sums.
struct Integers {
  using Element = std::uint8_t;
  using Sum = int;
  static constexpr int kWeightBits = 8;
  static constexpr bool kWidens = false;
  static constexpr bool kScales = false;

  template <class Visitor>
  WEFTLT_DEVICE static void visitTypes(const Problem& problem, const Visitor& visit) {
    problem.tokens.type == WEFTLT_R_8U ? visit(std::int8_t{}, std::uint8_t{})
                                       : visit(std::int8_t{}, std::int8_t{});
  }
};

/// FP8 as it is. Its tensor cores keep few bits of a sum.
struct Fp8 {
  using Element = std::uint8_t;
  using Sum = float;
  static constexpr int kWeightBits = 8;
  static constexpr bool kWidens = false;
  static constexpr bool kScales = true;

  template <class Visitor>
  WEFTLT_DEVICE static void visitTypes(const Problem& problem, const Visitor& visit) {
    const auto withA = [&](auto a) {
      problem.tokens.type == WEFTLT_R_8F_E4M3 ? visit(a, E4M3{}) : visit(a, E5M2{});
    };
    problem.weight.type == WEFTLT_R_8F_E4M3 ? withA(E4M3{}) : withA(E5M2{});
  }
};

}  // namespace weftlt::cuda
