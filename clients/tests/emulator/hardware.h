// The emulator's side of cuda/kernels/hardware.h and hardware_sm90.h, which say what each function
// does. With this header the kernels' own source builds as host C++.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <span>
#include <type_traits>
#include <variant>

#include "cuda/kernels/piece.h"
#include "numeric/element.h"
#include "reference/number.h"

#define WEFTLT_DEVICE inline
#define WEFTLT_KERNEL(threads, blocks)
#define WEFTLT_PARAMETER const
#define WEFTLT_UNROLLED
#define WEFTLT_UNROLLED_BY(count)
#define WEFTLT_ROLLED

#pragma GCC visibility push(default)

namespace weftlt::emulator {

/// Queues a grid, each of whose threads calls `body`.
cudaError_t launch(const cudaLaunchConfig_t& config, const void* kernel,
                   std::function<void()> body);

void namedBarrier(int id, int threads);
std::uint64_t shuffle(std::uint64_t bits, int lane, int width);
void waitForCopies(int pending);
void mma(DataType typeA, DataType typeB, float* sums, cuda::Piece a, std::uint32_t b0,
         std::uint32_t b1);
void mma(DataType typeA, DataType typeB, int* sums, cuda::Piece a, std::uint32_t b0,
         std::uint32_t b1);
std::uint32_t multiplyAddPairs(DataType type, std::uint32_t a, std::uint32_t b, std::uint32_t c);

/// A descriptor, or registers.
using WgmmaOperand = std::variant<std::uint64_t, const cuda::Piece*>;
void wgmma(DataType typeA, DataType typeB, std::span<float> sums, WgmmaOperand a, std::uint64_t b,
           bool accumulate);
void waitForWgmma(int pending);

template <class T>
inline constexpr DataType kTypeOf = std::is_same_v<T, Half>       ? WEFTLT_R_16F
                                    : std::is_same_v<T, BFloat16> ? WEFTLT_R_16BF
                                    : std::is_same_v<T, E4M3>     ? WEFTLT_R_8F_E4M3
                                    : std::is_same_v<T, E5M2>     ? WEFTLT_R_8F_E5M2
                                    : std::is_signed_v<T>         ? WEFTLT_R_8I
                                                                  : WEFTLT_R_8U;

}  // namespace weftlt::emulator

namespace weftlt::cuda {

int threadIndex();
unsigned blockIndex();
unsigned blockCount();
void syncBlock();
void syncWarp();
int firstLaneWith(bool condition);
void waitForEarlierKernels();

std::byte* sharedMemory();
std::uint32_t sharedAddress(const void* pointer);
std::byte* sharedPointer(std::uint32_t address);
void copyAsync(void* shared, const void* global, int bytes = sizeof(Piece));
void commitCopies();
Piece loadMatrices(const void* shared);

bool electOne();
void syncCluster();
void storeTransposed(void* shared, Piece matrices);
void initBarrier(std::uint64_t* barrier, int arrivals);
void fenceForCopyEngine();
void arrive(std::uint64_t* barrier);
void arriveInBlock(std::uint64_t* barrier, int rank);
void arriveExpecting(std::uint64_t* barrier, int bytes);
void waitForPhase(std::uint64_t* barrier, int parity);
void copyBox(void* shared, const CUtensorMap* map, Corner at, std::uint64_t* barrier);
void copyBoxToBoth(void* shared, const CUtensorMap* map, Corner at, std::uint64_t* barrier);
void fenceWgmma();
void commitWgmma();

}  // namespace weftlt::cuda

#pragma GCC visibility pop

namespace weftlt::cuda {

inline int laneIndex() { return threadIndex() % kWarpSize; }

template <int kThreads>
void syncTeam(int team = 0) {
  emulator::namedBarrier(team + 1, kThreads);
}

template <int kWidth = kWarpSize, class T>
T shuffle(T value, int lane) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = emulator::shuffle(bits, lane, kWidth);
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

inline void prefetchToL2(const void* /*global*/) {}
inline Piece loadFromL2(const Piece* global) { return *global; }
inline void storeToGlobal(void* global, Piece piece) { *static_cast<Piece*>(global) = piece; }

template <int kPending>
void waitForCopies() {
  emulator::waitForCopies(kPending);
}

// Fibres never run at once, so plain accesses are atomic.
template <class Bits>
void raiseTo(Bits* global, Bits value) {
  if (value > *global) *global = value;
}

inline Ticket replaceIfEqual(Ticket* global, Ticket expected, Ticket value) {
  const Ticket before = *global;
  if (before == expected) *global = value;
  return before;
}

inline Ticket incrementInOrder(Ticket* global) { return (*global)++; }

inline void replaceBits(unsigned* global, unsigned mask, unsigned bits) {
  *global = (*global & ~mask) | bits;
}

template <class T, class Real>
T roundTo(Real value) {
  if constexpr (std::is_arithmetic_v<T>) {
    return value;
  } else {
    T result;
    reference::encode(emulator::kTypeOf<T>, value, &result);
    return result;
  }
}

template <class T>
std::uint32_t roundToPair(float first, float second) {
  return roundTo<T>(first).bits | std::uint32_t{roundTo<T>(second).bits} << 16;
}

inline std::uint32_t maskAndFlip(std::uint32_t bits, std::uint32_t mask, std::uint32_t flip) {
  return (bits & mask) ^ flip;
}

inline std::uint32_t pickBytes(std::uint32_t low, std::uint32_t high, std::uint32_t selector) {
  const std::uint64_t bytes = std::uint64_t{high} << 32 | low;
  std::uint32_t result = 0;
  for (int i = 0; i < 4; ++i) result |= (bytes >> 8 * (selector >> 4 * i & 7) & 0xFF) << 8 * i;
  return result;
}

template <class T>
std::uint32_t multiplyAddPairs(std::uint32_t a, std::uint32_t b, std::uint32_t c) {
  return emulator::multiplyAddPairs(emulator::kTypeOf<T>, a, b, c);
}

inline float floatOfHalf(std::uint16_t bits) {
  return static_cast<float>(reference::decode(WEFTLT_R_16F, &bits));
}

template <class A, class B, class Sum>
void mma(Sum* sums, Piece a, std::uint32_t b0, std::uint32_t b1) {
  emulator::mma(emulator::kTypeOf<A>, emulator::kTypeOf<B>, sums, a, b0, b1);
}

template <int kCount>
void releaseRegisters() {
  syncWarp();
}

template <int kCount>
void claimRegisters() {
  syncWarp();
}

template <int kCount>
void pinRegisters(float (& /*sums*/)[kCount]) {}

inline void pinRegisters(Piece& /*operand*/) {}

template <int kPending>
void waitForWgmma() {
  emulator::waitForWgmma(kPending);
}

template <class A, class B, int kCount>
void wgmma(float (&sums)[kCount], std::uint64_t a, std::uint64_t b, bool accumulate) {
  emulator::wgmma(emulator::kTypeOf<A>, emulator::kTypeOf<B>, sums, a, b, accumulate);
}

template <class A, class B, int kCount>
void wgmma(float (&sums)[kCount], const Piece& a, std::uint64_t b, bool accumulate) {
  emulator::wgmma(emulator::kTypeOf<A>, emulator::kTypeOf<B>, sums, &a, b, accumulate);
}

}  // namespace weftlt::cuda
