// The C++ layer, on the reference's shapes.
#pragma once

#include <weftlt/weftlt.hpp>

#include "reference/shape.h"

namespace weftlt::client {

using weftlt::check;
using weftlt::MatmulDesc;

struct Layout : weftlt::Layout {
  explicit Layout(const reference::Shape& shape)
      : weftlt::Layout(shape.type, shape.rows, shape.cols, shape.ld, shape.order) {
    setBatch(shape.batches, shape.batchStride);
  }
};

inline int idOf(const weftLtMatmulAlgo_t& algo) {
  int id = 0;
  check(weftLtMatmulAlgoConfigGetAttribute(&algo, WEFTLT_ALGO_CONFIG_ID, &id, sizeof id, nullptr));
  return id;
}

}  // namespace weftlt::client
