#include "pack/recognise.h"

#include <fnmatch.h>

#include <algorithm>
#include <cstring>

#include "common/require.h"

namespace weftlt::pack {
namespace {

using client::require;

bool isFloat(const TensorInfo& tensor) {
  return tensor.dtype == "F32" || tensor.dtype == "F16" || tensor.dtype == "BF16" ||
         tensor.dtype == "F64";
}

Index extent(const TensorInfo& tensor, int fromLast) {
  require(std::ssize(tensor.shape) > fromLast, "\"{}\" has the shape {}, with too few dimensions",
          tensor.name, tensor.shape);
  return static_cast<Index>(
      std::min<std::uint64_t>(tensor.shape.rbegin()[fromLast], INT64_MAX / 64));
}

class Recogniser {
 public:
  Recogniser(const Checkpoint& checkpoint, const Options& options)
      : checkpoint_(checkpoint), options_(options) {
    // GPT-2 stores [K, M], but later models have its names on ordinary layers.
    for (const auto& [name, tensor] : checkpoint.tensors()) {
      if ((name.ends_with("c_attn.weight") || name.ends_with("c_fc.weight")) &&
          tensor->shape.size() == 2)
        hasConv1d_ |= tensor->shape[0] < tensor->shape[1];
    }
    hasConv1d_ |= checkpoint.setting("model_type") == "gpt2";
  }

  void consider(const StoredTensor& tensor, std::map<std::string, Source>& found) {
    const std::string& name = tensor.name;
    const auto strip = [&](std::string_view suffix) {
      if (name.ends_with(suffix)) module_ = name.substr(0, name.size() - suffix.size());
      return name.ends_with(suffix);
    };
    std::optional<Source> source;
    if (options_.exclude.match(name)) return;
    if (strip(".qweight")) {
      source = wordsByGroup(tensor);
    } else if (strip(".weight_packed")) {
      source = tensor.dtype == "U8" ? mxfp4(tensor, ".weight_scale") : compressed(tensor);
    } else if (tensor.dtype == "U8" && (strip("_blocks") || strip(".blocks"))) {
      source = mxfp4(tensor, name.substr(module_.size(), 1) + "scales");
    } else {
      const bool named = strip(".weight") || (name == "weight" && strip("weight"));
      if (!named) module_ = name;
      source = dense(tensor, named);
    }
    if (!source) return;
    source->bias = biasOf(*source);
    source->validate();
    require(found.emplace(module_, *source).second, "its module has a second weight");
  }

 private:
  const StoredTensor* sibling(const std::string& suffix) const {
    return checkpoint_.find(module_ + suffix);
  }

  const StoredTensor& needed(const std::string& suffix) const {
    require(sibling(suffix) != nullptr, "it needs \"{}{}\", which is missing", module_, suffix);
    return *sibling(suffix);
  }

  void refuseSiblings(std::initializer_list<const char*> suffixes, const char* scheme) const {
    for (const char* suffix : suffixes)
      require(sibling(suffix) == nullptr, "it is quantised by {}, which weftLt cannot represent",
              scheme);
  }

  std::optional<TensorInfo> biasOf(const Source& source) const {
    const std::string stem =
        module_.ends_with("_weight") ? module_.substr(0, module_.size() - 7) : module_;
    for (const char* suffix : {".bias", "_bias"}) {
      const StoredTensor* bias = checkpoint_.find(stem + suffix);
      if (bias != nullptr && isFloat(*bias) &&
          bias->size() * 8 == bias->bits() * source.experts * source.m)
        return *bias;
    }
    return std::nullopt;
  }

  /// The configured size if it gives this many groups, and else the least power of two that does.
  Index groupSizeOf(Index k, Index groups) const {
    if (groups <= 1) return 0;
    nlohmann::json stated = checkpoint_.quantisation("group_size");
    if (stated.is_null()) stated = checkpoint_.quantisation("q_group_size");
    for (const auto& scheme : checkpoint_.quantisation("config_groups"))
      stated = scheme.value("/weights/group_size"_json_pointer, stated);
    if (stated.is_number_integer() && stated > 0 && stated <= INT32_MAX &&
        ceilDiv(k, stated) == groups)
      return stated;
    Index size = 1;
    while (ceilDiv(k, size) > groups) size *= 2;
    return ceilDiv(k, size) == groups ? size : ceilDiv(k, groups);
  }

  void requireGroupsInOrder(const Source& source, const char* suffix) const {
    const StoredTensor* indices = sibling(suffix);
    if (indices == nullptr || indices->bytes.empty()) return;
    require(indices->dtype == "I32" && std::ssize(indices->bytes) == 4 * source.k,
            "\"{}\" is not one I32 for each of K", indices->name);
    for (Index k = 0; k < source.k; ++k) {
      std::int32_t group = 0;
      std::memcpy(&group, &indices->bytes[4 * k], sizeof group);
      require(
          group == (source.groupSize > 0 ? k / source.groupSize : 0),
          "\"{}\" has its groups out of order (act-order, desc_act), which weftLt cannot represent",
          indices->name);
    }
  }

  /// GPTQ packs its words along K, and AWQ along M.
  Source wordsByGroup(const StoredTensor& tensor) const {
    Source source{.weight = tensor, .scales = needed(".scales"), .zeros = needed(".qzeros")};
    source.m = extent(needed(".scales"), 0);
    const Index zeroBits = source.m > 0 ? extent(needed(".qzeros"), 0) * 32 / source.m : 0;
    const nlohmann::json& format = checkpoint_.quantisation("checkpoint_format");
    require(format.is_null() || format == "gptq" || format == "gptq_v2",
            "its checkpoint_format is {}, which weftLt cannot represent", format.dump());
    require(tensor.dtype == "I32" && zeroBits == 4,
            "it has {}-bit codes, and weftLt takes GPTQ and AWQ (GEMM) in 4 bits only", zeroBits);
    const bool awq = extent(tensor, 0) != source.m;
    source.encoding = awq                                      ? Encoding::awq
                      : options_.gptqV2 || format == "gptq_v2" ? Encoding::gptqV2
                                                               : Encoding::gptq;
    source.k = extent(tensor, 1) * (awq ? 1 : 8);
    source.groupSize = groupSizeOf(source.k, extent(needed(".scales"), 1));
    requireGroupsInOrder(source, ".g_idx");
    return source;
  }

  Source compressed(const StoredTensor& tensor) const {
    Source source{.encoding = Encoding::compressedTensors,
                  .m = extent(tensor, 1),
                  .weight = tensor,
                  .scales = needed(".weight_scale")};
    const StoredTensor& shape = needed(".weight_shape");
    require((shape.dtype == "I64" || shape.dtype == "I32") && shape.size() * 8 == 2 * shape.bits(),
            "\"{}\" is not two integers", shape.name);
    std::memcpy(&source.k, &shape.bytes[shape.bytes.size() / 2], shape.bytes.size() / 2);
    require(source.k > 0 && source.k <= INT32_MAX && ceilDiv(source.k, 8) == extent(tensor, 0),
            "its codes are not of 4 bits, and weftLt takes pack-quantized in no other width");
    if (const StoredTensor* zeros = sibling(".weight_zero_point")) source.zeros = *zeros;
    source.groupSize = groupSizeOf(source.k, extent(needed(".weight_scale"), 0));
    requireGroupsInOrder(source, ".weight_g_idx");
    return source;
  }

  Source mxfp4(const StoredTensor& tensor, const std::string& scaleSuffix) const {
    const StoredTensor& scales = needed(scaleSuffix);
    require(scales.dtype == "U8" || scales.dtype == "F8_E8M0",
            "its 4-bit scales are {}, as NVFP4's are; weftLt takes MXFP4 only", scales.dtype);
    return {.encoding = Encoding::mxfp4,
            .experts = scales.shape.size() > 2 ? extent(scales, 2) : 1,
            .m = extent(scales, 1),
            .k = 32 * extent(scales, 0),
            .groupSize = 32,
            .weight = tensor,
            .scales = scales};
  }

  std::optional<Source> dense(const StoredTensor& tensor, bool named) const {
    static const Patterns kStacks{
        {"*experts.gate_up_proj", "*experts.down_proj", "*mlp1_weight", "*mlp2_weight"}};
    static const Patterns kConv1d{{"c_attn", "c_fc", "c_proj", "q_attn"}};
    const std::size_t rank = tensor.shape.size();
    const bool linear = options_.include.match(tensor.name) ? rank == 2 || rank == 3
                        : named                             ? rank == 2 && !staysPlain(module_)
                                                            : rank == 3 && kStacks.match(module_);
    if (!linear || tensor.bytes.empty()) return std::nullopt;
    refuseSiblings({".weight.absmax", ".SCB"}, "bitsandbytes");
    refuseSiblings({".weight_scale_2", ".weight_global_scale"}, "NVFP4");
    require(!tensor.dtype.ends_with("FNUZ"), "it is {}, which weftLt cannot represent",
            tensor.dtype);

    Source source{.experts = rank == 3 ? extent(tensor, 2) : 1, .weight = tensor};
    source.transposed = options_.transposed.match(tensor.name) ||
                        (rank == 3 && stackIsTransposed()) ||
                        (hasConv1d_ && kConv1d.match(leafOf(module_)));
    source.m = extent(tensor, source.transposed ? 0 : 1);
    source.k = extent(tensor, source.transposed ? 1 : 0);
    if (isFloat(tensor)) return source;
    findScales(source, named ? ".weight" : "");
    const bool codes = tensor.dtype == "F8_E4M3" || tensor.dtype == "F8_E5M2" ||
                       (tensor.dtype == "I8" && source.scales);
    require(codes || !source.scales, "it has scales and is {}, which weftLt cannot represent",
            tensor.dtype);
    return codes ? std::optional(source) : std::nullopt;
  }

  /// gate_up is [E, 2I, K] beside a down of [E, K, I], or else both are transposed.
  bool stackIsTransposed() const {
    const std::string parent = module_.substr(0, module_.size() - leafOf(module_).size());
    const StoredTensor* gateUp = checkpoint_.find(parent + "gate_up_proj");
    const StoredTensor* down = checkpoint_.find(parent + "down_proj");
    return gateUp != nullptr && down != nullptr && extent(*gateUp, 0) == 2 * extent(*down, 1) &&
           extent(*gateUp, 1) == extent(*down, 0);
  }

  void findScales(Source& source, const std::string& stem) const {
    const StoredTensor* scales = sibling(stem + "_scale_inv");
    if (scales == nullptr) scales = sibling(stem + "_scale");
    if (scales == nullptr) scales = sibling(".scale");
    if (scales == nullptr) return;
    if (const StoredTensor* zeros = sibling(stem + "_zero_point")) {
      require(std::ranges::count(zeros->bytes, std::byte{0}) == std::ssize(zeros->bytes),
              "it has 8-bit codes with zero points, which weftLt cannot represent");
    }
    source.scales = *scales;
    const auto count = static_cast<Index>(scales->size() * 8 / scales->bits()) / source.experts;
    // Blocks can be as many as the rows, so the shape must tell.
    const bool byRow = count == source.m && std::ranges::count(scales->shape, source.m) > 0;
    if (count == 1 || byRow) {
      source.groupRows = count == 1 ? 0 : 1;
    } else if (extent(*scales, 1) == source.m) {
      source.groupSize = groupSizeOf(source.k, extent(*scales, 0));
    } else {
      const nlohmann::json& block = checkpoint_.quantisation("weight_block_size");
      source.groupRows = block.is_array() ? block.at(0).get<Index>() : 128;
      source.groupSize = block.is_array() ? block.at(1).get<Index>() : 128;
    }
    require(!source.transposed || source.groupSize == 0,
            "it is transposed and has scales in groups, which weftLt cannot represent");
  }

  const Checkpoint& checkpoint_;
  const Options& options_;
  bool hasConv1d_ = false;
  std::string module_;  // of the tensor being considered
};

}  // namespace

bool Patterns::match(const std::string& name) const {
  return std::ranges::any_of(
      globs, [&](const std::string& glob) { return fnmatch(glob.c_str(), name.c_str(), 0) == 0; });
}

bool staysPlain(const std::string& module) {
  static const Patterns kLeaves{{"*embed*", "*_emb", "wte", "wpe", "shared",
                                 "relative_attention_bias", "*norm", "*_expert_gate"}};
  static const Patterns kModules{
      {"*router*", "*mlp.gate", "*moe.gate", "*feed_forward.gate", "*ffn.gate", "*.lora_*"}};
  return kLeaves.match(leafOf(module)) || kModules.match(module);
}

std::string leafOf(const std::string& module) { return module.substr(module.rfind('.') + 1); }

std::map<std::string, Source> recogniseWeights(const Checkpoint& checkpoint,
                                               const Options& options) {
  std::map<std::string, Source> found;
  Recogniser recogniser(checkpoint, options);
  for (const auto& entry : checkpoint.tensors())
    client::about(fmt::format("tensor \"{}\"", entry.first),
                  [&] { recogniser.consider(*entry.second, found); });
  return found;
}

std::optional<Source> recogniseTiedHead(const Checkpoint& checkpoint, const Options& options) {
  static const Patterns kEmbeddings{{"*embed_tokens.weight", "*wte.weight", "shared.weight"}};
  if (checkpoint.setting("tie_word_embeddings") == false || options.exclude.match("lm_head.weight"))
    return std::nullopt;
  std::optional<Source> head;
  for (const auto& [name, tensor] : checkpoint.tensors()) {
    if (name.find("lm_head.") != std::string::npos) return std::nullopt;
    // A decoder's own embedding sorts before its encoder's, and both before the one that they may
    // share.
    if (!head && kEmbeddings.match(name) && tensor->shape.size() == 2 && isFloat(*tensor) &&
        !tensor->bytes.empty())
      head = {.m = extent(*tensor, 1), .k = extent(*tensor, 0), .weight = *tensor};
  }
  return head;
}

}  // namespace weftlt::pack
