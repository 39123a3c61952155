// Expressions as epilogues, the AUX epilogues and the alpha vector.
#include <cmath>

#include "tests/support.h"

namespace weftlt::test {
namespace {

using client::Expr;
using client::Position;
using client::Tensor;

/// Z, exactly, from whole numbers.
double productAt(const Gemm& gemm, std::int64_t row, std::int64_t col, std::int64_t batch) {
  double sum = gemm.bias.data != nullptr ? gemm.bias.get(row, 0, batch) : 0;
  for (std::int64_t k = 0; k < gemm.spec().k; ++k)
    sum += gemm.a.get(k, row, batch) * gemm.b.get(k, col, batch);
  return sum;
}

void forEachElement(const Gemm& gemm,
                    const std::function<void(std::int64_t, std::int64_t, std::int64_t)>& expect) {
  gemm.d.forEach([&](std::int64_t row, std::int64_t col, std::int64_t batch) {
    if (!testing::Test::HasFailure()) expect(row, col, batch);
  });
}

GemmSpec batched(weftLtDataType_t type, bool swizzle, std::int64_t m = 75) {
  GemmSpec spec = layer(type, m, 9, 8);
  spec.batches = 2;
  spec.bias = true;
  spec.a.swizzle = swizzle;
  return spec;
}

using Composed = TypedTest;
WEFTLT_FOR_EACH_TYPE(Composed);

TEST_P(Composed, ATreeGivesTheSameBitsAsTheNamedEpilogue) {
  for (int activation = 0; activation <= static_cast<int>(Activation::reglu); ++activation) {
    GemmSpec spec = layer(GetParam(), 2 * 45, 9, 40);
    spec.activation = static_cast<Activation>(activation);
    spec.gateLayout = kGateLayouts[activation % 3];
    spec.fill = Fill::normDist;
    spec.alpha = 0.25;
    spec.beta = 0.5;
    spec.bias = true;
    Gemm named(testDevice(), spec);
    spec.tree = true;
    Gemm tree(testDevice(), spec);
    for (const auto& algo : named.algos()) {
      named.run(&algo.algo);
      tree.run(&algo.algo);
      EXPECT_TRUE(std::ranges::equal(named.d.buffer, tree.d.buffer)) << describe(spec);
    }
  }
}

TEST_P(Composed, ScalesAndAddsAResidualAfterAnyActivation) {
  for (const Activation activation : {Activation::relu, Activation::swiglu}) {
    for (const auto gateLayout : kGateLayouts) {
      GemmSpec spec = batched(GetParam(), gateLayout != WEFTLT_GATE_LAYOUT_UP_GATE, 2 * 83);
      spec.activation = activation;
      spec.gateLayout = gateLayout;
      spec.tree = spec.residual = true;
      spec.a.batchStride = 0;
      expectRight(spec);
    }
  }
}

TEST_P(Composed, HasEveryKindOfLeafAndOutput) {
  for (const bool swizzle : {true, false}) {
    GemmSpec spec = batched(GetParam(), swizzle);
    spec.n = swizzle ? 9 : 140;  // several slabs, if cuBLASLt has the workspace for 128 tokens
    Gemm gemm(testDevice(), spec);
    const Device& device = gemm.device();
    const auto real = GetParam() == WEFTLT_R_64F ? WEFTLT_R_64F : WEFTLT_R_32F;
    const Tensor perColumn = Tensor(device, GetParam(), {spec.n, 1}).fill(Fill::randInt, 1);
    const Tensor perBatch = Tensor(device, real, {2, 1, 1}).fill(Fill::randInt, 2);
    const Tensor aux(device, real, {2, spec.n, 75}, {{1, 2, 300}}), amax(device, real, {});
    gemm.c = Matrix(device, gemm.d.shape);
    fill(gemm.c, Fill::randInt, 3);

    const Expr expr;
    const auto z = expr.store(expr.matmul(WEFTLT_MATMUL_VALUE_ACCUMULATOR), 2);
    const auto scaled = expr.op(WEFTLT_ELEMENTWISE_MUL, {z, expr.input(0)});
    expr.amax(expr.op(WEFTLT_ELEMENTWISE_SUB, {scaled, expr.constant(0.5)}), 3);
    expr.op(WEFTLT_ELEMENTWISE_ADD, {expr.op(WEFTLT_ELEMENTWISE_MAX, {scaled, expr.input(1)}),
                                     expr.matmul(WEFTLT_MATMUL_VALUE_C)});
    const std::array<weftLtTensor_t, 4> operands{perColumn, perBatch, aux, amax};
    expr.attachTo(gemm.desc(), operands);

    for (const auto& algo : gemm.algos(1 << 20)) {
      std::ranges::fill(aux.buffer, std::byte{0xFF});
      gemm.run(&algo.algo, device.allocate(129 * 2 * 75 * reference::sizeOf(real) + 512));
      double largest = 0;
      forEachElement(gemm, [&](auto row, auto col, auto batch) {
        const Position at{batch, col, row};
        const double product = productAt(gemm, row, col, batch);
        largest = std::max(largest, std::fabs(product * perColumn.get(at) - 0.5));
        EXPECT_EQ(aux.get(at), product);
        EXPECT_EQ(
            gemm.d.get(row, col, batch),
            std::max(product * perColumn.get(at), perBatch.get(at)) + gemm.c.get(row, col, batch));
      });
      EXPECT_EQ(amax.get({}), largest) << weftLtMatmulAlgoGetName(&algo.algo);
    }
  }
}

TEST_P(Composed, AuxEpiloguesAlsoWriteZ) {
  for (const auto& [activation, epilogue] :
       {std::pair{Activation::gelu, WEFTLT_EPILOGUE_GELU_AUX_BIAS},
        {Activation::clamp, WEFTLT_EPILOGUE_CLAMP_AUX_BIAS_EXT}}) {
    GemmSpec spec = batched(GetParam(), activation == Activation::gelu);
    spec.activation = activation;
    spec.clampUpper = 3;
    Gemm gemm(testDevice(), spec);
    const Matrix aux(gemm.device(), {GetParam(), 75, 9, 80, WEFTLT_ORDER_COL, 2, 800},
                     Placement::atEnd);
    gemm.desc().set(WEFTLT_MATMUL_DESC_EPILOGUE, epilogue);
    gemm.desc().set(WEFTLT_MATMUL_DESC_EPILOGUE_AUX_LD, aux.shape.ld);
    gemm.desc().set(WEFTLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE, aux.shape.batchStride);
    expectFailure(gemm.launch(gemm.pointers(), nullptr), "AUX_POINTER) is NULL");
    gemm.desc().set(WEFTLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, aux.data);
    forEachKernel(gemm, [&] {
      EXPECT_EQ(gemm.judge().firstWrong, "");
      forEachElement(gemm, [&](auto row, auto col, auto batch) {
        EXPECT_EQ(aux.get(row, col, batch), productAt(gemm, row, col, batch));
      });
      EXPECT_TRUE(gapsAreUntouched(aux));
      std::ranges::fill(aux.buffer, std::byte{0xFF});
    });
  }
}

TEST_P(Composed, ReluAuxWritesABitMask) {
  GemmSpec spec = batched(GetParam(), true);
  spec.activation = Activation::relu;
  Gemm gemm(testDevice(), spec);
  const Matrix mask(gemm.device(), {WEFTLT_R_8U, 16, 9, 16, WEFTLT_ORDER_COL, 2, 144},
                    Placement::atEnd);
  gemm.desc().set(WEFTLT_MATMUL_DESC_EPILOGUE, WEFTLT_EPILOGUE_RELU_AUX_BIAS);
  gemm.desc().set(WEFTLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, mask.data);
  gemm.desc().set(WEFTLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE, std::int64_t{128} * 9);
  gemm.desc().set(WEFTLT_MATMUL_DESC_EPILOGUE_AUX_LD, std::int64_t{80});
  expectFailure(gemm.launch(gemm.pointers(), nullptr), "multiples of 128");
  gemm.desc().set(WEFTLT_MATMUL_DESC_EPILOGUE_AUX_LD, std::int64_t{128});
  std::ranges::fill(mask.buffer, std::byte{0x5A});
  forEachKernel(gemm, [&] {
    EXPECT_EQ(gemm.judge().inexact, 0);
    forEachElement(gemm, [&](auto row, auto col, auto batch) {
      EXPECT_EQ((std::to_integer<int>(*mask.at(row / 8, col, batch)) >> row % 8 & 1) == 1,
                productAt(gemm, row, col, batch) > 0);
    });
    EXPECT_EQ(*mask.at(9, 8, 1) >> 3, std::byte{0x5A} >> 3);
    std::ranges::fill(mask.buffer, std::byte{0x5A});
  });
}

TEST_P(Composed, AlphaCanDifferByRow) {
  for (const int choice : {0, 1, 2, 3}) {
    GemmSpec spec = batched(GetParam(), choice % 2 == 0, choice == 1 ? 6 : 70);
    spec.alphaVector = true;
    spec.beta = choice == 0 ? 0 : 2;
    spec.activation = choice >= 2 ? Activation::reglu : Activation::none;
    expectRight(spec);
  }
}

TEST(ComposedCall, RefusesOperandsThatDoNotFit) {
  Gemm gemm(testDevice(), layer(WEFTLT_R_32F, 8, 3, 4));
  const Expr expr;
  expr.store(expr.op(WEFTLT_ELEMENTWISE_ADD,
                     {expr.matmul(WEFTLT_MATMUL_VALUE_ACCUMULATOR), expr.input(0)}),
             1);
  const Tensor vector(gemm.device(), WEFTLT_R_32F, {8}), aux(gemm.device(), WEFTLT_R_32F, {3, 8});
  const auto launch = [&](const std::vector<weftLtTensor_t>& operands) {
    expr.attachTo(gemm.desc(), operands);
    return gemm.launch(gemm.pointers(), nullptr);
  };
  expectFailure(launch({vector}), "uses the epilogue's operands[1], but only 1");
  expectFailure(launch({vector.view({3}, {1}), aux}),
                "is [3], which does not broadcast to [1, 3, 8]");
  expectFailure(launch({vector, {aux.desc(), gemm.d.data}}), "overlaps D");
  expectFailure(launch({vector, {aux.desc(), gemm.packedA.data}}), "overlaps A");
  expectFailure(launch({{vector.desc(), gemm.d.data}, aux}),
                "D overlaps the epilogue's operands[0]");
  gemm.desc().set(WEFTLT_MATMUL_DESC_EPILOGUE, WEFTLT_EPILOGUE_RELU);
  expectFailure(launch({vector, aux}), "with an expression it must be");
  EXPECT_THAT(bytesOf(gemm.d.buffer), testing::Each(std::byte{0xFF}));
}

}  // namespace
}  // namespace weftlt::test
