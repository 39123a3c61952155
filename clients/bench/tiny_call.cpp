#include "bench/tiny_call.h"

#include <memory>

namespace weftlt::bench {

using client::check;

void callAsPyTorchDoes(const client::Gemm& gemm) {
  weftLtMatmulDesc_t desc = nullptr;
  check(weftLtMatmulDescCreate(&desc, WEFTLT_COMPUTE_32F, WEFTLT_R_32F));
  const auto describe = [&](weftLtMatmulDescAttributes_t attribute, auto value) {
    check(weftLtMatmulDescSetAttribute(desc, attribute, &value, sizeof value));
  };
  describe(WEFTLT_MATMUL_DESC_TRANSA, WEFTLT_OP_T);
  describe(WEFTLT_MATMUL_DESC_TRANSB, WEFTLT_OP_N);
  describe(WEFTLT_MATMUL_DESC_EPILOGUE, WEFTLT_EPILOGUE_BIAS);
  describe(WEFTLT_MATMUL_DESC_BIAS_POINTER, gemm.bias.data);

  const auto layOut = [](const reference::Shape& shape) {
    weftLtMatrixLayout_t layout = nullptr;
    check(weftLtMatrixLayoutCreate(&layout, shape.type, shape.rows, shape.cols, shape.ld));
    return layout;
  };
  weftLtMatrixLayout_t a = layOut(gemm.packedA.shape), b = layOut(gemm.b.shape),
                       d = layOut(gemm.d.shape);
  check(weftLtMatrixLayoutSetAttribute(a, WEFTLT_MATRIX_LAYOUT_ORDER, &gemm.packedA.shape.order,
                                       sizeof(weftLtOrder_t)));

  weftLtMatmulPreference_t preference = nullptr;
  check(weftLtMatmulPreferenceCreate(&preference));
  const auto prefer = [&](weftLtMatmulPreferenceAttributes_t attribute, auto value) {
    check(weftLtMatmulPreferenceSetAttribute(preference, attribute, &value, sizeof value));
  };
  prefer(WEFTLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, std::uint64_t{0});
  for (const auto attribute :
       {WEFTLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, WEFTLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
        WEFTLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, WEFTLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES})
    prefer(attribute, std::uint32_t{256});

  weftLtMatmulHeuristicResult_t choice;
  int count = 0;
  check(weftLtMatmulAlgoGetHeuristic(gemm.device(), desc, a, b, d, d, preference, 1, &choice,
                                     &count));
  const float one = 1, zero = 0;
  check(weftLtMatmul(gemm.device(), desc, &one, gemm.packedA.data, a, gemm.b.data, b, &zero,
                     gemm.d.data, d, gemm.d.data, d, &choice.algo, nullptr, 0, nullptr));

  check(weftLtMatmulPreferenceDestroy(preference));
  for (weftLtMatrixLayout_t layout : {a, b, d}) check(weftLtMatrixLayoutDestroy(layout));
  check(weftLtMatmulDescDestroy(desc));
}

std::function<void()> plannedCall(client::Gemm& gemm) {
  weftLtMatmulPlan_t plan = nullptr;
  const auto a = gemm.packedA.layout(), b = gemm.b.layout(), d = gemm.d.layout();
  check(weftLtMatmulPlanCreate(gemm.device(), gemm.desc(), a, b, d, d, nullptr, 0, 0, &plan));
  return [&gemm, kept = std::shared_ptr<weftLtMatmulPlan>(plan, weftLtMatmulPlanDestroy)] {
    const float one = 1, zero = 0;
    check(weftLtMatmulPlanRun(kept.get(), &one, gemm.packedA.data, gemm.b.data, &zero, gemm.d.data,
                              gemm.d.data, nullptr, 0, nullptr));
  };
}

}  // namespace weftlt::bench
