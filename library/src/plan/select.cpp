#include "plan/select.h"

#include "core/error.h"

namespace weftlt::plan {

const char* refusal(const Kernel& kernel, const Context& context, const Problem& problem) {
  if (kernel.functions.device != context.device) return "it is for another kind of device";
  return kernel.functions.refusal(context, problem);
}

Ranking::Ranking(const Context& context, const Problem& problem) {
  for (const Kernel& kernel : kernels()) {
    if (refusal(kernel, context, problem) != nullptr) continue;
    const double cost = kernel.functions.cost(context, problem);
    // An insertion sort keeps ties in the table's order and, unlike stable_sort, allocates nothing.
    int rank = size_++;
    for (; rank > 0 && entries_[rank - 1].cost > cost; --rank) entries_[rank] = entries_[rank - 1];
    entries_[rank] = {&kernel, cost};
  }
  if (size_ == 0) fail(WEFTLT_STATUS_NOT_SUPPORTED, "no kernel can run this problem");
}

}  // namespace weftlt::plan
