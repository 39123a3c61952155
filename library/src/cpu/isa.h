// What the driver and the heuristic know of each instruction set.
#pragma once

#include <array>
#include <cstddef>

#include "core/context.h"

namespace weftlt::cpu {

struct IsaTraits {
  /// A general set has kernels for every type. The others add one kind of dot product to it.
  enum Kind : std::uint8_t { general, byteDots, bfloat16Pairs };

  const char* name;
  Isa extends;
  Kind kind;
  int registers;
  /// Relative rates of multiply-adds: on weights that are floats, and on a vector of others.
  double floatSpeed;
  double vectorSpeed;
};

inline constexpr auto kIsas = std::to_array<IsaTraits>({
    {"scalar", Isa::scalar, IsaTraits::general, 16, 1, 0.5},
    {"avx2", Isa::scalar, IsaTraits::general, 16, 4, 4},
    {"avx512", Isa::avx2, IsaTraits::general, 32, 6, 6},
    {"avx512vnni", Isa::avx512, IsaTraits::byteDots, 32, 6, 6},
    {"avx512bf16", Isa::avx512vnni, IsaTraits::bfloat16Pairs, 32, 10, 6},
    {"neon", Isa::scalar, IsaTraits::general, 32, 2, 2},
    {"neondot", Isa::neon, IsaTraits::byteDots, 32, 2, 2},
    {"neonbf16", Isa::neondot, IsaTraits::bfloat16Pairs, 32, 3, 2},
});

constexpr const IsaTraits& traitsOf(Isa isa) { return kIsas[static_cast<std::size_t>(isa)]; }

/// Whether a CPU that has `isa` also has `other`.
constexpr bool includes(Isa isa, Isa other) {
  return other == Isa::scalar || (other <= isa && (other < Isa::neon) == (isa < Isa::neon));
}

}  // namespace weftlt::cpu
