// weftLtRepack and weftLtPad.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>

#include "tests/support.h"

namespace weftlt::test {
namespace {

void copy(const Device& device, const Matrix& source, const Matrix& target) {
  const bool sameSize =
      source.shape.rows == target.shape.rows && source.shape.cols == target.shape.cols;
  check((sameSize ? weftLtRepack : weftLtPad)(device, source.layout(), source.data, target.layout(),
                                              target.data, nullptr));
  device.synchronize();
}

/// Copies random bytes, and compares every byte of the target with what the formulas give.
void expectExactCopy(const Shape& from, const Shape& to) {
  const Device device = testDevice();
  const Matrix source(device, from, Placement::atEnd);
  std::minstd_rand random(1);
  std::ranges::generate(source.buffer, [&] { return static_cast<std::byte>(random() >> 8); });
  const Matrix target(device, to, Placement::atEnd);
  copy(device, source, target);

  const std::size_t size = reference::sizeOf(to.type);
  std::vector<std::byte> expected(to.bytes(), std::byte{0xFF});
  for (std::int64_t batch = 0; to.swizzled() && !expected.empty() && batch < to.batches; ++batch) {
    std::memset(&expected[to.byteOffset(0, 0, batch)], 0, to.matrixElements() * size);
  }
  target.forEach([&](std::int64_t row, std::int64_t col, std::int64_t batch) {
    std::byte* element = &expected[to.byteOffset(row, col, batch)];
    std::memset(element, 0, size);
    if (row < from.rows && col < from.cols) std::memcpy(element, source.at(row, col, batch), size);
  });
  ASSERT_TRUE(std::ranges::equal(expected, target.buffer))
      << nameOf(to.type) << ", " << from.rows << " x " << from.cols << " in order " << from.order
      << " to " << to.rows << " x " << to.cols << " in order " << to.order;
}

std::vector<Shape> everyOrder(weftLtDataType_t type, std::int64_t rows, std::int64_t cols) {
  return {{type, rows, cols},
          {type, rows, cols, rows + 3},
          {type, rows, cols, cols + 5, WEFTLT_ORDER_ROW},
          Shape{type, rows, cols}.packed()};
}

TEST(Repack, MatchesThePublishedOffsets) {
  const Device device = testDevice();
  const Matrix source(device, {WEFTLT_R_16F, 34, 18});
  source.forEach([&](auto k, auto m, auto) { source.set(k, m, static_cast<double>(100 * m + k)); });
  const Matrix packed(device, {WEFTLT_R_16F, 34, 18, 0, WEFTLT_ORDER_COL16_4R8});
  std::size_t bytes = 0;
  check(weftLtMatrixLayoutGetSize(packed.layout(), &bytes));
  ASSERT_EQ(bytes, 32 * 64 * 2);
  copy(device, source, packed);

  const auto at = [&](std::size_t offset) {
    return reference::decode(WEFTLT_R_16F, packed.data + 2 * offset);
  };
  EXPECT_EQ(at(8), 100);
  EXPECT_EQ(at(128), 8);
  EXPECT_EQ(at(512), 32);
  EXPECT_EQ(at(1024), 1600);
  EXPECT_EQ(at(1545), 1733);
}

TEST(Repack, MovesEveryBitBetweenAllOrders) {
  for (const auto type : {WEFTLT_R_8I, WEFTLT_R_16BF, WEFTLT_R_32F, WEFTLT_R_64F}) {
    for (const auto& [rows, cols] :
         {std::pair{1, 1}, {7, 15}, {32, 16}, {33, 17}, {64, 48}, {131, 35}, {1, 70}, {70, 1}}) {
      for (const Shape& from : everyOrder(type, rows, cols)) {
        for (const Shape& to : everyOrder(type, rows, cols)) expectExactCopy(from, to);
      }
    }
  }
}

TEST(Repack, CrossesTheTilesThatThreadsShare) {
  for (const auto& [rows, cols] : {std::pair{8300, 19}, {270, 530}}) {
    const auto shapes = everyOrder(WEFTLT_R_16F, rows, cols);
    for (const Shape& plain : {shapes[1], shapes[2]}) {
      expectExactCopy(plain, shapes[3]);
      expectExactCopy(shapes[3], plain);
    }
  }
}

TEST(Repack, CopiesBatchesAndLeavesTheirGaps) {
  const Shape plain{WEFTLT_R_16F, 33, 17, 40, WEFTLT_ORDER_COL, 3, 700};
  Shape packed = plain.packed();
  packed.batchStride += 5;
  expectExactCopy(plain, packed);
  expectExactCopy(packed, plain);

  Shape shared = plain;
  shared.batchStride = 0;
  expectExactCopy(shared, packed);
  expectExactCopy(shared, shared.packed());
}

TEST(Pad, FillsTheRestWithZeros) {
  for (const auto& [rows, cols] : {std::pair{0, 5}, {5, 0}, {18, 3}, {40, 21}, {3, 37}}) {
    for (const Shape& from : everyOrder(WEFTLT_R_32F, rows, cols)) {
      for (const Shape& to : everyOrder(WEFTLT_R_32F, 40, 37)) expectExactCopy(from, to);
    }
  }
}

void expectRoundedOnce(const Device& device, const Matrix& source, const Shape& to) {
  const Matrix target(device, to, Placement::atEnd);
  copy(device, source, target);
  std::int64_t wrong = 0;
  target.forEach([&](std::int64_t row, std::int64_t col, std::int64_t) {
    const bool inside = row < source.shape.rows && col < source.shape.cols;
    const double expected = inside ? reference::rounded(to.type, source.get(row, col)) : 0;
    const double actual = target.get(row, col);
    const bool same = std::isnan(expected)
                          ? std::isnan(actual)
                          : actual == expected && std::signbit(actual) == std::signbit(expected);
    if (!same && wrong++ == 0) ADD_FAILURE() << actual << " should be " << expected;
  });
  EXPECT_EQ(wrong, 0) << nameOf(source.shape.type) << " to " << nameOf(to.type);
}

using Convert = TypedTest;
WEFTLT_FOR_EACH_TYPE(Convert);

TEST_P(Convert, WorksBetweenAllOrdersWithPadding) {
  const Device device = testDevice();
  for (const auto targetType : kTypes) {
    for (const Shape& from : everyOrder(GetParam(), 141, 19)) {
      const Matrix source(device, from, Placement::atEnd);
      fill(source, Fill::normDist, 1);
      for (const Shape& to : everyOrder(targetType, 270, 35)) expectRoundedOnce(device, source, to);
    }
  }
}

/// Every 16-bit value, the midpoint above it, and the source type's nearest values to that.
TEST_P(Convert, RoundsEveryTieToEvenOnEachInstructionSet) {
  for (const auto narrow : {WEFTLT_R_16F, WEFTLT_R_16BF}) {
    const Matrix source(testDevice(), {GetParam(), 4, 1 << 16});
    for (std::int64_t bits = 0; bits < source.shape.cols; ++bits) {
      const double value = reference::decode(narrow, &bits);
      const double middle =
          std::isfinite(value) ? value + reference::spacing(narrow, value) / 2 : value;
      const double step = std::isfinite(value) ? reference::spacing(GetParam(), middle) : 0;
      const std::array values{value, middle, middle - step, middle + step};
      for (int i = 0; i < 4; ++i) source.set(i, bits, values[i]);
    }
    for (const char* isa : {"scalar", "avx2", "avx512"}) {
      const ScopedVariable limit("WEFTLT_MAX_ISA", isa);
      for (const auto type : {narrow, WEFTLT_R_32F})
        expectRoundedOnce(testDevice(), source, {type, 4, 1 << 16});
      if (!testDevice().isCpu()) break;  // a GPU has one
    }
  }
}

TEST(Repack, RefusesBadArgumentsAndWritesNothing) {
  const Device device = testDevice();
  const Matrix source(device, {WEFTLT_R_16F, 40, 20});
  fill(source, Fill::ones, 1);
  const Matrix target(device, source.shape.packed());
  const auto repackAs = [&](const Shape& to) {
    return weftLtRepack(device, source.layout(), source.data, Layout(to), target.data, nullptr);
  };

  expectFailure(repackAs({WEFTLT_R_16F, 64, 32, 0, WEFTLT_ORDER_COL16_4R8}),
                "dstLayout is 64 x 32");
  expectFailure(repackAs({WEFTLT_R_16F, 40, 20, 0, WEFTLT_ORDER_COL16_4R4}),
                "the swizzled order for WEFTLT_R_16F is WEFTLT_ORDER_COL16_4R8");
  expectFailure(repackAs({WEFTLT_R_8I, 40, 20}), "WEFTLT_R_8I", WEFTLT_STATUS_NOT_SUPPORTED);
  expectFailure(weftLtPad(device, source.layout(), source.data, Layout({WEFTLT_R_16F, 39, 32}),
                          target.data, nullptr),
                "at least srcLayout's 40 x 20");
  expectFailure(
      weftLtRepack(device, source.layout(), nullptr, target.layout(), target.data, nullptr),
      "src is NULL");
  expectFailure(weftLtRepack(device, source.layout(), target.data + 64, target.layout(),
                             target.data, nullptr),
                "dst overlaps src");
  EXPECT_THAT(bytesOf(target.buffer), testing::Each(std::byte{0xFF}));
}

}  // namespace
}  // namespace weftlt::test
