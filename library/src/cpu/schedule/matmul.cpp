#include "cpu/schedule/matmul.h"

#include <algorithm>

#include "cpu/schedule/driver.h"
#include "cpu/schedule/normal_forms.h"
#include "cpu/schedule/whole_time.h"

namespace weftlt::cpu {
namespace {

/// Whether B is the operand to stream, as it is for callers that put their weight second.
bool weightIsB(const Problem& problem) {
  if (problem.weight.swizzled || !mayExchange(problem)) return false;
  if (problem.tokens.swizzled) return true;
  // The exchange makes a column-major D's stores scattered, which only a thin D can afford.
  const bool storesSuit = problem.d.innerStride != 1 || problem.m() < kPanelRows;
  return !problem.batchInvariant && problem.m() < problem.n() && storesSuit;
}

/// The set whose decode takes the smaller experts of a set's prefill. AMX and i8mm may have none.
Isa decoderOf(Isa isa, const Problem& problem) {
  if (microkernelOf(isa, Form::decode, problem) != nullptr) return isa;
  if (isa == Isa::neoni8mm) return Isa::neondot;
  return multipliesIntegers(problem) ? Isa::avx512vnni : Isa::avx512;
}

}  // namespace

const char* refusal(Isa isa, Form form, const Context& context, const Problem& problem) {
  const IsaTraits& traits = traitsOf(isa);
  if (!context.machine.has(traits.needs)) return kLacksInstructions;
  if (problem.batchInvariant && form != Form::decode)
    return "batch invariance needs one form of kernel at every N, and that is decode";
  if (microkernelOf(isa, form, problem) == nullptr) {
    switch (traits.kind) {
      case IsaTraits::general: return "it has no unpacker for A's type";
      case IsaTraits::byteDots:
        return "it needs an A of int8, 4 bits or blocks, and a B that is int8 or may be rounded";
      case IsaTraits::bfloat16Pairs:
        return "it needs A and B in bf16, or in types that it can widen to that exactly";
      case IsaTraits::plates:
        return "it needs A and B in int8, or a B that is bf16 or may be rounded and an A that it "
               "can widen to bf16";
    }
  }
  const bool flushes = traits.kind == IsaTraits::bfloat16Pairs ||
                       (traits.kind == IsaTraits::plates && !problem.integerSums);
  if (flushes && problem.pedantic) return "it flushes subnormals, and the compute type is pedantic";
  return nullptr;
}

double cost(Isa isa, Form form, const Context& context, const Problem& problem) {
  const Estimator estimator{context.machine.core, isa};
  // Under batch invariance the choice must not depend on N.
  if (problem.batchInvariant) return estimator.time(form, problem, kTileTokens);
  if (!problem.groups.present())
    return visitNormalised(problem, weightIsB(problem), [&](const Problem& normal) {
      return wholeTime(bestIsa(context.machine), estimator, form, normal);
    });
  // A prefill kernel hands its smaller experts to decode, so it is never the slower.
  const Index tokens = problem.typicalTokens();
  const double own = estimator.time(form, problem, tokens);
  if (form == Form::decode) return own;
  const Estimator decoder{context.machine.core, decoderOf(isa, problem)};
  return 0.99 * std::min(own, decoder.time(Form::decode, problem, tokens));
}

void run(Isa isa, Form form, const Context& context, const Problem& problem, const Launch& launch) {
  if (!problem.groups.present()) {
    return visitNormalised(problem, weightIsB(problem), [&](const Problem& normal) {
      multiply(context, normal, isa, form, static_cast<const Schedule*>(launch.prepared));
    });
  }
  const Estimator estimator{context.machine.core, isa};
  const Estimator decoder{context.machine.core,
                          form == Form::decode ? isa : decoderOf(isa, problem)};
  Index mostDecodeTokens = form == Form::decode ? problem.n() : 0;
  while (mostDecodeTokens < problem.n() &&
         decoder.time(Form::decode, problem, mostDecodeTokens + 1) <=
             estimator.time(Form::prefill, problem, mostDecodeTokens + 1)) {
    ++mostDecodeTokens;
  }
  multiplyGroups(context, problem, isa, decoder.isa, mostDecodeTokens);
}

Prepared prepare(Isa isa, Form form, const Context& context, const Problem& problem) {
  if (problem.groups.present() || problem.empty()) return nullptr;
  return visitNormalised(problem, weightIsB(problem), [&](const Problem& normal) {
    return std::make_shared<const Schedule>(scheduleOf(context, normal, isa, form));
  });
}

}  // namespace weftlt::cpu
