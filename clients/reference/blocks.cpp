#include "reference/blocks.h"

#include <array>
#include <cmath>
#include <map>

#include "reference/number.h"

namespace weftlt::reference {
namespace {

using Bytes = const std::byte*;

int byteAt(Bytes bytes, int index) { return std::to_integer<int>(bytes[index]); }
double half(Bytes bytes) { return decode(WEFTLT_R_16F, bytes); }
double signedByte(Bytes bytes, int index) { return decode(WEFTLT_R_8I, bytes + index); }

/// Field i of `width` bits, where each stretch of `run` bytes is filled from its low bits up.
int fieldOf(Bytes bytes, int width, int run, int i) {
  const int perByte = 8 / width;
  return byteAt(bytes, i / (run * perByte) * run + i % run) >> width * (i / run % perByte) &
         ((1 << width) - 1);
}

/// Of q4_k and q5_k.
double withSixBitScales(Bytes block, int i, int code) {
  const int j = i / 32;
  const auto s = [&](int index) { return byteAt(block + 4, index); };
  const int scale = j < 4 ? s(j) % 64 : s(j + 4) % 16 + 16 * (s(j - 4) / 64);
  const int minimum = j < 4 ? s(j + 4) % 64 : s(j + 4) / 16 + 16 * (s(j) / 64);
  return half(block) * scale * code - half(block + 2) * minimum;
}

int nonLinear(int code) {
  constexpr std::array kValues{-127, -104, -83, -65, -49, -35, -22, -10,
                               1,    13,   25,  38,  53,  69,  89,  113};
  return kValues[code];
}

double e2m1(int code) { return decode(WEFTLT_R_4F_E2M1, &code); }

double unsignedE4M3(int code) {
  if (code == 0x7F) return 0;
  const int exponent = code / 8 % 16;
  return exponent == 0 ? std::ldexp(code % 8, -9) : std::ldexp(8 + code % 8, exponent - 10);
}

double q40(Bytes b, int i) { return half(b) * (fieldOf(b + 2, 4, 16, i) - 8); }
double q41(Bytes b, int i) { return half(b) * fieldOf(b + 4, 4, 16, i) + half(b + 2); }
double q50(Bytes b, int i) {
  return half(b) * (fieldOf(b + 6, 4, 16, i) + 16 * fieldOf(b + 2, 1, 1, i) - 16);
}
double q51(Bytes b, int i) {
  return half(b) * (fieldOf(b + 8, 4, 16, i) + 16 * fieldOf(b + 4, 1, 1, i)) + half(b + 2);
}
double q80(Bytes b, int i) { return half(b) * signedByte(b + 2, i); }
double q2k(Bytes b, int i) {
  const int both = byteAt(b, i / 16);
  return half(b + 80) * (both & 15) * fieldOf(b + 16, 2, 32, i) - half(b + 82) * (both >> 4);
}
double q3k(Bytes b, int i) {
  const int scale = fieldOf(b + 96, 4, 8, i / 16) + 16 * fieldOf(b + 104, 2, 4, i / 16) - 32;
  return half(b + 108) * scale * (fieldOf(b + 32, 2, 32, i) + 4 * fieldOf(b, 1, 32, i) - 4);
}
double q4k(Bytes b, int i) { return withSixBitScales(b, i, fieldOf(b + 16, 4, 32, i)); }
double q5k(Bytes b, int i) {
  return withSixBitScales(b, i, fieldOf(b + 48, 4, 32, i) + 16 * fieldOf(b + 16, 1, 32, i));
}
double q6k(Bytes b, int i) {
  return half(b + 208) * signedByte(b + 192, i / 16) *
         (fieldOf(b, 4, 64, i) + 16 * fieldOf(b + 128, 2, 32, i) - 32);
}
double iq4nl(Bytes b, int i) { return half(b) * nonLinear(fieldOf(b + 2, 4, 16, i)); }
double iq4xs(Bytes b, int i) {
  const int scale = fieldOf(b + 4, 4, 1, i / 32) + 16 * fieldOf(b + 2, 2, 1, i / 32) - 32;
  return half(b) * scale * nonLinear(fieldOf(b + 8, 4, 16, i));
}
double mxfp4(Bytes b, int i) {
  return std::ldexp(e2m1(fieldOf(b + 1, 4, 16, i)), byteAt(b, 0) - 127);
}
double nvfp4(Bytes b, int i) {
  return unsignedE4M3(byteAt(b, i / 16)) * e2m1(fieldOf(b + 4, 4, 8, i));
}

}  // namespace

const BlockFormat* blockFormatOf(weftLtDataType_t type) {
  if (type < WEFTLT_GGUF_TYPES) return nullptr;
  static const std::map<weftLtDataType_t, BlockFormat> kFormats{
      {WEFTLT_R_Q4_0, {32, 18, 0, 1, WEFTLT_R_16F, 8, q40}},
      {WEFTLT_R_Q4_1, {32, 20, 0, 2, WEFTLT_R_16F, 16, q41}},
      {WEFTLT_R_Q5_0, {32, 22, 0, 1, WEFTLT_R_16F, 16, q50}},
      {WEFTLT_R_Q5_1, {32, 24, 0, 2, WEFTLT_R_16F, 32, q51}},
      {WEFTLT_R_Q8_0, {32, 34, 0, 1, WEFTLT_R_16F, 128, q80}},
      {WEFTLT_R_Q2_K, {256, 84, 80, 2, WEFTLT_R_16F, 45, q2k}},
      {WEFTLT_R_Q3_K, {256, 110, 108, 1, WEFTLT_R_16F, 128, q3k}},
      {WEFTLT_R_Q4_K, {256, 144, 0, 2, WEFTLT_R_16F, 945, q4k}},
      {WEFTLT_R_Q5_K, {256, 176, 0, 2, WEFTLT_R_16F, 1953, q5k}},
      {WEFTLT_R_Q6_K, {256, 210, 208, 1, WEFTLT_R_16F, 4096, q6k}},
      {WEFTLT_R_IQ4_NL, {32, 18, 0, 1, WEFTLT_R_16F, 127, iq4nl}},
      {WEFTLT_R_IQ4_XS, {256, 136, 0, 1, WEFTLT_R_16F, 4064, iq4xs}},
      {WEFTLT_R_MXFP4, {32, 17, 0, 1, WEFTLT_R_8F_UE8M0, 6, mxfp4}},
      {WEFTLT_R_NVFP4, {64, 36, 0, 4, WEFTLT_R_8F_E4M3, 6, nvfp4}}};
  return &kFormats.at(type);
}

}  // namespace weftlt::reference
