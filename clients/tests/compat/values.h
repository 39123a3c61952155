// Matrices for the tests of the peers' APIs, and their product by its definition.
#pragma once

#include <gmock/gmock.h>
#include <weftlt/weftlt.h>

#include <cmath>
#include <cstdint>
#include <functional>
#include <random>
#include <vector>

#include "reference/number.h"

namespace weftlt::test {

inline constexpr int kE4M3Fnuz = 1000, kE5M2Fnuz = 1001;

inline double magnitudeOf(int code, int steps, int bias) {
  const int exponent = code / steps;
  const double fraction = static_cast<double>(code % steps) / steps;
  return exponent == 0 ? std::ldexp(fraction, 1 - bias) : std::ldexp(1 + fraction, exponent - bias);
}

inline double fnuzValue(int type, int code) {
  if (code == 0x80) return NAN;
  const int steps = type == kE4M3Fnuz ? 8 : 4, bias = type == kE4M3Fnuz ? 8 : 16;
  const double size = magnitudeOf(code % 0x80, steps, bias);
  return code > 0x80 ? -size : size;
}

/// The nearest, or of two the even one.
inline int fnuzCode(int type, double value) {
  if (std::isnan(value)) return 0x80;
  int code = 0;
  for (; code < 0x7F; ++code) {
    const double middle = (fnuzValue(type, code) + fnuzValue(type, code + 1)) / 2;
    if (std::abs(value) < middle || (std::abs(value) == middle && code % 2 == 0)) break;
  }
  return value < 0 && code != 0 ? code + 0x80 : code;
}

inline constexpr int kE2M3 = 31, kE3M2 = 32;

/// By OCP's specification of microscaling formats.
inline double fp6Value(int type, int code) {
  const int steps = type == kE2M3 ? 8 : 4, bias = type == kE2M3 ? 1 : 3;
  const double size = magnitudeOf(code % 32, steps, bias);
  return code >= 32 ? -size : size;
}

/// Column-major, with no gaps. It starts as small whole numbers, so that every sum is exact.
class Values {
 public:
  Values(int elementType, int rowCount, int colCount = 1)
      : type(elementType), rows(rowCount), cols(colCount), bytes(size() * rows * cols + 1) {
    static std::minstd_rand random;
    for (int index = 0; index < rows * cols; ++index)
      set(index, static_cast<int>(random() % 7) - 3);
  }

  double operator()(int row, int col = 0) const {
    const int index = row + col * rows;
    if (type >= kE4M3Fnuz) return fnuzValue(type, bytes[index]);
    if (isFp6()) {
      const int word = bytes[index * 6 / 8] + 256 * bytes[index * 6 / 8 + 1];
      return fp6Value(type, word >> index * 6 % 8 & 63);
    }
    if (!isNibble()) return reference::decode(native(), &bytes[index * size()]);
    const std::uint8_t code = bytes[index / 2] >> 4 * (index % 2) & 15;
    return reference::decode(native(), &code);
  }

  void set(int index, double value) {
    if (type >= kE4M3Fnuz) {
      bytes[index] = fnuzCode(type, value);
    } else if (isFp6()) {
      int code = 0;
      while (code < 63 && fp6Value(type, code) != value) ++code;
      for (int bit = 0, at = index * 6; bit < 6; ++bit, ++at)
        bytes[at / 8] = (bytes[at / 8] & ~(1 << at % 8)) | (code >> bit & 1) << at % 8;
    } else if (isNibble()) {
      std::uint8_t code = 0;
      reference::encode(native(), value, &code);
      bytes[index / 2] = index % 2 == 0 ? code : (bytes[index / 2] & 15) | code << 4;
    } else {
      reference::encode(native(), value, &bytes[index * size()]);
    }
  }

  double rounded(double value) const {
    return type >= kE4M3Fnuz ? fnuzValue(type, fnuzCode(type, value))
                             : reference::rounded(native(), value);
  }

  void* data() { return bytes.data(); }

  int type, rows, cols;
  std::vector<std::uint8_t> bytes;

 private:
  weftLtDataType_t native() const { return static_cast<weftLtDataType_t>(type); }
  bool isNibble() const { return type == WEFTLT_R_4F_E2M1 || type == WEFTLT_R_4I; }
  bool isFp6() const { return type == kE2M3 || type == kE3M2; }
  std::size_t size() const {
    return type >= kE4M3Fnuz || isFp6() ? 1 : reference::sizeOf(native());
  }
};

using Element = std::function<double(int, int)>;

/// The sum over k of a(k, m) * b(k, n).
inline double dot(const Element& a, const Element& b, int depth, int m, int n) {
  double sum = 0;
  for (int k = 0; k < depth; ++k) sum += a(k, m) * b(k, n);
  return sum;
}

inline double dot(const Values& a, const Values& b, int m, int n) {
  return dot(std::cref(a), std::cref(b), a.rows, m, n);
}

/// Each element is the true one, rounded once.
inline void expectValues(const Values& d, const Element& truth) {
  for (int n = 0; n < d.cols; ++n)
    for (int m = 0; m < d.rows; ++m) ASSERT_EQ(d(m, n), d.rounded(truth(m, n))) << m << ", " << n;
}

inline void expectMessage(const char* part) {
  EXPECT_THAT(weftLtGetLastErrorMessage(), testing::HasSubstr(part));
}

}  // namespace weftlt::test
