// cuBLASLt's descriptors and their attributes.
#include <array>

#include "compat/cublas/call.h"

using namespace weftlt;
using namespace weftlt::compat;
using namespace weftlt::compat::cublas;
using api::Attribute;

namespace {

#define WEFTLT_LAYOUT(name, field) WEFTLT_ATTRIBUTE(CUBLASLT_##name, Layout, field)
constexpr std::array kLayoutAttributes{
    WEFTLT_LAYOUT(MATRIX_LAYOUT_TYPE, type),
    WEFTLT_LAYOUT(MATRIX_LAYOUT_ORDER, order),
    WEFTLT_LAYOUT(MATRIX_LAYOUT_ROWS, rows),
    WEFTLT_LAYOUT(MATRIX_LAYOUT_COLS, cols),
    WEFTLT_LAYOUT(MATRIX_LAYOUT_LD, ld),
    WEFTLT_LAYOUT(MATRIX_LAYOUT_BATCH_COUNT, batchCount),
    WEFTLT_LAYOUT(MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, batchStride),
    WEFTLT_LAYOUT(MATRIX_LAYOUT_PLANE_OFFSET, planeOffset),
    WEFTLT_LAYOUT(MATRIX_LAYOUT_BATCH_MODE, batchMode),
    WEFTLT_LAYOUT(GROUPED_MATRIX_LAYOUT_ROWS_ARRAY, groupRows),
    WEFTLT_LAYOUT(GROUPED_MATRIX_LAYOUT_COLS_ARRAY, groupCols),
    WEFTLT_LAYOUT(GROUPED_MATRIX_LAYOUT_LD_ARRAY, groupLds),
    WEFTLT_LAYOUT(GROUPED_MATRIX_LAYOUT_ROWS_COLS_ARRAY_INTEGER_WIDTH, sizeWidth),
    WEFTLT_LAYOUT(GROUPED_MATRIX_LAYOUT_LD_ARRAY_INTEGER_WIDTH, ldWidth)};

#define WEFTLT_DESC(name, field) WEFTLT_ATTRIBUTE(CUBLASLT_MATMUL_DESC_##name, Desc, field)
constexpr std::array kDescAttributes{WEFTLT_DESC(COMPUTE_TYPE, computeType),
                                     WEFTLT_DESC(SCALE_TYPE, scaleType),
                                     WEFTLT_DESC(POINTER_MODE, pointerMode),
                                     WEFTLT_DESC(TRANSA, transA),
                                     WEFTLT_DESC(TRANSB, transB),
                                     WEFTLT_DESC(TRANSC, transC),
                                     WEFTLT_DESC(FILL_MODE, fillMode),
                                     WEFTLT_DESC(EPILOGUE, epilogue),
                                     WEFTLT_DESC(BIAS_POINTER, bias),
                                     WEFTLT_DESC(BIAS_BATCH_STRIDE, biasBatchStride),
                                     WEFTLT_DESC(BIAS_DATA_TYPE, biasType),
                                     WEFTLT_DESC(EPILOGUE_AUX_POINTER, aux),
                                     WEFTLT_DESC(EPILOGUE_AUX_LD, auxLd),
                                     WEFTLT_DESC(EPILOGUE_AUX_BATCH_STRIDE, auxBatchStride),
                                     WEFTLT_DESC(EPILOGUE_AUX_DATA_TYPE, auxType),
                                     WEFTLT_DESC(EPILOGUE_AUX_SCALE_POINTER, auxScale),
                                     WEFTLT_DESC(EPILOGUE_AUX_SCALE_MODE, auxScaleMode),
                                     WEFTLT_DESC(EPILOGUE_AUX_AMAX_POINTER, auxAmax),
                                     WEFTLT_DESC(ALPHA_VECTOR_BATCH_STRIDE, alphaVectorBatchStride),
                                     WEFTLT_DESC(ALPHA_BATCH_STRIDE, alphaBatchStride),
                                     WEFTLT_DESC(BETA_BATCH_STRIDE, betaBatchStride),
                                     WEFTLT_DESC(SM_COUNT_TARGET, smCountTarget),
                                     WEFTLT_DESC(A_SCALE_POINTER, scaleA.data),
                                     WEFTLT_DESC(B_SCALE_POINTER, scaleB.data),
                                     WEFTLT_DESC(C_SCALE_POINTER, scaleC.data),
                                     WEFTLT_DESC(D_SCALE_POINTER, scaleD.data),
                                     WEFTLT_DESC(D_OUT_SCALE_POINTER, scaleOutD.data),
                                     WEFTLT_DESC(A_SCALE_MODE, scaleA.mode),
                                     WEFTLT_DESC(B_SCALE_MODE, scaleB.mode),
                                     WEFTLT_DESC(C_SCALE_MODE, scaleC.mode),
                                     WEFTLT_DESC(D_SCALE_MODE, scaleD.mode),
                                     WEFTLT_DESC(D_OUT_SCALE_MODE, scaleOutD.mode),
                                     WEFTLT_DESC(AMAX_D_POINTER, amaxD),
                                     WEFTLT_DESC(FAST_ACCUM, fastAccum),
                                     WEFTLT_DESC(EMULATION_DESCRIPTOR, emulation)};

constexpr Attribute lowHalf(Attribute attribute) {
  attribute.size /= 2;
  return attribute;
}

#define WEFTLT_PREF(name, field) WEFTLT_ATTRIBUTE(CUBLASLT_MATMUL_PREF_##name, Preference, field)
constexpr std::array kPreferenceAttributes{
    WEFTLT_PREF(SEARCH_MODE, searchMode), WEFTLT_PREF(MAX_WORKSPACE_BYTES, maxWorkspaceBytes),
    WEFTLT_PREF(REDUCTION_SCHEME_MASK, reductionSchemeMask),
    WEFTLT_PREF(MIN_ALIGNMENT_A_BYTES, alignmentA), WEFTLT_PREF(MIN_ALIGNMENT_B_BYTES, alignmentB),
    WEFTLT_PREF(MIN_ALIGNMENT_C_BYTES, alignmentC), WEFTLT_PREF(MIN_ALIGNMENT_D_BYTES, alignmentD),
    WEFTLT_PREF(MAX_WAVES_COUNT, maxWavesCount), WEFTLT_PREF(IMPL_MASK, implementationMask),
    // NVIDIA's samples give these 64 bits, and its header says 32.
    WEFTLT_PREF(GROUPED_AVERAGE_REDUCTION_DIM, averageK),
    WEFTLT_PREF(GROUPED_DESC_D_AVERAGE_ROWS, averageM),
    WEFTLT_PREF(GROUPED_DESC_D_AVERAGE_COLS, averageN),
    lowHalf(WEFTLT_PREF(GROUPED_AVERAGE_REDUCTION_DIM, averageK)),
    lowHalf(WEFTLT_PREF(GROUPED_DESC_D_AVERAGE_ROWS, averageM)),
    lowHalf(WEFTLT_PREF(GROUPED_DESC_D_AVERAGE_COLS, averageN))};

#define WEFTLT_TRANSFORM(name, field) \
  WEFTLT_ATTRIBUTE(CUBLASLT_MATRIX_TRANSFORM_DESC_##name, TransformDesc, field)
constexpr std::array kTransformAttributes{
    WEFTLT_TRANSFORM(SCALE_TYPE, scaleType), WEFTLT_TRANSFORM(POINTER_MODE, pointerMode),
    WEFTLT_TRANSFORM(TRANSA, transA), WEFTLT_TRANSFORM(TRANSB, transB)};

#define WEFTLT_EMULATION(name, field) \
  WEFTLT_ATTRIBUTE(CUBLASLT_EMULATION_DESC_##name, Emulation, field)
constexpr std::array kEmulationAttributes{
    WEFTLT_EMULATION(STRATEGY, strategy),
    WEFTLT_EMULATION(SPECIAL_VALUES_SUPPORT, specialValues),
    WEFTLT_EMULATION(FIXEDPOINT_MANTISSA_CONTROL, mantissaControl),
    WEFTLT_EMULATION(FIXEDPOINT_MAX_MANTISSA_BIT_COUNT, maxMantissaBits),
    WEFTLT_EMULATION(FIXEDPOINT_MANTISSA_BIT_OFFSET, mantissaBitOffset),
    WEFTLT_EMULATION(FIXEDPOINT_MANTISSA_BIT_COUNT_POINTER, mantissaBits)};

constexpr std::size_t kDescBytes = offsetof(Desc, narrowBiasBatchStride);
static_assert(kDescBytes <= sizeof(cublasLtMatmulDescOpaque_t));

constexpr Descriptor<Layout> kLayout{"layout", kLayoutAttributes};
constexpr Descriptor<Desc> kDesc{"desc", kDescAttributes};
constexpr Descriptor<Preference> kPreference{"preference", kPreferenceAttributes};
constexpr Descriptor<TransformDesc> kTransform{"desc", kTransformAttributes};
constexpr Descriptor<Emulation> kEmulation{kEmulationName, kEmulationAttributes};

Layout newLayout(cudaDataType_t type, uint64_t rows, uint64_t cols, int64_t ld) {
  return {.type = type, .rows = rows, .cols = cols, .ld = ld};
}

}  // namespace

WEFTLT_ACCESSORS(cublas, MatrixLayout, Attribute, kLayout)
WEFTLT_ACCESSORS(cublas, MatmulDesc, Attributes, kDesc)
WEFTLT_ACCESSORS(cublas, MatmulPreference, Attributes, kPreference)
WEFTLT_ACCESSORS(cublas, MatrixTransformDesc, Attributes, kTransform)
WEFTLT_ACCESSORS(cublas, EmulationDesc, Attributes, kEmulation)

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* object, cudaDataType_t type,
                                          uint64_t rows, uint64_t cols, int64_t ld) {
  return guarded(__func__, [&] { kLayout.create(object, newLayout(type, rows, cols, ld)); });
}

cublasStatus_t cublasLtMatrixLayoutInit_internal(cublasLtMatrixLayout_t object, size_t size,
                                                 cudaDataType_t type, uint64_t rows, uint64_t cols,
                                                 int64_t ld) {
  return guarded(__func__, [&] { kLayout.init(object, size, newLayout(type, rows, cols, ld)); });
}

cublasStatus_t cublasLtGroupedMatrixLayoutCreate(cublasLtMatrixLayout_t* object,
                                                 cudaDataType_t type, int groups, const void* rows,
                                                 const void* cols, const void* lds) {
  return guarded(__func__,
                 [&] { kLayout.create(object, newGroups(type, groups, rows, cols, lds)); });
}

cublasStatus_t cublasLtGroupedMatrixLayoutInit_internal(cublasLtMatrixLayout_t object, size_t size,
                                                        cudaDataType_t type, int groups,
                                                        const void* rows, const void* cols,
                                                        const void* lds) {
  return guarded(__func__, [&] {
    kLayout.init(object, size, newGroups(type, groups, rows, cols, lds), sizeof(Layout));
  });
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* object,
                                        cublasComputeType_t computeType, cudaDataType_t scaleType) {
  return guarded(__func__, [&] { kDesc.create(object, newDesc(computeType, scaleType)); });
}

cublasStatus_t cublasLtMatmulDescInit_internal(cublasLtMatmulDesc_t object, size_t size,
                                               cublasComputeType_t computeType,
                                               cudaDataType_t scaleType) {
  return guarded(__func__,
                 [&] { kDesc.init(object, size, newDesc(computeType, scaleType), kDescBytes); });
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* object) {
  return guarded(__func__, [&] { kPreference.create(object, {}); });
}

cublasStatus_t cublasLtMatmulPreferenceInit_internal(cublasLtMatmulPreference_t object,
                                                     size_t size) {
  return guarded(__func__, [&] { kPreference.init(object, size, {}); });
}

cublasStatus_t cublasLtMatrixTransformDescCreate(cublasLtMatrixTransformDesc_t* object,
                                                 cudaDataType_t scaleType) {
  return guarded(__func__, [&] { kTransform.create(object, {.scaleType = scaleType}); });
}

cublasStatus_t cublasLtMatrixTransformDescInit_internal(cublasLtMatrixTransformDesc_t object,
                                                        size_t size, cudaDataType_t scaleType) {
  return guarded(__func__, [&] { kTransform.init(object, size, {.scaleType = scaleType}); });
}

cublasStatus_t cublasLtEmulationDescCreate(cublasLtEmulationDesc_t* object) {
  return guarded(__func__, [&] { kEmulation.create(object, {}); });
}

cublasStatus_t cublasLtEmulationDescInit_internal(cublasLtEmulationDesc_t object, size_t size) {
  return guarded(__func__, [&] { kEmulation.init(object, size, {}); });
}
