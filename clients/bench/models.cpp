#include "bench/models.h"

#include <numeric>
#include <random>

#include "bench/spellings.h"

namespace weftlt::bench {
namespace {

struct Sizes {
  std::int64_t hidden;
  std::int64_t keyValue;  // the width of K, and of V
  std::int64_t intermediate;
  std::int64_t vocabulary;
  bool gated = true;
  int experts = 0;
  int active = 0;
  std::int64_t query = hidden;  // the width of Q
};

/// "odd" is no model, but one weight that neither tile size divides.
constexpr Sizes kOdd{};

constexpr auto kModels = std::to_array<Spelling<Sizes>>({
    {"gpt-2", {768, 768, 3072, 50257, false}},
    {"whisper-large-v3", {1280, 1280, 5120, 51866, false}},
    {"smollm2-135m", {576, 192, 1536, 49152}},
    {"qwen2.5-0.5b", {896, 128, 4864, 151936}},
    {"qwen2.5-vl-vision", {1280, 1280, 3420, 3584}},
    {"phi-3-mini", {3072, 3072, 8192, 32064}},
    {"llama-2-7b", {4096, 4096, 11008, 32000}},
    {"llama-3-8b", {4096, 1024, 14336, 128256}},
    {"llama-3-70b", {8192, 1024, 28672, 128256}},
    {"qwen2.5-72b", {8192, 1024, 29568, 152064}},
    {"mixtral-8x7b", {4096, 1024, 14336, 32000, true, 8, 2}},
    {"qwen3-30b-a3b", {2048, 512, 768, 151936, true, 128, 8, 4096}},
    {"deepseek-v2-lite", {2048, 288, 1408, 102400, true, 64, 6}},
    {"deepseek-v3", {7168, 288, 2048, 129280, true, 256, 8}},
    {"gpt-oss-120b", {2880, 512, 2880, 201088, true, 128, 4, 4096}},
    {"odd", kOdd},
});

std::vector<Layer> layersOfOne(const std::string& model, const std::vector<std::string>& names) {
  const Sizes sizes = parse(kModels, "model", model);
  if (sizes.hidden == kOdd.hidden) return {{model, "-", 4099, 4001}};

  const auto layer = [&](const char* name, std::int64_t m, std::int64_t k) {
    return Spelling<Layer>{name, {model, name, m, k}};
  };
  const auto expertLayer = [&](const char* name, std::int64_t m, std::int64_t k,
                               bool gated = false) {
    return Spelling<Layer>{name, {model, name, m, k, gated, sizes.experts, sizes.active}};
  };
  const std::array all{
      layer("qkv", sizes.query + 2 * sizes.keyValue, sizes.hidden),
      layer("o", sizes.hidden, sizes.query),
      expertLayer("gate_up", (sizes.gated ? 2 : 1) * sizes.intermediate, sizes.hidden, sizes.gated),
      expertLayer("down", sizes.hidden, sizes.intermediate),
      layer("head", sizes.vocabulary, sizes.hidden)};

  std::vector<Layer> chosen;
  chosen.reserve(names.size());
  for (const std::string& name : names) chosen.push_back(parse(all, "layers", name));
  return chosen;
}

}  // namespace

std::vector<Layer> layersOf(const std::vector<std::string>& models,
                            const std::vector<std::string>& names) {
  std::vector<Layer> layers;
  for (const std::string& model : models)
    std::ranges::copy(layersOfOne(model, names), std::back_inserter(layers));
  return layers;
}

client::GemmSpec specOf(client::GemmSpec spec, const Layer& layer, std::int64_t tokens) {
  spec.m = layer.m;
  spec.k = layer.k;
  spec.n = tokens;
  spec.transA = true;
  spec.a.swizzle = true;
  if (layer.experts > 0) {
    spec.batches = layer.experts;
    spec.n = tokens * layer.active;
    spec.groupMode = WEFTLT_GROUP_MODE_COUNTS;
    spec.groupCounts = routeAtRandom(tokens, layer.experts, layer.active);
  }
  if (spec.gated() && !layer.gated) spec.activation = reference::Activation::none;
  return spec;
}

std::string listModels() { return listOf(kModels); }

std::vector<std::int32_t> routeAtRandom(std::int64_t tokens, int experts, int active) {
  std::mt19937 random(tokens);
  std::vector<int> order(experts);
  std::iota(order.begin(), order.end(), 0);
  std::vector<std::int32_t> counts(experts);
  for (std::int64_t token = 0; token < tokens; ++token) {
    for (int pick = 0; pick < active; ++pick) {
      std::swap(order[pick], order[pick + random() % (experts - pick)]);
      ++counts[order[pick]];
    }
  }
  return counts;
}

}  // namespace weftlt::bench
