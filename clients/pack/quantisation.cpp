#include "pack/quantisation.h"

#include <cctype>

namespace weftlt::pack {
namespace {

/// Keys that choose the modules, which their tensors show, or only affect activations or loading.
constexpr std::string_view kAlwaysInert =
    "quant_method modules_to_not_convert modules_to_convert ignore ignored_layers exclude_modules "
    "lm_head backend producer provider meta dequantize activation_scheme kv_cache_scheme";
/// Keys that say how the codes were found or which kernel should run them. The zero points are
/// stored whether or not they are symmetric.
constexpr std::string_view kInertInWords =
    "sym zero_point damp_* true_sequential static_groups act_group_aware hyb_act mse v2 v2_alpha "
    "gptaq fallback hessian tokenizer dataset batch_size pad_token_id model_seqlen "
    "max_input_length cache_block_outputs model_name_or_path model_file_base_name "
    "block_name_to_quantize module_name_preceding_first_block modules_in_block_to_quantize "
    "inside_layer_modules use_cuda_fp16 *exllama* do_fuse fuse_max_seq_len modules_to_fuse "
    // AutoRound's, which it also writes into its other exports.
    "amp autoround_version model_free train_bs enable_*_tuning enable_quanted_input enable_alg_ext "
    "enable_torch_compile gradient_accumulate_steps iters lr minmax_lr low_gpu_mem_usage nsamples "
    "seqlen quant_block_list to_quant_block_names supported_types scale_dtype act_bits "
    "act_data_type act_group_size act_sym act_dynamic static_*";

std::string lowered(std::string word) {
  for (char& letter : word)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return word;
}

/// The keys of one or more objects that speak of the same thing. Each must be taken or be inert.
class Keys {
 public:
  explicit Keys(std::vector<json> objects) : objects_(std::move(objects)) {
    for (const json& object : objects_)
      require(object.is_object(), "it has ", shown(object), " where an object is needed");
  }

  static Keys of(const json& object) { return Keys(std::vector<json>(1, object)); }

  bool has(std::string_view names) const { return !Keys(*this).take(names).is_null(); }

  /// Quantisers have several names for one thing. All that are there must agree.
  json take(std::string_view names) {
    json found;
    for (const std::string& name : model::wordsOf(names)) {
      for (json& object : objects_) {
        json value = member(object, name);
        object.erase(name);
        if (value.is_string()) value = lowered(value);
        if (value.is_null()) continue;
        if (!found.is_null() && found != value)
          refuse(name, " is ", shown(value), ", but is also given as ", shown(found));
        found = value;
        last_ = name;
      }
    }
    return found;
  }

  std::optional<Index> number(std::string_view names) {
    const json value = take(names);
    return wholeNumber(value, last_);
  }

  std::optional<bool> flag(std::string_view names) {
    const json value = take(names);
    if (value.is_null()) return std::nullopt;
    require(value.is_boolean(), last_, " is neither true nor false");
    return value.get<bool>();
  }

  /// One of `allowed`, or empty if it is not there.
  std::string choice(std::string_view names, std::string_view allowed) {
    const json value = take(names);
    if (value.is_null()) return "";
    const std::vector<std::string> words = model::wordsOf(allowed);
    if (!value.is_string() || std::ranges::count(words, value.get<std::string>()) == 0)
      refuse(last_, " is ", shown(value), "; weftLt reads only these: ", allowed);
    return value;
  }

  std::optional<Block> block(std::string_view names) {
    const json value = take(names);
    if (value.is_null()) return std::nullopt;
    require(value.is_array() && value.size() == 2, last_, " is not two numbers");
    const Block sizes{wholeNumber(value[0], last_).value_or(0),
                      wholeNumber(value[1], last_).value_or(0)};
    require(sizes.rows > 0 && sizes.columns > 0, last_, " has a size that is not above 0");
    return sizes;
  }

  /// -1 is all of K.
  std::optional<Block> group(std::string_view names) {
    const std::optional<Index> size = number(names);
    if (!size) return std::nullopt;
    require(*size > 0 || *size == -1, last_, " is ", *size, "; it must be above 0, or -1");
    return Block{1, std::max<Index>(*size, 0)};
  }

  /// The values of an object, such as those for each pattern of modules.
  json table(std::string_view name) {
    json value = take(name);
    require(value.is_null() || value.is_object(), last_, " is not an object");
    return value;
  }

  void finish(std::string_view inert = "") const {
    for (const json& object : objects_) {
      for (const auto& [key, value] : object.items()) {
        const bool plainName = key.find('.') == std::string::npos;
        if (value.empty() ||
            (plainName && (model::matches(inert, key) || model::matches(kAlwaysInert, key))))
          continue;
        refuse(Quoted{key}, " is ", shown(value),
               ", which may change the weights' values, and weftLt does not know how");
      }
    }
  }

 private:
  std::vector<json> objects_;
  std::string last_;
};

using Schemes = std::vector<Scheme>;

/// What the whole config, or its entry for some modules, says of codes that are packed in words.
Scheme readWordScheme(Keys& keys, Scheme scheme) {
  scheme.bits = keys.number("bits w_bit wbits").value_or(scheme.bits);
  if (const auto group = keys.group("group_size q_group_size")) scheme.block = group;
  scheme.mayBeReordered = keys.flag("desc_act").value_or(scheme.mayBeReordered);
  scheme.centred = keys.flag("sym").value_or(scheme.centred);
  keys.choice("data_type", "int int_sym int_asym float fp");
  keys.choice("pack_dtype", "int32");
  require(!keys.flag("is_marlin_format").value_or(false),
          "is_marlin_format is true, which weftLt cannot read");
  return scheme;
}

Schemes readWords(Keys& keys, Encoding encoding) {
  Schemes schemes{readWordScheme(keys, {encoding})};
  for (const char* name : {"dynamic", "extra_config", "regex_config"}) {
    for (const json& entry : keys.table(name)) {
      if (entry.is_boolean()) continue;  // a module that is left out
      Keys own = Keys::of(entry);
      const Scheme scheme = readWordScheme(own, schemes.front());
      if (std::ranges::count(schemes, scheme) == 0) schemes.push_back(scheme);
      own.finish(kInertInWords);
    }
  }
  keys.finish(kInertInWords);
  return schemes;
}

Encoding gptqVersion(std::optional<Encoding> stated, const Options& options) {
  require(!stated || !options.gptqVersion || stated == options.gptqVersion,
          "it names another format than --gptq-v1 or --gptq-v2 does");
  return stated.value_or(options.gptqVersion.value_or(Encoding::gptq));
}

Schemes readGptq(Keys& keys, const Options& options) {
  const std::string format = keys.choice("checkpoint_format format", "gptq gptq_v2");
  const Encoding stated = format == "gptq" ? Encoding::gptq : Encoding::gptqV2;
  return readWords(keys,
                   gptqVersion(format.empty() ? std::nullopt : std::optional(stated), options));
}

Schemes readAwq(Keys& keys, const Options& /*options*/) {
  keys.choice("checkpoint_format format version", "gemm");
  return readWords(keys, Encoding::awq);
}

Schemes readAutoRound(Keys& keys, const Options& options) {
  // Before it had a packing_format, AutoRound wrote the same words as its backend.
  const std::string format = keys.choice(keys.has("packing_format") ? "packing_format" : "backend",
                                         "auto_round auto_round:gptqmodel auto_round:auto_gptq "
                                         "auto_round:gptq auto_round:auto_awq auto_round:awq auto");
  if (format.ends_with("awq")) return readWords(keys, Encoding::awq);
  const bool asTheyAre = format == "auto_round" || format.ends_with("gptqmodel");
  return readWords(keys, gptqVersion(asTheyAre ? Encoding::gptqV2 : Encoding::gptq, options));
}

/// A scale for the tensor or for each row, which a scale's shape tells apart.
Schemes unblockedFp8() {
  return {{Encoding::dense, 8, Block{0, 0}, true}, {Encoding::dense, 8, Block{1, 0}, true}};
}

Schemes readFp8(Keys& keys, const Options& /*options*/) {
  const std::optional<Block> block = keys.block("weight_block_size");
  keys.choice("expert_dtype", "fp8");
  // AutoRound's export repeats the blocks as its group_size.
  keys.finish(text(kInertInWords, " fmt scale_fmt activation_scale_ub bits data_type group_size"));
  return block ? Schemes{{Encoding::dense, 8, block, true}} : unblockedFp8();
}

Schemes readMxfp4(Keys& keys, const Options& /*options*/) {
  keys.finish();
  return {{Encoding::mxfp4, 4, Block{1, 32}}};
}

Schemes readModelOpt(Keys& keys, const Options& /*options*/) {
  const std::string algorithm =
      keys.choice("quant_algo", "fp8 fp8_per_channel_per_token nvfp4 w4a16_nvfp4 mxfp8");
  require(!algorithm.empty(), "quant_algo is missing");
  const bool isNvfp4 = algorithm.ends_with("nvfp4");
  const bool isMxfp8 = algorithm == "mxfp8";
  const Index group = isNvfp4 ? kNvfp4Group : 32;
  require((!isNvfp4 && !isMxfp8) || keys.number("group_size").value_or(group) == group,
          "group_size is not ", algorithm, "'s ", group);
  keys.finish("config_groups kv_cache_quant_algo");
  if (isNvfp4) return {{Encoding::nvfp4}};
  if (!isMxfp8) return unblockedFp8();
  return {{.bits = 8, .block = Block{1, group}, .isFloat = true, .hasExponents = true}};
}

std::string compressedFormat(Keys& keys) {
  return keys.choice(
      "format",
      "pack-quantized int-quantized float-quantized naive-quantized mxfp4-pack-quantized "
      "nvfp4-pack-quantized mxfp8-quantized mixed-precision dense");
}

Scheme readCompressedWeights(const json& weights, const std::string& format) {
  Keys keys = Keys::of(weights);
  Scheme scheme{.bits = keys.number("num_bits").value_or(8),
                .isFloat = keys.choice("type", "int float") == "float",
                .hasZeros = !keys.flag("symmetric").value_or(true)};
  const std::optional<Block> group = keys.group("group_size");
  const std::optional<Block> block = keys.block("block_structure");
  const std::string strategy = keys.choice("strategy", "tensor channel group tensor_group block");
  scheme.block = strategy == "tensor"          ? Block{0, 0}
                 : strategy == "channel"       ? Block{1, 0}
                 : strategy.ends_with("group") ? group
                 : strategy == "block"         ? block
                                               : group.value_or(Block{0, 0});
  require(scheme.block.has_value(), "the strategy ", strategy,
          " lacks its group_size or block_structure");
  const json order = keys.take("actorder");
  scheme.mayBeReordered =
      !order.is_null() && order != false && order != "weight" && order != "static";
  require(!keys.flag("dynamic").value_or(false),
          "the weights are dynamic, and so have no stored scales");
  scheme.hasExponents = format.starts_with("mxfp8") || keys.take("scale_dtype") == "torch.uint8";
  keys.finish("observer observer_kwargs scale_dtype zp_dtype");

  const bool inWords =
      format == "pack-quantized" || (format == "mixed-precision" && scheme.bits < 8);
  if (inWords)
    scheme.encoding = scheme.isFloat == true ? Encoding::mxfp4 : Encoding::compressedTensors;
  if (format.starts_with("mxfp4")) scheme.encoding = Encoding::mxfp4;
  if (format.starts_with("nvfp4") || strategy == "tensor_group") {
    require(
        scheme.bits == 4 && scheme.isFloat == true && scheme.block == Block{1, kNvfp4Group},
        "weftLt reads the strategy tensor_group only as NVFP4, of 4-bit floats in groups of 16");
    scheme.encoding = Encoding::nvfp4;
  }
  return scheme;
}

Schemes readCompressed(Keys& keys, const Options& /*options*/) {
  const std::string format = compressedFormat(keys);
  Schemes schemes;
  for (const json& given : keys.table("config_groups")) {
    Keys group = Keys::of(given);
    const std::string own = compressedFormat(group);
    if (const json weights = group.take("weights"); !weights.is_null())
      schemes.push_back(readCompressedWeights(weights, own.empty() ? format : own));
    group.finish("targets input_activations output_activations");
  }
  const json sparsity = keys.take("sparsity_config");
  require(sparsity.empty() || member(sparsity, "format") == "dense",
          "sparsity_config has a format that weftLt cannot read");
  keys.finish(
      "version quantization_status global_compression_ratio run_compressed "
      "use_optimized_inference");
  return schemes;
}

struct Method {
  std::string_view name;
  Schemes (*read)(Keys&, const Options&);
  /// Keys that only this method writes. Older quantisers' files name no method.
  std::string_view marks = {};
};

constexpr std::array<Method, 9> kMethods{
    {{"compressed-tensors", readCompressed, "config_groups"},
     {"auto-round", readAutoRound, "packing_format"},
     {"awq", readAwq, "zero_point w_bit version"},
     {"gptq", readGptq, "bits desc_act checkpoint_format format"},
     {"fp8", readFp8, "weight_block_size"},
     {"fbgemm_fp8", readFp8},
     {"intel/auto-round", readAutoRound},
     {"modelopt", readModelOpt, "quant_algo"},
     {"mxfp4", readMxfp4}}};

const Method& methodOf(Keys& keys) {
  std::string known;
  for (const Method& method : kMethods) known.append(known.empty() ? "" : " ").append(method.name);
  const std::string name = keys.choice("quant_method method", known);
  const auto* found = std::ranges::find_if(kMethods, [&](const Method& method) {
    if (!name.empty()) return method.name == name;
    return std::ranges::any_of(model::wordsOf(method.marks),
                               [&](const auto& key) { return keys.has(key); });
  });
  require(found != kMethods.end(), "it has no quant_method");
  return *found;
}

}  // namespace

Quantisation Quantisation::read(const Config& config, const Options& options) {
  if (config.quantisations().empty()) return {};
  return about("the quantization_config", [&] {
    Keys keys(config.quantisations());
    const Method& method = methodOf(keys);
    return Quantisation{std::string(method.name), method.read(keys, options)};
  });
}

}  // namespace weftlt::pack
