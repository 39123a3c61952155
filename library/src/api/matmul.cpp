#include <algorithm>
#include <memory>

#include "api/algo.h"
#include "api/bench_command.h"
#include "api/call.h"
#include "api/handle.h"
#include "api/names.h"
#include "plan/kernel_table.h"
#include "plan/select.h"

using namespace weftlt;
using namespace weftlt::api;

namespace {

const char* nameOfKernel(const KernelFunctions* functions) {
  return std::ranges::find(plan::kernels(), functions,
                           [](const Kernel& kernel) { return &kernel.functions; })
      ->name;
}

void logMatmul(const MatmulDesc& desc, const Problem& problem, const KernelFunctions* ran) {
  using logging::Level;
  if (logging::enabled(Level::trace)) {
    logging::write(Level::trace, "weftLtMatmul", "kernel=", nameOfKernel(ran), " m=", problem.m(),
                   " n=", problem.n(), " k=", problem.k(), " batches=", problem.batches,
                   " A=", nameOf(kDataTypes, problem.weight.type),
                   " B=", nameOf(kDataTypes, problem.tokens.type),
                   " D=", nameOf(kDataTypes, problem.d.type),
                   " epilogue=", nameOf(kEpilogues, desc.epilogue));
  }
  if (!problem.weight.swizzled && !problem.tokens.swizzled) {
    logging::write(Level::hint, "weftLtMatmul",
                   "a weight that is used again runs faster if weftLtRepack swizzles it once");
  }
}

/// The kernel was chosen for the whole problem, and need not take what is left of it.
[[gnu::noinline]] void runWithoutProduct(const Kernel& chosen, const Context& context,
                                         const Problem& problem, const Launch& launch) {
  const Problem rest = problem.withoutProduct();
  const Kernel& kernel =
      plan::refusal(chosen, context, rest) == nullptr ? chosen : plan::Ranking(context, rest)[0];
  *launch.ran = &kernel.functions;
  kernel.functions.run(context, rest, {launch.workspace, launch.stream, nullptr, launch.ran});
}

}  // namespace

std::byte* api::alignWorkspace(void* workspace, std::size_t bytes, Problem& problem) {
  if (workspace == nullptr || std::align(kWorkspaceAlignment, 1, workspace, bytes) == nullptr)
    return nullptr;
  problem.workspaceBytes = usableWorkspace(bytes);
  return static_cast<std::byte*>(workspace);
}

void api::runKernel(const Context& context, const MatmulDesc& desc, const MatmulLayouts& layouts,
                    const Problem& problem, const Kernel& kernel, Launch launch) {
  logging::writeComposed(logging::Level::bench, "weftLtMatmul",
                         [&] { return benchCommand(context, desc, layouts, problem, kernel); });
  const KernelFunctions* ran = &kernel.functions;
  launch.ran = &ran;
  if (problem.skipsProduct) {
    runWithoutProduct(kernel, context, problem, launch);
  } else if (!problem.empty()) {
    kernel.functions.run(context, problem, launch);
  }
  logMatmul(desc, problem, ran);
}

weftLtStatus_t weftLtMatmul(weftLtHandle_t handle, weftLtMatmulDesc_t desc, const void* alpha,
                            const void* A, weftLtMatrixLayout_t Adesc, const void* B,
                            weftLtMatrixLayout_t Bdesc, const void* beta, const void* C,
                            weftLtMatrixLayout_t Cdesc, void* D, weftLtMatrixLayout_t Ddesc,
                            const weftLtMatmulAlgo_t* algo, void* workspace,
                            size_t workspaceSizeInBytes, weftLtStream_t stream) {
  return guarded(__func__, [&] {
    const Context& context = contextOf(handle);
    const auto matmul = read<MatmulDesc>(desc, "desc");
    ComposedStorage composed;
    const MatmulLayouts layouts{Adesc, Bdesc, Cdesc, Ddesc};
    Problem problem = describeProblem(matmul, layouts, composed);
    bindProblem(context.device, matmul, layouts, {alpha, A, B, beta, C, D}, composed, problem);
    const Launch launch{alignWorkspace(workspace, workspaceSizeInBytes, problem), stream};
    const Kernel& kernel =
        algo != nullptr ? kernelFor(algo, context, problem) : plan::Ranking(context, problem)[0];
    runKernel(context, matmul, layouts, problem, kernel, launch);
  });
}
