// oneDNN as a peer. Its source is the tokens and its weights are our A, reordered once.
#include <fmt/format.h>

#include <map>
#include <memory>
#include <oneapi/dnnl/dnnl.hpp>
#include <optional>
#include <set>

#include "bench/contest.h"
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
    case WEFTLT_R_8I: return memory::data_type::s8;
    case WEFTLT_R_8U: return memory::data_type::u8;
    case WEFTLT_R_32I: return memory::data_type::s32;
    case WEFTLT_R_8F_E4M3: return memory::data_type::f8_e4m3;
    case WEFTLT_R_8F_E5M2: return memory::data_type::f8_e5m2;
    default: return memory::data_type::f32;
  }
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
    case Activation::sigmoid: return operations.append_eltwise(algorithm::eltwise_logistic, 0, 0);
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

/// A layer as one matmul, or, if gated, as the up projection and then the gate with post-ops. A
/// grouped one is a loop of those, with the primitives for each count of tokens made beforehand.
class Layer {
 public:
  Layer(const Gemm& gemm, Variant variant, std::size_t rotatingBytes)
      : gemm_(gemm), variant_(variant), rotatingBytes_(rotatingBytes), routing_(gemm) {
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
    add(gateRow, output_, operations);
  }

  void run() {
    const std::int32_t* counts = routing_.next();
    for (Step& step : steps_) step.current = step.weights.next();
    std::int64_t first = 0;
    for (int expert = 0; expert < gemm_.spec().batches; ++expert) {
      const std::int64_t count = counts != nullptr ? counts[expert] : tokens_.shape.cols;
      if (count == 0) continue;
      for (Step& step : steps_) {
        auto& [matmul, arguments] = step.byCount.at(count);
        arguments[DNNL_ARG_WEIGHTS].set_data_handle(step.current + expert * step.expertBytes);
        if (counts != nullptr) {
          arguments[DNNL_ARG_SRC].set_data_handle(tokens_.at(0, first));
          if (step.output == &output_)
            arguments[DNNL_ARG_DST].set_data_handle(output_.at(0, first));
        }
        matmul.execute(stream_, arguments);
      }
      first += count;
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
  struct Call {
    dnnl::matmul matmul;
    std::unordered_map<int, memory> arguments;
  };

  struct Step {
    const Matrix* output;
    Rotation weights;
    std::size_t expertBytes;
    std::map<std::int64_t, Call> byCount;
    std::byte* current = nullptr;
  };

  /// The first `tokens` columns.
  memory wrap(const Matrix& matrix, std::int64_t tokens) const {
    const reference::Shape& shape = matrix.shape;
    return {{{tokens, shape.rows}, typeOf(shape.type), memory::dims{shape.ld, 1}},
            engine_,
            matrix.data};
  }

  Call callFor(std::int64_t tokens, std::int64_t firstRow, const Matrix& output,
               const dnnl::post_ops& activation, const memory::desc& weights) {
    Call call{{}, {{DNNL_ARG_SRC, wrap(tokens_, tokens)}, {DNNL_ARG_DST, wrap(output, tokens)}}};
    memory::desc biasDesc;
    if (gemm_.spec().bias) {
      biasDesc = {{1, output.shape.rows}, typeOf(gemm_.bias.shape.type), memory::format_tag::ab};
      call.arguments[DNNL_ARG_BIAS] = {biasDesc, engine_, gemm_.bias.at(firstRow, 0)};
    }
    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    attributes.set_post_ops(activation);
    if (gemm_.spec().gated() && &output == &output_) {
      dnnl::post_ops operations = attributes.get_post_ops();  // a copy, unlike `activation`'s
      const memory up = call.arguments[DNNL_ARG_ATTR_MULTIPLE_POST_OP(1) | DNNL_ARG_SRC_1] =
          wrap(up_, tokens);
      operations.append_binary(dnnl::algorithm::binary_mul, up.get_desc());
      attributes.set_post_ops(operations);
    }
    const dnnl::matmul::primitive_desc plan(engine_, call.arguments[DNNL_ARG_SRC].get_desc(),
                                            weights, biasDesc,
                                            call.arguments[DNNL_ARG_DST].get_desc(), attributes);
    implementation_ = plan.impl_info_str();
    if (implementation_.starts_with("ref"))
      throw dnnl::error(dnnl_unimplemented, "only the reference kernel");
    call.matmul = dnnl::matmul(plan);
    call.arguments[DNNL_ARG_WEIGHTS] = memory(plan.weights_desc(), engine_, nullptr);
    call.arguments[DNNL_ARG_SCRATCHPAD] = memory(plan.scratchpad_desc(), engine_);
    return call;
  }

  /// Adds the matmul of the weight's rows from `firstRow` on.
  void add(std::int64_t firstRow, const Matrix& output, const dnnl::post_ops& activation) {
    const Matrix& a = gemm_.a;
    const memory::dims sizes{a.shape.rows, output.shape.rows};
    std::set<std::int64_t, std::greater<>> counts(gemm_.spec().groupCounts.begin(),
                                                  gemm_.spec().groupCounts.end());
    if (counts.empty()) counts.insert(tokens_.shape.cols);
    counts.erase(0);

    // The order that it picks for the most tokens serves the other counts too.
    memory::desc order(sizes, typeOf(a.shape.type),
                       variant_.reordered ? memory::format_tag::any : memory::format_tag::ba);
    std::map<std::int64_t, Call> byCount;
    for (const std::int64_t count : counts) {
      byCount[count] = callFor(count, firstRow, output, activation, order);
      order = byCount[count].arguments[DNNL_ARG_WEIGHTS].get_desc();
    }

    const Buffer packed = Buffer::onHost(order.get_size() * a.shape.batches);
    for (int expert = 0; expert < a.shape.batches; ++expert) {
      memory plain({sizes, typeOf(a.shape.type), memory::dims{1, a.shape.ld}}, engine_,
                   a.at(0, firstRow, expert));
      memory weights(order, engine_, packed.data() + expert * order.get_size());
      dnnl::reorder(plain, weights).execute(stream_, plain, weights);
      stream_.wait();
    }
    const std::size_t copies = Rotation::copiesFor(rotatingBytes_, gemm_.weight().buffer.size());
    steps_.push_back(
        {&output, Rotation(gemm_.device(), packed, copies), order.get_size(), std::move(byCount)});
  }

  const Gemm& gemm_;
  Variant variant_;
  std::size_t rotatingBytes_;
  Routing routing_;
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  Matrix tokens_, output_, up_;
  std::vector<Step> steps_;
  std::string implementation_;
};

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

/// One call on the matrices as they lie.
Contender bareProduct(const Gemm& gemm, std::size_t rotatingBytes) try {
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  const auto transposeOf = [&](const Matrix& matrix, bool isTransposed) {
    const reference::Shape& shape = matrix.shape;
    const memory::desc desc(
        {shape.batches, shape.cols, shape.rows}, typeOf(shape.type),
        memory::dims{std::max(shape.batchStride, shape.ld * shape.cols), shape.ld, 1});
    return memory(isTransposed ? desc.permute_axes({0, 2, 1}) : desc, engine, matrix.data);
  };
  const Matrix output(gemm.device(), gemm.d.shape);
  const memory tokens = transposeOf(gemm.b, gemm.spec().transB),
               weights = transposeOf(gemm.a, gemm.spec().transA),
               result = transposeOf(output, false);
  const dnnl::matmul::primitive_desc plan(engine, tokens.get_desc(), weights.get_desc(),
                                          result.get_desc());
  const std::unordered_map<int, memory> arguments{
      {DNNL_ARG_SRC, tokens}, {DNNL_ARG_WEIGHTS, weights}, {DNNL_ARG_DST, result}};
  Rotation rotation(gemm.device(), gemm.a.buffer,
                    Rotation::copiesFor(rotatingBytes, gemm.a.buffer.size()));
  const Contender contender{plan.impl_info_str(), [=, kept = output, matmul = dnnl::matmul(plan),
                                                   stream = dnnl::stream(engine)]() mutable {
                              weights.set_data_handle(rotation.next());
                              matmul.execute(stream, arguments);
                              stream.wait();
                            }};
  if (contender.name.starts_with("ref"))
    throw Unsuitable("oneDNN has only its reference kernel for this");
  contender.call();
  if (!gemm.resembles(output)) throw Unsuitable("oneDNN's results are wrong for this problem");
  return contender;
} catch (const dnnl::error& error) {
  if (error.status != dnnl_unimplemented) throw;
  throw Unsuitable("oneDNN has no kernel for this problem here");
}

}  // namespace

Contender onednnPeer(const Gemm& gemm, std::size_t rotatingBytes) {
  const GemmSpec& spec = gemm.spec();
  const bool isBare = isBareProduct(gemm) && (!spec.transA || spec.transB || spec.batches > 1);
  if (!isBare) requireLinearLayer(gemm, "onednn");
  if (gemm.spec().a.scales || gemm.spec().b.scales || reference::bitsIn(gemm.spec().a.type) < 8)
    throw Unsuitable("--peer onednn takes no scales and no 4-bit type");
  omp_set_num_threads(gemm.device().threads());
  if (isBare) return bareProduct(gemm, rotatingBytes);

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
  if (candidates.empty()) throw Unsuitable("oneDNN has no kernel for this problem here");
  return fastestOf(gemm.device(), candidates);
}

}  // namespace weftlt::bench
