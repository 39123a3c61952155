// The table of models: what each module is, and how it is cut between ranks.
//
// A cell holds shell patterns, parted by spaces. `types` are matched against a config's model_type,
// and `names` against the last parts of a module's name. In each list the first row that matches
// counts. test_architectures.py holds the table against transformers' own modules.
#pragma once

#include <cstdint>
#include <string_view>

namespace weftlt::model {

enum class Role : std::uint8_t {
  linear,
  experts,  // linear too, and may be a stack of [experts, M, K]
  head,     // its errors reach the logits directly, so it keeps more bits
  router,   // its choices must not change, so it is never packed
  adapter,  // it may still be trained, so it is not packed either
  other,    // embeddings and norms
};

enum class Orientation : std::uint8_t {
  rows,      // [M, K], as nn.Linear has it
  columns,   // [K, M]
  likeGpt2,  // either; the shapes of the layers that widen tell
};

/// Where a module that holds both the gate and the up projection has the gate's rows.
enum class Gate : std::uint8_t {
  none,
  first,
  interleaved,
  usuallyFirst,  // a stack that looks like gpt-oss's may be either
};

struct Kind {
  Role role = Role::linear;
  Orientation orientation = Orientation::rows;
  Gate gate = Gate::none;
};

struct Module {
  std::string_view types;
  std::string_view names;
  Kind kind;
};

// clang-format off
/// A matrix that no row matches is a linear layer.
inline constexpr Module kModules[] = {
    {"*", "lora_* lora_*.* modules_to_save.* prompt_encoder.*.* prompt_encoder.*.*.*", {Role::adapter}},

    // A GGUF file has names of its own, whatever its model is.
    {"gguf", "attn_output attn_[qkv] attn_qkv ffn_gate ffn_up ffn_down ffn_*_shexp", {Role::linear}},
    {"gguf", "ffn_gate_exps ffn_up_exps ffn_down_exps", {Role::experts}},
    {"gguf", "output", {Role::head}},
    {"gguf", "*", {Role::other}},

    // Heads, under other names than kHeads gives.
    {"pi0", "gemma_expert.lm_head", {Role::other}},
    {"*", "*lm_head lm_heads.* embed_out unembed", {Role::head}},
    {"cohere_asr", "log_softmax.mlp.layer0", {Role::head}},
    {"deepseek_v4", "head", {Role::head}},
    {"ergo mistral_large4*", "output", {Role::head}},
    {"ultrabert ultravbert", "cls head.decoder", {Role::head}},

    // Routers, and the small gates beside them.
    {"*", "*router* *router*.* *_expert_gate mlp.gate mlp.gate.* *moe.gate feed_forward.gate ffn.gate", {Role::router}},
    {"nemotron_h*", "mixer.gate", {Role::router}},
    {"mistral_large4*", "gate", {Role::router}},

    // Experts.
    {"gpt_oss", "gate_up_proj", {Role::experts, Orientation::columns, Gate::interleaved}},
    {"openai_privacy_filter llama4*", "experts.gate_up_proj", {Role::experts, Orientation::columns, Gate::first}},
    {"gpt_oss openai_privacy_filter llama4*", "experts.down_proj", {Role::experts, Orientation::columns}},
    {"aria*", "experts.fc1", {Role::experts, Orientation::columns, Gate::first}},
    {"aria*", "experts.fc2", {Role::experts, Orientation::columns}},
    {"ergo", "feed_forward.up_proj feed_forward.down_proj", {Role::experts, Orientation::columns}},
    {"granitemoe* jetmoe", "*moe.input_linear *mlp.input_linear", {Role::experts, Orientation::rows, Gate::first}},
    {"granitemoe* jetmoe", "input_linear output_linear", {Role::experts}},
    {"inkling*", "*w13_weight", {Role::experts, Orientation::rows, Gate::interleaved}},
    {"inkling*", "*w2_weight", {Role::experts}},
    {"step3p7*", "moe.gate_proj moe.up_proj moe.down_proj", {Role::experts}},
    {"*", "mlp1_weight", {Role::experts, Orientation::rows, Gate::interleaved}},
    {"*", "*experts.gate_up_proj experts.*.gate_up_proj", {Role::experts, Orientation::rows, Gate::usuallyFirst}},
    {"*", "*experts.gate_proj *experts.up_proj *experts.down_proj mlp2_weight", {Role::experts}},

    // Linear layers that are stored in a way of their own.
    {"phi4_multimodal*", "feed_forward_*.gate_up_proj", {Role::linear}},  // its gate comes second
    {"*", "gate_up_proj", {Role::linear, Orientation::rows, Gate::first}},
    {"gpt2 openai-gpt imagegpt decision_transformer clvp*", "c_attn q_attn c_fc c_proj", {Role::linear, Orientation::columns}},
    {"gpt_bigcode gpt_neo starcoder2", "c_attn q_attn c_fc c_proj", {Role::linear}},
    {"*", "c_attn q_attn c_fc c_proj", {Role::linear, Orientation::likeGpt2}},
    {"ovis2_5", "vte", {Role::linear, Orientation::columns}},

    // Linear layers with the name of an embedding.
    {"*", "*embed*_proj* embedding_hidden_mapping_in embedding_transformation patch_embedding", {Role::linear}},
    {"apertus1p5*", "quantize.embedding", {Role::linear}},
    {"decision_transformer", "embed_action embed_return embed_state", {Role::linear}},
    {"fuyu", "vision_embed_tokens", {Role::linear}},
    {"gradium*", "cond_embed", {Role::linear}},
    {"lilt", "box_linear_embeddings", {Role::linear}},
    {"luke", "entity_embedding_dense", {Role::linear}},
    {"markuplm", "xpath_unitseq2_embeddings", {Role::linear}},
    {"molmo3", "build_subpatch_embeddings", {Role::linear}},
    {"oneformer", "class_embed", {Role::linear}},
    {"patchtst", "input_embedding", {Role::linear}},
    {"prophetnet", "relative_pos_embeddings", {Role::linear}},
    {"radio nemotron_h_omni", "patch_generator.*embedder", {Role::linear}},
    {"vjepa2", "predictor_embeddings", {Role::linear}},

    // Embeddings and norms.
    {"*", "*embed* *_emb wte wpe shared relative_attention_bias codebook *norm", {Role::other}},
    {"*", "embed_tokens.[0-9]* *embeddings.[0-9]* input_embeds_layers.[0-9]* point_embed.[0-9]*", {Role::other}},
    {"canine", "char_embeddings.*", {Role::other}},
    {"ctrl", "w", {Role::other}},
    {"inkling*", "audio.encoder", {Role::other}},
    {"lw_detr rf_detr mask2former", "query_feat queries_features", {Role::other}},
    {"phi4_multimodal", "bias_values", {Role::other}},
    {"qwen2_5_omni*", "audio_bos_eos_token", {Role::other}},
    {"sam* edgetam*", "*_token mask_tokens reference_points", {Role::other}},
    {"speecht5", "pe_k", {Role::other}},
    {"wavtokenizer", "norm.scale norm.shift", {Role::other}},
};

/// The layer that makes the logits. A checkpoint leaves it out if it is tied to the embedding.
struct Head {
  std::string_view types;
  std::string_view name;
  /// The first of these patterns that matches any matrix must match just one.
  std::string_view embeddings =
      "shared language_model.embed_tokens language_model.*.embed_tokens decoder.embed_tokens "
      "model.embed_tokens *embed_tokens word_embeddings tok_embeddings wte";
};

inline constexpr Head kHeads[] = {
    {"bert big_bird deberta* ernie fnet layoutlm megatron-bert mobilebert mra nomic_bert nystromformer "
     "rembert roc_bert roformer squeezebert tapas visual_bert yoso", "cls.predictions.decoder"},
    {"bert-generation camembert data2vec-text esm esmc gte ibert jina_embeddings_v3 longformer luke "
     "mpnet reformer *roberta* xmod", "lm_head.decoder"},
    {"albert", "predictions.decoder"},
    {"biogpt trocr", "output_projection"},
    {"blip", "text_decoder.cls.predictions.decoder", "text_decoder.*.*.word_embeddings"},
    {"blip-2 instructblip* llama4", "language_model.lm_head"},
    {"canary cohere_asr* moonshine* whisper", "proj_out", "decoder.embed_tokens token_embedding"},
    {"convbert electra", "generator_lm_head"},
    {"ctrl", "lm_head", "w"},
    {"distilbert", "vocab_projector"},
    {"flaubert xlm", "pred_layer.proj", "embeddings"},
    {"git", "output"},
    {"gpt_neox*", "embed_out", "embed_in"},
    {"kosmos-2*", "text_model.lm_head"},
    {"*mamba mamba2", "lm_head", "embeddings"},
    {"modernbert*", "decoder", "tok_embeddings"},
    {"openai-gpt", "lm_head", "tokens_embed"},
    {"pi0 pi05 pocket_tts", ""},  // they have none
    {"pix2struct", "decoder.lm_head"},
    {"rwkv", "head", "embeddings"},
    {"speecht5", "text_decoder_postnet.lm_head", "decoder.prenet.embed_tokens"},
    {"t5gemma*", "lm_head.out_proj", "decoder.embed_tokens embed_tokens"},
    {"ultrabert", "head.decoder", "*embeddings embed_tokens"},
    {"xlnet", "lm_loss", "word_embedding"},
    {"*", "lm_head"},
};

/// The classes of transformers that have that head, as a config's `architectures` names them.
inline constexpr std::string_view kClassesWithHead =
    "*LM *LMHead* *DoubleHeads* *Generation *GenerationDecoder *ForPreTraining *ToText *ToSpeech "
    "MarianMTModel *EncoderDecoderModel";

/// Two modules side by side that are a gate and its up projection, and what they are called as one.
struct Pair {
  std::string_view gate;
  std::string_view up;
  std::string_view joined;
};

inline constexpr Pair kPairs[] = {
    {"gate_proj", "up_proj", "gate_up_proj"},
    {"w1", "w3", "w13"},
    {"wi_0", "wi_1", "wi"},
    {"ffn_gate", "ffn_up", "ffn_gate_up"},
    {"ffn_gate_exps", "ffn_up_exps", "ffn_gate_up_exps"},
};

/// The same for Q, K and V.
struct Triple {
  std::string_view query;
  std::string_view key;
  std::string_view value;
  std::string_view joined;
};

inline constexpr Triple kTriples[] = {
    {"q_proj", "k_proj", "v_proj", "qkv_proj"},
    {"query", "key", "value", "qkv"},
    {"q", "k", "v", "qkv"},
    {"q_lin", "k_lin", "v_lin", "qkv_lin"},
};

enum class Cut : std::uint8_t {
  unknown,       // a block with such a tensor is refused
  whole,         // every rank has all of it
  queries,       // rows, by heads
  keys,          // rows, by the heads of K and V, which ranks may share
  fusedHeads,    // the rows of Q, K and V, each by itself
  headColumns,
  widthRows,     // a gate and an up each by itself
  widthColumns,
};

struct CutModule {
  std::string_view types;
  std::string_view names;
  Cut cut;
};

/// test_tensor_parallel.py proves each. A checkpoint that names no type is cut by the same rows.
inline constexpr std::string_view kTypesThatAreCut =
    "gemma gemma2 gemma3_text gpt2 gpt_oss granite llama mistral mixtral phi3 qwen2 qwen2_moe qwen3 "
    "qwen3_moe smollm3";

inline constexpr CutModule kCuts[] = {
    {"gpt2", "attn.c_attn", Cut::fusedHeads},
    {"gpt2", "attn.c_proj", Cut::headColumns},
    {"gpt2", "mlp.c_fc", Cut::widthRows},
    {"gpt2", "mlp.c_proj", Cut::widthColumns},
    {"gpt2", "attn.bias attn.masked_bias", Cut::whole},
    {"gpt_oss", "sinks", Cut::whole},
    {"gemma3_text qwen3*", "q_norm k_norm", Cut::whole},
    {"*", "q_proj", Cut::queries},
    {"*", "k_proj v_proj", Cut::keys},
    {"*", "qkv_proj", Cut::fusedHeads},
    {"*", "o_proj", Cut::headColumns},
    {"*", "gate_proj up_proj gate_up_proj w1 w3 w13 lm_head", Cut::widthRows},
    {"*", "down_proj w2", Cut::widthColumns},
    {"*", "inv_freq [qkv]_scale kv_scale prob_scale score", Cut::whole},
};
// clang-format on

}  // namespace weftlt::model
