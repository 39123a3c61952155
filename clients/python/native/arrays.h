// DLPack arrays as the library's matrices and tensors.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <optional>
#include <weftlt/weftlt.hpp>

namespace weftlt::python {

namespace nb = nanobind;

using Input = nb::ndarray<nb::ro>;
using Output = nb::ndarray<>;

std::optional<weftLtDataType_t> typeOf(nb::dlpack::dtype dtype);

/// Throws for a dtype that the library lacks.
weftLtDataType_t typeOf(const Input& array, const char* name);

/// The last axis as the columns, and all the others as the rows. Empty if the strides rule that
/// out.
std::optional<MatrixView> asRows(const Input& array, const char* name);

/// [M, K] or [experts, M, K]. Empty if the strides rule that out.
std::optional<MatrixView> asMatrices(const Input& array, const char* name);

/// If `bitsOnly`, the type is left out, so any will do.
weftLtTensorDescOpaque_t describe(const Input& array, const char* name, bool bitsOnly = false);

}  // namespace weftlt::python
