// Which types go together in a matmul.
#pragma once

#include "api/descriptors.h"
#include "core/problem.h"

namespace weftlt::api {

/// Checks A, B and D against the compute type, and sets what that type allows. The problem must
/// have its matrices and its scales.
void describePrecision(const MatmulDesc& desc, Problem& problem);

/// Refuses a type that the problem's epilogue cannot read or write as a matrix.
void requireStorable(const Problem& problem, DataType type, const char* name);

/// The same for a bias or a scale, which cannot have 8 bits.
void requireWide(const Problem& problem, DataType type, const char* name);

/// `c` may be null.
DataType biasTypeOf(const MatmulDesc& desc, const Problem& problem, weftLtMatrixLayout_t c);

}  // namespace weftlt::api
