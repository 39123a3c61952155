// Chooses the decode kernel's tiles, and builds it for the operands that need no scales along K.
#include "cuda/kernels/aligned_tokens.h"
#include "cuda/kernels/decode_kernel.h"
#include "cuda/launchers.h"
#include "cuda/matmul.h"

namespace weftlt::cuda {
namespace decode {

template void launchAs<Pairs>(const Problem&, const Estimate&, const Launch&);
template void launchAs<Integers>(const Problem&, const Estimate&, const Launch&);
extern template void launchAs<Widened>(const Problem&, const Estimate&, const Launch&);
extern template void launchAs<WidenedNibbles>(const Problem&, const Estimate&, const Launch&);
extern template void launchAs<Fp8>(const Problem&, const Estimate&, const Launch&);

namespace {

/// Null if pieces of the weight can be copied as they are.
const char* reasonToHandOn(const Problem& problem) {
  if (!hasAlignedPieces(problem.weight)) return "A is not known to be aligned to 16 bytes";
  if (hasNibbleCodes(problem.weight.type) && problem.stacked() && problem.m() / 2 % kLaneRows != 0)
    return "A has 4 bits and a stacked gate, and H is no multiple of 4";
  return nullptr;
}

/// A few tokens are sooner gathered by each block than aligned by another kernel.
Index bytesToAlign(const Problem& problem) {
  return problem.n() > kUsualTokens ? alignedTokenBytes(problem) : 0;
}

/// kFp8 chooses FP8's own tensor cores, where the other widens it.
template <bool kFp8>
struct Variant {
  static const char* refusal(const Context& context, const Problem& problem) {
    if (!problem.weight.swizzled) return "it needs a swizzled A";
    if (kFp8) {
      if (context.computeCapability < 89) return "it needs a GPU with FP8 tensor cores";
      if (problem.batchInvariant) return "batch invariance keeps to sm80_decode";
      if (const char* reason = fp8Refusal(problem)) return reason;
    }
    return streamingRefusal(problem);
  }

  /// Reading a weight from shared memory, and widening it, take as long as some more tokens would.
  static Estimate estimateWith(const Context& context, const Problem& problem, int tokens) {
    const bool widens = !kFp8 && !problem.integerSums && elementBytes(problem.weight.type) < 2;
    const double share = widens ? 0.8 * tokens / (tokens + 20) : 0.6 * tokens / (tokens + 8);
    const double ofType = kFp8 || problem.integerSums ? 1.6 : 1;
    return estimate(context, problem,
                    {slotsFor(tokens), tokens, share * ofType * ratesOf(context).mmaFlops},
                    problem.workspaceBytes - bytesToAlign(problem));
  }

  static Estimate estimateFor(const Context& context, const Problem& problem) {
    if (problem.batchInvariant || problem.composed != nullptr ||
        (!kFp8 && problem.tokenScales.present))
      return estimateWith(context, problem, kUsualTokens);
    Estimate best = estimateWith(context, problem, kWarpTokens);
    for (int tokens = 2 * kWarpTokens; tokens <= kWarps * kWarpTokens; tokens *= 2) {
      if (tokens / 2 >= tokensToHold(problem)) break;
      const Estimate wider = estimateWith(context, problem, tokens);
      if (wider.time < best.time) best = wider;
    }
    return best;
  }

  static double cost(const Context& context, const Problem& problem) {
    return estimateFor(context, problem).time;
  }

  static Index workspace(const Context& context, const Problem& problem) {
    return bytesToAlign(problem) + estimateFor(context, problem).workspaceBytes;
  }

  static void run(const Context& context, const Problem& given, const Launch& lent) {
    if (const char* reason = reasonToHandOn(given)) return handOn(context, given, lent, reason);
    const Estimate plan = estimateFor(context, given);
    Launch launch = lent;
    const Problem problem = bytesToAlign(given) > 0 ? alignTokens(given, launch) : given;
    const DataType type = problem.weight.type;
    (kFp8                   ? launchAs<Fp8>
     : problem.integerSums  ? launchAs<Integers>
     : hasNibbleCodes(type) ? launchAs<WidenedNibbles>
     : isQuantised(type)    ? launchAs<Widened>
                            : launchAs<Pairs>)(problem, plan, launch);
  }

  static constexpr KernelFunctions functions() {
    return {WEFTLT_DEVICE_CUDA, refusal, cost, onDevice<run>, workspace};
  }
};

}  // namespace
}  // namespace decode

const KernelFunctions kDecode = decode::Variant<false>::functions();
const KernelFunctions kDecodeFp8 = decode::Variant<true>::functions();

}  // namespace weftlt::cuda
