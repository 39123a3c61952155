// The microkernels for weights of plain elements, and which of all microkernels suits a problem.
#include "cpu/unpack/elements.h"

#include "cpu/micro/blocks.h"
#include "cpu/micro/decode_lossless.h"
#include "cpu/micro/prefill.h"
#include "cpu/micro/streams.h"

namespace weftlt::cpu::WEFTLT_ISA {
namespace {

template <class KernelForm>
constexpr TileKernel describeForm() {
  using Unpacker = typename KernelForm::Unpacker;
  using Arithmetic = typename Unpacker::Arithmetic;
  // Staging loads, transposes and stores each step.
  constexpr Index kStageOps = KernelForm::kStagedBytes > 0 ? 4 * Unpacker::kSteps : 0;
  TileKernel kernel{{.run = runTask,
                     .stripRows = KernelForm::kStripRows,
                     .tileTokens = kTileTokens,
                     .streamedTokens = KernelForm::streamedTokens(),
                     .stagedBytes = KernelForm::kStagedBytes,
                     .sumBytes = KernelForm::kSumBytes,
                     .coding = Arithmetic::kCoding,
                     .tokenType = Arithmetic::kTokenType,
                     .tokenBytes = Unpacker::kSteps * kPieceBytes,
                     .unpackOps = Unpacker::kUnpackOps,
                     .stageOps = kStageOps,
                     .productOps = Unpacker::kSteps * Arithmetic::kOps,
                     .unit = Unpacker::unit,
                     .readsLossless = requires { KernelForm::kReadsLossless; }},
                    KernelForm::kStage,
                    &kTilesOf<typename KernelForm::Loop>,
                    KernelForm::paces};
  if constexpr (KernelForm::kHasStreams) {
    kernel.streamedTokens = Streams<KernelForm>::kMostTokens;
    kernel.hasStreams = true;
    kernel.multiplyStreams = Streams<KernelForm>::multiply;
  }
  return kernel;
}

template <class Unpacker, class DecodeUnpacker = Unpacker>
const Microkernel* kernelWith([[maybe_unused]] Form form) {
  if constexpr (kHasDecode) {
    static constexpr TileKernel kDecode = describeForm<Decode<DecodeUnpacker>>();
    if (form == Form::decode) return &kDecode;
  }
  static constexpr TileKernel kPrefill = describeForm<Prefill<Unpacker>>();
  return &kPrefill;
}

template <class Unpacker>
const Microkernel* bfloat16Kernel(Form form, const Problem& problem) {
  static constexpr TileKernel kLossless = describeForm<LosslessDecode<Unpacker>>();
  // More leave it too few registers, and do better with an expanded copy. An expert has few tokens.
  const bool fewTokens = problem.n() <= kAccumulators / 4 || problem.groups.present();
  return form == Form::decode && isLossless(problem.weight.type) && fewTokens
             ? &kLossless
             : kernelWith<Unpacker>(form);
}

template <template <bool> class Unpacker>
const Microkernel* nibbleKernel(Form form, const Problem& problem) {
  return problem.weightScales.zeros != nullptr ? kernelWith<Unpacker<true>>(form)
                                               : kernelWith<Unpacker<false>>(form);
}

}  // namespace

#if defined(WEFTLT_BYTE_DOTS)

const Microkernel* microkernel(Form form, const Problem& problem) {
  if (!multipliesIntegers(problem) || (form == Form::decode && !kHasDecode)) return nullptr;
  if (isBlockType(problem.weight.type)) return blockKernel(form, problem);
  if (isNibble(problem.weight.type)) return nibbleKernel<NibblesAsBytes>(form, problem);
  const bool unsignedTokens = problem.tokens.type == WEFTLT_R_8U;
#ifdef WEFTLT_NEON
  return unsignedTokens ? nullptr : kernelWith<AsStored<ByteDots<0>>>(form);
#else
  return unsignedTokens ? kernelWith<Unscaled<UnsignedTokenDots>>(form)
                        : kernelWith<Int8AsUnsigned>(form);
#endif
}

#elif defined(WEFTLT_BF16_PAIRS)

const Microkernel* microkernel(Form form, const Problem& problem) {
  const DataType weight = expandedType(problem.weight.type);
  const bool tokensFit = problem.tokens.type == WEFTLT_R_16BF || isQuantised(problem.tokens.type);
  if (!tokensFit || problem.integerSums) return nullptr;
  if (weight == WEFTLT_R_16BF) return bfloat16Kernel<Unscaled<BFloat16Dots>>(form, problem);
#ifndef WEFTLT_NEON  // whose vectors cannot hold the tables of the narrower types
  if (weight == WEFTLT_R_8I) return kernelWith<BytesAsBFloat16<true>>(form);
  if (isFp8(weight)) return kernelWith<BytesAsBFloat16<false>>(form);
  if (isNibble(weight)) return nibbleKernel<NibblesAsBFloat16>(form, problem);
#endif
  return nullptr;
}

#else

constinit const TileFunctions kFloatOuterProducts = kTilesOf<OuterProduct<FloatProducts>>;

const Microkernel* microkernel(Form form, const Problem& problem) {
  const DataType weight = expandedType(problem.weight.type);
  if (isBlockType(weight)) return blockKernel(form, problem);
  if (multipliesIntegers(problem)) {
    return isNibble(weight) ? nibbleKernel<NibblesAsBytes>(form, problem)
                            : kernelWith<Int8AsShorts>(form);
  }
  if (isNibble(weight)) return nibbleKernel<NibblesAsFloats>(form, problem);
  if (isFp8(weight)) return kernelWith<Fp8AsFloats>(form);
  switch (weight) {
    case WEFTLT_R_8I: return kernelWith<Int8AsFloats>(form);
    case WEFTLT_R_16F: return kernelWith<HalfAsFloats<false>, HalfAsFloats<true>>(form);
    case WEFTLT_R_16BF: return bfloat16Kernel<BFloat16AsFloats>(form, problem);
    case WEFTLT_R_32F: return kernelWith<Unscaled<FloatProducts>>(form);
    case WEFTLT_R_64F: return kernelWith<Unscaled<DoubleProducts>>(form);
    default: return nullptr;
  }
}

#endif

}  // namespace weftlt::cpu::WEFTLT_ISA
