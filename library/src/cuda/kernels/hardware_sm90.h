// As hardware.h, for what only Hopper has: barriers in memory, the copy engine and wgmma.
#pragma once

#include "cuda/kernels/hardware.h"

#ifndef WEFTLT_EMULATED

namespace weftlt::cuda {

// ---- Threads. The blocks of a cluster have successive indices, and ranks from 0. ----

/// True in one lane of the warp. The compiler then knows that a single thread goes on.
WEFTLT_DEVICE bool electOne() {
  int elected;
  asm volatile(
      "{\n"
      ".reg .pred chosen;\n"
      "elect.sync _|chosen, 0xFFFFFFFF;\n"
      "selp.b32 %0, 1, 0, chosen;\n"
      "}"
      : "=r"(elected));
  return elected != 0;
}

/// A barrier among all threads of the cluster, which also shows them each other's new barriers.
WEFTLT_DEVICE void syncCluster() {
  asm volatile(
      "fence.mbarrier_init.release.cluster;\n"
      "barrier.cluster.arrive;\n"
      "barrier.cluster.wait;" ::
          : "memory");
}

/// The reverse of loadMatrices, with each matrix transposed on its way.
WEFTLT_DEVICE void storeTransposed(void* shared, Piece matrices) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                   sharedAddress(shared)),
               "r"(matrices.at[0]), "r"(matrices.at[1]), "r"(matrices.at[2]), "r"(matrices.at[3])
               : "memory");
}

// ---- Barriers in shared memory. A phase ends when its arrivals and its bytes are all in. ----

WEFTLT_DEVICE void initBarrier(std::uint64_t* barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(sharedAddress(barrier)),
               "r"(arrivals)
               : "memory");
}

/// Makes this thread's writes to shared memory, new barriers included, visible to the copy engine.
WEFTLT_DEVICE void fenceForCopyEngine() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

WEFTLT_DEVICE void arrive(std::uint64_t* barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(sharedAddress(barrier)) : "memory");
}

/// At the same barrier of the cluster's block of this rank.
WEFTLT_DEVICE void arriveInBlock(std::uint64_t* barrier, int rank) {
  asm volatile(
      "{\n"
      ".reg .b32 remote;\n"
      "mapa.shared::cluster.u32 remote, %0, %1;\n"
      "mbarrier.arrive.shared::cluster.b64 _, [remote];\n"
      "}" ::"r"(sharedAddress(barrier)),
      "r"(rank)
      : "memory");
}

WEFTLT_DEVICE void arriveExpecting(std::uint64_t* barrier, int bytes) {
  asm volatile(
      "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(sharedAddress(barrier)),
      "r"(bytes)
      : "memory");
}

/// Waits for the end of the phase with this parity. On a new barrier, parity 1 has ended.
WEFTLT_DEVICE void waitForPhase(std::uint64_t* barrier, int parity) {
  asm volatile(
      "{\n"
      ".reg .pred ended;\n"
      "again:\n"
      "mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1;\n"
      "@!ended bra again;\n"
      "}" ::"r"(sharedAddress(barrier)),
      "r"(parity)
      : "memory");
}

// ---- The copy engine. Each copy counts its bytes in at a barrier. ----

/// The box whose corner is `at`.
WEFTLT_DEVICE void copyBox(void* shared, const CUtensorMap* map, Corner at,
                           std::uint64_t* barrier) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes "
      "[%0], [%1, {%2, %3, %4, %5}], [%6];" ::"r"(sharedAddress(shared)),
      "l"(map), "r"(at.at[0]), "r"(at.at[1]), "r"(at.at[2]), "r"(at.at[3]),
      "r"(sharedAddress(barrier))
      : "memory");
}

/// The same, to that place and that barrier in both blocks of a cluster.
WEFTLT_DEVICE void copyBoxToBoth(void* shared, const CUtensorMap* map, Corner at,
                                 std::uint64_t* barrier) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".multicast::cluster [%0], [%1, {%2, %3, %4, %5}], [%6], %7;" ::"r"(sharedAddress(shared)),
      "l"(map), "r"(at.at[0]), "r"(at.at[1]), "r"(at.at[2]), "r"(at.at[3]),
      "r"(sharedAddress(barrier)), "h"(std::uint16_t{0b11})
      : "memory");
}

// ---- wgmma, which four warps issue together. ----

/// The warpgroup gives up registers, down to kCount for each thread.
template <int kCount>
WEFTLT_DEVICE void releaseRegisters() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kCount));
}

/// The warpgroup waits until the block has registers to spare, and takes kCount for each thread.
template <int kCount>
WEFTLT_DEVICE void claimRegisters() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kCount));
}

/// Keeps the compiler from moving accesses to the sums across this point.
template <int kCount>
WEFTLT_DEVICE void pinRegisters(float (&sums)[kCount]) {
  WEFTLT_UNROLLED
  for (int i = 0; i < kCount; ++i) asm volatile("" : "+f"(sums[i])::"memory");
}

WEFTLT_DEVICE void pinRegisters(Piece& operand) {
  WEFTLT_UNROLLED
  for (std::uint32_t& word : operand.at) asm volatile("" : "+r"(word)::"memory");
}

/// Begins a group of wgmma.
WEFTLT_DEVICE void fenceWgmma() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

WEFTLT_DEVICE void commitWgmma() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int kPending>
WEFTLT_DEVICE void waitForWgmma() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

// PTX wants every register of the sums named, in the text and among the operands.
// clang-format off
#define WEFTLT_NAMES_8 "%0, %1, %2, %3, %4, %5, %6, %7"
#define WEFTLT_NAMES_16 WEFTLT_NAMES_8 ", %8, %9, %10, %11, %12, %13, %14, %15"
#define WEFTLT_NAMES_32 WEFTLT_NAMES_16 \
  ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define WEFTLT_NAMES_64 WEFTLT_NAMES_32 \
  ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45" \
  ", %46, %47, %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59" \
  ", %60, %61, %62, %63"
#define WEFTLT_NAMES_128 WEFTLT_NAMES_64 \
  ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77" \
  ", %78, %79, %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91" \
  ", %92, %93, %94, %95, %96, %97, %98, %99, %100, %101, %102, %103, %104, %105" \
  ", %106, %107, %108, %109, %110, %111, %112, %113, %114, %115, %116, %117, %118, %119" \
  ", %120, %121, %122, %123, %124, %125, %126, %127"
#define WEFTLT_SUMS_4(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define WEFTLT_SUMS_8(i) WEFTLT_SUMS_4(i), WEFTLT_SUMS_4(i + 4)
#define WEFTLT_SUMS_16(i) WEFTLT_SUMS_8(i), WEFTLT_SUMS_8(i + 8)
#define WEFTLT_SUMS_32(i) WEFTLT_SUMS_16(i), WEFTLT_SUMS_16(i + 16)
#define WEFTLT_SUMS_64(i) WEFTLT_SUMS_32(i), WEFTLT_SUMS_32(i + 32)
#define WEFTLT_SUMS_128(i) WEFTLT_SUMS_64(i), WEFTLT_SUMS_64(i + 64)

#define WEFTLT_WGMMA_AS(TA, TB, shape, transposes, n, count, operands, flag, ...)     \
  if constexpr (kCount == count && std::is_same_v<A, TA> && std::is_same_v<B, TB>)    \
  asm volatile("{\n.reg .pred add;\nsetp.ne.b32 add, " flag ", 0;\n"                  \
               "wgmma.mma_async.sync.aligned.m64n" #n shape                           \
               " {" WEFTLT_NAMES_##count "}, " operands ", add, 1, 1" transposes ";\n}" \
               : WEFTLT_SUMS_##count(0) : __VA_ARGS__, "l"(b), "r"(int{accumulate}))
#define WEFTLT_WGMMA_OF_PAIRS(...)                                                    \
  WEFTLT_WGMMA_AS(Half, Half, "k16.f32.f16.f16", __VA_ARGS__);                        \
  WEFTLT_WGMMA_AS(BFloat16, BFloat16, "k16.f32.bf16.bf16", __VA_ARGS__)
#define WEFTLT_WGMMA(...)                                                             \
  WEFTLT_WGMMA_OF_PAIRS(", 0, 0", __VA_ARGS__, "l"(a));                               \
  WEFTLT_WGMMA_AS(E4M3, E4M3, "k32.f32.e4m3.e4m3", "", __VA_ARGS__, "l"(a));          \
  WEFTLT_WGMMA_AS(E4M3, E5M2, "k32.f32.e4m3.e5m2", "", __VA_ARGS__, "l"(a));          \
  WEFTLT_WGMMA_AS(E5M2, E4M3, "k32.f32.e5m2.e4m3", "", __VA_ARGS__, "l"(a));          \
  WEFTLT_WGMMA_AS(E5M2, E5M2, "k32.f32.e5m2.e5m2", "", __VA_ARGS__, "l"(a))
#define WEFTLT_WGMMA_FROM_REGISTERS(...) \
  WEFTLT_WGMMA_OF_PAIRS(", 0", __VA_ARGS__, "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]))
// clang-format on

/// sums (64 x 2 kCount) = a (64 x 32 bytes) * b' + (accumulate ? sums : 0). a and b are
/// descriptors.
template <class A, class B, int kCount>
WEFTLT_DEVICE void wgmma(float (&sums)[kCount], std::uint64_t a, std::uint64_t b, bool accumulate) {
  static_assert(kCount >= 8 && kCount <= 128 && (kCount & (kCount - 1)) == 0);
  WEFTLT_WGMMA(16, 8, "%8, %9", "%10");
  WEFTLT_WGMMA(32, 16, "%16, %17", "%18");
  WEFTLT_WGMMA(64, 32, "%32, %33", "%34");
  WEFTLT_WGMMA(128, 64, "%64, %65", "%66");
  WEFTLT_WGMMA(256, 128, "%128, %129", "%130");
}

/// The same with each warp's 16 rows of a in its registers, as mma has them.
template <class A, class B, int kCount>
WEFTLT_DEVICE void wgmma(float (&sums)[kCount], const Piece& a, std::uint64_t b, bool accumulate) {
  static_assert(kCount == 32 || kCount == 64);
  WEFTLT_WGMMA_FROM_REGISTERS(64, 32, "{%32, %33, %34, %35}, %36", "%37");
  WEFTLT_WGMMA_FROM_REGISTERS(128, 64, "{%64, %65, %66, %67}, %68", "%69");
}

}  // namespace weftlt::cuda

#endif
