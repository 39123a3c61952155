// Chooses kernels from the table. Nothing here runs, times or allocates anything.
#pragma once

#include <array>

#include "plan/kernel_table.h"

namespace weftlt::plan {

/// Why the kernel cannot run the problem on this context, or null if it can.
const char* refusal(const Kernel& kernel, const Context& context, const Problem& problem);

/// The kernels that can run a problem, cheapest first, unless a tuning file says otherwise.
class Ranking {
 public:
  /// Throws if there is none.
  Ranking(const Context& context, const Problem& problem);

  int size() const { return size_; }
  const Kernel& operator[](int rank) const { return *entries_[rank].kernel; }

 private:
  struct Entry {
    const Kernel* kernel;
    double cost;
  };

  std::array<Entry, kMaxKernels> entries_;
  int size_ = 0;
};

}  // namespace weftlt::plan
