// One row of the kernel table.
#pragma once

#include <cstddef>

#include "core/context.h"
#include "core/problem.h"

namespace weftlt {

/// What the caller lends to one call.
struct Launch {
  void* workspace = nullptr;
  std::size_t workspaceBytes = 0;
  weftLtStream_t stream = nullptr;
};

struct KernelFunctions {
  weftLtDeviceKind_t device;
  /// Why the kernel cannot run this problem, or null if it can.
  const char* (*refusal)(const Context&, const Problem&);
  /// The expected time, in a unit common to the device's kernels.
  double (*cost)(const Context&, const Problem&);
  void (*run)(const Context&, const Problem&, const Launch&);
};

struct Kernel {
  /// Users store ids and names, so neither is ever changed or reused.
  int id;
  const char* name;
  KernelFunctions functions;
};

}  // namespace weftlt
