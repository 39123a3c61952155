// weftLtPermute, weftLtPermuteBytes and weftLtMatrixTransform.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

#include "tests/support.h"

namespace weftlt::test {
namespace {

using client::Position;
using client::Tensor;
using Modes = std::vector<std::int32_t>;

constexpr auto kIdentity = WEFTLT_ELEMENTWISE_IDENTITY;

Position reordered(const Position& values, const Modes& order) {
  Position result(order.size());
  std::ranges::transform(order, result.begin(), [&](std::int32_t dim) { return values[dim]; });
  return result;
}

Modes inOrder(std::size_t rank) {
  Modes modes(rank);
  std::iota(modes.begin(), modes.end(), 0);
  return modes;
}

void scramble(const client::Buffer& buffer) {
  std::ranges::generate(buffer, [random = std::minstd_rand(1)]() mutable {
    return static_cast<std::byte>(random() >> 8);
  });
}

weftLtStatus_t permute(const Device& device, const Tensor& a, const Tensor& b, const Modes& order,
                       float alpha = 1, weftLtElementwiseOp_t opA = kIdentity,
                       weftLtElementwiseOp_t opB = kIdentity) {
  const weftLtStatus_t status = weftLtPermute(device, &alpha, WEFTLT_R_32F, a.data, a.desc(),
                                              inOrder(a.extents.size()).data(), opA, b.data,
                                              b.desc(), order.data(), opB, nullptr);
  device.synchronize();
  return status;
}

void expectSameBits(const Device& device, weftLtDataType_t type, const Position& extents,
                    const Modes& order) {
  const Tensor a(device, type, extents), b(device, type, reordered(extents, order));
  scramble(a.buffer);
  check(permute(device, a, b, order));
  const Tensor expected = a.view(b.extents, reordered(a.strides, order));
  std::int64_t wrong = 0;
  reference::forEachPosition(b.extents, [&](const Position& at) {
    wrong += std::memcmp(b.at(at), expected.at(at), reference::sizeOf(type)) != 0 ? 1 : 0;
  });
  EXPECT_EQ(wrong, 0) << nameOf(type) << testing::PrintToString(extents)
                      << testing::PrintToString(order);
}

TEST(Permute, KeepsEveryBitAtEveryRank) {
  const Device device = testDevice();
  std::mt19937 random(1);
  for (const auto type : {WEFTLT_R_8U, WEFTLT_R_16F, WEFTLT_R_32F, WEFTLT_R_64F}) {
    for (const Position& extents : {Position{301},
                                    {263, 137},
                                    {19, 33, 50},
                                    {17, 3, 20, 18},
                                    {5, 16, 1, 7, 9},
                                    {4, 3, 5, 2, 6, 3},
                                    {2, 3, 2, 4, 2, 3, 2},
                                    {2, 3, 2, 2, 3, 2, 2, 3},
                                    {5, 0, 3}}) {
      Modes order = inOrder(extents.size());
      std::ranges::reverse(order);
      for (int round = 0; round < 3; ++round, std::ranges::shuffle(order, random))
        expectSameBits(device, type, extents, order);
    }
  }
}

TEST(CpuPermute, StreamsATensorLargerThanTheCache) {
  expectSameBits(Device(client::Backend::cpu), WEFTLT_R_64F, {131, 17, 33, 29}, {3, 1, 0, 2});
}

TEST(Permute, AppliesBothOperationsAndConverts) {
  const Device device = testDevice();
  for (const auto from : kTypes) {
    for (const auto to : kTypes) {
      const Tensor a = Tensor(device, from, {5, 70, 21}, {{-1700, 23, 1}}).fill(Fill::randInt, 1);
      const Tensor b(device, to, {21, 5, 70}, {{400, 75, 1}});
      check(
          permute(device, a, b, {2, 0, 1}, 9, WEFTLT_ELEMENTWISE_SQUARE, WEFTLT_ELEMENTWISE_SQRT));
      reference::forEachPosition(b.extents, [&](const Position& at) {
        ASSERT_EQ(b.get(at), 3 * std::fabs(a.get({at[1], at[2], at[0]})));
      });
    }
  }
}

TEST(Permute, TakesColumnMajorTensorsAndAnyLabels) {
  const Device device = testDevice();
  const Tensor a(device, WEFTLT_R_32F, {6}), b(device, WEFTLT_R_32F, {6});
  setValues({{a.type, 6, 1}, a.data}, {1, 2, 3, 4, 5, 6});
  weftLtTensorDescOpaque_t descA, descB;
  check(weftLtTensorDescInit(&descA, a.type, 2, Position{2, 3}.data(), nullptr, WEFTLT_ORDER_COL));
  check(weftLtTensorDescInit(&descB, b.type, 2, Position{3, 2}.data(), nullptr, WEFTLT_ORDER_COL));
  const double alpha = 10;
  check(weftLtPermute(device, &alpha, WEFTLT_R_64F, a.data, &descA, Modes{1, 257}.data(), kIdentity,
                      b.data, &descB, Modes{257, 1}.data(), kIdentity, nullptr));
  device.synchronize();
  EXPECT_THAT(valuesOf({{b.type, 6, 1}, b.data}), testing::ElementsAre(10, 30, 50, 20, 40, 60));
}

TEST(Permute, CopiesElementsOfAnySize) {
  const Device device = testDevice();
  const Tensor shapeA(device, WEFTLT_R_8U, {13, 22}), shapeB(device, WEFTLT_R_8U, {22, 13});
  for (const std::int64_t size : {1, 3, 6, 12, 16, 100}) {
    const Tensor a(device, WEFTLT_R_8U, {13, 22, size}), b(device, WEFTLT_R_8U, {22, 13, size});
    scramble(a.buffer);
    check(weftLtPermuteBytes(device, size, a.data, shapeA.desc(), Modes{0, 1}.data(), b.data,
                             shapeB.desc(), Modes{1, 0}.data(), nullptr));
    device.synchronize();
    reference::forEachPosition(
        b.extents, [&](const Position& at) { ASSERT_EQ(*b.at(at), *a.at({at[1], at[0], at[2]})); });
  }
}

TEST(Permute, RefusesModesThatDoNotMatch) {
  const Device device = testDevice();
  const Tensor a(device, WEFTLT_R_32F, {3, 4}), b(device, WEFTLT_R_32F, {4, 3});
  a.fill(Fill::ones, 1);
  expectFailure(permute(device, a, b, {1, 1}), "the label 1 twice");
  expectFailure(permute(device, a, b, {1, 5}), "the label 5, which modeA lacks");
  expectFailure(permute(device, a, b, {0, 1}), "has the extent 3 in A and 4 in B");
  expectFailure(permute(device, a, b.view({12}, {1}), {0}), "A has rank 2 and B has rank 1");
  expectFailure(permute(device, a, b, {1, 0}, 1, WEFTLT_ELEMENTWISE_ADD), "add takes 2 arguments");
  expectFailure(permute(device, b.view({3, 4}, {4, 1}), b, {1, 0}), "B overlaps A");
  EXPECT_THAT(bytesOf(b.buffer), testing::Each(std::byte{0xFF}));
}

/// A matrix of small whole numbers in order 0 (column), 1 (row) or 2 (swizzled).
Matrix matrixIn(const Device& device, int order, weftLtDataType_t type, std::int64_t rows,
                std::int64_t cols) {
  Shape shape{type, rows, cols, 45, order == 1 ? WEFTLT_ORDER_ROW : WEFTLT_ORDER_COL, 2, 2100};
  Matrix matrix(device, order == 2 ? shape.packed() : shape, Placement::atEnd);
  matrix.forEach([&](std::int64_t row, std::int64_t col, std::int64_t batch) {
    reference::encode(type, static_cast<double>((7 * row + 3 * col + batch + order) % 23),
                      matrix.at(row, col, batch));
  });
  return matrix;
}

void expectTransform(const Matrix& a, bool transA, const Matrix& b, const Matrix& c, float alpha,
                     float beta, bool onDevice) {
  std::vector<std::byte> expected = bytesOf(c.buffer);
  if (c.shape.swizzled()) std::ranges::fill(expected, std::byte{0});
  c.forEach([&](std::int64_t row, std::int64_t col, std::int64_t batch) {
    const double value = alpha * (transA ? a.get(col, row, batch) : a.get(row, col, batch)) +
                         beta * b.get(row, col, batch);
    reference::encode(c.shape.type, value, &expected[c.shape.byteOffset(row, col, batch)]);
  });

  const Device device = testDevice();
  const Matrix scales(device, {WEFTLT_R_32F, 2, 1});
  setValues(scales, {alpha, beta});
  weftLtMatrixTransformDesc_t desc = nullptr;
  const auto operation = transA ? WEFTLT_OP_T : WEFTLT_OP_N;
  const auto mode = onDevice ? WEFTLT_POINTER_MODE_DEVICE : WEFTLT_POINTER_MODE_HOST;
  check(weftLtMatrixTransformDescCreate(&desc, WEFTLT_R_32F));
  check(weftLtMatrixTransformDescSetAttribute(desc, WEFTLT_MATRIX_TRANSFORM_DESC_TRANSA, &operation,
                                              4));
  check(weftLtMatrixTransformDescSetAttribute(desc, WEFTLT_MATRIX_TRANSFORM_DESC_POINTER_MODE,
                                              &mode, 4));
  check(weftLtMatrixTransform(device, desc, scales.data, a.data, a.layout(), scales.data + 4,
                              beta != 0 ? b.data : nullptr, b.layout(), c.data, c.layout(),
                              nullptr));
  device.synchronize();
  check(weftLtMatrixTransformDescDestroy(desc));
  EXPECT_TRUE(std::ranges::equal(expected, c.buffer))
      << a.shape.order << " " << transA << " " << b.shape.order << " " << c.shape.order;
}

TEST(MatrixTransform, AddsMatricesInAnyOrders) {
  const Device device = testDevice();
  for (int choice = 0; choice < 54; ++choice) {
    const bool transA = choice >= 27;
    const Matrix a = matrixIn(device, choice % 3, WEFTLT_R_16F, transA ? 21 : 39, transA ? 39 : 21);
    const Matrix b =
        matrixIn(device, choice / 3 % 3, choice % 2 == 0 ? WEFTLT_R_64F : WEFTLT_R_16BF, 39, 21);
    const Matrix c = matrixIn(device, choice / 9 % 3, WEFTLT_R_32F, 39, 21);
    if (choice % 5 == 0) expectTransform(a, transA, c, c, 1, 1, false);
    expectTransform(a, transA, b, c, 2, -3, choice % 4 == 0);
    if (choice / 3 % 3 == 0) expectTransform(a, transA, b, c, 1, 0, false);
  }
}

}  // namespace
}  // namespace weftlt::test
