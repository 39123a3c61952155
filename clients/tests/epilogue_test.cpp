// Bias, activations and gates.
#include <cmath>
#include <limits>

#include "tests/support.h"

namespace weftlt::test {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr std::array kPlain{Activation::none, Activation::relu, Activation::gelu, Activation::swish,
                            Activation::clamp};
constexpr std::array kGated{Activation::swiglu, Activation::geglu, Activation::reglu};

using Epilogue = TypedTest;
WEFTLT_FOR_EACH_TYPE(Epilogue);

TEST_P(Epilogue, AppliesEachActivationAfterBiasAndC) {
  for (const Activation activation : kPlain) {
    for (const bool bias : {false, true}) {
      GemmSpec spec = layer(GetParam(), 83, 9, 50);
      spec.activation = activation;
      spec.clampLower = -0.5;
      spec.clampUpper = 1.25;
      spec.bias = bias;
      spec.alpha = 0.25;
      spec.beta = bias ? 0.5 : 0;
      spec.fill = Fill::normDist;
      expectRight(spec);
    }
  }
}

TEST_P(Epilogue, GatesInEveryLayout) {
  for (const Activation activation : kGated) {
    for (const auto gateLayout : kGateLayouts) {
      for (const bool full : {false, true}) {
        GemmSpec spec = layer(GetParam(), 2 * 45, 9, 50);
        spec.activation = activation;
        spec.gateLayout = gateLayout;
        spec.fill = Fill::normDist;
        spec.alpha = 0.25;
        spec.bias = full;
        spec.beta = full ? 0.5 : 0;
        spec.batches = full ? 2 : 1;
        spec.d.order = full ? WEFTLT_ORDER_ROW : WEFTLT_ORDER_COL;
        expectRight(spec);
      }
    }
  }
}

TEST_P(Epilogue, PairsTheRightRowsForAnyH) {
  for (const int half : {1, 2, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 65, 128, 257, 523}) {
    for (const auto gateLayout : kGateLayouts) {
      for (const bool swizzle : {true, false}) {
        GemmSpec spec = layer(GetParam(), 2 * std::int64_t{half}, 7, 20);
        spec.activation = Activation::reglu;
        spec.gateLayout = gateLayout;
        spec.a.swizzle = swizzle;
        spec.bias = true;
        expectRight(spec);
      }
    }
  }
}

/// With K = 1 and B = 1, D is the activation of A.
Gemm activationOf(weftLtDataType_t type, Activation activation, const std::vector<double>& inputs) {
  GemmSpec spec = layer(type, std::ssize(inputs), 1, 1);
  spec.activation = activation;
  spec.clampLower = -3;
  spec.clampUpper = 5;
  Gemm gemm(testDevice(), spec);
  setValues(gemm.a, inputs);
  setValues(gemm.b, {1});
  gemm.pack();
  return gemm;
}

TEST_P(Epilogue, ActivationsAreAccurateOverTheWholeRange) {
  std::vector<double> inputs{0, kInfinity, -kInfinity, std::nan("")};
  for (int step = -600; step <= 600; ++step) inputs.push_back(step * 0.0371);
  for (int exponent = -60; exponent < 128; ++exponent) {
    for (const double sign : {-1.37, 1.37}) inputs.push_back(std::ldexp(sign, exponent));
  }
  for (const Activation activation : kPlain) {
    Gemm gemm = activationOf(GetParam(), activation, inputs);
    forEachKernel(gemm, [&] {
      const reference::Verdict verdict = gemm.judge();
      EXPECT_EQ(verdict.wrong, 0) << verdict.firstWrong;
    });
  }
}

TEST(Activation, SwishKeepsItsRelativeAccuracyInTheNegativeTail) {
  const std::vector<double> inputs{-5, -20, -50, -80};
  Gemm gemm = activationOf(WEFTLT_R_32F, Activation::swish, inputs);
  forEachKernel(gemm, [&] {
    for (int i = 0; i < std::ssize(inputs); ++i) {
      EXPECT_NEAR(gemm.d.get(i, 0) / reference::activate(Activation::swish, inputs[i]), 1, 1e-5);
    }
  });
}

TEST(Gate, MultipliesBeforeAnyRounding) {
  // The gate, 257, is no bf16 value. Rounded to 256 first, it would give 768 and not 772.
  GemmSpec spec = layer(WEFTLT_R_16BF, 2, 1, 2);
  spec.activation = Activation::reglu;
  Gemm gemm(testDevice(), spec);
  setValues(gemm.a, {256, 1, 3, 0});
  setValues(gemm.b, {1, 1});
  gemm.pack();
  forEachKernel(gemm, [&] { EXPECT_EQ(gemm.d.get(0, 0), 772); });
}

TEST(BiasType, IfNotSetIsWhatCublasLtTakes) {
  constexpr auto kFp8 = WEFTLT_R_8F_E4M3;
  for (const auto& [inputs, c, d, bias] : std::vector<std::array<weftLtDataType_t, 4>>{
           {WEFTLT_R_16F, WEFTLT_R_16F, WEFTLT_R_16F, WEFTLT_R_16F},
           {WEFTLT_R_16BF, WEFTLT_R_32F, WEFTLT_R_32F, WEFTLT_R_32F},
           {WEFTLT_R_8I, WEFTLT_R_8I, WEFTLT_R_8I, WEFTLT_R_32F},
           {kFp8, WEFTLT_R_16BF, WEFTLT_R_16BF, WEFTLT_R_16BF},
           {kFp8, WEFTLT_R_16F, kFp8, WEFTLT_R_16F},
           {kFp8, WEFTLT_R_16BF, kFp8, WEFTLT_R_16BF}}) {
    GemmSpec spec = layer(inputs, 16, 3, 16);
    spec.c.type = c;
    spec.d.type = d;
    spec.bias = true;
    spec.biasType = bias;
    Gemm gemm(testDevice(), spec);
    gemm.desc().set(WEFTLT_MATMUL_DESC_BIAS_DATA_TYPE, -1);
    expectRight(gemm);
  }
}

TEST(BiasType, MustBeSetForFp8IntoF32) {
  for (const weftLtDataType_t type : {WEFTLT_R_16BF, WEFTLT_R_32F}) {
    GemmSpec spec = layer(WEFTLT_R_8F_E4M3, 16, 16, 16);
    spec.d.type = WEFTLT_R_32F;
    spec.fill = Fill::ones;
    spec.bias = true;
    spec.biasType = type;
    Gemm gemm(testDevice(), spec);
    for (int m = 0; m < 16; ++m) gemm.bias.set(m, 0, m + 1);
    gemm.desc().set(WEFTLT_MATMUL_DESC_BIAS_DATA_TYPE, -1);
    expectFailure(gemm.launch(gemm.pointers(), nullptr), "BIAS_DATA_TYPE is not set");
    EXPECT_THAT(bytesOf(gemm.d.buffer), testing::Each(std::byte{0xFF}));

    gemm.desc().set(WEFTLT_MATMUL_DESC_BIAS_DATA_TYPE, type);
    forEachKernel(gemm, [&] {
      for (int m = 0; m < 16; ++m) EXPECT_EQ(gemm.d.get(m, 15), 17 + m);
    });
  }
}

}  // namespace
}  // namespace weftlt::test
