// What the schedule, which is built once, knows of a microkernel, which is built for one
// instruction set and so needs that set's features.
#pragma once

#include "cpu/dispatch/task.h"
#include "cpu/machine/isa.h"

namespace weftlt::cpu {

/// An instruction set has up to one microkernel of each form for a problem. docs/design.md compares
/// them.
enum class Form : std::uint8_t { decode, prefill };

/// Two vectors of rows and one of a token leave AVX2 twelve registers for sums, which makes six
/// tokens. With twice the registers, a tile has twice the rows.
inline constexpr Index kTileTokens = 6;
/// AMX multiplies this many tokens at once, and a tile of its has two such sets.
inline constexpr Index kLineTokens = 16;
inline constexpr Index kMostTileTokens = 2 * kLineTokens;

/// Of the panels that a core reads at once.
inline constexpr Index kMostStreams = 4;

/// How a microkernel wants a tile's tokens in one chunk. The first three are [step][token][piece].
enum class TokenCoding : std::uint8_t {
  floats,
  shorts,
  bytes,
  /// [token], each as its `roundTokens` writes it.
  records,
  /// [step][token][cache line], where a step may be several chunks.
  lines
};

struct Microkernel {
  void (*run)(const Task&);

  Index stripRows;
  Index tileTokens;
  /// Up to this many tokens, it reads a swizzled weight once, in place and in order of address.
  Index streamedTokens;
  Index stagedBytes;  // of one row in one chunk; 0 if it never stages the weight
  Index sumBytes;     // of running sums, for one row and one token

  TokenCoding coding;
  DataType tokenType;  // that it multiplies, or that it rounds from
  Index tokenBytes;    // of one token in one chunk
  /// Writes a record for each chunk of the values, `stride` bytes apart.
  void (*roundTokens)(const float* values, Index chunks, std::byte* records,
                      Index stride) = nullptr;
  /// Writes some of a tile's `tokens` as `lines`, with zeros up to a whole one. They are
  /// contiguous, and of its type or f32.
  void (*packLines)(const Matrix& source, Index tokens, std::byte* to) = nullptr;

  /// Roughly how many instructions one vector of the weight takes: to unpack, to stage beyond that,
  /// and to multiply by one grain of tokens.
  Index unpackOps;
  Index stageOps;
  Index productOps;

  /// What an unpacked 1 of a type is worth.
  float (*unit)(DataType weight);
  bool readsLossless = false;
  /// Whether it takes its streamed tokens through several panels at once.
  bool hasStreams = false;

  /// Whether each strip is first copied to the swizzled order of its elements.
  WEFTLT_INLINE bool needsCopyOf(const Matrix& weight) const {
    return !weight.swizzled || (isLossless(weight.type) && !readsLossless);
  }

  /// It reads and sums a multiple of this many tokens, whatever lies past the last.
  WEFTLT_INLINE Index tokenGrain() const { return coding == TokenCoding::lines ? kLineTokens : 1; }
  /// And it takes a multiple of this many chunks, which the weight's padding allows.
  WEFTLT_INLINE Index chunkGrain() const {
    return coding == TokenCoding::lines ? kCacheLineBytes / tokenBytes : 1;
  }
};

/// Null if there is none. The machine must have the instruction set.
const Microkernel* microkernelOf(Isa isa, Form form, const Problem& problem);

/// Whether the tokens may move by half a step of int8.
WEFTLT_INLINE bool roundsTokens(const Problem& problem) {
  const DataType weight = problem.weight.type;
  return problem.mayRoundTokens && isSingle(problem.tokens.type) && !problem.tokenScales.present &&
         (weight == WEFTLT_R_8I || isNibble(weight) || isBlockType(weight));
}

/// Whether the microkernels that can do so multiply the problem's operands as integers.
WEFTLT_INLINE bool multipliesIntegers(const Problem& problem) {
  const DataType weight = problem.weight.type;
  return problem.integerSums || roundsTokens(problem) ||
         (problem.tokens.type == WEFTLT_R_8I && (weight == WEFTLT_R_8I || isNibble(weight)));
}

}  // namespace weftlt::cpu
