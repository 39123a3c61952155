// Which operand an instruction set uses for a problem.
#include "cpu/kernels/block_loop.h"
#include "cpu/kernels/decode.h"
#include "cpu/kernels/operands.h"
#include "cpu/kernels/prefill.h"

namespace weftlt::cpu::WEFTLT_ISA {
namespace {

template <class Operand, class DecodeOperand = Operand>
Routine routineWith(Form form, const Problem& problem) {
  return form == Form::decode ? BlockLoop<Decode<DecodeOperand>>::routine(problem.weight.type)
                              : BlockLoop<Prefill<Operand>>::routine(problem.weight.type);
}

template <template <bool> class Operand>
Routine nibbleRoutine(Form form, const Problem& problem) {
  return problem.weightScales.zeros != nullptr ? routineWith<Operand<true>>(form, problem)
                                               : routineWith<Operand<false>>(form, problem);
}

}  // namespace

Routine routine(Form form, const Problem& problem) {
  const DataType weight = problem.weight.type;
#if defined(WEFTLT_BYTE_DOTS)
  if (!multipliesIntegers(problem)) return {};
  if (isNibble(weight)) return nibbleRoutine<NibblesAsBytes>(form, problem);
  const bool unsignedTokens = problem.tokens.type == WEFTLT_R_8U;
#ifdef WEFTLT_NEON
  return unsignedTokens ? Routine{} : routineWith<AsStored<ByteDots<0>>>(form, problem);
#else
  return unsignedTokens ? routineWith<Unscaled<UnsignedTokenDots>>(form, problem)
                        : routineWith<Int8AsUnsigned>(form, problem);
#endif
#elif defined(WEFTLT_BF16_PAIRS)
  const bool tokensFit = problem.tokens.type == WEFTLT_R_16BF || isQuantised(problem.tokens.type);
  if (!tokensFit || problem.integerSums) return {};
  if (weight == WEFTLT_R_16BF) return routineWith<Unscaled<BFloat16Dots>>(form, problem);
#ifdef WEFTLT_NEON
  return {};  // the tables of the narrower types do not fit a vector
#else
  if (weight == WEFTLT_R_8I) return routineWith<BytesAsBFloat16<true>>(form, problem);
  if (isFp8(weight)) return routineWith<BytesAsBFloat16<false>>(form, problem);
  return isNibble(weight) ? nibbleRoutine<NibblesAsBFloat16>(form, problem) : Routine{};
#endif
#else
  if (multipliesIntegers(problem)) {
    return isNibble(weight) ? nibbleRoutine<NibblesAsBytes>(form, problem)
                            : routineWith<Int8AsShorts>(form, problem);
  }
  if (isNibble(weight)) return nibbleRoutine<NibblesAsFloats>(form, problem);
  if (isFp8(weight)) return routineWith<Fp8AsFloats>(form, problem);
  switch (weight) {
    case WEFTLT_R_8I: return routineWith<Int8AsFloats>(form, problem);
    case WEFTLT_R_16F: return routineWith<HalfAsFloats, HalfAsCrossedFloats>(form, problem);
    case WEFTLT_R_16BF: return routineWith<BFloat16AsFloats>(form, problem);
    case WEFTLT_R_64F: return routineWith<Unscaled<DoubleProducts>>(form, problem);
    default: return routineWith<Unscaled<FloatProducts>>(form, problem);
  }
#endif
}

}  // namespace weftlt::cpu::WEFTLT_ISA
