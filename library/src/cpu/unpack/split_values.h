// Codes with their scales, as the bf16 that AMX multiplies.
//
// Scaling each group's sums would keep AMX waiting, so the scale goes into the weight. Such a value
// has too many bits for one bf16, and becomes two *parts*: its first 8 bits, and the next 8.
#pragma once

#include "cpu/unpack/blocks.h"

namespace weftlt::cpu::WEFTLT_ISA {

/// Each lane gets the upper half of `first`'s, and above it that of `second`'s.
WEFTLT_INLINE Words upperHalves(Floats first, Floats second) {
#if defined(WEFTLT_X86) && WEFTLT_VECTOR_BYTES == 64
  const Words bytes =
      broadcastPiece(reinterpret_cast<const std::byte*>(kWordsOfPiece)) * 0x0404 + 0x0302;
  return bitCast<Words>(
      _mm512_mask_shuffle_epi8(x86(second), 0x3333333333333333, x86(first), x86(bytes)));
#else
  return bitCast<Words>(first) >> 16 | (bitCast<Words>(second) & 0xFFFF0000U);
#endif
}

WEFTLT_INLINE Floats withoutUpperHalf(Floats values) {
  return values - bitCast<Floats>(bitCast<Words>(values) & 0xFFFF0000U);
}

/// Writes scale * code + base for the four unsigned codes in each lane, as [pair][part], with
/// `stride` vectors from one to the next.
template <int kParts>
WEFTLT_INLINE void splitValues(Words codes, Floats scale, Floats base, Words* target,
                               Index stride) {
  const auto value = [&](int byte) WEFTLT_INLINE_LAMBDA {
    return multiplyAdd(VectorBlock::real(placeBytes(bitCast<Bytes>(codes), byte, 4, 0)), scale,
                       base);
  };
  WEFTLT_UNROLL
  for (int pair = 0; pair < 2; ++pair) {
    const Floats first = value(2 * pair);
    const Floats second = value(2 * pair + 1);
    target[pair * kParts * stride] = upperHalves(first, second);
    if constexpr (kParts == 2)
      target[(pair * kParts + 1) * stride] =
          upperHalves(withoutUpperHalf(first), withoutUpperHalf(second));
  }
}

}  // namespace weftlt::cpu::WEFTLT_ISA
