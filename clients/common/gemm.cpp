#include "common/gemm.h"

#include <algorithm>
#include <cmath>

namespace weftlt::client {
namespace {

Layout asPassed(const reference::Shape& shape, const Storage& storage) {
  Layout layout(storage.swizzle ? shape.packedAs(storage.type) : shape);
  if (storage.pointerArray)
    layout.set(WEFTLT_MATRIX_LAYOUT_BATCH_MODE, WEFTLT_BATCH_MODE_POINTER_ARRAY);
  return layout;
}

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
    case Activation::sigmoid: return tree.op(WEFTLT_ELEMENTWISE_SIGMOID, {z});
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

GemmProblem::GemmProblem(Device device, const GemmSpec& spec)
    : device_(std::move(device)),
      spec_(spec),
      desc_(spec.describe()),
      layoutA_(asPassed(spec.shapeA(), spec.a)),
      layoutB_(asPassed(spec.shapeB(), spec.b)),
      layoutC_(asPassed(spec.shapeC(), spec.cIsD ? spec.d : spec.c)),
      layoutD_(asPassed(spec.shapeD(), spec.d)) {
  if (spec.tree) buildTree(spec, tree_);
  if (spec.tree) tree_.attachTo(desc_, {});
  algos();
}

Gemm::Gemm(Device device, const GemmSpec& spec, const Gemm* lender)
    : GemmProblem(std::move(device), spec) {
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
  packedA = a = lender != nullptr ? lender->a : input(spec.shapeA());
  packedB = b = input(spec.shapeB());
  if (spec.beta != 0) c = input(spec.shapeC());
  if (spec.bias) bias = input(spec.shapeBias());
  desc_.set(WEFTLT_MATMUL_DESC_BIAS_POINTER, bias.data);
  d = Matrix(device_, spec.shapeD(), spec.placement);
  if (spec.aux) {
    aux = Matrix(device_, spec.shapeAux(), spec.placement);
    desc_.set(WEFTLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, aux.data);
  }
  if (spec.alphaVector)
    rowAlpha = input({spec.scaleType, spec.m, 1, spec.m, WEFTLT_ORDER_COL, spec.batches, spec.m});
  if (spec.residual) {
    rowScale = input({spec.d.type, d.shape.rows, 1});
    residual = input(d.shape);
    bindResidual();
  }

  if (spec.a.swizzle)
    packedA = lender != nullptr ? lender->packedA
                                : Matrix(device_, a.shape.packedAs(spec.a.type), spec.placement);
  if (spec.b.swizzle) packedB = Matrix(device_, b.shape.packed(), spec.placement);
  pack();
  bindScales();

  const std::array matrices{&packedA, &packedB, &c, &d};
  const std::array storages{&spec.a, &spec.b, &spec.c, &spec.d};
  for (std::size_t i = 0; i < matrices.size(); ++i) {
    if (storages[i]->pointerArray) pointerArrays_[i] = matrices[i]->pointerArray(device_);
  }
  if (spec.grouped()) {
    const std::vector<std::int32_t> values = spec.groupValues();
    groups_ = device_.allocate(values.size() * sizeof values[0], spec.placement);
    std::ranges::copy(values, reinterpret_cast<std::int32_t*>(groups_.data()));
    desc_.set(WEFTLT_MATMUL_DESC_GROUP_POINTER, groups_.data());
  }
}

void Gemm::bindScales() {
  const auto bind = [&](const Storage& storage, const Matrix& matrix, bool transposed,
                        weftLtMatmulDescAttributes_t attribute) {
    if (!storage.scales) return Scales();
    reference::Shape shape = matrix.shape;
    // Experts that share one matrix of tokens still have one of these each.
    if (storage.scales->mode == WEFTLT_MATMUL_MATRIX_SCALE_PER_BATCH_SCALAR_32F)
      shape.batches = spec_.batches;
    Scales scales(device_, *storage.scales, shape, transposed, spec_.placement);
    fill(scales, storage.type, spec_.fill, spec_.seed + attribute);
    desc_.set(attribute, scales.given);
    return scales;
  };
  scalesA = bind(spec_.a, a, !spec_.transA, WEFTLT_MATMUL_DESC_A_SCALES);
  scalesB = bind(spec_.b, b, spec_.transB, WEFTLT_MATMUL_DESC_B_SCALES);
  if (spec_.scaleC == 1 && spec_.scaleD == 1 && !spec_.amaxD) return;

  scalars_ = Matrix(device_, {WEFTLT_R_32F, kScalarCount, 1});
  scalars_.set(kScaleC, 0, spec_.scaleC);
  scalars_.set(kScaleD, 0, spec_.scaleD);
  if (spec_.scaleC != 1) desc_.set(WEFTLT_MATMUL_DESC_C_SCALE_POINTER, scalars_.at(kScaleC, 0));
  if (spec_.scaleD != 1) desc_.set(WEFTLT_MATMUL_DESC_D_SCALE_POINTER, scalars_.at(kScaleD, 0));
  if (spec_.amaxD) desc_.set(WEFTLT_MATMUL_DESC_AMAX_D_POINTER, scalars_.at(kAmax, 0));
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
    const Device packer = spec_.a.type == WEFTLT_R_16BF_LOSSLESS ? Device(Backend::cpu) : device_;
    check(weftLtRepack(packer, a.layout(), a.data, packedA.layout(), packedA.data, nullptr));
  }
  if (spec_.b.swizzle) {
    check(weftLtRepack(device_, b.layout(), b.data, packedB.layout(), packedB.data, nullptr));
  }
  device_.synchronize();
}

std::vector<weftLtMatmulHeuristicResult_t> GemmProblem::algos(std::size_t workspaceBytes) const {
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

weftLtMatmulHeuristicResult_t GemmProblem::algoById(int id) const {
  weftLtMatmulAlgo_t algo;
  check(weftLtMatmulAlgoInit(device_, spec_.computeType, spec_.scaleType, spec_.a.type,
                             spec_.b.type, spec_.c.type, spec_.d.type, id, &algo));
  weftLtMatmulHeuristicResult_t result;
  check(weftLtMatmulAlgoCheck(device_, desc_, layoutA_, layoutB_, layoutC_, layoutD_, &algo,
                              &result));
  return result;
}

std::string GemmProblem::tuningEntry(const weftLtMatmulAlgo_t& algo) const {
  std::array<char, 512> entry{};
  check(weftLtMatmulAlgoGetTuningEntry(device_, desc_, layoutA_, layoutB_, layoutC_, layoutD_,
                                       &algo, entry.data(), entry.size()));
  return entry.data();
}

void Gemm::run(const weftLtMatmulAlgo_t* algo, const Buffer& workspace) {
  const weftLtMatmulAlgo_t chosen = algo != nullptr ? *algo : algos(workspace.size())[0].algo;
  lastKernel_ = weftLtMatmulAlgoGetName(&chosen);
  if (spec_.amaxD) scalars_.set(kAmax, 0, HUGE_VAL);
  d.poison();
  aux.poison();
  if (spec_.cIsD) std::ranges::copy(c.buffer, d.data);
  check(launch(pointers(), algo, workspace));
  device_.synchronize();
}

GemmPointers Gemm::pointers() const {
  const auto passed = [&](int index, const Storage& storage, const Matrix& matrix) {
    return storage.pointerArray && matrix.data != nullptr ? pointerArrays_[index].data()
                                                          : matrix.data;
  };
  std::byte* output = passed(3, spec_.d, d);
  return {passed(0, spec_.a, packedA), passed(1, spec_.b, packedB),
          spec_.cIsD ? output : passed(2, spec_.c, c), output};
}

weftLtStatus_t Gemm::launch(const GemmPointers& pointers, const weftLtMatmulAlgo_t* algo,
                            const Buffer& workspace, weftLtStream_t stream) const {
  const auto call = [&](const MatmulDesc& desc) {
    return weftLtMatmul(device_, desc, spec_.alphaVector ? rowAlpha.data : alpha_.data(),
                        pointers.a, layoutA_, pointers.b, layoutB_, beta_.data(), pointers.c,
                        layoutC_, pointers.d, layoutD_, algo, workspace.data(), workspace.size(),
                        stream);
  };
  if (pointers.scalesA == nullptr && pointers.groups == nullptr) return call(desc_);
  MatmulDesc changed = desc_;
  if (pointers.scalesA != nullptr) changed.set(WEFTLT_MATMUL_DESC_A_SCALES, *pointers.scalesA);
  if (pointers.groups != nullptr) changed.set(WEFTLT_MATMUL_DESC_GROUP_POINTER, pointers.groups);
  return call(changed);
}

reference::Operands Gemm::operandsWith(const reference::View& result) const {
  const bool cublasLt = lastKernel_.starts_with("cublaslt");
  const bool shortSums = reference::bitsIn(spec_.a.type) == 8 &&
                         reference::bitsIn(spec_.b.type) == 8 &&
                         (cublasLt || lastKernel_.starts_with("sm90") || lastKernel_ == "sm89_fp8");
  return {a,       b,        c,         bias,
          result,  rowAlpha, rowScale,  residual,
          scalesA, scalesB,  shortSums, cublasLt && spec_.a.type == WEFTLT_R_32F};
}

reference::Verdict Gemm::judge(reference::Sample sample) const {
  reference::Verdict verdict = reference::judge(spec_, operandsWith(d), sample);
  if (spec_.amaxD && sample.columns >= spec_.n && sample.rows >= spec_.m && verdict.checked > 0 &&
      !(std::fabs(amax() - verdict.amax) <= verdict.amaxError) && verdict.wrong++ == 0) {
    verdict.firstWrong =
        "the amax is " + std::to_string(amax()) + "; it should be " + std::to_string(verdict.amax);
  }
  if (spec_.aux) {
    reference::Operation linear = spec_;
    linear.activation = reference::Activation::none;
    linear.scaleD = 1;
    reference::Verdict ofAux = reference::judge(linear, operandsWith(aux), sample);
    if (!ofAux.passed()) ofAux.firstWrong.insert(0, "In the AUX matrix, ");
    verdict.add(ofAux);
  }
  return verdict;
}

bool Gemm::resembles(const reference::View& result) const {
  const reference::Verdict verdict = reference::judge(spec_, operandsWith(result), {1, 1024});
  return result.shape.type == WEFTLT_R_32I ? verdict.passed() : verdict.normError < 0.02;
}

}  // namespace weftlt::client
