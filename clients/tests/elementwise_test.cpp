// Elementwise operations, and expressions outside a matmul.
#include <cmath>
#include <limits>
#include <numeric>

#include "tests/support.h"

namespace weftlt::test {
namespace {

using client::Expr;
using client::Position;
using client::Tensor;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr auto kSwiglu = WEFTLT_ELEMENTWISE_SWIGLU;

weftLtStatus_t call(const Device& device, weftLtElementwiseOp_t op,
                    const std::vector<Tensor>& inputs, const Tensor& output) {
  const std::vector<weftLtTensor_t> passed(inputs.begin(), inputs.end());
  const weftLtStatus_t status =
      weftLtElementwise(device, op, static_cast<int>(passed.size()), passed.data(), output.desc(),
                        output.data, nullptr);
  device.synchronize();
  return status;
}

weftLtStatus_t call(const Device& device, const Expr& expr, const std::vector<Tensor>& operands,
                    const Tensor& output) {
  const std::vector<weftLtTensor_t> passed(operands.begin(), operands.end());
  const weftLtStatus_t status =
      weftLtElementwiseExpr(device, expr, static_cast<int>(passed.size()), passed.data(),
                            output.desc(), output.data, nullptr);
  device.synchronize();
  return status;
}

/// Also when the output is among the inputs, and nothing else in its buffer may change.
void expectRight(const Device& device, weftLtElementwiseOp_t op, const std::vector<Tensor>& inputs,
                 const Tensor& output) {
  bool inDouble = output.type == WEFTLT_R_64F;
  for (const Tensor& input : inputs) inDouble |= input.type == WEFTLT_R_64F;
  std::vector<double> arguments;
  reference::forEachPosition(output.extents, [&](const Position& at) {
    for (const Tensor& input : inputs) arguments.push_back(input.get(at));
  });
  std::vector<std::byte> untouched = bytesOf(output.buffer);
  check(call(device, op, inputs, output));

  std::span<const double> rest = arguments;
  std::int64_t wrong = 0;
  reference::forEachPosition(output.extents, [&](const Position& at) {
    const auto own = rest.first(inputs.size());
    rest = rest.subspan(inputs.size());
    std::copy_n(output.at(at), reference::sizeOf(output.type),
                &untouched[output.at(at) - output.buffer.data()]);
    if (reference::isRight(op, own, inDouble ? WEFTLT_R_64F : WEFTLT_R_32F, output.type,
                           output.get(at)) ||
        wrong++ > 0)
      return;
    ADD_FAILURE() << weftLtGetElementwiseOpName(op) << " of " << own.front() << " .. " << own.back()
                  << " is " << output.get(at) << " in " << nameOf(output.type) << ", not "
                  << reference::apply(op, own);
  });
  EXPECT_TRUE(std::ranges::equal(untouched, output.buffer));
}

Tensor noise(const Device& device, weftLtDataType_t type, const Position& extents,
             const std::optional<Position>& strides = std::nullopt) {
  static std::uint64_t seed = 0;
  return Tensor(device, type, extents, strides).fill(Fill::normDist, ++seed);
}

Tensor withValues(const Device& device, weftLtDataType_t type, const Position& extents,
                  const std::vector<double>& values) {
  Tensor tensor(device, type, extents);
  setValues({{type, std::ssize(values), 1}, tensor.data}, values);
  return tensor;
}

using Elementwise = TypedTest;
WEFTLT_FOR_EACH_TYPE(Elementwise);

TEST_P(Elementwise, EveryOperationIsRightOnOrdinaryAndExtremeValuesOnEachInstructionSet) {
  std::vector<double> firsts{0, -100, -1e4, 100, 1e4, -kInfinity, kInfinity, std::nan("")};
  for (int step = -200; step < 200; ++step) firsts.push_back(step * 0.0617);
  for (const char* isa : {"scalar", "avx2", "avx512"}) {
    const ScopedVariable limit("WEFTLT_MAX_ISA", isa);
    const Device device = testDevice();
    const Tensor a = withValues(device, GetParam(), {std::ssize(firsts)}, firsts);
    const Tensor b = withValues(device, GetParam(), {6, 1}, {1, -0.37, 0, 9, -12, std::nan("")});
    const Tensor c = withValues(device, GetParam(), {}, {2.5});
    const Tensor output(device, GetParam(), {6, std::ssize(firsts)});
    int op = WEFTLT_ELEMENTWISE_IDENTITY;
    for (; weftLtGetElementwiseOpName(static_cast<weftLtElementwiseOp_t>(op)) != nullptr; ++op) {
      std::vector inputs{a, b, c};
      inputs.erase(inputs.begin() + reference::arityOf(static_cast<weftLtElementwiseOp_t>(op)),
                   inputs.end());
      expectRight(device, static_cast<weftLtElementwiseOp_t>(op), inputs, output);
    }
    EXPECT_EQ(op, WEFTLT_ELEMENTWISE_SWIGLU_CLAMPED + 1);
  }
}

TEST_P(Elementwise, MixesTypesAndCastsWithOneRounding) {
  const Device device = testDevice();
  for (const auto other : kTypes) {
    expectRight(device, WEFTLT_ELEMENTWISE_IDENTITY, {noise(device, other, {3001})},
                Tensor(device, GetParam(), {3001}));
    expectRight(device, kSwiglu,
                {noise(device, other, {7, 43}), noise(device, WEFTLT_R_16F, {7, 43})},
                Tensor(device, GetParam(), {7, 43}));
  }
}

TEST_P(Elementwise, TakesAnyStridesAndBroadcasts) {
  const Device device = testDevice();
  const auto type = GetParam();
  const Position extents{3, 70, 37};
  const std::vector<Tensor> inputs{noise(device, type, extents),
                                   noise(device, type, extents, {{1, 3, 211}}),
                                   noise(device, type, extents, {{-6000, 80, -2}}),
                                   noise(device, type, extents, {{0, 1, 0}}),
                                   noise(device, type, {3, 1, 37}),
                                   noise(device, type, {})};
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    for (const Position& strides : {Position{2590, 37, 1}, {3000, 1, 75}, {-5300, 75, -2}}) {
      expectRight(device, WEFTLT_ELEMENTWISE_SUB, {inputs[i], inputs[(i + 1) % inputs.size()]},
                  Tensor(device, type, extents, strides));
    }
  }
  const Position eight{2, 3, 2, 1, 3, 2, 2, 3};
  expectRight(device, kSwiglu, {noise(device, type, eight), noise(device, type, {3, 1, 2, 1})},
              Tensor(device, type, eight));
  expectRight(device, kSwiglu, {noise(device, type, {}), noise(device, type, {})},
              Tensor(device, type, {}));
}

TEST_P(Elementwise, GatesTwoViewsOfOneTensorAlsoInPlace) {
  const Device device = testDevice();
  for (const std::int64_t half : {45, 2560}) {
    const Tensor both = noise(device, GetParam(), {5, 2 * half});
    for (const std::int64_t step : {1, 2}) {
      const Tensor gate = both.view({5, half}, {2 * half, step});
      const Tensor up = both.view({5, half}, {2 * half, step}, step == 1 ? half : 1);
      expectRight(device, kSwiglu, {gate, up}, Tensor(device, GetParam(), {5, half}));
      expectRight(device, kSwiglu, {gate, up}, step == 1 ? gate : up);
    }
  }
}

TEST(CpuElementwise, RoundsAProductOfEveryBFloat16ToNearestEven) {
  constexpr std::int64_t kCount = 1 << 16;
  for (const char* isa : {"scalar", "avx2", "avx512"}) {
    const ScopedVariable limit("WEFTLT_MAX_ISA", isa);
    const Device device(client::Backend::cpu);
    const Tensor all(device, WEFTLT_R_16BF, {kCount}), output(device, WEFTLT_R_16BF, {kCount});
    std::iota(reinterpret_cast<std::uint16_t*>(all.data),
              reinterpret_cast<std::uint16_t*>(all.data) + kCount, 0);
    // It makes ties of many, and takes the largest past infinity.
    constexpr double kFactor = 1.5;
    check(call(device, WEFTLT_ELEMENTWISE_MUL,
               {all, withValues(device, WEFTLT_R_16BF, {}, {kFactor})}, output));
    for (std::int64_t i = 0; i < kCount; ++i) {
      const double expected = reference::rounded(WEFTLT_R_16BF, all.get({i}) * kFactor);
      ASSERT_THAT(output.get({i}), testing::NanSensitiveDoubleEq(expected)) << isa << " " << i;
    }
  }
}

TEST(CpuElementwise, StreamsAnOutputLargerThanTheCache) {
  const Device device(client::Backend::cpu);
  const Position extents{1031, 2053};
  expectRight(
      device, WEFTLT_ELEMENTWISE_ADD,
      {noise(device, WEFTLT_R_16F, extents, {{1, 1031}}), noise(device, WEFTLT_R_32F, extents)},
      Tensor(device, WEFTLT_R_64F, extents, {{2056, 1}}));
}

TEST(ElementwiseCall, RefusesBadArgumentsAndWritesNothing) {
  const Device device = testDevice();
  const Tensor x = noise(device, WEFTLT_R_32F, {4, 4});
  const Tensor output(device, WEFTLT_R_32F, {4, 4});
  constexpr auto kRelu = WEFTLT_ELEMENTWISE_RELU;
  expectFailure(call(device, kSwiglu, {x}, output), "swiglu takes 2 arguments, not 1");
  expectFailure(call(device, static_cast<weftLtElementwiseOp_t>(99), {x}, output),
                "the operation is 99");
  expectFailure(call(device, kSwiglu, {x, x.view({3}, {1})}, output),
                "inputs[1] is [3], which does not broadcast to [4, 4]");
  expectFailure(call(device, kRelu, {x}, output.view({4, 4}, {0, 1})), "output overlaps itself");
  expectFailure(call(device, kRelu, {x}, output.view({4, 4}, {3, 1})), "output overlaps itself");
  expectFailure(call(device, kRelu, {output.view({4, 4}, {1, 4})}, output),
                "output overlaps inputs[0]");
  expectFailure(call(device, kRelu, {output.view({4}, {1})}, output), "output overlaps inputs[0]");
  expectFailure(call(device, kRelu, {output.view({8}, {1}, 1)}, output.view({8}, {1})),
                "output overlaps inputs[0]");
  expectFailure(call(device, kRelu, {Tensor(device, WEFTLT_R_8I, {4})}, output), "WEFTLT_R_8I",
                WEFTLT_STATUS_NOT_SUPPORTED);
  const weftLtTensor_t missing{x.desc(), nullptr};
  expectFailure(weftLtElementwise(device, kRelu, 1, &missing, output.desc(), output.data, nullptr),
                "inputs[0] is NULL");
  EXPECT_THAT(bytesOf(output.buffer), testing::Each(std::byte{0xFF}));

  EXPECT_EQ(call(device, kRelu, {Tensor(device, WEFTLT_R_32F, {0, 4})},
                 Tensor(device, WEFTLT_R_32F, {0, 4})),
            WEFTLT_STATUS_SUCCESS);
}

TEST(TensorDesc, RefusesWhatItCannotHold) {
  weftLtTensorDescOpaque_t desc;
  const auto init = [&](const Position& extents) {
    return weftLtTensorDescInit(&desc, WEFTLT_R_32F, static_cast<int>(extents.size()),
                                extents.data(), nullptr, WEFTLT_ORDER_COL);
  };
  expectFailure(init(Position(9, 1)), "rank is 9");
  expectFailure(init({2, -3}), "extents[1] is -3");
  expectFailure(init({1LL << 40, 1LL << 40}), "too large");
}

TEST(Expression, SumsSixteenInputs) {
  const Device device = testDevice();
  const Expr expr;
  std::vector<Tensor> inputs;
  for (int i = 0; i < WEFTLT_MAX_EXPR_OPERANDS; ++i) {
    inputs.push_back(
        Tensor(device, kTypes[i % 3], {i % 2 == 0 ? 9 : 1, 50}).fill(Fill::randInt, i));
    expr.input(i);
  }
  for (weftLtNode_t node = 1, sum = 0; node < WEFTLT_MAX_EXPR_OPERANDS; ++node)
    sum = expr.op(WEFTLT_ELEMENTWISE_ADD, {sum, node});
  const Tensor output(device, WEFTLT_R_32F, {9, 50});
  check(call(device, expr, inputs, output));
  reference::forEachPosition(output.extents, [&](const Position& at) {
    double sum = 0;
    for (const Tensor& input : inputs) sum += input.get(at);
    ASSERT_EQ(output.get(at), sum);
  });
}

TEST(Expression, StoresAndTakesTheAmaxOfAnInnerValue) {
  const Device device = testDevice();
  const Expr expr;
  const auto shifted = expr.op(WEFTLT_ELEMENTWISE_SUB,
                               {expr.matmul(WEFTLT_MATMUL_VALUE_ACCUMULATOR), expr.constant(100)});
  expr.op(WEFTLT_ELEMENTWISE_MUL, {expr.amax(expr.store(shifted, 0), 1), shifted});

  // Lanes past the end would give an amax of 100.
  const Tensor x = withValues(device, WEFTLT_R_16F, {4999}, std::vector<double>(4999, 101));
  const Tensor aux(device, WEFTLT_R_16BF, {4999}, {{2}}), amax(device, WEFTLT_R_32F, {}),
      output(device, WEFTLT_R_32F, {4999});
  reference::encode(x.type, 93, x.at({4998}));
  check(call(device, expr, {aux, amax, x}, output));
  EXPECT_EQ(amax.get({}), 7);
  EXPECT_THAT((std::array{aux.get({0}), aux.get({4998}), output.get({0}), output.get({4998})}),
              testing::ElementsAre(1, -7, 1, 49));

  reference::encode(x.type, std::nan(""), x.at({17}));
  check(call(device, expr, {aux, amax, x}, output));
  EXPECT_THAT(amax.get({}), testing::IsNan());

  expectFailure(call(device, expr, {aux, x}, output), "uses operands[1], but only 1");
  expectFailure(call(device, expr, {aux, aux, x}, output), "operands[0] overlaps operands[1]");
  expectFailure(call(device, expr, {aux.view({1}, {1}), amax, x}, output),
                "it is stored to, so it must be [4999]");
  expectFailure(call(device, expr, {aux, Tensor(device, WEFTLT_R_16F, {}), x}, output),
                "must be one f32");
}

TEST(Expression, ALongChainNeedsFewRegistersAndAnUnusedLeafKeepsItsOperand) {
  const Device device = testDevice();
  const Expr expr;
  expr.matmul(WEFTLT_MATMUL_VALUE_C);
  const auto x = expr.matmul(WEFTLT_MATMUL_VALUE_ACCUMULATOR);
  weftLtNode_t horner = expr.constant(1);
  for (int degree = 0; degree < 19; ++degree) {
    horner = expr.op(WEFTLT_ELEMENTWISE_ADD,
                     {expr.constant(1), expr.op(WEFTLT_ELEMENTWISE_MUL, {x, horner})});
  }
  const Tensor output(device, WEFTLT_R_32F, {});
  check(call(device, expr,
             {withValues(device, output.type, {}, {2}), withValues(device, output.type, {}, {7})},
             output));
  EXPECT_EQ(output.get({}), (1 << 20) - 1);
}

void expectMalformed(const std::string& cause, void (*build)(const Expr&)) {
  const auto buildAndRun = [&] {
    const Expr expr;
    build(expr);
    check(call(testDevice(), expr, {}, Tensor(testDevice(), WEFTLT_R_32F, {})));
  };
  EXPECT_THAT(buildAndRun, testing::ThrowsMessage<std::runtime_error>(HasSubstr(cause)));
}

TEST(Expression, IsRefusedIfMalformedOrTooLarge) {
  expectMalformed("the expression is empty", [](const Expr&) {});
  expectMalformed("node 1 is not one of",
                  [](const Expr& e) { e.op(WEFTLT_ELEMENTWISE_ADD, {e.constant(1), 1}); });
  expectMalformed("clamp takes 3 arguments, not 1",
                  [](const Expr& e) { e.op(WEFTLT_ELEMENTWISE_CLAMP, {e.constant(1)}); });
  expectMalformed("operand is 16", [](const Expr& e) { e.input(16); });
  expectMalformed("operand 0 is used by another node",
                  [](const Expr& e) { e.store(e.input(0), 0); });
  expectMalformed("but not both", [](const Expr& e) {
    e.matmul(WEFTLT_MATMUL_VALUE_GATE);
    e.matmul(WEFTLT_MATMUL_VALUE_ACCUMULATOR);
  });
  expectMalformed("the limit is 64 nodes", [](const Expr& e) {
    for (int i = 0; i <= WEFTLT_MAX_EXPR_NODES; ++i) e.constant(i);
  });
  expectMalformed("more than 16 values at once", [](const Expr& e) {
    weftLtNode_t sum = e.constant(0);
    for (int i = 0; i < 17; ++i)
      sum = e.op(WEFTLT_ELEMENTWISE_ADD, {e.op(WEFTLT_ELEMENTWISE_SQRT, {e.constant(i)}), sum});
  });
}

}  // namespace
}  // namespace weftlt::test
