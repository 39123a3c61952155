// Written for cuBLASLt, with no word of weftLt. The matrices are in host memory, so it needs a CPU
// handle.
#include <cublasLt.h>

#include <array>
#include <cstdint>
#include <cstdlib>

namespace {

void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) std::exit(status);
}

/// 16 products of FP8 ones and a bias of 1, whose type is left to the default.
float sumWithDefaultBias(cublasLtHandle_t handle) {
  const std::uint16_t bf16One = 0x3F80;
  const float one = 1, zero = 0;
  const void* bias = &bf16One;
  const cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_BIAS;
  std::array<std::uint8_t, 16> ones{};
  ones.fill(0x38);
  float sum = 0;

  cublasLtMatmulDesc_t desc;
  cublasLtMatrixLayout_t a, b, d;
  check(cublasLtMatmulDescCreate(&desc, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  check(cublasLtMatmulDescSetAttribute(desc, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue,
                                       sizeof epilogue));
  check(
      cublasLtMatmulDescSetAttribute(desc, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias, sizeof bias));
  check(cublasLtMatrixLayoutCreate(&a, CUDA_R_8F_E4M3, 1, 16, 1));
  check(cublasLtMatrixLayoutCreate(&b, CUDA_R_8F_E4M3, 16, 1, 16));
  check(cublasLtMatrixLayoutCreate(&d, CUDA_R_32F, 1, 1, 1));
  check(cublasLtMatmul(handle, desc, &one, ones.data(), a, ones.data(), b, &zero, &sum, d, &sum, d,
                       nullptr, nullptr, 0, nullptr));
  for (auto* layout : {a, b, d}) check(cublasLtMatrixLayoutDestroy(layout));
  check(cublasLtMatmulDescDestroy(desc));
  return sum;
}

}  // namespace

int main() {
  const std::array<float, 4> a{1, 2, -3, -4}, b{1, 1, 1, 1};
  const std::array<float, 2> bias{10, 1};
  std::array<float, 4> d{};
  const float alpha = 1, beta = 0;
  const cublasOperation_t transpose = CUBLAS_OP_T;
  const cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_RELU_BIAS;
  const void* biasPointer = bias.data();
  const std::uint64_t workspace = 0;
  const cudaDataType type = CUDA_R_32F;
  const cudaStream_t stream = nullptr;

  cublasLtHandle_t handle;
  cublasLtMatmulDesc_t desc;
  cublasLtMatrixLayout_t layout;
  cublasLtMatmulPreference_t preference;
  cublasLtMatmulHeuristicResult_t result;
  int found = 0;
  check(cublasLtCreate(&handle));
  check(cublasLtMatmulDescCreate(&desc, CUBLAS_COMPUTE_32F, type));
  check(cublasLtMatmulDescSetAttribute(desc, CUBLASLT_MATMUL_DESC_TRANSA, &transpose,
                                       sizeof transpose));
  check(cublasLtMatmulDescSetAttribute(desc, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue,
                                       sizeof epilogue));
  check(cublasLtMatmulDescSetAttribute(desc, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &biasPointer,
                                       sizeof biasPointer));
  check(cublasLtMatrixLayoutCreate(&layout, type, 2, 2, 2));
  check(cublasLtMatmulPreferenceCreate(&preference));
  check(cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                             &workspace, sizeof workspace));
  check(cublasLtMatmulAlgoGetHeuristic(handle, desc, layout, layout, layout, layout, preference, 1,
                                       &result, &found));
  check(cublasLtMatmul(handle, desc, &alpha, a.data(), layout, b.data(), layout, &beta, d.data(),
                       layout, d.data(), layout, &result.algo, nullptr, 0, stream));
  check(cublasLtMatmulPreferenceDestroy(preference));
  check(cublasLtMatrixLayoutDestroy(layout));
  check(cublasLtMatmulDescDestroy(desc));
  const float sum = sumWithDefaultBias(handle);
  check(cublasLtDestroy(handle));
  return d == std::array<float, 4>{13, 0, 13, 0} && sum == 17 ? EXIT_SUCCESS : EXIT_FAILURE;
}
