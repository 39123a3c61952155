// Two epilogues that are built at run time: a residual added after ReLU, and gpt-oss's gate.
#include <algorithm>
#include <cmath>
#include <cstdio>

#include "sample.hpp"

namespace {

void addResidualAfterRelu(weftLtExpr_t expr) {
  weftLtNode_t z, relu, residual, sum;
  check(weftLtExprAddMatmulValue(expr, WEFTLT_MATMUL_VALUE_ACCUMULATOR, &z));
  check(weftLtExprAddOp(expr, WEFTLT_ELEMENTWISE_RELU, 1, &z, &relu));
  check(weftLtExprAddMatmulValue(expr, WEFTLT_MATMUL_VALUE_C, &residual));
  check(weftLtExprAddOp(expr, WEFTLT_ELEMENTWISE_ADD, 2, std::array{relu, residual}.data(), &sum));
}

void addGptOssGate(weftLtExpr_t expr) {
  weftLtNode_t gate, up, result;
  check(weftLtExprAddMatmulValue(expr, WEFTLT_MATMUL_VALUE_GATE, &gate));
  check(weftLtExprAddMatmulValue(expr, WEFTLT_MATMUL_VALUE_UP, &up));
  check(weftLtExprAddOp(expr, WEFTLT_ELEMENTWISE_SWIGLU_CLAMPED, 2, std::array{gate, up}.data(),
                        &result));
}

/// The weight is the column [9, -2], the token is 1, and y, which is C too, starts as 100.
float firstOutput(weftLtHandle_t handle, void (*build)(weftLtExpr_t), std::int64_t rows) {
  const Array<float> weight(handle, 2), x(handle, 1), y(handle, rows);
  weight[0] = 9;
  weight[1] = -2;
  x[0] = 1;
  std::ranges::fill(y, 100);
  PackedWeight packed(handle, WEFTLT_R_32F, 2, 1, weight.data());

  weftLtExpr_t expr = nullptr;
  check(weftLtExprCreate(&expr));
  build(expr);
  auto desc = linearLayer(WEFTLT_EPILOGUE_DEFAULT);
  check(weftLtMatmulDescSetAttribute(&desc, WEFTLT_MATMUL_DESC_EPILOGUE_EXPR, &expr, sizeof expr));

  const std::array<float, 2> alphaAndBeta{1, 0};
  auto in = layoutOf(WEFTLT_R_32F, 1, 1);
  auto out = layoutOf(WEFTLT_R_32F, rows, 1);
  check(weftLtMatmul(handle, &desc, alphaAndBeta.data(), packed.bytes.data(), &packed.layout,
                     x.data(), &in, &alphaAndBeta[1], y.data(), &out, y.data(), &out, nullptr,
                     nullptr, 0, nullptr));
  check(weftLtExprDestroy(expr));
  synchronize(handle);
  return y[0];
}

bool run(weftLtHandle_t handle) {
  const float residual = firstOutput(handle, addResidualAfterRelu, 2);
  const float gated = firstOutput(handle, addGptOssGate, 1);
  std::printf("relu(9) + 100 = %g; gpt-oss's gate of 9 and -2 = %g\n", residual, gated);
  return residual == 109 && std::fabs(gated + 7) < 1e-3F;
}

}  // namespace

int main(int argc, char** argv) { return runSample(argc, argv, run); }
