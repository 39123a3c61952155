// From the caller's weftLtScales_t to a checked view.
#pragma once

#include "api/tensor.h"
#include "layout/scales.h"

namespace weftlt::api {

/// The scales of a batch of matrices, whose lines run along K.
class ScaleOperand {
 public:
  /// `name` is what messages call the scales.
  ScaleOperand(const weftLtScales_t& given, const Matrix& matrix, Index batches, const char* name);

  /// With no data until attach().
  const Scales& view() const { return view_; }
  Index count() const { return count_; }

  /// Whether they cannot wait until the sums are finished.
  bool applyAlongK() const;

  /// Takes the pointers, which must be there.
  void attach();
  void requireApartFrom(const Tensor& other) const;

 private:
  Index layOut(Index lines, Index depth);
  void readGroupFormat();

  weftLtScales_t given_;
  const char* name_;
  Scales view_;
  Index count_ = 0;
};

}  // namespace weftlt::api
