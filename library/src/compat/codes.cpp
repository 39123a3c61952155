#include "compat/codes.h"

#include <array>
#include <cmath>

#include "layout/scales.h"

namespace weftlt::compat {
namespace {

constexpr unsigned kFnuzNan = 0x80;

/// So many codes of a line are evenly spaced in any order, and share a scale.
constexpr Index kRun = 16;

float decodeFnuz(unsigned code, int fractionBits) {
  if (code == kFnuzNan) return std::numeric_limits<float>::quiet_NaN();
  const int bias = 64 >> fractionBits;
  const int exponent = static_cast<int>(code & 0x7F) >> fractionBits;
  const unsigned one = 1U << fractionBits;
  const float magnitude = std::ldexp(static_cast<float>(code % one + (exponent != 0 ? one : 0)),
                                     std::max(exponent, 1) - bias - fractionBits);
  return code > kFnuzNan ? -magnitude : magnitude;
}

template <unsigned kFractionBits>
unsigned encodeFnuz(float value) {
  using Format = SmallFloat<7 - kFractionBits, kFractionBits, 0x7F, kFnuzNan>;
  const auto code = Format::template narrow<unsigned>(2 * value);
  return code == kFnuzNan && !std::isnan(value) ? 0 : code;
}

/// The scales of a batch's blocks.
class Blocks {
 public:
  explicit Blocks(const Codes& codes) : ue4m3_(codes.scale.mode == kVec16Ue4m3) {
    places_.present = isBlockScaled(codes.scale.mode);
    places_.data = static_cast<std::byte*>(const_cast<void*>(codes.scale.data));
    places_.lineShift = 0;
    places_.depthShift = ue4m3_ ? 4 : 5;
    const Index groups = ceilDiv(codes.lines.inner, length());
    places_.tiled = codes.scale.mode != WEFTLT_MATMUL_MATRIX_SCALE_GROUP_BY_LINE;
    places_.lineStride = groups;
    places_.groupStride = 1;
    places_.panelStride = places_.tiled ? 128 * roundUp(groups, 4) : kPanelRows * groups;
    places_.batchStride = places_.tiled ? ceilDiv(codes.lines.outer, 128) * places_.panelStride
                                        : codes.lines.outer * groups;
  }

  bool present() const { return places_.present; }
  Index length() const { return places_.groupDepth(); }

  float scale(Index batch, Index line, Index index) const {
    if (!present()) return 1;
    const auto code = static_cast<std::uint8_t>(places_.data[places_.offset(line, index, batch)]);
    return ue4m3_ ? std::abs(widen(E4M3{code})) : widen(UE8M0{code});
  }

  /// UE4M3 takes the nearest value, and UE8M0 the next one up.
  void setScale(Index batch, Index line, Index index, float value) const {
    const auto bits = bitCast<std::uint32_t>(value) & 0x7FFFFFFFU;
    const unsigned roundedUp = bits <= 0x400000U ? 0 : std::min((bits + 0x7FFFFFU) >> 23, 254U);
    const unsigned code = ue4m3_              ? narrow<E4M3>(std::abs(value)).bits
                          : std::isnan(value) ? 255
                                              : roundedUp;
    places_.data[places_.offset(line, index, batch)] = static_cast<std::byte>(code);
  }

 private:
  bool ue4m3_;
  Scales places_;
};

void expandRun(const std::array<float, 256>& table, const Matrix& lines, Index line, Range run,
               float scale, BFloat16* values) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(lines.data);
  const bool nibbles = isNibble(lines.type);
  Index at = lines.offset(line, run.begin);
  for (Index index = run.begin; index < run.end; ++index, at += lines.innerStride) {
    const unsigned code = nibbles ? bytes[at >> 1] >> 4 * (at & 1) & 15 : bytes[at];
    values[index].bits = bitCast<std::uint32_t>(table[code] * scale) >> 16;
  }
}

void put(const Matrix& lines, Index line, Index index, unsigned code) {
  auto& byte = reinterpret_cast<std::uint8_t&>(*lines.at(line, index));
  byte = !isNibble(lines.type) ? code
         : index % 2 == 0      ? (byte & 0xF0) | code
                               : (byte & 15) | code << 4;
}

}  // namespace

float decode(std::int32_t type, unsigned code) {
  const auto byte = static_cast<std::uint8_t>(code);
  if (isFnuz(type)) return decodeFnuz(byte, type == kE4M3Fnuz ? 3 : 2);
  if (type == WEFTLT_R_4F_E2M1) return static_cast<float>(doubledE2M1(code)) / 2;
  return type == WEFTLT_R_8F_E4M3 ? widen(E4M3{byte}) : widen(E5M2{byte});
}

unsigned encode(std::int32_t type, float value) {
  if (isFnuz(type)) return type == kE4M3Fnuz ? encodeFnuz<3>(value) : encodeFnuz<2>(value);
  if (type == WEFTLT_R_4F_E2M1) return E2M1Format::narrow<unsigned>(value);
  return type == WEFTLT_R_8F_E4M3 ? narrow<E4M3>(value).bits : narrow<E5M2>(value).bits;
}

void expand(const Codes& codes, BFloat16* values) {
  std::array<float, 256> table{};
  for (unsigned code = 0; code < table.size(); ++code) table[code] = decode(codes.type, code);
  const Blocks blocks(codes);
  for (Index batch = 0; batch < codes.batches; ++batch) {
    const Matrix lines = codes.lines.batch(batch);
    for (Index line = 0; line < lines.outer; ++line, values += lines.inner) {
      for (Index index = 0; index < lines.inner; index += kRun) {
        expandRun(table, lines, line, {index, lesser(index + kRun, lines.inner)},
                  blocks.scale(batch, line, index), values);
      }
    }
  }
}

void compress(const float* values, float factor, const Codes& codes) {
  const float largestCode =
      decode(codes.type, encode(codes.type, std::numeric_limits<float>::max()));
  const Blocks blocks(codes);
  for (Index batch = 0; batch < codes.batches; ++batch) {
    const Matrix lines = codes.lines.batch(batch);
    for (Index line = 0; line < lines.outer; ++line, values += lines.inner) {
      for (Index first = 0; first < lines.inner; first += blocks.length()) {
        const Range block{first, lesser(first + blocks.length(), lines.inner)};
        if (blocks.present())
          blocks.setScale(
              batch, line, first,
              largestMagnitude(std::span(values + first, block.size())) * factor / largestCode);
        const float scale = blocks.scale(batch, line, first);
        const float reciprocal = scale != 0 ? 1 / scale : 0;
        for (Index index = block.begin; index < block.end; ++index)
          put(lines, line, index, encode(codes.type, values[index] * factor * reciprocal));
      }
    }
  }
}

}  // namespace weftlt::compat
