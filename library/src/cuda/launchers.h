// Launches that one kernel's `run` borrows from another's file.
#pragma once

#include "core/kernel.h"
#include "core/log.h"
#include "cuda/estimates.h"
#include "cuda/matmul.h"

namespace weftlt::cuda {

/// Takes every problem.
void launchGeneral(const Context& context, const Problem& problem, const Launch& launch);

/// Takes every problem that tensorCoreRefusal allows.
void launchPipelined(const Context& context, const Problem& given, const Launch& lent);

/// Applies the epilogue to sums that lie in memory as [batch][token][row].
void launchFinish(const Problem& problem, const std::byte* sums, weftLtStream_t stream);

/// An algo is chosen before the pointers and the workspace are known. When those turn out not to
/// suit it, it hands the call to a kernel that takes anything, rather than fail.
inline void handOn(const Context& context, const Problem& problem, const Launch& launch,
                   const char* reason) {
  const bool tensorCores = tensorCoreRefusal(problem) == nullptr;
  logging::write(logging::Level::hint, "weftLtMatmul", "the call is handed on to ",
                 tensorCores ? "sm80_prefill" : "cuda_general", ", since ", reason);
  *launch.ran = tensorCores ? &kPipelined : &kGeneral;
  (tensorCores ? launchPipelined : launchGeneral)(context, problem, launch);
}

}  // namespace weftlt::cuda
