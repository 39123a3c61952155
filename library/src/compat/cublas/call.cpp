#include "compat/cublas/call.h"

#include <array>

#include "compat/codes.h"

namespace weftlt::compat::cublas {
namespace {

bool isScalar(const Scale& scale) { return scale.mode == CUBLASLT_MATMUL_MATRIX_SCALE_SCALAR_32F; }

void checkScales(const Call& call) {
  const Desc& desc = call.desc;
  for (const Scale& scale : {desc.scaleA, desc.scaleB})
    supported(scale.mode <= CUBLASLT_MATMUL_MATRIX_SCALE_PER_BATCH_SCALAR_32F, "a scale mode is ",
              scale.mode, ", which weftLt does not support");
  supported(isScalar(desc.scaleC) && isScalar(desc.scaleD),
            "C_SCALE_MODE and D_SCALE_MODE must be SCALAR_32F");
  require(desc.scaleD.data == nullptr || isSmallFloat(call.d.type),
          "D has a scale, which cuBLASLt takes only for an FP8 or FP4 D");

  const bool nvfp4 = call.d.type == CUDA_R_4F_E2M1;
  if (!nvfp4 && isScalar(desc.scaleOutD) && desc.scaleOutD.data == nullptr) return;
  supported(desc.scaleOutD.mode == (nvfp4 ? CUBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE4M3
                                          : CUBLASLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0) &&
                call.d.order == CUBLASLT_ORDER_COL && (nvfp4 || desc.scaleD.data == nullptr),
            "D_OUT_SCALE_MODE is ", desc.scaleOutD.mode,
            "; it needs a column-major D, and must be VEC16_UE4M3 for FP4, or VEC32_UE8M0 for FP8 "
            "with no D_SCALE_POINTER");
}

/// Beside arrays of matrices, the other pointers may be to arrays too. Only groups are known to.
void checkBatches(const Call& call) {
  const Desc& desc = call.desc;
  checkGroups(call);
  if (isGrouped(call)) return;
  for (const Scale& scale : {desc.scaleA, desc.scaleB})
    supported(scale.mode != CUBLASLT_MATMUL_MATRIX_SCALE_PER_BATCH_SCALAR_32F,
              "a scale mode is PER_BATCH_SCALAR_32F, which only a grouped matmul takes");
  const std::array modes{call.a.batchMode, call.b.batchMode, call.c.batchMode, call.d.batchMode};
  supported(std::ranges::count(modes, CUBLASLT_BATCH_MODE_POINTER_ARRAY) == 0 ||
                (isScalar(desc.scaleA) && isScalar(desc.scaleB) && isScalar(desc.scaleOutD) &&
                 desc.biasBatchStride == 0 && !hasAux(desc)),
            "a batch of pointer arrays takes no AUX, and only one bias and scalar scales");
}

}  // namespace

std::int32_t withoutEmulation(std::int32_t computeType) {
  if (computeType == CUBLAS_COMPUTE_32F_EMULATED_16BFX9) return CUBLAS_COMPUTE_32F;
  return computeType == CUBLAS_COMPUTE_64F_EMULATED_FIXEDPOINT ? CUBLAS_COMPUTE_64F : computeType;
}

Call translate(Call call) {
  Desc& desc = call.desc;
  supported(desc.transC == CUBLAS_OP_N && desc.fillMode == CUBLAS_FILL_MODE_FULL,
            "TRANSC must be CUBLAS_OP_N, and FILL_MODE must be CUBLAS_FILL_MODE_FULL");
  supported(desc.emulation == nullptr ||
                load<Emulation>(desc.emulation, kEmulationName).mantissaBits == nullptr,
            "weftLt does not emulate, and so does not write the count of mantissa bits");
  for (const Layout& layout : {call.a, call.b, call.c, call.d})
    supported(!isFp6(layout.type) && !isInt4(layout.type), "a layout's type is ", layout.type,
              ", which weftLt takes only under hipblaslt.h");
  checkScales(call);
  checkBatches(call);
  desc.computeType = withoutEmulation(desc.computeType);
  if (desc.biasType == -1 && isSmallFloat(call.d.type))
    desc.biasType = call.c.type == CUDA_R_16F ? CUDA_R_16F : CUDA_R_16BF;
  if (desc.biasType == -1 && isSmallFloat(call.a.type) && isSmallFloat(call.b.type) &&
      call.d.type == CUDA_R_32F)
    desc.biasType = CUDA_R_16BF;
  return call;
}

}  // namespace weftlt::compat::cublas
