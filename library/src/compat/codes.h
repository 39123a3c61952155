// The peers' formats that no kernel reads or writes: FNUZ, FP6, plain FP4 and int4, scales in small
// floats, and outputs with scales for each block. The CPU converts them on either side of a matmul.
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

/// A type of scales alone: it has no sign and no infinity, and 0xFF is NaN.
inline constexpr std::int32_t kUe5m3 = 34;

/// Four codes of FP6 fill three bytes, from the low bits up.
inline constexpr std::int32_t kE2M3 = 31;
inline constexpr std::int32_t kE3M2 = 32;

constexpr bool isFp6(std::int32_t type) { return type == kE2M3 || type == kE3M2; }

constexpr bool isSmallFloat(std::int32_t type) {
  return isByteFloat(type) || isFp6(type) || type == WEFTLT_R_4F_E2M1;
}

/// 4U stands for hipBLASLt's unsigned encoding of 4I, whose zero point is 8 unless it is given.
constexpr bool isInt4(std::int32_t type) { return type == WEFTLT_R_4I || type == WEFTLT_R_4U; }

constexpr bool isBlockScaled(std::int32_t mode) {
  return mode == kVec16Ue4m3 || mode == WEFTLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0 ||
         mode == WEFTLT_MATMUL_MATRIX_SCALE_GROUP_BY_LINE ||
         mode == WEFTLT_MATMUL_MATRIX_SCALE_GROUP_BY_GROUP;
}

/// These two take the small floats and UE5M3. Encoding rounds to nearest even, and saturates.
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

/// A batch of matrices of small floats, or of int4.
struct Codes {
  std::int32_t type = 0;
  /// Its own type says only how wide the codes are, and a byte for FP6, whose batch stride counts
  /// bytes. Blocks run along its lines.
  Matrix lines;
  Index batches = 0;
  /// Passed over unless it is block-scaled.
  Scale scale;
  bool hasZeroPoints = false;
};

/// Writes every line in turn, with no gaps. bf16 holds any code times its block's scale.
void expand(const Codes& codes, BFloat16* values);

/// The same for int4: each code less its zero point. The scales are left to the kernels.
void expand(const Codes& codes, std::int8_t* values);

/// The way back, which also chooses and writes the blocks' scales, for the values times `factor`.
/// The steps are those of "1D Block Quantization" in cuBLAS's manual, whose order decides ties.
void compress(const float* values, float factor, const Codes& codes);

}  // namespace weftlt::compat
