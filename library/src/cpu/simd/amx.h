// AMX's eight matrix registers, and its instructions. Where the compiler may not emit those, a
// portable model with the same bits stands in.
//
// Intel calls such a register a tile. Here it is a *plate*, since a tile is what a microkernel sums
// at once. Each has 16 lines of 64 bytes.
#pragma once

#include <cstdint>

#include "cpu/simd/simd_integer.h"

namespace weftlt::cpu::WEFTLT_ISA {

inline constexpr int kPlates = 8;
inline constexpr Index kPlateLines = 16;
static_assert(kVectorBytes == 64, "a line is one vector");

/// What a word of each operand holds. The weights' bytes are always signed.
enum class PlateWords : std::uint8_t { bfloat16Pairs, signedBytes, unsignedTokenBytes };

#ifdef __AMX_TILE__

/// Lets this thread use the plates, and then gives it back the shapes that it had. ggml sets its
/// own once for each thread, and relies on them ever after. A thread that had none gets none again,
/// so the system need not save 8 KiB whenever it switches.
class PlatesInUse {
 public:
  WEFTLT_INLINE PlatesInUse() {
    static constexpr Shapes kWhole{.palette = 1,
                                   .lineBytes = {64, 64, 64, 64, 64, 64, 64, 64},
                                   .lines = {16, 16, 16, 16, 16, 16, 16, 16}};
    // Not the intrinsics, which in GCC 12 claim to touch only the first 8 bytes.
    asm volatile("sttilecfg %0\n\tldtilecfg %1" : "=m"(callers_) : "m"(kWhole));
  }
  WEFTLT_INLINE ~PlatesInUse() { asm volatile("ldtilecfg %0" : : "m"(callers_)); }
  PlatesInUse(const PlatesInUse&) = delete;
  PlatesInUse& operator=(const PlatesInUse&) = delete;

 private:
  struct Shapes {
    std::uint8_t palette = 0;
    std::uint8_t reserved[15] = {};
    std::uint16_t lineBytes[16] = {};
    std::uint8_t lines[16] = {};
  };

  Shapes callers_;
};

template <int kPlate>
WEFTLT_INLINE void clearPlate() {
  asm volatile("tilezero %%tmm%c0" : : "i"(kPlate));
}

template <int kPlate>
WEFTLT_INLINE void loadPlate(const std::byte* lines, Index stride) {
  asm volatile("tileloadd (%1,%2), %%tmm%c0" : : "i"(kPlate), "r"(lines), "r"(stride) : "memory");
}

/// For lines that are read once, and should not push others out of L1.
template <int kPlate>
WEFTLT_INLINE void streamPlate(const std::byte* lines, Index stride) {
  asm volatile("tileloaddt1 (%1,%2), %%tmm%c0" : : "i"(kPlate), "r"(lines), "r"(stride) : "memory");
}

template <int kPlate>
WEFTLT_INLINE void storePlate(std::byte* lines, Index stride) {
  asm volatile("tilestored %%tmm%c0, (%1,%2)" : : "i"(kPlate), "r"(lines), "r"(stride) : "memory");
}

/// sums[token][row] += tokens[token][word] . weights[word][row], over 16 words.
template <PlateWords kWords, int kSums, int kTokens, int kWeights>
WEFTLT_INLINE void multiplyPlates() {
#define WEFTLT_MULTIPLY(instruction)                                                      \
  asm volatile(instruction " %%tmm%c0, %%tmm%c1, %%tmm%c2" ::"i"(kWeights), "i"(kTokens), \
               "i"(kSums))
  if constexpr (kWords == PlateWords::bfloat16Pairs) WEFTLT_MULTIPLY("tdpbf16ps");
  if constexpr (kWords == PlateWords::signedBytes) WEFTLT_MULTIPLY("tdpbssd");
  if constexpr (kWords == PlateWords::unsignedTokenBytes) WEFTLT_MULTIPLY("tdpbusd");
#undef WEFTLT_MULTIPLY
}

#else

struct PlatesInUse {};

inline thread_local Words modelPlates[kPlates][kPlateLines];

template <int kPlate>
void clearPlate() {
  for (Words& line : modelPlates[kPlate]) line = Words{};
}

template <int kPlate>
void loadPlate(const std::byte* lines, Index stride) {
  for (Index i = 0; i < kPlateLines; ++i) modelPlates[kPlate][i] = load<Words>(lines + i * stride);
}

template <int kPlate>
void streamPlate(const std::byte* lines, Index stride) {
  loadPlate<kPlate>(lines, stride);
}

template <int kPlate>
void storePlate(std::byte* lines, Index stride) {
  for (Index i = 0; i < kPlateLines; ++i) store(lines + i * stride, modelPlates[kPlate][i]);
}

/// The first and the second of each pair are summed apart, from zero, and only then added.
inline Words addPairProducts(Words sums, Words token, const Words* weights) {
  Floats first{};
  Floats second{};
  for (Index word = 0; word < kPlateLines; ++word) {
    const Words pair = broadcast(token[word]);
    first = flushed(flushed(pair << 16) * flushed(weights[word] << 16) + first);
    second = flushed(flushed(pair & 0xFFFF0000U) * flushed(weights[word] & 0xFFFF0000U) + second);
  }
  return bitCast<Words>(flushed(flushed(first + second) + flushed(sums)));
}

inline Words addByteProducts(Words sums, Words token, const Words* weights, bool signedToken) {
  for (Index word = 0; word < kPlateLines; ++word) {
    const std::uint32_t added = signedToken ? 0x80808080U : 0;
    sums = dotBytes(broadcast(token[word] ^ added), weights[word], sums) -
           dotBytes(broadcast(added), weights[word], Words{});
  }
  return sums;
}

template <PlateWords kWords, int kSums, int kTokens, int kWeights>
void multiplyPlates() {
  for (Index token = 0; token < kPlateLines; ++token) {
    Words& sums = modelPlates[kSums][token];
    const Words line = modelPlates[kTokens][token];
    sums = kWords == PlateWords::bfloat16Pairs ? addPairProducts(sums, line, modelPlates[kWeights])
                                               : addByteProducts(sums, line, modelPlates[kWeights],
                                                                 kWords == PlateWords::signedBytes);
  }
}

#endif

}  // namespace weftlt::cpu::WEFTLT_ISA
