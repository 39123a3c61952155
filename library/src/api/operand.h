// From the caller's layouts and pointers to checked views.
#pragma once

#include <cstddef>

#include "api/descriptors.h"
#include "layout/matrix.h"

namespace weftlt::api {

/// A layout that is consistent in itself, and whose offsets cannot overflow.
class Operand {
 public:
  /// Whether an ld of 0 may repeat one column, or in WEFTLT_ORDER_ROW one row.
  enum class ZeroLd : std::uint8_t { refused, repeats };

  /// `name` is what messages call the layout.
  Operand(const Layout& layout, const char* name, ZeroLd zeroLd = ZeroLd::refused);
  Operand(weftLtMatrixLayout_t layout, const char* name, ZeroLd zeroLd = ZeroLd::refused)
      : Operand(read<Layout>(layout, name), name, zeroLd) {}

  const Layout& layout() const { return layout_; }
  const char* name() const { return name_; }
  Index rows() const { return matrix_.inner; }
  Index cols() const { return matrix_.outer; }
  Index batches() const { return layout_.batchCount; }
  std::size_t bytes() const { return bytes_; }

  /// One line for each column, and no data yet.
  const Matrix& matrix() const { return matrix_; }

 private:
  void viewAsSwizzled();
  void viewAsPlain(ZeroLd zeroLd);
  void viewAsBlocks();
  void measure();

  Layout layout_;
  const char* name_;
  Matrix matrix_;
  std::size_t bytes_ = 0;
};

/// Gives `matrix` its data, which must be there and be aligned for the type.
void attach(Matrix& matrix, const void* data, const char* name);

void requireStrided(const Operand& operand);

void requireSameBatches(const Operand& a, const Operand& b);

/// Refuses an output whose batches would write over each other.
void requireDistinctBatches(const Operand& output);

/// Refuses an output that may share memory with an input.
void requireApart(const Matrix& output, const char* outputName, const Matrix& input,
                  const char* inputName, Index batches);

/// Whether two views of equal extents are one and the same.
bool sameElements(const Matrix& a, const Matrix& b);

/// A scalar on the host.
double readScalar(const void* pointer, DataType type, const char* name);

/// A scalar on the device, which is checked but not read.
Matrix scalarAt(const void* pointer, DataType type, const char* name);

}  // namespace weftlt::api
