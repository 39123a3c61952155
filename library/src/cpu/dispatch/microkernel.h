// What the schedule, which is built once, knows of a microkernel, which is built for one
// instruction set and so needs that set's features.
#pragma once

#include "cpu/dispatch/task.h"
#include "cpu/machine/isa.h"

namespace weftlt::cpu {

/// An instruction set has up to one microkernel of each form for a problem. docs/design.md compares
/// them.
enum class Form : std::uint8_t { decode, prefill };

/// No microkernel's tile has more. It is the rows of an AMX tile.
inline constexpr Index kMostTileTokens = 16;

/// How a microkernel wants a tile's tokens in one chunk. The first three are [step][token][piece].
enum class TokenCoding : std::uint8_t {
  floats,
  shorts,
  bytes,
  /// [token], each as its `roundTokens` writes it.
  records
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

  /// Roughly how many instructions one vector of the weight takes: to unpack, to stage beyond that,
  /// and to multiply by one token.
  Index unpackOps;
  Index stageOps;
  Index productOps;

  /// What an unpacked 1 of a type is worth.
  float (*unit)(DataType weight);
};

/// Null if there is none. The machine must have the instruction set.
const Microkernel* microkernelOf(Isa isa, Form form, const Problem& problem);

/// Whether the microkernels that can do so multiply the problem's operands as integers.
WEFTLT_INLINE bool multipliesIntegers(const Problem& problem) {
  const DataType weight = problem.weight.type;
  const DataType tokens = problem.tokens.type;
  const bool rounds = problem.mayRoundTokens && isSingle(tokens) && !problem.tokenScales.present;
  if (isBlockType(weight)) return rounds;
  return problem.integerSums ||
         ((weight == WEFTLT_R_8I || isNibble(weight)) && (rounds || tokens == WEFTLT_R_8I));
}

}  // namespace weftlt::cpu
