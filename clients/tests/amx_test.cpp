// The portable model of AMX, which stands in on other CPUs, against the real instructions.
#define WEFTLT_ISA amx_model
#define WEFTLT_VECTOR_BYTES 64
#include "cpu/simd/amx.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>

#include "tests/amx_support.h"

namespace weftlt::cpu::amx_model {
namespace {

#ifdef __x86_64__

using Plate = std::array<std::uint32_t, kPlateLines * kLanes<float>>;
using Operands = std::array<Plate, 3>;  // the sums, the tokens and the weights

Plate onHardware(PlateWords words, Operands plates) {
  test::loadTileShapes(test::tileShapes(16));
  asm volatile("tileloadd (%0,%3), %%tmm0\n tileloadd (%1,%3), %%tmm1\n tileloadd (%2,%3), %%tmm2"
               :
               : "r"(plates.data()), "r"(&plates[1]), "r"(&plates[2]), "r"(kVectorBytes)
               : "memory");
  if (words == PlateWords::bfloat16Pairs) asm volatile("tdpbf16ps %tmm2, %tmm1, %tmm0");
  if (words == PlateWords::signedBytes) asm volatile("tdpbssd %tmm2, %tmm1, %tmm0");
  if (words == PlateWords::unsignedTokenBytes) asm volatile("tdpbusd %tmm2, %tmm1, %tmm0");
  asm volatile("tilestored %%tmm0, (%0,%1)" : : "r"(plates.data()), "r"(kVectorBytes) : "memory");
  return plates[0];
}

template <PlateWords kWords>
void expectSameBits(Operands plates) {
  const Plate expected = onHardware(kWords, plates);
  loadPlate<0>(reinterpret_cast<std::byte*>(plates.data()), kVectorBytes);
  loadPlate<1>(reinterpret_cast<std::byte*>(&plates[1]), kVectorBytes);
  loadPlate<2>(reinterpret_cast<std::byte*>(&plates[2]), kVectorBytes);
  multiplyPlates<kWords, 0, 1, 2>();
  storePlate<0>(reinterpret_cast<std::byte*>(plates.data()), kVectorBytes);
  EXPECT_EQ(plates[0], expected);
}

TEST(AmxModel, GivesTheHardwaresBits) {
  if (!test::hasAmx()) GTEST_SKIP() << "this CPU has no AMX";
  std::mt19937 random(1);  // NOLINT(*-random-generator-seed, cert-msc*)
  // Values near 1, among which a few are subnormal.
  const auto bfloat16 = [&] { return (random() & 0x83FF) | (random() % 16 != 0 ? 0x3C00 : 0); };
  for (int round = 0; round < 50; ++round) {
    Operands bytes{};
    Operands pairs{};
    for (Plate& plate : bytes) std::ranges::generate(plate, std::ref(random));
    for (Plate& plate : pairs)
      std::ranges::generate(plate, [&] { return bfloat16() << 16 | bfloat16(); });
    expectSameBits<PlateWords::signedBytes>(bytes);
    expectSameBits<PlateWords::unsignedTokenBytes>(bytes);
    expectSameBits<PlateWords::bfloat16Pairs>(pairs);
  }
}

#endif

}  // namespace
}  // namespace weftlt::cpu::amx_model
