// What the threads of the Hopper kernel share: its parameters, its ring of stages, and the order of
// a block's work.
//
// A stage has eight panels of the weight, unchanged. Eight rows of a chunk are a block of wgmma's
// unswizzled layout, but wgmma wants one stride from each eight rows to the next. So the first
// warpgroup takes the top halves of the panels, and the second the bottom, and a warp has two
// successive panels. Under a stacked gate those come from the two halves of the weight.
#pragma once

#include "cuda/kernels/epilogue.h"
#include "cuda/kernels/families.h"
#include "cuda/kernels/hardware_sm90.h"
#include "cuda/kernels/register_epilogue.h"
#include "cuda/kernels/scale_reader.h"
#include "cuda/kernels/split_k.h"

namespace weftlt::cuda::hopper {

inline constexpr int kPanels = 8;
inline constexpr int kSlots = kPanels * kPanelRows;
inline constexpr int kWarpgroupSize = 4 * kWarpSize;
inline constexpr int kConsumers = 2 * kWarpgroupSize;

/// Of each token in a stage.
inline constexpr int kLineBytes = 128;

template <class Family>
inline constexpr int kStepDepth = kLineBytes / sizeof(typename Family::Element);

/// Whether a kernel has the registers to sum each step by itself, and to add that in f32.
template <class Family, int kTokens>
inline constexpr bool kPromotes = Family::kScales && kTokens <= 128;

template <int kTokens, class AnyProblem>
struct Parameters {
  CUtensorMap weightMap;
  CUtensorMap tokenMap;
  AnyProblem problem;
  Tiling<kSlots, kTokens> tiling;
  ScaleSource weightScales;
  ScaleSource tokenScales;
  SplitK split;
  int steps;
  int panelBytes;  // in a stage
  bool hasScales;  // in its stages
  bool finishesInRegisters;
};

template <int kTokens>
struct Fp8Scales {
  float rows[kSlots];
  float tokens[greater(kTokens, kWarpSize)];
};

/// For each of a step's two least groups.
struct WidenedScales {
  float rows[2][kSlots];
  std::uint32_t modifiers[2][kSlots];  // or NVFP4's two multipliers
};

template <class Family, int kTokens>
struct Shared {
  struct Stage {
    std::byte tokens[kTokens * kLineBytes];
    std::byte panels[kSlots * kStepDepth<Family> * Family::kWeightBits / 8];
  };
  static constexpr int kStages = lesser((192 << 10) / sizeof(Stage), 8);

  Stage stages[kStages];
  union {
    StagedSums<float, kSlots, kRoundTokens> sums;
    StagedOutputs<kSlots, kRoundTokens> outputs[2];
  };
  std::conditional_t<Family::kWidens, WidenedScales, Fp8Scales<kTokens>> scales[kStages];
  std::uint64_t filled[kStages];
  std::uint64_t emptied[kStages];
  bool isLast;
};

/// A position in the ring.
template <int kStages>
struct Turn {
  int stage = 0;
  int parity = 0;

  WEFTLT_DEVICE void advance() {
    if (++stage < kStages) return;
    stage = 0;
    parity ^= 1;
  }
};

/// One part of K of one tile.
struct Work {
  Tile<kSlots> tile;
  unsigned index;
  unsigned part;
  int firstStep;
  int endStep;
};

/// Whole warps call it.
template <class Parameters, class Visitor>
WEFTLT_DEVICE void forEachWork(const Parameters& parameters, const Visitor& visit) {
  const auto& tiling = parameters.tiling;
  const SplitK& split = parameters.split;
  WEFTLT_ROLLED
  for (unsigned item = blockIndex(); item < tiling.count() * split.parts(); item += blockCount()) {
    const unsigned index = item / split.parts();
    const unsigned part = item % split.parts();
    const Work work{tiling.at(parameters.problem, index), index, part,
                    split.firstStep(part, parameters.steps),
                    split.firstStep(part + 1, parameters.steps)};
    if (work.tile.tokens.empty()) return;
    visit(work);
  }
}

}  // namespace weftlt::cuda::hopper
