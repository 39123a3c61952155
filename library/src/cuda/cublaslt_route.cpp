// cuBLASLt as algos for plain layouts. Where it lacks the epilogue, it leaves unrounded sums in the
// workspace, a slab of tokens at a time, and our kernel finishes them.
#include "cuda/cublaslt_call.h"
#include "cuda/estimates.h"
#include "cuda/launchers.h"
#include "cuda/matmul.h"
#include "cuda/runtime.h"

namespace weftlt::cuda {
namespace {

/// What NVIDIA recommends for cuBLASLt's own use on Hopper.
constexpr Index kOwnWorkspace = 32 << 20;
/// A slab is still in L2 when the finishing kernel reads it.
constexpr Index kSlabBytes = 24 << 20;
/// With fewer tokens in a slab, reading the weight again for each would cost too much.
constexpr Index kLeastSlabTokens = 128;

DataType sumType(const Problem& problem) {
  return problem.d.type == WEFTLT_R_64F ? WEFTLT_R_64F : WEFTLT_R_32F;
}

Index tokenBytes(const Problem& problem) {
  return greater(problem.batches * problem.m(), 1) * elementBytes(sumType(problem));
}

/// 0 if the workspace is too small for a slab that is worth having.
Index slabTokens(const Problem& problem) {
  const Index least = lesser(problem.n(), kLeastSlabTokens);
  const Index fitting =
      roundDown(problem.workspaceBytes, kWorkspaceAlignment) / tokenBytes(problem);
  if (fitting >= problem.n() && problem.n() <= kSlabBytes / tokenBytes(problem)) return problem.n();
  if (fitting < least) return 0;
  // Whole multiples keep every slab as well aligned as the first.
  return greater(least,
                 roundDown(lesser(fitting, kSlabBytes / tokenBytes(problem)), kLeastSlabTokens));
}

Index slabBytes(const Problem& problem) {
  return roundUp(slabTokens(problem) * tokenBytes(problem), kWorkspaceAlignment);
}

Problem tokensOf(Problem problem, Range tokens) {
  const auto cut = [&](Matrix& matrix) {
    if (matrix.data != nullptr) matrix = matrix.window(tokens, {0, matrix.inner});
  };
  cut(problem.tokens);
  problem.forEachOutputSide(cut);
  problem.firstToken += tokens.begin;
  return problem;
}

/// The product alone, into `sums`.
Problem productOf(const Problem& problem, std::byte* sums, Index workspaceBytes) {
  Problem product;
  product.weight = problem.weight;
  product.tokens = problem.tokens;
  product.d = Matrix::dense(sums, sumType(problem), problem.n(), problem.m());
  product.d.batchStride = problem.n() * problem.m();
  product.batches = problem.batches;
  product.workspaceBytes = workspaceBytes;
  product.multiprocessorTarget = problem.multiprocessorTarget;
  return product;
}

void launchOurs(const Context& context, const Problem& problem, const Launch& launch,
                const char* reason) {
  const bool tensorCores = tensorCoreRefusal(context, problem) == nullptr;
  logHandingOn(tensorCores ? "sm80_prefill" : "cuda_general", reason);
  (tensorCores ? launchPipelined : launchGeneral)(context, problem, launch);
}

template <int kRank>
void run(const Context& context, const Problem& problem, const Launch& launch) {
  // The heuristic does not see C.
  if (problem.c.indirect) return launchOurs(context, problem, launch, "C is an array of pointers");
  const CublasLt& library = *CublasLt::get();
  cublasLtHandle_t handle = library.handle(context.deviceIndex);
  const auto tryCublasLt = [&](const Problem& part, const Launch& partLaunch) {
    CublasLtCall call(library, handle, part);
    const bool chosen = handle != nullptr && call.choose(kRank);
    if (chosen) call.run(partLaunch);
    return chosen;
  };
  if (needsNoFinish(problem) && tryCublasLt(problem, launch)) return;

  const Index tokens = slabTokens(problem);
  if (tokens == 0)
    return launchOurs(context, problem, launch, "the workspace is too small for the sums");
  const Index reserved = slabBytes(problem);
  for (Index index = 0; index * tokens < problem.n(); ++index) {
    const Problem slab = tokensOf(problem, piece(index, tokens, problem.n()));
    if (tryCublasLt(productOf(slab, launch.workspace, problem.workspaceBytes - reserved),
                    {launch.workspace + reserved, launch.stream})) {
      launchFinish(slab, launch.workspace, 1, launch.stream);
    } else {
      launchOurs(context, slab, launch, "cuBLASLt has no algo for it");
    }
  }
}

const char* refusal(const Context& /*context*/, const Problem& problem) {
  if (problem.weight.swizzled || problem.tokens.swizzled) return "cuBLASLt has no swizzled orders";
  if (problem.weight.type != problem.tokens.type) return "cuBLASLt needs A and B in one type";
  if (problem.weight.type == WEFTLT_R_8I || problem.scalesAlongK() || problem.groups.present() ||
      problem.weight.indirect || problem.tokens.indirect || problem.d.indirect)
    return "int8, scales along K, groups and arrays of pointers are not passed on to cuBLASLt";
  if (problem.pedantic && isFp8(problem.weight.type))
    return "its FP8 sums are short, and the compute type is pedantic";
  if (problem.batchInvariant) return "cuBLASLt is not batch invariant";
  if (problem.k() == 0) return "it needs K of at least 1";
  return CublasLt::get() == nullptr ? "cuBLASLt cannot be loaded" : nullptr;
}

/// Ahead of our kernels wherever it can run, since no measurement has put those first.
template <int kRank>
double cost(const Context& context, const Problem& problem) {
  const bool canRun = needsNoFinish(problem) || slabTokens(problem) > 0;
  return canRun ? kRank - 3 : kGeneral.cost(context, problem);
}

Index workspace(const Context& /*context*/, const Problem& problem) {
  // Until the call, C, the bias and the place of alpha are unknown, so a finish may yet be needed.
  return lesser(slabBytes(problem) + kOwnWorkspace, problem.workspaceBytes);
}

template <int kRank>
constexpr KernelFunctions kRoute{WEFTLT_DEVICE_CUDA, refusal, cost<kRank>, onDevice<run<kRank>>,
                                 workspace};

}  // namespace

const KernelFunctions kCublasLtFirst = kRoute<0>;
const KernelFunctions kCublasLtSecond = kRoute<1>;
const KernelFunctions kCublasLtThird = kRoute<2>;

}  // namespace weftlt::cuda
