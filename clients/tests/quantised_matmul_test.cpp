// 8-bit and 4-bit operands on every kernel, against the oracle.
#include <algorithm>
#include <cmath>

#include "tests/formats.h"

namespace weftlt::test {
namespace {

using testing::Each;
using testing::ElementsAre;

constexpr std::array kFp8Types{WEFTLT_R_8F_E4M3, WEFTLT_R_8F_E5M2};

using Quantised = FormatTest;
WEFTLT_FOR_EACH_FORMAT(Quantised);

TEST_P(Quantised, IsExactAroundEveryEdge) {
  for (const auto tokens : {WEFTLT_R_16BF, WEFTLT_R_8I}) {
    for (const int m : {1, 17, 130}) expectRight(layer(tokens, m, 7, 160));
    for (const int n : {1, 2, 3, 4, 5, 6, 13, 35, 131}) expectRight(layer(tokens, 19, n, 130));
    for (const int k : {0, 1, 31, 33, 64, 127, 129, 1027, 4500})
      expectRight(layer(tokens, 18, 8, k));
  }
}

TEST_P(Quantised, ZeroKReadsNoScale) {
  GemmSpec spec = layer(WEFTLT_R_8I, 18, 3, 0);
  spec.b.scales = {kPerLine};
  spec.placement = Placement::atEnd;  // so the empty scales begin at a guard page
  expectRight(spec);
}

TEST(RoundedTokens, GiveExactlyZeroAgainstAZeroWeight) {
  GemmSpec spec = layer(WEFTLT_R_32F, 18, 3, 200);
  spec.a.type = WEFTLT_R_8I;
  spec.a.swizzle = false;
  spec.computeType = WEFTLT_COMPUTE_32F_FAST_8I;
  spec.fill = Fill::normDist;
  Gemm gemm(testDevice(), spec);
  setAll(gemm.a, 0);
  forEachKernel(gemm, [&] { EXPECT_THAT(valuesOf(gemm.d), Each(0)); });
}

TEST_P(Quantised, KeepsTokensOfEveryTypeExact) {
  for (const auto tokens : {WEFTLT_R_32F, WEFTLT_R_16F, WEFTLT_R_16BF, WEFTLT_R_8F_E4M3,
                            WEFTLT_R_8F_E5M2, WEFTLT_R_8I, WEFTLT_R_8U}) {
    GemmSpec spec = layer(tokens, 70, 9, 333);
    spec.fill = Fill::normDist;
    expectRight(spec);
  }
}

TEST_P(Quantised, FusesEveryEpilogue) {
  for (int choice = 0; choice < 12; ++choice) {
    GemmSpec spec = layer(WEFTLT_R_16BF, choice % 2 == 0 ? 2 * 75 : 2 * 32, 7, 150);
    spec.fill = Fill::hpl;
    spec.activation = static_cast<Activation>(std::min(choice, 5 + choice % 3));
    spec.gateLayout = kGateLayouts[choice % 3];
    spec.a.swizzle = choice % 4 != 2 || reference::bitsIn(spec.a.type) == 4;
    spec.bias = true;
    spec.beta = choice % 2;
    spec.residual = spec.tree = choice % 5 == 4;
    if (choice % 4 == 0) spec.computeType = WEFTLT_COMPUTE_32F_FAST_8I;
    expectRight(spec);
  }
}

TEST_P(Quantised, RoundingTokensLosesNothingOfThoseThatInt8Holds) {
  GemmSpec spec = layer(WEFTLT_R_16BF, 35, 8, 300);
  spec.computeType = WEFTLT_COMPUTE_32F_FAST_8I;
  Gemm gemm(testDevice(), spec);
  gemm.b.forEach([&](std::int64_t k, std::int64_t token, std::int64_t) {
    const double code = k % 32 == 0 ? -127 : static_cast<double>((k * 37 + token * 11) % 255 - 127);
    gemm.b.set(k, token, std::ldexp(code, static_cast<int>(k / 128 + token)));
  });
  forEachKernel(gemm, [&] { EXPECT_EQ(gemm.judge().inexact, 0); });
}

TEST_P(Quantised, NanAndInfinityStayInTheirColumn) {
  for (const auto compute : {WEFTLT_COMPUTE_32F, WEFTLT_COMPUTE_32F_FAST_8I}) {
    GemmSpec spec = layer(WEFTLT_R_16BF, 20, 4, 200);
    spec.computeType = compute;
    Gemm gemm(testDevice(), spec);
    gemm.b.set(199, 1, NAN);
    gemm.b.set(3, 2, HUGE_VAL);
    forEachKernel(gemm, [&] {
      gemm.d.forEach([&](std::int64_t row, std::int64_t token, std::int64_t) {
        ASSERT_EQ(std::isfinite(gemm.d.get(row, token)), token == 0 || token == 3);
        ASSERT_FALSE(token == 2 && gemm.d.get(row, token) ==
                                       -std::copysign(HUGE_VAL, gemm.a.get(3, row) -
                                                                    gemm.scalesA.zero(row, 3, 0)))
            << "an infinity of the wrong sign";
      });
    });
  }
}

TEST_P(Quantised, AlgosCanBeMadeFromTheirIds) {
  const Gemm gemm(testDevice(), layer(WEFTLT_R_16BF, 32, 4, 128));
  const int id = client::idOf(gemm.algos()[0].algo);
  EXPECT_EQ(client::idOf(gemm.algoById(id).algo), id);
}

TEST_P(Quantised, InvariantModeGivesATokenTheSameBitsInAnyBatch) {
  for (const auto compute : {WEFTLT_COMPUTE_32F, WEFTLT_COMPUTE_32F_FAST_8I}) {
    std::vector<double> alone;
    for (const int n : {1, 2, 17, 131}) {
      GemmSpec spec = layer(WEFTLT_R_16BF, 20, n, 9000);
      spec.fill = Fill::normDist;
      spec.computeType = compute;
      spec.batchInvariant = true;
      Gemm gemm(testDevice(), spec);
      for (int k = 0; k < spec.k; ++k) gemm.b.set(k, n - 1, std::sin(k));
      gemm.run(nullptr, gemm.device().allocate(1 << 20));
      const std::vector<double> all = valuesOf(gemm.d);
      if (n == 1) alone = all;
      EXPECT_EQ(std::vector(all.end() - spec.m, all.end()), alone) << describe(spec);
    }
  }
}

TEST(Scales, WorkInEveryModeOnEitherOperand) {
  for (std::size_t i = 0; i < kScaleModes.size(); ++i) {
    for (const auto type : {WEFTLT_R_8F_E4M3, WEFTLT_R_8I}) {
      GemmSpec spec = layer(type, 150, type == WEFTLT_R_8I ? 7 : 133, 300);
      spec.d.type = WEFTLT_R_32F;
      spec.batches = 2;
      spec.a.scales = {kScaleModes[i], WEFTLT_R_32F, 64};
      spec.b.scales = {kScaleModes[(i + 1) % kScaleModes.size()], WEFTLT_R_16BF, 256};
      if (i % 3 == 0) spec.a.batchStride = 0;
      expectRight(spec);
    }
  }
}

TEST(Scales, ZeroPointsWorkInEveryGroupModeAndSize) {
  for (const auto mode : std::span(kScaleModes)) {
    for (const int size : {0, 32, 256}) {
      if (mode < kPanels) continue;
      GemmSpec spec = layer(WEFTLT_R_16F, 37, 7, 300);
      spec.a.type = WEFTLT_R_4U;
      spec.a.scales = {mode, WEFTLT_R_16F, size, true};
      spec.fill = Fill::hpl;
      expectRight(spec);
    }
  }
}

TEST(Scales, WorkOnUnquantisedOperandsWhereTheyAreTheSameAlongK) {
  GemmSpec spec = layer(WEFTLT_R_16BF, 5, 70, 40);
  spec.a.swizzle = false;
  spec.a.scales = spec.b.scales = {kPerLine};
  expectRight(spec);
}

TEST(Fp8, EveryCodeHasItsValueAsAWeightAndAsAToken) {
  for (const auto type : kFp8Types) {
    for (const auto other : {WEFTLT_R_32F, WEFTLT_R_16BF, WEFTLT_R_16F, WEFTLT_R_8F_E4M3}) {
      for (const bool isWeight : {true, false}) {
        GemmSpec spec = layer(WEFTLT_R_32F, isWeight ? 256 : 1, isWeight ? 1 : 256, 1);
        spec.fill = Fill::ones;
        spec.a.type = isWeight ? type : other;
        spec.b.type = isWeight ? other : type;
        Gemm gemm(testDevice(), spec);
        for (int code = 0; code < 256; ++code)
          (isWeight ? gemm.a : gemm.b).setBits(0, code, 0, code);
        gemm.pack();
        expectRight(gemm);
      }
    }
  }
}

TEST(Fp8, TakesBlockScalesThroughManyStagesAndTiles) {
  for (int choice = 0; choice < 8; ++choice) {
    GemmSpec spec = layer(kFp8Types[choice % 2], 288, 140, choice < 4 ? 1100 : 1040);
    spec.b.type = kFp8Types[choice / 2 % 2];
    spec.d.type = WEFTLT_R_32F;
    spec.a.scales = {choice % 3 == 0 ? kPerLine : kBlocks};
    spec.b.scales = {choice % 3 == 0 ? kPerLine : kVec128};
    spec.fastAccumulation = choice == 3;
    if (choice >= 6) spec.activation = Activation::reglu;
    expectRight(spec);
  }
}

TEST(NarrowOutput, IsScaledAndSaturatedAndGivesItsAmax) {
  for (const auto type : {WEFTLT_R_8F_E4M3, WEFTLT_R_8F_E5M2, WEFTLT_R_8I}) {
    for (int choice = 0; choice < 8; ++choice) {
      GemmSpec spec = layer(WEFTLT_R_8F_E4M3, 74, 9, 100);
      spec.d.type = type;
      spec.c.type = choice % 2 == 0 ? type : WEFTLT_R_16F;
      spec.activation = static_cast<Activation>(choice);
      spec.alpha = 3;
      spec.bias = true;
      spec.beta = 2;
      spec.scaleC = 0.5;
      spec.scaleD = choice % 3 == 0 ? 1 : 4;
      spec.amaxD = choice % 4 != 0;
      expectRight(spec);
    }
  }
}

GemmSpec integers(weftLtDataType_t tokens, std::int64_t m, std::int64_t n, std::int64_t k) {
  GemmSpec spec = layer(WEFTLT_R_32I, m, n, k);
  spec.a.type = WEFTLT_R_8I;
  spec.b.type = tokens;
  spec.computeType = WEFTLT_COMPUTE_32I;
  spec.scaleType = WEFTLT_R_32I;
  spec.fill = Fill::hpl;  // the whole range
  return spec;
}

TEST(Int8, SumsAreExactOverTheWholeRange) {
  for (int choice = 0; choice < 16; ++choice) {
    GemmSpec spec = integers(choice % 2 == 0 ? WEFTLT_R_8I : WEFTLT_R_8U, 150,
                             1 + choice * choice / 2, choice < 4 ? 9001 : 200);
    spec.a.swizzle = choice % 4 < 2;
    spec.transA = choice % 8 < 6;
    spec.alpha = -3;
    spec.beta = choice % 3;
    spec.bias = choice % 5 == 0;
    if (choice % 3 == 0) spec.activation = Activation::reglu;
    Gemm gemm(testDevice(), spec);
    forEachKernel(gemm, [&] { ASSERT_EQ(gemm.judge().inexact, 0); });
  }
}

TEST(Int8, GivesAScaledFloat) {
  for (const auto activation : {Activation::gelu, Activation::swiglu}) {
    GemmSpec spec = integers(WEFTLT_R_8I, 150, 40, 700);
    spec.d.type = spec.c.type = WEFTLT_R_16BF;
    spec.scaleType = WEFTLT_R_32F;
    spec.a.scales = spec.b.scales = {kPerLine};
    spec.activation = activation;
    spec.bias = true;
    expectRight(spec);
  }
}

void expectEach(GemmSpec spec, double weight, double token, double expected) {
  spec.fill = Fill::ones;
  Gemm gemm(testDevice(), spec);
  setAll(gemm.a, weight);
  setAll(gemm.b, token);
  gemm.pack();
  forEachKernel(gemm, [&] { EXPECT_THAT(valuesOf(gemm.d), Each(expected)); });
}

TEST(HardCaseOfInt8, OneTokenIsEnough) {
  expectEach(integers(WEFTLT_R_8I, 1024, 1, 1024), 1, 1, 1024);
}

TEST(HardCaseOfInt8, PairsDoNotSaturateAt16Bits) {
  expectEach(integers(WEFTLT_R_8U, 1, 1, 2), 127, 255, 64770);
  expectEach(integers(WEFTLT_R_8I, 1, 1, 64), 127, 127, 1032256);
  expectEach(integers(WEFTLT_R_8I, 1, 1, 64), -128, -128, 1048576);
}

TEST(HardCaseOfInt8, TheLongestSumIsExactAndAlphaSaturatesIt) {
  GemmSpec spec = integers(WEFTLT_R_8I, 1, 1, 131071);
  expectEach(spec, -128, -128, 2147467264);
  spec.alpha = -2;
  expectEach(spec, -128, -128, -2147483648);
}

TEST(HardCaseOfFp8, KNeedsNoPadding) {
  GemmSpec spec = layer(WEFTLT_R_8F_E4M3, 16, 2, 10944);
  spec.d.type = WEFTLT_R_32F;
  spec.b.ld = 11008;  // the gap is NaN
  spec.a.scales = {kBlocks};
  spec.b.scales = {kVec128};
  expectEach(spec, 1, 1, 10944);
}

TEST(HardCaseOfFp8, OverflowSaturates) {
  GemmSpec spec = layer(WEFTLT_R_32F, 5, 1, 1);
  spec.d.type = WEFTLT_R_8F_E4M3;
  spec.fill = Fill::ones;
  Gemm gemm(testDevice(), spec);
  setValues(gemm.a, {256, 464, 465, -1000, NAN});
  gemm.pack();
  forEachKernel(gemm, [&] {
    const auto* codes = reinterpret_cast<const std::uint8_t*>(gemm.d.data);
    EXPECT_THAT(std::vector(codes, codes + 5),
                ElementsAre(0x78, 0x7E, 0x7E, 0xFE, testing::AnyOf(0x7F, 0xFF)));
  });
}

TEST(HardCaseOfFp8, GateAndUpKeepTheirOwnScales) {
  GemmSpec spec = layer(WEFTLT_R_8F_E4M3, 2, 1, 1);
  spec.d.type = WEFTLT_R_32F;
  spec.fill = Fill::ones;
  spec.activation = Activation::swiglu;
  spec.a.scales = {kPerLine};
  Gemm gemm(testDevice(), spec);
  static_cast<float*>(gemm.scalesA.given.scales)[1] = 2;
  forEachKernel(gemm, [&] { EXPECT_NEAR(gemm.d.get(0, 0), 1.4621, 1e-4); });
}

TEST(HardCaseOf4Bits, Mxfp4TakesAnyK) {
  for (const int k : {1664, 2880}) {
    GemmSpec spec = layer(WEFTLT_R_16BF, 32, 1, k);
    spec.a.type = WEFTLT_R_4F_E2M1;
    spec.d.type = WEFTLT_R_32F;
    spec.a.scales = {WEFTLT_MATMUL_MATRIX_SCALE_GROUP_BY_LINE, WEFTLT_R_8F_UE8M0, 32};
    spec.fill = Fill::ones;
    Gemm gemm(testDevice(), spec);
    std::ranges::fill(gemm.packedA.buffer, std::byte{0x22});  // the padding too
    ASSERT_THAT(bytesOf(gemm.scalesA.buffer), Each(std::byte{127}));
    forEachKernel(gemm, [&] { EXPECT_THAT(valuesOf(gemm.d), Each(k)); });
  }
}

TEST(HardCaseOf4Bits, ZeroPointsAreTakenAsTheyAre) {
  for (const auto& [zero, expected] : {std::pair{8, 128}, {0, 1152}, {16, -896}}) {
    GemmSpec spec = layer(WEFTLT_R_16F, 8, 1, 128);
    spec.a.type = WEFTLT_R_4U;
    spec.a.scales = {WEFTLT_MATMUL_MATRIX_SCALE_GROUP_BY_GROUP, WEFTLT_R_16F, 128, true};
    spec.fill = Fill::ones;
    Gemm gemm(testDevice(), spec);
    setAll(gemm.a, 9);
    gemm.pack();
    std::ranges::fill(gemm.scalesA.zeroBuffer, static_cast<std::byte>(zero));
    forEachKernel(gemm, [&] { EXPECT_THAT(valuesOf(gemm.d), Each(expected)); });
  }
}

TEST(QuantisedRefusal, NamesTheCause) {
  const auto refuses = [](const char* cause, const std::function<void(GemmSpec&)>& change) {
    GemmSpec spec = layer(WEFTLT_R_16BF, 16, 2, 64);
    spec.a.type = WEFTLT_R_4I;
    spec.a.scales = {kPanels, WEFTLT_R_16F, 32};
    change(spec);
    EXPECT_THAT([&] { Gemm(testDevice(), spec).run(); },
                testing::ThrowsMessage<std::runtime_error>(HasSubstr(cause)));
  };
  refuses("group size of 48", [](GemmSpec& spec) { spec.a.scales = {kPanels, WEFTLT_R_16F, 48}; });
  refuses("f32, f16, bf16 or UE8M0",
          [](GemmSpec& spec) { spec.a.scales = {kPanels, WEFTLT_R_8I, 32}; });
  refuses("need a WEFTLT_R_4U",
          [](GemmSpec& spec) { spec.a.scales = {kPanels, WEFTLT_R_16F, 32, true}; });
  refuses("weftLtRepack it", [](GemmSpec& spec) { spec.a.swizzle = false; });
  refuses("even ld", [](GemmSpec& spec) { spec.a.ld = 65; });
  refuses("need an 8-bit or 4-bit A", [](GemmSpec& spec) { spec.a.type = WEFTLT_R_16BF; });
  refuses("Bdesc's type is WEFTLT_R_4I", [](GemmSpec& spec) { spec.b.type = WEFTLT_R_4I; });
  refuses("Ddesc's type is WEFTLT_R_32I", [](GemmSpec& spec) { spec.d.type = WEFTLT_R_32I; });
  refuses("could overflow int32",
          [](GemmSpec& spec) { spec = integers(WEFTLT_R_8U, 1, 1, 65794); });
  refuses("beside an expression", [](GemmSpec& spec) { spec.tree = spec.amaxD = true; });
}

}  // namespace
}  // namespace weftlt::test
