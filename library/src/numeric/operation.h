// The scalar operations that elementwise calls, permutations and composed epilogues share.
//
// A new one is a functor here, a row of WEFTLT_OPERATIONS, and its enumerator in the public header.
// `Math` and `V` are as in activation.h, and `Math` also has `sqrt`.
#pragma once

#include <weftlt/weftlt.h>

#include "numeric/activation.h"

namespace weftlt {

inline constexpr int kMostArguments = 3;

namespace operation {

// Each functor takes its arguments from a, b and c, and ignores those that it does not have.
#define WEFTLT_FUNCTOR(Name, arity, result)                                         \
  struct Name {                                                                     \
    static constexpr int kArity = arity;                                            \
    template <class Math, class V, class Real = typename Math::Real>                \
    WEFTLT_INLINE static V apply(V a, [[maybe_unused]] V b, [[maybe_unused]] V c) { \
      return result;                                                                \
    }                                                                               \
  }

WEFTLT_FUNCTOR(Identity, 1, a);
WEFTLT_FUNCTOR(Sqrt, 1, Math::sqrt(a));
WEFTLT_FUNCTOR(Square, 1, (a * a));
WEFTLT_FUNCTOR(Relu, 1, relu(a));
WEFTLT_FUNCTOR(Gelu, 1, gelu<Math>(a));
WEFTLT_FUNCTOR(GeluErf, 1, geluErf<Math>(a));
WEFTLT_FUNCTOR(Silu, 1, swish<Math>(a));
WEFTLT_FUNCTOR(Sigmoid, 1, timesSigmoid<Math>(V{} + Real{1}, a));
WEFTLT_FUNCTOR(Add, 2, a + b);
WEFTLT_FUNCTOR(Sub, 2, a - b);
WEFTLT_FUNCTOR(Mul, 2, (a * b));
WEFTLT_FUNCTOR(Div, 2, a / b);
WEFTLT_FUNCTOR(Min, 2, minimum(a, b));
WEFTLT_FUNCTOR(Max, 2, maximum(a, b));
WEFTLT_FUNCTOR(Clamp, 3, clampOrNan(a, b, c));
WEFTLT_FUNCTOR(Swiglu, 2, swish<Math>(a) * b);
WEFTLT_FUNCTOR(Geglu, 2, gelu<Math>(a) * b);
WEFTLT_FUNCTOR(GegluErf, 2, geluErf<Math>(a) * b);
WEFTLT_FUNCTOR(Reglu, 2, relu(a) * b);
WEFTLT_FUNCTOR(SwigluClamped, 2, swigluClamped<Math>(a, b));

#undef WEFTLT_FUNCTOR

}  // namespace operation

// clang-format off
#define WEFTLT_OPERATIONS(row)                                  \
  row(WEFTLT_ELEMENTWISE_IDENTITY, Identity, "identity")        \
  row(WEFTLT_ELEMENTWISE_SQRT, Sqrt, "sqrt")                    \
  row(WEFTLT_ELEMENTWISE_SQUARE, Square, "square")              \
  row(WEFTLT_ELEMENTWISE_RELU, Relu, "relu")                    \
  row(WEFTLT_ELEMENTWISE_GELU, Gelu, "gelu")                    \
  row(WEFTLT_ELEMENTWISE_GELU_ERF, GeluErf, "gelu_erf")         \
  row(WEFTLT_ELEMENTWISE_SILU, Silu, "silu")                    \
  row(WEFTLT_ELEMENTWISE_SIGMOID, Sigmoid, "sigmoid")           \
  row(WEFTLT_ELEMENTWISE_ADD, Add, "add")                       \
  row(WEFTLT_ELEMENTWISE_SUB, Sub, "sub")                       \
  row(WEFTLT_ELEMENTWISE_MUL, Mul, "mul")                       \
  row(WEFTLT_ELEMENTWISE_DIV, Div, "div")                       \
  row(WEFTLT_ELEMENTWISE_MIN, Min, "min")                       \
  row(WEFTLT_ELEMENTWISE_MAX, Max, "max")                       \
  row(WEFTLT_ELEMENTWISE_CLAMP, Clamp, "clamp")                 \
  row(WEFTLT_ELEMENTWISE_SWIGLU, Swiglu, "swiglu")              \
  row(WEFTLT_ELEMENTWISE_GEGLU, Geglu, "geglu")                 \
  row(WEFTLT_ELEMENTWISE_GEGLU_ERF, GegluErf, "geglu_erf")      \
  row(WEFTLT_ELEMENTWISE_REGLU, Reglu, "reglu")                 \
  row(WEFTLT_ELEMENTWISE_SWIGLU_CLAMPED, SwigluClamped, "swiglu_clamped")
// clang-format on

/// Calls `visit(Functor{})`, or nothing if there is no such operation.
template <class Visitor>
WEFTLT_INLINE void visitOperation(weftLtElementwiseOp_t op, Visitor&& visit) {
  switch (op) {
#define WEFTLT_CASE(id, Functor, name) \
  case id: return visit(operation::Functor{});
    WEFTLT_OPERATIONS(WEFTLT_CASE)
#undef WEFTLT_CASE
  }
}

}  // namespace weftlt
