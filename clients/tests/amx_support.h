// What a program that uses AMX itself would do.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdint>

namespace weftlt::test {

#ifdef __x86_64__

/// It asks Linux for the use of the tiles' data.
inline bool hasAmx() { return syscall(SYS_arch_prctl, 0x1023, 18) == 0; }

using TileShapes = std::array<std::uint8_t, 64>;

/// Eight tiles of so many rows of 64 bytes.
inline TileShapes tileShapes(std::uint8_t rows) {
  TileShapes shapes{1};
  for (int tile = 0; tile < 8; ++tile) {
    shapes[16 + 2 * tile] = 64;
    shapes[48 + tile] = rows;
  }
  return shapes;
}

inline void loadTileShapes(const TileShapes& shapes) {
  asm volatile("ldtilecfg %0" : : "m"(shapes));
}

inline TileShapes currentTileShapes() {
  TileShapes shapes{};
  asm volatile("sttilecfg %0" : "=m"(shapes));
  return shapes;
}

#endif

}  // namespace weftlt::test
