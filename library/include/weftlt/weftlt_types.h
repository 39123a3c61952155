/* Types, attributes and constants of weftLt. Include <weftlt/weftlt.h>, which has the functions.
 *
 * Names and numbers are cuBLASLt's, renamed. What only hipBLASLt has keeps hipBLASLt's number, and
 * what only weftLt has takes a number that neither uses.
 */
#ifndef WEFTLT_WEFTLT_TYPES_H
#define WEFTLT_WEFTLT_TYPES_H

#include <stddef.h>
#include <stdint.h>

#define WEFTLT_VER_MAJOR 0
#define WEFTLT_VER_MINOR 1
#define WEFTLT_VER_PATCH 0
#define WEFTLT_VERSION (WEFTLT_VER_MAJOR * 10000 + WEFTLT_VER_MINOR * 100 + WEFTLT_VER_PATCH)

/* In C++ a fixed underlying type lets any int be passed, and refused, without undefined behaviour.
 */
#ifdef __cplusplus
#define WEFTLT_ENUM enum : int
#else
#define WEFTLT_ENUM enum
#endif

/** The result of a call. After a failure, weftLtGetLastErrorMessage() gives the cause. */
typedef WEFTLT_ENUM{
    WEFTLT_STATUS_SUCCESS = 0,
    WEFTLT_STATUS_NOT_INITIALIZED = 1,   /**< No valid handle, or no such device. */
    WEFTLT_STATUS_ALLOC_FAILED = 3,      /**< Out of memory. */
    WEFTLT_STATUS_INVALID_VALUE = 7,     /**< An argument is wrong, or two disagree. */
    WEFTLT_STATUS_ARCH_MISMATCH = 8,     /**< The device is too old for the library. */
    WEFTLT_STATUS_MAPPING_ERROR = 11,    /**< Never returned; kept so that ported code compiles. */
    WEFTLT_STATUS_EXECUTION_FAILED = 13, /**< The device refused to run a kernel. */
    WEFTLT_STATUS_INTERNAL_ERROR = 14,   /**< A bug in the library. */
    WEFTLT_STATUS_NOT_SUPPORTED = 15,    /**< The call is well formed, but no kernel serves it. */
    WEFTLT_STATUS_LICENSE_ERROR = 16     /**< Never returned; kept so that ported code compiles. */
} weftLtStatus_t;

/** Where a handle computes, and so where its matrices must live. */
typedef WEFTLT_ENUM{WEFTLT_DEVICE_CPU = 0, WEFTLT_DEVICE_CUDA = 1} weftLtDeviceKind_t;

/** Element types. docs/types.md says which go together. */
typedef WEFTLT_ENUM{
    WEFTLT_R_32F = 0,       /**< IEEE single precision. */
    WEFTLT_R_64F = 1,       /**< IEEE double precision. */
    WEFTLT_R_16F = 2,       /**< IEEE half precision. */
    WEFTLT_R_16BF = 14,     /**< bfloat16. */
    WEFTLT_R_8I = 3,        /**< int8_t. */
    WEFTLT_R_8U = 8,        /**< uint8_t. */
    WEFTLT_R_32I = 10,      /**< int32_t. */
    WEFTLT_R_8F_E4M3 = 28,  /**< FP8 up to 448, with NaN and no infinity. */
    WEFTLT_R_8F_E5M2 = 29,  /**< FP8 up to 57344. */
    WEFTLT_R_8F_UE8M0 = 30, /**< For scales: 2^(code - 127), and NaN for 255. */
    WEFTLT_R_4I = 16,       /**< -8 to 7, in two's complement. */
    WEFTLT_R_4U = 18,       /**< 0 to 15, less a zero point. */
    WEFTLT_R_4F_E2M1 = 33,  /**< FP4: a sign, and 0, 0.5, 1, 1.5, 2, 3, 4 or 6. */
    /** For A alone, and only in COL16_BLOCKS: every bit of 64 bfloat16, in 99 bytes. */
    WEFTLT_R_16BF_LOSSLESS = 900,
    /* GGUF's blocks, for A alone. Each number is ggml's plus WEFTLT_GGUF_TYPES. */
    WEFTLT_R_Q4_0 = 1002,   /**< 32 values in 18 bytes. */
    WEFTLT_R_Q4_1 = 1003,   /**< 32 values in 20 bytes. */
    WEFTLT_R_Q5_0 = 1006,   /**< 32 values in 22 bytes. */
    WEFTLT_R_Q5_1 = 1007,   /**< 32 values in 24 bytes. */
    WEFTLT_R_Q8_0 = 1008,   /**< 32 values in 34 bytes. */
    WEFTLT_R_Q2_K = 1010,   /**< 256 values in 84 bytes. */
    WEFTLT_R_Q3_K = 1011,   /**< 256 values in 110 bytes. */
    WEFTLT_R_Q4_K = 1012,   /**< 256 values in 144 bytes. */
    WEFTLT_R_Q5_K = 1013,   /**< 256 values in 176 bytes. */
    WEFTLT_R_Q6_K = 1014,   /**< 256 values in 210 bytes. */
    WEFTLT_R_IQ4_NL = 1020, /**< 32 values in 18 bytes. */
    WEFTLT_R_IQ4_XS = 1023, /**< 256 values in 136 bytes. */
    WEFTLT_R_MXFP4 = 1039,  /**< 32 values in 17 bytes. */
    WEFTLT_R_NVFP4 = 1040   /**< 64 values in 36 bytes. */
} weftLtDataType_t;

#define WEFTLT_GGUF_TYPES 1000

/** The least precision of the sums. Floats accumulate in f32, except under the 64F types. */
typedef WEFTLT_ENUM{
    WEFTLT_COMPUTE_16F = 64, /**< Scale type f16 or f32. */
    WEFTLT_COMPUTE_16F_PEDANTIC = 65,
    WEFTLT_COMPUTE_32F = 68, /**< Scale type f32. Any mix of the types up to f32. */
    WEFTLT_COMPUTE_32F_PEDANTIC =
        69,                  /**< Also rules out kernels that flush subnormals or cut sums. */
    WEFTLT_COMPUTE_64F = 70, /**< Scale type and all matrices f64. */
    WEFTLT_COMPUTE_64F_PEDANTIC = 71,
    WEFTLT_COMPUTE_32I = 72, /**< Exact sums of an 8I A and an 8I or 8U B. Scale type 32I or f32. */
    WEFTLT_COMPUTE_32I_PEDANTIC = 73,
    /** These three compute as WEFTLT_COMPUTE_32F, but let cuBLASLt cut a plain f32 A and B. */
    WEFTLT_COMPUTE_32F_FAST_16F = 74, WEFTLT_COMPUTE_32F_FAST_16BF = 75,
    WEFTLT_COMPUTE_32F_FAST_TF32 = 77,
    /** As WEFTLT_COMPUTE_32F, but against an A of int8, 4 bits or blocks the CPU may round B to
     * int8. Each token gets one scale for each of A's groups, or for every 128 of K if that is
     * fewer. Against blocks it gets one for every 32. */
    WEFTLT_COMPUTE_32F_FAST_8I = 1000} weftLtComputeType_t;

/** op(X): X as stored, or its transpose. All types are real, so OP_C is OP_T. */
typedef WEFTLT_ENUM{WEFTLT_OP_N = 0, WEFTLT_OP_T = 1, WEFTLT_OP_C = 2} weftLtOperation_t;

/** How a matrix lies in memory.
 *
 * The COL16 orders are swizzled, byte for byte as hipBLASLt's. Their layout holds the true sizes,
 * rows = K and cols = M, and its ld is ignored. With V elements in 16 bytes, Mp = M rounded up to
 * 16 and Kp = K rounded up to 4V, a matrix takes Mp * Kp elements, its padding is zero, and
 *
 *     offset(m, k) = (m / 16) * 16 * Kp + (k / V) * 16 * V + (m % 16) * V + k % V
 *
 * A swizzled A needs TRANSA = T, a swizzled B needs TRANSB = N. C and D cannot be swizzled.
 *
 * 4-bit elements lie two to a byte, the one at the even offset in the low half. Their plain order
 * is COL, with an even ld and batch stride, and a matmul takes them as a swizzled A. There V is 32,
 * and the order is weftLt's own:
 *
 *     offset(m, k) = (m / 16) * 16 * Kp + (k / 8) * 128 + (m % 16) * 8 + (k % 4) * 2 + (k / 4) % 2
 *
 * A block type's plain order is COL, in which a column is a row of blocks as GGUF stores it. Its ld
 * and batch stride count values, and are whole blocks. K may end inside the last block. A matmul
 * takes it as an A in COL16_BLOCKS, where Kp is K rounded up to a block; docs/layout.md has that.
 */
typedef WEFTLT_ENUM{
    WEFTLT_ORDER_COL = 0,            /**< Element (r, c) is at r + c * ld. */
    WEFTLT_ORDER_ROW = 1,            /**< Element (r, c) is at r * ld + c. */
    WEFTLT_ORDER_COL16_4R32 = 99,    /**< Swizzled, for 4-bit elements.  */
    WEFTLT_ORDER_COL16_4R16 = 100,   /**< Swizzled, for 8-bit elements. */
    WEFTLT_ORDER_COL16_4R8 = 101,    /**< Swizzled, for 16-bit elements. */
    WEFTLT_ORDER_COL16_4R4 = 102,    /**< Swizzled, for 32-bit elements. */
    WEFTLT_ORDER_COL16_4R2 = 103,    /**< Swizzled, for 64-bit elements. */
    WEFTLT_ORDER_COL16_BLOCKS = 1000 /**< Swizzled, for the block types. */
} weftLtOrder_t;

/** A row of the table of weight formats. Later releases may add fields at its end. */
typedef struct {
  const char* name; /**< Such as "int4" or "q4_k". */
  weftLtDataType_t type;
  weftLtOrder_t order; /**< The swizzled one. */
  int32_t blockLength; /**< So many values take blockBytes: 1 for whole bytes, 2 for 4 bits. */
  int32_t blockBytes;
  weftLtDataType_t scaleType; /**< With groupSize, the usual scales of an 8-bit or 4-bit type. */
  int64_t groupSize;
} weftLtFormat_t;

/** How the matrices of a batch are found. */
typedef WEFTLT_ENUM{
    WEFTLT_BATCH_MODE_STRIDED = 0,
    /** The matrix's pointer is to an array of pointers, in the handle's memory. For matmul only. */
    WEFTLT_BATCH_MODE_POINTER_ARRAY = 1} weftLtBatchMode_t;

/** Where the scales of A or B lie. An element's value is (code - zero point) * scale.
 *
 * A *line* is a row of op(A) or a column of op(B), and there are L of them. K is cut into G groups,
 * of which the last may be short. Unless the batch shares its matrix, each matrix has its own set
 * of scales, one set after another; a SCALAR is always shared.
 */
typedef WEFTLT_ENUM{
    WEFTLT_MATMUL_MATRIX_SCALE_SCALAR_32F = 0, /**< One float. */
    /** Groups of 32, in cuBLASLt's tiles of 128 lines x 4 groups. */
    WEFTLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0 = 2,
    WEFTLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F = 3, /**< float[L]. */
    WEFTLT_MATMUL_MATRIX_SCALE_VEC128_32F = 4,    /**< Groups of 128: float[G][L]. */
    /** Groups of 128 that 128 lines share: float[ceil(L / 128)][G rounded up to 4]. */
    WEFTLT_MATMUL_MATRIX_SCALE_BLK128x128_32F = 5,
    WEFTLT_MATMUL_MATRIX_SCALE_PER_BATCH_SCALAR_32F = 6, /**< One float for each matrix. */
    /** [ceil(L / 16)][G][16]: in step with a swizzled weight, and so the fastest. This and the next
     * two take their type and group size from weftLtScales_t. */
    WEFTLT_MATMUL_MATRIX_SCALE_GROUP_PANELS = 1000,
    WEFTLT_MATMUL_MATRIX_SCALE_GROUP_BY_LINE = 1001, /**< [L][G], as MXFP4 checkpoints have it. */
    WEFTLT_MATMUL_MATRIX_SCALE_GROUP_BY_GROUP = 1002 /**< [G][L], as GPTQ and AWQ have it. */
} weftLtMatmulMatrixScale_t;

/** The scales of a quantised matrix, in the handle's memory. All zeros means that there are none.
 */
typedef struct {
  void* scales;
  /** NULL, or for a 4U matrix in a GROUP mode one byte from 0 to 16 for each scale, in their order.
   */
  uint8_t* zeroPoints;
  weftLtMatmulMatrixScale_t mode;
  weftLtDataType_t type; /**< For the GROUP modes: 32F, 16F, 16BF or 8F_UE8M0. Else 0. */
  int64_t groupSize;     /**< For the GROUP modes: a power of two from 32 up, or 0 for all of K. */
} weftLtScales_t;

/** Whether weftLtQuantize writes the scales or reads them. */
typedef WEFTLT_ENUM{WEFTLT_SCALES_COMPUTE = 0, WEFTLT_SCALES_GIVEN = 1} weftLtScaleSource_t;

/** A grouped matmul, as in a mixture of experts: A is a batch of E experts, and E int32_t values in
 * the handle's memory say which tokens each one takes. Other columns of D are left as they are.
 *
 * The CPU refuses values that are negative, run backwards or go past N. A GPU cannot, and clamps
 * them. */
typedef WEFTLT_ENUM{
    WEFTLT_GROUP_MODE_NONE = 0,
    /** B, C and D are one matrix each. The experts take their counts of columns in turn. */
    WEFTLT_GROUP_MODE_COUNTS = 1,
    WEFTLT_GROUP_MODE_END_OFFSETS = 2, /**< The same, but each value is where the columns end. */
    /** B, C and D are batches of E too. An expert takes the first columns of its own. */
    WEFTLT_GROUP_MODE_SLOT_COUNTS = 3} weftLtGroupMode_t;

/** Attributes of a matrix layout, each with the type of its value. */
typedef WEFTLT_ENUM{
    WEFTLT_MATRIX_LAYOUT_TYPE = 0,  /**< uint32_t: a weftLtDataType_t. */
    WEFTLT_MATRIX_LAYOUT_ORDER = 1, /**< int32_t: a weftLtOrder_t. Default COL. */
    WEFTLT_MATRIX_LAYOUT_ROWS = 2,  /**< uint64_t: rows as stored, before any transpose. */
    WEFTLT_MATRIX_LAYOUT_COLS = 3,  /**< uint64_t: columns as stored. */
    /** int64_t: at least rows (COL) or cols (ROW), in elements. A matmul's C may also have 0, which
     * repeats one column (COL) or one row (ROW). */
    WEFTLT_MATRIX_LAYOUT_LD = 4,
    /** int32_t: matrices in the batch, the same in all layouts of a call. Default 1. */
    WEFTLT_MATRIX_LAYOUT_BATCH_COUNT = 5,
    /** int64_t: elements from one matrix to the next. The default, 0, shares one input matrix
     * across the batch. A swizzled order needs 0, or Mp * Kp or more. */
    WEFTLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET = 6,
    WEFTLT_MATRIX_LAYOUT_BATCH_MODE = 8 /**< uint32_t: a weftLtBatchMode_t. Default STRIDED. */
} weftLtMatrixLayoutAttribute_t;

/** What is done to Z = alpha * op(A) * op(B) + beta * C before it is rounded, once, to D's type.
 *
 * A name with BIAS first adds one bias value to each row of Z. NaN passes through every
 * activation, and no finite value becomes NaN.
 *
 * The gated epilogues take an A of M = 2H rows and give a D of H rows: D = act(gate) * up, where
 * WEFTLT_MATMUL_DESC_GATE_LAYOUT says which rows of Z are which. The bias has 2H entries, and C,
 * unless beta is 0, has 2H rows.
 */
typedef WEFTLT_ENUM{
    WEFTLT_EPILOGUE_DEFAULT = 1,                              /**< Z. */
    WEFTLT_EPILOGUE_BIAS = 4, WEFTLT_EPILOGUE_RELU = 2,       /**< max(Z, 0). */
    WEFTLT_EPILOGUE_RELU_BIAS = 6, WEFTLT_EPILOGUE_GELU = 32, /**< GELU in its tanh form. */
    WEFTLT_EPILOGUE_GELU_BIAS = 36,
    WEFTLT_EPILOGUE_SWISH_EXT = 65536, /**< Z / (1 + exp(-Z)), also known as SiLU. */
    WEFTLT_EPILOGUE_SWISH_BIAS_EXT = 65540,
    WEFTLT_EPILOGUE_CLAMP_EXT = 131072, /**< max(ACT_ARG0, min(Z, ACT_ARG1)). */
    WEFTLT_EPILOGUE_CLAMP_BIAS_EXT = 131076,
    /** These also write Z to the AUX matrix. ReLU's AUX is a mask, as cuBLASLt's is: bit m % 8 of
     * byte m / 8 of each column says whether Z is above zero. */
    WEFTLT_EPILOGUE_RELU_AUX = 130, WEFTLT_EPILOGUE_RELU_AUX_BIAS = 134,
    WEFTLT_EPILOGUE_GELU_AUX = 160, WEFTLT_EPILOGUE_GELU_AUX_BIAS = 164,
    WEFTLT_EPILOGUE_CLAMP_AUX_EXT = 131200, WEFTLT_EPILOGUE_CLAMP_AUX_BIAS_EXT = 131204,
    WEFTLT_EPILOGUE_SWIGLU = 0x1000000, /**< Swish(gate) * up. */
    WEFTLT_EPILOGUE_SWIGLU_BIAS = 0x1000004,
    WEFTLT_EPILOGUE_GEGLU = 0x2000000, /**< GELU(gate) * up. */
    WEFTLT_EPILOGUE_GEGLU_BIAS = 0x2000004,
    WEFTLT_EPILOGUE_REGLU = 0x4000000, /**< ReLU(gate) * up. */
    WEFTLT_EPILOGUE_REGLU_BIAS = 0x4000004} weftLtEpilogue_t;

/** Which of A's 2H rows are the gate. */
typedef WEFTLT_ENUM{
    WEFTLT_GATE_LAYOUT_GATE_UP = 0,    /**< Rows 0 to H - 1. */
    WEFTLT_GATE_LAYOUT_UP_GATE = 1,    /**< Rows H to 2H - 1. */
    WEFTLT_GATE_LAYOUT_INTERLEAVED = 2 /**< The even rows. */
} weftLtGateLayout_t;

/** Where alpha and beta live. On a CPU handle HOST and DEVICE are the same. A scalar on a GPU
 * cannot be checked: if it is not 0 and a matrix that it scales is NULL, D is filled with NaN. */
typedef WEFTLT_ENUM{
    WEFTLT_POINTER_MODE_HOST = 0, WEFTLT_POINTER_MODE_DEVICE = 1,
    /** alpha is M values in the handle's memory, one for each row. beta is 0, and is not read. */
    WEFTLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_ZERO = 3,
    WEFTLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST = 4 /**< The same, with beta on the host. */
} weftLtPointerMode_t;

/** Attributes of a matmul descriptor, each with the type of its value. */
typedef WEFTLT_ENUM{
    WEFTLT_MATMUL_DESC_COMPUTE_TYPE = 0, /**< int32_t: a weftLtComputeType_t. */
    WEFTLT_MATMUL_DESC_SCALE_TYPE = 1,   /**< int32_t: the weftLtDataType_t of alpha and beta. */
    WEFTLT_MATMUL_DESC_POINTER_MODE = 2, /**< int32_t: a weftLtPointerMode_t. Default HOST. */
    WEFTLT_MATMUL_DESC_TRANSA = 3,       /**< int32_t: a weftLtOperation_t. Default N. */
    WEFTLT_MATMUL_DESC_TRANSB = 4,       /**< int32_t: a weftLtOperation_t. Default N. */
    WEFTLT_MATMUL_DESC_TRANSC = 5,       /**< int32_t: always WEFTLT_OP_N. */
    WEFTLT_MATMUL_DESC_EPILOGUE = 7,     /**< uint32_t: a weftLtEpilogue_t. Default DEFAULT. */
    WEFTLT_MATMUL_DESC_BIAS_POINTER = 8, /**< const void*: M values, in the handle's memory. */
    /** int64_t: elements from one batch's bias to the next. Default 0: one bias for all. */
    WEFTLT_MATMUL_DESC_BIAS_BATCH_STRIDE = 10,
    WEFTLT_MATMUL_DESC_EPILOGUE_AUX_POINTER = 11, /**< void*: an M x N column-major matrix. */
    /** int64_t, these two: in elements; for ReLU's mask, in bits and multiples of 128. */
    WEFTLT_MATMUL_DESC_EPILOGUE_AUX_LD = 12, WEFTLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE = 13,
    /** int64_t: elements from one batch's alpha vector to the next. Default 0. */
    WEFTLT_MATMUL_DESC_ALPHA_VECTOR_BATCH_STRIDE = 14,
    /** int32_t: the weftLtDataType_t of the AUX matrix. Default -1: D's type. */
    WEFTLT_MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE = 22,
    /** int32_t: how many of a GPU's SMs to plan for. Default 0: all. Ignored on the CPU. */
    WEFTLT_MATMUL_DESC_SM_COUNT_TARGET = 15,
    /** const void*, these four, in the handle's memory; NULL is 1. Z = alpha * scaleA * scaleB *
     * op(A) * op(B) + beta * scaleC * C, and D = scaleD * epilogue(Z). C's and D's are one float.
     */
    WEFTLT_MATMUL_DESC_A_SCALE_POINTER = 17, WEFTLT_MATMUL_DESC_B_SCALE_POINTER = 18,
    WEFTLT_MATMUL_DESC_C_SCALE_POINTER = 19, WEFTLT_MATMUL_DESC_D_SCALE_POINTER = 20,
    /** float*, in the handle's memory: receives the largest magnitude of D before scaleD. */
    WEFTLT_MATMUL_DESC_AMAX_D_POINTER = 21,
    /** int32_t, these four: a weftLtMatmulMatrixScale_t. Default SCALAR, C's and D's only one. */
    WEFTLT_MATMUL_DESC_A_SCALE_MODE = 31, WEFTLT_MATMUL_DESC_B_SCALE_MODE = 32,
    WEFTLT_MATMUL_DESC_C_SCALE_MODE = 33, WEFTLT_MATMUL_DESC_D_SCALE_MODE = 34,
    /** int8_t: 1 lets Hopper keep FP8 sums in its tensor cores, with fewer bits, over all of K. */
    WEFTLT_MATMUL_DESC_FAST_ACCUM = 25,
    /** int32_t: the weftLtDataType_t of the bias. Default -1: D's type. With an int8 D that is f32;
     * with an FP8 D, f16 if Cdesc has that type, and else bf16. With FP8 A and B and an f32 D it
     * must be set. */
    WEFTLT_MATMUL_DESC_BIAS_DATA_TYPE = 26,
    WEFTLT_MATMUL_DESC_EPILOGUE_ACT_ARG0_EXT = 102, /**< float: clamp's lower bound. Default 0. */
    /** float: clamp's upper bound. Default infinity. */
    WEFTLT_MATMUL_DESC_EPILOGUE_ACT_ARG1_EXT = 103,
    WEFTLT_MATMUL_DESC_GATE_LAYOUT = 1000, /**< int32_t: a weftLtGateLayout_t. Default GATE_UP. */
    /** int32_t: 1 makes the bits of a column of D independent of N and of the column's position,
     * at some cost in speed for large N. Default 0. */
    WEFTLT_MATMUL_DESC_BATCH_INVARIANT = 1001,
    /** weftLtExpr_t: if not NULL, D is its value, and EPILOGUE must be DEFAULT or BIAS. It is not
     * copied, and nor are its operands: they must last until the last call has returned. */
    WEFTLT_MATMUL_DESC_EPILOGUE_EXPR = 1002,
    WEFTLT_MATMUL_DESC_EPILOGUE_OPERANDS = 1003,      /**< const weftLtTensor_t*: a host array. */
    WEFTLT_MATMUL_DESC_EPILOGUE_OPERAND_COUNT = 1004, /**< int32_t: its length. */
    /** weftLtScales_t, these two. They include the operand's SCALE_POINTER and SCALE_MODE. */
    WEFTLT_MATMUL_DESC_A_SCALES = 1005, WEFTLT_MATMUL_DESC_B_SCALES = 1006,
    WEFTLT_MATMUL_DESC_GROUP_MODE = 1007,   /**< int32_t: a weftLtGroupMode_t. Default NONE. */
    WEFTLT_MATMUL_DESC_GROUP_POINTER = 1008 /**< const int32_t*: one value for each expert. */
} weftLtMatmulDescAttributes_t;

/** Scalar operations. NaN passes through all of them. A gated one takes the gate first. */
typedef WEFTLT_ENUM{
    WEFTLT_ELEMENTWISE_IDENTITY = 1, /**< x: a copy, or a cast. */
    WEFTLT_ELEMENTWISE_SQRT = 2, WEFTLT_ELEMENTWISE_SQUARE = 3, WEFTLT_ELEMENTWISE_RELU = 4,
    WEFTLT_ELEMENTWISE_GELU = 5, /**< The tanh form. */
    WEFTLT_ELEMENTWISE_GELU_ERF = 6, WEFTLT_ELEMENTWISE_SILU = 7, WEFTLT_ELEMENTWISE_SIGMOID = 8,
    WEFTLT_ELEMENTWISE_ADD = 9, WEFTLT_ELEMENTWISE_SUB = 10, WEFTLT_ELEMENTWISE_MUL = 11,
    WEFTLT_ELEMENTWISE_DIV = 12, WEFTLT_ELEMENTWISE_MIN = 13, WEFTLT_ELEMENTWISE_MAX = 14,
    WEFTLT_ELEMENTWISE_CLAMP = 15,  /**< Of (x, lower, upper). */
    WEFTLT_ELEMENTWISE_SWIGLU = 16, /**< silu(gate) * up. */
    WEFTLT_ELEMENTWISE_GEGLU = 17, WEFTLT_ELEMENTWISE_GEGLU_ERF = 18, WEFTLT_ELEMENTWISE_REGLU = 19,
    /** gpt-oss's: g * sigmoid(1.702 g) * (u + 1), with g = min(gate, 7) and u = clamp(up, -7, 7).
     */
    WEFTLT_ELEMENTWISE_SWIGLU_CLAMPED = 20} weftLtElementwiseOp_t;

/** What a matmul offers to an expression. */
typedef WEFTLT_ENUM{
    WEFTLT_MATMUL_VALUE_ACCUMULATOR = 0, /**< Z: with alpha, beta and any bias, and not rounded. */
    /** Z's halves, by WEFTLT_MATMUL_DESC_GATE_LAYOUT. With either, D has M / 2 rows. */
    WEFTLT_MATMUL_VALUE_GATE = 1, WEFTLT_MATMUL_VALUE_UP = 2,
    WEFTLT_MATMUL_VALUE_C = 3 /**< C, unscaled, and read even if beta is 0. It has D's sizes, so
                                 with a gate beta must be 0. */
} weftLtMatmulValue_t;

/** Attributes of a transform descriptor. All are int32_t. */
typedef WEFTLT_ENUM{
    WEFTLT_MATRIX_TRANSFORM_DESC_SCALE_TYPE = 0,   /**< The weftLtDataType_t of alpha and beta. */
    WEFTLT_MATRIX_TRANSFORM_DESC_POINTER_MODE = 1, /**< HOST, the default, or DEVICE. */
    WEFTLT_MATRIX_TRANSFORM_DESC_TRANSA = 2,       /**< A weftLtOperation_t. Default N. */
    WEFTLT_MATRIX_TRANSFORM_DESC_TRANSB = 3} weftLtMatrixTransformDescAttributes_t;

/** How the heuristic searches. */
typedef WEFTLT_ENUM{WEFTLT_SEARCH_BEST_FIT = 0} weftLtMatmulSearch_t;

/** Attributes of a preference, each with the type of its value. */
typedef WEFTLT_ENUM{
    WEFTLT_MATMUL_PREF_SEARCH_MODE = 0, /**< uint32_t: a weftLtMatmulSearch_t. */
    /** uint64_t: the largest workspace that an algo may ask for. Default 0. */
    WEFTLT_MATMUL_PREF_MAX_WORKSPACE_BYTES = 1,
    WEFTLT_MATMUL_PREF_REDUCTION_SCHEME_MASK = 3, /**< uint32_t: stored, and has no effect. */
    /** uint32_t, these four: the alignment in bytes that the pointer will have. Default 256. */
    WEFTLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES = 5, WEFTLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES = 6,
    WEFTLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES = 7, WEFTLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES = 8,
    WEFTLT_MATMUL_PREF_MAX_WAVES_COUNT = 9, /**< float: stored, and has no effect. */
    WEFTLT_MATMUL_PREF_IMPL_MASK = 12       /**< uint64_t: stored, and has no effect. */
} weftLtMatmulPreferenceAttributes_t;

/** Attributes of an algo. */
typedef WEFTLT_ENUM{
    WEFTLT_ALGO_CONFIG_ID = 0 /**< int32_t: the kernel's id, the same in every release. */
} weftLtMatmulAlgoConfigAttributes_t;

/** The properties of weftLtGetProperty. */
typedef WEFTLT_ENUM{WEFTLT_MAJOR_VERSION = 0, WEFTLT_MINOR_VERSION = 1,
                    WEFTLT_PATCH_LEVEL = 2} weftLtLibraryPropertyType_t;

/** A device and its settings. Any number of threads may share one. */
typedef struct weftLtContext* weftLtHandle_t;

/** The same type as cudaStream_t. NULL on a CPU handle. */
typedef struct CUstream_st* weftLtStream_t;

/** Storage for a matrix layout: its type, sizes, order and batch. */
typedef struct {
  uint64_t data[8];
} weftLtMatrixLayoutOpaque_t;
typedef weftLtMatrixLayoutOpaque_t* weftLtMatrixLayout_t;

/** Storage for a matmul descriptor: its precision, transposes and epilogue. */
typedef struct {
  uint64_t data[64];
} weftLtMatmulDescOpaque_t;
typedef weftLtMatmulDescOpaque_t* weftLtMatmulDesc_t;

/** Storage for a preference: what the heuristic may assume. */
typedef struct {
  uint64_t data[8];
} weftLtMatmulPreferenceOpaque_t;
typedef weftLtMatmulPreferenceOpaque_t* weftLtMatmulPreference_t;

/** Storage for a transform descriptor. */
typedef struct {
  uint64_t data[8];
} weftLtMatrixTransformDescOpaque_t;
typedef weftLtMatrixTransformDescOpaque_t* weftLtMatrixTransformDesc_t;

/** A choice of kernel. It holds no pointers, so it may be copied and saved. */
typedef struct {
  uint64_t data[8];
} weftLtMatmulAlgo_t;

/** A matmul that is ready to run many times. */
typedef struct weftLtMatmulPlan* weftLtMatmulPlan_t;

/** One answer of the heuristic. */
typedef struct {
  weftLtMatmulAlgo_t algo;
  size_t workspaceSize; /**< Bytes of workspace with which the algo runs best. */
  weftLtStatus_t state; /**< WEFTLT_STATUS_SUCCESS if the other fields are valid. */
  float wavesCount;     /**< Always 1. */
  int reserved[4];
} weftLtMatmulHeuristicResult_t;

/** One share of a call's work. */
typedef void (*weftLtTask_t)(void* taskData, int index);

/** A caller's parallel-for. It must call task(taskData, i) once for each i in [0, count), on any
 * threads and in any order, and return when all are done. Tasks never wait for each other. */
typedef void (*weftLtParallelFor_t)(void* userData, int count, weftLtTask_t task, void* taskData);

/** Receives one log line. It may be called from any thread that calls the library. */
typedef void (*weftLtLoggerCallback_t)(int logLevel, const char* functionName, const char* message);

#undef WEFTLT_ENUM

#endif /* WEFTLT_WEFTLT_TYPES_H */
