// bf16_lossless. Its bytes are read here as docs/layout.md describes them.
#include <random>
#include <weftlt/weftlt.hpp>

#include "tests/support.h"

namespace weftlt::test {
namespace {

constexpr auto kLossless = WEFTLT_R_16BF_LOSSLESS;
constexpr std::int64_t kBlockBytes = 16 * 99;

unsigned documentedBits(const Matrix& packed, std::int64_t k, std::int64_t row) {
  const std::int64_t index = row / 16 * ((packed.shape.rows + 63) / 64) + k / 64;
  const auto* block = reinterpret_cast<const std::uint8_t*>(packed.data) + index * kBlockBytes;
  const std::int64_t place = k % 64 / 16 * 256 + row % 16 * 16 + k % 16;
  const unsigned code = block[48 + place / 512 * 256 + place % 256] >> place / 256 % 2 * 4 & 15;
  unsigned high = block[code];
  for (const std::uint8_t* word = block + 16; word < block + 48 && word[1] >= 0x80; word += 2) {
    if (word[0] + word[1] % 4 * 256 == place) high = (word[1] >> 2 & 15) * 16 + code;
  }
  return high * 256 + block[560 + place];
}

unsigned bitsAt(const Matrix& plain, std::int64_t k, std::int64_t row) {
  std::uint16_t bits = 0;
  std::memcpy(&bits, plain.at(k, row), sizeof bits);
  return bits;
}

/// Values in [1, 2), and in each whole block enough others to fill its table and make so many
/// exceptions. No two of those have the same high byte.
Matrix withExceptions(std::int64_t m, std::int64_t k, int exceptions) {
  const Matrix plain(testDevice(), {WEFTLT_R_16BF, k, m}, Placement::atEnd);
  std::mt19937 random(1);
  plain.forEach([&](std::int64_t column, std::int64_t row, std::int64_t /*batch*/) {
    const std::int64_t turn = (row % 16 * 64 + column % 64) * 37 % 1024;
    const std::int64_t stray = (turn * 8 + row / 16 + column / 64 * 3) % 256;
    const bool strays = turn < 15 + exceptions;
    plain.setBits(
        column, row, 0,
        strays ? (stray == 0x3F ? 0x3E : stray) << 8 | random() % 256 : 0x3F80 | random() % 128);
  });
  return plain;
}

weftLtStatus_t copy(const Device& device, const Matrix& from, const Matrix& to) {
  const weftLtStatus_t status =
      weftLtRepack(device, from.layout(), from.data, to.layout(), to.data, nullptr);
  device.synchronize();
  return status;
}

Matrix packedFrom(const Matrix& plain) {
  const Matrix packed(testDevice(), plain.shape.packedAs(kLossless), Placement::atEnd);
  check(copy(Device(client::Backend::cpu), plain, packed));
  return packed;
}

GemmSpec losslessLayer(weftLtDataType_t tokens, std::int64_t m, std::int64_t n, std::int64_t k) {
  GemmSpec spec = layer(tokens, m, n, k);
  spec.a.type = kLossless;
  return spec;
}

TEST(Lossless, HasTheDocumentedBytesAndGivesEveryBitBack) {
  const Matrix plain = withExceptions(35, 8 * 64 + 9, 16);
  for (const auto& [k, bits] : {std::pair{513, 0x7F80},
                                {514, 0xFF80},
                                {515, 0x7F81},
                                {516, 0xFFFF},
                                {517, 0x8000},
                                {518, 0x0001}})
    plain.setBits(k, 34, 0, bits);
  const Matrix packed = packedFrom(plain);
  ASSERT_EQ(packed.buffer.size(), 3 * 9 * kBlockBytes);
  int wrong = 0;
  for (int row = 0; row < 48; ++row) {
    for (int k = 0; k < 9 * 64; ++k) {
      const bool inside = row < plain.shape.cols && k < plain.shape.rows;
      wrong += documentedBits(packed, k, row) == (inside ? bitsAt(plain, k, row) : 0) ? 0 : 1;
    }
  }
  EXPECT_EQ(wrong, 0);

  const Matrix back(testDevice(), plain.shape, Placement::atEnd);
  check(copy(testDevice(), packed, back));
  EXPECT_EQ(bytesOf(back.buffer), bytesOf(plain.buffer));
}

TEST(Lossless, ConvertsAsBf16DoesInAnyOrder) {
  const Device device = testDevice();
  const Matrix single(device, {WEFTLT_R_32F, 70, 19, 23, WEFTLT_ORDER_ROW}, Placement::atEnd);
  fill(single, Fill::hpl, 1);
  const Matrix packed = packedFrom(single);
  EXPECT_EQ(bytesOf(packedFrom(packed).buffer), bytesOf(packed.buffer));
  const Shape halves{WEFTLT_R_16BF, 70, 19};
  for (const Shape& shape : {single.shape, halves, halves.packed()}) {
    const Matrix back(device, shape, Placement::atEnd);
    check(copy(device, packed, back));
    single.forEach([&](std::int64_t k, std::int64_t row, std::int64_t /*batch*/) {
      ASSERT_EQ(back.get(k, row), reference::rounded(WEFTLT_R_16BF, single.get(k, row)));
    });
  }
}

TEST(Lossless, AWeightWithNoRoomIsRefusedWholeOrKeptInBf16) {
  const Device cpu(client::Backend::cpu);
  const Matrix plain = withExceptions(32, 128, 16);
  const Matrix packed = packedFrom(plain);
  const std::vector<std::byte> before = bytesOf(packed.buffer);
  plain.set(0, 0, 1.5);
  ASSERT_EQ(bitsAt(plain, 127, 31) >> 8, 0x3F);
  plain.setBits(127, 31, 0, 0xA100);
  expectFailure(copy(cpu, plain, packed), "rows from 16 on", WEFTLT_STATUS_NOT_SUPPORTED);
  EXPECT_EQ(bytesOf(packed.buffer), before);

  const cpp::Format format = cpp::Format::named("bf16_lossless");
  EXPECT_EQ(PackedWeight::pack(cpu, {plain.data, WEFTLT_R_16BF, 16, 128}, format).shape().format,
            format);
  const auto kept = PackedWeight::pack(cpu, {plain.data, WEFTLT_R_16BF, 32, 128}, format);
  EXPECT_EQ(kept.shape().format.type, WEFTLT_R_16BF);
  const Matrix back(cpu, plain.shape);
  kept.unpack(cpu, {back.data, WEFTLT_R_16BF, 32, 128});
  EXPECT_EQ(bytesOf(back.buffer), bytesOf(plain.buffer));
}

/// Each token picks one column, so that no exception is lost in a sum.
TEST(Lossless, EveryKernelSeesEachException) {
  for (const auto tokens : {WEFTLT_R_32F, WEFTLT_R_16BF}) {
    for (const int n : {1, 2, 3, 9, 40}) {
      Gemm gemm(testDevice(), losslessLayer(tokens, 19, n, 137));
      gemm.a.forEach([&](std::int64_t k, std::int64_t row, std::int64_t /*batch*/) {
        const std::int64_t turn = row % 16 * 2 + k % 64 / 32;
        const bool strays = k % 32 == (row + 5 * k / 64) % n % 32 && turn < 30;
        gemm.a.set(k, row, strays ? std::ldexp(turn % 2 == 0 ? 1.25 : -1.5, 2 * turn + 2) : 1);
      });
      gemm.pack();
      for (int first = 0; first < 137; first += 32) {
        gemm.b.forEach([&](std::int64_t k, std::int64_t token, std::int64_t /*batch*/) {
          gemm.b.set(k, token, k == first + token ? 1 : 0);
        });
        expectRight(gemm);
      }
    }
  }
}

TEST(Lossless, AnySizeIsRight) {
  for (const auto tokens : {WEFTLT_R_32F, WEFTLT_R_16F, WEFTLT_R_16BF}) {
    for (const int n : {1, 2, 3, 4, 5, 6, 7, 33}) expectRight(losslessLayer(tokens, 37, n, 100));
    for (const int k : {0, 1, 64, 4131}) expectRight(losslessLayer(tokens, 17, 1, k));
    expectRight(losslessLayer(tokens, 3, 5, 9001));
  }
}

TEST(Lossless, TakesGatesAndExperts) {
  GemmSpec spec = losslessLayer(WEFTLT_R_16BF, 2 * 19, 9, 130);
  spec.fill = Fill::normDist;
  spec.bias = true;
  spec.activation = Activation::swiglu;
  spec.groupMode = WEFTLT_GROUP_MODE_COUNTS;
  spec.groupCounts = {1, 0, 8};
  spec.batches = 3;
  for (const auto layout : kGateLayouts) {
    spec.gateLayout = layout;
    expectRight(spec);
  }
  spec.a.pointerArray = true;
  expectRight(spec);
}

TEST(Lossless, ATokensBitsDoNotDependOnTheOthers) {
  GemmSpec spec = losslessLayer(WEFTLT_R_32F, 17, 9, 2500);
  spec.fill = Fill::normDist;
  spec.batchInvariant = true;
  Gemm several(testDevice(), spec);
  several.run();
  spec.n = 1;
  Gemm one(testDevice(), spec, &several);
  std::copy_n(several.b.at(0, 2), one.b.buffer.size(), one.b.data);
  one.run();
  for (int row = 0; row < spec.m; ++row) EXPECT_EQ(one.d.get(row, 0), several.d.get(row, 2));
}

TEST(Lossless, RefusalsNameTheCause) {
  const Device device = testDevice();
  std::size_t bytes = 0;
  expectFailure(weftLtMatrixLayoutGetSize(Layout({kLossless, 64, 2}), &bytes), "its plain form");
  const Matrix wide(device, {WEFTLT_R_64F, 64, 2});
  const Matrix packed(device, wide.shape.packedAs(kLossless));
  expectFailure(copy(device, wide, packed), "f32, f16 and bf16", WEFTLT_STATUS_NOT_SUPPORTED);
  if (device.isCpu()) return;
  expectFailure(copy(device, Matrix(device, {WEFTLT_R_16BF, 64, 2}), packed), "only a CPU packs",
                WEFTLT_STATUS_NOT_SUPPORTED);
}

}  // namespace
}  // namespace weftlt::test
