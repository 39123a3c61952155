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
  bool hasInfinity = true;  // if not, the top exponent is an ordinary one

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
    if (hasInfinity && exponent == specialExponent()) {
      magnitude = fraction == 0 ? std::numeric_limits<double>::infinity() : std::nan("");
    }
    return (bits & signBit()) != 0 ? -magnitude : magnitude;
  }

  std::uint64_t bitsOf(double value) const {
    const std::uint64_t sign = std::signbit(value) ? signBit() : 0;
    const std::uint64_t infinity = specialExponent() << fractionBits;
    if (std::isnan(value)) return sign | infinity | std::uint64_t{1} << (fractionBits - 1);
    const int exponent = exponentOf(value);
    if (hasInfinity && exponent > bias()) return sign | infinity;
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
    case WEFTLT_R_8F_E5M2: return {5, 2};
    case WEFTLT_R_8F_E4M3: return {4, 3, false};
    case WEFTLT_R_4F_E2M1: return {2, 1, false};
    case WEFTLT_R_8F_UE8M0: return {8, 0};
    default: throw std::invalid_argument("this type is not a float");
  }
}

bool isUnsigned(weftLtDataType_t type) { return type == WEFTLT_R_8U || type == WEFTLT_R_4U; }

double valueOfBits(weftLtDataType_t type, std::uint64_t bits) {
  if (isInteger(type)) {
    const auto value = static_cast<double>(bits);
    return value > largest(type) ? value - std::ldexp(1, bitsIn(type)) : value;
  }
  if (type == WEFTLT_R_8F_UE8M0)
    return bits == 255 ? NAN : std::ldexp(1, static_cast<int>(bits) - 127);
  if (type == WEFTLT_R_8F_E4M3 && bits % 128 == 127) return NAN;
  return formatOf(type).valueOf(bits);
}

std::uint64_t bitsOfValue(weftLtDataType_t type, double value) {
  if (isInteger(type)) {
    const double least = isUnsigned(type) ? 0 : -largest(type) - 1;
    const double whole =
        std::isnan(value) ? 0 : std::clamp(std::nearbyint(value), least, largest(type));
    return static_cast<std::uint64_t>(whole < 0 ? whole + std::ldexp(1, bitsIn(type)) : whole);
  }
  if (bitsIn(type) > 8) return formatOf(type).bitsOf(value);
  if (type == WEFTLT_R_8F_UE8M0)
    return std::isnan(value) ? 255 : std::clamp(std::ilogb(value), -127, 127) + 127;
  if (std::isnan(value)) return type == WEFTLT_R_4F_E2M1 ? 0 : 0x7F;
  return formatOf(type).bitsOf(std::clamp(value, -largest(type), largest(type)));
}

template <class T>
T read(const void* element) {
  T value;
  std::memcpy(&value, element, sizeof value);
  return value;
}

template <weftLtDataType_t kType, class Bits>
double decodeByTable(const void* element) {
  static const std::vector<double> kValues = [] {
    std::vector<double> values(1 << 8 * sizeof(Bits));
    for (size_t bits = 0; bits < values.size(); ++bits) values[bits] = valueOfBits(kType, bits);
    return values;
  }();
  return kValues[read<Bits>(element)];
}

}  // namespace

int bitsIn(weftLtDataType_t type) {
  if (type >= WEFTLT_GGUF_TYPES || type == WEFTLT_R_16BF_LOSSLESS) return 0;
  switch (type) {
    case WEFTLT_R_64F: return 64;
    case WEFTLT_R_32F:
    case WEFTLT_R_32I: return 32;
    case WEFTLT_R_16F:
    case WEFTLT_R_16BF: return 16;
    case WEFTLT_R_4I:
    case WEFTLT_R_4U:
    case WEFTLT_R_4F_E2M1: return 4;
    default: return 8;
  }
}

std::size_t sizeOf(weftLtDataType_t type) { return (bitsIn(type) + 7) / 8; }

bool isInteger(weftLtDataType_t type) {
  return isUnsigned(type) || type == WEFTLT_R_32I || type == WEFTLT_R_8I || type == WEFTLT_R_4I;
}

double largest(weftLtDataType_t type) {
  if (isInteger(type))
    return static_cast<double>((std::int64_t{1} << (bitsIn(type) - (isUnsigned(type) ? 0 : 1))) -
                               1);
  if (type == WEFTLT_R_8F_E4M3) return 448;
  if (type == WEFTLT_R_4F_E2M1) return 6;
  return std::ldexp(2 - spacing(type, 1), formatOf(type).bias());
}

double decode(weftLtDataType_t type, const void* element) {
  switch (type) {
    case WEFTLT_R_64F: return read<double>(element);
    case WEFTLT_R_32F: return read<float>(element);
    case WEFTLT_R_32I: return read<std::int32_t>(element);
    case WEFTLT_R_16F: return decodeByTable<WEFTLT_R_16F, std::uint16_t>(element);
    case WEFTLT_R_16BF: return decodeByTable<WEFTLT_R_16BF, std::uint16_t>(element);
    case WEFTLT_R_8F_E4M3: return decodeByTable<WEFTLT_R_8F_E4M3, std::uint8_t>(element);
    case WEFTLT_R_8F_E5M2: return decodeByTable<WEFTLT_R_8F_E5M2, std::uint8_t>(element);
    case WEFTLT_R_8I: return read<std::int8_t>(element);
    default: return valueOfBits(type, read<std::uint8_t>(element) % (1U << bitsIn(type)));
  }
}

void encode(weftLtDataType_t type, double value, void* element) {
  const std::uint64_t bits = bitsOfValue(type, value);
  std::memcpy(element, &bits, sizeOf(type));
}

double rounded(weftLtDataType_t type, double value) {
  return valueOfBits(type, bitsOfValue(type, value));
}

double spacing(weftLtDataType_t type, double value) {
  if (isInteger(type)) return 1;
  return std::ldexp(1, formatOf(type).exponentOf(value) - formatOf(type).fractionBits);
}

}  // namespace weftlt::reference
