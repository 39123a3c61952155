// The kernels' only way to the hardware. Each function is a line of PTX here, and a model of that
// line in the emulator that the tests run the same kernels on.
#pragma once

#ifdef WEFTLT_EMULATED
#include "emulator/hardware.h"
#else

#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "cuda/kernels/piece.h"
#include "numeric/element.h"

#define WEFTLT_DEVICE __device__ __forceinline__
#define WEFTLT_KERNEL(threads, blocks) __global__ __launch_bounds__(threads, blocks)
#define WEFTLT_PARAMETER const __grid_constant__
#define WEFTLT_PRAGMA(text) _Pragma(#text)
#define WEFTLT_UNROLLED _Pragma("unroll")
#define WEFTLT_UNROLLED_BY(count) WEFTLT_PRAGMA(unroll count)
#define WEFTLT_ROLLED _Pragma("unroll 1")

namespace weftlt::cuda {

// ---- Threads ----

WEFTLT_DEVICE int threadIndex() { return static_cast<int>(threadIdx.x); }
WEFTLT_DEVICE int laneIndex() { return static_cast<int>(threadIdx.x % kWarpSize); }
WEFTLT_DEVICE unsigned blockIndex() { return blockIdx.x; }
WEFTLT_DEVICE unsigned blockCount() { return gridDim.x; }

WEFTLT_DEVICE void syncBlock() { __syncthreads(); }
WEFTLT_DEVICE void syncWarp() { __syncwarp(); }

/// A barrier among kThreads of the block. Each such team has a number, from 0 to 14.
template <int kThreads>
WEFTLT_DEVICE void syncTeam(int team = 0) {
  asm volatile("barrier.sync %0, %1;" ::"r"(team + 1), "n"(kThreads) : "memory");
}

/// The value that another lane has. Lanes are numbered within each kWidth of the warp.
template <int kWidth = kWarpSize, class T>
WEFTLT_DEVICE T shuffle(T value, int lane) {
  return __shfl_sync(~0U, value, lane, kWidth);
}

/// The first lane in which the condition holds, or -1.
WEFTLT_DEVICE int firstLaneWith(bool condition) {
  return __ffs(static_cast<int>(__ballot_sync(~0U, condition))) - 1;
}

/// A kernel that starts early may touch global memory only after this. It also lets the stream's
/// next kernel start early. No load after it may be `ld.global.nc`, which ptxas is free to hoist.
WEFTLT_DEVICE void waitForEarlierKernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;\ngriddepcontrol.launch_dependents;" ::: "memory");
#endif
}

// ---- Memory ----

/// Aligned to 16 bytes.
WEFTLT_DEVICE std::byte* sharedMemory() {
  extern __shared__ Piece dynamicShared[];
  return reinterpret_cast<std::byte*>(dynamicShared);
}

WEFTLT_DEVICE std::uint32_t sharedAddress(const void* pointer) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(pointer));
}

WEFTLT_DEVICE std::byte* sharedPointer(std::uint32_t address) {
  return static_cast<std::byte*>(__cvta_shared_to_generic(address));
}

/// Safe even before waitForEarlierKernels, since L2 sees every write.
WEFTLT_DEVICE void prefetchToL2(const void* global) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(global));
}

/// For what another block has written. It passes L1 by, which may be stale.
WEFTLT_DEVICE Piece loadFromL2(const Piece* global) {
  Piece piece;
  asm volatile("ld.global.cg.v4.b32 {%0, %1, %2, %3}, [%4];"
               : "=r"(piece.at[0]), "=r"(piece.at[1]), "=r"(piece.at[2]), "=r"(piece.at[3])
               : "l"(global)
               : "memory");
  return piece;
}

/// In one access, which the compiler does not make of a plain store through a cast.
WEFTLT_DEVICE void storeToGlobal(void* global, Piece piece) {
  asm volatile("st.global.v4.b32 [%0], {%1, %2, %3, %4};" ::"l"(global), "r"(piece.at[0]),
               "r"(piece.at[1]), "r"(piece.at[2]), "r"(piece.at[3])
               : "memory");
}

/// Starts copying a piece.
WEFTLT_DEVICE void copyAsync(void* shared, const void* global) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(sharedAddress(shared)), "l"(global)
               : "memory");
}

/// The same, but only the first `bytes` are read, and the rest are zero.
WEFTLT_DEVICE void copyAsync(void* shared, const void* global, int bytes) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(sharedAddress(shared)),
               "l"(global), "r"(bytes)
               : "memory");
}

WEFTLT_DEVICE void commitCopies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

/// Waits for all but the last kPending groups of this thread's copies.
template <int kPending>
WEFTLT_DEVICE void waitForCopies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
}

template <class Bits>
WEFTLT_DEVICE void raiseTo(Bits* global, Bits value) {
  atomicMax(global, value);
}

/// These two return what was there.
WEFTLT_DEVICE Ticket replaceIfEqual(Ticket* global, Ticket expected, Ticket value) {
  return atomicCAS(global, expected, value);
}

/// It publishes the writes before it, and acquires those that others have so published.
WEFTLT_DEVICE Ticket incrementInOrder(Ticket* global) {
  __threadfence();
  const Ticket before = atomicAdd(global, Ticket{1});
  __threadfence();
  return before;
}

/// Sets the bits of `mask` to those of `bits`, while other threads may change the rest.
WEFTLT_DEVICE void replaceBits(unsigned* global, unsigned mask, unsigned bits) {
  atomicAnd(global, ~mask | bits);
  atomicOr(global, bits);
}

// ---- Arithmetic ----

template <class T, class Real>
WEFTLT_DEVICE T roundTo(Real value) {
  T result;
  if constexpr (std::is_same_v<T, Half>) {
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result.bits) : "f"(value));
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(result.bits) : "f"(value));
  } else {
    result = value;
  }
  return result;
}

/// Two T in a word, the first in its low half.
template <class T>
WEFTLT_DEVICE std::uint32_t roundToPair(float first, float second) {
  std::uint32_t pair;
  if constexpr (std::is_same_v<T, Half>) {
    asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
  }
  return pair;
}

/// (bits & mask) ^ flip, of which the compiler would make two instructions.
WEFTLT_DEVICE std::uint32_t maskAndFlip(std::uint32_t bits, std::uint32_t mask,
                                        std::uint32_t flip) {
  std::uint32_t result;
  asm("lop3.b32 %0, %1, %2, %3, %4;"
      : "=r"(result)
      : "r"(bits), "r"(mask), "r"(flip), "n"((0xF0 & 0xCC) ^ 0xAA));
  return result;
}

/// Byte i of the result is the byte of (low, high) that hexadecimal digit i of `selector` names.
WEFTLT_DEVICE std::uint32_t pickBytes(std::uint32_t low, std::uint32_t high,
                                      std::uint32_t selector) {
  return __byte_perm(low, high, selector);
}

/// a * b + c on two T in each word. Subnormals are kept.
template <class T>
WEFTLT_DEVICE std::uint32_t multiplyAddPairs(std::uint32_t a, std::uint32_t b, std::uint32_t c) {
  std::uint32_t result;
  if constexpr (std::is_same_v<T, Half>) {
    asm("fma.rn.f16x2 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(c));
  } else {
    asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(c));
  }
  return result;
}

WEFTLT_DEVICE float floatOfHalf(std::uint16_t bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

/// Loads four 8 x 8 matrices, of which lane i names row i % 8 of matrix i / 8.
WEFTLT_DEVICE Piece loadMatrices(const void* shared) {
  Piece piece;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(piece.at[0]), "=r"(piece.at[1]), "=r"(piece.at[2]), "=r"(piece.at[3])
               : "r"(sharedAddress(shared))
               : "memory");
  return piece;
}

// clang-format off
#define WEFTLT_MMA(TA, TB, variant, constraint)                                    \
  if constexpr (std::is_same_v<A, TA> && std::is_same_v<B, TB>)                    \
  asm volatile("mma.sync.aligned.m16n8" variant                                    \
               " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"  \
               : constraint(sums[0]), constraint(sums[1]), constraint(sums[2]), constraint(sums[3]) \
               : "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "r"(b0), "r"(b1))
// clang-format on

/// sums (16 x 8) += a (16 x 32 bytes) * b' (8 x 32 bytes), across a warp. FP8 needs sm_89.
template <class A, class B, class Sum>
WEFTLT_DEVICE void mma(Sum* sums, Piece a, std::uint32_t b0, std::uint32_t b1) {
  WEFTLT_MMA(Half, Half, "k16.row.col.f32.f16.f16.f32", "+f");
  WEFTLT_MMA(BFloat16, BFloat16, "k16.row.col.f32.bf16.bf16.f32", "+f");
  WEFTLT_MMA(std::int8_t, std::int8_t, "k32.row.col.s32.s8.s8.s32", "+r");
  WEFTLT_MMA(std::int8_t, std::uint8_t, "k32.row.col.s32.s8.u8.s32", "+r");
  WEFTLT_MMA(E4M3, E4M3, "k32.row.col.f32.e4m3.e4m3.f32", "+f");
  WEFTLT_MMA(E4M3, E5M2, "k32.row.col.f32.e4m3.e5m2.f32", "+f");
  WEFTLT_MMA(E5M2, E4M3, "k32.row.col.f32.e5m2.e4m3.f32", "+f");
  WEFTLT_MMA(E5M2, E5M2, "k32.row.col.f32.e5m2.e5m2.f32", "+f");
}

}  // namespace weftlt::cuda

#endif
