// The instruction sets that the kernels are built for, and the features that each needs.
#pragma once

#include <array>
#include <cstddef>

#include "core/machine.h"

namespace weftlt::cpu {

enum class Isa : std::uint8_t {
  scalar,
  avx2,
  avxvnni,
  avx512,
  avx512vnni,
  avx512bf16,
  amx,
  neon,
  neondot,
  neoni8mm,
  neonbf16
};

struct IsaTraits {
  /// A general set has microkernels for every type. The others add one kind of dot product to it.
  enum Kind : std::uint8_t { general, byteDots, bfloat16Pairs, plates };

  const char* name;
  Features needs;
  Kind kind;
  int registers;
  int vectorBytes;
  /// Relative rates of multiply-adds: on weights that are floats, and on a vector of others.
  double floatSpeed;
  double vectorSpeed;
  /// Whether its prefill multiplies two tokens in each instruction.
  bool hasSquares = false;
};

inline constexpr auto kIsas = std::to_array<IsaTraits>({
    {"scalar", 0, IsaTraits::general, 16, 16, 1, 0.5},
    {"avx2", kAvx2, IsaTraits::general, 16, 32, 4, 4},
    {"avxvnni", kAvx2 | kAvxVnni, IsaTraits::byteDots, 16, 32, 4, 4},
    {"avx512", kAvx2 | kAvx512, IsaTraits::general, 32, 64, 6, 6},
    {"avx512vnni", kAvx2 | kAvx512 | kAvx512Vnni, IsaTraits::byteDots, 32, 64, 6, 6},
    {"avx512bf16", kAvx2 | kAvx512 | kAvx512Vnni | kAvx512Bf16, IsaTraits::bfloat16Pairs, 32, 64,
     10, 6},
    {"amx", kAvx2 | kAvx512 | kAvx512Vnni | kAvx512Bf16 | kAmx, IsaTraits::plates, 32, 64, 6, 6},
    {"neon", kNeon, IsaTraits::general, 32, 16, 2, 2},
    {"neondot", kNeon | kNeonDot, IsaTraits::byteDots, 32, 16, 2, 2},
    {"neoni8mm", kNeon | kNeonDot | kNeonI8mm, IsaTraits::byteDots, 32, 16, 2, 2, true},
    {"neonbf16", kNeon | kNeonDot | kNeonBf16, IsaTraits::bfloat16Pairs, 32, 16, 3, 2, true},
});

inline constexpr const char* kLacksInstructions =
    "this CPU, or WEFTLT_MAX_ISA, rules out its instructions";

constexpr const IsaTraits& traitsOf(Isa isa) { return kIsas[static_cast<std::size_t>(isa)]; }

/// Those that have never run on real hardware.
inline constexpr std::array kUnprovenIsas{Isa::avxvnni, Isa::neon, Isa::neondot, Isa::neoni8mm,
                                          Isa::neonbf16};

/// The last in the table that the machine has. Tuning files are keyed by its name.
inline Isa bestIsa(const Machine& machine) {
  std::size_t index = kIsas.size() - 1;
  while (!machine.has(kIsas[index].needs)) --index;
  return static_cast<Isa>(index);
}

}  // namespace weftlt::cpu
