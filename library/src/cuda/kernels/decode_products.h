// One warp's share of the decode kernel: 32 rows times a few tokens, a stage at a time.
//
// A lane takes successive elements of a row, and the same ones of a token. That is not the order of
// k that mma expects, but it is the same on both sides, and a sum does not mind the order.
#pragma once

#include "cuda/estimates.h"
#include "cuda/kernels/decode_stage.h"
#include "cuda/kernels/scale_reader.h"

namespace weftlt::cuda::decode {

inline constexpr int kLaneRows = kWarpSlots / 8;

/// The one width for what is rare or slow to build: composed epilogues, and scales along K of
/// tokens that are widened. Batch invariance keeps to it too.
inline constexpr int kUsualTokens = 16;

/// Of a lane's row, within its warp's. In 4 bits a piece has four successive rows.
template <class Family>
WEFTLT_DEVICE int slotOfRow(int row) {
  return Family::kWeightBits == 4 ? kLaneRows * lineOfLane() + row : 8 * row + lineOfLane();
}

/// A lane's sums for four rows and for two tokens of each eight.
template <class Sum, int kTokens>
struct WarpSums {
  static constexpr int kTokenGroups = kTokens / kWarpTokens;

  /// Adds each word of the rows times the same word of a token.
  template <class A, class B, int kWords>
  WEFTLT_DEVICE void add(int group, const Pack<std::uint32_t, kWords> (&rows)[kLaneRows],
                         Pack<std::uint32_t, kWords> token) {
    WEFTLT_UNROLLED
    for (int i = 0; i < kWords; ++i) {
      const auto &top = rows[i % 2 * 2].at, &bottom = rows[i % 2 * 2 + 1].at;
      const int word = i / 2 * 2;
      mma<A, B>(at[group][i % 2], {{top[word], bottom[word], top[word + 1], bottom[word + 1]}},
                token.at[word], token.at[word + 1]);
    }
  }

  WEFTLT_DEVICE Sum& of(int row, int group, int token) {
    return at[group][row / 2][row % 2 * 2 + token];
  }

  template <class Visitor>
  WEFTLT_DEVICE void forEach(const Visitor& visit) {
    WEFTLT_UNROLLED
    for (int i = 0; i < kTokenGroups * kLaneRows * 2; ++i)
      visit(i / 2 % kLaneRows, i / (2 * kLaneRows), i % 2);
  }

  Sum at[kTokenGroups][kLaneRows / 2][4] = {};
};

struct ScaleSources {
  explicit ScaleSources(const Problem& problem)
      : weight(scalesOfWeight(problem), problem.k()), tokens(problem.tokenScales, problem.k()) {}

  ScaleSource weight;
  ScaleSource tokens;
};

/// For operands that need no widening and no scales along K.
template <class Family, int kTokens>
class DirectProduct {
 public:
  template <int kSlots>
  WEFTLT_DEVICE DirectProduct(const Problem& problem, const ScaleSources& /*sources*/,
                              const Tile<kSlots>& /*tile*/, int /*firstSlot*/, int /*firstStep*/,
                              Stage<Family>& own, const Stage<Family>& teamsFirst)
      : problem_(problem),
        weights_(own.weight(laneInLine(), lineOfLane())),
        tokens_(teamsFirst.tokens[0][laneIndex()]) {}

  /// Of the stages that lie so many bytes after the first.
  WEFTLT_DEVICE void add(std::uint32_t stage, int /*nextStep*/) {
    Piece rows[kLaneRows];
    WEFTLT_UNROLLED
    for (int row = 0; row < kLaneRows; ++row) rows[row] = weights_[stage + 8 * row * sizeof(Piece)];
    Family::visitTypes(problem_, [&]<class A, class B>(A, B) {
      WEFTLT_UNROLLED
      for (int group = 0; group < kTokens / kWarpTokens; ++group)
        sums.template add<A, B>(group, rows, tokens_[stage + group * sizeof(Stage<Family>)]);
    });
  }

  WarpSums<typename Family::Sum, kTokens> sums;

 private:
  const Problem& problem_;
  KeptPlace<Piece> weights_;
  KeptPlace<Piece> tokens_;
};

/// For a quantised weight. Each least group of K is summed by itself, and then scaled. The four
/// lanes of a line fetch the scales of one group each, a step ahead, and pass them to one another.
template <class Family, int kTokens>
class ScaledProduct {
  using Sums = WarpSums<float, kTokens>;
  static constexpr int kGroups = kStepDepth<Family> / kLeastGroup;
  /// As many as the registers allow.
  static constexpr int kGroupsAtOnce = kTokens == 8 ? kGroups : kTokens == 64 ? 1 : 2;
  static constexpr int kLaneTokens = Sums::kTokenGroups;
  static constexpr int kRowBytes = Stage<Family>::kRowBytes;

 public:
  template <int kSlots>
  WEFTLT_DEVICE ScaledProduct(const Problem& problem, const ScaleSources& sources,
                              const Tile<kSlots>& tile, int firstSlot, int firstStep,
                              Stage<Family>& own, const Stage<Family>& teamsFirst)
      : problem_(problem),
        weights_(firstCodes(own, problem.weight.type)),
        tokens_(firstOfTokens(teamsFirst)),
        ownK_(kept(laneInLine() % kGroups * kLeastGroup)),
        rowReader_(sources.weight, tile.batch,
                   [&](int row) { return tile.rows.row(firstSlot + slotOfRow<Family>(row)); }),
        tokenReader_(sources.tokens, tile.batch, [&](int i) {
          return lesser(tile.tokens.begin + i * kWarpTokens + lineOfLane(), tile.tokens.end - 1);
        }) {
    fetchScales(firstStep);
  }

  WEFTLT_DEVICE void add(std::uint32_t stage, int nextStep) {
    StepScales scales{rowReader_.scalesOf(fetchedRows_), {}, 0};
    if (Family::kWeightBits == 4 && problem_.weight.type == WEFTLT_R_4U)
      scales.zeros = rowReader_.zerosOf(fetchedRows_);
    if (scalesTokens()) scales.tokens = tokenReader_.scalesOf(fetchedTokens_);
    fetchScales(nextStep);

    Family::visitTypes(problem_, [&]<class A, class B>(A, B) {
      const auto addWidened = [&]<DataType kType>(CodeType<kType>) {
        widenAndAdd<A, kType>(stage, scales);
      };
      if constexpr (!Family::kWidens) {
        addAsTheyAre<A, B>(stage, scales);
      } else if constexpr (Family::kWeightBits == 4) {
        visitNibbleType(problem_.weight.type, addWidened);
      } else {
        visitByteType(problem_.weight.type, addWidened);
      }
    });
  }

  Sums sums;

 private:
  struct StepScales {
    Pack<float, kLaneRows> rows;
    Pack<float, kLaneTokens> tokens;
    std::uint32_t zeros;
  };

  WEFTLT_DEVICE bool scalesTokens() const {
    return (!Family::kWidens || kTokens == kUsualTokens) && problem_.tokenScales.present;
  }

  WEFTLT_DEVICE void fetchScales(int step) {
    const unsigned k = step * kStepDepth<Family> + ownK_;
    rowReader_.fetch(k, fetchedRows_);
    if (scalesTokens()) tokenReader_.fetch(k, fetchedTokens_);
  }

  WEFTLT_DEVICE static const Octet& halfOf(const Piece& piece, int half) {
    return reinterpret_cast<const Octet*>(&piece)[half];
  }

  /// In NVFP4 two lanes share two words, whose low halves have the first eight of 16 codes.
  WEFTLT_DEVICE static const Octet& firstCodes(Stage<Family>& stage, DataType type) {
    const int lane = laneInLine();
    if (Family::kWeightBits == 8) return halfOf(stage.weight(lane / 2, lineOfLane()), lane % 2);
    const int word = type == WEFTLT_R_NVFP4 ? lane / 2 * 2 : lane;
    return halfOf(stage.weight(0, lineOfLane() / 4 * 16 + word * 4 + lineOfLane() % 4), 0);
  }

  WEFTLT_DEVICE static const Octet& firstOfTokens(const Stage<Family>& stage) {
    return Family::kWidens ? halfOf(stage.tokens[0][laneIndex()], 0)
                           : halfOf(stage.tokens[0][4 * lineOfLane()], laneInLine());
  }

  /// The lane's eight codes of each row, in one group.
  template <DataType kType>
  WEFTLT_DEVICE void readCodes(std::uint32_t stage, int group, Octet (&codes)[kLaneRows]) const {
    const auto words = [&](int word) {
      return reinterpret_cast<const Piece&>(
          weights_[stage + group * kRowBytes + 4 * word * sizeof(Piece)]);
    };
    WEFTLT_UNROLLED
    for (int row = 0; row < kLaneRows; ++row) {
      if constexpr (kType == WEFTLT_R_NVFP4) {
        codes[row] = {
            {words(0).at[row] >> laneIndex() % 2 * 4, words(1).at[row] >> laneIndex() % 2 * 4}};
      } else if constexpr (isNibble(kType)) {
        codes[row] = spreadNibbles(words(0).at[row]);
      } else {
        codes[row] = weights_[stage + 2 * group * kRowBytes + 8 * row * sizeof(Piece)];
      }
    }
  }

  template <class A, class B>
  WEFTLT_DEVICE void addAsTheyAre(std::uint32_t stage, const StepScales& scales) {
    WEFTLT_UNROLLED_BY(kGroupsAtOnce)
    for (int group = 0; group < kGroups; ++group) {
      Octet rows[kLaneRows];
      readCodes<WEFTLT_R_8F_E4M3>(stage, group, rows);
      Sums products;
      WEFTLT_UNROLLED
      for (int i = 0; i < Sums::kTokenGroups; ++i)
        products.template add<A, B>(
            i, rows, tokens_[stage + i * sizeof(Stage<Family>) + group * kLeastGroup]);
      addScaled(products, scales, group);
    }
  }

  template <class T, DataType kType>
  WEFTLT_DEVICE void widenAndAdd(std::uint32_t stage, const StepScales& scales) {
    constexpr bool kNvfp4 = kType == WEFTLT_R_NVFP4;
    std::uint32_t multipliers[kLaneRows] = {};
    WEFTLT_UNROLLED
    for (int row = 0; kNvfp4 && row < kLaneRows; ++row)
      multipliers[row] = Widener<T>::nvfp4Multipliers(bitCast<std::uint32_t>(scales.rows.at[row]) >>
                                                      laneIndex() % 2 * 16);

    WEFTLT_UNROLLED_BY(kGroupsAtOnce)
    for (int group = 0; group < kGroups; ++group) {
      Octet codes[kLaneRows];
      readCodes<kType>(stage, group, codes);
      const std::uint32_t zeros = kType == WEFTLT_R_4U ? shuffle<4>(scales.zeros, group) : 0;
      Piece rows[kLaneRows];
      WEFTLT_UNROLLED
      for (int row = 0; row < kLaneRows; ++row) {
        const std::uint32_t modifier =
            kNvfp4 ? Widener<T>::nvfp4Scale(shuffle<4>(multipliers[row], group), laneInLine() / 2)
                   : Widener<T>::zeroPoint(zeros, row);
        rows[row] = Widener<T>::template widen<kType>(codes[row], {{modifier, modifier}});
      }
      Sums products;
      WEFTLT_UNROLLED
      for (int i = 0; i < Sums::kTokenGroups; ++i)
        products.template add<T, T>(
            i, rows,
            reinterpret_cast<const Piece&>(
                tokens_[stage + i * sizeof(Stage<Family>) + group * kRowBytes]));
      if constexpr (kNvfp4) {
        addTimes(products, {{kNvfp4Shortfall, kNvfp4Shortfall, kNvfp4Shortfall, kNvfp4Shortfall}});
      } else {
        addScaled(products, scales, group);
      }
    }
  }

  WEFTLT_DEVICE void addScaled(Sums& products, const StepScales& scales, int group) {
    Pack<float, kLaneRows> ofRows;
    WEFTLT_UNROLLED
    for (int row = 0; row < kLaneRows; ++row)
      ofRows.at[row] = shuffle<4>(scales.rows.at[row], group);
    if (scalesTokens()) {
      WEFTLT_UNROLLED
      for (int i = 0; i < 2 * Sums::kTokenGroups; ++i) {
        const float scale =
            shuffle(scales.tokens.at[i / 2], 4 * (2 * laneInLine() + i % 2) + group);
        WEFTLT_UNROLLED
        for (int row = 0; row < kLaneRows; ++row) products.of(row, i / 2, i % 2) *= scale;
      }
    }
    addTimes(products, ofRows);
  }

  WEFTLT_DEVICE void addTimes(Sums& products, const Pack<float, kLaneRows>& ofRows) {
    sums.forEach([&](int row, int group, int token) {
      float& sum = sums.of(row, group, token);
      sum = std::fma(products.of(row, group, token), ofRows.at[row], sum);
    });
  }

  const Problem& problem_;
  KeptPlace<Octet> weights_;
  KeptPlace<Octet> tokens_;
  unsigned ownK_;
  ScaleReader<kLaneRows> rowReader_;
  ScaleReader<kLaneTokens> tokenReader_;
  typename ScaleReader<kLaneRows>::Fetched fetchedRows_;
  typename ScaleReader<kLaneTokens>::Fetched fetchedTokens_;
};

template <class Family, int kTokens>
using Product = std::conditional_t<Family::kScales, ScaledProduct<Family, kTokens>,
                                   DirectProduct<Family, kTokens>>;

}  // namespace weftlt::cuda::decode
