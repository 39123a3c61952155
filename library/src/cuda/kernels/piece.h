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

/// Where a box begins along each axis of a tensor map.
using Corner = Pack<int, 4>;

/// A word in global memory that blocks count on.
using Ticket = unsigned long long;

}  // namespace weftlt::cuda
