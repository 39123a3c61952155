// oneDNN as a peer. Its source is the tokens and its weights are our A, reordered once.
#include <fmt/format.h>

#include <memory>
#include <oneapi/dnnl/dnnl.hpp>
#include <optional>

#include "bench/peers.h"

extern "C" void omp_set_num_threads(int threads);  // NOLINT(readability-identifier-naming)

namespace weftlt::bench {
namespace {

using client::Buffer;
using client::Gemm;
using client::GemmSpec;
using client::Matrix;
using dnnl::memory;
using reference::Activation;

memory::data_type typeOf(weftLtDataType_t type) {
  switch (type) {
    case WEFTLT_R_16F: return memory::data_type::f16;
    case WEFTLT_R_16BF: return memory::data_type::bf16;
    case WEFTLT_R_64F: return memory::data_type::f64;
    default: return memory::data_type::f32;
  }
}

/// A column-major matrix as oneDNN's row-major transpose.
memory::desc transposeOf(const reference::Shape& shape) {
  return {{shape.cols, shape.rows}, typeOf(shape.type), memory::dims{shape.ld, 1}};
}

void appendActivation(dnnl::post_ops& operations, const GemmSpec& spec) {
  using dnnl::algorithm;
  switch (spec.activation) {
    case Activation::none: return;
    case Activation::relu:
    case Activation::reglu: return operations.append_eltwise(algorithm::eltwise_relu, 0, 0);
    case Activation::gelu:
    case Activation::geglu: return operations.append_eltwise(algorithm::eltwise_gelu_tanh, 0, 0);
    case Activation::swish:
    case Activation::swiglu: return operations.append_eltwise(algorithm::eltwise_swish, 1, 0);
    case Activation::clamp:
      return operations.append_eltwise(algorithm::eltwise_clip, spec.clampLower, spec.clampUpper);
  }
}

/// One way for oneDNN to run a layer.
struct Variant {
  bool reordered;
  /// 16-bit tokens widened beforehand, untimed. Some CPUs have a fast kernel only for that.
  bool floatTokens;
};

/// A layer as one matmul, or, if gated, as the up projection and then the gate with post-ops.
class Layer {
 public:
  Layer(const Gemm& gemm, Variant variant, std::size_t rotatingBytes)
      : gemm_(gemm), variant_(variant), rotatingBytes_(rotatingBytes) {
    const GemmSpec& spec = gemm.spec();
    const auto retyped = [&](reference::Shape shape, bool toFloat) {
      if (toFloat) shape.type = WEFTLT_R_32F;
      return Matrix(gemm.device(), shape);
    };
    tokens_ = retyped(gemm.b.shape, variant.floatTokens);
    client::check(weftLtRepack(gemm.device(), gemm.b.layout(), gemm.b.data, tokens_.layout(),
                               tokens_.data, nullptr));
    output_ = retyped(gemm.d.shape, variant.floatTokens);

    dnnl::post_ops operations;
    appendActivation(operations, spec);
    if (!spec.gated()) {
      add(0, output_, operations);
      return;
    }
    const std::int64_t gateRow = spec.gateLayout == WEFTLT_GATE_LAYOUT_GATE_UP ? 0 : spec.m / 2;
    up_ = retyped(output_.shape, false);
    add(spec.m / 2 - gateRow, up_, {});
    operations.append_binary(dnnl::algorithm::binary_mul, transposeOf(up_.shape));
    add(gateRow, output_, operations);
    steps_.back().arguments[DNNL_ARG_ATTR_MULTIPLE_POST_OP(1) | DNNL_ARG_SRC_1] = wrap(up_);
  }

  void run() {
    for (Step& step : steps_) {
      step.arguments[DNNL_ARG_WEIGHTS].set_data_handle(step.weights.next());
      step.matmul.execute(stream_, step.arguments);
    }
    stream_.wait();
  }

  std::string name() const {
    return fmt::format("{} {}{}", implementation_, variant_.reordered ? "reordered" : "plain",
                       variant_.floatTokens ? " f32-tokens" : "");
  }

  /// Guards against timing something other than the layer.
  bool isRight() {
    run();
    return gemm_.resembles(output_);
  }

 private:
  struct Step {
    dnnl::matmul matmul;
    Rotation weights;
    std::unordered_map<int, memory> arguments;
  };

  memory wrap(const Matrix& matrix) const {
    return {transposeOf(matrix.shape), engine_, matrix.data};
  }

  /// Adds the matmul of the weight's rows from `firstRow` on.
  void add(std::int64_t firstRow, const Matrix& output, const dnnl::post_ops& operations) {
    const Matrix& a = gemm_.a;
    const memory::dims sizes{a.shape.rows, output.shape.rows};
    memory plain({sizes, typeOf(a.shape.type), memory::dims{1, a.shape.ld}}, engine_,
                 a.at(0, firstRow));
    memory::desc biasDesc;
    if (gemm_.spec().bias) {
      biasDesc = {{1, sizes[1]}, typeOf(gemm_.bias.shape.type), memory::format_tag::ab};
    }

    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    attributes.set_post_ops(operations);
    const dnnl::matmul::primitive_desc plan(
        engine_, transposeOf(tokens_.shape),
        {sizes, typeOf(a.shape.type),
         variant_.reordered ? memory::format_tag::any : memory::format_tag::ba},
        biasDesc, transposeOf(output.shape), attributes);
    implementation_ = plan.impl_info_str();
    if (implementation_.starts_with("ref")) {
      throw dnnl::error(dnnl_unimplemented, "only the reference kernel");
    }

    const Buffer packed = Buffer::onHost(plan.weights_desc().get_size());
    memory weights(plan.weights_desc(), engine_, packed.data());
    dnnl::reorder(plain, weights).execute(stream_, plain, weights);
    stream_.wait();

    const std::size_t copies = Rotation::copiesFor(rotatingBytes_, gemm_.weight().buffer.size());
    steps_.push_back({dnnl::matmul(plan),
                      Rotation(gemm_.device(), packed, copies),
                      {{DNNL_ARG_SRC, wrap(tokens_)},
                       {DNNL_ARG_WEIGHTS, weights},
                       {DNNL_ARG_DST, wrap(output)},
                       {DNNL_ARG_SCRATCHPAD, memory(plan.scratchpad_desc(), engine_)}}});
    if (gemm_.spec().bias) {
      steps_.back().arguments[DNNL_ARG_BIAS] = {biasDesc, engine_, gemm_.bias.at(firstRow, 0)};
    }
  }

  const Gemm& gemm_;
  Variant variant_;
  std::size_t rotatingBytes_;
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  Matrix tokens_, output_, up_;
  std::vector<Step> steps_;
  std::string implementation_;
};

void requireLinearLayer(const Gemm& gemm) {
  const GemmSpec& spec = gemm.spec();
  const bool interleaved = spec.gated() && spec.gateLayout == WEFTLT_GATE_LAYOUT_INTERLEAVED;
  if (!gemm.device().isCpu() || !spec.transA || spec.transB || spec.batches != 1 ||
      spec.alpha != 1 || spec.beta != 0 || spec.residual || spec.alphaVector || interleaved ||
      spec.flops() == 0) {
    throw std::invalid_argument(
        "--peer onednn times a linear layer on the CPU: --transA T, --transB N, one batch, "
        "alpha 1, beta 0, no size of 0, no residual and no interleaved gate");
  }
}

/// Empty if oneDNN has no real kernel for the variant, or if that gives wrong results.
std::optional<Contender> contenderFor(const Gemm& gemm, Variant variant,
                                      std::size_t rotatingBytes) {
  try {
    const auto layer = std::make_shared<Layer>(gemm, variant, rotatingBytes);
    if (!layer->isRight()) return std::nullopt;
    return Contender{layer->name(), [layer] { layer->run(); }};
  } catch (const dnnl::error& error) {
    if (error.status != dnnl_unimplemented) throw;
    return std::nullopt;
  }
}

}  // namespace

Contender onednnPeer(const Gemm& gemm, std::size_t rotatingBytes) {
  requireLinearLayer(gemm);
  omp_set_num_threads(gemm.device().threads());

  // With unpacked weights on our side, the peer may not reorder its own either.
  std::vector<Contender> candidates;
  for (const Variant variant :
       {Variant{true, false}, {false, false}, {true, true}, {false, true}}) {
    if (variant.reordered && !gemm.spec().a.swizzle) continue;
    if (variant.floatTokens && reference::sizeOf(gemm.b.shape.type) != 2) continue;
    if (auto contender = contenderFor(gemm, variant, rotatingBytes)) {
      candidates.push_back(std::move(*contender));
    }
  }
  if (candidates.empty()) throw std::runtime_error("oneDNN has no kernel for this problem here");
  return fastestOf(gemm.device(), candidates);
}

}  // namespace weftlt::bench
