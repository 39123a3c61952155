#pragma once

#include <cstdint>

namespace weftlt::cuda {

inline constexpr int kWarpSize = 32;

/// Elements that move in one access.
template <class T, int kCount>
struct alignas(sizeof(T) * kCount < 16 ? sizeof(T) * kCount : 16) Pack {
  T at[kCount];
};

/// 16 bytes, as the four registers that hold them.
using Piece = Pack<std::uint32_t, 4>;

}  // namespace weftlt::cuda
