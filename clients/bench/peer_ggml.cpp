// ggml as a peer, called as llama.cpp calls it: f32 tokens, which it converts as part of the call.
#include <fmt/format.h>
#include <ggml-alloc.h>
#include <ggml-backend.h>
#include <ggml-cpu.h>
#include <ggml.h>

#include <memory>

#include "bench/peers.h"

namespace weftlt::bench {
namespace {

using client::Gemm;
using client::Matrix;

constexpr std::int64_t kBlock = 32;

ggml_type typeOf(const client::GemmSpec& spec) {
  const bool suits = spec.batches == 1 && !spec.bias && !spec.b.scales && !spec.a.ld &&
                     spec.activation == reference::Activation::none &&
                     reference::bitsIn(spec.b.type) > 8;
  const bool floats = suits && !spec.a.scales;
  const bool blocks = suits && spec.k % kBlock == 0;
  if (floats && spec.a.type == WEFTLT_R_32F) return GGML_TYPE_F32;
  if (floats && spec.a.type == WEFTLT_R_16F) return GGML_TYPE_F16;
  if (floats && spec.a.type == WEFTLT_R_16BF) return GGML_TYPE_BF16;
  if (const auto* format = reference::blockFormatOf(spec.a.type);
      floats && format != nullptr && spec.k % format->length == 0)
    return static_cast<ggml_type>(spec.a.type - WEFTLT_GGUF_TYPES);
  if (blocks && spec.a.type == WEFTLT_R_4I) return GGML_TYPE_Q4_0;
  if (blocks && spec.a.type == WEFTLT_R_8I) return GGML_TYPE_Q8_0;
  if (blocks && spec.a.type == WEFTLT_R_4F_E2M1) return GGML_TYPE_MXFP4;
  throw Unsuitable(
      "--peer ggml needs a floating B, no groups, epilogue or lda, and an A in f32_r, f16_r or "
      "bf16_r, or with a K of whole blocks in i4_r, i8_r, f4_r or a block type");
}

/// ggml's blocks: a scale, and then 32 codes. Byte j of 4-bit ones holds k = j and k = j + 16.
std::vector<std::uint8_t> blocksOf(const Gemm& gemm, ggml_type type) {
  const Matrix& a = gemm.a;
  const weftLtDataType_t scaleType = type == GGML_TYPE_MXFP4 ? WEFTLT_R_8F_UE8M0 : WEFTLT_R_16F;
  std::vector<std::uint8_t> blocks(ggml_row_size(type, a.shape.rows) * a.shape.cols);
  std::uint8_t* next = blocks.data();
  if (!ggml_is_quantized(type) || reference::blockFormatOf(a.shape.type) != nullptr) {
    std::copy_n(reinterpret_cast<const std::uint8_t*>(a.data), blocks.size(), next);
    return blocks;
  }
  for (std::int64_t row = 0; row < a.shape.cols; ++row) {
    for (std::int64_t k = 0; k < a.shape.rows; k += kBlock, next += ggml_type_size(type)) {
      reference::encode(scaleType, gemm.scalesA.scale(row, k), next);
      std::uint8_t* codes = next + reference::sizeOf(scaleType);
      const auto* ours = reinterpret_cast<const std::uint8_t*>(a.at(k, row));
      if (type == GGML_TYPE_Q8_0) std::copy_n(ours, kBlock, codes);
      for (int i = 0; type != GGML_TYPE_Q8_0 && i < kBlock; ++i) {
        const int code = (ours[i / 2] >> i % 2 * 4 & 15) ^ (type == GGML_TYPE_Q4_0 ? 8 : 0);
        codes[i % 16] |= code << i / 16 * 4;
      }
    }
  }
  return blocks;
}

/// The plain kind of buffer, and then those that repack.
std::vector<ggml_backend_buffer_type_t> bufferTypes() {
  std::vector types{ggml_backend_cpu_buffer_type()};
  ggml_backend_reg_t cpu = ggml_backend_cpu_reg();
  const auto extra = reinterpret_cast<ggml_backend_dev_get_extra_bufts_t>(
      ggml_backend_reg_get_proc_address(cpu, "ggml_backend_dev_get_extra_bufts"));
  for (auto* type = extra(ggml_backend_reg_dev_get(cpu, 0)); *type != nullptr; ++type)
    types.push_back(*type);
  return types;
}

const char* instructionSet() {
  if (ggml_cpu_has_avx512_vnni() != 0) return "avx512vnni";
  if (ggml_cpu_has_avx512() != 0) return "avx512";
  if (ggml_cpu_has_neon() != 0) return "neon";
  return ggml_cpu_has_avx2() != 0 ? "avx2" : "no-avx";
}

/// One graph for each copy of the weight.
class Layer {
 public:
  Layer(const Gemm& gemm, ggml_type type, std::size_t copies)
      : tokens_(gemm.device(), {WEFTLT_R_32F, gemm.spec().k, gemm.spec().n}),
        output_(gemm.device(), {WEFTLT_R_32F, gemm.spec().m, gemm.spec().n}),
        weightContext_(newContext(copies)),
        graphContext_(newContext(copies)) {
    const client::GemmSpec& spec = gemm.spec();
    client::check(weftLtRepack(gemm.device(), gemm.b.layout(), gemm.b.data, tokens_.layout(),
                               tokens_.data, nullptr));
    ggml_tensor* tokens = ggml_new_tensor_2d(graphContext_.get(), GGML_TYPE_F32, spec.k, spec.n);
    tokens->data = tokens_.data;
    for (std::size_t copy = 0; copy < copies; ++copy) {
      weights_.push_back(ggml_new_tensor_2d(weightContext_.get(), type, spec.k, spec.m));
      ggml_tensor* product = ggml_mul_mat(graphContext_.get(), weights_.back(), tokens);
      product->data = output_.data;
      graphs_.push_back(ggml_new_graph_custom(graphContext_.get(), kGraphSize, false));
      ggml_build_forward_expand(graphs_.back(), product);
    }
    ggml_threadpool_params threads = ggml_threadpool_params_default(gemm.device().threads());
    pool_ = {ggml_threadpool_new(&threads), ggml_threadpool_free};
  }

  /// False if this kind of buffer has no kernel for the layer.
  bool load(ggml_backend_buffer_type_t kind, const std::vector<std::uint8_t>& blocks, int threads) {
    buffer_ = {ggml_backend_alloc_ctx_tensors_from_buft(weightContext_.get(), kind),
               ggml_backend_buffer_free};
    if (!buffer_) throw std::runtime_error("ggml is out of memory");
    if (!ggml_backend_dev_supports_op(ggml_backend_reg_dev_get(ggml_backend_cpu_reg(), 0),
                                      ggml_graph_node(graphs_[0], 0)))
      return false;
    for (ggml_tensor* weight : weights_)
      ggml_backend_tensor_set(weight, blocks.data(), 0, blocks.size());
    plan_ = ggml_graph_plan(graphs_[0], threads, pool_.get());
    work_ = client::Buffer::onHost(plan_.work_size);
    plan_.work_data = reinterpret_cast<std::uint8_t*>(work_.data());
    return true;
  }

  const Matrix& run() {
    ggml_graph_compute(graphs_[turn_++ % graphs_.size()], &plan_);
    return output_;
  }

 private:
  static constexpr std::size_t kGraphSize = 8;

  static std::shared_ptr<ggml_context> newContext(std::size_t copies) {
    const std::size_t each =
        2 * ggml_tensor_overhead() + ggml_graph_overhead_custom(kGraphSize, false);
    return {ggml_init({copies * each, nullptr, true}), ggml_free};
  }

  Matrix tokens_, output_;
  std::shared_ptr<ggml_context> weightContext_, graphContext_;
  std::shared_ptr<ggml_backend_buffer> buffer_;
  std::shared_ptr<ggml_threadpool> pool_;
  std::vector<ggml_tensor*> weights_;
  std::vector<ggml_cgraph*> graphs_;
  ggml_cplan plan_{};
  client::Buffer work_;
  std::size_t turn_ = 0;
};

}  // namespace

Contender ggmlPeer(const Gemm& gemm, std::size_t rotatingBytes) {
  requireLinearLayer(gemm, "ggml");
  const ggml_type type = typeOf(gemm.spec());
  const std::vector<std::uint8_t> blocks = blocksOf(gemm, type);
  ggml_log_set([](ggml_log_level, const char*, void*) {}, nullptr);

  std::vector<Contender> candidates;
  for (ggml_backend_buffer_type_t kind : bufferTypes()) {
    if (!candidates.empty() && !ggml_is_quantized(type)) break;
    const auto layer = std::make_shared<Layer>(
        gemm, type, Rotation::copiesFor(rotatingBytes, gemm.weight().buffer.size()));
    if (!layer->load(kind, blocks, gemm.device().threads()) || !gemm.resembles(layer->run()))
      continue;
    candidates.push_back({fmt::format("{} {} {}", ggml_type_name(type),
                                      ggml_backend_buft_name(kind), instructionSet()),
                          [layer] { layer->run(); }});
  }
  if (candidates.empty()) throw Unsuitable("ggml has no kernel for this problem here");
  return fastestOf(gemm.device(), candidates);
}

}  // namespace weftlt::bench
