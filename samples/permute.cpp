// From NCHW to NHWC, scaled on the way.
#include <cstdio>
#include <numeric>

#include "sample.hpp"

namespace {

bool run(weftLtHandle_t handle) {
  const Array<float> planar(handle, 2 * 3 * 4 * 5), interleaved(handle, planar.size());
  std::iota(planar.begin(), planar.end(), 0.0F);

  // Dimensions with the same label correspond.
  const std::array<std::int32_t, 4> nchw{'n', 'c', 'h', 'w'};
  const std::array<std::int32_t, 4> nhwc{'n', 'h', 'w', 'c'};
  auto from = tensorOf(WEFTLT_R_32F, {2, 3, 4, 5});
  auto to = tensorOf(WEFTLT_R_32F, {2, 4, 5, 3});
  const float alpha = 0.5;
  check(weftLtPermute(handle, &alpha, WEFTLT_R_32F, planar.data(), &from, nchw.data(),
                      WEFTLT_ELEMENTWISE_IDENTITY, interleaved.data(), &to, nhwc.data(),
                      WEFTLT_ELEMENTWISE_IDENTITY, nullptr));
  synchronize(handle);

  std::printf("the first pixel is [%g, %g, %g]\n", interleaved[0], interleaved[1], interleaved[2]);
  return interleaved[0] == 0 && interleaved[1] == 10 && interleaved[2] == 20;
}

}  // namespace

int main(int argc, char** argv) { return runSample(argc, argv, run); }
