// Runs a peer's call as one of the library's own. cublas/ and hipblas/ have by now put
// their peer's numbers and defaults into weftLt's terms, which are mostly cuBLASLt's.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "api/problem_check.h"
#include "compat/descriptors.h"

namespace weftlt::compat {

/// In the place of a kernel's id: the heuristic's first choice, for each call anew.
inline constexpr int kAnyKernel = 0;

/// An epilogue that only hipBLASLt has a name for.
inline constexpr std::int32_t kSigmoid = 1024;

struct Call {
  Desc desc;
  Layout a;
  Layout b;
  Layout c;
  Layout d;
  api::MatmulPointers pointers{};
  int kernel = kAnyKernel;
  bool batchInvariant = false;
  /// Whether zero points follow the scales of an int4 A.
  bool hasZeroPoints = false;
};

/// A NULL `c` is `d`.
Call loadCall(const void* desc, const void* a, const void* b, const void* c, const void* d);

/// The same call on small plain matrices, for asking about its types alone.
Call typicalCall(Call call);

bool hasEpilogue(const Desc& desc, weftLtEpilogue_t part);
bool hasAux(const Desc& desc);

/// Programs cast a cuBLAS handle to an Lt handle. Any handle but weftLt's stands for the current
/// device.
weftLtHandle_t handleOf(void* handle);

/// Refuses work that needs the host to read or write the handle's memory.
void requireCpu(weftLtHandle_t handle, const char* what);

struct Choice {
  int kernel;
  std::size_t workspaceBytes;
};

/// Up to `requested` kernels for a call, the fastest expected first.
std::vector<Choice> rank(weftLtHandle_t handle, const Call& call, std::uint64_t maxWorkspaceBytes,
                         int requested);

/// Refuses a call that its kernel cannot run. The pointers are not looked at.
std::size_t workspaceOf(weftLtHandle_t handle, const Call& call);

/// Up to `requested` kernels that take a call's types.
std::vector<int> kernelsFor(weftLtHandle_t handle, const Call& call, int requested);

/// If one of the calls is refused, none runs. One that its kernel cannot run gets another kernel.
void run(weftLtHandle_t handle, std::span<const Call> calls, void* workspace, std::size_t bytes,
         weftLtStream_t stream);

struct TransformTerm {
  const void* scale;
  const void* data;
  const void* layout;
};

void transform(weftLtHandle_t handle, const TransformDesc& desc, const TransformTerm& a,
               const TransformTerm& b, void* c, const void* cLayout, weftLtStream_t stream);

}  // namespace weftlt::compat
