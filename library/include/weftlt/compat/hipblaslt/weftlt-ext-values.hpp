// The plain values of hipblaslt_ext. They have both the fields of releases before 1.0 and the
// accessors that came after.
#pragma once

#include "hipblaslt.h"

// A field with hipBLASLt's name, and its two accessors.
#define WEFTLT_PROPERTY(Type, field, Name, initial) \
  Type field = initial;                             \
  void set##Name(Type value) { (field) = value; }   \
  Type get##Name() const { return field; }

namespace hipblaslt_ext {

enum class GemmType { HIPBLASLT_GEMM = 1, HIPBLASLT_GROUPED_GEMM = 2 };

struct GemmPreference {
  WEFTLT_PROPERTY(size_t, workspaceBytes, MaxWorkspaceBytes, 0)
  /// It tunes AMD's kernels, and has no effect.
  WEFTLT_PROPERTY(hipblasLtStreamKTileSchedulingMode_t, streamK, StreamKTileSchedulingMode, {})
};

/// These tune AMD's kernels, and have no effect.
struct GemmTuning {
  WEFTLT_PROPERTY(uint16_t, splitK, SplitK, 0)
  WEFTLT_PROPERTY(int16_t, wgm, Wgm, 0)
};

struct GemmProblemType {
  GemmProblemType() = default;
  GemmProblemType(hipblasOperation_t opA, hipblasOperation_t opB, hipDataType typeA,
                  hipDataType typeB, hipDataType typeC, hipDataType typeD,
                  hipblasComputeType_t typeCompute)
      : op_a(opA),
        op_b(opB),
        type_a(typeA),
        type_b(typeB),
        type_c(typeC),
        type_d(typeD),
        type_compute(typeCompute) {}

  WEFTLT_PROPERTY(hipblasOperation_t, op_a, OpA, HIPBLAS_OP_N)
  WEFTLT_PROPERTY(hipblasOperation_t, op_b, OpB, HIPBLAS_OP_N)
  WEFTLT_PROPERTY(hipDataType, type_a, TypeA, HIPBLASLT_DATATYPE_INVALID)
  WEFTLT_PROPERTY(hipDataType, type_b, TypeB, HIPBLASLT_DATATYPE_INVALID)
  WEFTLT_PROPERTY(hipDataType, type_c, TypeC, HIPBLASLT_DATATYPE_INVALID)
  WEFTLT_PROPERTY(hipDataType, type_d, TypeD, HIPBLASLT_DATATYPE_INVALID)
  WEFTLT_PROPERTY(hipblasComputeType_t, type_compute, TypeCompute, HIPBLAS_COMPUTE_32F)
  WEFTLT_PROPERTY(hipblasLtOrder_t, order_a, OrderA, HIPBLASLT_ORDER_COL)
  WEFTLT_PROPERTY(hipblasLtOrder_t, order_b, OrderB, HIPBLASLT_ORDER_COL)
  WEFTLT_PROPERTY(hipblasLtInt4Encoding_t, int4_encoding_a, Int4EncodingA, {})
};

struct GemmEpilogue {
  WEFTLT_PROPERTY(hipblasLtEpilogue_t, mode, Mode, HIPBLASLT_EPILOGUE_DEFAULT)
  WEFTLT_PROPERTY(hipDataType, bias_data_type, BiasDataType, HIPBLASLT_DATATYPE_INVALID)
  WEFTLT_PROPERTY(int, aux_ld, AuxLeadingDimension, 0)
  WEFTLT_PROPERTY(int, aux_stride, AuxBatchStride, 0)
  WEFTLT_PROPERTY(hipDataType, aux_data_type, AuxDataType, HIPBLASLT_DATATYPE_INVALID)
  WEFTLT_PROPERTY(hipblasLtMatmulMatrixScale_t, scaling_a_type, ScalingAType, {})
  WEFTLT_PROPERTY(hipblasLtMatmulMatrixScale_t, scaling_b_type, ScalingBType, {})
  WEFTLT_PROPERTY(float, act0, Act0, 0)
  WEFTLT_PROPERTY(float, act1, Act1, 0)
};

struct GemmInputs {
  WEFTLT_PROPERTY(const void*, a, A, nullptr)
  WEFTLT_PROPERTY(const void*, b, B, nullptr)
  WEFTLT_PROPERTY(const void*, c, C, nullptr)
  WEFTLT_PROPERTY(const void*, d, D, nullptr)
  WEFTLT_PROPERTY(const void*, alpha, Alpha, nullptr)
  WEFTLT_PROPERTY(const void*, beta, Beta, nullptr)
  WEFTLT_PROPERTY(const void*, bias, Bias, nullptr)
  WEFTLT_PROPERTY(const void*, scaleA, ScaleA, nullptr)
  WEFTLT_PROPERTY(const void*, scaleB, ScaleB, nullptr)
  WEFTLT_PROPERTY(const void*, scaleC, ScaleC, nullptr)
  WEFTLT_PROPERTY(const void*, scaleD, ScaleD, nullptr)
  WEFTLT_PROPERTY(const void*, scaleAux, ScaleAux, nullptr)
  /// It takes alpha's place.
  WEFTLT_PROPERTY(const void*, scaleAlphaVec, ScaleAlphaVec, nullptr)
  WEFTLT_PROPERTY(const void*, aux, Aux, nullptr)
  WEFTLT_PROPERTY(const void*, amaxD, AmaxD, nullptr)
};

#undef WEFTLT_PROPERTY

using GemmPreferenceV2 = GemmPreference;
using GemmTuningV2 = GemmTuning;
using GemmProblemTypeV2 = GemmProblemType;
using GemmEpilogueV2 = GemmEpilogue;
using GemmInputsV2 = GemmInputs;

/// What a program may change in one of a GroupedGemm's problems, from run to run. The first stride
/// of a matrix is its ld, and the second is its batch stride.
struct [[gnu::packed]] UserArguments {
  uint32_t m, n, batch, k;
  void *d, *c, *a, *b;
  uint32_t strideD1, strideD2, strideC1, strideC2, strideA1, strideA2, strideB1, strideB2;
  int8_t alpha[16], beta[16];
  void *scaleA, *scaleB, *scaleC, *scaleD, *scaleAlphaVec, *bias;
  int biasType;
  uint32_t reserved;
  void* e;
  uint32_t strideE1, strideE2;
  float act0, act1;
  int activationType;
};

}  // namespace hipblaslt_ext
