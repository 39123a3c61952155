// Each family of tensor-core kernels by itself, on a GPU or on the emulator.
#include <algorithm>
#include <map>
#include <set>

#include "common/trials.h"
#include "tests/gpu_support.h"

namespace weftlt::test {
namespace {

using client::Buffer;

constexpr std::size_t kWorkspaceBytes = 4 << 20;

class GpuKernel : public Gpu, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    Gpu::SetUp();
    if (IsSkipped()) return;
    if (GetParam() == "hopper" && capability() != 90) GTEST_SKIP() << "this GPU is not sm_90";
    if (GetParam() == "fp8" && capability() < 89) GTEST_SKIP() << "this GPU has no FP8";
  }

  /// The family's algos, with no workspace and with as much as they want.
  static std::vector<weftLtMatmulHeuristicResult_t> algosOf(const Gemm& gemm) {
    const std::map<std::string, std::string> prefixes{{"decode", "sm80_decode"},
                                                      {"fp8", "sm89_fp8"},
                                                      {"pipelined", "sm80_prefill"},
                                                      {"hopper", "sm90_prefill"}};
    auto algos = gemm.algos(kWorkspaceBytes);
    std::erase_if(algos, [](const auto& algo) { return algo.workspaceSize == 0; });
    std::ranges::copy(gemm.algos(0), std::back_inserter(algos));
    std::erase_if(algos, [&](const auto& algo) {
      return !std::string_view(weftLtMatmulAlgoGetName(&algo.algo))
                  .starts_with(prefixes.at(GetParam()));
    });
    return algos;
  }

  /// Returns how many of the family's kernels took it. Each must do so without handing it on.
  std::size_t expectExact(GemmSpec spec) const {
    spec.fill = Fill::randInt;
    // The next address that is aligned to 16 bytes would hide an overrun.
    spec.placement = spec.d.ld ? Placement::aligned : Placement::atEnd;
    SCOPED_TRACE(describe(spec));
    Gemm gemm(device, spec);
    CapturedLog log(kHints);
    std::set<std::string> offered, ranItself;
    for (const auto& algo : algosOf(gemm)) {
      const std::string name = weftLtMatmulAlgoGetName(&algo.algo);
      offered.insert(name);
      gemm.run(&algo.algo, device.allocate(algo.workspaceSize, Placement::atEnd));
      const reference::Verdict verdict = gemm.judge();
      // NVFP4's scales are far apart, so its sums are rounded.
      EXPECT_EQ(spec.a.type == WEFTLT_R_NVFP4 ? verdict.wrong : verdict.inexact, 0)
          << name << ": " << verdict.firstWrong;
      EXPECT_TRUE(gapsAreUntouched(gemm.d)) << name;
      if (!testing::Value(log.take(), handsOn())) ranItself.insert(name);
    }
    EXPECT_EQ(ranItself, offered);
    return offered.size();
  }

  static GemmSpec specFor(std::int64_t m, std::int64_t n, std::int64_t k) {
    GemmSpec spec = layer(GetParam() == "fp8" ? WEFTLT_R_8F_E4M3 : WEFTLT_R_16BF, m, n, k);
    spec.d.type = WEFTLT_R_32F;
    return spec;
  }
};

INSTANTIATE_TEST_SUITE_P(, GpuKernel, testing::Values("decode", "fp8", "pipelined", "hopper"),
                         [](const auto& family) { return family.param; });

TEST_P(GpuKernel, IsExactThroughManyStagesAndTiles) {
  const std::map<std::string, std::size_t> trialsTaken{
      {"decode", 16}, {"fp8", 2}, {"pipelined", 16}, {"hopper", 15}};
  std::size_t taken = 0;
  for (const auto& [name, spec] : client::trials()) {
    SCOPED_TRACE(name);
    if (expectExact(spec) > 0) ++taken;
    if (HasFailure()) return;
  }
  EXPECT_EQ(taken, trialsTaken.at(GetParam()));
}

TEST_P(GpuKernel, WidensEveryCodeExactly) {
  if (GetParam() == "fp8") GTEST_SKIP() << "it widens nothing";
  for (const auto tokens : {WEFTLT_R_16F, WEFTLT_R_16BF}) {
    for (const auto codes : {WEFTLT_R_8I, WEFTLT_R_8F_E4M3, WEFTLT_R_8F_E5M2}) {
      // A row has one code, so that one that is not finite spoils no other's result.
      GemmSpec spec = layer(tokens, 256, 1, 8);
      spec.a.type = codes;
      spec.d.type = WEFTLT_R_32F;
      Gemm gemm(device, spec);
      std::ranges::fill(gemm.a.buffer, std::byte{0});
      for (int code = 0; code < 256; ++code)
        *gemm.a.at(code % 7, code) = static_cast<std::byte>(code);
      setValues(gemm.b, std::vector<double>(8, 1));
      gemm.pack();
      const auto algos = algosOf(gemm);
      ASSERT_FALSE(algos.empty());
      gemm.run(&algos[0].algo);
      EXPECT_EQ(gemm.judge().inexact, 0) << describe(spec) << ": " << gemm.judge().firstWrong;
    }
  }
}

TEST_P(GpuKernel, TakesEveryWidthOfTile) {
  for (const std::int64_t tokens : {8, 16, 32, 64}) {
    for (const auto type : {WEFTLT_R_16BF, WEFTLT_R_8I, WEFTLT_R_4I}) {
      GemmSpec spec = specFor(256, tokens, 520);
      spec.smCountTarget = 1;  // on which the widest tile is always the quickest
      if (GetParam() != "fp8") spec.a.type = type;
      if (type != WEFTLT_R_16BF)
        spec.a.scales = {WEFTLT_MATMUL_MATRIX_SCALE_GROUP_BY_LINE, WEFTLT_R_16F, 128};
      if (GetParam() != "hopper" || tokens == 64) {
        EXPECT_GT(expectExact(spec), 0);
      }
    }
  }
}

TEST_P(GpuKernel, SplitsKInDeviceMemoryWhateverTheWorkspaceHolds) {
  if (GetParam() == "pipelined") GTEST_SKIP() << "it does not split K";
  const Gemm gemm(device, specFor(24, 3, 16384));
  const auto algo = algosOf(gemm).at(0);
  ASSERT_GT(algo.workspaceSize, 0);
  const Buffer weight = device.replicate(gemm.packedA.buffer),
               tokens = device.replicate(gemm.b.buffer);
  const Buffer dirt = device.allocate(algo.workspaceSize);
  for (const int byte : {0, 1, 0xFF}) {
    std::ranges::fill(dirt, static_cast<std::byte>(byte));
    const Buffer workspace = device.replicate(dirt);
    for (int round = 0; round < 2; ++round) {
      gemm.d.poison();
      const Buffer output = device.replicate(gemm.d.buffer);
      check(gemm.launch({weight.data(), tokens.data(), nullptr, output.data()}, &algo.algo,
                        workspace));
      device.copy(gemm.d.data, output.data(), output.size());
      EXPECT_EQ(gemm.judge().inexact, 0) << byte << ", " << round;
    }
  }
}

TEST_P(GpuKernel, ReadsWhatTheCallBeforeHasJustWritten) {
  if (GetParam() == "fp8") GTEST_SKIP() << "its output is not its input's type";
  GemmSpec spec = layer(WEFTLT_R_16F, 256, 16, 256);
  spec.fill = Fill::ones;
  spec.alpha = 2.0 / 256;
  const Gemm gemm(device, spec);
  const auto algo = algosOf(gemm).back();
  std::array<void*, 2> buffers{gemm.b.data, gemm.d.data};
  const int calls = emulated() ? 3 : 15;
  for (int call = 0; call < calls; ++call, std::swap(buffers[0], buffers[1]))
    check(gemm.launch({gemm.packedA.data, buffers[0], nullptr, buffers[1]}, &algo.algo, {},
                      device.stream()));
  device.synchronize();
  EXPECT_THAT(valuesOf(gemm.d), testing::Each(1 << calls));
}

TEST_F(Gpu, EveryKernelPassesTheSelfTestsTrials) {
  for (const client::Trial& trial : client::trials()) expectRight(trial.spec);
}

TEST_F(Gpu, TheHeuristicStreamsFewTokensAndTilesMany) {
  GemmSpec spec = layer(WEFTLT_R_16BF, 4096, 4, 4096);
  EXPECT_EQ(firstChoice(spec), "sm80_decode");
  spec.n = 4096;
  EXPECT_EQ(firstChoice(spec), capability() == 90 ? "sm90_prefill_256x256" : "sm80_prefill");
  spec.a.type = WEFTLT_R_4I;
  EXPECT_EQ(firstChoice(spec), capability() == 90 ? "sm90_prefill_128x128" : "sm80_decode");
  spec.a.type = spec.b.type = WEFTLT_R_8F_E4M3;
  EXPECT_EQ(firstChoice(spec), capability() == 90  ? "sm90_prefill_128x128"
                               : capability() < 89 ? "sm80_decode"
                                                   : "sm89_fp8");
  EXPECT_EQ(firstChoice(layer(WEFTLT_R_32F, 256, 4, 256)), "cuda_general");
}

}  // namespace
}  // namespace weftlt::test
