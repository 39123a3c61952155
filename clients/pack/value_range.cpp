#include "pack/value_range.h"

#include <cfloat>
#include <cmath>
#include <cstring>
#include <limits>

namespace weftlt::pack {
namespace {

constexpr double kLargestF16 = 65504;

struct Extremes {
  double largestFinite;
  bool allFinite;
};

/// Magnitudes are in the order of their bits, which the compiler compares many at a time.
template <class Bits, int kExponentBits>
Extremes scan(std::span<const std::byte> values) {
  constexpr int kFractionBits = std::numeric_limits<Bits>::digits - kExponentBits;
  constexpr Bits kInfinity = ((Bits{1} << kExponentBits) - 1) << kFractionBits;
  Bits largest = 0;
  Bits largestFinite = 0;
  for (std::size_t at = 0; at < values.size(); at += sizeof(Bits)) {
    Bits bits = 0;
    std::memcpy(&bits, values.data() + at, sizeof bits);
    bits &= std::numeric_limits<Bits>::max();
    largest = std::max(largest, bits);
    largestFinite = std::max<Bits>(largestFinite, bits < kInfinity ? bits : 0);
  }
  constexpr Bits kOne = Bits{1} << kFractionBits;
  const int exponent = static_cast<int>(largestFinite / kOne) - ((1 << (kExponentBits - 1)) - 1);
  return {std::ldexp(static_cast<double>(kOne + largestFinite % kOne), exponent - kFractionBits),
          largest < kInfinity};
}

Extremes scan(std::span<const std::byte> values, weftLtDataType_t type) {
  if (type == WEFTLT_R_16F) return scan<std::int16_t, 5>(values);
  if (type == WEFTLT_R_16BF) return scan<std::int16_t, 8>(values);
  return type == WEFTLT_R_32F ? scan<std::int32_t, 8>(values) : scan<std::int64_t, 11>(values);
}

double largestOf(const Format& format) {
  constexpr double kLargestBf16 = 0x1.FEp127;
  if (!format.quantised()) {
    if (format.type == WEFTLT_R_16F) return kLargestF16;
    if (format.type == WEFTLT_R_16BF || format.lossless()) return kLargestBf16;
    return format.type == WEFTLT_R_32F ? FLT_MAX : DBL_MAX;
  }
  // Rounding may take a value up, and a range may be twice the largest magnitude.
  if (format.scaleType != WEFTLT_R_16F) return FLT_MAX / 2;
  return kLargestF16 * (bitsOf(format.type) == 4 ? 7.5 : 127);
}

}  // namespace

void requireRepresentable(std::span<const std::byte> values, weftLtDataType_t type,
                          const Format& format) {
  if (format.type == type) return;
  const auto [largest, allFinite] = scan(values, type);
  const std::string_view name = Format::nameOf(format.type);
  require(allFinite || !format.quantised(), "it has a NaN or an infinity, which ", name,
          " would spread to its neighbours; --keep packs it as it is");
  require(largest <= largestOf(format), "it has a value of magnitude ", largest, ", and ", name,
          " holds no more than ", largestOf(format), "; --keep packs it as it is");
}

}  // namespace weftlt::pack
