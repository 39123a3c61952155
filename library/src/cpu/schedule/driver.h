// Runs schedules: it finds their memory, and deals out the items of each phase.
#pragma once

#include "cpu/schedule/schedule.h"

namespace weftlt::cpu {

/// For all of a problem that has no groups.
Schedule scheduleOf(const Context& context, const Problem& problem, Isa isa, Form form);

/// It follows `kept` if that is given and suits the problem.
void multiply(const Context& context, const Problem& problem, Isa isa, Form form,
              const Schedule* kept);

/// Experts with up to `mostDecodeTokens` run as `decoder`'s decode, and the others as prefill.
void multiplyGroups(const Context& context, const Problem& problem, Isa isa, Isa decoder,
                    Index mostDecodeTokens);

}  // namespace weftlt::cpu
