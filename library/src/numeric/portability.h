#pragma once

// For small functions that the host, every per-ISA unit and the GPU share. They must be inlined: an
// out-of-line copy built with wide instructions could be the one that the linker keeps for all.
#ifdef __CUDACC__
#define WEFTLT_INLINE __host__ __device__ __forceinline__
#else
#define WEFTLT_INLINE [[gnu::always_inline]] inline
#endif

namespace weftlt {

template <class To, class From>
WEFTLT_INLINE constexpr To bitCast(const From& from) {
  return __builtin_bit_cast(To, from);
}

}  // namespace weftlt
