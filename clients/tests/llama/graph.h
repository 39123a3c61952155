// Weights and graphs through ggml's public API, used as llama.cpp uses it.
#pragma once

#include <ggml-cpp.h>

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace weftlt::test {

using Sizes = std::array<std::int64_t, 4>;

std::vector<float> randomValues(std::int64_t count, unsigned seed);

/// Where the loader would put a weight, once it has tried this operation on it.
ggml_backend_buffer_type_t placeFor(
    ggml_type type, const Sizes& sizes,
    const std::function<ggml_tensor*(ggml_context*, ggml_tensor*)>& operation);

/// Random values, in the plug-in's buffer.
struct LoadedWeight {
  LoadedWeight(ggml_type type, const Sizes& sizes);

  /// What ggml's own dequantiser makes of a row of `bytes`.
  std::vector<float> row(std::int64_t index) const;
  std::vector<std::uint8_t> readBack() const;

  ggml_context_ptr context;
  ggml_tensor* tensor;
  ggml_backend_buffer_ptr buffer;
  std::vector<std::uint8_t> bytes;
};

class Graph {
 public:
  Graph();
  operator ggml_context*() const { return context_.get(); }

  ggml_tensor* tokens(const Sizes& sizes);
  ggml_tensor* ids(std::int64_t columns, std::span<const std::int32_t> values);

  /// Through the scheduler, which must leave the graph in one piece.
  std::vector<float> run(ggml_tensor* result, int threads = 2) const;

 private:
  ggml_context_ptr context_;
  std::vector<ggml_backend_buffer_ptr> buffers_;

  ggml_tensor* input(ggml_type type, const Sizes& sizes, const void* values);
};

}  // namespace weftlt::test
