#include "reference/number.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <stdexcept>
#include <vector>

namespace weftlt::reference {
namespace {

/// An IEEE-style binary format.
struct Format {
  int exponentBits;
  int fractionBits;

  int bias() const { return (1 << (exponentBits - 1)) - 1; }
  std::uint64_t specialExponent() const { return (std::uint64_t{1} << exponentBits) - 1; }
  std::uint64_t signBit() const { return std::uint64_t{1} << (exponentBits + fractionBits); }

  /// The exponent of `value`, or the subnormals'.
  int exponentOf(double value) const { return std::max(std::ilogb(value), 1 - bias()); }

  double valueOf(std::uint64_t bits) const {
    const std::uint64_t exponent = (bits >> fractionBits) & specialExponent();
    const double fraction = std::ldexp(
        static_cast<double>(bits & ((std::uint64_t{1} << fractionBits) - 1)), -fractionBits);
    double magnitude = std::ldexp(1 + fraction, static_cast<int>(exponent) - bias());
    if (exponent == 0) magnitude = std::ldexp(fraction, 1 - bias());
    if (exponent == specialExponent()) {
      magnitude = fraction == 0 ? std::numeric_limits<double>::infinity() : std::nan("");
    }
    return (bits & signBit()) != 0 ? -magnitude : magnitude;
  }

  std::uint64_t bitsOf(double value) const {
    const std::uint64_t sign = std::signbit(value) ? signBit() : 0;
    const std::uint64_t infinity = specialExponent() << fractionBits;
    if (std::isnan(value)) return sign | infinity | std::uint64_t{1} << (fractionBits - 1);
    const int exponent = exponentOf(value);
    if (exponent > bias()) return sign | infinity;
    // The significand's leading one, or a carry out of it, adds to the exponent field.
    const auto significand = static_cast<std::uint64_t>(
        std::nearbyint(std::ldexp(std::fabs(value), fractionBits - exponent)));
    return sign |
           ((static_cast<std::uint64_t>(exponent + bias() - 1) << fractionBits) + significand);
  }
};

Format formatOf(weftLtDataType_t type) {
  switch (type) {
    case WEFTLT_R_64F: return {11, 52};
    case WEFTLT_R_32F: return {8, 23};
    case WEFTLT_R_16F: return {5, 10};
    case WEFTLT_R_16BF: return {8, 7};
    default: throw std::invalid_argument("the reference has no arithmetic for this type");
  }
}

template <class T>
T read(const void* element) {
  T value;
  std::memcpy(&value, element, sizeof value);
  return value;
}

template <weftLtDataType_t kType>
double decodeByTable(const void* element) {
  static const std::vector<double> kValues = [] {
    std::vector<double> values(1 << 16);
    for (size_t bits = 0; bits < values.size(); ++bits)
      values[bits] = formatOf(kType).valueOf(bits);
    return values;
  }();
  return kValues[read<std::uint16_t>(element)];
}

}  // namespace

std::size_t sizeOf(weftLtDataType_t type) {
  switch (type) {
    case WEFTLT_R_64F: return 8;
    case WEFTLT_R_32F: return 4;
    case WEFTLT_R_16F:
    case WEFTLT_R_16BF: return 2;
    default: return 1;
  }
}

double decode(weftLtDataType_t type, const void* element) {
  switch (type) {
    case WEFTLT_R_64F: return read<double>(element);
    case WEFTLT_R_32F: return read<float>(element);
    case WEFTLT_R_16F: return decodeByTable<WEFTLT_R_16F>(element);
    case WEFTLT_R_16BF: return decodeByTable<WEFTLT_R_16BF>(element);
    default: throw std::invalid_argument("the reference cannot decode this type");
  }
}

void encode(weftLtDataType_t type, double value, void* element) {
  const std::uint64_t bits = formatOf(type).bitsOf(value);
  std::memcpy(element, &bits, sizeOf(type));
}

double rounded(weftLtDataType_t type, double value) {
  return formatOf(type).valueOf(formatOf(type).bitsOf(value));
}

double spacing(weftLtDataType_t type, double value) {
  return std::ldexp(1, formatOf(type).exponentOf(value) - formatOf(type).fractionBits);
}

}  // namespace weftlt::reference
