// The Hopper kernel's two warpgroups that multiply, and then finish a tile while the ring fills
// with the next.
#pragma once

#include "cuda/kernels/hopper_ring.h"
#include "cuda/kernels/wgmma_descriptor.h"
#include "cuda/kernels/widening.h"
#include "layout/block_order.h"

namespace weftlt::cuda::hopper {

template <class Family, int kTokens, class AnyProblem>
class Consumer {
  using Sums = float[kTokens / 2];
  static constexpr int kWgmmaBytes = 32;  // of K
  static constexpr int kStepWgmmas = kLineBytes / kWgmmaBytes;

 public:
  WEFTLT_DEVICE Consumer(const Parameters<kTokens, AnyProblem>& parameters,
                         Shared<Family, kTokens>& shared)
      : parameters_(parameters), problem_(parameters.problem), shared_(shared) {}

  WEFTLT_DEVICE void run(const Work& work) {
    parameters_.split.begin(work.index);
    const int steps = work.endStep - work.firstStep;
    Family::visitTypes(problem_, [&]<class A, class B>(A, B) {
      if constexpr (Family::kWidens) {
        widenAndMultiply<A>(steps);
      } else if constexpr (kPromotes<Family, kTokens>) {
        multiplyAndPromote<A, B>(steps);
      } else {
        multiply<A, B>(steps);
      }
    });
    if (parameters_.split.parts() > 1 && !addParts(work)) return;
    if constexpr (std::is_same_v<AnyProblem, Problem>) {
      if (parameters_.finishesInRegisters) return finishInRegisters(work.tile);
    }
    finishInGeneral(work.tile);
  }

 private:
  // ---- Which rows a thread has ----

  WEFTLT_DEVICE static int firstPanel() {
    return static_cast<unsigned>(threadIndex()) % kWarpgroupSize / kWarpSize * 2;
  }
  /// From a shuffle, so that the compiler knows that the whole warp has the same.
  WEFTLT_DEVICE static int firstRowInPanel() {
    return shuffle(static_cast<unsigned>(threadIndex()) / kWarpgroupSize, 0) * 8;
  }
  /// Of the warp's first eight rows, and from there to its second.
  WEFTLT_DEVICE int firstSlot() const {
    return firstPanel() * (problem_.stacked() ? kPanelRows / 2 : kPanelRows) + rowInPanel_;
  }
  WEFTLT_DEVICE int slotStride() const { return problem_.stacked() ? kSlots / 2 : kPanelRows; }
  WEFTLT_DEVICE int ownSlot(int row) const {
    return firstSlot() + row * slotStride() + laneIndex() / 4;
  }

  // ---- Multiplying ----

  /// Keeps one group of wgmma in flight, and hands a stage back when the next has been issued.
  template <class A, class B>
  WEFTLT_DEVICE void multiply(int steps) {
    int previous = 0;
    int step = 0;
    pinRegisters(sums_);
    // ptxas would serialise the wgmma of a loop that might not run at all.
    WEFTLT_ROLLED
    do {
      issue<A, B>(sums_, step > 0);
      waitForWgmma<1>();
      if (step > 0) release(previous);
      previous = turn_.stage;
      turn_.advance();
    } while (++step < steps);
    waitForWgmma<0>();
    pinRegisters(sums_);
    release(previous);
  }

  /// While one warpgroup adds, the other has the tensor cores.
  template <class A, class B>
  WEFTLT_DEVICE void multiplyAndPromote(int steps) {
    Sums partial = {};
    clear();
    WEFTLT_ROLLED
    for (int step = 0; step < steps; ++step, turn_.advance()) {
      pinRegisters(partial);
      issue<A, B>(partial, false);
      waitForWgmma<0>();
      pinRegisters(partial);
      if (parameters_.hasScales) {
        const auto& scales = shared_.scales[turn_.stage];
        WEFTLT_UNROLLED
        for (int i = 0; i < kTokens / 2; ++i)
          partial[i] *= scales.tokens[i / 4 * 8 + laneIndex() % 4 * 2 + i % 2];
        addScaled(partial, scales.rows);
        release(turn_.stage);
      } else {
        release(turn_.stage);
        WEFTLT_UNROLLED
        for (int i = 0; i < kTokens / 2; ++i) sums_[i] += partial[i];
      }
    }
  }

  /// wgmma takes the weight from registers. A group of 64 or more needs scaling once in a step.
  template <class T>
  WEFTLT_DEVICE void widenAndMultiply(int steps) {
    const bool hasShortGroups = problem_.weightScales.groupDepth() < kStepDepth<Family>;
    Sums partial = {};
    clear();
    WEFTLT_ROLLED
    for (int step = 0; step < steps; ++step, turn_.advance()) {
      const std::uint32_t tokens = sharedAddress(awaitStage().tokens);
      Piece weights[kStepWgmmas];
      const auto widen = [&]<DataType kType>(CodeType<kType>) { widenStage<T, kType>(weights); };
      hasNibbleCodes(problem_.weight.type) ? visitNibbleType(problem_.weight.type, widen)
                                           : visitByteType(problem_.weight.type, widen);
      const auto add = [&](int first, int end) {
        WEFTLT_UNROLLED
        for (int i = first; i < end; ++i) pinRegisters(weights[i]);
        pinRegisters(partial);
        fenceWgmma();
        WEFTLT_UNROLLED
        for (int i = first; i < end; ++i)
          wgmma<T, T>(partial, weights[i], swizzledDescriptor(tokens + i * kWgmmaBytes), i > first);
        commitWgmma();
        waitForWgmma<0>();
        pinRegisters(partial);
        addScaled(partial, shared_.scales[turn_.stage].rows[first / 2]);
      };
      if (hasShortGroups) {
        add(0, kStepWgmmas / 2);
        add(kStepWgmmas / 2, kStepWgmmas);
      } else {
        add(0, kStepWgmmas);
      }
      release(turn_.stage);
    }
  }

  template <class T, DataType kType>
  WEFTLT_DEVICE void widenStage(Piece (&weights)[kStepWgmmas]) const {
    WEFTLT_UNROLLED
    for (int i = 0; i < 4; ++i) {
      const int group = i / 2;
      const int row = i % 2;
      const std::uint32_t modifier = shared_.scales[turn_.stage].modifiers[group][ownSlot(row)];
      const Octet modifiers =
          kType == WEFTLT_R_NVFP4
              ? Octet{{Widener<T>::nvfp4Scale(modifier, 0), Widener<T>::nvfp4Scale(modifier, 1)}}
              : Octet{{modifier, modifier}};
      const Piece pairs = Widener<T>::template widen<kType>(
          {{codesOf<kType>(row, 2 * group), codesOf<kType>(row, 2 * group + 1)}}, modifiers);
      WEFTLT_UNROLLED
      for (int pair = 0; pair < 4; ++pair)
        weights[2 * group + pair / 2].at[pair % 2 * 2 + row] = pairs.at[pair];
    }
  }

  /// The four codes that a lane gives to one wgmma: two of the first eight of K, and the same two
  /// of the second.
  template <DataType kType>
  WEFTLT_DEVICE std::uint32_t codesOf(int row, int index) const {
    constexpr int kWordBytes = sizeof(std::uint32_t);
    constexpr int kPanelBytes = kType == WEFTLT_R_NVFP4
                                    ? kPanelRows * blocks::NVFP4::kRow.bytes
                                    : byteCount(kType, kPanelRows * kStepDepth<Family>);
    const std::byte* panel =
        shared_.stages[turn_.stage].panels + (firstPanel() + row) * kPanelBytes;
    const auto wordAt = [&](int offset) {
      return *reinterpret_cast<const std::uint32_t*>(panel + offset);
    };
    const int line = rowInPanel_ + laneIndex() / 4;
    const auto wordOfRow = [&](int word) {
      return wordAt(static_cast<int>(swizzledFieldOffset(line, word * kWordBytes, kWordBytes)));
    };
    const int half = laneIndex() / 2 % 2;  // of eight values
    const std::uint32_t twoOfEach = laneIndex() % 2 == 0 ? 0x5410 : 0x7632;
    if constexpr (kType == WEFTLT_R_NVFP4) {
      const std::uint32_t word = wordOfRow(1 + 2 * index + half);
      return pickBytes(word, word >> 4, twoOfEach);
    } else if constexpr (isNibble(kType)) {
      return pickBytes(wordOfRow(2 * index), wordOfRow(2 * index + 1), twoOfEach) >> 4 * half;
    } else {
      const int first = index * kChunkBytes + line * kPieceBytes + half * kWordBytes;
      return pickBytes(wordAt(first), wordAt(first + kOctet), twoOfEach);
    }
  }

  WEFTLT_DEVICE void clear() {
    WEFTLT_UNROLLED
    for (float& sum : sums_) sum = 0;
  }

  WEFTLT_DEVICE void addScaled(const Sums& partial, const float* ofSlots) {
    const float scales[] = {ofSlots[ownSlot(0)], ofSlots[ownSlot(1)]};
    WEFTLT_UNROLLED
    for (int i = 0; i < kTokens / 2; ++i)
      sums_[i] = std::fma(partial[i], scales[i / 2 % 2], sums_[i]);
  }

  WEFTLT_DEVICE const auto& awaitStage() const {
    waitForPhase(&shared_.filled[turn_.stage], turn_.parity);
    syncWarp();
    return shared_.stages[turn_.stage];
  }

  template <class A, class B>
  WEFTLT_DEVICE void issue(Sums& sums, bool accumulate) {
    constexpr int kPanelBytes = kPanelRows * kLineBytes;
    const auto& stage = awaitStage();
    const std::uint32_t weights = sharedAddress(stage.panels) + rowInPanel_ * kPieceBytes;
    const std::uint32_t tokens = sharedAddress(stage.tokens);
    fenceWgmma();
    WEFTLT_UNROLLED
    for (int byte = 0; byte < kLineBytes; byte += kWgmmaBytes) {
      wgmma<A, B>(sums, blockedDescriptor(weights + byte * kPanelRows, kChunkBytes, kPanelBytes),
                  swizzledDescriptor(tokens + byte), accumulate || byte > 0);
    }
    commitWgmma();
  }

  /// Both blocks of a cluster write to each one's stage, so both must hear of it.
  WEFTLT_DEVICE void release(int stage) {
    syncWarp();  // all lanes have read it
    if (laneIndex() < (parameters_.tiling.isPaired() ? 2 : 1))
      arriveInBlock(&shared_.emptied[stage], laneIndex());
    syncWarp();
  }

  // ---- Finishing ----

  /// False if another block will finish the tile.
  WEFTLT_DEVICE bool addParts(const Work& work) {
    const SplitK& split = parameters_.split;
    const auto runsOf = [&](unsigned part) {
      return split.sumsOf<kSlots * kTokens>(work.index, part) + threadIndex();
    };
    Piece* own = runsOf(work.part);
    WEFTLT_UNROLLED
    for (int i = 0; i < kTokens / 2; i += kRun)
      own[i / kRun * kConsumers] =
          bitCast<Piece>(Run<float>{{sums_[i], sums_[i + 1], sums_[i + 2], sums_[i + 3]}});
    if (!split.isLast<kConsumers>(work.index, shared_.isLast)) return false;
    clear();
    WEFTLT_ROLLED
    for (unsigned part = 0; part < split.parts(); ++part) {
      const Piece* runs = runsOf(part);
      WEFTLT_UNROLLED
      for (int i = 0; i < kTokens / 2; i += kRun) {
        const auto run = bitCast<Run<float>>(loadFromL2(&runs[i / kRun * kConsumers]));
        WEFTLT_UNROLLED
        for (int j = 0; j < kRun; ++j) sums_[i + j] += run.at[j];
      }
    }
    return true;
  }

  /// The rounds take two buffers by turns, so one barrier in each is enough.
  WEFTLT_DEVICE void finishInRegisters(const Tile<kSlots>& tile) {
    const RegisterEpilogue<kSlots> epilogue(problem_, tile, ownSlot(0), ownSlot(1));
    auto& staged = shared_.outputs[0];
    OutputWriter<kSlots, kRoundTokens, kConsumers> writer(problem_.d, tile, staged);
    const KeptPlace<std::uint16_t> line(
        staged.at[laneIndex() / 16 * 8 + laneIndex() % 8]
                 [firstSlot() + laneIndex() / 8 % 2 * slotStride()]);
    const auto rounds = static_cast<int>(ceilDiv(tile.tokens.size(), kRoundTokens));
    WEFTLT_ROLLED
    for (int round = 0; round < rounds; ++round, buffer_ ^= 1) {
      const auto outputs =
          bitCast<Pack<Piece, 2>>(epilogue.finish(sums_, round, round * kRoundTokens));
      WEFTLT_UNROLLED
      for (int half = 0; half < 2; ++half)
        storeTransposed(&line[buffer_ * sizeof staged + half * sizeof staged / 2],
                        outputs.at[half]);
      syncTeam<kConsumers>();  // the round is whole
      writer.writeNext(buffer_);
    }
  }

  WEFTLT_DEVICE void finishInGeneral(const Tile<kSlots>& tile) {
    const Epilogue<float, AnyProblem> epilogue(problem_);
    WEFTLT_ROLLED
    for (int first = 0; first < tile.tokens.size(); first += kRoundTokens) {
      const RoundSums sums =
          takeRound(sums_, first / kRoundTokens, [](int /*i*/, float sum) { return sum; });
      syncTeam<kConsumers>();  // the last sums have been read
      WEFTLT_UNROLLED
      for (int token = 0; token < kRoundTokens; token += 8)
        shared_.sums.storeFragment(&sums.at[token / 2], token, firstSlot(), slotStride());
      syncTeam<kConsumers>();
      Tile<kSlots> part = tile;
      part.tokens = {tile.tokens.begin + first,
                     lesser(tile.tokens.begin + first + kRoundTokens, tile.tokens.end)};
      epilogue.template finish<kConsumers>(part, shared_.sums);
    }
  }

  const Parameters<kTokens, AnyProblem>& parameters_;
  const AnyProblem& problem_;
  Shared<Family, kTokens>& shared_;
  int rowInPanel_ = firstRowInPanel();
  int buffer_ = 0;
  Turn<Shared<Family, kTokens>::kStages> turn_;
  Sums sums_ = {};
};

}  // namespace weftlt::cuda::hopper
