// Each way to get weftLtMatmul wrong gets its own message, and D stays as it was.
#include <cmath>

#include "tests/support.h"

namespace weftlt::test {
namespace {

/// A valid call, which each test then spoils.
struct Call {
  Gemm gemm{testDevice(), layer(WEFTLT_R_16F, 20, 3, 40)};
  weftLtHandle_t handle = gemm.device();
  client::MatmulDesc& desc = gemm.desc();
  Shape a = gemm.packedA.shape, b = gemm.b.shape, c = gemm.d.shape, d = gemm.d.shape;
  client::GemmPointers data = gemm.pointers();
  float one = 1;
  float beta = 0;
  const float* alpha = &one;

  weftLtStatus_t run() const {
    return weftLtMatmul(handle, desc, alpha, data.a, Layout(a), data.b, Layout(b), &beta, data.c,
                        Layout(c), data.d, Layout(d), nullptr, nullptr, 0, nullptr);
  }
};

void expectRefused(const std::string& cause, void (*spoil)(Call&),
                   weftLtStatus_t status = WEFTLT_STATUS_INVALID_VALUE) {
  Call call;
  spoil(call);
  expectFailure(call.run(), cause, status);
  call.gemm.device().synchronize();
  EXPECT_THAT(bytesOf(call.gemm.d.buffer), testing::Each(std::byte{0xFF})) << cause;
}

TEST(Refusal, TheUnspoiledCallWorks) { EXPECT_EQ(Call().run(), WEFTLT_STATUS_SUCCESS); }

TEST(Refusal, NullPointers) {
  expectRefused(
      "handle is NULL", [](Call& call) { call.handle = nullptr; }, WEFTLT_STATUS_NOT_INITIALIZED);
  expectRefused("alpha is NULL", [](Call& call) { call.alpha = nullptr; });
  expectRefused("A is NULL", [](Call& call) { call.data.a = nullptr; });
  expectRefused("B is NULL", [](Call& call) { call.data.b = nullptr; });
  expectRefused("D is NULL", [](Call& call) { call.data.d = nullptr; });
  expectRefused("C is NULL, but beta is not 0", [](Call& call) { call.beta = 1; });
  expectRefused("BIAS_POINTER) is NULL", [](Call& call) {
    call.desc.set(WEFTLT_MATMUL_DESC_EPILOGUE, WEFTLT_EPILOGUE_BIAS);
  });
}

TEST(Refusal, SizesThatDisagree) {
  expectRefused("op(A) is 20 x 40 and op(B) is 39 x 3", [](Call& call) { call.b.rows = 39; });
  expectRefused("Ddesc is 20 x 2; it must be 20 x 3", [](Call& call) { call.d.cols = 2; });
  expectRefused("Bdesc's ld is 39; it must be at least its 40 rows",
                [](Call& call) { call.b.ld = 39; });
  expectRefused("Ddesc's ld is 0", [](Call& call) { call.d.ld = 0; });
  expectRefused("Bdesc's batch count is 2", [](Call& call) { call.b.batches = 2; });
  expectRefused("batch count is -1", [](Call& call) { call.d.batches = -1; });
  expectRefused("too large", [](Call& call) { call.b.ld = std::int64_t{1} << 62; });
}

TEST(Refusal, GatesOfTheWrongShape) {
  constexpr auto kGate = [](Call& call) {
    call.desc.set(WEFTLT_MATMUL_DESC_EPILOGUE, WEFTLT_EPILOGUE_SWIGLU);
  };
  expectRefused("Ddesc is 20 x 3; it must be 10 x 3", kGate);
  expectRefused("M is 19, which is odd", [](Call& call) {
    decltype(kGate){}(call);
    call.a.cols = 19;
  });
  expectRefused("Cdesc is 10 x 3; it must be 20 x 3", [](Call& call) {
    decltype(kGate){}(call);
    call.c.rows = call.d.rows = 10;
    call.beta = 1;
  });
}

TEST(Refusal, OrdersAndTypesThatDoNotFit) {
  expectRefused("order for WEFTLT_R_16F is WEFTLT_ORDER_COL16_4R8",
                [](Call& call) { call.a.order = WEFTLT_ORDER_COL16_4R16; });
  expectRefused("TRANSA must be WEFTLT_OP_T",
                [](Call& call) { call.desc.set(WEFTLT_MATMUL_DESC_TRANSA, WEFTLT_OP_N); });
  expectRefused("Ddesc is swizzled", [](Call& call) { call.d.order = WEFTLT_ORDER_COL16_4R8; });
  expectRefused(
      "Bdesc's type is WEFTLT_R_64F", [](Call& call) { call.b.type = WEFTLT_R_64F; },
      WEFTLT_STATUS_NOT_SUPPORTED);
  expectRefused(
      "scale type is WEFTLT_R_64F",
      [](Call& call) { call.desc.set(WEFTLT_MATMUL_DESC_SCALE_TYPE, WEFTLT_R_64F); },
      WEFTLT_STATUS_NOT_SUPPORTED);
  expectRefused("alignment of 2 bytes", [](Call& call) { call.data.b = call.gemm.b.data + 1; });
}

TEST(Refusal, MemoryThatOverlaps) {
  expectRefused("D overlaps B", [](Call& call) { call.data.b = call.gemm.d.data + 8; });
  expectRefused("D overlaps C", [](Call& call) {
    call.beta = 1;
    call.data.c = call.data.d;
    call.c.ld = 21;
  });
  expectRefused("its batches would overlap", [](Call& call) {
    call.a.batches = call.b.batches = call.d.batches = 2;
    call.d.batchStride = 59;
  });
  expectRefused("at least the padded size, 2048", [](Call& call) {
    call.a.batches = call.b.batches = call.d.batches = 2;
    call.a.batchStride = 800;
  });
}

TEST(Refusal, AClampWhoseBoundIsNan) {
  expectRefused("the clamp's bounds are 0 and nan", [](Call& call) {
    call.desc.set(WEFTLT_MATMUL_DESC_EPILOGUE, WEFTLT_EPILOGUE_CLAMP_EXT);
    call.desc.set(WEFTLT_MATMUL_DESC_EPILOGUE_ACT_ARG1_EXT, std::nanf(""));
  });
}

}  // namespace
}  // namespace weftlt::test
