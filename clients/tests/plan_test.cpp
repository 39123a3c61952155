// Plans, and the slices of a long K.
#include <thread>

#include "tests/allocation_count.h"
#include "tests/formats.h"

namespace weftlt::test {
namespace {

class Plan {
 public:
  Plan(Gemm& gemm, int threads) : gemm_(gemm) {
    weftLtMatmulPlan_t made = nullptr;
    check(weftLtMatmulPlanCreate(gemm.device(), gemm.desc(), gemm.packedA.layout(),
                                 gemm.packedB.layout(), nullptr, gemm.d.layout(), nullptr, 0,
                                 threads, &made));
    plan_ = {made, weftLtMatmulPlanDestroy};
  }

  weftLtStatus_t run(float alpha = 1) const {
    const auto given = gemm_.pointers();
    return weftLtMatmulPlanRun(plan_.get(), &alpha, given.a, given.b, &kZero, nullptr, given.d,
                               nullptr, 0, nullptr);
  }

  weftLtStatus_t runAs(int thread, void* d) const {
    const float one = 1;
    const auto given = gemm_.pointers();
    return weftLtMatmulPlanRunAs(plan_.get(), thread, &one, given.a, given.b, &kZero, nullptr, d);
  }

 private:
  static constexpr float kZero = 0;
  Gemm& gemm_;
  std::shared_ptr<weftLtMatmulPlan> plan_;
};

GemmSpec rounding(std::int64_t m, std::int64_t n, std::int64_t k) {
  GemmSpec spec = GemmSpec::linear(WEFTLT_R_16BF, m, n, k);
  spec.d.type = WEFTLT_R_32F;
  return spec;
}

/// With each of the phases: shared tokens, spread slices, and experts.
std::vector<GemmSpec> variedLayers() {
  GemmSpec experts = rounding(200, 9, 300);
  experts.groupMode = WEFTLT_GROUP_MODE_COUNTS;
  experts.groupCounts = {2, 0, 7};
  experts.batches = 3;
  return {rounding(333, 2, 700), rounding(150, 50, 3000), rounding(20, 2, 9000), experts};
}

TEST(Plans, GiveTheCallsBitsAgainAndAgain) {
  GemmSpec spec = rounding(2 * 19, 3, 70);
  spec.bias = spec.tree = spec.residual = true;
  spec.activation = Activation::swiglu;
  Gemm gemm(testDevice(), spec);
  gemm.run();
  ASSERT_EQ(gemm.judge().firstWrong, "");
  const auto expected = bytesOf(gemm.d.buffer);
  const Plan plan(gemm, 0);
  for (const float alpha : {1.F, 0.F, 1.F}) {
    gemm.d.poison();
    check(plan.run(alpha));
    gemm.device().synchronize();
    EXPECT_EQ(bytesOf(gemm.d.buffer) == expected, alpha == 1);
  }
}

struct QuantisedPlans : FormatTest {};
WEFTLT_FOR_EACH_FORMAT(QuantisedPlans);

TEST_P(QuantisedPlans, KeepTheScalesAndZeroPoints) {
  for (const auto computeType : {WEFTLT_COMPUTE_32F, WEFTLT_COMPUTE_32F_FAST_8I}) {
    for (const int n : {1, 40}) {
      GemmSpec spec = layer(WEFTLT_R_16BF, 19, n, 256);
      spec.computeType = computeType;
      Gemm gemm(testDevice(), spec);
      check(Plan(gemm, 0).run());
      gemm.device().synchronize();
      EXPECT_EQ(gemm.judge().firstWrong, "");
    }
  }
}

TEST(Plans, RefuseWhatIsNoPlan) {
  Gemm gemm(testDevice(), rounding(4, 1, 8));
  weftLtMatmulPlan_t plan = nullptr;
  const auto create = [&](const Matrix& b, int threads) {
    return weftLtMatmulPlanCreate(gemm.device(), gemm.desc(), gemm.packedA.layout(), b.layout(),
                                  nullptr, gemm.d.layout(), nullptr, 0, threads, &plan);
  };
  expectFailure(create(gemm.d, 0), "their K must be equal");
  expectFailure(create(gemm.b, -1), "threads is -1");
  EXPECT_EQ(plan, nullptr);
  check(create(gemm.b, 0));
  expectFailure(
      weftLtMatmulPlanRunAs(plan, 0, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr),
      "made for 0 threads");
  check(weftLtMatmulPlanDestroy(plan));
  expectFailure(weftLtMatmulPlanDestroy(plan), "has been destroyed");
}

TEST(CpuPlans, FollowTheHandlesThreadsAndAllocateNothing) {
  Gemm gemm(Device(client::Backend::cpu), rounding(333, 2, 700));
  gemm.run();
  const auto expected = bytesOf(gemm.d.buffer);
  const Plan plan(gemm, 0);
  const CapturedLog silent(0);
  for (const int threads : {1, 3}) {
    check(weftLtSetThreadCount(gemm.device(), threads));
    check(plan.run());
    gemm.d.poison();
    const std::size_t before = allocationCount();
    check(plan.run());
    EXPECT_EQ(allocationCount(), before);
    EXPECT_EQ(bytesOf(gemm.d.buffer), expected);
  }
}

TEST(CpuPlans, EachOfTheCallersThreadsSeesTheWholeResult) {
  for (const GemmSpec& spec : variedLayers()) {
    Gemm gemm(Device(client::Backend::cpu), spec);
    gemm.run();
    const auto expected = bytesOf(gemm.d.buffer);
    for (const int threads : {1, 2, 5}) {
      const Plan plan(gemm, threads);
      // With no barrier between the runs, so that a thread may be a run or two behind.
      std::vector results(3, std::vector<std::byte>(expected.size()));
      std::vector<std::jthread> team(threads);
      for (int thread = 0; thread < threads; ++thread) {
        team[thread] = std::jthread([&, thread] {
          for (auto& result : results) {
            EXPECT_EQ(plan.runAs(thread, result.data()), WEFTLT_STATUS_SUCCESS);
            EXPECT_TRUE(result == expected) << describe(spec);
          }
        });
      }
    }
  }
}

TEST(CpuPlans, NoThreadWaitsForOneThatHasNotCalled) {
  Gemm gemm(Device(client::Backend::cpu), rounding(333, 2, 700));
  const Plan plan(gemm, 3);
  expectFailure(plan.runAs(1, nullptr), "D is NULL");
  check(plan.runAs(0, nullptr));
  check(plan.runAs(2, nullptr));

  check(plan.runAs(2, gemm.d.data));
  EXPECT_EQ(gemm.judge().firstWrong, "");
  check(plan.runAs(0, gemm.d.data));
  check(plan.runAs(1, gemm.d.data));
  expectFailure(plan.runAs(3, gemm.d.data), "thread is 3");
}

std::vector<GemmSpec> longLayers() {
  constexpr std::int64_t kDepth = 4 * 2048 + 256;
  std::vector<GemmSpec> all(9, rounding(2 * 9, 3, kDepth));
  all[0].activation = Activation::swiglu;
  all[1] = GemmSpec::linear(WEFTLT_R_64F, 3, 2, kDepth + 3);
  all[1].a.swizzle = false;
  all[1].batches = 2;
  all[2].a.type = WEFTLT_R_4U;
  all[2].a.scales = {kPanels, WEFTLT_R_16F, 4096, true};
  all[3].a.type = all[3].b.type = WEFTLT_R_8I;
  all[4].a.type = all[4].b.type = WEFTLT_R_8F_E4M3;
  all[4].a.scales = {WEFTLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0};
  all[4].b.scales = {kVec128};
  all[5].a.type = WEFTLT_R_Q4_K;
  all[5].computeType = WEFTLT_COMPUTE_32F_FAST_8I;
  all[6].groupMode = WEFTLT_GROUP_MODE_COUNTS;
  all[6].groupCounts = {1, 2};
  all[6].batches = 2;
  all[7] = rounding(2 * 35, 8, kDepth);
  all[7].activation = Activation::swiglu;
  all[8] = rounding(2, 400, kDepth);
  return all;
}

TEST(CpuSlices, AreRightAndGiveTheSameBitsAtEveryThreadCount) {
  for (const GemmSpec& spec : longLayers()) {
    SCOPED_TRACE(describe(spec));
    Gemm gemm(Device(client::Backend::cpu), spec);
    const auto algos = gemm.algos();
    for (const auto& algo : std::span(algos).first(2)) {
      check(weftLtSetThreadCount(gemm.device(), 1));
      gemm.run(&algo.algo);
      ASSERT_EQ(gemm.judge({.columns = 3}).firstWrong, "");
      const auto alone = bytesOf(gemm.d.buffer);
      for (const int threads : {2, 7}) {
        check(weftLtSetThreadCount(gemm.device(), threads));
        gemm.run(&algo.algo);
        ASSERT_TRUE(alone == bytesOf(gemm.d.buffer)) << threads << " threads";
      }
    }
  }
}

}  // namespace
}  // namespace weftlt::test
