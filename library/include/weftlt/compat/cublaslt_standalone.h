/* What cublasLt.h declares where the CUDA Toolkit's is not installed: the functions and attributes
 * of cuBLASLt 13.4, without the lists of its own kernels' shapes. */
#ifndef WEFTLT_COMPAT_CUBLASLT_STANDALONE_H
#define WEFTLT_COMPAT_CUBLASLT_STANDALONE_H

#include <weftlt/weftlt.h>

#define CUBLAS_VER_MAJOR 13
#define CUBLAS_VER_MINOR 4
#define CUBLAS_VER_PATCH 0
#define CUBLAS_VERSION (CUBLAS_VER_MAJOR * 10000 + CUBLAS_VER_MINOR * 100 + CUBLAS_VER_PATCH)

/* In C++ a fixed underlying type lets any int be passed, and refused. */
#ifdef __cplusplus
#define WEFTLT_ENUM enum : int
#else
#define WEFTLT_ENUM enum
#endif

#if !defined(WEFTLT_COMPAT_STANDALONE) && __has_include(<cuda_runtime_api.h>)
#include <cuda_runtime_api.h>
#include <library_types.h>
#else
typedef weftLtStream_t cudaStream_t;

typedef WEFTLT_ENUM{
    CUDA_R_32F = 0,      CUDA_R_64F = 1,       CUDA_R_16F = 2,      CUDA_R_8I = 3,
    CUDA_C_32F = 4,      CUDA_C_64F = 5,       CUDA_C_16F = 6,      CUDA_C_8I = 7,
    CUDA_R_8U = 8,       CUDA_R_32I = 10,      CUDA_R_32U = 12,     CUDA_R_16BF = 14,
    CUDA_C_16BF = 15,    CUDA_R_4I = 16,       CUDA_R_4U = 18,      CUDA_R_16I = 20,
    CUDA_R_16U = 22,     CUDA_R_64I = 24,      CUDA_R_64U = 26,     CUDA_R_8F_E4M3 = 28,
    CUDA_R_8F_E5M2 = 29, CUDA_R_8F_UE8M0 = 30, CUDA_R_6F_E2M3 = 31, CUDA_R_6F_E3M2 = 32,
    CUDA_R_4F_E2M1 = 33, CUDA_R_8F_UE4M3 = 28} cudaDataType_t;
typedef cudaDataType_t cudaDataType;

typedef WEFTLT_ENUM{MAJOR_VERSION = 0, MINOR_VERSION = 1, PATCH_LEVEL = 2} libraryPropertyType;
#endif

typedef cudaDataType_t cublasDataType_t;

typedef WEFTLT_ENUM{
    CUBLAS_STATUS_SUCCESS = 0,           CUBLAS_STATUS_NOT_INITIALIZED = 1,
    CUBLAS_STATUS_ALLOC_FAILED = 3,      CUBLAS_STATUS_INVALID_VALUE = 7,
    CUBLAS_STATUS_ARCH_MISMATCH = 8,     CUBLAS_STATUS_MAPPING_ERROR = 11,
    CUBLAS_STATUS_EXECUTION_FAILED = 13, CUBLAS_STATUS_INTERNAL_ERROR = 14,
    CUBLAS_STATUS_NOT_SUPPORTED = 15,    CUBLAS_STATUS_LICENSE_ERROR = 16} cublasStatus_t;

typedef WEFTLT_ENUM{CUBLAS_OP_N = 0, CUBLAS_OP_T = 1, CUBLAS_OP_C = 2} cublasOperation_t;

typedef WEFTLT_ENUM{CUBLAS_FILL_MODE_LOWER = 0, CUBLAS_FILL_MODE_UPPER = 1,
                    CUBLAS_FILL_MODE_FULL = 2} cublasFillMode_t;

typedef WEFTLT_ENUM{CUBLAS_COMPUTE_16F = 64,
                    CUBLAS_COMPUTE_16F_PEDANTIC = 65,
                    CUBLAS_COMPUTE_32F = 68,
                    CUBLAS_COMPUTE_32F_PEDANTIC = 69,
                    CUBLAS_COMPUTE_64F = 70,
                    CUBLAS_COMPUTE_64F_PEDANTIC = 71,
                    CUBLAS_COMPUTE_32I = 72,
                    CUBLAS_COMPUTE_32I_PEDANTIC = 73,
                    CUBLAS_COMPUTE_32F_FAST_16F = 74,
                    CUBLAS_COMPUTE_32F_FAST_16BF = 75,
                    CUBLAS_COMPUTE_32F_FAST_TF32 = 77,
                    CUBLAS_COMPUTE_32F_EMULATED_16BFX9 = 78,
                    CUBLAS_COMPUTE_64F_EMULATED_FIXEDPOINT = 79} cublasComputeType_t;

typedef WEFTLT_ENUM{CUBLASLT_ORDER_COL = 0, CUBLASLT_ORDER_ROW = 1, CUBLASLT_ORDER_COL32 = 2,
                    CUBLASLT_ORDER_COL4_4R2_8C = 3,
                    CUBLASLT_ORDER_COL32_2R_4R4 = 4} cublasLtOrder_t;

typedef WEFTLT_ENUM{CUBLASLT_BATCH_MODE_STRIDED = 0, CUBLASLT_BATCH_MODE_POINTER_ARRAY = 1,
                    CUBLASLT_BATCH_MODE_GROUPED = 2} cublasLtBatchMode_t;

typedef WEFTLT_ENUM{CUBLASLT_INTEGER_WIDTH_32 = 0,
                    CUBLASLT_INTEGER_WIDTH_64 = 1} cublasLtIntegerWidth_t;

typedef WEFTLT_ENUM{
    CUBLASLT_EPILOGUE_DEFAULT = 1,    CUBLASLT_EPILOGUE_RELU = 2,
    CUBLASLT_EPILOGUE_BIAS = 4,       CUBLASLT_EPILOGUE_RELU_BIAS = 6,
    CUBLASLT_EPILOGUE_GELU = 32,      CUBLASLT_EPILOGUE_GELU_BIAS = 36,
    CUBLASLT_EPILOGUE_RELU_AUX = 130, CUBLASLT_EPILOGUE_RELU_AUX_BIAS = 134,
    CUBLASLT_EPILOGUE_DRELU = 136,    CUBLASLT_EPILOGUE_DRELU_BGRAD = 152,
    CUBLASLT_EPILOGUE_GELU_AUX = 160, CUBLASLT_EPILOGUE_GELU_AUX_BIAS = 164,
    CUBLASLT_EPILOGUE_DGELU = 192,    CUBLASLT_EPILOGUE_DGELU_BGRAD = 208,
    CUBLASLT_EPILOGUE_BGRADA = 256,   CUBLASLT_EPILOGUE_BGRADB = 512} cublasLtEpilogue_t;

typedef WEFTLT_ENUM{CUBLASLT_POINTER_MODE_HOST = 0, CUBLASLT_POINTER_MODE_DEVICE = 1,
                    CUBLASLT_POINTER_MODE_DEVICE_VECTOR = 2,
                    CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_ZERO = 3,
                    CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST = 4} cublasLtPointerMode_t;

typedef WEFTLT_ENUM{
    CUBLASLT_MATMUL_MATRIX_SCALE_SCALAR_32F = 0,
    CUBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE4M3 = 1,
    CUBLASLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0 = 2,
    CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F = 3,
    CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F = 4,
    CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F = 5,
    CUBLASLT_MATMUL_MATRIX_SCALE_PER_BATCH_SCALAR_32F = 6} cublasLtMatmulMatrixScale_t;

typedef WEFTLT_ENUM{CUBLASLT_SEARCH_BEST_FIT = 0,
                    CUBLASLT_SEARCH_LIMITED_BY_ALGO_ID = 1} cublasLtMatmulSearch_t;

typedef WEFTLT_ENUM{CUBLASLT_REDUCTION_SCHEME_NONE = 0, CUBLASLT_REDUCTION_SCHEME_INPLACE = 1,
                    CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE = 2,
                    CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE = 4,
                    CUBLASLT_REDUCTION_SCHEME_MASK = 7} cublasLtReductionScheme_t;

typedef WEFTLT_ENUM{CUBLASLT_MATMUL_TILE_UNDEFINED = 0} cublasLtMatmulTile_t;

typedef WEFTLT_ENUM{CUBLASLT_MATMUL_STAGES_UNDEFINED = 0} cublasLtMatmulStages_t;

typedef WEFTLT_ENUM{CUBLASLT_CLUSTER_SHAPE_AUTO = 0} cublasLtClusterShape_t;

typedef WEFTLT_ENUM{
    CUBLASLT_MATRIX_LAYOUT_TYPE = 0,
    CUBLASLT_MATRIX_LAYOUT_ORDER = 1,
    CUBLASLT_MATRIX_LAYOUT_ROWS = 2,
    CUBLASLT_MATRIX_LAYOUT_COLS = 3,
    CUBLASLT_MATRIX_LAYOUT_LD = 4,
    CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT = 5,
    CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET = 6,
    CUBLASLT_MATRIX_LAYOUT_PLANE_OFFSET = 7,
    CUBLASLT_MATRIX_LAYOUT_BATCH_MODE = 8,
    CUBLASLT_GROUPED_MATRIX_LAYOUT_ROWS_ARRAY = 9,
    CUBLASLT_GROUPED_MATRIX_LAYOUT_COLS_ARRAY = 10,
    CUBLASLT_GROUPED_MATRIX_LAYOUT_LD_ARRAY = 11,
    CUBLASLT_GROUPED_MATRIX_LAYOUT_ROWS_COLS_ARRAY_INTEGER_WIDTH = 12,
    CUBLASLT_GROUPED_MATRIX_LAYOUT_LD_ARRAY_INTEGER_WIDTH = 13} cublasLtMatrixLayoutAttribute_t;

typedef WEFTLT_ENUM{CUBLASLT_MATMUL_DESC_COMPUTE_TYPE = 0,
                    CUBLASLT_MATMUL_DESC_SCALE_TYPE = 1,
                    CUBLASLT_MATMUL_DESC_POINTER_MODE = 2,
                    CUBLASLT_MATMUL_DESC_TRANSA = 3,
                    CUBLASLT_MATMUL_DESC_TRANSB = 4,
                    CUBLASLT_MATMUL_DESC_TRANSC = 5,
                    CUBLASLT_MATMUL_DESC_FILL_MODE = 6,
                    CUBLASLT_MATMUL_DESC_EPILOGUE = 7,
                    CUBLASLT_MATMUL_DESC_BIAS_POINTER = 8,
                    CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE = 10,
                    CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER = 11,
                    CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD = 12,
                    CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE = 13,
                    CUBLASLT_MATMUL_DESC_ALPHA_VECTOR_BATCH_STRIDE = 14,
                    CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET = 15,
                    CUBLASLT_MATMUL_DESC_A_SCALE_POINTER = 17,
                    CUBLASLT_MATMUL_DESC_B_SCALE_POINTER = 18,
                    CUBLASLT_MATMUL_DESC_C_SCALE_POINTER = 19,
                    CUBLASLT_MATMUL_DESC_D_SCALE_POINTER = 20,
                    CUBLASLT_MATMUL_DESC_AMAX_D_POINTER = 21,
                    CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE = 22,
                    CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_POINTER = 23,
                    CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_AMAX_POINTER = 24,
                    CUBLASLT_MATMUL_DESC_FAST_ACCUM = 25,
                    CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE = 26,
                    CUBLASLT_MATMUL_DESC_A_SCALE_MODE = 31,
                    CUBLASLT_MATMUL_DESC_B_SCALE_MODE = 32,
                    CUBLASLT_MATMUL_DESC_C_SCALE_MODE = 33,
                    CUBLASLT_MATMUL_DESC_D_SCALE_MODE = 34,
                    CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_MODE = 35,
                    CUBLASLT_MATMUL_DESC_D_OUT_SCALE_POINTER = 36,
                    CUBLASLT_MATMUL_DESC_D_OUT_SCALE_MODE = 37,
                    CUBLASLT_MATMUL_DESC_EMULATION_DESCRIPTOR = 38,
                    CUBLASLT_MATMUL_DESC_ALPHA_BATCH_STRIDE = 39,
                    CUBLASLT_MATMUL_DESC_BETA_BATCH_STRIDE = 40} cublasLtMatmulDescAttributes_t;

typedef WEFTLT_ENUM{
    CUBLASLT_MATMUL_PREF_SEARCH_MODE = 0,
    CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES = 1,
    CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK = 3,
    CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES = 5,
    CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES = 6,
    CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES = 7,
    CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES = 8,
    CUBLASLT_MATMUL_PREF_MAX_WAVES_COUNT = 9,
    CUBLASLT_MATMUL_PREF_IMPL_MASK = 12,
    CUBLASLT_MATMUL_PREF_GROUPED_AVERAGE_REDUCTION_DIM = 13,
    CUBLASLT_MATMUL_PREF_GROUPED_DESC_D_AVERAGE_ROWS = 14,
    CUBLASLT_MATMUL_PREF_GROUPED_DESC_D_AVERAGE_COLS = 15} cublasLtMatmulPreferenceAttributes_t;

typedef WEFTLT_ENUM{
    CUBLASLT_MATRIX_TRANSFORM_DESC_SCALE_TYPE = 0, CUBLASLT_MATRIX_TRANSFORM_DESC_POINTER_MODE = 1,
    CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSA = 2,
    CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSB = 3} cublasLtMatrixTransformDescAttributes_t;

typedef WEFTLT_ENUM{CUBLASLT_EMULATION_DESC_STRATEGY = 0,
                    CUBLASLT_EMULATION_DESC_SPECIAL_VALUES_SUPPORT = 1,
                    CUBLASLT_EMULATION_DESC_FIXEDPOINT_MANTISSA_CONTROL = 2,
                    CUBLASLT_EMULATION_DESC_FIXEDPOINT_MAX_MANTISSA_BIT_COUNT = 3,
                    CUBLASLT_EMULATION_DESC_FIXEDPOINT_MANTISSA_BIT_OFFSET = 4,
                    CUBLASLT_EMULATION_DESC_FIXEDPOINT_MANTISSA_BIT_COUNT_POINTER =
                        5} cublasLtEmulationDescAttributes_t;

typedef WEFTLT_ENUM{
    CUBLASLT_ALGO_CAP_SPLITK_SUPPORT = 0,
    CUBLASLT_ALGO_CAP_REDUCTION_SCHEME_MASK = 1,
    CUBLASLT_ALGO_CAP_CTA_SWIZZLING_SUPPORT = 2,
    CUBLASLT_ALGO_CAP_STRIDED_BATCH_SUPPORT = 3,
    CUBLASLT_ALGO_CAP_OUT_OF_PLACE_RESULT_SUPPORT = 4,
    CUBLASLT_ALGO_CAP_UPLO_SUPPORT = 5,
    CUBLASLT_ALGO_CAP_TILE_IDS = 6,
    CUBLASLT_ALGO_CAP_CUSTOM_OPTION_MAX = 7,
    CUBLASLT_ALGO_CAP_CUSTOM_MEMORY_ORDER = 10,
    CUBLASLT_ALGO_CAP_POINTER_MODE_MASK = 11,
    CUBLASLT_ALGO_CAP_EPILOGUE_MASK = 12,
    CUBLASLT_ALGO_CAP_STAGES_IDS = 13,
    CUBLASLT_ALGO_CAP_LD_NEGATIVE = 14,
    CUBLASLT_ALGO_CAP_NUMERICAL_IMPL_FLAGS = 15,
    CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_A_BYTES = 16,
    CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_B_BYTES = 17,
    CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_C_BYTES = 18,
    CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_D_BYTES = 19,
    CUBLASLT_ALGO_CAP_POINTER_ARRAY_BATCH_SUPPORT = 21,
    CUBLASLT_ALGO_CAP_FLOATING_POINT_EMULATION_SUPPORT = 22,
    CUBLASLT_ALGO_CAP_POINTER_ARRAY_GROUPED_SUPPORT = 23} cublasLtMatmulAlgoCapAttributes_t;

typedef WEFTLT_ENUM{CUBLASLT_ALGO_CONFIG_ID = 0,
                    CUBLASLT_ALGO_CONFIG_TILE_ID = 1,
                    CUBLASLT_ALGO_CONFIG_SPLITK_NUM = 2,
                    CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME = 3,
                    CUBLASLT_ALGO_CONFIG_CTA_SWIZZLING = 4,
                    CUBLASLT_ALGO_CONFIG_CUSTOM_OPTION = 5,
                    CUBLASLT_ALGO_CONFIG_STAGES_ID = 6,
                    CUBLASLT_ALGO_CONFIG_INNER_SHAPE_ID = 7,
                    CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID = 8} cublasLtMatmulAlgoConfigAttributes_t;

#undef WEFTLT_ENUM

typedef struct cublasLtContext* cublasLtHandle_t;  // NOLINT(readability-identifier-naming)
typedef weftLtLoggerCallback_t cublasLtLoggerCallback_t;

typedef struct {
  uint64_t data[14];
} cublasLtMatrixLayoutOpaque_t;
typedef cublasLtMatrixLayoutOpaque_t* cublasLtMatrixLayout_t;

typedef struct {
  uint64_t data[32];
} cublasLtMatmulDescOpaque_t;
typedef cublasLtMatmulDescOpaque_t* cublasLtMatmulDesc_t;

typedef struct {
  uint64_t data[12];
} cublasLtMatmulPreferenceOpaque_t;
typedef cublasLtMatmulPreferenceOpaque_t* cublasLtMatmulPreference_t;

typedef struct {
  uint64_t data[8];
} cublasLtMatrixTransformDescOpaque_t;
typedef cublasLtMatrixTransformDescOpaque_t* cublasLtMatrixTransformDesc_t;

typedef struct {
  uint64_t data[8];
} cublasLtEmulationDescOpaque_t;
typedef cublasLtEmulationDescOpaque_t* cublasLtEmulationDesc_t;

typedef struct {
  uint64_t data[8];
} cublasLtMatmulAlgo_t;

typedef struct {
  cublasLtMatmulAlgo_t algo;
  size_t workspaceSize;
  cublasStatus_t state;
  float wavesCount;
  int reserved[4];
} cublasLtMatmulHeuristicResult_t;

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle);
cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle);
cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t desc, const void* alpha,
                              const void* A, cublasLtMatrixLayout_t Adesc, const void* B,
                              cublasLtMatrixLayout_t Bdesc, const void* beta, const void* C,
                              cublasLtMatrixLayout_t Cdesc, void* D, cublasLtMatrixLayout_t Ddesc,
                              const cublasLtMatmulAlgo_t* algo, void* workspace,
                              size_t workspaceBytes, cudaStream_t stream);
cublasStatus_t cublasLtMatrixTransform(cublasLtHandle_t handle, cublasLtMatrixTransformDesc_t desc,
                                       const void* alpha, const void* A,
                                       cublasLtMatrixLayout_t Adesc, const void* beta,
                                       const void* B, cublasLtMatrixLayout_t Bdesc, void* C,
                                       cublasLtMatrixLayout_t Cdesc, cudaStream_t stream);
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t handle, cublasLtMatmulDesc_t desc, cublasLtMatrixLayout_t Adesc,
    cublasLtMatrixLayout_t Bdesc, cublasLtMatrixLayout_t Cdesc, cublasLtMatrixLayout_t Ddesc,
    cublasLtMatmulPreference_t preference, int requested, cublasLtMatmulHeuristicResult_t results[],
    int* returned);

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* object, cudaDataType_t type,
                                          uint64_t rows, uint64_t cols, int64_t ld);
cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t object);
cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t object,
                                                cublasLtMatrixLayoutAttribute_t attr,
                                                const void* buf, size_t size);
cublasStatus_t cublasLtMatrixLayoutGetAttribute(cublasLtMatrixLayout_t object,
                                                cublasLtMatrixLayoutAttribute_t attr, void* buf,
                                                size_t size, size_t* written);
cublasStatus_t cublasLtMatrixLayoutInit_internal(cublasLtMatrixLayout_t object, size_t size,
                                                 cudaDataType_t type, uint64_t rows, uint64_t cols,
                                                 int64_t ld);
static inline cublasStatus_t cublasLtMatrixLayoutInit(cublasLtMatrixLayout_t object,
                                                      cudaDataType_t type, uint64_t rows,
                                                      uint64_t cols, int64_t ld) {
  return cublasLtMatrixLayoutInit_internal(object, sizeof *object, type, rows, cols, ld);
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* object,
                                        cublasComputeType_t computeType, cudaDataType_t scaleType);
cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t object);
cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t object,
                                              cublasLtMatmulDescAttributes_t attr, const void* buf,
                                              size_t size);
cublasStatus_t cublasLtMatmulDescGetAttribute(cublasLtMatmulDesc_t object,
                                              cublasLtMatmulDescAttributes_t attr, void* buf,
                                              size_t size, size_t* written);
cublasStatus_t cublasLtMatmulDescInit_internal(cublasLtMatmulDesc_t object, size_t size,
                                               cublasComputeType_t computeType,
                                               cudaDataType_t scaleType);
static inline cublasStatus_t cublasLtMatmulDescInit(cublasLtMatmulDesc_t object,
                                                    cublasComputeType_t computeType,
                                                    cudaDataType_t scaleType) {
  return cublasLtMatmulDescInit_internal(object, sizeof *object, computeType, scaleType);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* object);
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t object);
cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t object,
                                                    cublasLtMatmulPreferenceAttributes_t attr,
                                                    const void* buf, size_t size);
cublasStatus_t cublasLtMatmulPreferenceGetAttribute(cublasLtMatmulPreference_t object,
                                                    cublasLtMatmulPreferenceAttributes_t attr,
                                                    void* buf, size_t size, size_t* written);
cublasStatus_t cublasLtMatmulPreferenceInit_internal(cublasLtMatmulPreference_t object,
                                                     size_t size);
static inline cublasStatus_t cublasLtMatmulPreferenceInit(cublasLtMatmulPreference_t object) {
  return cublasLtMatmulPreferenceInit_internal(object, sizeof *object);
}

cublasStatus_t cublasLtMatrixTransformDescCreate(cublasLtMatrixTransformDesc_t* object,
                                                 cudaDataType_t scaleType);
cublasStatus_t cublasLtMatrixTransformDescDestroy(cublasLtMatrixTransformDesc_t object);
cublasStatus_t cublasLtMatrixTransformDescSetAttribute(cublasLtMatrixTransformDesc_t object,
                                                       cublasLtMatrixTransformDescAttributes_t attr,
                                                       const void* buf, size_t size);
cublasStatus_t cublasLtMatrixTransformDescGetAttribute(cublasLtMatrixTransformDesc_t object,
                                                       cublasLtMatrixTransformDescAttributes_t attr,
                                                       void* buf, size_t size, size_t* written);
cublasStatus_t cublasLtMatrixTransformDescInit_internal(cublasLtMatrixTransformDesc_t object,
                                                        size_t size, cudaDataType_t scaleType);
static inline cublasStatus_t cublasLtMatrixTransformDescInit(cublasLtMatrixTransformDesc_t object,
                                                             cudaDataType_t scaleType) {
  return cublasLtMatrixTransformDescInit_internal(object, sizeof *object, scaleType);
}

cublasStatus_t cublasLtEmulationDescCreate(cublasLtEmulationDesc_t* object);
cublasStatus_t cublasLtEmulationDescDestroy(cublasLtEmulationDesc_t object);
cublasStatus_t cublasLtEmulationDescSetAttribute(cublasLtEmulationDesc_t object,
                                                 cublasLtEmulationDescAttributes_t attr,
                                                 const void* buf, size_t size);
cublasStatus_t cublasLtEmulationDescGetAttribute(cublasLtEmulationDesc_t object,
                                                 cublasLtEmulationDescAttributes_t attr, void* buf,
                                                 size_t size, size_t* written);
cublasStatus_t cublasLtEmulationDescInit_internal(cublasLtEmulationDesc_t object, size_t size);
static inline cublasStatus_t cublasLtEmulationDescInit(cublasLtEmulationDesc_t object) {
  return cublasLtEmulationDescInit_internal(object, sizeof *object);
}

cublasStatus_t cublasLtGroupedMatrixLayoutCreate(cublasLtMatrixLayout_t* object,
                                                 cudaDataType_t type, int groups, const void* rows,
                                                 const void* cols, const void* lds);
cublasStatus_t cublasLtGroupedMatrixLayoutInit_internal(cublasLtMatrixLayout_t object, size_t size,
                                                        cudaDataType_t type, int groups,
                                                        const void* rows, const void* cols,
                                                        const void* lds);
static inline cublasStatus_t cublasLtGroupedMatrixLayoutInit(cublasLtMatrixLayout_t object,
                                                             cudaDataType_t type, int groups,
                                                             const void* rows, const void* cols,
                                                             const void* lds) {
  return cublasLtGroupedMatrixLayoutInit_internal(object, sizeof *object, type, groups, rows, cols,
                                                  lds);
}

cublasStatus_t cublasLtMatmulAlgoGetIds(cublasLtHandle_t handle, cublasComputeType_t computeType,
                                        cudaDataType_t scaleType, cudaDataType_t Atype,
                                        cudaDataType_t Btype, cudaDataType_t Ctype,
                                        cudaDataType_t Dtype, int requested, int ids[],
                                        int* returned);
cublasStatus_t cublasLtMatmulAlgoInit(cublasLtHandle_t handle, cublasComputeType_t computeType,
                                      cudaDataType_t scaleType, cudaDataType_t Atype,
                                      cudaDataType_t Btype, cudaDataType_t Ctype,
                                      cudaDataType_t Dtype, int id, cublasLtMatmulAlgo_t* algo);
cublasStatus_t cublasLtMatmulAlgoCheck(cublasLtHandle_t handle, cublasLtMatmulDesc_t desc,
                                       cublasLtMatrixLayout_t Adesc, cublasLtMatrixLayout_t Bdesc,
                                       cublasLtMatrixLayout_t Cdesc, cublasLtMatrixLayout_t Ddesc,
                                       const cublasLtMatmulAlgo_t* algo,
                                       cublasLtMatmulHeuristicResult_t* result);
cublasStatus_t cublasLtMatmulAlgoCapGetAttribute(const cublasLtMatmulAlgo_t* algo,
                                                 cublasLtMatmulAlgoCapAttributes_t attr, void* buf,
                                                 size_t size, size_t* written);
cublasStatus_t cublasLtMatmulAlgoConfigSetAttribute(cublasLtMatmulAlgo_t* algo,
                                                    cublasLtMatmulAlgoConfigAttributes_t attr,
                                                    const void* buf, size_t size);
cublasStatus_t cublasLtMatmulAlgoConfigGetAttribute(const cublasLtMatmulAlgo_t* algo,
                                                    cublasLtMatmulAlgoConfigAttributes_t attr,
                                                    void* buf, size_t size, size_t* written);

const char* cublasLtGetStatusName(cublasStatus_t status);
const char* cublasLtGetStatusString(cublasStatus_t status);
size_t cublasLtGetVersion(void);
size_t cublasLtGetCudartVersion(void);
cublasStatus_t cublasLtGetProperty(libraryPropertyType type, int* value);
cublasStatus_t cublasLtHeuristicsCacheGetCapacity(size_t* capacity);
cublasStatus_t cublasLtHeuristicsCacheSetCapacity(size_t capacity);
unsigned cublasLtDisableCpuInstructionsSetMask(unsigned mask);

cublasStatus_t cublasLtLoggerSetCallback(cublasLtLoggerCallback_t callback);
cublasStatus_t cublasLtLoggerSetFile(FILE* file);
cublasStatus_t cublasLtLoggerOpenFile(const char* path);
cublasStatus_t cublasLtLoggerSetLevel(int level);
cublasStatus_t cublasLtLoggerSetMask(int mask);
cublasStatus_t cublasLtLoggerForceDisable(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
