// PyTorch's tensors, read through DLPack's table of C functions, which is many times as quick as a
// capsule. No part of PyTorch is linked.
#pragma once

#include <optional>
#include <span>

#include "device.h"

namespace weftlt::python {

/// A view that lasts while its tensor is unchanged.
struct Tensor : nb::dlpack::dltensor {
  std::int64_t width() const { return shape[ndim - 1]; }
  /// All axes but the last, as one.
  std::int64_t rows() const;
  std::size_t bytes() const { return rows() * width() * dtype.bits / 8; }
  bool isContiguous() const;
  bool isFloat32() const { return dtype == nb::dtype<float>(); }
  bool isBfloat16() const;
  /// Empty unless it is contiguous, in f32, bf16 or f16.
  std::optional<MatrixView> matrix() const;
};

class Torch {
 public:
  Torch(const Device& device, nb::handle module);

  const Device& device() const { return device_; }

  /// Empty unless it is an ordinary tensor on the CPU, with an axis. Empty for all if PyTorch is
  /// older than 2.10.
  std::optional<Tensor> view(nb::handle tensor) const;

  /// As `like`, which `seen` is the view of, but contiguous and with this last axis.
  nb::object empty(nb::handle like, const Tensor& seen, std::int64_t width) const;
  nb::object emptyLike(nb::handle like) const { return emptyLike_(like); }

 private:
  const Device& device_;
  nb::object tensor_;
  nb::object parameter_;
  nb::object isNegated_;
  nb::object newEmpty_;
  nb::object emptyLike_;
  int (*view_)(void* tensor, nb::dlpack::dltensor* view) = nullptr;
};

}  // namespace weftlt::python
