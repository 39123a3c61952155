// One chunk of a vector of rows, unpacked and turned so that each lane has one row.
#pragma once

#include "cpu/simd/simd.h"

namespace weftlt::cpu::WEFTLT_ISA {

/// Calls `take(index, words)` with each of the rows' unpacked words, counted in order of k.
template <class Word, class Unpacker, class Take>
WEFTLT_INLINE void transposeChunk(const Unpacker& unpacker, const std::byte* pieces,
                                  const Take& take) {
  constexpr Index kWords = kPieceBytes / sizeof(Word);
  constexpr bool kLanesAreRows = Unpacker::kRowBytes < kPieceBytes;
  constexpr Index kApart = kLanesAreRows ? kPanelRows * Unpacker::kRowBytes : kVectorBytes;
  // AVX2 loads its pieces where deinterleaving would first move them.
  constexpr bool kLoadsPairs = kVectorBytes == 2 * kPieceBytes && !kLanesAreRows;
  Vector<Word> steps[Unpacker::kSteps][kWords];
  WEFTLT_UNROLL
  for (Index i = 0; i < kWords; ++i) {
    Words raw{};
    if constexpr (kLoadsPairs) {
      using Piece = VectorOf<std::uint64_t, kVectorBytes / kPieceBytes>;
      raw = bitCast<Words>(join(load<Piece>(pieces + i * kPieceBytes),
                                load<Piece>(pieces + (i + kWords) * kPieceBytes)));
    } else {
      raw = load<Words>(pieces + i * kApart);
    }
    WEFTLT_UNROLL
    for (Index step = 0; step < Unpacker::kSteps; ++step) {
      steps[step][i] = bitCast<Vector<Word>>(unpacker.unpack(raw, step));
      if constexpr (kLanesAreRows) take(i * Unpacker::kSteps + step, steps[step][i]);
    }
  }
  if constexpr (kLanesAreRows) return;
  WEFTLT_UNROLL
  for (Index step = 0; step < Unpacker::kSteps; ++step) {
    kLoadsPairs ? deinterleaveInPieces(steps[step]) : deinterleave(steps[step]);
    WEFTLT_UNROLL
    for (Index i = 0; i < kWords; ++i) take(step * kWords + i, steps[step][i]);
  }
}

}  // namespace weftlt::cpu::WEFTLT_ISA
