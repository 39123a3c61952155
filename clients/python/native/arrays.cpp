#include "arrays.h"

#include <array>
#include <string>

namespace weftlt::python {
namespace {

std::int64_t extentOf(const Input& array, std::size_t axis) {
  return static_cast<std::int64_t>(array.shape(axis));
}

/// One of the two strides must be 1. That of an axis of one or none can be anything.
std::optional<MatrixView> strided(MatrixView view, std::int64_t rowStride, std::int64_t colStride) {
  if (view.rows == 0 || view.cols == 0) return view;
  if ((view.cols == 1 || colStride == 1) && (view.rows == 1 || rowStride >= view.cols)) {
    view.ld = view.rows == 1 ? view.cols : rowStride;
    return view;
  }
  if (view.rows == 1 || rowStride != 1 || colStride < view.rows) return std::nullopt;
  view.transposed = true;
  view.ld = colStride;
  return view;
}

}  // namespace

std::optional<weftLtDataType_t> typeOf(nb::dlpack::dtype dtype) {
  struct Known {
    std::uint8_t code;  // DLPack's
    std::uint8_t bits;
    weftLtDataType_t type;
  };
  constexpr std::array<Known, 9> kKnown{{{2, 32, WEFTLT_R_32F},
                                         {4, 16, WEFTLT_R_16BF},
                                         {2, 16, WEFTLT_R_16F},
                                         {2, 64, WEFTLT_R_64F},
                                         {0, 32, WEFTLT_R_32I},
                                         {0, 8, WEFTLT_R_8I},
                                         {1, 8, WEFTLT_R_8U},
                                         {10, 8, WEFTLT_R_8F_E4M3},
                                         {12, 8, WEFTLT_R_8F_E5M2}}};
  for (const Known& known : kKnown) {
    if (known.code == dtype.code && known.bits == dtype.bits && dtype.lanes == 1) return known.type;
  }
  return std::nullopt;
}

weftLtDataType_t typeOf(const Input& array, const char* name) {
  if (const auto type = typeOf(array.dtype())) return *type;
  throw Error(WEFTLT_STATUS_NOT_SUPPORTED,
              std::string(name) + " has a " + std::to_string(array.dtype().bits) +
                  "-bit dtype that weftLt lacks; use float32, bfloat16, float16 or float64");
}

std::optional<MatrixView> asRows(const Input& array, const char* name) {
  if (array.ndim() == 0)
    throw Error(WEFTLT_STATUS_INVALID_VALUE, std::string(name) + " is a scalar; it needs an axis");
  const std::size_t last = array.ndim() - 1;
  std::int64_t rows = 1;
  std::int64_t rowStride = 0;
  bool even = true;
  for (std::size_t axis = last; axis-- > 0;) {
    if (rows == 1) rowStride = array.stride(axis);
    even = even && (array.shape(axis) == 1 || array.stride(axis) == rows * rowStride);
    rows *= extentOf(array, axis);
  }
  if (!even && array.size() > 0) return std::nullopt;
  return strided({array.data(), typeOf(array, name), rows, extentOf(array, last)}, rowStride,
                 array.stride(last));
}

std::optional<MatrixView> asMatrices(const Input& array, const char* name) {
  if (array.ndim() != 3) return asRows(array, name);
  MatrixView view(array.data(), typeOf(array, name), extentOf(array, 1), extentOf(array, 2));
  view.experts = static_cast<std::int32_t>(array.shape(0));
  view.expertStride = array.stride(0);
  if (view.experts > 1 && view.expertStride < 0) return std::nullopt;
  return strided(view, array.stride(1), array.stride(2));
}

weftLtTensorDescOpaque_t describe(const Input& array, const char* name, bool bitsOnly) {
  weftLtTensorDescOpaque_t desc;
  check(weftLtTensorDescInit(&desc, bitsOnly ? WEFTLT_R_8U : typeOf(array, name),
                             static_cast<int>(array.ndim()), array.shape_ptr(), array.stride_ptr(),
                             WEFTLT_ORDER_ROW));
  return desc;
}

}  // namespace weftlt::python
