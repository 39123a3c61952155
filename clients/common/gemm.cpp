#include "common/gemm.h"

#include <algorithm>

namespace weftlt::client {
namespace {

reference::Shape asPassed(const reference::Shape& shape, const Storage& storage) {
  return storage.swizzle ? shape.packed() : shape;
}

void poison(const Buffer& buffer) { std::ranges::fill(buffer, std::byte{0xFF}); }

weftLtNode_t addActivation(const GemmSpec& spec, const Expr& tree) {
  using reference::Activation;
  const auto z =
      tree.matmul(spec.gated() ? WEFTLT_MATMUL_VALUE_GATE : WEFTLT_MATMUL_VALUE_ACCUMULATOR);
  const auto gate = [&](weftLtElementwiseOp_t op) {
    return tree.op(op, {z, tree.matmul(WEFTLT_MATMUL_VALUE_UP)});
  };
  switch (spec.activation) {
    case Activation::relu: return tree.op(WEFTLT_ELEMENTWISE_RELU, {z});
    case Activation::gelu: return tree.op(WEFTLT_ELEMENTWISE_GELU, {z});
    case Activation::swish: return tree.op(WEFTLT_ELEMENTWISE_SILU, {z});
    case Activation::clamp:
      return tree.op(WEFTLT_ELEMENTWISE_CLAMP,
                     {z, tree.constant(spec.clampLower), tree.constant(spec.clampUpper)});
    case Activation::swiglu: return gate(WEFTLT_ELEMENTWISE_SWIGLU);
    case Activation::geglu: return gate(WEFTLT_ELEMENTWISE_GEGLU);
    case Activation::reglu: return gate(WEFTLT_ELEMENTWISE_REGLU);
    default: return z;
  }
}

void buildTree(const GemmSpec& spec, const Expr& tree) {
  const auto activated = addActivation(spec, tree);
  if (!spec.residual) return;
  tree.op(WEFTLT_ELEMENTWISE_ADD,
          {tree.op(WEFTLT_ELEMENTWISE_MUL, {activated, tree.input(0)}), tree.input(1)});
}

}  // namespace

Matrix::Matrix(const Device& device, const reference::Shape& matrixShape, Placement placement)
    : View{matrixShape}, buffer(device.allocate(matrixShape.bytes(), placement)) {
  data = buffer.data();
  poison(buffer);
}

Gemm::Gemm(Device device, const GemmSpec& spec)
    : device_(std::move(device)),
      spec_(spec),
      desc_(spec.describe()),
      layoutA_(asPassed(spec.shapeA(), spec.a)),
      layoutB_(asPassed(spec.shapeB(), spec.b)),
      layoutC_(spec.shapeC()),
      layoutD_(spec.shapeD()) {
  if (spec.tree) buildTree(spec, tree_);
  if (spec.tree) tree_.attachTo(desc_, {});
  algos();
  reference::encode(spec.scaleType, spec.alpha, alpha_.data());
  reference::encode(spec.scaleType, spec.beta, beta_.data());
  spec_.alpha = reference::decode(spec.scaleType, alpha_.data());
  spec_.beta = reference::decode(spec.scaleType, beta_.data());

  std::uint64_t seed = 4 * spec.seed;
  const auto input = [&](const reference::Shape& shape) {
    Matrix matrix(device_, shape, spec.placement);
    fill(matrix, spec.fill, ++seed);
    return matrix;
  };
  packedA = a = input(spec.shapeA());
  packedB = b = input(spec.shapeB());
  if (spec.beta != 0) c = input(spec.shapeC());
  if (spec.bias) bias = input(spec.shapeBias());
  desc_.set(WEFTLT_MATMUL_DESC_BIAS_POINTER, bias.data);
  d = Matrix(device_, spec.shapeD(), spec.placement);
  if (spec.alphaVector)
    rowAlpha = input({spec.scaleType, spec.m, 1, spec.m, WEFTLT_ORDER_COL, spec.batches, spec.m});
  if (spec.residual) {
    rowScale = input({spec.d.type, d.shape.rows, 1});
    residual = input(d.shape);
    bindResidual();
  }

  if (spec.a.swizzle) packedA = Matrix(device_, a.shape.packed(), spec.placement);
  if (spec.b.swizzle) packedB = Matrix(device_, b.shape.packed(), spec.placement);
  pack();
}

void Gemm::bindResidual() {
  const reference::Shape& shape = residual.shape;
  const bool byRows = shape.order == WEFTLT_ORDER_ROW;
  const Tensor scalar(device_, shape.type, {});
  treeTensors_ = {scalar.view({shape.rows}, {1}),
                  scalar.view({shape.batches, shape.cols, shape.rows},
                              {shape.batchStride, byRows ? 1 : shape.ld, byRows ? shape.ld : 1})};
  treeOperands_ = {{treeTensors_[0].desc(), rowScale.data},
                   {treeTensors_[1].desc(), residual.data}};
  tree_.attachTo(desc_, treeOperands_);
}

void Gemm::pack() {
  if (spec_.a.swizzle) {
    check(weftLtRepack(device_, a.layout(), a.data, layoutA_, packedA.data, nullptr));
  }
  if (spec_.b.swizzle) {
    check(weftLtRepack(device_, b.layout(), b.data, layoutB_, packedB.data, nullptr));
  }
  device_.synchronize();
}

std::vector<weftLtMatmulHeuristicResult_t> Gemm::algos(std::size_t workspaceBytes) const {
  weftLtMatmulPreferenceOpaque_t preference;
  check(weftLtMatmulPreferenceInit(&preference));
  check(weftLtMatmulPreferenceSetAttribute(&preference, WEFTLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                           &workspaceBytes, sizeof workspaceBytes));
  std::vector<weftLtMatmulHeuristicResult_t> results(64);
  int count = 0;
  check(weftLtMatmulAlgoGetHeuristic(device_, desc_, layoutA_, layoutB_, layoutC_, layoutD_,
                                     &preference, static_cast<int>(results.size()), results.data(),
                                     &count));
  results.resize(count);
  return results;
}

weftLtMatmulHeuristicResult_t Gemm::algoById(int id) const {
  weftLtMatmulAlgo_t algo;
  check(weftLtMatmulAlgoInit(device_, spec_.computeType, spec_.scaleType, spec_.a.type,
                             spec_.b.type, spec_.c.type, spec_.d.type, id, &algo));
  weftLtMatmulHeuristicResult_t result;
  check(weftLtMatmulAlgoCheck(device_, desc_, layoutA_, layoutB_, layoutC_, layoutD_, &algo,
                              &result));
  return result;
}

void Gemm::run(const weftLtMatmulAlgo_t* algo, const Buffer& workspace) {
  poison(d.buffer);
  if (spec_.cIsD) std::ranges::copy(c.buffer, d.data);
  check(launch(pointers(), algo, workspace));
  device_.synchronize();
}

GemmPointers Gemm::pointers() const {
  return {packedA.data, packedB.data, spec_.cIsD ? d.data : c.data, d.data};
}

weftLtStatus_t Gemm::launch(const GemmPointers& pointers, const weftLtMatmulAlgo_t* algo,
                            const Buffer& workspace, weftLtStream_t stream) const {
  return weftLtMatmul(device_, desc_, spec_.alphaVector ? rowAlpha.data : alpha_.data(), pointers.a,
                      layoutA_, pointers.b, layoutB_, beta_.data(), pointers.c, layoutC_,
                      pointers.d, layoutD_, algo, workspace.data(), workspace.size(), stream);
}

reference::Verdict Gemm::judge(std::int64_t mostColumns) const {
  return reference::judge(spec_, {a, b, c, bias, d, rowAlpha, rowScale, residual}, mostColumns);
}

bool Gemm::resembles(const reference::View& result) const {
  return reference::judge(spec_, {a, b, c, bias, result, rowAlpha, rowScale, residual}, 1)
             .normError < 0.02;
}

}  // namespace weftlt::client
