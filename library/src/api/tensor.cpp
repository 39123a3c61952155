#include "api/tensor.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>

#include "api/descriptors.h"
#include "api/names.h"

namespace weftlt::api {
namespace {

/// Prints a box as the caller wrote it, outermost first.
struct Extents {
  const Box& box;

  friend std::ostream& operator<<(std::ostream& out, const Extents& extents) {
    out << '[';
    for (int dim = extents.box.rank - 1; dim >= 0; --dim)
      out << extents.box.extents[dim] << (dim > 0 ? ", " : "");
    return out << ']';
  }
};

/// The addresses that a tensor covers, leaving out the dimensions whose stride in bytes is a
/// multiple of `period`, if one is given.
Range footprint(const Tensor& tensor, Index period = 0) {
  const Index bytes = elementBytes(tensor.view.type);
  const auto start = static_cast<Index>(reinterpret_cast<std::uintptr_t>(tensor.view.data));
  Range range{start, start + bytes};
  for (int dim = 0; dim < tensor.box.rank; ++dim) {
    if (tensor.box.extents[dim] == 1) continue;
    const Index stride = tensor.view.strides[dim] * bytes;
    if (period != 0 && stride % period == 0) continue;
    (stride < 0 ? range.begin : range.end) += stride * (tensor.box.extents[dim] - 1);
  }
  return range;
}

/// Two views of one tensor, such as its halves, are apart if they keep to different stretches of
/// each period of some stride.
bool areApart(const Tensor& a, const Tensor& b) {
  if (footprint(a).end <= footprint(b).begin || footprint(b).end <= footprint(a).begin) return true;
  for (const Tensor* tensor : {&a, &b}) {
    for (int dim = 0; dim < tensor->box.rank; ++dim) {
      if (tensor->box.extents[dim] == 1 || tensor->view.strides[dim] == 0) continue;
      const Index period = std::abs(tensor->view.strides[dim]) * elementBytes(tensor->view.type);
      const Range first = footprint(a, period);
      const Range second = footprint(b, period);
      const Index gap = ((second.begin - first.begin) % period + period) % period;
      if (gap >= first.size() && gap + second.size() <= period) return true;
    }
  }
  return false;
}

bool sameElements(const Tensor& output, const Tensor& input) {
  const Strided view = broadcast(input, output.box);
  for (int dim = 0; dim < output.box.rank; ++dim) {
    if (output.box.extents[dim] > 1 && view.strides[dim] != output.view.strides[dim]) return false;
  }
  return view.data == output.view.data && elementBytes(view.type) == elementBytes(output.view.type);
}

}  // namespace

Tensor readTensor(weftLtTensorDesc_t desc, Label label) {
  require(desc != nullptr, "the descriptor of ", label, " is NULL");
  const auto stored = read<TensorDesc>(desc, "a tensor's descriptor");
  return {stored.box, {nullptr, stored.type, stored.strides}, label};
}

Tensor tensorOf(const Matrix& matrix, Index batches, Label label) {
  if (matrix.indirect) {
    // Its memory is unknown, so it is taken to overlap nothing.
    return {{3, {{matrix.inner, matrix.outer, batches}}},
            {nullptr, matrix.type, {{1, matrix.inner, matrix.inner * matrix.outer}}},
            label};
  }
  const Matrix whole = matrix.withPadding().asBytes();
  return {{3, {{whole.inner, whole.outer, batches}}},
          {matrix.data, whole.type, {{whole.innerStride, whole.outerStride, whole.batchStride}}},
          label};
}

std::byte* checkedAddress(const void* data, DataType type, Label label) {
  const Index alignment = greater(elementBytes(type), 1);
  require(data != nullptr, label, " is NULL");
  require((reinterpret_cast<std::uintptr_t>(data) & (alignment - 1)) == 0, label, " is at ", data,
          "; its type needs an alignment of ", alignment, " bytes");
  return static_cast<std::byte*>(const_cast<void*>(data));
}

void attach(Tensor& tensor, const void* data) {
  if (!tensor.empty()) tensor.view.data = checkedAddress(data, tensor.view.type, tensor.label);
}

void requireArithmetic(const Tensor& tensor) {
  if (isArithmetic(tensor.view.type)) return;
  fail(WEFTLT_STATUS_NOT_SUPPORTED, tensor.label, "'s type is ",
       nameOf(kDataTypes, tensor.view.type),
       ", which can only be copied; arithmetic takes f16, bf16, f32 and f64");
}

Strided broadcast(const Tensor& tensor, const Box& box) {
  Strided view = tensor.view;
  for (int dim = 0; dim < tensor.box.rank; ++dim) {
    const Index extent = tensor.box.extents[dim];
    require(extent == 1 || (dim < box.rank && extent == box.extents[dim]), tensor.label, " is ",
            Extents{tensor.box}, ", which does not broadcast to ", Extents{box});
    if (extent == 1) view.strides[dim] = 0;
  }
  return view;
}

bool hasDistinctElements(const Tensor& output) {
  if (output.empty()) return true;
  // Each dimension must step over all that the finer ones span.
  std::array<std::pair<Index, Index>, kMaxRank> axes{};
  for (int dim = 0; dim < output.box.rank; ++dim) {
    if (output.box.extents[dim] > 1)
      axes[dim] = {std::abs(output.view.strides[dim]), output.box.extents[dim]};
  }
  std::ranges::sort(axes);
  Index span = 1;
  for (const auto& [stride, extent] : axes) {
    if (extent == 0) continue;
    if (stride < span) return false;
    span += (extent - 1) * stride;
  }
  return true;
}

void requireApart(const Tensor& output, const Tensor& other) {
  if (output.view.data == nullptr || other.view.data == nullptr || other.empty()) return;
  require(areApart(output, other), output.label, " overlaps ", other.label,
          "; it needs its own memory");
}

void checkRoles(const Program& program, const Tensor (&tensors)[kSlotCount], bool inDouble) {
  const Box& box = tensors[kOutputSlot].box;
  for (int slot = 0; slot < kSlotCount; ++slot) {
    const Tensor& tensor = tensors[slot];
    if (program.reduces(slot)) {
      require(
          tensor.box.volume() == 1 && tensor.view.type == (inDouble ? WEFTLT_R_64F : WEFTLT_R_32F),
          tensor.label, " takes an amax, so it must be one ", inDouble ? "f64" : "f32");
    } else if (program.stores(slot)) {
      broadcast(tensor, box);
      require(tensor.box.volume() == box.volume(), tensor.label, " is ", Extents{tensor.box},
              ", but it is stored to, so it must be ", Extents{box});
      require(
          hasDistinctElements(tensor), tensor.label,
          " overlaps itself: each of its strides must step over all that the smaller ones span");
    } else {
      continue;
    }
    for (int other = 0; other < kSlotCount; ++other) {
      if (other == slot || tensors[other].view.data == nullptr) continue;
      const bool inPlace =
          slot == kOutputSlot && program.loads(other) && sameElements(tensor, tensors[other]);
      if (!inPlace) requireApart(tensor, tensors[other]);
    }
  }
}

}  // namespace weftlt::api
