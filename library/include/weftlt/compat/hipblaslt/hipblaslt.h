/* hipBLASLt's API, served by weftLt. docs/porting.md says what differs.
 *
 * The names and numbers are those of hipBLASLt 1.0 and later. An installed hipblaslt.h is not used,
 * since its releases give the same numbers to different attributes. HIP's and hipBLAS's own headers
 * are.
 */
#ifndef WEFTLT_COMPAT_HIPBLASLT_H
#define WEFTLT_COMPAT_HIPBLASLT_H

#include <weftlt/weftlt.h>

#include "hipblaslt-version.h"

#define hipblasLtCreate weftLtHipblasCreate
#define hipblasLtDestroy weftLtHipblasDestroy
#define hipblasLtGetVersion weftLtHipblasGetVersion
#define hipblasLtGetGitRevision weftLtHipblasGetGitRevision
#define hipblasLtGetArchName weftLtHipblasGetArchName
#define hipblasLtSetSmCountTarget weftLtHipblasSetSmCountTarget
#define hipblasLtGetSmCountTarget weftLtHipblasGetSmCountTarget
#define hipblasLtCheckNumericsDrain weftLtHipblasCheckNumericsDrain
#define hipblasLtMatmul weftLtHipblasMatmul
#define hipblasLtMatrixTransform weftLtHipblasMatrixTransform
#define hipblasLtMatmulAlgoGetHeuristic weftLtHipblasMatmulAlgoGetHeuristic
#define hipblasLtMatrixLayoutCreate weftLtHipblasMatrixLayoutCreate
#define hipblasLtGroupedMatrixLayoutCreate weftLtHipblasGroupedMatrixLayoutCreate
#define hipblasLtMatrixLayoutDestroy weftLtHipblasMatrixLayoutDestroy
#define hipblasLtMatrixLayoutSetAttribute weftLtHipblasMatrixLayoutSetAttribute
#define hipblasLtMatrixLayoutGetAttribute weftLtHipblasMatrixLayoutGetAttribute
#define hipblasLtMatmulDescCreate weftLtHipblasMatmulDescCreate
#define hipblasLtMatmulDescDestroy weftLtHipblasMatmulDescDestroy
#define hipblasLtMatmulDescSetAttribute weftLtHipblasMatmulDescSetAttribute
#define hipblasLtMatmulDescGetAttribute weftLtHipblasMatmulDescGetAttribute
#define hipblasLtMatmulPreferenceCreate weftLtHipblasMatmulPreferenceCreate
#define hipblasLtMatmulPreferenceDestroy weftLtHipblasMatmulPreferenceDestroy
#define hipblasLtMatmulPreferenceSetAttribute weftLtHipblasMatmulPreferenceSetAttribute
#define hipblasLtMatmulPreferenceGetAttribute weftLtHipblasMatmulPreferenceGetAttribute
#define hipblasLtMatrixTransformDescCreate weftLtHipblasMatrixTransformDescCreate
#define hipblasLtMatrixTransformDescDestroy weftLtHipblasMatrixTransformDescDestroy
#define hipblasLtMatrixTransformDescSetAttribute weftLtHipblasMatrixTransformDescSetAttribute
#define hipblasLtMatrixTransformDescGetAttribute weftLtHipblasMatrixTransformDescGetAttribute
#define hipblasStatusToString weftLtHipblasStatusToString

/* In C++ a fixed underlying type lets any int be passed, and refused. */
#ifdef __cplusplus
#define WEFTLT_ENUM enum : int
#else
#define WEFTLT_ENUM enum
#endif

#if !defined(WEFTLT_COMPAT_STANDALONE) &&                                  \
    (defined(__HIP_PLATFORM_AMD__) || defined(__HIP_PLATFORM_NVIDIA__)) && \
    __has_include(<hip/hip_runtime.h>)
#define WEFTLT_COMPAT_HAS_HIP
#include <hip/hip_runtime.h>
#include <hip/library_types.h>
#else
typedef weftLtStream_t hipStream_t;
typedef struct ihipEvent_t* hipEvent_t;  // NOLINT(readability-identifier-naming)

typedef WEFTLT_ENUM{HIP_R_32F = 0,
                    HIP_R_64F = 1,
                    HIP_R_16F = 2,
                    HIP_R_8I = 3,
                    HIP_C_32F = 4,
                    HIP_C_64F = 5,
                    HIP_C_16F = 6,
                    HIP_C_8I = 7,
                    HIP_R_8U = 8,
                    HIP_R_32I = 10,
                    HIP_R_32U = 12,
                    HIP_R_16BF = 14,
                    HIP_C_16BF = 15,
                    HIP_R_4I = 16,
                    HIP_R_4U = 18,
                    HIP_R_16I = 20,
                    HIP_R_16U = 22,
                    HIP_R_64I = 24,
                    HIP_R_64U = 26,
                    HIP_R_8F_E4M3 = 28,
                    HIP_R_8F_E5M2 = 29,
                    HIP_R_8F_UE8M0 = 30,
                    HIP_R_6F_E2M3 = 31,
                    HIP_R_6F_E3M2 = 32,
                    HIP_R_4F_E2M1 = 33,
                    HIP_R_8F_E4M3_FNUZ = 1000,
                    HIP_R_8F_E5M2_FNUZ = 1001} hipDataType;
#endif

#if !defined(WEFTLT_COMPAT_STANDALONE) && __has_include(<hipblas-common/hipblas-common.h>)
#include <hipblas-common/hipblas-common.h>
#elif defined(WEFTLT_COMPAT_HAS_HIP) && __has_include(<hipblas/hipblas.h>)
#include <hipblas/hipblas.h>
#else
typedef WEFTLT_ENUM{HIPBLAS_STATUS_SUCCESS = 0,        HIPBLAS_STATUS_NOT_INITIALIZED = 1,
                    HIPBLAS_STATUS_ALLOC_FAILED = 2,   HIPBLAS_STATUS_INVALID_VALUE = 3,
                    HIPBLAS_STATUS_MAPPING_ERROR = 4,  HIPBLAS_STATUS_EXECUTION_FAILED = 5,
                    HIPBLAS_STATUS_INTERNAL_ERROR = 6, HIPBLAS_STATUS_NOT_SUPPORTED = 7,
                    HIPBLAS_STATUS_ARCH_MISMATCH = 8,  HIPBLAS_STATUS_HANDLE_IS_NULLPTR = 9,
                    HIPBLAS_STATUS_INVALID_ENUM = 10,  HIPBLAS_STATUS_UNKNOWN = 11} hipblasStatus_t;

typedef WEFTLT_ENUM{HIPBLAS_OP_N = 111, HIPBLAS_OP_T = 112, HIPBLAS_OP_C = 113} hipblasOperation_t;

typedef WEFTLT_ENUM{HIPBLAS_COMPUTE_16F = 0,           HIPBLAS_COMPUTE_16F_PEDANTIC = 1,
                    HIPBLAS_COMPUTE_32F = 2,           HIPBLAS_COMPUTE_32F_PEDANTIC = 3,
                    HIPBLAS_COMPUTE_32F_FAST_16F = 4,  HIPBLAS_COMPUTE_32F_FAST_16BF = 5,
                    HIPBLAS_COMPUTE_32F_FAST_TF32 = 6, HIPBLAS_COMPUTE_64F = 7,
                    HIPBLAS_COMPUTE_64F_PEDANTIC = 8,  HIPBLAS_COMPUTE_32I = 9,
                    HIPBLAS_COMPUTE_32I_PEDANTIC = 10} hipblasComputeType_t;
#endif

#define HIPBLASLT_DATATYPE_INVALID ((hipDataType)255)
#define HIPBLASLT_COMPUTE_TYPE_INVALID ((hipblasComputeType_t)0)
#define HIPBLASLT_OPERATION_INVALID ((hipblasOperation_t)0)
#define HIP_R_6F_E2M3_EXT 31
#define HIP_R_6F_E3M2_EXT 32
#define HIP_R_4F_E2M1_EXT 33
#define HIP_R_8F_E5M3_EXT 34

typedef WEFTLT_ENUM{HIPBLASLT_ORDER_COL = 0,         HIPBLASLT_ORDER_ROW = 1,
                    HIPBLASLT_ORDER_COL16_4R32 = 99, HIPBLASLT_ORDER_COL16_4R16 = 100,
                    HIPBLASLT_ORDER_COL16_4R8 = 101, HIPBLASLT_ORDER_COL16_4R4 = 102,
                    HIPBLASLT_ORDER_COL16_4R2 = 103} hipblasLtOrder_t;

typedef WEFTLT_ENUM{HIPBLASLT_BATCH_MODE_STRIDED = 0, HIPBLASLT_BATCH_MODE_POINTER_ARRAY = 1,
                    HIPBLASLT_BATCH_MODE_GROUPED = 2} hipblasLtBatchMode_t;

typedef WEFTLT_ENUM{HIPBLASLT_INTEGER_WIDTH_32 = 0,
                    HIPBLASLT_INTEGER_WIDTH_64 = 1} hipblasLtIntegerWidth_t;

typedef WEFTLT_ENUM{HIPBLASLT_EPILOGUE_DEFAULT = 1,
                    HIPBLASLT_EPILOGUE_RELU = 2,
                    HIPBLASLT_EPILOGUE_BIAS = 4,
                    HIPBLASLT_EPILOGUE_RELU_BIAS = 6,
                    HIPBLASLT_EPILOGUE_GELU = 32,
                    HIPBLASLT_EPILOGUE_GELU_BIAS = 36,
                    HIPBLASLT_EPILOGUE_RELU_AUX = 130,
                    HIPBLASLT_EPILOGUE_RELU_AUX_BIAS = 134,
                    HIPBLASLT_EPILOGUE_DRELU = 136,
                    HIPBLASLT_EPILOGUE_DRELU_BGRAD = 152,
                    HIPBLASLT_EPILOGUE_GELU_AUX = 160,
                    HIPBLASLT_EPILOGUE_GELU_AUX_BIAS = 164,
                    HIPBLASLT_EPILOGUE_DGELU = 192,
                    HIPBLASLT_EPILOGUE_DGELU_BGRAD = 208,
                    HIPBLASLT_EPILOGUE_BGRADA = 256,
                    HIPBLASLT_EPILOGUE_BGRADB = 512,
                    HIPBLASLT_EPILOGUE_SIGMOID = 1024,
                    HIPBLASLT_EPILOGUE_SWISH_EXT = 65536,
                    HIPBLASLT_EPILOGUE_SWISH_BIAS_EXT = 65540,
                    HIPBLASLT_EPILOGUE_CLAMP_EXT = 131072,
                    HIPBLASLT_EPILOGUE_CLAMP_BIAS_EXT = 131076,
                    HIPBLASLT_EPILOGUE_CLAMP_AUX_EXT = 131200,
                    HIPBLASLT_EPILOGUE_CLAMP_AUX_BIAS_EXT = 131204} hipblasLtEpilogue_t;

typedef WEFTLT_ENUM{
    HIPBLASLT_POINTER_MODE_HOST = 0, HIPBLASLT_POINTER_MODE_DEVICE = 1,
    HIPBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST = 4} hipblasLtPointerMode_t;

typedef WEFTLT_ENUM{HIPBLASLT_MATMUL_MATRIX_SCALE_SCALAR_32F = 0,
                    HIPBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE4M3 = 1,
                    HIPBLASLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0 = 2,
                    HIPBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F = 3,
                    HIPBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F = 4,
                    HIPBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F = 5,
                    HIPBLASLT_MATMUL_MATRIX_SCALE_BLK32_UE8M0_32_8_EXT = 1001,
                    HIPBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE8M0_EXT = 1002,
                    HIPBLASLT_MATMUL_MATRIX_SCALE_VEC32_UE4M3_EXT = 1003,
                    HIPBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE5M3_EXT = 1004,
                    HIPBLASLT_MATMUL_MATRIX_SCALE_VEC32_UE5M3_EXT = 1005,
                    HIPBLASLT_MATMUL_MATRIX_SCALE_VEC32_16BF_EXT = 1006,
                    HIPBLASLT_MATMUL_MATRIX_SCALE_VEC64_16BF_EXT = 1007,
                    HIPBLASLT_MATMUL_MATRIX_SCALE_VEC128_16BF_EXT = 1008,
                    HIPBLASLT_MATMUL_MATRIX_SCALE_VEC32_16BF_ZP_EXT = 1009,
                    HIPBLASLT_MATMUL_MATRIX_SCALE_VEC64_16BF_ZP_EXT = 1010,
                    HIPBLASLT_MATMUL_MATRIX_SCALE_VEC128_16BF_ZP_EXT = 1011,
                    HIPBLASLT_MATMUL_MATRIX_SCALE_VEC32_16F_EXT = 1012,
                    HIPBLASLT_MATMUL_MATRIX_SCALE_VEC64_16F_EXT = 1013,
                    HIPBLASLT_MATMUL_MATRIX_SCALE_VEC128_16F_EXT = 1014,
                    HIPBLASLT_MATMUL_MATRIX_SCALE_VEC32_16F_ZP_EXT = 1015,
                    HIPBLASLT_MATMUL_MATRIX_SCALE_VEC64_16F_ZP_EXT = 1016,
                    HIPBLASLT_MATMUL_MATRIX_SCALE_VEC128_16F_ZP_EXT = 1017,
                    HIPBLASLT_MATMUL_MATRIX_SCALE_END = 1018} hipblasLtMatmulMatrixScale_t;

typedef WEFTLT_ENUM{HIPBLASLT_INT4_ENCODING_SIGNED_EXT = 0,
                    HIPBLASLT_INT4_ENCODING_UNSIGNED_BIAS8_EXT = 1,
                    HIPBLASLT_INT4_ENCODING_END_EXT = 2} hipblasLtInt4Encoding_t;

typedef WEFTLT_ENUM{
    HIPBLASLT_STREAMK_TILE_SCHEDULING_OFF = 0, HIPBLASLT_STREAMK_TILE_SCHEDULING_ON = 1,
    HIPBLASLT_STREAMK_TILE_SCHEDULING_AUTO = 2} hipblasLtStreamKTileSchedulingMode_t;

typedef WEFTLT_ENUM{
    HIPBLASLT_MATRIX_LAYOUT_BATCH_COUNT = 0,
    HIPBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET = 1,
    HIPBLASLT_MATRIX_LAYOUT_TYPE = 2,
    HIPBLASLT_MATRIX_LAYOUT_ORDER = 3,
    HIPBLASLT_MATRIX_LAYOUT_ROWS = 4,
    HIPBLASLT_MATRIX_LAYOUT_COLS = 5,
    HIPBLASLT_MATRIX_LAYOUT_LD = 6,
    HIPBLASLT_MATRIX_LAYOUT_BATCH_MODE = 7,
    HIPBLASLT_MATRIX_LAYOUT_OFFSET = 8,
    HIPBLASLT_GROUPED_MATRIX_LAYOUT_ROWS_ARRAY = 9,
    HIPBLASLT_GROUPED_MATRIX_LAYOUT_COLS_ARRAY = 10,
    HIPBLASLT_GROUPED_MATRIX_LAYOUT_LD_ARRAY = 11,
    HIPBLASLT_GROUPED_MATRIX_LAYOUT_ROWS_COLS_ARRAY_INTEGER_WIDTH = 12,
    HIPBLASLT_GROUPED_MATRIX_LAYOUT_LD_ARRAY_INTEGER_WIDTH = 13} hipblasLtMatrixLayoutAttribute_t;

typedef WEFTLT_ENUM{
    HIPBLASLT_MATMUL_DESC_TRANSA = 0, HIPBLASLT_MATMUL_DESC_TRANSB = 1,
    HIPBLASLT_MATMUL_DESC_EPILOGUE = 2, HIPBLASLT_MATMUL_DESC_BIAS_POINTER = 3,
    HIPBLASLT_MATMUL_DESC_BIAS_DATA_TYPE = 4, HIPBLASLT_MATMUL_DESC_A_SCALE_POINTER = 5,
    HIPBLASLT_MATMUL_DESC_B_SCALE_POINTER = 6, HIPBLASLT_MATMUL_DESC_C_SCALE_POINTER = 7,
    HIPBLASLT_MATMUL_DESC_D_SCALE_POINTER = 8, HIPBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_POINTER = 9,
    HIPBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER = 10, HIPBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD = 11,
    HIPBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE = 12, HIPBLASLT_MATMUL_DESC_POINTER_MODE = 13,
    HIPBLASLT_MATMUL_DESC_AMAX_D_POINTER = 14, HIPBLASLT_MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE = 22,
    HIPBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE = 23, HIPBLASLT_MATMUL_DESC_A_SCALE_MODE = 31,
    HIPBLASLT_MATMUL_DESC_B_SCALE_MODE = 32, HIPBLASLT_MATMUL_DESC_SM_COUNT_TARGET = 33,
    HIPBLASLT_MATMUL_DESC_ALPHA_BATCH_STRIDE = 34, HIPBLASLT_MATMUL_DESC_BETA_BATCH_STRIDE = 35,
    HIPBLASLT_MATMUL_DESC_COMPUTE_INPUT_TYPE_A_EXT = 100,
    HIPBLASLT_MATMUL_DESC_COMPUTE_INPUT_TYPE_B_EXT = 101,
    HIPBLASLT_MATMUL_DESC_EPILOGUE_ACT_ARG0_EXT = 102,
    HIPBLASLT_MATMUL_DESC_EPILOGUE_ACT_ARG1_EXT = 103,
    HIPBLASLT_MATMUL_DESC_STREAMK_TILE_SCHEDULING_EXT = 104,
    HIPBLASLT_MATMUL_DESC_UNIFORM_SUMMATION_ORDER_EXT = 105,
    HIPBLASLT_MATMUL_DESC_A_INT4_ENCODING_EXT = 107, HIPBLASLT_MATMUL_DESC_MAX = 108,
    /* For the C++ headers beside this one. */
    WEFTLT_HIPBLAS_DESC_COMPUTE_TYPE = 1000,
    WEFTLT_HIPBLAS_DESC_SCALE_TYPE = 1001} hipblasLtMatmulDescAttributes_t;

typedef WEFTLT_ENUM{HIPBLASLT_MATMUL_PREF_SEARCH_MODE = 0,
                    HIPBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES = 1,
                    HIPBLASLT_MATMUL_PREF_SM_COUNT_TARGET = 2,
                    HIPBLASLT_MATMUL_PREF_GROUPED_DESC_D_AVERAGE_ROWS = 3,
                    HIPBLASLT_MATMUL_PREF_GROUPED_DESC_D_AVERAGE_COLS = 4,
                    HIPBLASLT_MATMUL_PREF_GROUPED_AVERAGE_REDUCTION_DIM = 5,
                    HIPBLASLT_MATMUL_PREF_GROUPED_DESC_D_MAX_ROWS_EXT = 100,
                    HIPBLASLT_MATMUL_PREF_GROUPED_DESC_D_MAX_COLS_EXT = 101,
                    HIPBLASLT_MATMUL_PREF_GROUPED_DESC_D_MAX_TOTAL_ROWS_EXT = 102,
                    HIPBLASLT_MATMUL_PREF_GROUPED_DESC_D_MAX_TOTAL_COLS_EXT = 103,
                    HIPBLASLT_MATMUL_PREF_MAX = 104} hipblasLtMatmulPreferenceAttributes_t;

typedef WEFTLT_ENUM{
    HIPBLASLT_MATRIX_TRANSFORM_DESC_SCALE_TYPE = 0,
    HIPBLASLT_MATRIX_TRANSFORM_DESC_POINTER_MODE = 1, HIPBLASLT_MATRIX_TRANSFORM_DESC_TRANSA = 2,
    HIPBLASLT_MATRIX_TRANSFORM_DESC_TRANSB = 3} hipblasLtMatrixTransformDescAttributes_t;

#undef WEFTLT_ENUM

typedef void* hipblasLtHandle_t;

typedef struct {
  uint64_t data[14];
} hipblasLtMatrixLayoutOpaque_t;
typedef hipblasLtMatrixLayoutOpaque_t* hipblasLtMatrixLayout_t;

typedef struct {
  uint64_t data[34];
} hipblasLtMatmulDescOpaque_t;
typedef hipblasLtMatmulDescOpaque_t* hipblasLtMatmulDesc_t;

typedef struct {
  uint64_t data[16];
} hipblasLtMatmulPreferenceOpaque_t;
typedef hipblasLtMatmulPreferenceOpaque_t* hipblasLtMatmulPreference_t;

typedef struct {
  uint64_t data[8];
} hipblasLtMatrixTransformDescOpaque_t;
typedef hipblasLtMatrixTransformDescOpaque_t* hipblasLtMatrixTransformDesc_t;

#ifdef __cplusplus
#define WEFTLT_DEFAULT(value) = value
#else
#define WEFTLT_DEFAULT(value)
#endif

/** `data` begins with the algo's index, an int. Index 0 leaves the choice to each call. */
typedef struct _hipblasLtMatmulAlgo_t {  // NOLINT: hipBLASLt's name
  uint8_t data[16] WEFTLT_DEFAULT({});
  size_t max_workspace_bytes WEFTLT_DEFAULT(0);
} hipblasLtMatmulAlgo_t;

typedef struct _hipblasLtMatmulHeuristicResult_t {  // NOLINT: hipBLASLt's name
  hipblasLtMatmulAlgo_t algo;
  size_t workspaceSize WEFTLT_DEFAULT(0);
  hipblasStatus_t state WEFTLT_DEFAULT(HIPBLAS_STATUS_SUCCESS);
  float wavesCount WEFTLT_DEFAULT(1);
  int reserved[4] WEFTLT_DEFAULT({});
} hipblasLtMatmulHeuristicResult_t;

#undef WEFTLT_DEFAULT

/** One matmul of hipblaslt_ext. It has copies of its descriptors. */
typedef struct {
  hipblasLtMatmulDescOpaque_t desc;
  hipblasLtMatrixLayoutOpaque_t Adesc, Bdesc, Cdesc, Ddesc;
  const void *alpha, *A, *B, *beta, *C;
  void* D;
} weftLtHipblasCall_t;

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

hipblasStatus_t hipblasLtCreate(hipblasLtHandle_t* handle);
hipblasStatus_t hipblasLtDestroy(hipblasLtHandle_t handle);
hipblasStatus_t hipblasLtMatmul(hipblasLtHandle_t handle, hipblasLtMatmulDesc_t desc,
                                const void* alpha, const void* A, hipblasLtMatrixLayout_t Adesc,
                                const void* B, hipblasLtMatrixLayout_t Bdesc, const void* beta,
                                const void* C, hipblasLtMatrixLayout_t Cdesc, void* D,
                                hipblasLtMatrixLayout_t Ddesc, const hipblasLtMatmulAlgo_t* algo,
                                void* workspace, size_t workspaceBytes, hipStream_t stream);
hipblasStatus_t hipblasLtMatrixTransform(hipblasLtHandle_t handle,
                                         hipblasLtMatrixTransformDesc_t desc, const void* alpha,
                                         const void* A, hipblasLtMatrixLayout_t Adesc,
                                         const void* beta, const void* B,
                                         hipblasLtMatrixLayout_t Bdesc, void* C,
                                         hipblasLtMatrixLayout_t Cdesc, hipStream_t stream);
hipblasStatus_t hipblasLtMatmulAlgoGetHeuristic(
    hipblasLtHandle_t handle, hipblasLtMatmulDesc_t desc, hipblasLtMatrixLayout_t Adesc,
    hipblasLtMatrixLayout_t Bdesc, hipblasLtMatrixLayout_t Cdesc, hipblasLtMatrixLayout_t Ddesc,
    hipblasLtMatmulPreference_t preference, int requested,
    hipblasLtMatmulHeuristicResult_t results[], int* returned);

hipblasStatus_t hipblasLtMatrixLayoutCreate(hipblasLtMatrixLayout_t* object, hipDataType type,
                                            uint64_t rows, uint64_t cols, int64_t ld);
hipblasStatus_t hipblasLtGroupedMatrixLayoutCreate(hipblasLtMatrixLayout_t* object,
                                                   hipDataType type, int groups, const void* rows,
                                                   const void* cols, const void* lds);
hipblasStatus_t hipblasLtMatrixLayoutDestroy(hipblasLtMatrixLayout_t object);
hipblasStatus_t hipblasLtMatrixLayoutSetAttribute(hipblasLtMatrixLayout_t object,
                                                  hipblasLtMatrixLayoutAttribute_t attr,
                                                  const void* buf, size_t size);
hipblasStatus_t hipblasLtMatrixLayoutGetAttribute(hipblasLtMatrixLayout_t object,
                                                  hipblasLtMatrixLayoutAttribute_t attr, void* buf,
                                                  size_t size, size_t* written);

hipblasStatus_t hipblasLtMatmulDescCreate(hipblasLtMatmulDesc_t* object,
                                          hipblasComputeType_t computeType, hipDataType scaleType);
hipblasStatus_t hipblasLtMatmulDescDestroy(hipblasLtMatmulDesc_t object);
hipblasStatus_t hipblasLtMatmulDescSetAttribute(hipblasLtMatmulDesc_t object,
                                                hipblasLtMatmulDescAttributes_t attr,
                                                const void* buf, size_t size);
hipblasStatus_t hipblasLtMatmulDescGetAttribute(hipblasLtMatmulDesc_t object,
                                                hipblasLtMatmulDescAttributes_t attr, void* buf,
                                                size_t size, size_t* written);

hipblasStatus_t hipblasLtMatmulPreferenceCreate(hipblasLtMatmulPreference_t* object);
hipblasStatus_t hipblasLtMatmulPreferenceDestroy(hipblasLtMatmulPreference_t object);
hipblasStatus_t hipblasLtMatmulPreferenceSetAttribute(hipblasLtMatmulPreference_t object,
                                                      hipblasLtMatmulPreferenceAttributes_t attr,
                                                      const void* buf, size_t size);
hipblasStatus_t hipblasLtMatmulPreferenceGetAttribute(hipblasLtMatmulPreference_t object,
                                                      hipblasLtMatmulPreferenceAttributes_t attr,
                                                      void* buf, size_t size, size_t* written);

hipblasStatus_t hipblasLtMatrixTransformDescCreate(hipblasLtMatrixTransformDesc_t* object,
                                                   hipDataType scaleType);
hipblasStatus_t hipblasLtMatrixTransformDescDestroy(hipblasLtMatrixTransformDesc_t object);
hipblasStatus_t hipblasLtMatrixTransformDescSetAttribute(
    hipblasLtMatrixTransformDesc_t object, hipblasLtMatrixTransformDescAttributes_t attr,
    const void* buf, size_t size);
hipblasStatus_t hipblasLtMatrixTransformDescGetAttribute(
    hipblasLtMatrixTransformDesc_t object, hipblasLtMatrixTransformDescAttributes_t attr, void* buf,
    size_t size, size_t* written);

hipblasStatus_t hipblasLtGetVersion(hipblasLtHandle_t handle, int* version);
hipblasStatus_t hipblasLtGetGitRevision(hipblasLtHandle_t handle, char* revision);
hipblasStatus_t hipblasLtGetArchName(char** name);
hipblasStatus_t hipblasLtSetSmCountTarget(hipblasLtHandle_t handle, int32_t target);
hipblasStatus_t hipblasLtGetSmCountTarget(hipblasLtHandle_t handle, int32_t* target);
hipblasStatus_t hipblasLtCheckNumericsDrain(hipblasLtHandle_t handle, uint32_t* firstNanCall);
const char* hipblasStatusToString(hipblasStatus_t status);

/* What the C++ headers beside this one are built on. Programs do not call these. */

/** Runs all the calls, or none. */
hipblasStatus_t weftLtHipblasMatmuls(hipblasLtHandle_t handle, size_t count,
                                     const weftLtHipblasCall_t calls[],
                                     const hipblasLtMatmulAlgo_t* algo, void* workspace,
                                     size_t workspaceBytes, hipStream_t stream);
hipblasStatus_t weftLtHipblasCheckAlgo(hipblasLtHandle_t handle, const weftLtHipblasCall_t* call,
                                       const hipblasLtMatmulAlgo_t* algo, size_t* workspaceBytes);
hipblasStatus_t weftLtHipblasListAlgos(hipblasLtHandle_t handle, const weftLtHipblasCall_t* call,
                                       int requested, int indices[], int* returned);
/** NULL if no algo has this index. */
const char* weftLtHipblasGetAlgoName(int index);
/** Makes `message` the thread's last error, and returns `status`. */
hipblasStatus_t weftLtHipblasRefuse(hipblasStatus_t status, const char* function,
                                    const char* message);
/** Between a float and the bits of bf16, or of a float of 8 bits or fewer. */
unsigned weftLtHipblasEncode(int type, float value);
float weftLtHipblasDecode(int type, unsigned bits);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#ifdef __cplusplus
#include "hipblaslt-types.h"
#endif

#endif
