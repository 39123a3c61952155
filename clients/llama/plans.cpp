#include "llama/plans.h"

#include <map>

#include "llama/weight.h"

namespace weftlt::llama {

Plan::Plan(const Problem& problem)
    : counts_(problem.experts), plan_(nullptr, weftLtMatmulPlanDestroy) {
  const PackedWeight weight({{problem.weightType}, problem.m, problem.k, problem.experts}, nullptr);
  const LinearOptions options{.mayRoundTokens = problem.mayRoundTokens,
                              .groups = problem.grouped ? counts_.data() : nullptr};
  weftLtMatmulPlan_t made = nullptr;
  check(weftLtMatmulPlanCreate(
      cpu(), linearDesc(weight, problem.tokenType, options), weight.layout(),
      Layout(problem.tokenType, problem.k, problem.n, problem.tokenStride), nullptr,
      Layout(WEFTLT_R_32F, problem.m, problem.n, problem.resultStride), nullptr, 0, problem.threads,
      &made));
  plan_.reset(made);
}

Plan& Plan::of(const Problem& problem) {
  // A server meets every length of prompt in time.
  constexpr std::size_t kMostPlans = 256;
  thread_local std::map<Problem, Plan> plans;
  if (plans.size() == kMostPlans) plans.clear();
  return plans.try_emplace(problem, problem).first->second;
}

void Plan::runAs(int thread, const void* weight, const void* tokens, void* results) const {
  const float one = 1;
  const float zero = 0;
  check(weftLtMatmulPlanRunAs(plan_.get(), thread, &one, weight, tokens, &zero, nullptr, results));
}

}  // namespace weftlt::llama
