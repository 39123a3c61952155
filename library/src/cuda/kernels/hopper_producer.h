// The Hopper kernel's third warpgroup, which fills the ring. Its first warp has the copy engine
// bring the operands, and the others fetch scales.
#pragma once

#include "cuda/kernels/hopper_ring.h"
#include "cuda/kernels/widening.h"
#include "cuda/tensor_maps.h"

namespace weftlt::cuda::hopper {

/// They take the steps by turns, since one would not keep up.
inline constexpr int kScaleWarps = 3;

/// The two blocks of a cluster have the same tokens, and each copies half of them to both.
template <class Family, int kTokens, class AnyProblem>
WEFTLT_DEVICE void produce(const Parameters<kTokens, AnyProblem>& parameters,
                           Shared<Family, kTokens>& shared) {
  constexpr int kStages = Shared<Family, kTokens>::kStages;
  const Problem& problem = parameters.problem;
  const bool paired = parameters.tiling.isPaired();
  const int firstLine = paired ? blockIndex() % 2 * (kTokens / 2) : 0;
  const int stageBytes = kTokens * kLineBytes + kPanels * parameters.panelBytes;
  const int panelWords = parameters.panelBytes / kWeightMapWordBytes;

  Turn<kStages> turn;
  forEachWork(parameters, [&](const Work& work) {
    const auto batchOf = [&](const Matrix& matrix) {
      return matrix.batchStride != 0 ? static_cast<int>(work.tile.batch) : 0;
    };
    const auto panel = static_cast<int>(work.tile.rows.first / kPanelRows);
    const int token = static_cast<int>(work.tile.tokens.begin) + firstLine;
    const int weightBatch = batchOf(problem.weight);
    const int tokenBatch = batchOf(problem.tokens);
    WEFTLT_ROLLED
    for (int step = work.firstStep; step < work.endStep; ++step, turn.advance()) {
      auto& stage = shared.stages[turn.stage];
      std::uint64_t* filled = &shared.filled[turn.stage];
      waitForPhase(&shared.emptied[turn.stage], turn.parity ^ 1);
      if (!electOne()) continue;
      arriveExpecting(filled, stageBytes);
      copyBox(stage.panels, &parameters.weightMap, {{step * panelWords, 0, panel, weightBatch}},
              filled);
      const Corner tokens{{step * kLineBytes, token, tokenBatch, 0}};
      paired ? copyBoxToBoth(&stage.tokens[firstLine * kLineBytes], &parameters.tokenMap, tokens,
                             filled)
             : copyBox(stage.tokens, &parameters.tokenMap, tokens, filled);
    }
  });

  // The block must outlast the other's arrivals at its barriers.
  WEFTLT_ROLLED
  for (int i = 0; paired && i < kStages; ++i, turn.advance())
    waitForPhase(&shared.emptied[turn.stage], turn.parity ^ 1);
}

/// A lane fetches for every 32nd row and token.
template <int kTokens>
class ScaleFetcher {
  static constexpr int kRows = kSlots / kWarpSize;
  static constexpr int kLaneTokens = ceilDiv(kTokens, kWarpSize);

 public:
  template <class Parameters>
  WEFTLT_DEVICE ScaleFetcher(const Parameters& parameters, const Tile<kSlots>& tile)
      : problem_(parameters.problem),
        rows_(parameters.weightScales, tile.batch, [&](int i) { return tile.rows.row(lineAt(i)); }),
        tokens_(parameters.tokenScales, tile.batch,
                [&](int i) { return lesser(tile.tokens.begin + lineAt(i), tile.tokens.end - 1); }) {
  }

  /// Calls `awaitRoom()` while the loads are in flight.
  template <class Wait>
  WEFTLT_DEVICE void fill(Fp8Scales<kTokens>& staged, int step, const Wait& awaitRoom) const {
    typename ScaleReader<kRows>::Fetched ofRows;
    typename ScaleReader<kLaneTokens>::Fetched ofTokens;
    rows_.fetch(step * kStepDepth<Fp8>, ofRows);
    tokens_.fetch(step * kStepDepth<Fp8>, ofTokens);
    awaitRoom();
    store(rows_.scalesOf(ofRows), staged.rows);
    store(tokens_.scalesOf(ofTokens), staged.tokens);
  }

  template <class Wait>
  WEFTLT_DEVICE void fill(WidenedScales& staged, int step, const Wait& awaitRoom) const {
    typename ScaleReader<kRows>::Fetched fetched[2];
    WEFTLT_UNROLLED
    for (int group = 0; group < 2; ++group)
      rows_.fetch(step * kStepDepth<Widened> + group * kLeastGroup, fetched[group]);
    awaitRoom();
    Widened::visitTypes(problem_, [&]<class T>(T, T) {
      WEFTLT_UNROLLED
      for (int group = 0; group < 2; ++group) {
        Pack<float, kRows> scales = rows_.scalesOf(fetched[group]);
        Pack<std::uint32_t, kRows> modifiers;
        WEFTLT_UNROLLED
        for (int i = 0; i < kRows; ++i) {
          modifiers.at[i] = Widener<T>::zeroPoint(rows_.zerosOf(fetched[group]), i);
          if (problem_.weight.type != WEFTLT_R_NVFP4) continue;
          modifiers.at[i] = Widener<T>::nvfp4Multipliers(fetched[group].scales[i] >> 16 * group);
          scales.at[i] = kNvfp4Shortfall;
        }
        store(scales, staged.rows[group]);
        store(modifiers, staged.modifiers[group]);
      }
    });
  }

 private:
  WEFTLT_DEVICE static int lineAt(int i) { return i * kWarpSize + laneIndex(); }

  template <class T, int kCount>
  WEFTLT_DEVICE static void store(const Pack<T, kCount>& values, T* lines) {
    WEFTLT_UNROLLED
    for (int i = 0; i < kCount; ++i) lines[lineAt(i)] = values.at[i];
  }

  const Problem& problem_;
  ScaleReader<kRows> rows_;
  ScaleReader<kLaneTokens> tokens_;
};

template <class Family, int kTokens, class AnyProblem>
WEFTLT_DEVICE void produceScales(const Parameters<kTokens, AnyProblem>& parameters,
                                 Shared<Family, kTokens>& shared, int warp) {
  Turn<Shared<Family, kTokens>::kStages> turn;
  int whose = 0;
  forEachWork(parameters, [&](const Work& work) {
    const ScaleFetcher<kTokens> fetcher(parameters, work.tile);
    WEFTLT_ROLLED
    for (int step = work.firstStep; step < work.endStep;
         ++step, turn.advance(), whose = (whose + 1) % kScaleWarps) {
      if (whose != warp) continue;
      fetcher.fill(shared.scales[turn.stage], step,
                   [&] { waitForPhase(&shared.emptied[turn.stage], turn.parity ^ 1); });
      syncWarp();
      if (laneIndex() == 0) arrive(&shared.filled[turn.stage]);
    }
  });
}

}  // namespace weftlt::cuda::hopper
