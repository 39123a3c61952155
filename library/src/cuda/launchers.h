// Launches that one kernel's `run` borrows from another's file.
//
// An algo is chosen before the pointers and the workspace are known. When those turn out not to
// suit it, it hands the call to a kernel that takes anything, rather than fail.
#pragma once

#include "core/kernel.h"
#include "core/log.h"

namespace weftlt::cuda {

/// The trace and the bench's command name the chosen kernel, so the log must say if another ran.
inline void logHandingOn(const char* to, const char* reason) {
  logging::write(logging::Level::hint, "weftLtMatmul", "the call is handed on to ", to, ", since ",
                 reason);
}

/// Takes every problem.
void launchGeneral(const Context& context, const Problem& problem, const Launch& launch);

/// Takes every problem that tensorCoreRefusal allows.
void launchPipelined(const Context& context, const Problem& given, const Launch& launch);

/// Applies the epilogue to sums that another kernel left in memory as [part][batch][token][row],
/// adding the parts in order.
void launchFinish(const Problem& problem, const std::byte* sums, int parts, weftLtStream_t stream);

}  // namespace weftlt::cuda
