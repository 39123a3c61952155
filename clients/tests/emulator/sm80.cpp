// Models of the instructions that sm_80 has, and of sm_89's FP8 mma.
#include <algorithm>
#include <cstring>

#include "emulator/block.h"
#include "emulator/fragments.h"

namespace weftlt::emulator {
namespace {

void requireAlignedGlobal(const void* global) {
  require(reinterpret_cast<std::uintptr_t>(global) % 16 == 0,
          "a 16-byte load from global memory is misaligned");
}

template <class Element, class Sum>
struct MmaLane {
  DataType typeA;
  DataType typeB;
  std::span<Sum, 4> sums;
  std::array<Element, 16 / sizeof(Element)> a;
  std::array<Element, 8 / sizeof(Element)> b;
};

template <class Element, class Sum>
void executeMma(std::span<MmaLane<Element, Sum>*, kWarpSize> lanes) {
  constexpr bool kBytes = sizeof(Element) == 1;
  std::array<std::array<float, 32 / sizeof(Element)>, 16> a{};
  std::array<std::array<float, 32 / sizeof(Element)>, 8> b{};
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const auto& own = *lanes[lane];
    for (int i = 0; i < std::ssize(own.a); ++i) {
      const auto [m, k] = kBytes ? asBytes<mmaA>(lane, i) : mmaA(lane, i);
      a[m][k] = valueOf(own.typeA, own.a[i]);
    }
    for (int i = 0; i < std::ssize(own.b); ++i) {
      const auto [n, k] = kBytes ? asBytes<mmaB>(lane, i) : mmaB(lane, i);
      b[n][k] = valueOf(own.typeB, own.b[i]);
    }
  }
  for (int lane = 0; lane < kWarpSize; ++lane) {
    for (int i = 0; i < 4; ++i) {
      const auto [m, n] = sumOf(lane, i);
      Sum& sum = lanes[lane]->sums[i];
      if constexpr (std::is_integral_v<Sum>) {
        sum += static_cast<Sum>(tensorCoreDot(a[m], b[n], 0));  // 32 products of bytes fit a float
      } else {
        sum = tensorCoreDot(a[m], b[n], sum);
      }
    }
  }
}

template <class Element, class Sum>
void issueMma(DataType typeA, DataType typeB, std::span<Sum, 4> sums, cuda::Piece a,
              std::array<std::uint32_t, 2> b) {
  using Lane = MmaLane<Element, Sum>;
  Lane lane{typeA, typeB, sums, bitCast<decltype(Lane::a)>(a), bitCast<decltype(Lane::b)>(b)};
  Block::current().acrossWarp(lane, executeMma<Element, Sum>);
}

struct ShuffleLane {
  std::uint64_t given;
  int source;
  std::uint64_t taken;
};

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

std::uint64_t shuffle(std::uint64_t bits, int lane, int width) {
  require(lane >= 0 && lane < width, "a shuffle names a lane outside its width");
  ShuffleLane own{bits, cuda::laneIndex() / width * width + lane, 0};
  Block::current().acrossWarp<ShuffleLane>(own, [](std::span<ShuffleLane*, kWarpSize> lanes) {
    for (ShuffleLane* each : lanes) each->taken = lanes[each->source]->given;
  });
  return own.taken;
}

void mma(DataType typeA, DataType typeB, float* sums, cuda::Piece a, std::uint32_t b0,
         std::uint32_t b1) {
  const std::span<float, 4> four(sums, 4);
  if (!isFp8(typeA)) return issueMma<std::uint16_t>(typeA, typeB, four, a, {b0, b1});
  require(Block::current().shape().computeCapability >= 89, "an FP8 mma on a GPU that has none");
  issueMma<std::uint8_t>(typeA, typeB, four, a, {b0, b1});
}

void mma(DataType typeA, DataType typeB, int* sums, cuda::Piece a, std::uint32_t b0,
         std::uint32_t b1) {
  issueMma<std::uint8_t>(typeA, typeB, std::span<int, 4>(sums, 4), a, {b0, b1});
}

std::uint32_t multiplyAddPairs(DataType type, std::uint32_t a, std::uint32_t b, std::uint32_t c) {
  std::array<std::uint16_t, 2> results{};
  for (int i = 0; i < 2; ++i) {
    const auto value = [&](std::uint32_t pair) -> double { return valueOf(type, pair >> 16 * i); };
    reference::encode(type, value(a) * value(b) + value(c), &results[i]);
  }
  return bitCast<std::uint32_t>(results);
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

int firstLaneWith(bool condition) {
  int vote = condition ? 1 : 0;
  Block::current().acrossWarp<int>(vote, [](std::span<int*, kWarpSize> lanes) {
    const auto first = std::ranges::find_if(lanes, [](const int* each) { return *each != 0; });
    for (int* each : lanes)
      *each = first != lanes.end() ? static_cast<int>(first - lanes.begin()) : -1;
  });
  return vote;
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
