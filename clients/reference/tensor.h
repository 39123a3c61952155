// Strided tensors, and the scalar operations by their definitions.
#pragma once

#include <weftlt/weftlt.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "reference/number.h"

namespace weftlt::reference {

/// One number for each dimension, outermost first.
using Position = std::vector<std::int64_t>;

Position rowMajorStrides(const Position& extents);

void forEachPosition(const Position& extents, const std::function<void(const Position&)>& function);

struct TensorView {
  weftLtDataType_t type = WEFTLT_R_32F;
  Position extents;
  Position strides = rowMajorStrides(extents);
  std::byte* data = nullptr;

  /// `position` may be one in a larger tensor that this broadcasts to.
  std::byte* at(const Position& position) const;
  double get(const Position& position) const { return decode(type, at(position)); }
};

int arityOf(weftLtElementwiseOp_t op);

double apply(weftLtElementwiseOp_t op, std::span<const double> arguments);

/// Whether `actual` is op(arguments), computed in `computeType` and rounded once to `type`.
bool isRight(weftLtElementwiseOp_t op, std::span<const double> arguments,
             weftLtDataType_t computeType, weftLtDataType_t type, double actual);

}  // namespace weftlt::reference
