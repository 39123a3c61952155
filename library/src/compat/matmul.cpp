#include "compat/matmul.h"

#include <array>

#include "api/algo.h"
#include "api/handle.h"
#include "api/operand.h"
#include "compat/codes.h"
#include "plan/kernel_table.h"

namespace weftlt::compat {
namespace {

template <class Enum>
Enum known(api::Names names, std::int32_t value, const char* owner, const char* what) {
  supported(std::ranges::find(names, value, &api::Named::value) != names.end(), owner, "'s ", what,
            " is ", value, ", which weftLt does not support");
  return static_cast<Enum>(value);
}

DataType knownType(std::int32_t type, const char* owner, const char* what = "type") {
  return known<DataType>(api::kWholeByteTypes, type, owner, what);
}

/// `type` takes the place of the layout's own.
api::Layout nativeLayout(const Layout& layout, DataType type, const char* name) {
  supported(layout.planeOffset == 0, name, " has a plane offset; weftLt has no complex types");
  supported(layout.offset == 0, name, " has an offset; add it to the pointers instead");
  supported(layout.order != WEFTLT_ORDER_COL16_4R32 && layout.order != WEFTLT_ORDER_COL16_BLOCKS,
            name, "'s order is ", layout.order, ", which only weftLt's own API takes");
  supported(layout.batchMode == WEFTLT_BATCH_MODE_STRIDED ||
                layout.batchMode == WEFTLT_BATCH_MODE_POINTER_ARRAY,
            name, "'s batch mode is ", layout.batchMode, ", which this call does not support");
  return {.type = type,
          .rows = layout.rows,
          .cols = layout.cols,
          .ld = layout.ld,
          .order = known<weftLtOrder_t>(api::kOrders, layout.order, name, "order"),
          .batchCount = layout.batchCount,
          .batchStride = layout.batchStride,
          .batchMode = static_cast<weftLtBatchMode_t>(layout.batchMode)};
}

weftLtMatrixLayoutOpaque_t opaqueOf(const api::Layout& layout) {
  return api::toOpaque<weftLtMatrixLayoutOpaque_t>(layout);
}

weftLtMatrixLayoutOpaque_t opaqueOf(const Layout& layout, const char* name) {
  return opaqueOf(nativeLayout(layout, knownType(layout.type, name), name));
}

weftLtExpr_t sigmoidExpression() {
  static const weftLtExpr_t kExpression = [] {
    weftLtExpr_t expression = nullptr;
    weftLtNode_t sum = 0, result = 0;
    check(weftLtExprCreate(&expression));
    check(weftLtExprAddMatmulValue(expression, WEFTLT_MATMUL_VALUE_ACCUMULATOR, &sum));
    check(weftLtExprAddOp(expression, WEFTLT_ELEMENTWISE_SIGMOID, 1, &sum, &result));
    return expression;
  }();
  return kExpression;
}

weftLtScales_t nativeScales(const Scale& scale, const char* name) {
  return {
      .scales = const_cast<void*>(scale.data),
      .zeroPoints = nullptr,
      .mode = known<weftLtMatmulMatrixScale_t>(api::kScaleModes, scale.mode, name, "scale mode"),
      .type = static_cast<DataType>(scale.type),
      .groupSize = scale.groupSize};
}

/// All but the scales of A and B.
api::MatmulDesc nativeDesc(const Desc& desc) {
  supported(desc.auxScale == nullptr && desc.auxAmax == nullptr,
            "the AUX matrix has a scale or an amax, which weftLt does not support");
  const bool sigmoid = desc.epilogue == kSigmoid;
  const auto optionalType = [](std::int32_t type, bool used, const char* owner) {
    return used && type != -1 ? knownType(type, owner) : -1;
  };
  return {
      .computeType =
          known<weftLtComputeType_t>(api::kComputeTypes, desc.computeType, "desc", "compute type"),
      .scaleType = knownType(desc.scaleType, "desc", "scale type"),
      .pointerMode =
          known<weftLtPointerMode_t>(api::kPointerModes, desc.pointerMode, "desc", "pointer mode"),
      .transA = known<weftLtOperation_t>(api::kOperations, desc.transA, "desc", "TRANSA"),
      .transB = known<weftLtOperation_t>(api::kOperations, desc.transB, "desc", "TRANSB"),
      .epilogue = sigmoid
                      ? WEFTLT_EPILOGUE_DEFAULT
                      : known<weftLtEpilogue_t>(api::kEpilogues, desc.epilogue, "desc", "epilogue"),
      .bias = desc.bias,
      .biasBatchStride = desc.biasBatchStride,
      .biasType = optionalType(desc.biasType, hasEpilogue(desc, WEFTLT_EPILOGUE_BIAS), "the bias"),
      .activationArg0 = desc.activationArg0,
      .activationArg1 = desc.activationArg1,
      .smCountTarget = desc.smCountTarget,
      .fastAccum = desc.fastAccum,
      .alphaBatchStride = desc.alphaVectorBatchStride,
      .aux = desc.aux,
      .auxLd = desc.auxLd,
      .auxBatchStride = desc.auxBatchStride,
      .auxType = optionalType(desc.auxType, hasAux(desc), "the AUX matrix"),
      .expression = sigmoid ? sigmoidExpression() : nullptr,
      .scaleC = desc.scaleC.data,
      .scaleD = desc.scaleD.data,
      .amaxD = desc.amaxD};
}

/// A matrix of codes, and the wider copy that the kernels see in its place: bf16 for an input, or
/// int8 if it is int4, and f32 for the output.
class Converted {
 public:
  /// The copy's columns are the layout's rows if `transposed`.
  Converted(const Layout& layout, DataType wide, bool transposed, const Scale& scale,
            const char* name, bool hasZeroPoints = false)
      : name_(name) {
    supported(isSmallFloat(layout.type) || wide == WEFTLT_R_8I, name, "'s type is ", layout.type,
              "; scales for blocks of 16 or 32 need FP8 or FP4");
    const bool isOutput = wide == WEFTLT_R_32F;
    const DataType width =
        isByteFloat(layout.type) || isFp6(layout.type) ? WEFTLT_R_8F_E4M3 : WEFTLT_R_4F_E2M1;
    const api::Operand operand(nativeLayout(layout, width, name), name);
    if (isOutput) api::requireDistinctBatches(operand);
    const Matrix& matrix = operand.matrix();
    require(!matrix.swizzled || !(transposed || isOutput), name,
            " is swizzled, which needs an A with TRANSA = T or a B with TRANSB = N");
    codes_ = {layout.type, transposed ? matrix.transposed() : matrix,
              matrix.sharedByBatch() ? lesser(operand.batches(), 1) : operand.batches(), scale,
              hasZeroPoints};
    if (isFp6(layout.type)) {
      supported(!isOutput && layout.order == WEFTLT_ORDER_COL &&
                    (layout.ld | matrix.batchStride) % 4 == 0,
                name,
                " is FP6, so it must be a column-major input, with an ld and a batch stride "
                "that are multiples of 4");
      codes_.lines.batchStride = matrix.batchStride / 4 * 3;
    }
    supported(scale.mode != kVec16Ue4m3 || codes_.lines.innerStride == 1, name,
              " has scales for blocks of 16, so K must be its innermost dimension");
    const auto rows = static_cast<std::uint64_t>(codes_.lines.inner);
    const auto cols = static_cast<std::uint64_t>(codes_.lines.outer);
    layout_ = {.type = wide,
               .rows = rows,
               .cols = cols,
               .ld = codes_.lines.inner,
               .batchCount = layout.batchCount,
               .batchStride = codes_.batches > 1 ? static_cast<Index>(rows * cols) : 0};
    bytes_ = api::Operand(layout_, name).bytes();
  }

  const api::Layout& layout() const { return layout_; }

  /// The copy, not yet filled. It is NULL if `data` is.
  void* bind(const void* data) {
    if (data == nullptr || bytes_ == 0) return nullptr;
    api::attach(codes_.lines, data, name_);
    require(!isBlockScaled(codes_.scale.mode) || codes_.scale.data != nullptr, name_,
            " has scales for its blocks, but their pointer is NULL");
    values_ = std::make_unique_for_overwrite<std::byte[]>(bytes_);
    return values_.get();
  }

  void requireMatrices() const {
    for (Index batch = 0; values_ && batch < codes_.batches; ++batch)
      require(codes_.lines.batch(batch).data != nullptr, name_, "'s matrix ", batch, " is NULL");
  }

  void fill() const {
    if (!values_) return;
    if (layout_.type == WEFTLT_R_8I) return expand(codes_, valuesAs<std::int8_t>());
    expand(codes_, valuesAs<BFloat16>());
  }

  void store(float factor) const {
    if (values_) compress(valuesAs<float>(), factor, codes_);
  }

 private:
  template <class Wide>
  Wide* valuesAs() const {
    return reinterpret_cast<Wide*>(values_.get());
  }

  const char* name_;
  Codes codes_;
  api::Layout layout_;
  std::size_t bytes_ = 0;
  std::unique_ptr<std::byte[]> values_;
};

bool noKernelTakes(const Layout& layout) {
  return isFnuz(layout.type) || isFp6(layout.type) || layout.type == WEFTLT_R_4F_E2M1;
}

bool noKernelTakes(const Scale& scale) {
  return scale.mode == kVec16Ue4m3 || scale.groupSize == 16 || scale.type == WEFTLT_R_8F_E4M3 ||
         scale.type == kUe5m3;
}

/// A call as the library's own functions take it.
class NativeCall {
 public:
  NativeCall(weftLtHandle_t handle, const Call& call)
      : handle_(handle), call_(call), desc_(nativeDesc(call.desc)) {
    const Desc& given = call.desc;
    desc_.batchInvariant = call.batchInvariant ? 1 : 0;
    const bool int4 = isInt4(call.a.type);
    if (int4 || noKernelTakes(call.a) || noKernelTakes(given.scaleA)) {
      convertedA_.emplace(call.a, int4 ? WEFTLT_R_8I : WEFTLT_R_16BF, given.transA == WEFTLT_OP_N,
                          given.scaleA, "A", call.hasZeroPoints);
      desc_.transA = WEFTLT_OP_T;
    }
    // The kernels take B's block scales only beside a narrow A.
    if (noKernelTakes(call.b) || noKernelTakes(given.scaleB) ||
        (convertedA_ && isBlockScaled(given.scaleB.mode))) {
      convertedB_.emplace(call.b, WEFTLT_R_16BF, given.transB != WEFTLT_OP_N, given.scaleB, "B");
      desc_.transB = WEFTLT_OP_N;
    }
    if (!convertedA_ || int4 || !isBlockScaled(given.scaleA.mode))
      desc_.scalesA = nativeScales(given.scaleA, "A");
    if (!convertedB_ || !isBlockScaled(given.scaleB.mode))
      desc_.scalesB = nativeScales(given.scaleB, "B");
    if (noKernelTakes(call.c)) convertedC_.emplace(call.c, WEFTLT_R_16BF, false, Scale{}, "C");
    if (noKernelTakes(call.d) || isBlockScaled(given.scaleOutD.mode)) convertD();
    if (converts())
      requireCpu(handle, "FNUZ, FP6, FP4, int4, or scales for blocks that no kernel takes");

    a_ = convertedA_ ? opaqueOf(convertedA_->layout()) : opaqueOf(call.a, "Adesc");
    b_ = convertedB_ ? opaqueOf(convertedB_->layout()) : opaqueOf(call.b, "Bdesc");
    c_ = convertedC_ ? opaqueOf(convertedC_->layout()) : opaqueOf(call.c, "Cdesc");
    d_ = convertedD_ ? opaqueOf(convertedD_->layout()) : opaqueOf(call.d, "Ddesc");
    opaqueDesc_ = api::toOpaque<weftLtMatmulDescOpaque_t>(desc_);
    algo_ = api::toOpaque<weftLtMatmulAlgo_t>(api::Algo{.id = call.kernel});
  }

  std::vector<Choice> rank(std::uint64_t maxWorkspaceBytes, int requested) {
    auto preference = api::toOpaque<weftLtMatmulPreferenceOpaque_t>(
        api::Preference{.maxWorkspaceBytes = maxWorkspaceBytes});
    std::array<weftLtMatmulHeuristicResult_t, plan::kMaxKernels> results;
    int count = 0;
    check(weftLtMatmulAlgoGetHeuristic(handle_, &opaqueDesc_, &a_, &b_, &c_, &d_, &preference,
                                       requested, results.data(), &count));
    std::vector<Choice> choices;
    for (const auto& result : std::span(results).first(count))
      choices.push_back({api::read<api::Algo>(&result.algo, "algo").id, result.workspaceSize});
    return choices;
  }

  std::size_t workspace() {
    if (algo() == nullptr) return rank(0, 1)[0].workspaceBytes;
    weftLtMatmulHeuristicResult_t result;
    check(weftLtMatmulAlgoCheck(handle_, &opaqueDesc_, &a_, &b_, &c_, &d_, algo(), &result));
    return result.workspaceSize;
  }

  std::vector<int> kernels(int requested) {
    const auto type = [](const auto& layout) { return api::read<api::Layout>(&layout, "").type; };
    std::array<int, plan::kMaxKernels> ids{};
    int count = 0;
    check(weftLtMatmulAlgoGetIds(handle_, desc_.computeType, desc_.scaleType, type(a_), type(b_),
                                 type(c_), type(d_), requested, ids.data(), &count));
    return {ids.begin(), ids.begin() + count};
  }

  /// Makes every check that run() would, and writes nothing.
  void rehearse() {
    checkedPointers();
    rank(0, 1);
  }

  void run(void* workspace, std::size_t bytes, weftLtStream_t stream) {
    const api::MatmulPointers at = converts() ? checkedPointers() : call_.pointers;
    const void* scaleD = convertedD_ ? call_.desc.scaleD.data : nullptr;
    const double factor =
        scaleD != nullptr ? api::readScalar(scaleD, WEFTLT_R_32F, "D's scale") : 1;
    for (const auto* input : {&convertedA_, &convertedB_, &convertedC_})
      if (*input) (*input)->fill();
    const auto launch = [&](const weftLtMatmulAlgo_t* chosen) {
      return weftLtMatmul(handle_, &opaqueDesc_, at.alpha, at.a, &a_, at.b, &b_, at.beta, at.c, &c_,
                          at.d, &d_, chosen, workspace, bytes, stream);
    };
    // Programs keep one algo for many sizes, which the peers' algos allow.
    const weftLtStatus_t status = launch(algo());
    check(status == WEFTLT_STATUS_NOT_SUPPORTED && algo() != nullptr ? launch(nullptr) : status);
    if (convertedD_) convertedD_->store(static_cast<float>(factor));
  }

 private:
  const weftLtMatmulAlgo_t* algo() const { return call_.kernel != kAnyKernel ? &algo_ : nullptr; }

  bool converts() const { return convertedA_ || convertedB_ || convertedC_ || convertedD_; }

  void convertD() {
    convertedD_.emplace(call_.d, WEFTLT_R_32F, false, call_.desc.scaleOutD, "D");
    desc_.scaleD = nullptr;  // it is applied with the codes' rounding
    supported(desc_.auxType != -1 || !hasAux(call_.desc),
              "the AUX matrix would have D's type, which it cannot; set its type");
    supported(desc_.biasType != -1 || !hasEpilogue(call_.desc, WEFTLT_EPILOGUE_BIAS),
              "the bias would have D's type, which it cannot; set its type");
  }

  /// No code may be read before this, since a wrong layout may be larger than its matrix.
  api::MatmulPointers checkedPointers() {
    const api::MatmulLayouts layouts{&a_, &b_, &c_, &d_};
    api::ComposedStorage composed;
    Problem problem = api::describeProblem(desc_, layouts, composed);
    const api::MatmulPointers at = problem.empty() ? call_.pointers : bind();
    api::bindProblem(api::contextOf(handle_).device, desc_, layouts, at, composed, problem);
    for (const auto* matrix : {&convertedA_, &convertedB_, &convertedC_, &convertedD_})
      if (*matrix) (*matrix)->requireMatrices();
    return at;
  }

  /// What a zero alpha or beta scales is never read.
  api::MatmulPointers bind() {
    api::MatmulPointers at = call_.pointers;
    const auto isZero = [&](const void* scalar, const char* name) {
      return api::readScalar(scalar, desc_.scaleType, name) == 0;
    };
    const auto multiplies = [&] {
      return desc_.pointerMode > WEFTLT_POINTER_MODE_DEVICE || !isZero(at.alpha, "alpha");
    };
    const auto adds = [&] {
      return desc_.pointerMode != WEFTLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_ZERO &&
             !isZero(at.beta, "beta");
    };
    if (convertedA_) at.a = convertedA_->bind(multiplies() ? at.a : nullptr);
    if (convertedB_) at.b = convertedB_->bind(multiplies() ? at.b : nullptr);
    if (convertedC_) at.c = convertedC_->bind(adds() ? at.c : nullptr);
    if (convertedD_) at.d = convertedD_->bind(at.d);
    return at;
  }

  weftLtHandle_t handle_;
  const Call& call_;
  api::MatmulDesc desc_;
  std::optional<Converted> convertedA_, convertedB_, convertedC_, convertedD_;
  weftLtMatmulDescOpaque_t opaqueDesc_;
  weftLtMatrixLayoutOpaque_t a_, b_, c_, d_;
  weftLtMatmulAlgo_t algo_;
};

}  // namespace

Call loadCall(const void* desc, const void* a, const void* b, const void* c, const void* d) {
  return {load<Desc>(desc, "desc"), load<Layout>(a, "Adesc"), load<Layout>(b, "Bdesc"),
          load<Layout>(c != nullptr ? c : d, "Cdesc"), load<Layout>(d, "Ddesc")};
}

Call typicalCall(Call call) {
  constexpr int kSize = 128;
  for (Layout* layout : {&call.a, &call.b, &call.c, &call.d})
    *layout = {.type = layout->type, .rows = kSize, .cols = kSize, .ld = kSize};
  return call;
}

bool hasEpilogue(const Desc& desc, weftLtEpilogue_t part) { return (desc.epilogue & part) != 0; }

bool hasAux(const Desc& desc) {
  return (desc.epilogue & (WEFTLT_EPILOGUE_RELU_AUX - WEFTLT_EPILOGUE_RELU)) != 0;
}

weftLtHandle_t handleOf(void* handle) {
  auto* own = static_cast<weftLtHandle_t>(handle);
  if (own != nullptr && !api::isOwnHandle(own)) return api::sharedHandle();
  api::contextOf(own);
  return own;
}

void requireCpu(weftLtHandle_t handle, const char* what) {
  supported(api::contextOf(handle).device == WEFTLT_DEVICE_CPU, "the call has ", what,
            ", which weftLt supports only on a CPU");
}

std::vector<Choice> rank(weftLtHandle_t handle, const Call& call, std::uint64_t maxWorkspaceBytes,
                         int requested) {
  return NativeCall(handle, call).rank(maxWorkspaceBytes, requested);
}

std::size_t workspaceOf(weftLtHandle_t handle, const Call& call) {
  return NativeCall(handle, call).workspace();
}

std::vector<int> kernelsFor(weftLtHandle_t handle, const Call& call, int requested) {
  return NativeCall(handle, typicalCall(call)).kernels(requested);
}

void run(weftLtHandle_t handle, std::span<const Call> calls, void* workspace, std::size_t bytes,
         weftLtStream_t stream) {
  if (calls.size() > 1)
    for (const Call& call : calls) NativeCall(handle, call).rehearse();
  for (const Call& call : calls) NativeCall(handle, call).run(workspace, bytes, stream);
}

void transform(weftLtHandle_t handle, const TransformDesc& desc, const TransformTerm& a,
               const TransformTerm& b, void* c, const void* cLayout, weftLtStream_t stream) {
  auto native = api::toOpaque<weftLtMatrixTransformDescOpaque_t>(api::TransformDesc{
      .scaleType = knownType(desc.scaleType, "desc", "scale type"),
      .pointerMode = known<weftLtPointerMode_t>(api::Names(api::kPointerModes).first(2),
                                                desc.pointerMode, "desc", "pointer mode"),
      .transA = known<weftLtOperation_t>(api::kOperations, desc.transA, "desc", "TRANSA"),
      .transB = known<weftLtOperation_t>(api::kOperations, desc.transB, "desc", "TRANSB")});
  const auto layoutOf = [](const void* layout, const char* name) {
    return layout != nullptr ? opaqueOf(load<Layout>(layout, name), name)
                             : weftLtMatrixLayoutOpaque_t{};
  };
  auto layoutA = layoutOf(a.layout, "Adesc"), layoutB = layoutOf(b.layout, "Bdesc"),
       layoutC = layoutOf(cLayout, "Cdesc");
  check(weftLtMatrixTransform(handle, &native, a.scale, a.data, &layoutA, b.scale, b.data, &layoutB,
                              c, &layoutC, stream));
}

}  // namespace weftlt::compat
