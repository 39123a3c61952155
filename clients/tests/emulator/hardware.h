// The emulator's side of cuda/kernels/hardware.h and hardware_sm90.h, which say what each function
// does. With this header the kernels' own source builds as host C++.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <type_traits>

#include "cuda/kernels/piece.h"
#include "numeric/element.h"
#include "reference/number.h"

#define WEFTLT_DEVICE inline
#define WEFTLT_DEVICE_DATA
#define WEFTLT_KERNEL(threads, blocks)
#define WEFTLT_PARAMETER const
#define WEFTLT_UNROLLED
#define WEFTLT_ROLLED

#pragma GCC visibility push(default)

namespace weftlt::emulator {

/// Queues a grid, each of whose threads calls `body`.
cudaError_t launch(const void* kernel, dim3 blocks, dim3 threads, std::size_t sharedBytes,
                   cudaStream_t stream, std::function<void()> body);

void namedBarrier(int id, int threads);
void waitForCopies(int pending);
void mma(DataType type, std::span<float, 4> sums, cuda::Piece a, std::uint32_t b0,
         std::uint32_t b1);
void mma(DataType tokenType, std::span<int, 4> sums, cuda::Piece a, std::uint32_t b0,
         std::uint32_t b1);
std::uint32_t multiplyAddPairs(DataType type, std::uint32_t a, std::uint32_t b, std::uint32_t c);
void wgmma(DataType typeA, DataType typeB, std::span<float> sums, std::uint64_t a, std::uint64_t b,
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

std::byte* sharedMemory();
std::uint32_t sharedAddress(const void* pointer);
Piece loadStreaming(const void* global);
void copyAsync(void* shared, const void* global, int bytes);
void commitCopies();
Piece loadMatrices(const void* shared);

void initBarrier(std::uint64_t* barrier, int arrivals);
void fenceForCopyEngine();
void arrive(std::uint64_t* barrier);
void arriveExpecting(std::uint64_t* barrier, int bytes);
void waitForPhase(std::uint64_t* barrier, int parity);
void copyBulk(void* shared, const void* global, int bytes, std::uint64_t* barrier);
void copyBox(void* shared, const CUtensorMap* map, int element, int line, int batch,
             std::uint64_t* barrier);
void fenceWgmma();
void commitWgmma();

}  // namespace weftlt::cuda

#pragma GCC visibility pop

namespace weftlt::cuda {

template <int kThreads>
void syncFirst() {
  emulator::namedBarrier(1, kThreads);
}

template <int kPending>
void waitForCopies() {
  emulator::waitForCopies(kPending);
}

// Fibres never run at once, so plain accesses are atomic.
template <class Bits>
void raiseTo(Bits* global, Bits value) {
  if (value > *global) *global = value;
}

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

template <class T, class Sum>
void mma(Sum (&sums)[4], Piece a, std::uint32_t b0, std::uint32_t b1) {
  emulator::mma(emulator::kTypeOf<T>, std::span(sums), a, b0, b1);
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

template <int kPending>
void waitForWgmma() {
  emulator::waitForWgmma(kPending);
}

template <class A, class B, int kCount>
void wgmma(float (&sums)[kCount], std::uint64_t a, std::uint64_t b, bool accumulate) {
  emulator::wgmma(emulator::kTypeOf<A>, emulator::kTypeOf<B>, sums, a, b, accumulate);
}

}  // namespace weftlt::cuda
