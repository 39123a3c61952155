// y = silu(Wgate x) * (Wup x), in one call. The two products never reach memory.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <numeric>

#include "sample.hpp"

namespace {

constexpr std::int64_t kHidden = 100;  // H: any size
constexpr std::int64_t kK = 70;
constexpr std::int64_t kTokens = 4;

double largestError(weftLtHandle_t handle) {
  // The gate's H rows, then the up projection's. WEFTLT_MATMUL_DESC_GATE_LAYOUT has other orders.
  const Array<float> weight(handle, 2 * kHidden * kK);
  const Array<float> x(handle, kTokens * kK);
  const Array<float> y(handle, kTokens * kHidden);
  const auto wave = [angle = 0.0F]() mutable { return std::sin(angle += 0.7F) / 4; };
  std::ranges::generate(weight, wave);
  std::ranges::generate(x, wave);
  PackedWeight packed(handle, WEFTLT_R_32F, 2 * kHidden, kK, weight.data());

  auto desc = linearLayer(WEFTLT_EPILOGUE_SWIGLU);
  auto tokens = layoutOf(WEFTLT_R_32F, kK, kTokens);
  auto output = layoutOf(WEFTLT_R_32F, kHidden, kTokens);  // H rows, where the weight has 2H
  const float one = 1;
  const float zero = 0;
  check(weftLtMatmul(handle, &desc, &one, packed.bytes.data(), &packed.layout, x.data(), &tokens,
                     &zero, nullptr, nullptr, y.data(), &output, nullptr, nullptr, 0, nullptr));
  synchronize(handle);

  double largest = 0;
  for (std::int64_t token = 0; token < kTokens; ++token) {
    const auto project = [&](std::int64_t row) {
      const auto weights = weight.subspan(row * kK, kK);
      return std::inner_product(weights.begin(), weights.end(), &x[token * kK], 0.0);
    };
    for (std::int64_t row = 0; row < kHidden; ++row) {
      const double gate = project(row);
      const double expected = gate / (1 + std::exp(-gate)) * project(kHidden + row);
      largest = std::max(std::fabs(y[token * kHidden + row] - expected), largest);
    }
  }
  return largest;
}

}  // namespace

int main(int argc, char** argv) {
  weftLtHandle_t handle = handleFromArguments(argc, argv);
  const double error = largestError(handle);
  std::printf("largest error: %.1e\n", error);
  check(weftLtDestroy(handle));
  return error < 1e-5 ? EXIT_SUCCESS : EXIT_FAILURE;
}
