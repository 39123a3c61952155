// One problem of hipblaslt_ext, as a call of the C API.
#pragma once

#include <array>
#include <cstring>
#include <memory>
#include <new>
#include <vector>

#include "weftlt-ext-values.hpp"

namespace weftlt::hip {

using hipblaslt_ext::GemmEpilogue;
using hipblaslt_ext::GemmInputs;
using hipblaslt_ext::GemmPreference;
using hipblaslt_ext::GemmProblemType;
using hipblaslt_ext::UserArguments;

struct Shape {
  int64_t m, n, k, batches;
  /// Of A, B, C and D.
  std::array<int64_t, 4> lds, strides;
};

inline Shape denseShape(const GemmProblemType& type, int64_t m, int64_t n, int64_t k,
                        int64_t batches) {
  // It may wrap, for sizes that the library then refuses.
  const auto product = [](uint64_t x, uint64_t y) { return static_cast<int64_t>(x * y); };
  // A swizzled matrix is padded to 16 lines of 64 bytes.
  const auto size = [&](hipblasLtOrder_t order, uint64_t lines) {
    if (order < HIPBLASLT_ORDER_COL16_4R16 || order > HIPBLASLT_ORDER_COL16_4R2)
      return product(lines, k);
    const uint64_t tile = 64 >> (order - HIPBLASLT_ORDER_COL16_4R16);
    return product((lines + 15) / 16 * 16, (k + tile - 1) / tile * tile);
  };
  return {m,
          n,
          k,
          batches,
          {type.op_a == HIPBLAS_OP_N ? m : k, type.op_b == HIPBLAS_OP_N ? k : n, m, m},
          {size(type.order_a, m), size(type.order_b, n), product(m, n), product(m, n)}};
}

/// A NULL descriptor becomes one that the library refuses.
inline weftLtHipblasCall_t callOf(hipblasLtMatmulDesc_t desc, hipblasLtMatrixLayout_t a,
                                  hipblasLtMatrixLayout_t b, hipblasLtMatrixLayout_t c,
                                  hipblasLtMatrixLayout_t d) {
  weftLtHipblasCall_t call{};
  if (desc != nullptr) call.desc = *desc;
  if (a != nullptr) call.Adesc = *a;
  if (b != nullptr) call.Bdesc = *b;
  if (d != nullptr) call.Cdesc = call.Ddesc = *d;
  if (c != nullptr) call.Cdesc = *c;
  return call;
}

/// What is set here is judged when the call is checked or run.
class Problem {
 public:
  /// As in hipBLASLt, an alpha and a beta on the host are copied now.
  Problem(const weftLtHipblasCall_t& descriptors, const void* alpha, const void* a, const void* b,
          const void* beta, const void* c, void* d)
      : call_(descriptors) {
    point(alpha, a, b, beta, c, d);
  }

  Problem(const GemmProblemType& type, const Shape& shape, const GemmEpilogue& epilogue,
          const GemmInputs& inputs) {
    hipblasLtMatmulDesc_t desc = nullptr;
    if (hipblasLtMatmulDescCreate(&desc, type.type_compute, scaleTypeOf(type.type_compute)) !=
        HIPBLAS_STATUS_SUCCESS)
      throw std::bad_alloc();
    call_.desc = *desc;
    hipblasLtMatmulDescDestroy(desc);
    set(HIPBLASLT_MATMUL_DESC_TRANSA, type.op_a);
    set(HIPBLASLT_MATMUL_DESC_TRANSB, type.op_b);
    set(HIPBLASLT_MATMUL_DESC_A_INT4_ENCODING_EXT, type.int4_encoding_a);
    set(HIPBLASLT_MATMUL_DESC_EPILOGUE, epilogue.mode);
    set(HIPBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, epilogue.bias_data_type);
    set(HIPBLASLT_MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE, epilogue.aux_data_type);
    set(HIPBLASLT_MATMUL_DESC_A_SCALE_MODE, epilogue.scaling_a_type);
    set(HIPBLASLT_MATMUL_DESC_B_SCALE_MODE, epilogue.scaling_b_type);
    set(HIPBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_POINTER, inputs.scaleAux);
    set(HIPBLASLT_MATMUL_DESC_AMAX_D_POINTER, inputs.amaxD);
    call_.Adesc = layoutOf(type.type_a, type.order_a);
    call_.Bdesc = layoutOf(type.type_b, type.order_b);
    call_.Cdesc = layoutOf(type.type_c, HIPBLASLT_ORDER_COL);
    call_.Ddesc = layoutOf(type.type_d, HIPBLASLT_ORDER_COL);
    resize(shape);
    bind(epilogue, inputs);
  }

  /// It points into this object.
  weftLtHipblasCall_t call() const {
    weftLtHipblasCall_t call = call_;
    if (ownsAlpha_) call.alpha = alpha_.data();
    if (ownsBeta_) call.beta = beta_.data();
    return call;
  }

  GemmProblemType type() const {
    const auto typeOf = [](auto layout) {
      return get<hipDataType>(layout, HIPBLASLT_MATRIX_LAYOUT_TYPE);
    };
    GemmProblemType type(get<hipblasOperation_t>(HIPBLASLT_MATMUL_DESC_TRANSA),
                         get<hipblasOperation_t>(HIPBLASLT_MATMUL_DESC_TRANSB), typeOf(call_.Adesc),
                         typeOf(call_.Bdesc), typeOf(call_.Cdesc), typeOf(call_.Ddesc),
                         get<hipblasComputeType_t>(WEFTLT_HIPBLAS_DESC_COMPUTE_TYPE));
    type.order_a = get<hipblasLtOrder_t>(call_.Adesc, HIPBLASLT_MATRIX_LAYOUT_ORDER);
    type.order_b = get<hipblasLtOrder_t>(call_.Bdesc, HIPBLASLT_MATRIX_LAYOUT_ORDER);
    type.int4_encoding_a = get<hipblasLtInt4Encoding_t>(HIPBLASLT_MATMUL_DESC_A_INT4_ENCODING_EXT);
    return type;
  }

  hipblasStatus_t rank(hipblasLtHandle_t handle, int requested, const GemmPreference& wishes,
                       std::vector<hipblasLtMatmulHeuristicResult_t>& results) {
    // Programs ask for as many as there might be.
    results.resize(std::min(std::max(requested, 1), kMostAlgos));
    hipblasLtMatmulPreference_t preference = nullptr;
    if (hipblasLtMatmulPreferenceCreate(&preference) != HIPBLAS_STATUS_SUCCESS)
      throw std::bad_alloc();
    const uint64_t bytes = wishes.workspaceBytes;
    hipblasLtMatmulPreferenceSetAttribute(preference, HIPBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                          &bytes, sizeof bytes);
    int count = 0;
    const hipblasStatus_t status = hipblasLtMatmulAlgoGetHeuristic(
        handle, &call_.desc, &call_.Adesc, &call_.Bdesc, &call_.Cdesc, &call_.Ddesc, preference,
        std::min(requested, kMostAlgos), results.data(), &count);
    hipblasLtMatmulPreferenceDestroy(preference);
    results.resize(count);
    return status;
  }

  /// Returns whether the sizes and strides fit.
  bool describe(UserArguments& out) const {
    bool fits = true;
    const auto narrow = [&](int64_t value) {
      fits = fits && value >= 0 && value <= UINT32_MAX;
      return static_cast<uint32_t>(value);
    };
    const auto number = [&](const auto& layout, hipblasLtMatrixLayoutAttribute_t attribute) {
      return narrow(get<int64_t>(layout, attribute));
    };
    const auto ld = [&](const auto& layout) { return number(layout, HIPBLASLT_MATRIX_LAYOUT_LD); };
    const auto stride = [&](const auto& layout) {
      return number(layout, HIPBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
    };
    const bool vector = get<int32_t>(HIPBLASLT_MATMUL_DESC_POINTER_MODE) == kVectorAlpha;
    out = {number(call_.Ddesc, HIPBLASLT_MATRIX_LAYOUT_ROWS),
           number(call_.Ddesc, HIPBLASLT_MATRIX_LAYOUT_COLS),
           narrow(get<int32_t>(call_.Ddesc, HIPBLASLT_MATRIX_LAYOUT_BATCH_COUNT)),
           number(call_.Adesc, transposes(HIPBLASLT_MATMUL_DESC_TRANSA)
                                   ? HIPBLASLT_MATRIX_LAYOUT_ROWS
                                   : HIPBLASLT_MATRIX_LAYOUT_COLS),
           call_.D,
           const_cast<void*>(call_.C),
           const_cast<void*>(call_.A),
           const_cast<void*>(call_.B),
           ld(call_.Ddesc),
           stride(call_.Ddesc),
           ld(call_.Cdesc),
           stride(call_.Cdesc),
           ld(call_.Adesc),
           stride(call_.Adesc),
           ld(call_.Bdesc),
           stride(call_.Bdesc),
           {},
           {},
           get<void*>(HIPBLASLT_MATMUL_DESC_A_SCALE_POINTER),
           get<void*>(HIPBLASLT_MATMUL_DESC_B_SCALE_POINTER),
           get<void*>(HIPBLASLT_MATMUL_DESC_C_SCALE_POINTER),
           get<void*>(HIPBLASLT_MATMUL_DESC_D_SCALE_POINTER),
           vector ? const_cast<void*>(call_.alpha) : nullptr,
           get<void*>(HIPBLASLT_MATMUL_DESC_BIAS_POINTER),
           get<int>(HIPBLASLT_MATMUL_DESC_BIAS_DATA_TYPE),
           0,
           get<void*>(HIPBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER),
           narrow(get<int64_t>(HIPBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD)),
           narrow(get<int64_t>(HIPBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE)),
           get<float>(HIPBLASLT_MATMUL_DESC_EPILOGUE_ACT_ARG0_EXT),
           get<float>(HIPBLASLT_MATMUL_DESC_EPILOGUE_ACT_ARG1_EXT),
           get<int>(HIPBLASLT_MATMUL_DESC_EPILOGUE)};
    std::memcpy(out.alpha, (vector ? one() : alpha_).data(), sizeof alpha_);
    std::memcpy(out.beta, beta_.data(), sizeof beta_);
    return fits && ownsBeta_;
  }

  /// AMD's kernels number the bias's type and the activation in a way of their own. So it returns
  /// false if those are not what describe() gave, or if they would multiply a vector by an alpha.
  bool change(const UserArguments& in) {
    if (in.biasType != get<int>(HIPBLASLT_MATMUL_DESC_BIAS_DATA_TYPE) ||
        in.activationType != get<int>(HIPBLASLT_MATMUL_DESC_EPILOGUE))
      return false;
    if (in.scaleAlphaVec != nullptr && std::memcmp(in.alpha, one().data(), scalarBytes()) != 0)
      return false;
    resize({in.m,
            in.n,
            in.k,
            in.batch,
            {in.strideA1, in.strideB1, in.strideC1, in.strideD1},
            {in.strideA2, in.strideB2, in.strideC2, in.strideD2}});
    GemmEpilogue epilogue;
    epilogue.act0 = in.act0;
    epilogue.act1 = in.act1;
    bind(epilogue, {in.a, in.b, in.c, in.d, in.alpha, in.beta, in.bias, in.scaleA, in.scaleB,
                    in.scaleC, in.scaleD, nullptr, in.scaleAlphaVec, in.e, nullptr});
    set(HIPBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, int64_t{in.strideE1});
    set(HIPBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE, int64_t{in.strideE2});
    return true;
  }

  static constexpr int kMostAlgos = 256;

 private:
  static constexpr int32_t kVectorAlpha = HIPBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST;

  static hipDataType scaleTypeOf(hipblasComputeType_t type) {
    if (type == HIPBLAS_COMPUTE_16F || type == HIPBLAS_COMPUTE_16F_PEDANTIC) return HIP_R_16F;
    if (type == HIPBLAS_COMPUTE_64F || type == HIPBLAS_COMPUTE_64F_PEDANTIC) return HIP_R_64F;
    return type == HIPBLAS_COMPUTE_32I || type == HIPBLAS_COMPUTE_32I_PEDANTIC ? HIP_R_32I
                                                                               : HIP_R_32F;
  }

  static hipblasLtMatrixLayoutOpaque_t layoutOf(hipDataType type, hipblasLtOrder_t order) {
    hipblasLtMatrixLayout_t made = nullptr;
    if (hipblasLtMatrixLayoutCreate(&made, type, 0, 0, 0) != HIPBLAS_STATUS_SUCCESS)
      throw std::bad_alloc();
    hipblasLtMatrixLayoutOpaque_t layout = *made;
    hipblasLtMatrixLayoutDestroy(made);
    set(layout, HIPBLASLT_MATRIX_LAYOUT_ORDER, order);
    return layout;
  }

  template <class T>
  static void set(hipblasLtMatrixLayoutOpaque_t& layout, hipblasLtMatrixLayoutAttribute_t attribute,
                  T value) {
    hipblasLtMatrixLayoutSetAttribute(&layout, attribute, &value, sizeof value);
  }

  template <class T>
  static T get(hipblasLtMatrixLayoutOpaque_t layout, hipblasLtMatrixLayoutAttribute_t attribute) {
    T value{};
    hipblasLtMatrixLayoutGetAttribute(&layout, attribute, &value, sizeof value, nullptr);
    return value;
  }

  template <class T>
  void set(hipblasLtMatmulDescAttributes_t attribute, T value) {
    hipblasLtMatmulDescSetAttribute(&call_.desc, attribute, &value, sizeof value);
  }

  template <class T>
  T get(hipblasLtMatmulDescAttributes_t attribute) const {
    T value{};  // NOLINT(bugprone-invalid-enum-default-initialization): it is set next
    hipblasLtMatmulDescGetAttribute(const_cast<hipblasLtMatmulDesc_t>(&call_.desc), attribute,
                                    &value, sizeof value, nullptr);
    return value;
  }

  bool transposes(hipblasLtMatmulDescAttributes_t operand) const {
    return get<int32_t>(operand) != HIPBLAS_OP_N;
  }

  size_t scalarBytes() const {
    const auto type = get<hipDataType>(WEFTLT_HIPBLAS_DESC_SCALE_TYPE);
    return type == HIP_R_64F ? 8 : type == HIP_R_16F || type == HIP_R_16BF ? 2 : 4;
  }

  /// The bits of 1 in the scale type.
  std::array<uint64_t, 1> one() const {
    switch (get<hipDataType>(WEFTLT_HIPBLAS_DESC_SCALE_TYPE)) {
      case HIP_R_64F: return {0x3FF0000000000000};
      case HIP_R_32F: return {0x3F800000};
      case HIP_R_16BF: return {0x3F80};
      case HIP_R_16F: return {0x3C00};
      default: return {1};
    }
  }

  void resize(const Shape& shape) {
    size_t index = 0;
    const auto size = [&](hipblasLtMatrixLayoutOpaque_t& layout, int64_t rows, int64_t cols,
                          bool transposed) {
      set(layout, HIPBLASLT_MATRIX_LAYOUT_ROWS, transposed ? cols : rows);
      set(layout, HIPBLASLT_MATRIX_LAYOUT_COLS, transposed ? rows : cols);
      set(layout, HIPBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
          shape.batches >= 0 && shape.batches <= INT32_MAX ? shape.batches : -1);
      set(layout, HIPBLASLT_MATRIX_LAYOUT_LD, shape.lds[index]);
      set(layout, HIPBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, shape.strides[index++]);
    };
    size(call_.Adesc, shape.m, shape.k, transposes(HIPBLASLT_MATMUL_DESC_TRANSA));
    size(call_.Bdesc, shape.k, shape.n, transposes(HIPBLASLT_MATMUL_DESC_TRANSB));
    size(call_.Cdesc, shape.m, shape.n, false);
    size(call_.Ddesc, shape.m, shape.n, false);
  }

  /// Sets what UserArguments can change, but for the sizes.
  void bind(const GemmEpilogue& epilogue, const GemmInputs& inputs) {
    set(HIPBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, int64_t{epilogue.aux_ld});
    set(HIPBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE, int64_t{epilogue.aux_stride});
    set(HIPBLASLT_MATMUL_DESC_EPILOGUE_ACT_ARG0_EXT, epilogue.act0);
    set(HIPBLASLT_MATMUL_DESC_EPILOGUE_ACT_ARG1_EXT, epilogue.act1);
    set(HIPBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, inputs.aux);
    set(HIPBLASLT_MATMUL_DESC_BIAS_POINTER, inputs.bias);
    set(HIPBLASLT_MATMUL_DESC_A_SCALE_POINTER, inputs.scaleA);
    set(HIPBLASLT_MATMUL_DESC_B_SCALE_POINTER, inputs.scaleB);
    set(HIPBLASLT_MATMUL_DESC_C_SCALE_POINTER, inputs.scaleC);
    set(HIPBLASLT_MATMUL_DESC_D_SCALE_POINTER, inputs.scaleD);
    const bool vector = inputs.scaleAlphaVec != nullptr;
    set(HIPBLASLT_MATMUL_DESC_POINTER_MODE,
        vector ? kVectorAlpha : int32_t{HIPBLASLT_POINTER_MODE_HOST});
    point(vector ? inputs.scaleAlphaVec : inputs.alpha, inputs.a, inputs.b, inputs.beta, inputs.c,
          const_cast<void*>(inputs.d));
  }

  void point(const void* alpha, const void* a, const void* b, const void* beta, const void* c,
             void* d) {
    call_ = {call_.desc, call_.Adesc, call_.Bdesc, call_.Cdesc, call_.Ddesc, alpha, a, b, beta, c,
             d};
    const auto mode = get<int32_t>(HIPBLASLT_MATMUL_DESC_POINTER_MODE);
    const size_t bytes = scalarBytes();
    ownsAlpha_ = alpha != nullptr && mode == HIPBLASLT_POINTER_MODE_HOST;
    ownsBeta_ = beta != nullptr && mode != HIPBLASLT_POINTER_MODE_DEVICE;
    if (ownsAlpha_) std::memcpy(alpha_.data(), alpha, bytes);
    if (ownsBeta_) std::memcpy(beta_.data(), beta, bytes);
  }

  weftLtHipblasCall_t call_{};
  std::array<uint64_t, 1> alpha_{}, beta_{};
  bool ownsAlpha_ = false, ownsBeta_ = false;
};

}  // namespace weftlt::hip
