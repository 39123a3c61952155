#include "plan/select.h"

#include "core/error.h"
#include "core/log.h"
#include "plan/tuning.h"

namespace weftlt::plan {

const char* refusal(const Kernel& kernel, const Context& context, const Problem& problem) {
  if (kernel.functions.device != context.device) return "it is for another kind of device";
  return kernel.functions.refusal(context, problem);
}

Ranking::Ranking(const Context& context, const Problem& problem) {
  const Kernel* tuned = tunedKernel(context, problem);
  for (const Kernel& kernel : kernels()) {
    if (const char* reason = refusal(kernel, context, problem)) {
      if (&kernel == tuned)
        logging::write(logging::Level::error, "weftLtMatmulAlgoGetHeuristic",
                       "warning: the tuning file's ", kernel.name, " is passed over: ", reason);
      continue;
    }
    const double cost = &kernel == tuned ? -1 : kernel.functions.cost(context, problem);
    // An insertion sort keeps ties in the table's order and, unlike stable_sort, allocates nothing.
    int rank = size_++;
    for (; rank > 0 && entries_[rank - 1].cost > cost; --rank) entries_[rank] = entries_[rank - 1];
    entries_[rank] = {&kernel, cost};
  }
  if (size_ == 0) fail(WEFTLT_STATUS_NOT_SUPPORTED, "no kernel can run this problem");
}

}  // namespace weftlt::plan
