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
  if (isGrouped(call)) {
    supported(!hasAux(desc) && desc.amaxD == nullptr && isScalar(desc.scaleOutD) &&
                  desc.pointerMode <= CUBLASLT_POINTER_MODE_DEVICE,
              "a grouped matmul takes no AUX, amax, D_OUT_SCALE or vector alpha");
    for (const std::int64_t stride :
         {desc.alphaBatchStride, desc.betaBatchStride, desc.biasBatchStride})
      supported(stride == 0 || stride == 1, "a batch stride of alpha, beta or the bias is ", stride,
                "; in a grouped matmul it must be 0, or 1 for an array of pointers");
    return;
  }
  supported(desc.alphaBatchStride == 0 && desc.betaBatchStride == 0,
            "alpha or beta has a batch stride, which only a grouped matmul takes");
  for (const Scale& scale : {desc.scaleA, desc.scaleB})
    supported(scale.mode != CUBLASLT_MATMUL_MATRIX_SCALE_PER_BATCH_SCALAR_32F,
              "a scale mode is PER_BATCH_SCALAR_32F, which only a grouped matmul takes");
  const std::array modes{call.a.batchMode, call.b.batchMode, call.c.batchMode, call.d.batchMode};
  supported(std::ranges::count(modes, CUBLASLT_BATCH_MODE_POINTER_ARRAY) == 0 ||
                (isScalar(desc.scaleA) && isScalar(desc.scaleB) && isScalar(desc.scaleOutD) &&
                 desc.biasBatchStride == 0 && !hasAux(desc)),
            "a batch of pointer arrays takes no AUX, and only one bias and scalar scales");
}

template <class T>
T entry(const void* array, int index, const char* name) {
  require(array != nullptr, "the array of the groups' ", name, " is NULL");
  require(reinterpret_cast<std::uintptr_t>(array) % alignof(T) == 0, "the array of the groups' ",
          name, " is at ", array, "; it needs an alignment of ", alignof(T), " bytes");
  return static_cast<const T*>(array)[index];
}

Layout layoutOfGroup(const Layout& groups, int index) {
  const auto number = [&](const void* array, std::int32_t width, const char* name) {
    require(width == CUBLASLT_INTEGER_WIDTH_32 || width == CUBLASLT_INTEGER_WIDTH_64,
            "an integer width is ", width, "; it must be a cublasLtIntegerWidth_t");
    const std::int64_t value = width == CUBLASLT_INTEGER_WIDTH_64
                                   ? entry<std::int64_t>(array, index, name)
                                   : entry<std::int32_t>(array, index, name);
    require(value >= 0, "group ", index, " has ", value, " in its ", name, ", which is negative");
    return value;
  };
  return {.type = groups.type,
          .order = groups.order,
          .rows = static_cast<std::uint64_t>(number(groups.groupRows, groups.sizeWidth, "rows")),
          .cols = static_cast<std::uint64_t>(number(groups.groupCols, groups.sizeWidth, "columns")),
          .ld = number(groups.groupLds, groups.ldWidth, "lds"),
          .planeOffset = groups.planeOffset};
}

Call callOfGroup(const Call& groups, int index) {
  const auto choose = [&](const void*& pointer, bool isArray, const char* name) {
    if (isArray && pointer != nullptr) pointer = entry<const void*>(pointer, index, name);
  };
  Call call = groups;
  for (Layout* layout : {&call.a, &call.b, &call.c, &call.d})
    *layout = layoutOfGroup(*layout, index);
  api::MatmulPointers& at = call.pointers;
  for (const void** matrix : {&at.a, &at.b, &at.c}) choose(*matrix, true, "matrices");
  at.d = entry<void*>(at.d, index, "outputs");
  choose(at.alpha, call.desc.alphaBatchStride != 0, "alphas");
  choose(at.beta, call.desc.betaBatchStride != 0, "betas");
  choose(call.desc.bias, call.desc.biasBatchStride != 0, "biases");
  for (Scale* scale : {&call.desc.scaleA, &call.desc.scaleB})
    choose(scale->data, !isScalar(*scale), "scales");
  return call;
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

Call foreseen(weftLtHandle_t handle, const Call& call) {
  if (!isGrouped(call)) return call;
  requireCpu(handle, "grouped layouts");
  for (const Layout& layout : {call.a, call.b, call.c, call.d})
    require(layout.batchMode == CUBLASLT_BATCH_MODE_GROUPED && layout.batchCount >= 0 &&
                layout.batchCount == call.d.batchCount,
            "Ddesc has ", call.d.batchCount, " groups; every layout must have them too");
  return typicalCall(call);
}

std::vector<Call> groupsOf(weftLtHandle_t handle, const Call& call) {
  foreseen(handle, call);
  std::vector<Call> groups;
  groups.reserve(call.d.batchCount);
  for (int index = 0; index < call.d.batchCount; ++index)
    groups.push_back(callOfGroup(call, index));
  return groups;
}

}  // namespace weftlt::compat::cublas
