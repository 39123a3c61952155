/* Tensors, expressions, elementwise operations and permutation. Include <weftlt/weftlt.h>.
 *
 * All of these compute in f32, or in f64 if any tensor is f64, and round once. Types may be mixed.
 * A call's main output may be one of its inputs, element for element; any other overlap is refused.
 * A call on an empty tensor succeeds and touches nothing.
 */
#ifndef WEFTLT_WEFTLT_TENSOR_H
#define WEFTLT_WEFTLT_TENSOR_H

#include "weftlt_types.h"

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

#define WEFTLT_MAX_RANK 8           /**< Dimensions of a tensor. */
#define WEFTLT_MAX_EXPR_NODES 64    /**< Nodes of an expression. */
#define WEFTLT_MAX_EXPR_OPERANDS 16 /**< Tensors that an expression reads or writes. */

/* ---- Tensors ---- */

/** Storage for a tensor descriptor: a type, extents and strides. */
typedef struct {
  uint64_t data[24];
} weftLtTensorDescOpaque_t;
typedef weftLtTensorDescOpaque_t* weftLtTensorDesc_t;

/** A tensor and its first element. The library writes through `data` only if it is an output. */
typedef struct {
  weftLtTensorDesc_t desc;
  const void* data;
} weftLtTensor_t;

/** Describes a tensor of rank 0 to WEFTLT_MAX_RANK.
 *
 * Strides count elements, and may be negative, or 0 to repeat an input. If strides is NULL the
 * tensor is packed in `order`: WEFTLT_ORDER_ROW has the last dimension fastest, as in NumPy, and
 * WEFTLT_ORDER_COL the first, as in hipTensor.
 *
 * An input *broadcasts* to an output as in NumPy: their last dimensions are matched, and an extent
 * of 1, or a missing one, is repeated.
 */
weftLtStatus_t weftLtTensorDescCreate(weftLtTensorDesc_t* desc, weftLtDataType_t type, int rank,
                                      const int64_t extents[], const int64_t strides[],
                                      weftLtOrder_t order);
weftLtStatus_t weftLtTensorDescInit(weftLtTensorDesc_t desc, weftLtDataType_t type, int rank,
                                    const int64_t extents[], const int64_t strides[],
                                    weftLtOrder_t order);
weftLtStatus_t weftLtTensorDescDestroy(weftLtTensorDesc_t desc);

/* ---- Elementwise operations ---- */

/** The name of an operation, such as "swiglu". NULL if there is no such operation. */
const char* weftLtGetElementwiseOpName(weftLtElementwiseOp_t op);

/** output = op(inputs[0], inputs[1], ...). The inputs broadcast, and may be views of one tensor. */
weftLtStatus_t weftLtElementwise(weftLtHandle_t handle, weftLtElementwiseOp_t op, int inputCount,
                                 const weftLtTensor_t inputs[], weftLtTensorDesc_t outputDesc,
                                 void* output, weftLtStream_t stream);

/* ---- Expressions ----
 *
 * An expression is built a node at a time, each from earlier ones. Its value is that of the node
 * added last. It names tensors by their index in an array of *operands* that each call supplies, so
 * it holds no pointers, and any number of threads may use a finished one.
 *
 * As a matmul's epilogue (WEFTLT_MATMUL_DESC_EPILOGUE_EXPR) its operands broadcast to D seen as
 * [batch, N, rows]. So [rows] is one value for each row, [N, 1] one for each column, [] a scalar,
 * and [N, rows] another matrix.
 */

typedef struct weftLtExpression* weftLtExpr_t;
typedef int32_t weftLtNode_t;

weftLtStatus_t weftLtExprCreate(weftLtExpr_t* expr);
weftLtStatus_t weftLtExprDestroy(weftLtExpr_t expr);

/** A leaf that reads operands[operand]. */
weftLtStatus_t weftLtExprAddInput(weftLtExpr_t expr, int operand, weftLtNode_t* node);

/** A leaf with a fixed value. */
weftLtStatus_t weftLtExprAddConstant(weftLtExpr_t expr, double value, weftLtNode_t* node);

/** A leaf that a matmul supplies. */
weftLtStatus_t weftLtExprAddMatmulValue(weftLtExpr_t expr, weftLtMatmulValue_t value,
                                        weftLtNode_t* node);

/** op(arguments[0], arguments[1], ...). */
weftLtStatus_t weftLtExprAddOp(weftLtExpr_t expr, weftLtElementwiseOp_t op, int argumentCount,
                               const weftLtNode_t arguments[], weftLtNode_t* node);

/** Stores `source` in operands[operand], which has the output's extents. The new node has the
 * unrounded value of `source`. */
weftLtStatus_t weftLtExprAddStore(weftLtExpr_t expr, weftLtNode_t source, int operand,
                                  weftLtNode_t* node);

/** Sets operands[operand] to the largest magnitude that `source` takes, or NaN if it is ever NaN.
 * That operand is one f32, or one f64 if the call computes in f64. An empty call leaves it as it
 * was. The new node has the value of `source`. */
weftLtStatus_t weftLtExprAddAmax(weftLtExpr_t expr, weftLtNode_t source, int operand,
                                 weftLtNode_t* node);

/** output = expr. The matmul values that were added to it, if any, are the last operands, in the
 * order of weftLtMatmulValue_t. */
weftLtStatus_t weftLtElementwiseExpr(weftLtHandle_t handle, weftLtExpr_t expr, int operandCount,
                                     const weftLtTensor_t operands[], weftLtTensorDesc_t outputDesc,
                                     void* output, weftLtStream_t stream);

/* ---- Permutation ---- */

/** B = opB(alpha * opA(A)), where dimensions with equal labels in modeA and modeB correspond.
 *
 * opA and opB take one argument. alpha is a host value of scaleType. With alpha = 1, two identities
 * and one type, which may then be an 8-bit one, every bit is kept.
 */
weftLtStatus_t weftLtPermute(weftLtHandle_t handle, const void* alpha, weftLtDataType_t scaleType,
                             const void* A, weftLtTensorDesc_t descA, const int32_t modeA[],
                             weftLtElementwiseOp_t opA, void* B, weftLtTensorDesc_t descB,
                             const int32_t modeB[], weftLtElementwiseOp_t opB,
                             weftLtStream_t stream);

/** As weftLtPermute, for elements of any size and alignment, which are copied as they are. The
 * descriptors' types are ignored. */
weftLtStatus_t weftLtPermuteBytes(weftLtHandle_t handle, size_t elementBytes, const void* A,
                                  weftLtTensorDesc_t descA, const int32_t modeA[], void* B,
                                  weftLtTensorDesc_t descB, const int32_t modeB[],
                                  weftLtStream_t stream);

/* ---- Matrix transform ---- */

/** A transform with no transposes. The five functions are as for other descriptors. */
weftLtStatus_t weftLtMatrixTransformDescCreate(weftLtMatrixTransformDesc_t* desc,
                                               weftLtDataType_t scaleType);
weftLtStatus_t weftLtMatrixTransformDescInit(weftLtMatrixTransformDesc_t desc,
                                             weftLtDataType_t scaleType);
weftLtStatus_t weftLtMatrixTransformDescDestroy(weftLtMatrixTransformDesc_t desc);
weftLtStatus_t weftLtMatrixTransformDescSetAttribute(weftLtMatrixTransformDesc_t desc,
                                                     weftLtMatrixTransformDescAttributes_t attr,
                                                     const void* buf, size_t sizeInBytes);
weftLtStatus_t weftLtMatrixTransformDescGetAttribute(weftLtMatrixTransformDesc_t desc,
                                                     weftLtMatrixTransformDescAttributes_t attr,
                                                     void* buf, size_t sizeInBytes,
                                                     size_t* sizeWritten);

/** C = alpha * op(A) + beta * op(B), with each matrix in any order, swizzled ones included.
 *
 * A term whose matrix is NULL, or whose host scalar is 0, is left out and never read. The padding
 * of a swizzled C becomes zero. With alpha = 1 and no B it is weftLtRepack, and only then, unless a
 * swizzled A is transposed, does it take 8-bit types.
 */
weftLtStatus_t weftLtMatrixTransform(weftLtHandle_t handle, weftLtMatrixTransformDesc_t desc,
                                     const void* alpha, const void* A, weftLtMatrixLayout_t Adesc,
                                     const void* beta, const void* B, weftLtMatrixLayout_t Bdesc,
                                     void* C, weftLtMatrixLayout_t Cdesc, weftLtStream_t stream);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif /* WEFTLT_WEFTLT_TENSOR_H */
