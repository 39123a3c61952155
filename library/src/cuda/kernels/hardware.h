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
#define WEFTLT_DEVICE_DATA __device__
#define WEFTLT_KERNEL(threads, blocks) __global__ __launch_bounds__(threads, blocks)
#define WEFTLT_PARAMETER const __grid_constant__
#define WEFTLT_UNROLLED _Pragma("unroll")
#define WEFTLT_ROLLED _Pragma("unroll 1")

namespace weftlt::cuda {

// ---- Threads ----

WEFTLT_DEVICE int threadIndex() { return static_cast<int>(threadIdx.x); }
WEFTLT_DEVICE unsigned blockIndex() { return blockIdx.x; }
WEFTLT_DEVICE unsigned blockCount() { return gridDim.x; }

WEFTLT_DEVICE void syncBlock() { __syncthreads(); }
WEFTLT_DEVICE void syncWarp() { __syncwarp(); }

/// A barrier among the first kThreads of the block.
template <int kThreads>
WEFTLT_DEVICE void syncFirst() {
  asm volatile("barrier.sync 1, %0;" ::"n"(kThreads) : "memory");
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

/// For data that is read once: it passes L1 by, and leaves that to the tokens.
WEFTLT_DEVICE Piece loadStreaming(const void* global) {
  Piece piece;
  asm volatile("ld.global.nc.L1::no_allocate.v4.b32 {%0, %1, %2, %3}, [%4];"
               : "=r"(piece.at[0]), "=r"(piece.at[1]), "=r"(piece.at[2]), "=r"(piece.at[3])
               : "l"(global));
  return piece;
}

/// Starts copying a piece, of which only the first `bytes` are read and the rest are zero.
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

/// sums (16 x 8) += a (16 x 16) * b (16 x 8), across a warp.
template <class T>
WEFTLT_DEVICE void mma(float (&sums)[4], Piece a, std::uint32_t b0, std::uint32_t b1) {
#define WEFTLT_MMA(type)                                                         \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type            \
               ".f32 "                                                           \
               "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])      \
               : "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "r"(b0), "r"(b1))
  if constexpr (std::is_same_v<T, Half>) {
    WEFTLT_MMA("f16");
  } else {
    WEFTLT_MMA("bf16");
  }
#undef WEFTLT_MMA
}

/// The same with 32 of K: a's bytes are signed, and b's are T.
template <class T>
WEFTLT_DEVICE void mma(int (&sums)[4], Piece a, std::uint32_t b0, std::uint32_t b1) {
#define WEFTLT_MMA(type)                                                         \
  asm volatile("mma.sync.aligned.m16n8k32.row.col.s32.s8." type                  \
               ".s32 "                                                           \
               "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])      \
               : "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "r"(b0), "r"(b1))
  if constexpr (std::is_signed_v<T>) {
    WEFTLT_MMA("s8");
  } else {
    WEFTLT_MMA("u8");
  }
#undef WEFTLT_MMA
}

}  // namespace weftlt::cuda

#endif
