// Plans: a matmul that is checked, given a kernel and scheduled once, and then run many times.
#include <memory>

#include "api/algo.h"
#include "api/call.h"
#include "api/handle.h"
#include "api/registry.h"
#include "core/team.h"
#include "plan/select.h"

using namespace weftlt;
using namespace weftlt::api;

namespace {

class Plan {
 public:
  Plan(weftLtHandle_t handle, weftLtMatmulDesc_t desc, const MatmulLayouts& layouts,
       const weftLtMatmulAlgo_t* algo, std::size_t workspaceBytes, int threads)
      : handle_(handle),
        desc_(read<MatmulDesc>(desc, "desc")),
        described_(describeProblem(desc_, layouts, composed_)),
        copies_{*layouts.a, *layouts.b, *layouts.cOrD(), *layouts.d},
        layouts_{copies_.data(), &copies_[1], layouts.c != nullptr ? &copies_[2] : nullptr,
                 &copies_[3]},
        team_(threads) {
    const Context& context = contextOf(handle);
    require(threads == 0 || context.device == WEFTLT_DEVICE_CPU, "threads is ", threads,
            "; on a GPU it must be 0");
    Problem problem = described_;
    problem.workspaceBytes = usableWorkspace(workspaceBytes);
    kernel_ =
        algo != nullptr ? &kernelFor(algo, context, problem) : &plan::Ranking(context, problem)[0];
    teamContext_.machine = context.machine;
    teamContext_.threads = threads;
    teamContext_.parallelFor = Team::parallelFor;
    teamContext_.parallelForData = &team_;
    if (const auto prepare = kernel_->functions.prepare)
      prepared_ = prepare(threads > 0 ? teamContext_ : context, problem);
  }

  void run(const MatmulPointers& pointers, void* workspace, std::size_t workspaceBytes,
           weftLtStream_t stream) const {
    run(contextOf(handle_), pointers, workspace, workspaceBytes, stream);
  }

  void runAs(int thread, const MatmulPointers& pointers) {
    require(thread >= 0 && thread < team_.threads(), "thread is ", thread,
            ", and the plan was made for ", team_.threads(), " threads");
    team_.run(thread, [&] { run(teamContext_, pointers, nullptr, 0, nullptr); });
  }

 private:
  void run(const Context& context, const MatmulPointers& pointers, void* workspace,
           std::size_t workspaceBytes, weftLtStream_t stream) const {
    Problem problem = described_;
    ComposedStorage composed;
    if (described_.composed != nullptr)
      problem.composed = &(composed.emplace() = *described_.composed);
    bindProblem(context.device, desc_, layouts_, pointers, composed, problem);
    const Launch launch{alignWorkspace(workspace, workspaceBytes, problem), stream,
                        prepared_.get()};
    // A GPU's kernel may have needs that only the addresses show.
    const bool suits =
        context.device == WEFTLT_DEVICE_CPU || plan::refusal(*kernel_, context, problem) == nullptr;
    runKernel(context, desc_, layouts_, problem,
              suits ? *kernel_ : plan::Ranking(context, problem)[0], launch);
  }

  weftLtHandle_t handle_;
  MatmulDesc desc_;
  ComposedStorage composed_;
  Problem described_;
  std::array<weftLtMatrixLayoutOpaque_t, 4> copies_;
  MatmulLayouts layouts_;
  const Kernel* kernel_ = nullptr;
  Prepared prepared_;
  Context teamContext_;
  Team team_;
};

constinit Registry<Plan, weftLtMatmulPlan> plans;

[[noreturn]] void refusePlan(weftLtMatmulPlan_t plan) {
  fail(WEFTLT_STATUS_INVALID_VALUE, "plan is ", plan,
       ", which does not come from weftLtMatmulPlanCreate, or has been destroyed");
}

Plan& planOf(weftLtMatmulPlan_t plan) {
  Plan* found = plans.find(plan);
  if (found == nullptr) refusePlan(plan);
  return *found;
}

}  // namespace

weftLtStatus_t weftLtMatmulPlanCreate(weftLtHandle_t handle, weftLtMatmulDesc_t desc,
                                      weftLtMatrixLayout_t Adesc, weftLtMatrixLayout_t Bdesc,
                                      weftLtMatrixLayout_t Cdesc, weftLtMatrixLayout_t Ddesc,
                                      const weftLtMatmulAlgo_t* algo, size_t workspaceSizeInBytes,
                                      int threads, weftLtMatmulPlan_t* plan) {
  return guarded(__func__, [&] {
    contextOf(handle);
    nonNull(plan, "plan");
    require(threads >= 0 && threads <= kMaxThreads, "threads is ", threads,
            "; it must be from 1 to ", kMaxThreads, ", or 0 for the handle's own");
    *plan =
        plans.add(std::make_unique<Plan>(handle, desc, MatmulLayouts{Adesc, Bdesc, Cdesc, Ddesc},
                                         algo, workspaceSizeInBytes, threads));
  });
}

weftLtStatus_t weftLtMatmulPlanDestroy(weftLtMatmulPlan_t plan) {
  return guarded(__func__, [&] {
    if (plan != nullptr && plans.remove(plan) == nullptr) refusePlan(plan);
  });
}

weftLtStatus_t weftLtMatmulPlanRun(weftLtMatmulPlan_t plan, const void* alpha, const void* A,
                                   const void* B, const void* beta, const void* C, void* D,
                                   void* workspace, size_t workspaceSizeInBytes,
                                   weftLtStream_t stream) {
  return guarded(__func__, [&] {
    planOf(plan).run({alpha, A, B, beta, C, D}, workspace, workspaceSizeInBytes, stream);
  });
}

weftLtStatus_t weftLtMatmulPlanRunAs(weftLtMatmulPlan_t plan, int thread, const void* alpha,
                                     const void* A, const void* B, const void* beta, const void* C,
                                     void* D) {
  return guarded(__func__, [&] { planOf(plan).runAs(thread, {alpha, A, B, beta, C, D}); });
}
