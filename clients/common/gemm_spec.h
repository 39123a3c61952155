// One matmul in full, as the bench's flags or a test state it.
#pragma once

#include <cstdint>
#include <optional>

#include "common/fill.h"
#include "common/matrix.h"
#include "reference/matmul.h"

namespace weftlt::client {

/// How one of A, B, C and D is stored. Strides that are left out are the tightest.
struct Storage {
  weftLtDataType_t type = WEFTLT_R_32F;
  weftLtOrder_t order = WEFTLT_ORDER_COL;
  bool swizzle = false;  // packed from that order before the call
  std::optional<std::int64_t> ld;
  std::optional<std::int64_t> batchStride;
  bool pointerArray = false;
  std::optional<ScaleFormat> scales;  // of A or B
};

struct GemmSpec : reference::Operation {
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  std::int32_t batches = 1;
  Storage a, b, c, d;
  bool cIsD = false;
  std::optional<Storage> aux;  // for the values before GELU or clamp

  bool bias = false;
  std::optional<weftLtDataType_t> biasType;
  std::int64_t biasBatchStride = 0;

  weftLtDataType_t scaleType = WEFTLT_R_32F;
  bool batchInvariant = false;
  std::int32_t smCountTarget = 0;
  bool alphaVector = false;
  bool amaxD = false;

  /// Whether the activation is built as an expression, and whether that goes on to scale each row
  /// and add a matrix.
  bool tree = false;
  bool residual = false;

  Fill fill = Fill::hpl;
  std::uint64_t seed = 0;
  Placement placement = Placement::aligned;

  /// A linear layer: a swizzled weight, and everything in one type.
  static GemmSpec linear(weftLtDataType_t type, std::int64_t m, std::int64_t n, std::int64_t k);

  bool gated() const { return isGated(activation); }

  bool grouped() const { return groupMode != WEFTLT_GROUP_MODE_NONE; }
  /// The counts as the mode wants them, with expert e's moved to expert e + `shift`.
  std::vector<std::int32_t> groupValues(std::size_t shift = 0) const;

  /// The shapes before any swizzling.
  reference::Shape shapeA() const;
  reference::Shape shapeB() const;
  reference::Shape shapeC() const;
  reference::Shape shapeD() const;
  reference::Shape shapeAux() const;
  reference::Shape shapeBias() const;

  /// All but the pointers and the expression.
  MatmulDesc describe() const;

  double flops() const;
  /// The least that must be read and written.
  double bytes() const;
};

}  // namespace weftlt::client
