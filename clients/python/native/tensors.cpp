#include "tensors.h"

#include <numeric>

namespace weftlt::python {
namespace {

/// DLPackExchangeAPI, as far as it is used.
struct ExchangeTable {
  std::uint32_t major;
  std::uint32_t minor;
  const ExchangeTable* previous;
  std::array<void*, 3> owningFunctions;
  int (*view)(void* tensor, nb::dlpack::dltensor* view);
};

}  // namespace

std::int64_t Tensor::rows() const {
  return std::accumulate(shape, shape + ndim - 1, std::int64_t{1}, std::multiplies{});
}

bool Tensor::isContiguous() const {
  std::int64_t step = 1;
  for (int axis = ndim; axis-- > 0; step *= shape[axis]) {
    if (shape[axis] != 1 && strides[axis] != step) return false;
  }
  return true;
}

bool Tensor::isBfloat16() const { return typeOf(dtype) == WEFTLT_R_16BF; }

std::optional<MatrixView> Tensor::matrix() const {
  const std::optional<weftLtDataType_t> type = typeOf(dtype);
  if (!isContiguous() || (type != WEFTLT_R_32F && type != WEFTLT_R_16BF && type != WEFTLT_R_16F))
    return std::nullopt;
  return MatrixView(data, type.value_or(WEFTLT_R_32F), rows(), width());
}

Torch::Torch(const Device& device, nb::handle module)
    : device_(device),
      tensor_(module.attr("Tensor")),
      parameter_(module.attr("nn").attr("Parameter")),
      isNegated_(tensor_.attr("is_neg")),
      newEmpty_(tensor_.attr("new_empty")),
      emptyLike_(module.attr("empty_like")) {
  const nb::object capsule = nb::getattr(tensor_, "__dlpack_c_exchange_api__", nb::none());
  if (!nb::isinstance<nb::capsule>(capsule)) return;
  const auto* table = static_cast<const ExchangeTable*>(nb::cast<nb::capsule>(capsule).data());
  if (table->major == 1) view_ = table->view;
}

std::optional<Tensor> Torch::view(nb::handle tensor) const {
  if (view_ == nullptr || !(tensor.type().is(tensor_) || tensor.type().is(parameter_)))
    return std::nullopt;
  Tensor seen;
  if (view_(tensor.ptr(), &seen) != 0) {
    PyErr_Clear();
    return std::nullopt;
  }
  if (seen.device.device_type != nb::device::cpu::value || seen.ndim == 0 || seen.data == nullptr ||
      isNegated_(tensor).is(Py_True))
    return std::nullopt;
  seen.data = static_cast<std::byte*>(seen.data) + seen.byte_offset;
  if (reinterpret_cast<std::uintptr_t>(seen.data) * 8 % seen.dtype.bits != 0) return std::nullopt;
  return seen;
}

nb::object Torch::empty(nb::handle like, const Tensor& seen, std::int64_t width) const {
  nb::list shape;
  for (const std::int64_t extent : std::span(seen.shape, seen.ndim - 1)) shape.append(extent);
  shape.append(width);
  return newEmpty_(like, *shape);  // PyTorch parses a list much more slowly
}

}  // namespace weftlt::python
