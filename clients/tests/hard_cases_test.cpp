// Inputs of kinds that have broken other matmul libraries.
#include <algorithm>
#include <cmath>
#include <limits>

#include "tests/support.h"

namespace weftlt::test {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

GemmSpec ones(weftLtDataType_t type, std::int64_t m, std::int64_t n, std::int64_t k) {
  GemmSpec spec = layer(type, m, n, k);
  spec.fill = Fill::ones;
  return spec;
}

using HardCase = TypedTest;
WEFTLT_FOR_EACH_TYPE(HardCase);

TEST_P(HardCase, ZeroBetaNeverReadsC) {
  Gemm gemm(testDevice(), ones(GetParam(), 17, 3, 5));
  const Matrix allNan(gemm.device(), gemm.d.shape);
  for (const auto& algo : gemm.algos()) {
    for (const void* c : {allNan.data, gemm.d.data, static_cast<std::byte*>(nullptr)}) {
      std::ranges::copy(allNan.buffer, gemm.d.data);
      check(gemm.launch({gemm.packedA.data, gemm.b.data, c, gemm.d.data}, &algo.algo));
      gemm.device().synchronize();
      EXPECT_THAT(valuesOf(gemm.d), Each(5));
    }
  }
}

TEST_P(HardCase, ZeroKGivesTheEpilogueOfC) {
  for (const bool swizzle : {true, false}) {
    GemmSpec spec = ones(GetParam(), 16, 4, 0);
    spec.a.swizzle = swizzle;
    spec.alpha = kInfinity;
    Gemm empty(testDevice(), spec);
    forEachKernel(empty, [&] { EXPECT_THAT(valuesOf(empty.d), Each(0)); });

    spec.beta = 2;
    Gemm scaled(testDevice(), spec);
    setValues(scaled.c, std::vector<double>(64, 3));
    forEachKernel(scaled, [&] { EXPECT_THAT(valuesOf(scaled.d), Each(6)); });

    spec.fill = Fill::randInt;
    spec.bias = true;
    expectRight(spec);
    spec.m = 70;
    spec.activation = Activation::swiglu;
    expectRight(spec);
  }
}

TEST_P(HardCase, ElementAlignmentIsEnough) {
  for (const bool swizzle : {true, false}) {
    GemmSpec spec = layer(GetParam(), 64, 8, 64);
    spec.a.swizzle = swizzle;
    spec.bias = true;
    for (const auto operand : {&Gemm::packedA, &Gemm::packedB, &Gemm::d, &Gemm::bias}) {
      Gemm gemm(testDevice(), spec);
      Matrix& matrix = gemm.*operand;
      const std::size_t shift = reference::sizeOf(GetParam());
      const client::Buffer larger = gemm.device().allocate(matrix.buffer.size() + shift);
      matrix.data = larger.data() + shift;
      std::ranges::copy(matrix.buffer, matrix.data);
      matrix.buffer = {{std::shared_ptr<void>(), matrix.data}, matrix.buffer.size()};
      gemm.desc().set(WEFTLT_MATMUL_DESC_BIAS_POINTER, gemm.bias.data);
      expectRight(gemm);
    }
  }
}

TEST_P(HardCase, UnpaddedTokensFollowedByNanDoNotReachThePadding) {
  for (const int k : {33, 1663, 10944, 10947}) {
    GemmSpec spec = layer(GetParam(), 16, 2, k);
    spec.b.ld = k + 70;
    expectRight(spec);
  }
}

TEST_P(HardCase, ReloadingAWeightLeavesNoStalePadding) {
  Gemm gemm(testDevice(), ones(GetParam(), 17, 2, 33));
  const auto overDirt = bytesOf(gemm.packedA.buffer);
  std::ranges::fill(gemm.packedA.buffer, std::byte{0});
  gemm.pack();
  EXPECT_EQ(bytesOf(gemm.packedA.buffer), overDirt);
  forEachKernel(gemm, [&] { EXPECT_THAT(valuesOf(gemm.d), Each(33)); });
}

/// A is one column, and B is 1.
void expectColumn(GemmSpec spec, const std::vector<double>& a,
                  const testing::Matcher<std::vector<double>>& matcher) {
  spec.m = std::ssize(a);
  Gemm gemm(testDevice(), spec);
  setValues(gemm.a, a);
  gemm.pack();
  forEachKernel(gemm, [&] { EXPECT_THAT(valuesOf(gemm.d), matcher); });
}

TEST_P(HardCase, ReluPassesNanOn) {
  GemmSpec spec = ones(GetParam(), 0, 1, 1);
  spec.activation = Activation::relu;
  expectColumn(spec, {kNan, -1, 2}, ElementsAre(testing::IsNan(), 0, 2));

  std::vector<double> values(67, 1);
  values.front() = values.back() = kNan;
  expectColumn(spec, values, testing::Pointwise(testing::NanSensitiveDoubleEq(), values));
}

TEST_P(HardCase, NanAndInfinityStayInTheirRowOrColumn) {
  for (const bool swizzle : {true, false}) {
    GemmSpec spec = ones(GetParam(), 35, 9, 37);
    spec.a.swizzle = swizzle;
    Gemm gemm(testDevice(), spec);
    gemm.a.set(36, 34, kInfinity);
    gemm.a.set(0, 3, kNan);
    gemm.b.set(36, 8, kInfinity);
    gemm.b.set(0, 2, kNan);
    gemm.pack();
    expectRight(gemm);
  }
}

TEST(HardCaseOfGates, SiluDoesNotOverflow) {
  GemmSpec spec = ones(WEFTLT_R_32F, 0, 1, 1);
  spec.activation = Activation::swiglu;
  const auto zero = DoubleNear(0, 1e-35);
  expectColumn(spec, {-100, -1e4, 100, 1e4, -kInfinity, 1, 1, 1, 1, 1},
               ElementsAre(zero, zero, 100, 1e4, 0));
}

TEST(HardCaseOfGates, StackedAndInterleavedDiffer) {
  GemmSpec spec = ones(WEFTLT_R_32F, 0, 1, 1);
  spec.activation = Activation::swiglu;
  expectColumn(spec, {1, 2, 3, 4}, ElementsAre(DoubleNear(2.1932, 1e-4), DoubleNear(7.0464, 1e-4)));
  spec.gateLayout = WEFTLT_GATE_LAYOUT_INTERLEAVED;
  expectColumn(spec, {1, 2, 3, 4},
               ElementsAre(DoubleNear(1.4621, 1e-4), DoubleNear(11.4309, 1e-4)));
}

TEST_P(HardCase, InvariantModeGivesATokenTheSameBitsInAnyBatch) {
  const auto makeGemm = [&](std::int64_t n) {
    GemmSpec spec = GemmSpec::linear(GetParam(), 40, n, 2048);
    if (GetParam() != WEFTLT_R_64F) spec.d.type = WEFTLT_R_32F;  // rounding would hide a difference
    spec.batchInvariant = true;
    spec.activation = Activation::swiglu;
    return Gemm(testDevice(), spec);
  };
  Gemm alone = makeGemm(1);
  alone.run();
  for (const std::int64_t n : {2, 17, 33, 128, 257}) {
    Gemm batch = makeGemm(n);
    const std::array columns{std::int64_t{0}, n / 2, n - 1};
    for (const std::int64_t col : columns) std::ranges::copy(alone.b.buffer, batch.b.at(0, col));
    batch.run();
    for (const std::int64_t col : columns) {
      EXPECT_TRUE(std::equal(alone.d.buffer.begin(), alone.d.buffer.end(), batch.d.at(0, col)))
          << "column " << col << " of " << n;
    }
  }
}

TEST(OperandC, WithNoLayoutHasTheLayoutOfD) {
  GemmSpec spec = layer(WEFTLT_R_32F, 4, 3, 2);
  spec.beta = 1;
  spec.c.ld = spec.d.ld = 5;
  const Gemm gemm(testDevice(), spec);
  const float one = 1;
  check(weftLtMatmul(gemm.device(), spec.describe(), &one, gemm.packedA.data, gemm.packedA.layout(),
                     gemm.b.data, gemm.b.layout(), &one, gemm.c.data, nullptr, gemm.d.data,
                     gemm.d.layout(), nullptr, nullptr, 0, nullptr));
  gemm.device().synchronize();
  EXPECT_EQ(gemm.judge().inexact, 0);
}

TEST(OperandC, WithAnLdOfZeroRepeatsItsColumn) {
  GemmSpec spec = layer(WEFTLT_R_32F, 4, 3, 2);
  spec.fill = Fill::ones;
  spec.beta = 1;
  spec.c.ld = 0;
  Gemm gemm(testDevice(), spec);
  setValues({{WEFTLT_R_32F, 4, 1}, gemm.c.data}, {10, 20, 30, 40});
  forEachKernel(gemm, [&] {
    EXPECT_THAT(valuesOf(gemm.d),
                testing::ElementsAre(12, 22, 32, 42, 12, 22, 32, 42, 12, 22, 32, 42));
  });
  std::size_t bytes = 0;
  check(weftLtMatrixLayoutGetSize(gemm.c.layout(), &bytes));
  EXPECT_EQ(bytes, 16);
}

TEST(OperandC, WithAnLdOfZeroWorksInEitherOrderWithGatesAndBatches) {
  for (const auto order : {WEFTLT_ORDER_COL, WEFTLT_ORDER_ROW}) {
    for (const int variant : {0, 1, 2}) {
      GemmSpec spec = layer(WEFTLT_R_16BF, 38, 21, 16);
      spec.a.swizzle = variant == 0;
      spec.b.swizzle = variant == 1;
      spec.activation = variant == 0 ? Activation::reglu : Activation::none;
      spec.batches = 2;
      spec.beta = -2;
      spec.c.order = order;
      spec.c.ld = 0;
      expectRight(spec);
    }
  }
}

TEST(AlphaOfZero, ReadsNeitherAnorBnorTheirScales) {
  std::vector specs(5, layer(WEFTLT_R_16BF, 20, 7, 160));
  specs[1].a.swizzle = false;
  specs[2].a.type = WEFTLT_R_4U;
  specs[2].a.scales = {WEFTLT_MATMUL_MATRIX_SCALE_GROUP_PANELS, WEFTLT_R_16F, 32, true};
  specs[3].a.type = specs[3].b.type = WEFTLT_R_8I;
  specs[3].a.scales = specs[3].b.scales = {WEFTLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F};
  specs[4].batches = 2;
  specs[4].a.pointerArray = specs[4].b.pointerArray = true;
  for (GemmSpec& spec : specs) {
    spec.alpha = 0;
    spec.beta = 2;
    Gemm gemm(testDevice(), spec);
    setValues(gemm.c, std::vector<double>(spec.m * spec.n, 3));
    for (const auto& input :
         {gemm.packedA.buffer, gemm.b.buffer, gemm.scalesA.buffer, gemm.scalesB.buffer})
      std::ranges::fill(input, std::byte{0xFF});  // NaN
    forEachKernel(gemm, [&] { EXPECT_THAT(valuesOf(gemm.d), testing::Each(6)); });

    client::GemmPointers pointers = gemm.pointers();
    pointers.a = pointers.b = nullptr;
    gemm.d.poison();
    check(gemm.launch(pointers, nullptr));
    gemm.device().synchronize();
    EXPECT_THAT(valuesOf(gemm.d), testing::Each(6)) << describe(spec);
  }
}

}  // namespace
}  // namespace weftlt::test
