#pragma once

#include <cstddef>

namespace weftlt::test {

/// How often this process, the library included, has called operator new or aligned_alloc.
std::size_t allocationCount();

}  // namespace weftlt::test
