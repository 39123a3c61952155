// cuBLASLt as algos for plain layouts. Where it lacks the epilogue, it leaves unrounded sums in the
// workspace, a slab of tokens at a time, and our kernel finishes them.
#include <algorithm>
#include <cmath>

#include "cuda/cublaslt_call.h"
#include "cuda/estimates.h"
#include "cuda/launchers.h"
#include "cuda/matmul.h"
#include "cuda/runtime.h"

namespace weftlt::cuda {
namespace {

/// What NVIDIA recommends for cuBLASLt's own use on Hopper.
constexpr Index kOwnWorkspace = 32 << 20;
/// Each slab reads the whole weight. With the least that costs dearly, and with the most nothing.
constexpr Index kLeastSlabTokens = 128;
constexpr Index kMostSlabTokens = 2048;

/// Whatever cuBLASLt loads or allocates for itself must not break a capture that is under way.
class RelaxedCapture {
 public:
  RelaxedCapture() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  ~RelaxedCapture() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

/// ReLU and clamp give the same on D once it is rounded, so they can follow cuBLASLt in place.
Problem withoutBounds(Problem problem) {
  const ActivationKind kind = problem.activation.kind;
  if ((kind == ActivationKind::relu || kind == ActivationKind::clamp) && problem.gate == Gate::none)
    problem.activation = {};
  return problem;
}

Problem boundsAlone(const Problem& problem) {
  Problem bounds = problem.withoutProduct();
  bounds.alpha = 0;
  bounds.beta = 1;
  bounds.c = problem.d;
  bounds.bias = {};
  return bounds;
}

DataType sumType(const Problem& problem) {
  return problem.d.type == WEFTLT_R_64F ? WEFTLT_R_64F : WEFTLT_R_32F;
}

Index tokenBytes(const Problem& problem) {
  return greater(problem.batches * problem.m(), 1) * elementBytes(sumType(problem));
}

/// 0 if the workspace is too small for a slab that is worth having.
Index slabTokens(const Problem& problem) {
  if (problem.scalesAlongK()) return 0;
  const Index fitting =
      lesser(roundDown(problem.workspaceBytes, kWorkspaceAlignment) / tokenBytes(problem),
             kMostSlabTokens);
  // Whole multiples keep every slab as well aligned as the first.
  return fitting >= problem.n() ? problem.n() : roundDown(fitting, kLeastSlabTokens);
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
  product.computeType = problem.computeType;
  product.pedantic = problem.pedantic;
  product.fastAccumulation = problem.fastAccumulation;
  product.workspaceBytes = workspaceBytes;
  product.multiprocessorTarget = problem.multiprocessorTarget;
  return product;
}

template <int kRank>
void run(const Context& context, const Problem& problem, const Launch& launch) {
  // The heuristic does not see C.
  if (problem.c.indirect) return handOn(context, problem, launch, "C is an array of pointers");
  const RelaxedCapture relaxed;
  const CublasLt& library = *CublasLt::get();
  cublasLtHandle_t handle = library.handle(context.deviceIndex);
  if (handle == nullptr) return handOn(context, problem, launch, "cuBLASLt has no handle");
  const auto tryCublasLt = [&](const Problem& part, const Launch& partLaunch) {
    CublasLtCall call(library, handle, part);
    return call.choose(kRank) && call.run(partLaunch);
  };
  const Problem linear = withoutBounds(problem);
  if (needsNoFinish(context, linear) && tryCublasLt(linear, launch)) {
    if (problem.activation.kind != ActivationKind::none)
      launchGeneral(context, boundsAlone(problem), launch);
    return;
  }

  const Index tokens = slabTokens(problem);
  if (tokens == 0) {
    return handOn(context, problem, launch,
                  problem.scalesAlongK() ? "cuBLASLt has no algo for it"
                                         : "the workspace is too small for the sums");
  }
  const Index reserved = slabBytes(problem);
  for (Index index = 0; index * tokens < problem.n(); ++index) {
    const Problem slab = tokensOf(problem, piece(index, tokens, problem.n()));
    if (tryCublasLt(productOf(slab, launch.workspace, problem.workspaceBytes - reserved),
                    {launch.workspace + reserved, launch.stream})) {
      launchFinish(slab, launch.workspace, launch.stream);
    } else {
      handOn(context, slab, launch, "cuBLASLt has no algo for it");
    }
  }
}

const char* refusal(const Context& context, const Problem& problem) {
  if (problem.weight.swizzled || problem.tokens.swizzled) return "cuBLASLt has no swizzled orders";
  if (isFp8(problem.weight.type)) {
    if (context.computeCapability < 89) return "cuBLASLt has no FP8 on this GPU";
    if (const char* reason = fp8Refusal(problem)) return reason;
  } else if (problem.weight.type != problem.tokens.type) {
    return "cuBLASLt needs A and B in one type";
  }
  if (problem.weight.type == WEFTLT_R_8I || problem.groups.present() || problem.weight.indirect ||
      problem.tokens.indirect || problem.d.indirect)
    return "int8, groups and arrays of pointers are not passed on to cuBLASLt";
  if (problem.scalesAlongK() && !needsNoFinish(context, withoutBounds(problem)))
    return "cuBLASLt does not have these scales along K, on this GPU and with this epilogue";
  if (problem.batchInvariant) return "cuBLASLt is not batch invariant";
  if (problem.k() == 0) return "it needs K of at least 1";
  return CublasLt::get() == nullptr ? "cuBLASLt cannot be loaded" : nullptr;
}

/// cuBLASLt fits its tiles to the problem, so each slab takes the time of the lower roof. Its sums
/// are then written and read, and D is written.
double timeInSlabs(const Context& context, const Problem& problem, Index tokens) {
  constexpr double kLaunches = 5;
  const Rates& rates = ratesOf(context);
  const auto weights =
      static_cast<double>(problem.batches * problem.m()) * static_cast<double>(problem.k());
  const auto weightBytes = static_cast<double>(elementBytes(problem.weight.type));
  const double multiplying =
      std::max(weights * weightBytes / rates.memoryBytes,
               weights * weightBytes * static_cast<double>(tokens) / (0.85 * rates.peakFlops));
  const double finishing =
      2.5 * static_cast<double>(tokens * tokenBytes(problem)) / rates.memoryBytes;
  return static_cast<double>(ceilDiv(problem.n(), tokens)) *
         ((multiplying + finishing) / context.multiprocessors + kLaunches);
}

/// Where it writes D itself it is ahead of our kernels, since no measurement has put those first.
template <int kRank>
double cost(const Context& context, const Problem& problem) {
  constexpr double kOfRank = kRank * 1e-3;
  if (needsNoFinish(context, withoutBounds(problem))) return kOfRank;
  const Index tokens = slabTokens(problem);
  return tokens > 0 ? timeInSlabs(context, problem, tokens) + kOfRank : HUGE_VAL;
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
