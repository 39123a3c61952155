// From the caller's tensor descriptors and pointers to checked views.
#pragma once

#include <ostream>

#include "api/guard.h"
#include "core/program.h"
#include "layout/matrix.h"
#include "layout/tensor.h"

namespace weftlt::api {

/// What messages call a tensor, such as "output" or "inputs[2]". It is spelled out only on failure.
struct Label {
  const char* name;
  int index = -1;

  Label(const char* text, int position = -1) : name(text), index(position) {}

  friend std::ostream& operator<<(std::ostream& out, const Label& label) {
    return label.index < 0 ? out << label.name : out << label.name << '[' << label.index << ']';
  }
};

/// A tensor with extents of its own, innermost first.
struct Tensor {
  Box box;
  Strided view;
  Label label = "";

  bool empty() const { return box.volume() == 0; }
};

/// With no data yet.
Tensor readTensor(weftLtTensorDesc_t desc, Label label);

/// A batch of matrices as [batch, outer, inner]. A swizzled one is just its stretch of memory.
Tensor tensorOf(const Matrix& matrix, Index batches, Label label);

/// Refuses an address that is null, or not aligned for the type.
std::byte* checkedAddress(const void* data, DataType type, Label label);

/// An empty tensor needs no data.
void attach(Tensor& tensor, const void* data);

void requireArithmetic(const Tensor& tensor);

/// The tensor's strides for walking `box`.
Strided broadcast(const Tensor& tensor, const Box& box);

/// Whether each position is certain to have memory of its own.
bool hasDistinctElements(const Tensor& output);

/// Refuses an output unless it is certain to share no byte with the other tensor.
void requireApart(const Tensor& output, const Tensor& other);

/// Checks an expression's tensors, by slot, against their roles and against each other. They must
/// have their data. The output may be an input, element for element.
void checkRoles(const Program& program, const Tensor (&tensors)[kSlotCount], bool inDouble);

}  // namespace weftlt::api
