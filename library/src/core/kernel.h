// One row of the kernel table.
#pragma once

#include <cstddef>
#include <memory>

#include "core/context.h"
#include "core/problem.h"

namespace weftlt {

/// What a kernel works out from a problem with no data, for a plan to keep. Only it knows the type.
using Prepared = std::shared_ptr<const void>;

struct KernelFunctions;

/// What the caller lends to one call.
struct Launch {
  std::byte* workspace = nullptr;  // of Problem::workspaceBytes, aligned to kWorkspaceAlignment
  weftLtStream_t stream = nullptr;
  const void* prepared = nullptr;
  /// A kernel that hands the call to another says so here.
  const KernelFunctions** ran = nullptr;
};

inline constexpr Index kWorkspaceAlignment = 256;

struct KernelFunctions {
  weftLtDeviceKind_t device;
  /// Why the kernel cannot run this problem, or null if it can.
  const char* (*refusal)(const Context&, const Problem&);
  /// The expected time, in a unit common to the device's kernels.
  double (*cost)(const Context&, const Problem&);
  void (*run)(const Context&, const Problem&, const Launch&);
  /// How much of the problem's workspace it would use. Null if it never uses any. With less than
  /// that, or none, `run` must still work.
  Index (*workspace)(const Context&, const Problem&) = nullptr;
  Prepared (*prepare)(const Context&, const Problem&) = nullptr;
};

struct Kernel {
  /// Users store ids and names, so neither is ever changed or reused.
  int id;
  const char* name;
  const KernelFunctions& functions;
};

}  // namespace weftlt
