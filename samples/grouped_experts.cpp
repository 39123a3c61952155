// A mixture of experts in one call: each expert's gated projection, on its own tokens.
#include <algorithm>
#include <cmath>
#include <cstdio>

#include "sample.hpp"

namespace {

constexpr std::int32_t kExperts = 4;
constexpr std::int64_t kHidden = 24;
constexpr std::int64_t kK = 40;
constexpr std::int64_t kTokens = 5;

weftLtMatrixLayoutOpaque_t expertsIn(weftLtOrder_t order) {
  auto layout = layoutOf(WEFTLT_R_32F, kK, 2 * kHidden, order);
  std::size_t bytes = 0;
  check(weftLtMatrixLayoutGetSize(&layout, &bytes));
  const auto stride = static_cast<std::int64_t>(bytes / sizeof(float));
  check(weftLtMatrixLayoutSetAttribute(&layout, WEFTLT_MATRIX_LAYOUT_BATCH_COUNT, &kExperts,
                                       sizeof kExperts));
  check(weftLtMatrixLayoutSetAttribute(&layout, WEFTLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &stride,
                                       sizeof stride));
  return layout;
}

bool run(weftLtHandle_t handle) {
  // All of expert e's weights are e + 1, and each token sums to 1.
  const Array<float> weights(handle, kExperts * 2 * kHidden * kK);
  for (int expert = 0; expert < kExperts; ++expert)
    std::ranges::fill(weights.subspan(expert * 2 * kHidden * kK, 2 * kHidden * kK), expert + 1);
  const Array<float> x(handle, kTokens * kK);
  const Array<float> y(handle, kTokens * kHidden);
  std::ranges::fill(x, 1.0F / kK);

  auto plain = expertsIn(WEFTLT_ORDER_COL);
  auto packed = expertsIn(WEFTLT_ORDER_COL16_4R4);
  std::size_t bytes = 0;
  check(weftLtMatrixLayoutGetSize(&packed, &bytes));
  const Array<std::byte> experts(handle, bytes);
  check(weftLtRepack(handle, &plain, weights.data(), &packed, experts.data(), nullptr));

  // The tokens are sorted by expert. A router on the GPU would leave these counts there.
  const Array<std::int32_t> counts(handle, kExperts);
  std::ranges::copy(std::array{2, 0, 0, 3}, counts.begin());
  auto desc = linearLayer(WEFTLT_EPILOGUE_REGLU);
  const weftLtGroupMode_t mode = WEFTLT_GROUP_MODE_COUNTS;
  const void* values = counts.data();
  check(weftLtMatmulDescSetAttribute(&desc, WEFTLT_MATMUL_DESC_GROUP_MODE, &mode, sizeof mode));
  check(weftLtMatmulDescSetAttribute(&desc, WEFTLT_MATMUL_DESC_GROUP_POINTER,
                                     static_cast<const void*>(&values), sizeof values));

  auto tokens = layoutOf(WEFTLT_R_32F, kK, kTokens);
  auto output = layoutOf(WEFTLT_R_32F, kHidden, kTokens);
  const float one = 1;
  const float zero = 0;
  check(weftLtMatmul(handle, &desc, &one, experts.data(), &packed, x.data(), &tokens, &zero,
                     nullptr, nullptr, y.data(), &output, nullptr, nullptr, 0, nullptr));
  synchronize(handle);
  std::printf("the first token gives %g, and the last %g\n", y.front(), y.back());
  return std::fabs(y.front() - 1) < 1e-4 && std::fabs(y.back() - 16) < 1e-4;
}

}  // namespace

int main(int argc, char** argv) { return runSample(argc, argv, run); }
