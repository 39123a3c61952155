// One warp's share of the decode kernel: 32 rows times a few tokens, fed straight from memory.
//
// A lane loads eight or sixteen successive elements of a row, and the same ones of a token. That is
// not the order of k that mma expects, but it is the same on both sides, and a sum does not mind
// the order.
#pragma once

#include "cuda/kernels/epilogue.h"
#include "cuda/kernels/families.h"
#include "cuda/kernels/widening.h"

namespace weftlt::cuda::decode {

inline constexpr int kSlots = 32;
inline constexpr int kWarps = 8;
inline constexpr int kRowGroups = kSlots / 8;

template <class Family>
struct Readers {
  explicit Readers(const Problem& problem)
      : tokens(problem.tokens), weightCodes(problem.weight), tokenCodes(problem.tokens) {}

  PieceReader<typename Family::Element> tokens;
  OctetReader weightCodes;
  OctetReader tokenCodes;
};

/// 16 rows, in two groups of eight, times eight tokens.
template <class T, class Sum>
WEFTLT_DEVICE void multiply(Sum (&sums)[4], Piece top, Piece bottom, Piece token) {
  mma<T>(sums, {{top.at[0], bottom.at[0], top.at[1], bottom.at[1]}}, token.at[0], token.at[1]);
  mma<T>(sums, {{top.at[2], bottom.at[2], top.at[3], bottom.at[3]}}, token.at[2], token.at[3]);
}

template <class Sum, int kTokens>
struct WarpSums {
  static constexpr int kTokenGroups = kTokens / 8;
  static constexpr int kFragments = kTokenGroups * kRowGroups / 2;

  WEFTLT_DEVICE static int line() { return threadIndex() % kWarpSize / 4; }
  WEFTLT_DEVICE static Index token(const Tile<kSlots>& tile, int index) {
    return lesser(tile.tokens.begin + index, tile.tokens.end - 1);
  }

  WEFTLT_DEVICE void storeTo(StagedSums<Sum, kSlots, kTokens>& staged) const {
    WEFTLT_UNROLLED
    for (int i = 0; i < kFragments; ++i) staged.storeFragment(at[i], i / 2 * 8, i % 2 * 16);
  }

  Sum at[kFragments][4] = {};
};

/// For operands that mma takes as they are.
template <class Family, int kTokens>
class DirectProduct {
  using Element = typename Family::Element;
  using Sums = WarpSums<typename Family::Sum, kTokens>;
  static constexpr int kLength = PieceReader<Element>::kLength;
  /// Steps whose loads are in flight together: as many as the registers of two blocks allow.
  static constexpr int kBatch = kTokens <= 8 ? 3 : kTokens <= 16 ? 2 : 1;

 public:
  /// The four chunks that K is padded to.
  static constexpr int kStepDepth = kChunksPerTile * kLength;

  WEFTLT_DEVICE DirectProduct(const Problem& problem, const Tile<kSlots>& tile,
                              const Readers<Family>& readers)
      : tokenReader_(readers.tokens), chunk_(threadIndex() % 4) {
    WEFTLT_UNROLLED
    for (int i = 0; i < kRowGroups; ++i)
      rows_[i] = problem.weight.element<Element>(tile.rows.row(8 * i + Sums::line()),
                                                 chunk_ * kLength, tile.batch);
    WEFTLT_UNROLLED
    for (int i = 0; i < Sums::kTokenGroups; ++i)
      tokens_[i] =
          problem.tokens.element<Element>(Sums::token(tile, 8 * i + Sums::line()), 0, tile.batch);
  }

  /// Adds every kWarps-th step from `step` on.
  template <class T>
  WEFTLT_DEVICE void accumulate(int step, int end, Sums& sums) const {
    for (; step + (kBatch - 1) * kWarps < end; step += kBatch * kWarps)
      accumulateSteps<T, kBatch>(step, sums);
    if constexpr (kBatch > 1) {
      WEFTLT_ROLLED
      for (; step < end; step += kWarps) accumulateSteps<T, 1>(step, sums);
    }
  }

 private:
  template <class T, int kSteps>
  WEFTLT_DEVICE void accumulateSteps(int first, Sums& sums) const {
    constexpr int kTokenGroups = Sums::kTokenGroups;
    Piece weights[kSteps][kRowGroups];
    Piece tokens[kSteps][kTokenGroups];
    WEFTLT_UNROLLED
    for (int i = 0; i < kSteps * kRowGroups; ++i) {
      const Index step = first + i / kRowGroups * kWarps;
      weights[i / kRowGroups][i % kRowGroups] =
          loadStreaming(rows_[i % kRowGroups] + step * kStepDepth * kPanelRows);
    }
    WEFTLT_UNROLLED
    for (int i = 0; i < kSteps * kTokenGroups; ++i) {
      const int step = first + i / kTokenGroups * kWarps;
      tokens[i / kTokenGroups][i % kTokenGroups] =
          tokenReader_.read(tokens_[i % kTokenGroups], step * kChunksPerTile + chunk_);
    }
    WEFTLT_UNROLLED
    for (int step = 0; step < kSteps; ++step) {
      WEFTLT_UNROLLED
      for (int i = 0; i < Sums::kFragments; ++i)
        multiply<T>(sums.at[i], weights[step][i % 2 * 2], weights[step][i % 2 * 2 + 1],
                    tokens[step][i / 2]);
    }
  }

  const PieceReader<Element>& tokenReader_;
  int chunk_;
  const Element* rows_[kRowGroups];
  const Element* tokens_[Sums::kTokenGroups];
};

/// For a quantised weight. A step loads the codes of four least groups at once, and then
/// widens, multiplies and scales each.
template <int kTokens>
class WideningProduct {
  using Sums = WarpSums<float, kTokens>;
  static constexpr int kGroups = 4;

 public:
  static constexpr int kStepDepth = kGroups * kLeastGroup;

  WEFTLT_DEVICE WideningProduct(const Problem& problem, const Tile<kSlots>& tile,
                                const Readers<Widened>& readers)
      : problem_(problem), tile_(tile), readers_(readers) {
    WEFTLT_UNROLLED
    for (int i = 0; i < kRowGroups; ++i) {
      const Index row = tile.rows.row(8 * i + Sums::line());
      rows_[i] = OctetReader::line(problem.weight, row, tile.batch);
      scaleLines_[i] = static_cast<int>(problem.weightScales.lineOffset(row, 0));
    }
    WEFTLT_UNROLLED
    for (int i = 0; i < Sums::kTokenGroups; ++i)
      tokens_[i] =
          OctetReader::line(problem.tokens, Sums::token(tile, 8 * i + Sums::line()), tile.batch);
  }

  template <class T>
  WEFTLT_DEVICE void accumulate(int step, int end, Sums& sums) const {
    const auto depth = static_cast<int>(lesser(problem_.k(), Index{end} * kStepDepth));
    WEFTLT_ROLLED
    for (int first = step * kStepDepth; first < depth; first += kWarps * kStepDepth) {
      Octet codes[kGroups][kRowGroups] = {};
      WEFTLT_UNROLLED
      for (int i = 0; i < kGroups * kRowGroups; ++i) {
        const int k = first + i / kRowGroups * kLeastGroup;
        if (k < depth)
          codes[i / kRowGroups][i % kRowGroups] =
              readers_.weightCodes.readAligned(rows_[i % kRowGroups], octetAt(k));
      }
      WEFTLT_UNROLLED
      for (int i = 0; i < kGroups; ++i) {
        const int k = first + i * kLeastGroup;
        if (k < depth) add<T>(k, codes[i], sums);
      }
    }
  }

 private:
  struct GroupScales {
    float scales[kRowGroups] = {1, 1, 1, 1};
    std::uint32_t zeros = 0;
  };

  WEFTLT_DEVICE static int octetAt(int k) { return k / kOctet + threadIndex() % 4; }

  /// There are no registers to load these ahead, but a step's lie in one or two cache lines.
  WEFTLT_DEVICE GroupScales scalesAt(int k) const {
    const Scales& scales = problem_.weightScales;
    GroupScales group;
    if (!scales.present) return group;
    const Index offset = scales.groupOffset(k) + tile_.batch * scales.batchStride;
    visitScale(scales.type, [&](auto type) {
      const auto* values = reinterpret_cast<const decltype(type)*>(scales.data) + offset;
      WEFTLT_UNROLLED
      for (int i = 0; i < kRowGroups; ++i) group.scales[i] = widenOnDevice(values[scaleLines_[i]]);
    });
    WEFTLT_UNROLLED
    for (int i = 0; i < kRowGroups; ++i)
      group.zeros |= scales.zero(scaleLines_[i] + offset) << 8 * i;
    return group;
  }

  template <class T>
  WEFTLT_DEVICE Piece token(int k, int tokenGroup) const {
    if (std::is_same_v<T, BFloat16> || problem_.tokens.type == WEFTLT_R_16F)
      return readers_.tokens.read(reinterpret_cast<const std::uint16_t*>(tokens_[tokenGroup]),
                                  octetAt(k));
    Piece pieces[1];
    widenOctets<T>(problem_.tokens.type,
                   {readers_.tokenCodes.read(tokens_[tokenGroup], octetAt(k))}, 0, pieces);
    return pieces[0];
  }

  template <class T>
  WEFTLT_DEVICE void add(int k, const Octet (&codes)[kRowGroups], Sums& sums) const {
    const GroupScales group = scalesAt(k);
    Piece weights[kRowGroups];
    widenOctets<T>(problem_.weight.type, codes, group.zeros, weights);
    WEFTLT_UNROLLED
    for (int tokens = 0; tokens < Sums::kTokenGroups; ++tokens) {
      const Piece piece = token<T>(k, tokens);
      float products[2][4] = {};
      multiply<T>(products[0], weights[0], weights[1], piece);
      multiply<T>(products[1], weights[2], weights[3], piece);
      if (problem_.tokenScales.present)
        scaleByTokens(k, 8 * tokens + threadIndex() % 4 * 2, products);
      WEFTLT_UNROLLED
      for (int i = 0; i < 8; ++i) {
        float& sum = sums.at[2 * tokens + i / 4][i % 4];
        sum = std::fma(products[i / 4][i % 4], group.scales[i / 2], sum);
      }
    }
  }

  WEFTLT_DEVICE void scaleByTokens(int k, int first, float (&products)[2][4]) const {
    const Scales& scales = problem_.tokenScales;
    const float even = scales.scale(scales.offset(Sums::token(tile_, first), k, tile_.batch));
    const float odd = scales.scale(scales.offset(Sums::token(tile_, first + 1), k, tile_.batch));
    WEFTLT_UNROLLED
    for (int i = 0; i < 8; ++i) products[i / 4][i % 4] *= i % 2 == 0 ? even : odd;
  }

  const Problem& problem_;
  const Tile<kSlots>& tile_;
  const Readers<Widened>& readers_;
  const std::uint8_t* rows_[kRowGroups];
  int scaleLines_[kRowGroups];
  const std::uint8_t* tokens_[Sums::kTokenGroups];
};

template <class Family, int kTokens>
using Product =
    std::conditional_t<Family::kWidens, WideningProduct<kTokens>, DirectProduct<Family, kTokens>>;

}  // namespace weftlt::cuda::decode
