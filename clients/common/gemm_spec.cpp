#include "common/gemm_spec.h"

#include <algorithm>
#include <numeric>

namespace weftlt::client {
namespace {

using reference::Activation;
using reference::Shape;

Shape shapeOf(const Storage& storage, std::int64_t rows, std::int64_t cols, std::int32_t batches) {
  const auto* blocks = reference::blockFormatOf(storage.type);
  const std::int64_t step = blocks != nullptr                      ? blocks->length
                            : reference::bitsIn(storage.type) == 4 ? 2
                                                                   : 1;
  const std::int64_t ld = storage.ld.value_or(
      storage.order == WEFTLT_ORDER_ROW ? cols : rows + (step - rows % step) % step);
  const bool lossless = storage.type == WEFTLT_R_16BF_LOSSLESS && storage.swizzle;
  Shape shape{lossless ? WEFTLT_R_16BF : storage.type, rows, cols, ld, storage.order};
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
  const auto* blocks = reference::blockFormatOf(shape.type);
  const double each = blocks != nullptr ? static_cast<double>(blocks->bytes) / blocks->length
                                        : reference::bitsIn(shape.type) / 8.0;
  return static_cast<double>(shape.rows * shape.cols) * each *
         (shape.batchStride == 0 ? 1 : shape.batches);
}

double bytesOf(const std::optional<ScaleFormat>& format, const Shape& shape, bool transposed) {
  if (!format) return 0;
  const reference::ScaleView view = format->viewFor(shape, transposed);
  return static_cast<double>(view.count() *
                             (reference::sizeOf(view.type()) + (format->zeroPoints ? 1 : 0)));
}

std::int32_t tokenBatches(const GemmSpec& spec) {
  return spec.groupsShareTokens() ? 1 : spec.batches;
}

}  // namespace

std::vector<std::int32_t> GemmSpec::groupValues(std::size_t shift) const {
  std::vector<std::int32_t> values(groupCounts.size());
  for (std::size_t i = 0; i < values.size(); ++i)
    values[(i + shift) % values.size()] = groupCounts[i];
  if (groupMode == WEFTLT_GROUP_MODE_END_OFFSETS)
    std::partial_sum(values.begin(), values.end(), values.begin());
  return values;
}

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
Shape GemmSpec::shapeB() const {
  return shapeOf(b, transB ? n : k, transB ? k : n, tokenBatches(*this));
}
Shape GemmSpec::shapeC() const { return cIsD ? shapeD() : shapeOf(c, m, n, tokenBatches(*this)); }
Shape GemmSpec::shapeD() const { return shapeOf(d, gated() ? m / 2 : m, n, tokenBatches(*this)); }
Shape GemmSpec::shapeAux() const { return shapeOf(aux.value_or(d), m, n, tokenBatches(*this)); }

Shape GemmSpec::shapeBias() const {
  weftLtDataType_t usual = d.type;
  if (reference::bitsIn(d.type) == 8)
    usual = d.type == WEFTLT_R_8I           ? WEFTLT_R_32F
            : shapeC().type == WEFTLT_R_16F ? WEFTLT_R_16F
                                            : WEFTLT_R_16BF;
  return {biasType.value_or(usual), m, 1, m, WEFTLT_ORDER_COL, batches, biasBatchStride};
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
  desc.set(WEFTLT_MATMUL_DESC_SM_COUNT_TARGET, smCountTarget);
  desc.set(WEFTLT_MATMUL_DESC_BATCH_INVARIANT, std::int32_t{batchInvariant ? 1 : 0});
  desc.set(WEFTLT_MATMUL_DESC_FAST_ACCUM, static_cast<std::int8_t>(fastAccumulation));
  desc.set(WEFTLT_MATMUL_DESC_GROUP_MODE, groupMode);
  if (a.scales) desc.set(WEFTLT_MATMUL_DESC_A_SCALES, a.scales->viewFor({}).given);
  if (b.scales) desc.set(WEFTLT_MATMUL_DESC_B_SCALES, b.scales->viewFor({}).given);
  if (alphaVector) {
    desc.set(WEFTLT_MATMUL_DESC_POINTER_MODE,
             beta == 0 ? WEFTLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_ZERO
                       : WEFTLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST);
    desc.set(WEFTLT_MATMUL_DESC_ALPHA_VECTOR_BATCH_STRIDE, m);
  }
  if (aux) {
    constexpr int kAuxBit = WEFTLT_EPILOGUE_GELU_AUX - WEFTLT_EPILOGUE_GELU;
    desc.set(WEFTLT_MATMUL_DESC_EPILOGUE, std::int32_t{epilogueOf(activation, bias) + kAuxBit});
    desc.set(WEFTLT_MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE, aux->type);
    desc.set(WEFTLT_MATMUL_DESC_EPILOGUE_AUX_LD, shapeAux().ld);
    desc.set(WEFTLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE, shapeAux().batchStride);
  }
  if (bias) desc.set(WEFTLT_MATMUL_DESC_BIAS_DATA_TYPE, shapeBias().type);
  return desc;
}

double GemmSpec::flops() const {
  const std::int64_t tokens =
      grouped() ? std::reduce(groupCounts.begin(), groupCounts.end(), std::int64_t{0})
                : n * batches;
  return 2.0 * static_cast<double>(m * tokens) * static_cast<double>(k);
}

double GemmSpec::bytes() const {
  const double idle = grouped() && batches > 0
                          ? static_cast<double>(std::ranges::count(groupCounts, 0)) / batches
                          : 0;
  const double kept = a.type == WEFTLT_R_16BF_LOSSLESS ? 99.0 / 128 : 1;
  return (kept * bytesOf(shapeA()) + bytesOf(a.scales, shapeA(), !transA)) * (1 - idle) +
         bytesOf(shapeB()) + bytesOf(b.scales, shapeB(), transB) + bytesOf(shapeD()) +
         (beta != 0 ? bytesOf(shapeC()) : 0) + (aux ? bytesOf(shapeAux()) : 0);
}

}  // namespace weftlt::client
