// GGUF's block formats. The tests take them from the library's table, and their values from the
// oracle.
#include <cmath>
#include <random>
#include <set>

#include "tests/formats.h"

namespace weftlt::test {
namespace {

constexpr std::array kComputeTypes{WEFTLT_COMPUTE_32F, WEFTLT_COMPUTE_32F_FAST_8I};

std::vector<std::string> blockNames() {
  std::vector<std::string> names;
  for (int index = 0; const weftLtFormat_t* format = weftLtGetFormat(index); ++index) {
    if (format->type >= WEFTLT_GGUF_TYPES) names.emplace_back(format->name);
  }
  return names;
}

class Blocks : public testing::TestWithParam<std::string> {
 protected:
  static const weftLtFormat_t& format() {
    int index = 0;
    while (weftLtGetFormat(index)->name != GetParam()) ++index;
    return *weftLtGetFormat(index);
  }

  static GemmSpec layer(std::int64_t m, std::int64_t n, std::int64_t k,
                        weftLtComputeType_t computeType) {
    GemmSpec spec = test::layer(WEFTLT_R_32F, m, n, k);
    spec.a.type = format().type;
    spec.computeType = computeType;
    return spec;
  }

  /// Every byte at random, so that the scales take every value, NaN too.
  static Matrix anyBlocks(const Device& device, std::int64_t m, std::int64_t blocks) {
    const Matrix plain(device, {format().type, blocks * format().blockLength, m}, Placement::atEnd);
    std::mt19937 random(1);
    for (std::byte& byte : plain.buffer) byte = static_cast<std::byte>(random());
    return plain;
  }

  static Matrix repacked(const Device& device, const Matrix& source, const Shape& shape) {
    const Matrix target(device, shape, Placement::atEnd);
    check(
        weftLtRepack(device, source.layout(), source.data, target.layout(), target.data, nullptr));
    device.synchronize();
    return target;
  }
};

INSTANTIATE_TEST_SUITE_P(, Blocks, testing::ValuesIn(blockNames()),
                         [](const auto& name) { return name.param; });

TEST(FormatTable, HasEachNameOnceAndAgreesWithTheOracle) {
  std::set<std::string> names;
  for (int index = 0; const weftLtFormat_t* format = weftLtGetFormat(index); ++index) {
    EXPECT_TRUE(names.insert(format->name).second) << format->name;
    const Shape one{format->type, format->blockLength, 1};
    EXPECT_EQ(one.bytes(), format->blockBytes) << format->name;
    EXPECT_EQ(one.packed().order, format->order) << format->name;
  }
  EXPECT_GE(blockNames().size(), 14);
  EXPECT_EQ(weftLtGetFormat(-1), nullptr);

  weftLtMatrixLayoutOpaque_t layout;
  const auto unknown = static_cast<weftLtDataType_t>(WEFTLT_GGUF_TYPES + 16);
  expectFailure(weftLtMatrixLayoutInit(&layout, unknown, 256, 1, 256), "WEFTLT_R_Q4_K");
}

TEST_P(Blocks, ComeBackWithEveryBitAndTakeNoMoreRoom) {
  const Device device = testDevice();
  const Matrix plain = anyBlocks(device, 19, 3);
  const Matrix packed = repacked(device, plain, plain.shape.packed());
  EXPECT_EQ(packed.buffer.size(), plain.buffer.size() / 19 * 32);
  EXPECT_EQ(bytesOf(repacked(device, packed, plain.shape).buffer), bytesOf(plain.buffer));
}

TEST_P(Blocks, DequantiseToTheirValuesFromEitherOrder) {
  const Device device = testDevice();
  const Matrix plain = anyBlocks(device, 35, 1024 / format().blockLength);
  const Matrix values(device, {WEFTLT_R_32F, plain.shape.rows, plain.shape.cols}, Placement::atEnd);
  for (const Matrix& source : {plain, repacked(device, plain, plain.shape.packed())}) {
    values.poison();
    check(weftLtDequantize(device, source.layout(), source.data, nullptr, values.layout(),
                           values.data, nullptr));
    device.synchronize();
    int wrong = 0;
    values.forEach([&](std::int64_t k, std::int64_t row, std::int64_t /*batch*/) {
      const double expected = reference::rounded(WEFTLT_R_32F, plain.get(k, row));
      const double given = values.get(k, row);
      wrong += given == expected || (std::isnan(given) && std::isnan(expected)) ? 0 : 1;
    });
    EXPECT_EQ(wrong, 0);
  }
}

TEST_P(Blocks, EveryTileAndSeveralSpansAreRight) {
  for (const auto computeType : kComputeTypes) {
    for (const int n : {1, 2, 7, 11}) expectRight(layer(18, n, format().blockLength, computeType));
    expectRight(layer(35, 1, 768, computeType));
    expectRight(layer(3, 3, 768, computeType));
    // K ends inside a block.
    expectRight(layer(3, 2, format().blockLength + 16, computeType));
  }
}

/// The largest sums that 16 bits must hold.
TEST_P(Blocks, ExtremeCodesDoNotOverflow) {
  const auto& blocks = *reference::blockFormatOf(format().type);
  const auto scaleBytes = blocks.scaleCount * reference::sizeOf(blocks.scaleType);
  Gemm gemm(testDevice(), layer(4, 2, format().blockLength, WEFTLT_COMPUTE_32F_FAST_8I));
  for (int row = 0; const int bits : {0x00, 0xFF, 0x77, 0x80}) {
    std::byte* block = gemm.a.at(0, row++);
    std::fill_n(block, blocks.scaleOffset, static_cast<std::byte>(bits));
    std::fill(block + blocks.scaleOffset + scaleBytes, block + blocks.bytes,
              static_cast<std::byte>(bits));
  }
  gemm.b.forEach([&](std::int64_t k, std::int64_t token, std::int64_t /*batch*/) {
    gemm.b.set(k, token, token == 0 ? 127 : -127);
  });
  gemm.pack();
  expectRight(gemm);
}

TEST_P(Blocks, TakeGatesExpertsAndScalesOfRows) {
  GemmSpec spec = layer(2 * 19, 6, format().blockLength, WEFTLT_COMPUTE_32F_FAST_8I);
  spec.fill = Fill::hpl;
  spec.b.type = spec.d.type = WEFTLT_R_16BF;
  spec.a.scales = {kPerLine};
  spec.bias = true;
  spec.activation = Activation::swiglu;
  spec.groupMode = WEFTLT_GROUP_MODE_COUNTS;
  spec.groupCounts = {1, 0, 5};
  spec.batches = 3;
  expectRight(spec);
}

TEST_P(Blocks, ATokensBitsDoNotDependOnTheOthersEvenIfTheyAreNan) {
  for (const auto computeType : kComputeTypes) {
    GemmSpec spec = layer(17, 4, 256, computeType);
    spec.fill = Fill::hpl;
    spec.batchInvariant = true;
    Gemm several(testDevice(), spec);
    several.b.set(5, 1, NAN);
    several.run();
    spec.n = 1;
    Gemm one(testDevice(), spec, &several);
    std::copy_n(several.b.at(0, 2), one.b.buffer.size(), one.b.data);
    one.run();
    for (int row = 0; row < spec.m; ++row) {
      EXPECT_EQ(one.d.get(row, 0), several.d.get(row, 2));
      EXPECT_TRUE(std::isnan(several.d.get(row, 1)));
    }
  }
}

TEST(BlockOrder, IsTheDocumentedOne) {
  const Device device = testDevice();
  const Matrix plain(device, {WEFTLT_R_Q5_0, 64, 17});
  std::ranges::fill(plain.buffer, std::byte{0});
  std::byte* block = plain.at(32, 3);
  block[1] = std::byte{1};       // of the scale
  block[2 + 1] = std::byte{4};   // the high bit of value 10
  block[6 + 9] = std::byte{99};  // in the third word of codes
  const Matrix packed(device, plain.shape.packed());
  check(weftLtRepack(device, plain.layout(), plain.data, packed.layout(), packed.data, nullptr));
  device.synchronize();

  std::vector<std::byte> expected(2 * 2 * 16 * 22);
  std::byte* second = &expected[16 * 22];
  second[3 * 2 + 1] = std::byte{1};
  second[2 * 16 + 3 * 4 + 10 % 4] = std::byte{1 << 10 / 4};
  second[14 * 16 + 3 * 4 + 1] = std::byte{99};
  EXPECT_EQ(bytesOf(packed.buffer), expected);
}

TEST(BlockRefusals, NameTheCause) {
  const Device device = testDevice();
  std::size_t bytes = 0;
  expectFailure(weftLtMatrixLayoutGetSize(Layout({WEFTLT_R_Q4_K, 300, 2, 300}), &bytes),
                "multiples of 256");
  expectFailure(weftLtMatrixLayoutGetSize(
                    Layout({WEFTLT_R_Q4_0, 32, 2, 32, WEFTLT_ORDER_COL16_4R32}), &bytes),
                "WEFTLT_ORDER_COL16_BLOCKS");

  const Matrix values(device, {WEFTLT_R_32F, 32, 2});
  const Matrix blocks(device, {WEFTLT_R_Q4_0, 32, 2});
  expectFailure(weftLtQuantize(device, values.layout(), values.data, blocks.layout(), blocks.data,
                               nullptr, WEFTLT_SCALES_COMPUTE, nullptr),
                "makes none", WEFTLT_STATUS_NOT_SUPPORTED);

  GemmSpec spec = layer(WEFTLT_R_32F, 2, 1, 32);
  spec.a.type = WEFTLT_R_Q4_0;
  const auto refusal = [&](const GemmSpec& changed, const char* cause) {
    EXPECT_THAT([&] { Gemm(device, changed); },
                testing::ThrowsMessage<std::exception>(HasSubstr(cause)));
  };
  GemmSpec plain = spec;
  plain.a.swizzle = false;
  refusal(plain, "a block type and a plain order");
  GemmSpec grouped = spec;
  grouped.a.scales = {kPanels, WEFTLT_R_16F, 32};
  refusal(grouped, "scales that vary along K");
  spec.b.type = WEFTLT_R_Q8_0;
  refusal(spec, "Bdesc's type is WEFTLT_R_Q8_0");
}

}  // namespace
}  // namespace weftlt::test
