// The scales of a quantised matrix, from the formulas in the header.
#pragma once

#include <weftlt/weftlt.h>

#include <cstdint>

namespace weftlt::reference {

/// In host memory, for `batches` matrices of `lines` x `depth`.
struct ScaleView {
  weftLtScales_t given = {};
  std::int64_t lines = 0;
  std::int64_t depth = 0;
  std::int64_t batches = 1;
  bool sharedMatrix = false;

  weftLtDataType_t type() const;
  /// How much of K shares a scale.
  std::int64_t groupSize() const;
  /// Of all the scales, padding included.
  std::int64_t count() const;
  std::int64_t indexOf(std::int64_t line, std::int64_t k, std::int64_t batch) const;

  double scale(std::int64_t line, std::int64_t k, std::int64_t batch = 0) const;
  double zero(std::int64_t line, std::int64_t k, std::int64_t batch = 0) const;

 private:
  std::int64_t countOfOne() const;
  bool hasSetPerBatch() const;
};

}  // namespace weftlt::reference
