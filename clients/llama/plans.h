// The plans of a graph's matmuls. Layers are alike, so a few serve a whole model.
#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <vector>
#include <weftlt/weftlt.hpp>

namespace weftlt::llama {

/// All that a plan depends on. Results are f32.
struct Problem {
  weftLtDataType_t weightType;
  std::int64_t m;
  std::int64_t k;
  std::int32_t experts;
  bool grouped;
  weftLtDataType_t tokenType;
  std::int64_t n;
  std::int64_t tokenStride;
  std::int64_t resultStride;
  bool mayRoundTokens;
  int threads;

  std::strong_ordering operator<=>(const Problem&) const = default;
};

class Plan {
 public:
  explicit Plan(const Problem& problem);

  /// One of the calling thread's own. It lasts until that thread asks for another.
  static Plan& of(const Problem& problem);

  /// For a grouped matmul: how many tokens each expert takes in the next run.
  std::span<std::int32_t> counts() { return counts_; }

  void runAs(int thread, const void* weight, const void* tokens, void* results) const;

 private:
  std::vector<std::int32_t> counts_;
  std::unique_ptr<weftLtMatmulPlan, decltype(&weftLtMatmulPlanDestroy)> plan_;
};

}  // namespace weftlt::llama
