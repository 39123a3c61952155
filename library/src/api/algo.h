#pragma once

#include <weftlt/weftlt.h>

#include <cstdint>

#include "core/kernel.h"

namespace weftlt::api {

/// Callers say "no limit" with sizes that an Index cannot hold.
inline Index usableWorkspace(std::uint64_t bytes) {
  constexpr std::uint64_t kPlenty = std::uint64_t{1} << 48;
  return static_cast<Index>(bytes < kPlenty ? bytes : kPlenty);
}

/// The algo's kernel. Throws if there is none, or if it cannot run the problem.
const Kernel& kernelFor(const weftLtMatmulAlgo_t* algo, const Context& context,
                        const Problem& problem);

}  // namespace weftlt::api
