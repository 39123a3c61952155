#include "common/gemm_spec.h"

namespace weftlt::client {
namespace {

using reference::Activation;
using reference::Shape;

Shape shapeOf(const Storage& storage, std::int64_t rows, std::int64_t cols, std::int32_t batches) {
  const std::int64_t ld = storage.ld.value_or(storage.order == WEFTLT_ORDER_ROW ? cols : rows);
  Shape shape{storage.type, rows, cols, ld, storage.order};
  std::size_t bytes = 0;
  check(weftLtMatrixLayoutGetSize(Layout(shape), &bytes));  // refuses sizes that would overflow
  shape.batches = batches;
  shape.batchStride = storage.batchStride.value_or(shape.matrixElements());
  return shape;
}

weftLtEpilogue_t epilogueOf(Activation activation, bool bias) {
  const auto pick = [bias](weftLtEpilogue_t without, weftLtEpilogue_t with) {
    return bias ? with : without;
  };
  switch (activation) {
    case Activation::relu: return pick(WEFTLT_EPILOGUE_RELU, WEFTLT_EPILOGUE_RELU_BIAS);
    case Activation::gelu: return pick(WEFTLT_EPILOGUE_GELU, WEFTLT_EPILOGUE_GELU_BIAS);
    case Activation::swish: return pick(WEFTLT_EPILOGUE_SWISH_EXT, WEFTLT_EPILOGUE_SWISH_BIAS_EXT);
    case Activation::clamp: return pick(WEFTLT_EPILOGUE_CLAMP_EXT, WEFTLT_EPILOGUE_CLAMP_BIAS_EXT);
    case Activation::swiglu: return pick(WEFTLT_EPILOGUE_SWIGLU, WEFTLT_EPILOGUE_SWIGLU_BIAS);
    case Activation::geglu: return pick(WEFTLT_EPILOGUE_GEGLU, WEFTLT_EPILOGUE_GEGLU_BIAS);
    case Activation::reglu: return pick(WEFTLT_EPILOGUE_REGLU, WEFTLT_EPILOGUE_REGLU_BIAS);
    default: return pick(WEFTLT_EPILOGUE_DEFAULT, WEFTLT_EPILOGUE_BIAS);
  }
}

double bytesOf(const Shape& shape) {
  return static_cast<double>(shape.rows * shape.cols * reference::sizeOf(shape.type)) *
         (shape.batchStride == 0 ? 1 : shape.batches);
}

}  // namespace

GemmSpec GemmSpec::linear(weftLtDataType_t type, std::int64_t m, std::int64_t n, std::int64_t k) {
  GemmSpec spec;
  spec.m = m;
  spec.n = n;
  spec.k = k;
  spec.a.type = spec.b.type = spec.c.type = spec.d.type = type;
  spec.a.swizzle = true;
  if (type == WEFTLT_R_64F) {
    spec.computeType = WEFTLT_COMPUTE_64F;
    spec.scaleType = WEFTLT_R_64F;
  }
  return spec;
}

Shape GemmSpec::shapeA() const { return shapeOf(a, transA ? k : m, transA ? m : k, batches); }
Shape GemmSpec::shapeB() const { return shapeOf(b, transB ? n : k, transB ? k : n, batches); }
Shape GemmSpec::shapeC() const { return cIsD ? shapeD() : shapeOf(c, m, n, batches); }
Shape GemmSpec::shapeD() const { return shapeOf(d, gated() ? m / 2 : m, n, batches); }

Shape GemmSpec::shapeBias() const {
  return {biasType.value_or(d.type), m, 1, m, WEFTLT_ORDER_COL, batches, biasBatchStride};
}

MatmulDesc GemmSpec::describe() const {
  MatmulDesc desc(computeType, scaleType);
  desc.set(WEFTLT_MATMUL_DESC_TRANSA, transA ? WEFTLT_OP_T : WEFTLT_OP_N);
  desc.set(WEFTLT_MATMUL_DESC_TRANSB, transB ? WEFTLT_OP_T : WEFTLT_OP_N);
  desc.set(WEFTLT_MATMUL_DESC_EPILOGUE, epilogueOf(tree ? Activation::none : activation, bias));
  desc.set(WEFTLT_MATMUL_DESC_EPILOGUE_ACT_ARG0_EXT, clampLower);
  desc.set(WEFTLT_MATMUL_DESC_EPILOGUE_ACT_ARG1_EXT, clampUpper);
  desc.set(WEFTLT_MATMUL_DESC_GATE_LAYOUT, gateLayout);
  desc.set(WEFTLT_MATMUL_DESC_BIAS_BATCH_STRIDE, biasBatchStride);
  desc.set(WEFTLT_MATMUL_DESC_BATCH_INVARIANT, std::int32_t{batchInvariant ? 1 : 0});
  if (alphaVector) {
    desc.set(WEFTLT_MATMUL_DESC_POINTER_MODE,
             beta == 0 ? WEFTLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_ZERO
                       : WEFTLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST);
    desc.set(WEFTLT_MATMUL_DESC_ALPHA_VECTOR_BATCH_STRIDE, m);
  }
  if (biasType) desc.set(WEFTLT_MATMUL_DESC_BIAS_DATA_TYPE, *biasType);
  return desc;
}

double GemmSpec::flops() const {
  return 2.0 * static_cast<double>(m * n) * static_cast<double>(k) * batches;
}

double GemmSpec::bytes() const {
  return bytesOf(shapeA()) + bytesOf(shapeB()) + bytesOf(shapeD()) +
         (beta != 0 ? bytesOf(shapeC()) : 0);
}

}  // namespace weftlt::client
