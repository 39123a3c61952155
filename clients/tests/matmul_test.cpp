// Every kernel against the oracle, over sizes, layouts and types.
#include "tests/support.h"

namespace weftlt::test {
namespace {

using Matmul = TypedTest;
WEFTLT_FOR_EACH_TYPE(Matmul);

TEST_P(Matmul, IsExactAroundEveryEdgeInM) {
  for (const int m : {1, 2, 3, 7, 8, 9, 15, 16, 17, 31, 33, 63, 64, 65, 127, 129, 255, 257, 515}) {
    for (const bool swizzle : {true, false}) {
      GemmSpec spec = layer(GetParam(), m, 7, 37);
      spec.a.swizzle = swizzle;
      expectRight(spec);
    }
  }
}

TEST_P(Matmul, IsExactAroundEveryEdgeInN) {
  for (const int n :
       {1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 12, 13, 16, 17, 25, 33, 65, 96, 97, 129, 257}) {
    expectRight(layer(GetParam(), 35, n, 40));
  }
}

TEST_P(Matmul, IsExactAroundEveryEdgeInK) {
  for (const int k : {1,  2,  3,  4,  5,   7,   8,   9,   15,  17,   31,  32,
                      33, 63, 64, 65, 127, 129, 255, 257, 513, 1025, 2049}) {
    for (const bool swizzle : {true, false}) {
      GemmSpec spec = layer(GetParam(), 33, 8, k);
      spec.a.swizzle = swizzle;
      expectRight(spec);
    }
  }
}

TEST_P(Matmul, TakesAllTransposesAndOrdersWithGaps) {
  for (unsigned choice = 0; choice < 64; ++choice) {
    const auto chosen = [&](int bit) { return (choice >> bit & 1) != 0; };
    GemmSpec spec = layer(GetParam(), 37, 19, 43);
    spec.a.swizzle = false;
    spec.transA = chosen(0);
    spec.transB = chosen(1);
    spec.alpha = 2;
    spec.beta = -1;
    int bit = 2;
    for (client::Storage* storage : {&spec.a, &spec.b, &spec.c, &spec.d}) {
      storage->order = chosen(bit++) ? WEFTLT_ORDER_ROW : WEFTLT_ORDER_COL;
      storage->ld = 41 + 2 * bit;
    }
    spec.placement = choice % 3 == 0 ? Placement::aligned : Placement::atEnd;
    expectRight(spec);
  }
}

TEST_P(Matmul, TakesTheWeightAsB) {
  for (const int m : {1, 5, 40}) {
    for (const int swizzled : {0, 1, 2}) {
      for (const auto order : {WEFTLT_ORDER_COL, WEFTLT_ORDER_ROW}) {
        GemmSpec spec = layer(GetParam(), m, 117, 75);
        spec.b.swizzle = swizzled >= 1;
        spec.a.swizzle = swizzled == 2;
        spec.d.order = order;
        spec.bias = true;
        spec.beta = 1;
        expectRight(spec);
      }
    }
  }
}

TEST_P(Matmul, RunsBatches) {
  for (unsigned choice = 0; choice < 32; ++choice) {
    GemmSpec spec = layer(GetParam(), 21, 5, 35);
    spec.batches = 3;
    spec.bias = true;
    spec.beta = 1;
    spec.a.swizzle = (choice & 1) != 0;
    if ((choice & 2) != 0) spec.a.batchStride = 0;
    if ((choice & 4) != 0) spec.b.batchStride = 0;
    if ((choice & 8) != 0) spec.biasBatchStride = 23;
    if ((choice & 16) != 0) spec.d.batchStride = 111;
    expectRight(spec);
  }
}

TEST_P(Matmul, WritesInterleavedBatchesAsAttentionHeadsAre) {
  GemmSpec spec = layer(GetParam(), 8, 5, 12);
  spec.batches = 4;
  spec.d.ld = 32;
  spec.d.batchStride = 8;
  expectRight(spec);
}

TEST_P(Matmul, StaysWithinTheErrorBoundOnRealValues) {
  for (const Fill fill : {Fill::hpl, Fill::normDist}) {
    GemmSpec spec = layer(GetParam(), 70, 9, 1500);
    spec.fill = fill;
    spec.alpha = 0.37;
    spec.beta = -1.3;
    spec.cIsD = true;
    expectRight(spec);
  }
}

TEST_P(Matmul, SucceedsAndTouchesNothingWhenEmpty) {
  for (const auto& [m, n, batches] : {std::tuple{0, 4, 1}, {4, 0, 1}, {4, 4, 0}}) {
    GemmSpec spec = layer(GetParam(), m, n, 8);
    spec.batches = batches;
    spec.beta = 1;
    spec.bias = true;
    const Gemm gemm(testDevice(), spec);
    EXPECT_EQ(gemm.launch({nullptr, nullptr, nullptr, nullptr}, nullptr), WEFTLT_STATUS_SUCCESS);
  }
}

TEST(MatmulTypes, MixFreely) {
  constexpr std::array kSingle{WEFTLT_R_32F, WEFTLT_R_16F, WEFTLT_R_16BF};
  for (const auto a : kSingle) {
    for (const auto b : kSingle) {
      for (std::size_t d = 0; d < kSingle.size(); ++d) {
        GemmSpec spec = layer(a, 45, 10, 150);
        spec.b.type = b;
        spec.d.type = kSingle[d];
        spec.c.type = kSingle[(d + 1) % 3];
        spec.biasType = kSingle[(d + 2) % 3];
        spec.bias = true;
        spec.beta = 0.5;
        spec.fill = Fill::normDist;
        expectRight(spec);
      }
    }
  }
}

TEST(MatmulTypes, HalfComputeTakesHalfScalarsAndSumsInFloat) {
  GemmSpec spec = layer(WEFTLT_R_16F, 20, 3, 5000);
  spec.computeType = WEFTLT_COMPUTE_16F;
  spec.scaleType = WEFTLT_R_16F;
  spec.fill = Fill::ones;  // a sum in half would stop at 2048
  spec.alpha = 0.5;
  spec.beta = 4;
  expectRight(spec);
}

TEST(MatmulTypes, PedanticComputeKeepsSubnormals) {
  GemmSpec spec = layer(WEFTLT_R_16BF, 1, 1, 1);
  spec.computeType = WEFTLT_COMPUTE_32F_PEDANTIC;
  Gemm gemm(testDevice(), spec);
  setValues(gemm.a, {0x1p-130});
  setValues(gemm.b, {0x1p100});
  gemm.pack();
  forEachKernel(gemm, [&] { EXPECT_EQ(gemm.d.get(0, 0), 0x1p-30); });
}

}  // namespace
}  // namespace weftlt::test
