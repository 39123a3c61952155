// Checks a matmul's arguments, once, and states it as a Problem.
#pragma once

#include <weftlt/weftlt.h>

#include <new>

#include "api/descriptors.h"
#include "api/operand.h"
#include "core/problem.h"

namespace weftlt::api {

struct MatmulLayouts {
  weftLtMatrixLayout_t a;
  weftLtMatrixLayout_t b;
  weftLtMatrixLayout_t c;
  weftLtMatrixLayout_t d;

  weftLtMatrixLayout_t cOrD() const { return c != nullptr ? c : d; }
};

struct MatmulPointers {
  const void* alpha;
  const void* a;
  const void* b;
  const void* beta;
  const void* c;
  void* d;
};

/// Where a problem's composed epilogue, if it has one, is kept. It must outlive the problem.
class ComposedStorage {
 public:
  // Unlike an optional, which GCC fills with zeros, this costs nothing while it is empty.
  ComposedStorage() {}

  ComposedEpilogue& emplace() {
    filled_ = true;
    return *new (&epilogue_) ComposedEpilogue();
  }
  explicit operator bool() const { return filled_; }
  ComposedEpilogue& operator*() { return epilogue_; }
  ComposedEpilogue* operator->() { return &epilogue_; }

 private:
  union {
    ComposedEpilogue epilogue_;
  };
  bool filled_ = false;
};

/// The problem with no data, for choosing a kernel. C is not looked at, since beta may be 0.
Problem describeProblem(const MatmulDesc& desc, const MatmulLayouts& layouts,
                        ComposedStorage& composed);

/// Gives a described problem its data, and makes it ready to run.
void bindProblem(weftLtDeviceKind_t device, const MatmulDesc& desc, const MatmulLayouts& layouts,
                 const MatmulPointers& pointers, ComposedStorage& composed, Problem& problem);

Gate gateOf(const MatmulDesc& desc);

/// One column of M values in each batch.
Layout layoutOfRows(const Problem& problem, DataType type, Index batchStride);

}  // namespace weftlt::api
