// cuBLASLt as a peer, called directly. It is opened at run time, so that the bench loads without
// it.
#include <cublasLt.h>
#include <dlfcn.h>
#include <fmt/format.h>

#include <memory>

#include "bench/gate_kernel.h"
#include "bench/gpu.h"

namespace weftlt::bench {
namespace {

using client::Buffer;
using client::Gemm;
using client::GemmSpec;
using reference::Activation;

constexpr std::size_t kWorkspaceBytes = 128 << 20;
constexpr int kCandidates = 8;

void* findFunction(const char* name) {
  static void* const kLibrary =
      dlopen(fmt::format("libcublasLt.so.{}", CUBLAS_VER_MAJOR).c_str(), RTLD_NOW);
  void* function = kLibrary != nullptr ? dlsym(kLibrary, name) : nullptr;
  if (function == nullptr)
    throw std::runtime_error(fmt::format("cuBLASLt {} cannot be loaded", CUBLAS_VER_MAJOR));
  return function;
}

#define WEFTLT_CALL(name, ...)                                                                  \
  if (const int status = reinterpret_cast<decltype(&(name))>(findFunction(#name))(__VA_ARGS__)) \
  throw std::runtime_error(fmt::format(#name " failed with status {}", status))

/// cuBLASLt has no weight-only types, so it gets such a weight dequantised to the tokens' type.
client::Matrix weightOf(const Gemm& gemm) {
  if (reference::bitsIn(gemm.a.shape.type) >= reference::bitsIn(gemm.b.shape.type)) return gemm.a;
  client::Matrix wide(gemm.device(), {gemm.b.shape.type, gemm.a.shape.rows, gemm.a.shape.cols});
  client::check(weftLtDequantize(gemm.device(), gemm.a.layout(), gemm.a.data, &gemm.scalesA.given,
                                 wide.layout(), wide.data, nullptr));
  gemm.device().synchronize();
  return wide;
}

class Layer {
 public:
  Layer(const Gemm& gemm, const client::Matrix& weight, std::size_t rotatingBytes)
      : gemm_(gemm),
        device_(gemm.device()),
        weights_(device_, weight.buffer, Rotation::copiesFor(rotatingBytes, weight.buffer.size())),
        tokens_(device_.replicate(gemm.b.buffer)),
        output_(device_.replicate(gemm.d.buffer)),
        product_(gemm.spec().gated() ? device_.replicate(gemm.d.buffer, 2) : output_),
        workspace_(device_.allocateResident(kWorkspaceBytes)) {
    const GemmSpec& spec = gemm.spec();
    WEFTLT_CALL(cublasLtMatmulDescInit_internal, &desc_, sizeof desc_,
                spec.a.type == WEFTLT_R_32F ? static_cast<cublasComputeType_t>(spec.computeType)
                                            : CUBLAS_COMPUTE_32F,
                CUDA_R_32F);
    set(CUBLASLT_MATMUL_DESC_TRANSA, spec.transA ? CUBLAS_OP_T : CUBLAS_OP_N);
    set(CUBLASLT_MATMUL_DESC_TRANSB, spec.transB ? CUBLAS_OP_T : CUBLAS_OP_N);
    const int epilogue = (spec.bias ? CUBLASLT_EPILOGUE_BIAS : 0) |
                         (spec.activation == Activation::relu ? CUBLASLT_EPILOGUE_RELU : 0) |
                         (spec.activation == Activation::gelu ? CUBLASLT_EPILOGUE_GELU : 0);
    if (epilogue != 0) set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
    if (spec.bias) {
      set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, gemm.bias.data);
      set(CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, gemm.bias.shape.type);
    }
    if (weight.data == gemm.a.data)
      setScales(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, CUBLASLT_MATMUL_DESC_A_SCALE_MODE,
                gemm.scalesA.given);
    setScales(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, CUBLASLT_MATMUL_DESC_B_SCALE_MODE,
              gemm.scalesB.given);
    if (spec.fastAccumulation) set(CUBLASLT_MATMUL_DESC_FAST_ACCUM, std::int8_t{1});
    describe(a_, weight.shape);
    describe(b_, gemm.b.shape);
    describe(d_, spec.gated() ? reference::Shape{spec.d.type, spec.m, spec.n} : gemm.d.shape);
  }

  std::vector<cublasLtMatmulHeuristicResult_t> algos() {
    cublasLtMatmulPreferenceOpaque_t preference;
    WEFTLT_CALL(cublasLtMatmulPreferenceInit_internal, &preference, sizeof preference);
    WEFTLT_CALL(cublasLtMatmulPreferenceSetAttribute, &preference,
                CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &kWorkspaceBytes, sizeof kWorkspaceBytes);
    std::vector<cublasLtMatmulHeuristicResult_t> results(kCandidates);
    int count = 0;
    WEFTLT_CALL(cublasLtMatmulAlgoGetHeuristic, handle(), &desc_, &a_, &b_, &d_, &d_, &preference,
                kCandidates, results.data(), &count);
    results.resize(count);
    return results;
  }

  void run(const cublasLtMatmulAlgo_t& algo) {
    const GemmSpec& spec = gemm_.spec();
    const auto alpha = static_cast<float>(spec.alpha);
    const float beta = 0;
    WEFTLT_CALL(cublasLtMatmul, handle(), &desc_, &alpha, weights_.next(), &a_, tokens_.data(), &b_,
                &beta, product_.data(), &d_, product_.data(), &d_, &algo, workspace_.data(),
                workspace_.size(), device_.stream());
    if (spec.gated())
      launchSwiglu(spec.d.type, product_.data(), output_.data(), spec.m / 2, spec.n,
                   device_.stream());
  }

  /// Guards against timing something other than the layer.
  bool lastRunWasRight() const {
    const client::Matrix result(device_, gemm_.d.shape);
    device_.copy(result.data, output_.data(), result.buffer.size());
    return gemm_.resembles(result);
  }

 private:
  static cublasLtHandle_t handle() {
    static cublasLtHandle_t made = nullptr;
    if (made == nullptr) {
      WEFTLT_CALL(cublasLtCreate, &made);
    }
    return made;
  }

  template <class T>
  void set(cublasLtMatmulDescAttributes_t attribute, T value) {
    WEFTLT_CALL(cublasLtMatmulDescSetAttribute, &desc_, attribute, &value, sizeof value);
  }

  void setScales(cublasLtMatmulDescAttributes_t pointer, cublasLtMatmulDescAttributes_t mode,
                 const weftLtScales_t& scales) {
    if (scales.scales == nullptr) return;
    set(pointer, scales.scales);
    set(mode, scales.mode);
  }

  static void describe(cublasLtMatrixLayoutOpaque_t& layout, const reference::Shape& shape) {
    WEFTLT_CALL(cublasLtMatrixLayoutInit_internal, &layout, sizeof layout,
                static_cast<cudaDataType>(shape.type), shape.rows, shape.cols, shape.ld);
  }

  const Gemm& gemm_;
  const client::Device& device_;
  Rotation weights_;
  Buffer tokens_, output_, product_, workspace_;
  cublasLtMatmulDescOpaque_t desc_{};
  cublasLtMatrixLayoutOpaque_t a_{}, b_{}, d_{};
};

void requireComparable(const Gemm& gemm) {
  const GemmSpec& spec = gemm.spec();
  const bool swiglu = spec.activation == Activation::swiglu &&
                      spec.gateLayout == WEFTLT_GATE_LAYOUT_GATE_UP && !spec.d.ld;
  if (gemm.device().isCpu() || spec.batches != 1 || spec.beta != 0 || spec.flops() == 0 ||
      spec.a.type == WEFTLT_R_64F || (spec.activation > Activation::gelu && !swiglu)) {
    throw std::invalid_argument(
        "--peer cublaslt needs a GPU, one batch, beta 0, no size of 0, no f64, and an activation "
        "of none, relu, gelu or "
        "swiglu with the gate first");
  }
}

}  // namespace

Contender cublasLtPeer(const Gemm& gemm, std::size_t rotatingBytes) {
  requireComparable(gemm);
  const auto layer = std::make_shared<Layer>(gemm, weightOf(gemm), rotatingBytes);
  std::vector<Contender> candidates;
  for (const auto& result : layer->algos()) {
    candidates.push_back({fmt::format("algo {} of its heuristic", candidates.size() + 1),
                          [layer, result] { layer->run(result.algo); }});
  }
  if (candidates.empty()) throw std::runtime_error("cuBLASLt has no algo for this problem");
  Contender best = fastestOf(gemm.device(), candidates);
  best.call();
  if (!layer->lastRunWasRight()) throw std::runtime_error("cuBLASLt's result is not the layer's");
  return best;
}

}  // namespace weftlt::bench
