// The integer products of unpacked blocks with rounded tokens, for one chunk.
//
// A chunk is one or two *terms*. Each is a sum of integer products under one scale. Whatever the
// tile, a result goes through the same operations in the same order, so its bits do not depend on
// N.
#pragma once

#include "cpu/unpack/blocks.h"
#include "cpu/unpack/encode_tokens.h"

namespace weftlt::cpu::WEFTLT_ISA {

/// Without a dot product, x86 is a third faster if it sums a term in 16 bits and widens it once.
inline constexpr bool kSumsInShorts = kVectorBytes > kPieceBytes && !kHasByteDots;

#ifdef WEFTLT_NEON
inline constexpr bool kDotsAreSigned = true;
#else
inline constexpr bool kDotsAreSigned = false;
#endif

/// How codes enter the products.
enum class CodeUse : std::uint8_t {
  fromZero,     // as they are
  offset,       // the sums start at minus the offset times the token's sum
  recentred,    // from zero, but under an offset that the base makes up for, so that the sums fit
  signedBytes,  // less 128
  shorts        // as `offset`, but widened, since even one pair of products would not fit
};

template <class Format>
constexpr CodeUse codeUseOf() {
  constexpr int kReach = greater(Format::kOffset, Format::kLargestCode - Format::kOffset);
  // Each 16-bit lane takes half of a group's products.
  constexpr bool kFits = !kSumsInShorts || kReach * 127 * Format::kGroupLength / 2 <= INT16_MAX;
  if (Format::kLargestCode > 127 && (kSumsInShorts || kDotsAreSigned))
    return kSumsInShorts ? CodeUse::shorts : CodeUse::signedBytes;
  return Format::kOffset != 0 ? CodeUse::offset : kFits ? CodeUse::fromZero : CodeUse::recentred;
}

/// All that the products depend on, so that formats which agree in it share their loops.
template <int kGroupLength, bool kHasBase, CodeUse kUse>
struct Terms {
  static constexpr int kCount = kChunkDepth / kGroupLength;
  static constexpr int kWords = kGroupLength / 4;
  static constexpr int kCentre = 16;  // of recentred codes, which have five bits
  static constexpr bool kWidens = kUse == CodeUse::shorts;
  static constexpr bool kInShorts = kSumsInShorts && !kWidens;

  /// One token in one chunk.
  struct Record {
    /// If widened, each four take two words: the first and the third, and then the others.
    std::uint32_t codes[kWidens ? 2 * kChunkWords : kChunkWords];
    float scale;
    std::uint32_t starts[2];  // of each term's sums
    float sums[2];            // of each term's values, for the base
  };

  /// What the codes are too large by.
  WEFTLT_INLINE static constexpr int offset(int ofFormat) {
    if (kUse == CodeUse::recentred) return kCentre;
    return kUse == CodeUse::offset || kWidens ? ofFormat : 0;
  }

  /// totals[token * kVectors + vector] += chunks[vector] * records[token]
  template <Index kTokens, Index kVectors>
  WEFTLT_INLINE static void add(const UnpackedChunk* chunks, const Record* records,
                                Floats* totals) {
    WEFTLT_UNROLL
    for (int term = 0; term < kCount; ++term) {
      Words sums[kTokens * kVectors];
      sumTerm<kTokens, kVectors>(chunks, records, term, sums);
      WEFTLT_UNROLL
      for (Index vector = 0; vector < kVectors; ++vector) {
        const Floats scale = chunks[vector].scales[term];
        Floats base{};
        if constexpr (kHasBase) base = chunks[vector].bases[term];
        if (kUse == CodeUse::recentred) base = multiplyAdd(scale, broadcast<float>(kCentre), base);
        WEFTLT_UNROLL
        for (Index token = 0; token < kTokens; ++token) {
          const Index i = token * kVectors + vector;
          const Words whole = kInShorts ? addHalfWords(sums[i]) : sums[i];
          const Floats value = VectorBlock::real(whole) * records[token].scale;
          totals[i] = addProducts(bitCast<Words>(value), bitCast<Words>(scale), totals[i]);
          if constexpr (kHasBase) {
            const Floats sum = broadcast(records[token].sums[term]);
            totals[i] = addProducts(bitCast<Words>(sum), bitCast<Words>(base), totals[i]);
          }
        }
      }
    }
  }

 private:
  WEFTLT_INLINE static Words codesOf(const UnpackedChunk& chunk, Index word) {
    return kUse == CodeUse::signedBytes ? chunk.codes[word] ^ 0x80808080U : chunk.codes[word];
  }

  template <Index kTokens, Index kVectors>
  WEFTLT_INLINE static void sumSquares(const UnpackedChunk* chunks, const Record* records,
                                       int first, Words* sums) {
    Squares<Words, kTokens, kVectors> squares(sums);
    WEFTLT_UNROLL
    for (int word = first; word < first + kWords; word += 2) {
      squares.add([&](Index vector, Index half)
                      WEFTLT_INLINE_LAMBDA { return codesOf(chunks[vector], word + half); },
                  [&](Index token) WEFTLT_INLINE_LAMBDA { return records[token].codes + word; });
    }
  }

  template <Index kTokens, Index kVectors>
  WEFTLT_INLINE static void sumTerm(const UnpackedChunk* chunks, const Record* records, int term,
                                    Words* sums) {
    const bool hasStart = offset(128) != 0;
    constexpr int kSteps = kWidens ? 2 : 1;  // for each word of codes
    const int first = term * kWords * kSteps;
    WEFTLT_UNROLL
    for (Index i = 0; i < kTokens * kVectors; ++i)
      sums[i] = hasStart ? broadcast(records[i / kVectors].starts[term]) : Words{};
    if constexpr (kHasSquares) return sumSquares<kTokens, kVectors>(chunks, records, first, sums);
    WEFTLT_UNROLL
    for (int step = first; step < first + kWords * kSteps; ++step) {
      WEFTLT_UNROLL
      for (Index i = 0; i < kTokens * kVectors; ++i) {
        const Words codes = codesOf(chunks[i % kVectors], step / kSteps);
        const Words token = broadcast(records[i / kVectors].codes[step]);
        if constexpr (kWidens) {
          const auto pairs = bitCast<HalfWords>(codes);
          sums[i] =
              dotShorts(bitCast<Words>(step % 2 == 0 ? pairs & 255 : pairs >> 8), token, sums[i]);
        } else if constexpr (kInShorts) {
          const Words pairs = dotPairsOfBytes(codes, token);
          sums[i] = step == first && !hasStart ? pairs : addToHalfWords(pairs, sums[i]);
        } else {
          sums[i] = dotBytes(codes, token, sums[i]);
        }
      }
    }
  }
};

template <class Format>
using TermsOf = Terms<Format::kGroupLength, Format::kHasBase, codeUseOf<Format>()>;

/// The second pair of each word's bytes is summed in the high half of a lane.
constexpr std::size_t shiftOfPair(std::size_t lane) { return lane / 2 % 2 * 16; }

constexpr std::size_t middlesExchanged(std::size_t lane) {
  return lane % 4 == 1 || lane % 4 == 2 ? lane ^ 3 : lane;
}

/// See Microkernel::roundTokens.
template <class ChunkTerms, int kOffset>
void roundTokens(const float* values, Index chunks, std::byte* records, Index stride) {
  for (; chunks > 0; --chunks, values += kChunkDepth, records += stride) {
    auto& record = *reinterpret_cast<typename ChunkTerms::Record*>(records);
    const TokenRounding rounding(largestMagnitude(values, kChunkDepth) / 127);
    record.scale = rounding.scale;
    Words groupSums[2] = {};
    WEFTLT_UNROLL
    for (int at = 0; at < kChunkDepth; at += kLanes<float>) {
      const Words whole = rounding(load<Floats>(values + at));
      if constexpr (ChunkTerms::kWidens) {
        const auto shorts = __builtin_convertvector(whole, Shorts);
        store(record.codes + at / 2, shuffle<kLanes<float>, middlesExchanged>(shorts, shorts));
      } else {
        store(record.codes + at / 4, lowBytes(whole));
      }
      groupSums[at / 4 / ChunkTerms::kWords] += whole << tabulate<Words, shiftOfPair>();
    }
    WEFTLT_UNROLL
    for (int term = 0; term < ChunkTerms::kCount; ++term) {
      const auto both = static_cast<std::int32_t>(
          foldLanes(groupSums[term], [](Words a, Words b) { return a + b; }));
      const std::int32_t low = static_cast<std::int16_t>(both);
      const std::int32_t high = static_cast<std::int16_t>((both >> 16) + (low < 0 ? 1 : 0));
      const auto start = [&](std::int32_t sum) {
        return static_cast<std::uint32_t>(-ChunkTerms::offset(kOffset) * sum);
      };
      record.starts[term] =
          ChunkTerms::kInShorts ? (start(low) & 0xFFFF) | start(high) << 16 : start(low + high);
      record.sums[term] = rounding.scale * static_cast<float>(low + high);
    }
  }
}

}  // namespace weftlt::cpu::WEFTLT_ISA
