// SwiGLU on the two halves of one tensor, written over the first half.
#include <algorithm>
#include <cmath>
#include <cstdio>

#include "sample.hpp"

namespace {

bool run(weftLtHandle_t handle) {
  // Two tokens, each with three gates and then three ups.
  const Array<float> x(handle, 12);
  std::ranges::copy(std::initializer_list<float>{1, -1e4, 100, 2, 2, 2, 0, 1, 2, 3, 4, 5},
                    x.begin());

  // Both halves have the same extents and strides, and start at different places.
  const std::array<std::int64_t, 2> extents{2, 3};
  const std::array<std::int64_t, 2> strides{6, 1};
  weftLtTensorDescOpaque_t half;
  check(weftLtTensorDescInit(&half, WEFTLT_R_32F, 2, extents.data(), strides.data(),
                             WEFTLT_ORDER_ROW));
  const std::array<weftLtTensor_t, 2> gateAndUp{{{&half, x.data()}, {&half, &x[3]}}};

  check(weftLtElementwise(handle, WEFTLT_ELEMENTWISE_SWIGLU, 2, gateAndUp.data(), &half, x.data(),
                          nullptr));
  synchronize(handle);
  std::printf("the first token is [%g, %g, %g]\n", x[0], x[1], x[2]);
  return std::fabs(x[0] - 1.46212F) < 1e-5F && x[1] == 0 && x[2] == 200;
}

}  // namespace

int main(int argc, char** argv) { return runSample(argc, argv, run); }
