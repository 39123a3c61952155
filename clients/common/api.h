// The C API with exceptions and destructors, for the clients and tests.
#pragma once

#include <weftlt/weftlt.h>

#include <stdexcept>
#include <string>

#include "reference/shape.h"

namespace weftlt::client {

inline void check(weftLtStatus_t status) {
  if (status != WEFTLT_STATUS_SUCCESS) {
    throw std::runtime_error(std::string(weftLtGetLastErrorMessage()) + " (" +
                             weftLtGetStatusName(status) + ")");
  }
}

class Layout {
 public:
  explicit Layout(const reference::Shape& shape) {
    check(weftLtMatrixLayoutInit(&storage_, shape.type, shape.rows, shape.cols, shape.ld));
    set(WEFTLT_MATRIX_LAYOUT_ORDER, shape.order);
    set(WEFTLT_MATRIX_LAYOUT_BATCH_COUNT, shape.batches);
    set(WEFTLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, shape.batchStride);
  }

  template <class T>
  void set(weftLtMatrixLayoutAttribute_t attribute, T value) {
    check(weftLtMatrixLayoutSetAttribute(&storage_, attribute, &value, sizeof value));
  }

  operator weftLtMatrixLayout_t() const { return &storage_; }

 private:
  mutable weftLtMatrixLayoutOpaque_t storage_{};
};

class MatmulDesc {
 public:
  MatmulDesc(weftLtComputeType_t computeType, weftLtDataType_t scaleType) {
    check(weftLtMatmulDescInit(&storage_, computeType, scaleType));
  }

  template <class T>
  void set(weftLtMatmulDescAttributes_t attribute, T value) {
    check(weftLtMatmulDescSetAttribute(&storage_, attribute, static_cast<const void*>(&value),
                                       sizeof value));
  }

  operator weftLtMatmulDesc_t() const { return &storage_; }

 private:
  mutable weftLtMatmulDescOpaque_t storage_{};
};

inline int idOf(const weftLtMatmulAlgo_t& algo) {
  int id = 0;
  check(weftLtMatmulAlgoConfigGetAttribute(&algo, WEFTLT_ALGO_CONFIG_ID, &id, sizeof id, nullptr));
  return id;
}

}  // namespace weftlt::client
