#include "pack/recognise.h"

#include "pack/module_reader.h"
#include "pack/names.h"

namespace weftlt::pack {
namespace {

using model::Gate;
using model::Kind;
using model::Orientation;
using model::Role;
using Found = std::map<std::string, FoundWeight>;

bool isMatrix(const StoredTensor& tensor) {
  return tensor.shape.size() == 2 && !tensor.bytes.empty();
}

class Recogniser {
 public:
  Recogniser(const Checkpoint& checkpoint, const Options& options)
      : checkpoint_(checkpoint),
        options_(options),
        architecture_(checkpoint.isGguf() ? model::Architecture("gguf", {})
                                          : architectureOf(checkpoint.config().whole())),
        quantisation_(Quantisation::read(checkpoint.config(), options)) {}

  void consider(const StoredTensor& tensor, Found& found) {
    if (options_.exclude.match(tensor.name)) {
      require(!checkpoint_.blockTypes().contains(tensor.name),
              "it is in blocks, which safetensors has no type for, so it cannot be copied through");
      return;
    }
    const std::optional<Source> source = read(tensor);
    if (!source) return;
    const Kind kind = architecture_.kindOf(module_);
    const FoundWeight weight{*source, gateOf(kind.gate, *source), kind.role == Role::head};
    require(found.emplace(module_, weight).second, "its module has a second weight");
  }

 private:
  std::optional<Source> read(const StoredTensor& tensor) {
    const std::string& name = tensor.name;
    const std::string leaf = leafOf(name);
    const bool inBlocks =
        tensor.dtype == "U8" && (name.ends_with("_blocks") || name.ends_with(".blocks"));
    const bool named = leaf == "weight" || leaf == "qweight" || leaf == "weight_packed";
    module_ = inBlocks ? name.substr(0, name.size() - 7) : named ? parentOf(name) : name;
    ModuleReader reader(checkpoint_, quantisation_, module_, tensor);
    if (checkpoint_.blockTypes().contains(name))
      return reader.gguf(checkpoint_.blockTypes().at(name));
    const Kind kind = architecture_.kindOf(module_);
    const bool neverPacked = kind.role == Role::other || kind.role == Role::adapter;
    if (neverPacked && !options_.include.match(name)) return std::nullopt;
    if (isNvfp4(tensor)) return reader.nvfp4();
    if (inBlocks) return reader.mxfp4(name.substr(module_.size(), 1) + "scales");
    if (leaf == "qweight") return reader.gptqOrAwq(options_.gptqVersion);
    if (leaf == "weight_packed")
      return tensor.dtype == "U8" ? reader.mxfp4(".weight_scale") : reader.packQuantized();

    const std::size_t rank = tensor.shape.size();
    if ((rank != 2 && rank != 3) || tensor.bytes.empty()) return std::nullopt;
    const bool linear = rank == 3 ? kind.role == Role::experts : named && kind.role != Role::router;
    if (!linear && !options_.include.match(name)) return std::nullopt;
    return reader.dense(options_.transposed.match(name) || isTransposed(tensor, kind));
  }

  bool isNvfp4(const StoredTensor& tensor) const {
    const StoredTensor* scales = checkpoint_.find(childOf(module_, "weight_scale"));
    return tensor.dtype == "U8" && model::matches("weight weight_packed", tensor.name) &&
           scales != nullptr && scales->dtype == "F8_E4M3";
  }

  bool isTransposed(const StoredTensor& tensor, const Kind& kind) {
    if (kind.orientation == Orientation::likeGpt2) return hasGpt2Layers();
    if (tensor.shape.size() == 2)
      return kind.orientation == Orientation::columns && kind.role != Role::experts;
    // gate_up is [E, 2I, K] beside a down of [E, K, I], or both are transposed. No shapes are both.
    const StoredTensor* gateUp = checkpoint_.find(prefixOf(module_) + "gate_up_proj");
    const StoredTensor* down = checkpoint_.find(prefixOf(module_) + "down_proj");
    if (gateUp == nullptr || down == nullptr) {
      const bool transposed = kind.orientation == Orientation::columns;
      const int axis =
          (leafOf(module_) == "down_proj") != transposed ? 1 : 0;  // that has the hidden size
      const auto hidden = checkpoint_.config().count({"hidden_size"});
      require(!module_.ends_with("_proj") || extent(tensor, axis) == hidden ||
                  extent(tensor, 1 - axis) != hidden,
              "the config's hidden_size is on the other axis than usual; see --transposed");
      return transposed;
    }
    const auto fit = [&](int m, int k) {
      return extent(*gateUp, m) == 2 * extent(*down, k) && extent(*gateUp, k) == extent(*down, m);
    };
    require(fit(0, 1) || fit(1, 0),
            "the shapes of its gate_up_proj and down_proj do not fit each other");
    return fit(0, 1);
  }

  /// GPT-2 stores [K, M], but later models have its names on ordinary layers.
  bool hasGpt2Layers() {
    if (hasGpt2Layers_) return *hasGpt2Layers_;
    std::set<bool> signs;
    for (const auto& [name, tensor] : checkpoint_.tensors()) {
      if (!isMatrix(*tensor) || !model::matches("c_attn.weight c_fc.weight", name) ||
          tensor->shape[0] == tensor->shape[1])
        continue;
      const StoredTensor* bias = checkpoint_.find(prefixOf(name) + "bias");
      signs.insert(bias != nullptr ? extent(*bias, 0) == extent(*tensor, 0)
                                   : tensor->shape[0] < tensor->shape[1]);
    }
    require(signs.size() <= 1,
            "some layers with GPT-2's names are transposed and some are not; see --transposed");
    return hasGpt2Layers_.emplace(signs.contains(true));
  }

  std::string gateOf(Gate gate, const Source& source) const {
    if (gate == Gate::none || source.m % 2 != 0) return "";
    if (gate != Gate::usuallyFirst) return gate == Gate::first ? "gate_up" : "interleaved";
    const bool inBlocks = source.weight.name.ends_with("blocks");
    if (inBlocks && architecture_.type().empty())
      return "interleaved";  // only gpt-oss stores them so
    require(!inBlocks && !source.bias,
            "models with such experts differ in which rows are the gate, and ",
            architecture_.type().empty()
                ? "no config.json gives a model_type"
                : "the model_type " + quote(architecture_.type()) + " is unknown");
    return "gate_up";
  }

  const Checkpoint& checkpoint_;
  const Options& options_;
  model::Architecture architecture_;
  Quantisation quantisation_;
  std::optional<bool> hasGpt2Layers_;
  std::string module_;  // of the tensor being considered
};

/// FP8 with no scale is a plain cast, unless its scale may lie somewhere else.
void requireNoStrayScales(const Checkpoint& checkpoint, const Found& found) {
  const auto unscaled = std::ranges::find_if(found, [](const auto& entry) {
    const Format format = entry.second.source.format();
    return format.quantised() && !format.inBlocks() && !entry.second.source.scales;
  });
  if (unscaled == found.end()) return;
  const Patterns suspects{{"*[Ss]cal*", "*amax*"}};
  const Patterns ofOtherLayers{{"*[Nn]orm*", "*logit_scale", "*layer_scale*", "*scale_shift*"}};
  for (const auto& [name, tensor] : checkpoint.tensors()) {
    require(!suspects.match(name) || ofOtherLayers.match(name), "tensor ",
            Quoted{unscaled->second.source.weight.name},
            " has no weight_scale, and weftLt cannot tell whether ", Quoted{name}, " scales it");
  }
}

bool hasHead(const Config& config) {
  const json& classes = member(config.whole(), "architectures");
  return classes.empty() ||
         !member(member(config.whole(), "auto_map"), "AutoModelForCausalLM").is_null() ||
         std::any_of(classes.begin(), classes.end(), [](const json& name) {
           return name.is_string() &&
                  model::matches(model::kClassesWithHead, name.get<std::string>());
         });
}

const StoredTensor* embeddingOf(const Checkpoint& checkpoint, const std::string& prefix,
                                const model::Head& head) {
  std::vector<const StoredTensor*> matrices = checkpoint.startingWith(prefix);
  std::erase_if(matrices, [](const StoredTensor* tensor) { return !isMatrix(*tensor); });
  for (const std::string& pattern : model::wordsOf(head.embeddings)) {
    std::vector<const StoredTensor*> matching;
    std::ranges::copy_if(matrices, std::back_inserter(matching), [&](const StoredTensor* tensor) {
      return model::matches(pattern + ".weight", tensor->name);
    });
    if (!matching.empty())
      return matching.size() == 1 && matching[0]->isFloat() ? matching[0] : nullptr;
  }
  return nullptr;
}

/// The model's own head. A checkpoint that ties it has only the embedding.
void completeHead(const Checkpoint& checkpoint, const Options& options, Found& found) {
  const Config& config = checkpoint.config();
  // An encoder-decoder is two models, and has its decoder's head.
  const bool composed = architectureOf(config.whole()).type().ends_with("encoder-decoder");
  const json& own = composed ? member(config.whole(), "decoder") : config.whole();
  const std::string prefix = composed ? "decoder." : "";
  const model::Architecture architecture = architectureOf(own);
  const model::Head& head = architecture.head();
  if (head.name.empty()) return;
  const std::string module = prefix + std::string(head.name);

  const json& tied =
      composed ? member(own, "tie_word_embeddings") : config.setting("tie_word_embeddings");
  require(tied.is_null() || tied.is_boolean(),
          "the config's tie_word_embeddings is neither true nor false");
  const bool isStored = std::ranges::any_of(checkpoint.tensors(), [&](const auto& entry) {
    return entry.second->shape.size() >= 2 &&
           architecture.kindOf(parentOf(entry.first)).role == Role::head;
  });
  if (!isStored && tied != false && hasHead(config) && !options.exclude.match(module + ".weight")) {
    if (const StoredTensor* embedding = embeddingOf(checkpoint, prefix, head))
      found[module] = {
          {.m = extent(*embedding, 1), .k = extent(*embedding, 0), .weight = *embedding},
          "",
          true,
          true};
  }

  const auto weight = found.find(module);
  if (weight == found.end()) return;
  weight->second.isHead = true;
  // BERT and its kin tie the head's bias to one of its parent.
  for (const std::string& name : {prefixOf(module) + "bias", module + ".bias"}) {
    const StoredTensor* bias = checkpoint.find(name);
    const Source& source = weight->second.source;
    if (!source.bias && bias != nullptr && isBiasOf(*bias, source.m))
      weight->second.borrowedBias = name;
  }
}

}  // namespace

Found recogniseWeights(const Checkpoint& checkpoint, const Options& options) {
  Found found;
  Recogniser recogniser(checkpoint, options);
  for (const auto& entry : checkpoint.tensors())
    aboutTensor(entry.first, [&] { recogniser.consider(*entry.second, found); });
  // --include may have matched a weight's scales too.
  for (const auto& [module, weight] : found) {
    if (weight.source.scales && weight.source.scales->name != module)
      found.erase(weight.source.scales->name);
  }
  requireNoStrayScales(checkpoint, found);
  if (!checkpoint.isGguf()) completeHead(checkpoint, options, found);
  return found;
}

}  // namespace weftlt::pack
