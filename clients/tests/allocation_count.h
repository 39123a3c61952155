#pragma once

#include <cstddef>

namespace weftlt::test {

/// How often this process, the library included, has called operator new or aligned_alloc.
std::size_t allocationCount();

/// Lets this many more allocations succeed, and fails the next. A negative count fails none.
void failAllocationAfter(int successes);

}  // namespace weftlt::test
