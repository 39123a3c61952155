// The peers' formats that no kernel reads or writes: FNUZ, plain FP4, NVFP4's scales, and outputs
// with scales for each block. The CPU converts them on either side of a matmul.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>

#include "compat/descriptors.h"
#include "layout/matrix.h"
#include "numeric/convert.h"

namespace weftlt::compat {

/// FP8 with half the values of the usual types, no infinity, and NaN in the place of -0.
inline constexpr std::int32_t kE4M3Fnuz = 1000;
inline constexpr std::int32_t kE5M2Fnuz = 1001;

constexpr bool isFnuz(std::int32_t type) { return type == kE4M3Fnuz || type == kE5M2Fnuz; }

constexpr bool isByteFloat(std::int32_t type) {
  return isFnuz(type) || isFp8(static_cast<DataType>(type));
}

constexpr bool isSmallFloat(std::int32_t type) {
  return isByteFloat(type) || type == WEFTLT_R_4F_E2M1;
}

/// Whether a mode has a scale of one byte for every 16 or 32 values. GROUP_BY_LINE stands for
/// hipBLASLt's VEC32_UE8M0.
constexpr bool isBlockScaled(std::int32_t mode) {
  return mode == kVec16Ue4m3 || mode == WEFTLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0 ||
         mode == WEFTLT_MATMUL_MATRIX_SCALE_GROUP_BY_LINE;
}

/// These two take the small floats. Encoding rounds to nearest even, and saturates.
float decode(std::int32_t type, unsigned code);
unsigned encode(std::int32_t type, float value);

/// NaN if any value is.
template <class T>
float largestMagnitude(std::span<const T> values) {
  float largest = 0;
  for (const T& element : values) {
    const float magnitude = std::abs(widen(element));
    if (magnitude > largest || std::isnan(magnitude)) largest = magnitude;
  }
  return largest;
}

/// A batch of matrices of small floats.
struct Codes {
  std::int32_t type = 0;
  /// Its own type says only how wide the codes are. Blocks run along its lines.
  Matrix lines;
  Index batches = 0;
  /// Passed over unless it is block-scaled.
  Scale scale;
};

/// Writes every line in turn, with no gaps. bf16 holds any code times its block's scale.
void expand(const Codes& codes, BFloat16* values);

/// The way back, which also chooses and writes the blocks' scales, for the values times `factor`.
/// The steps are those of "1D Block Quantization" in cuBLAS's manual, whose order decides ties.
void compress(const float* values, float factor, const Codes& codes);

}  // namespace weftlt::compat
