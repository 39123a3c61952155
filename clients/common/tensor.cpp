#include "common/tensor.h"

#include <algorithm>

namespace weftlt::client {

Tensor::Tensor(const Device& device, weftLtDataType_t elementType, const Position& sizes,
               const std::optional<Position>& steps, Placement placement)
    : TensorView{elementType, sizes, {}} {
  weftLtTensorDescOpaque_t packed;  // refuses sizes that would overflow
  check(weftLtTensorDescInit(&packed, type, static_cast<int>(sizes.size()), sizes.data(), nullptr,
                             WEFTLT_ORDER_ROW));
  strides = steps ? *steps : reference::rowMajorStrides(sizes);
  describe();
  if (std::ranges::count(extents, 0) > 0) return;

  std::int64_t below = 0;
  std::int64_t above = 1;
  for (std::size_t dim = 0; dim < extents.size(); ++dim) {
    (strides[dim] < 0 ? below : above) += std::abs(strides[dim]) * (extents[dim] - 1);
  }
  buffer = device.allocate((below + above) * reference::sizeOf(type), placement);
  std::ranges::fill(buffer, std::byte{0xFF});
  data = buffer.data() + below * reference::sizeOf(type);
}

void Tensor::describe() {
  weftLtTensorDesc_t made = nullptr;
  check(weftLtTensorDescCreate(&made, type, static_cast<int>(extents.size()), extents.data(),
                               strides.data(), WEFTLT_ORDER_ROW));
  desc_.reset(made, weftLtTensorDescDestroy);
}

Tensor Tensor::view(const Position& sizes, const Position& steps, std::int64_t offset) const {
  Tensor other = *this;
  other.extents = sizes;
  other.strides = steps;
  other.data += offset * static_cast<std::int64_t>(reference::sizeOf(type));
  other.describe();
  return other;
}

const Tensor& Tensor::fill(Fill kind, std::uint64_t seed) const {
  client::fill({{type, static_cast<std::int64_t>(buffer.size() / reference::sizeOf(type)), 1},
                buffer.data()},
               kind, seed);
  return *this;
}

Expr::Expr() {
  weftLtExpr_t made = nullptr;
  check(weftLtExprCreate(&made));
  expr_.reset(made, weftLtExprDestroy);
}

void Expr::attachTo(MatmulDesc& desc, std::span<const weftLtTensor_t> operands) const {
  desc.set(WEFTLT_MATMUL_DESC_EPILOGUE_EXPR, expr_.get());
  desc.set(WEFTLT_MATMUL_DESC_EPILOGUE_OPERANDS, operands.data());
  desc.set(WEFTLT_MATMUL_DESC_EPILOGUE_OPERAND_COUNT, static_cast<std::int32_t>(operands.size()));
}

}  // namespace weftlt::client
