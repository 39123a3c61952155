// Tensors with their memory, and expressions, for the clients and tests.
#pragma once

#include <initializer_list>
#include <memory>
#include <optional>

#include "common/api.h"
#include "common/device.h"
#include "common/fill.h"
#include "reference/tensor.h"

namespace weftlt::client {

using reference::Position;

class Tensor : public reference::TensorView {
 public:
  /// Its memory starts as NaN, and reaches exactly as far as its strides do.
  Tensor(const Device& device, weftLtDataType_t elementType, const Position& sizes,
         const std::optional<Position>& steps = std::nullopt,
         Placement placement = Placement::atEnd);

  /// Another view of the same memory, which begins `offset` elements on.
  Tensor view(const Position& sizes, const Position& steps, std::int64_t offset = 0) const;

  /// Fills its gaps too.
  const Tensor& fill(Fill kind, std::uint64_t seed) const;

  weftLtTensorDesc_t desc() const { return desc_.get(); }
  operator weftLtTensor_t() const { return {desc(), data}; }

  Buffer buffer;

 private:
  void describe();

  std::shared_ptr<weftLtTensorDescOpaque_t> desc_;
};

class Expr {
 public:
  Expr();

  weftLtNode_t input(int operand) const { return add(weftLtExprAddInput, operand); }
  weftLtNode_t constant(double value) const { return add(weftLtExprAddConstant, value); }
  weftLtNode_t matmul(weftLtMatmulValue_t value) const {
    return add(weftLtExprAddMatmulValue, value);
  }
  weftLtNode_t store(weftLtNode_t source, int operand) const {
    return add(weftLtExprAddStore, source, operand);
  }
  weftLtNode_t amax(weftLtNode_t source, int operand) const {
    return add(weftLtExprAddAmax, source, operand);
  }
  weftLtNode_t op(weftLtElementwiseOp_t operation,
                  std::initializer_list<weftLtNode_t> arguments) const {
    return add(weftLtExprAddOp, operation, static_cast<int>(arguments.size()), arguments.begin());
  }

  operator weftLtExpr_t() const { return expr_.get(); }

  /// Makes this the epilogue. Both it and the operands must outlive the descriptor's use.
  void attachTo(MatmulDesc& desc, std::span<const weftLtTensor_t> operands) const;

 private:
  template <class Function, class... Arguments>
  weftLtNode_t add(Function function, Arguments... arguments) const {
    weftLtNode_t node = 0;
    check(function(expr_.get(), arguments..., &node));
    return node;
  }

  std::shared_ptr<weftLtExpression> expr_;
};

}  // namespace weftlt::client
