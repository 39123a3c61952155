// Plain layouts on a GPU, which go to cuBLASLt.
#include <dlfcn.h>

#include "tests/emulator/cublaslt_calls.h"
#include "tests/gpu_support.h"

namespace weftlt::test {
namespace {

constexpr int kFirst = 201;

GemmSpec plain(weftLtDataType_t type, std::int64_t m, std::int64_t n, std::int64_t k) {
  GemmSpec spec = layer(type, m, n, k);
  spec.a.swizzle = false;
  spec.placement = Placement::aligned;
  return spec;
}

class GpuCublasLt : public Gpu {
 protected:
  /// On a real GPU nothing writes to it.
  static emulator::CublasLtCalls& calls() {
    static emulator::CublasLtCalls unused;
    if (!emulated()) return unused;
    void* standIn = dlopen(std::getenv("WEFTLT_CUBLASLT_LIBRARY"), RTLD_NOW);
    return *reinterpret_cast<emulator::CublasLtCalls* (*)()>(
        dlsym(standIn, "weftltCublasLtCalls"))();
  }

  /// With no room for sums, it must write D itself.
  void expectOneCall(const GemmSpec& spec) const {
    SCOPED_TRACE(describe(spec));
    ASSERT_EQ(firstChoice(spec, 0), "cublaslt_first");
    Gemm gemm(device, spec);
    CapturedLog log(kHints);
    calls() = {};
    gemm.run();
    EXPECT_EQ(gemm.judge().inexact, 0);
    EXPECT_THAT(log.take(), testing::Not(handsOn()));
    if (!emulated()) return;
    EXPECT_EQ(calls().count, 1);
    EXPECT_EQ(calls().output, gemm.d.data);
    EXPECT_EQ(calls().computeType, static_cast<int>(spec.computeType));
    EXPECT_EQ(calls().fastAccumulation, spec.fastAccumulation);
  }
};

TEST_F(GpuCublasLt, WritesDItselfWithABiasAndWithBounds) {
  GemmSpec spec = plain(WEFTLT_R_16BF, 64, 16, 512);
  spec.bias = true;
  spec.clampLower = -3.01F;
  spec.clampUpper = 7.01F;
  for (const auto activation : {Activation::none, Activation::relu, Activation::clamp}) {
    spec.activation = activation;
    expectOneCall(spec);
  }
}

TEST_F(GpuCublasLt, GetsTheComputeType) {
  GemmSpec spec = plain(WEFTLT_R_32F, 64, 16, 64);
  for (const auto type : {WEFTLT_COMPUTE_32F_PEDANTIC, WEFTLT_COMPUTE_32F_FAST_16F,
                          WEFTLT_COMPUTE_32F_FAST_16BF, WEFTLT_COMPUTE_32F_FAST_TF32}) {
    spec.computeType = type;
    expectOneCall(spec);
  }
}

TEST_F(GpuCublasLt, GetsTheScalesOfFp8ThatItHasOnThisGpu) {
  GemmSpec spec = plain(WEFTLT_R_8F_E4M3, 128, 16, 256);
  spec.c.type = spec.d.type = WEFTLT_R_16BF;
  if (capability() < 89) {
    EXPECT_EQ(firstChoice(spec), "sm80_prefill");
    return;
  }
  const auto expectWith = [&](weftLtMatmulMatrixScale_t ofA, weftLtMatmulMatrixScale_t ofB,
                              bool has) {
    spec.a.scales = {ofA};
    spec.b.scales = {ofB};
    if (has) return expectOneCall(spec);
    Gemm gemm(device, spec);
    expectRight(gemm);
  };
  expectWith(WEFTLT_MATMUL_MATRIX_SCALE_BLK128x128_32F, WEFTLT_MATMUL_MATRIX_SCALE_VEC128_32F,
             capability() == 90);
  expectWith(WEFTLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0, WEFTLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0,
             capability() >= 100);
  spec.fastAccumulation = true;
  expectWith(WEFTLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F, WEFTLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F,
             capability() == 90);
  expectWith(WEFTLT_MATMUL_MATRIX_SCALE_SCALAR_32F, WEFTLT_MATMUL_MATRIX_SCALE_SCALAR_32F, true);
}

TEST_F(GpuCublasLt, ComesFirstInSlabsOnlyWhereThatIsQuicker) {
  GemmSpec spec = plain(WEFTLT_R_16BF, 4096, 4096, 8192);
  spec.activation = Activation::gelu;
  EXPECT_EQ(firstChoice(spec, 0), "sm80_prefill");
  if (capability() != 90) return;
  EXPECT_EQ(firstChoice(spec, 128 << 20), "cublaslt_first");
  EXPECT_EQ(firstChoice(spec, 3 << 20), "sm80_prefill");
}

TEST_F(GpuCublasLt, TakesTokensInSlabsThatFitTheWorkspace) {
  GemmSpec spec = plain(WEFTLT_R_16BF, 48, 300, 16);
  spec.activation = Activation::reglu;
  spec.bias = true;
  spec.beta = 1;
  Gemm gemm(device, spec);
  const auto algo = gemm.algoById(kFirst).algo;
  calls() = {};
  gemm.run(&algo, device.allocate(30000));
  EXPECT_EQ(gemm.judge().inexact, 0);
  EXPECT_EQ(calls().count, emulated() ? 3 : 0);
}

TEST_F(GpuCublasLt, AnAlgoThatItMarksAsFailedIsNotRun) {
  if (!emulated()) GTEST_SKIP() << "only the stand-in can be told to fail";
  Gemm gemm(device, plain(WEFTLT_R_16F, 32, 8, 64));
  calls() = {.stateOfLastAlgo = CUBLAS_STATUS_NOT_SUPPORTED};
  gemm.run();
  EXPECT_EQ(gemm.judge().inexact, 0);
  EXPECT_EQ(std::exchange(calls(), {}).count, 0);
}

}  // namespace
}  // namespace weftlt::test
