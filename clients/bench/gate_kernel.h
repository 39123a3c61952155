#pragma once

#include <weftlt/weftlt.h>

#include <cstdint>

namespace weftlt::bench {

/// d = silu(gate) * up, from a dense 2H x N `product`: the kernel that must follow cuBLASLt.
void launchSwiglu(weftLtDataType_t type, const void* product, void* d, std::int64_t half,
                  std::int64_t tokens, weftLtStream_t stream);

}  // namespace weftlt::bench
