#include "compat/codes.h"

#include <array>
#include <cmath>

#include "layout/scales.h"

namespace weftlt::compat {
namespace {

constexpr unsigned kFnuzNan = 0x80;

/// So many codes of a line are evenly spaced in any order, and share a scale.
constexpr Index kRun = 16;

constexpr unsigned kUe5m3Nan = 0xFF;

/// The value of a finite code, whose sign is the bit `sign`.
float decodeFinite(unsigned code, unsigned sign, int fractionBits, int bias) {
  const int exponent = static_cast<int>(code % sign) >> fractionBits;
  const unsigned one = 1U << fractionBits;
  const float magnitude = std::ldexp(static_cast<float>(code % one + (exponent != 0 ? one : 0)),
                                     std::max(exponent, 1) - bias - fractionBits);
  return (code & sign) != 0 ? -magnitude : magnitude;
}

template <unsigned kFractionBits>
unsigned encodeFnuz(float value) {
  using Format = SmallFloat<7 - kFractionBits, kFractionBits, 0x7F, kFnuzNan>;
  const auto code = Format::template narrow<unsigned>(2 * value);
  return code == kFnuzNan && !std::isnan(value) ? 0 : code;
}

/// The scales of a batch's blocks, of a byte each.
class Blocks {
 public:
  explicit Blocks(const Codes& codes) {
    const Scale& scale = codes.scale;
    const bool nvfp4 = scale.mode == kVec16Ue4m3;
    places_.present = isBlockScaled(scale.mode);
    places_.tiled = scale.groupSize == 0;
    type_ = nvfp4 ? WEFTLT_R_8F_E4M3 : WEFTLT_R_8F_UE8M0;
    if (!places_.tiled) type_ = scale.type;
    places_.data = static_cast<std::byte*>(const_cast<void*>(scale.data));
    places_.lineShift = 0;
    places_.depthShift = nvfp4 || scale.groupSize == 16 ? 4 : 5;
    const Index lines = codes.lines.outer, groups = ceilDiv(codes.lines.inner, length());
    const bool byGroup = scale.mode == WEFTLT_MATMUL_MATRIX_SCALE_GROUP_BY_GROUP;
    places_.lineStride = byGroup ? 1 : groups;
    places_.groupStride = byGroup ? lines : 1;
    places_.panelStride =
        places_.tiled ? 128 * roundUp(groups, 4) : kPanelRows * places_.lineStride;
    places_.batchStride =
        places_.tiled ? ceilDiv(lines, 128) * places_.panelStride : lines * groups;
  }

  bool present() const { return places_.present; }
  Index length() const { return places_.groupDepth(); }

  float scale(Index batch, Index line, Index index) const {
    if (!present()) return 1;
    const auto code = static_cast<std::uint8_t>(places_.data[places_.offset(line, index, batch)]);
    return type_ == WEFTLT_R_8F_UE8M0 ? widen(UE8M0{code}) : std::abs(decode(type_, code));
  }

  /// UE4M3 takes the nearest value, and UE8M0 the next one up.
  void setScale(Index batch, Index line, Index index, float value) const {
    const auto bits = bitCast<std::uint32_t>(value) & 0x7FFFFFFFU;
    const unsigned roundedUp = bits <= 0x400000U ? 0 : std::min((bits + 0x7FFFFFU) >> 23, 254U);
    const unsigned code = type_ == WEFTLT_R_8F_E4M3 ? narrow<E4M3>(std::abs(value)).bits
                          : std::isnan(value)       ? 255
                                                    : roundedUp;
    places_.data[places_.offset(line, index, batch)] = static_cast<std::byte>(code);
  }

 private:
  std::int32_t type_;
  Scales places_;
};

unsigned codeAt(const std::byte* data, Index at, int bits) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(data);
  if (bits == 8) return bytes[at];
  if (bits == 4) return bytes[at >> 1] >> 4 * (at & 1) & 15;
  const std::uint8_t* first = bytes + (at * 3 >> 2);
  const auto shift = static_cast<unsigned>(at * 3 & 3) * 2;
  return (first[0] | (shift > 2 ? first[1] << 8 : 0)) >> shift & 63;
}

void expandRun(const std::array<float, 256>& table, const Matrix& lines, int bits, Index line,
               Range run, float scale, BFloat16* values) {
  Index at = lines.offset(line, run.begin);
  for (Index index = run.begin; index < run.end; ++index, at += lines.innerStride)
    values[index].bits = bitCast<std::uint32_t>(table[codeAt(lines.data, at, bits)] * scale) >> 16;
}

void put(const Matrix& lines, Index line, Index index, unsigned code) {
  auto& byte = reinterpret_cast<std::uint8_t&>(*lines.at(line, index));
  byte = !isNibble(lines.type) ? code
         : index % 2 == 0      ? (byte & 0xF0) | code
                               : (byte & 15) | code << 4;
}

}  // namespace

float decode(std::int32_t type, unsigned code) {
  constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  const auto byte = static_cast<std::uint8_t>(code);
  switch (type) {
    case kE4M3Fnuz: return byte != kFnuzNan ? decodeFinite(byte, 0x80, 3, 8) : kNan;
    case kE5M2Fnuz: return byte != kFnuzNan ? decodeFinite(byte, 0x80, 2, 16) : kNan;
    case kUe5m3: return byte != kUe5m3Nan ? decodeFinite(byte, 0x100, 3, 15) : kNan;
    case kE2M3: return decodeFinite(byte, 0x20, 3, 1);
    case kE3M2: return decodeFinite(byte, 0x20, 2, 3);
    case WEFTLT_R_4F_E2M1: return static_cast<float>(doubledE2M1(code)) / 2;
    case WEFTLT_R_8F_E4M3: return widen(E4M3{byte});
    default: return widen(E5M2{byte});
  }
}

unsigned encode(std::int32_t type, float value) {
  switch (type) {
    case kE4M3Fnuz: return encodeFnuz<3>(value);
    case kE5M2Fnuz: return encodeFnuz<2>(value);
    case kUe5m3:
      return std::isinf(value)
                 ? kUe5m3Nan
                 : SmallFloat<5, 3, 0xFE, kUe5m3Nan>::narrow<unsigned>(std::abs(value));
    case kE2M3: return SmallFloat<2, 3, 0x1F, 0>::narrow<unsigned>(value);
    case kE3M2: return SmallFloat<3, 2, 0x1F, 0>::narrow<unsigned>(value);
    case WEFTLT_R_4F_E2M1: return E2M1Format::narrow<unsigned>(value);
    case WEFTLT_R_8F_E4M3: return narrow<E4M3>(value).bits;
    default: return narrow<E5M2>(value).bits;
  }
}

void expand(const Codes& codes, BFloat16* values) {
  std::array<float, 256> table{};
  for (unsigned code = 0; code < table.size(); ++code) table[code] = decode(codes.type, code);
  const int bits = isFp6(codes.type) ? 6 : isNibble(codes.lines.type) ? 4 : 8;
  const Blocks blocks(codes);
  for (Index batch = 0; batch < codes.batches; ++batch) {
    const Matrix lines = codes.lines.batch(batch);
    for (Index line = 0; line < lines.outer; ++line, values += lines.inner) {
      for (Index index = 0; index < lines.inner; index += kRun) {
        expandRun(table, lines, bits, line, {index, lesser(index + kRun, lines.inner)},
                  blocks.scale(batch, line, index), values);
      }
    }
  }
}

void expand(const Codes& codes, std::int8_t* values) {
  // With this bit flipped, a signed code is the unsigned one of the same value.
  const unsigned flip = codes.type == WEFTLT_R_4I ? 8 : 0;
  const Index length = codes.scale.groupSize != 0 ? codes.scale.groupSize : kRun;
  const Index groups = ceilDiv(codes.lines.inner, length);
  // The zero points begin at the next 256 bytes after the scales, in a word for every 8 lines.
  const auto zeroPoint = [&](Index line, Index group) -> int {
    if (!codes.hasZeroPoints) return 8;
    const std::byte* words = static_cast<const std::byte*>(codes.scale.data) +
                             roundUp(2 * codes.lines.outer * groups, 256);
    return codeAt(words, (line / 8 * groups + group) * 8 + line % 8, 4) ^ flip;
  };
  for (Index batch = 0; batch < codes.batches; ++batch) {
    const Matrix lines = codes.lines.batch(batch);
    for (Index line = 0; line < lines.outer; ++line, values += lines.inner) {
      for (Index group = 0; group < groups; ++group) {
        const int zero = zeroPoint(line, group);
        const Index end = lesser((group + 1) * length, lines.inner);
        for (Index index = group * length; index < end; ++index) {
          const int code = codeAt(lines.data, lines.offset(line, index), 4) ^ flip;
          values[index] = static_cast<std::int8_t>(code - zero);
        }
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
