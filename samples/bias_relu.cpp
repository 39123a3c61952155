// y = relu(W x + bias), in one call on a packed weight.
#include <algorithm>
#include <cstdio>
#include <initializer_list>

#include "sample.hpp"

namespace {

bool run(weftLtHandle_t handle) {
  constexpr std::int64_t kM = 3;
  constexpr std::int64_t kK = 2;
  const Array<float> weight(handle, kM * kK), x(handle, kK), bias(handle, kM), y(handle, kM);
  std::ranges::copy(std::initializer_list<float>{1, 2, -3, -4, 5, 6}, weight.begin());
  std::ranges::copy(std::initializer_list<float>{10, 1}, x.begin());
  std::ranges::fill(bias, 0.5F);
  PackedWeight packed(handle, WEFTLT_R_32F, kM, kK, weight.data());

  auto desc = linearLayer(WEFTLT_EPILOGUE_RELU_BIAS);
  const void* biasPointer = bias.data();
  check(weftLtMatmulDescSetAttribute(&desc, WEFTLT_MATMUL_DESC_BIAS_POINTER, &biasPointer,
                                     sizeof biasPointer));

  // With beta = 0 there is no C. No algo and no workspace are needed either.
  const float alpha = 1;
  const float beta = 0;
  auto xLayout = layoutOf(WEFTLT_R_32F, kK, 1);
  auto yLayout = layoutOf(WEFTLT_R_32F, kM, 1);
  check(weftLtMatmul(handle, &desc, &alpha, packed.bytes.data(), &packed.layout, x.data(), &xLayout,
                     &beta, nullptr, nullptr, y.data(), &yLayout, nullptr, nullptr, 0, nullptr));
  synchronize(handle);

  std::printf("y = [%g, %g, %g]\n", y[0], y[1], y[2]);
  return y[0] == 12.5F && y[1] == 0 && y[2] == 56.5F;
}

}  // namespace

int main(int argc, char** argv) { return runSample(argc, argv, run); }
