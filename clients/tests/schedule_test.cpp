// Which kernel each kind of CPU chooses, and whether the split of work suits many cores. No caller
// can force a machine or see the split, so this program is built from the library's own parts.
#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "cpu/schedule/driver.h"
#include "format/table.h"
#include "plan/select.h"

namespace weftlt::cpu {
namespace {

constexpr CoreTraits kIntel{
    .fetchesIntoL1 = true, .fetchesFromL2 = true, .sharesPorts = true, .hasSlowBFloat16Dots = true};
constexpr Caches kServer{32 << 10, 1 << 20};
constexpr Machine kNehalem{};
constexpr Machine kZen3{traitsOf(Isa::avx2).needs, {32 << 10, 512 << 10}};
constexpr Machine kSkylake{traitsOf(Isa::avx512).needs, kServer, kIntel};
constexpr Machine kCascadeLake{traitsOf(Isa::avx512vnni).needs, kServer, kIntel};
constexpr Machine kZen4{traitsOf(Isa::avx512bf16).needs, kServer};
constexpr Machine kSapphireRapids{traitsOf(Isa::amx).needs, {48 << 10, 2 << 20}, kIntel};

/// Its tokens may be rounded.
Problem layer(DataType weight, DataType tokens, Index m, Index n, Index k) {
  const weftLtFormat_t& format = formatOf(weight);
  Problem problem;
  problem.weight = Matrix::packed(nullptr, weight, m, k);
  if (isBlockType(weight))
    problem.weight = problem.weight.inBlocks(format.blockLength, format.blockBytes);
  problem.tokens = Matrix::dense(nullptr, tokens, n, k);
  problem.d = Matrix::dense(nullptr, tokens, n, m);
  problem.mayRoundTokens = true;
  return problem;
}

std::string choiceOf(const Machine& machine, DataType weight, Index n,
                     DataType tokens = WEFTLT_R_32F) {
  Context context;
  context.machine = machine;
  return plan::Ranking(context, layer(weight, tokens, 4096, n, 4096))[0].name;
}

TEST(CpuChoice, FollowsTheFeatures) {
  EXPECT_EQ(choiceOf(kNehalem, WEFTLT_R_32F, 1), "scalar_decode");
  EXPECT_EQ(choiceOf(kZen3, WEFTLT_R_Q4_K, 1), "avx2_decode");
  EXPECT_EQ(choiceOf(kSkylake, WEFTLT_R_16BF, 1, WEFTLT_R_16BF), "avx512_decode");
  EXPECT_EQ(choiceOf(kZen4, WEFTLT_R_16BF, 1, WEFTLT_R_16BF), "avx512bf16_decode");
  for (const DataType type : {WEFTLT_R_4I, WEFTLT_R_8I, WEFTLT_R_Q4_K, WEFTLT_R_Q8_0}) {
    EXPECT_EQ(choiceOf(kCascadeLake, type, 1), "avx512vnni_decode") << type;
    EXPECT_TRUE(choiceOf(kZen4, type, 512).starts_with("avx512vnni")) << type;
  }
  for (const DataType type : {WEFTLT_R_4I, WEFTLT_R_8I, WEFTLT_R_Q4_K})
    EXPECT_EQ(choiceOf({traitsOf(Isa::avxvnni).needs, kServer, kIntel}, type, 1), "avxvnni_decode")
        << type;
  // A feature counts only with those that its kernels also use.
  EXPECT_EQ(choiceOf({kAvx2 | kAvx512Vnni}, WEFTLT_R_4I, 1), "avx2_decode");
}

TEST(CpuChoice, PacksNothingForAProductThatIsThinOrSmall) {
  Context context;
  context.machine = kSkylake;
  const auto choice = [&](Index m, Index n, Index k) -> std::string {
    return plan::Ranking(context, layer(WEFTLT_R_32F, WEFTLT_R_32F, m, n, k))[0].name;
  };
  EXPECT_EQ(choice(1, 512, 4096), "avx512_direct");
  EXPECT_EQ(choice(16, 128, 65536), "avx512_direct");
  EXPECT_EQ(choice(4096, 512, 8), "avx512_direct");
  EXPECT_EQ(choice(4096, 512, 4096), "avx512_prefill");
}

TEST(CpuChoice, FollowsTheCore) {
  EXPECT_EQ(choiceOf(kSkylake, WEFTLT_R_16F, 64), "avx512_prefill");
  EXPECT_EQ(choiceOf({kSkylake.features, kServer}, WEFTLT_R_16F, 64), "avx512_decode");
  EXPECT_EQ(choiceOf(kZen3, WEFTLT_R_32F, 64), "avx2_prefill");
  EXPECT_EQ(choiceOf(kZen3, WEFTLT_R_16BF, 24), "avx2_decode");
  EXPECT_EQ(choiceOf(kZen3, WEFTLT_R_16F, 24), "avx2_prefill");
  // Wide codes, with no dot product.
  EXPECT_EQ(choiceOf(kSkylake, WEFTLT_R_Q8_0, 4), "avx512_decode");
  EXPECT_EQ(choiceOf(kSkylake, WEFTLT_R_Q8_0, 512), "avx512_prefill");
}

TEST(CpuChoice, TakesAmxOnceTheTokensPayForIt) {
  constexpr DataType kBFloat16 = WEFTLT_R_16BF;
  EXPECT_EQ(choiceOf(kSapphireRapids, kBFloat16, 1, kBFloat16), "avx512_decode");
  EXPECT_EQ(choiceOf(kSapphireRapids, kBFloat16, 4, kBFloat16), "amx_decode");
  EXPECT_EQ(choiceOf(kSapphireRapids, kBFloat16, 512, kBFloat16), "amx_prefill");
  EXPECT_EQ(choiceOf(kSapphireRapids, WEFTLT_R_Q4_K, 16), "avx512vnni_decode");
  EXPECT_EQ(choiceOf(kSapphireRapids, WEFTLT_R_Q4_K, 512), "amx_prefill");
  EXPECT_EQ(choiceOf(kSapphireRapids, kBFloat16, 4), "avx512_decode");  // whose tokens are f32
  // Without the system's permission, the slow dot product is still passed over.
  const Machine refused{kZen4.features, kSapphireRapids.caches, kIntel};
  EXPECT_EQ(choiceOf(refused, kBFloat16, 512, kBFloat16), "avx512_prefill");
}

TEST(CpuChoice, CachesAndTraitsChangeNoBits) {
  constexpr Index kM = 70, kN = 13, kK = 3000;
  Problem problem = layer(WEFTLT_R_32F, WEFTLT_R_32F, kM, kN, kK);
  std::vector<float> values((kM + kN) * kK);
  std::ranges::generate(values, [step = 0]() mutable { return 1.F / (1 + step++ % 997); });
  problem.weight = Matrix::dense(values.data(), WEFTLT_R_32F, kM, kK);
  problem.tokens.data = reinterpret_cast<std::byte*>(&values[kM * kK]);
  const auto resultOn = [&](const Machine& machine, Form form) {
    std::vector<float> result(kM * kN);
    problem.d.data = reinterpret_cast<std::byte*>(result.data());
    Context context;
    context.machine = machine;
    multiply(context, problem, Isa::avx512, form, nullptr);
    return result;
  };
  for (const Form form : {Form::decode, Form::prefill}) {
    EXPECT_GT(resultOn(kSkylake, form).back(), 0);
    EXPECT_EQ(resultOn(kSkylake, form), resultOn({kSkylake.features, {64 << 10, 256 << 10}}, form));
  }
}

struct Split {
  int workers;
  /// The part of the threads' time that they work, if the busiest has only items of the full size.
  double balance;
  /// How many of the kernel's tiles, the least that a thread takes, there are for each thread.
  double tilesEach;
};

/// Of a bf16 layer, in the form of kernel that the heuristic takes.
Split splitOf(Index m, Index n, Index k, int threads) {
  const Problem problem = layer(WEFTLT_R_16BF, WEFTLT_R_16BF, m, n, k);
  Context context;
  context.machine = kSkylake;
  context.threads = threads;
  const bool decodes =
      std::string_view(plan::Ranking(context, problem)[0].name).ends_with("decode");
  const Form form = decodes ? Form::decode : Form::prefill;
  const Schedule schedule = scheduleOf(context, problem, Isa::avx512, form);
  const Partition& cut = schedule.partition();
  const Microkernel& kernel = *microkernelOf(Isa::avx512, form, problem);
  const Index rounds = ceilDiv(schedule.items(), cut.workers);
  const double sumsEach = static_cast<double>(m * n * cut.slices) / threads;
  return {cut.workers, sumsEach / static_cast<double>(rounds * cut.taskRows * cut.columnTokens),
          sumsEach / static_cast<double>(kernel.stripRows * kernel.tileTokens)};
}

TEST(CpuBalance, OneTokenKeepsEveryCoreBusy) {
  for (const int threads : {2, 6, 16, 48, 64}) {
    for (const int m : {4096, 4099, 6144, 28672, 50257}) {
      EXPECT_GE(splitOf(m, 1, 4096, threads).balance, 0.8)
          << m << " rows, " << threads << " threads";
    }
    EXPECT_GE(splitOf(896, 1, 4864, threads).balance, 0.55) << threads << " threads";  // 56 panels
  }
}

TEST(CpuBalance, FewRowsAreMadeUpForWithTokens) {
  for (const int threads : {2, 6, 16, 48, 64}) {
    for (const int m : {64, 128, 576, 896, 1152, 4096}) {
      for (const int n : {128, 200, 512, 2048}) {
        const Split split = splitOf(m, n, 2048, threads);
        EXPECT_GE(split.balance, 0.75 * std::min(split.tilesEach, 1.0))
            << m << " x " << n << ", " << threads << " threads";
      }
    }
  }
}

TEST(CpuBalance, FewRowsAndOneTokenAreMadeUpForWithSlices) {
  for (const int threads : {2, 6, 16})
    EXPECT_GE(splitOf(16, 1, 65536, threads).balance, 0.8) << threads << " threads";
}

TEST(CpuBalance, ATinyProductWakesNobody) { EXPECT_EQ(splitOf(64, 1, 64, 64).workers, 1); }

}  // namespace
}  // namespace weftlt::cpu
