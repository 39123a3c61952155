// Quantises a weight to int4 with the C API, and multiplies by it. cpp_layer.cpp does it in three
// lines.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <numeric>

#include "sample.hpp"

namespace {

constexpr std::int64_t kM = 50;
constexpr std::int64_t kK = 200;  // the last group is short

bool run(weftLtHandle_t handle) {
  const Array<float> weight(handle, kM * kK);
  const Array<float> x(handle, kK);
  const Array<float> y(handle, kM);
  const auto wave = [angle = 0.0F]() mutable { return std::sin(angle += 0.7F) / 4; };
  std::ranges::generate(weight, wave);
  std::ranges::generate(x, wave);

  // Once: one f16 scale for every 64 of a row.
  auto plain = layoutOf(WEFTLT_R_32F, kK, kM);
  auto packed = layoutOf(WEFTLT_R_4I, kK, kM, WEFTLT_ORDER_COL16_4R32);
  weftLtScales_t scales{nullptr, nullptr, WEFTLT_MATMUL_MATRIX_SCALE_GROUP_PANELS, WEFTLT_R_16F,
                        64};
  std::size_t codeBytes = 0;
  std::size_t scaleBytes = 0;
  check(weftLtMatrixLayoutGetSize(&packed, &codeBytes));
  check(weftLtScalesGetSize(&packed, &scales, &scaleBytes, nullptr));
  const Array<std::byte> codes(handle, codeBytes);
  const Array<std::byte> scaleMemory(handle, scaleBytes);
  scales.scales = scaleMemory.data();
  check(weftLtQuantize(handle, &plain, weight.data(), &packed, codes.data(), &scales,
                       WEFTLT_SCALES_COMPUTE, nullptr));

  // Each step. WEFTLT_COMPUTE_32F_FAST_8I would let the CPU round x to int8, and go faster.
  auto desc = linearLayer(WEFTLT_EPILOGUE_DEFAULT);
  check(weftLtMatmulDescSetAttribute(&desc, WEFTLT_MATMUL_DESC_A_SCALES, &scales, sizeof scales));
  auto tokens = layoutOf(WEFTLT_R_32F, kK, 1);
  auto output = layoutOf(WEFTLT_R_32F, kM, 1);
  const float one = 1;
  const float zero = 0;
  check(weftLtMatmul(handle, &desc, &one, codes.data(), &packed, x.data(), &tokens, &zero, nullptr,
                     nullptr, y.data(), &output, nullptr, nullptr, 0, nullptr));

  // The product is that of the values which the codes stand for.
  check(weftLtDequantize(handle, &packed, codes.data(), &scales, &plain, weight.data(), nullptr));
  synchronize(handle);
  double error = 0;
  for (std::int64_t row = 0; row < kM; ++row)
    error = std::max(
        error, std::fabs(y[row] - std::inner_product(x.begin(), x.end(), &weight[row * kK], 0.0)));
  std::printf("%zu bytes in place of %zu; largest error %.1e\n", codeBytes + scaleBytes,
              weight.size_bytes(), error);
  return error < 1e-5;
}

}  // namespace

int main(int argc, char** argv) { return runSample(argc, argv, run); }
