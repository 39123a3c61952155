// Epilogues that run as programs: the caller's expressions, and the named ones with an AUX output.
#pragma once

#include "api/descriptors.h"
#include "core/problem.h"

namespace weftlt::api {

bool isComposed(const MatmulDesc& desc);

/// Compiles the epilogue into `composed`, and points the problem at it.
void describeComposed(const MatmulDesc& desc, Problem& problem, ComposedEpilogue& composed);

/// Checks its operands and gives them their data. The problem has its own already.
void bindComposed(const MatmulDesc& desc, const Problem& problem, const Matrix& c,
                  ComposedEpilogue& composed);

}  // namespace weftlt::api
