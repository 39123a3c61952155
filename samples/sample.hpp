// Owners of what the C++ samples create.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>

#include "sample.h"

/// `count` values in memory that the handle's device can use.
template <class T>
class Array : public std::span<T> {
 public:
  Array(weftLtHandle_t handle, std::size_t count)
      : std::span<T>(static_cast<T*>(allocate(handle, count * sizeof(T))), count),
        owner_(this->data(), [handle](void* memory) { release(handle, memory); }) {}

 private:
  std::shared_ptr<void> owner_;
};

/// A rows x cols layout with no gaps. It needs no Destroy.
inline weftLtMatrixLayoutOpaque_t layoutOf(weftLtDataType_t type, std::int64_t rows,
                                           std::int64_t cols,
                                           weftLtOrder_t order = WEFTLT_ORDER_COL) {
  weftLtMatrixLayoutOpaque_t layout;
  check(weftLtMatrixLayoutInit(&layout, type, rows, cols, rows));
  check(weftLtMatrixLayoutSetAttribute(&layout, WEFTLT_MATRIX_LAYOUT_ORDER, &order, sizeof order));
  return layout;
}

/// A packed, row-major tensor.
inline weftLtTensorDescOpaque_t tensorOf(weftLtDataType_t type,
                                         std::initializer_list<std::int64_t> extents) {
  weftLtTensorDescOpaque_t desc;
  check(weftLtTensorDescInit(&desc, type, static_cast<int>(extents.size()), extents.begin(),
                             nullptr, WEFTLT_ORDER_ROW));
  return desc;
}

/// Pads and swizzles a row-major [M, K] weight, as pad_and_swizzle.cpp explains.
struct PackedWeight {
  weftLtMatrixLayoutOpaque_t layout;
  Array<std::byte> bytes;

  PackedWeight(weftLtHandle_t handle, weftLtDataType_t type, std::int64_t m, std::int64_t k,
               const void* weight)
      : layout(layoutOf(type, k, m,
                        type == WEFTLT_R_32F ? WEFTLT_ORDER_COL16_4R4 : WEFTLT_ORDER_COL16_4R8)),
        bytes(handle, size()) {
    auto plain = layoutOf(type, k, m);
    check(weftLtRepack(handle, &plain, weight, &layout, bytes.data(), nullptr));
  }

  std::size_t size() {
    std::size_t count = 0;
    check(weftLtMatrixLayoutGetSize(&layout, &count));
    return count;
  }
};

/// The descriptor of a linear layer: the weight is transposed, and sums are in f32.
inline weftLtMatmulDescOpaque_t linearLayer(weftLtEpilogue_t epilogue) {
  weftLtMatmulDescOpaque_t desc;
  const weftLtOperation_t transpose = WEFTLT_OP_T;
  check(weftLtMatmulDescInit(&desc, WEFTLT_COMPUTE_32F, WEFTLT_R_32F));
  check(
      weftLtMatmulDescSetAttribute(&desc, WEFTLT_MATMUL_DESC_TRANSA, &transpose, sizeof transpose));
  check(
      weftLtMatmulDescSetAttribute(&desc, WEFTLT_MATMUL_DESC_EPILOGUE, &epilogue, sizeof epilogue));
  return desc;
}

/// A main for a sample that says whether its result was right.
inline int runSample(int argc, char** argv, bool (*run)(weftLtHandle_t)) {
  weftLtHandle_t handle = handleFromArguments(argc, argv);
  const bool right = run(handle);
  check(weftLtDestroy(handle));
  return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
