// Models of the instructions that sm_80 has.
#include <cstring>

#include "emulator/block.h"
#include "emulator/fragments.h"

namespace weftlt::emulator {
namespace {

void requireAlignedGlobal(const void* global) {
  require(reinterpret_cast<std::uintptr_t>(global) % 16 == 0,
          "a 16-byte load from global memory is misaligned");
}

struct MmaLane {
  DataType type;
  std::span<float, 4> sums;
  std::array<std::uint16_t, 8> a;
  std::array<std::uint16_t, 4> b;
};

void executeMma(std::span<MmaLane*, kWarpSize> lanes) {
  std::array<std::array<float, 16>, 16> a{};
  std::array<std::array<float, 16>, 8> b{};
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const MmaLane& own = *lanes[lane];
    for (int i = 0; i < 8; ++i)
      a[mmaA(lane, i).row][mmaA(lane, i).col] = valueOf(own.type, own.a[i]);
    for (int i = 0; i < 4; ++i)
      b[mmaB(lane, i).row][mmaB(lane, i).col] = valueOf(own.type, own.b[i]);
  }
  for (int lane = 0; lane < kWarpSize; ++lane) {
    for (int i = 0; i < 4; ++i) {
      const auto [m, n] = sumOf(lane, i);
      lanes[lane]->sums[i] = tensorCoreDot(a[m], b[n], lanes[lane]->sums[i]);
    }
  }
}

struct LdmatrixLane {
  const std::byte* row;
  cuda::Piece result;
};

void executeLdmatrix(std::span<LdmatrixLane*, kWarpSize> lanes) {
  for (int lane = 0; lane < kWarpSize; ++lane) {
    for (int reg = 0; reg < 4; ++reg) {
      const auto [namer, word] = ldmatrixSource(lane, reg);
      std::memcpy(&lanes[lane]->result.at[reg], lanes[namer]->row + 4 * word, 4);
    }
  }
}

}  // namespace

void mma(DataType type, std::span<float, 4> sums, cuda::Piece a, std::uint32_t b0,
         std::uint32_t b1) {
  MmaLane lane{type, sums, bitCast<decltype(MmaLane::a)>(a),
               bitCast<decltype(MmaLane::b)>(std::array{b0, b1})};
  Block::current().acrossWarp(lane, executeMma);
}

void waitForCopies(int pending) {
  for (const AsyncCopy& copy : Block::current().thread().copies.retire(pending)) {
    std::memset(copy.shared, 0, 16);
    std::memcpy(copy.shared, copy.global, copy.bytes);
  }
}

}  // namespace weftlt::emulator

namespace weftlt::cuda {

using emulator::Block;

Piece loadStreaming(const void* global) {
  emulator::requireAlignedGlobal(global);
  return *static_cast<const Piece*>(global);
}

/// The target is garbage from now until the wait, as it may be on hardware.
void copyAsync(void* shared, const void* global, int bytes) {
  Block::current().addressOf(shared, 16, 16);
  emulator::requireAlignedGlobal(global);
  emulator::require(bytes >= 0 && bytes <= 16, "cp.async's source size is not from 0 to 16");
  emulator::poison(shared, 16);
  Block::current().thread().copies.open.push_back({shared, global, bytes});
}

void commitCopies() { Block::current().thread().copies.commit(); }

Piece loadMatrices(const void* shared) {
  Block::current().addressOf(shared, 16, 16);
  emulator::LdmatrixLane lane{static_cast<const std::byte*>(shared), {}};
  Block::current().acrossWarp(lane, emulator::executeLdmatrix);
  return lane.result;
}

}  // namespace weftlt::cuda
