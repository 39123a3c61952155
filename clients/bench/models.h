// The linear layers of well-known models.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/gemm_spec.h"

namespace weftlt::bench {

struct Layer {
  std::string model;
  std::string name;
  std::int64_t m;
  std::int64_t k;
  /// Whether the layer is a gate and an up projection, stacked.
  bool gated = false;
  /// If there are experts, each has this weight, and each token goes to `active` of them.
  int experts = 0;
  int active = 0;
};

/// The named layers of each model. Throws for a name that it does not know.
std::vector<Layer> layersOf(const std::vector<std::string>& models,
                            const std::vector<std::string>& names);

std::string listModels();

/// The layer, swizzled, with the types and the epilogue of `spec`.
client::GemmSpec specOf(client::GemmSpec spec, const Layer& layer, std::int64_t tokens);

/// How many tokens each expert gets if each token picks `active` different ones.
std::vector<std::int32_t> routeAtRandom(std::int64_t tokens, int experts, int active);

}  // namespace weftlt::bench
