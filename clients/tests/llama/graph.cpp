#include "graph.h"

#include <ggml-cpu.h>
#include <gtest/gtest.h>

#include <cstring>
#include <random>

#include "extra_types.h"

namespace weftlt::test {
namespace {

ggml_context_ptr makeContext() {
  return ggml_context_ptr(
      ggml_init({64 * ggml_tensor_overhead() + 4 * ggml_graph_overhead(), nullptr, true}));
}

}  // namespace

std::vector<float> randomValues(std::int64_t count, unsigned seed) {
  std::minstd_rand random(seed);
  std::vector<float> values(count);
  for (float& value : values) value = std::uniform_real_distribution<float>(-1, 1)(random);
  return values;
}

ggml_backend_buffer_type_t placeFor(
    ggml_type type, const Sizes& sizes,
    const std::function<ggml_tensor*(ggml_context*, ggml_tensor*)>& operation) {
  const ggml_context_ptr context = makeContext();
  ggml_tensor* weight = ggml_new_tensor(context.get(), type, sizes.size(), sizes.data());
  const ggml_tensor* trial = operation(context.get(), weight);
  for (ggml_backend_buffer_type_t candidate : extraTypes()) {
    const ggml_backend_buffer_ptr empty(ggml_backend_buft_alloc_buffer(candidate, 0));
    weight->buffer = empty.get();
    if (ggml_backend_dev_supports_op(cpuDevice(), trial)) return candidate;
  }
  return ggml_backend_cpu_buffer_type();
}

LoadedWeight::LoadedWeight(ggml_type type, const Sizes& sizes)
    : context(makeContext()),
      tensor(ggml_new_tensor(context.get(), type, sizes.size(), sizes.data())),
      buffer(ggml_backend_alloc_ctx_tensors_from_buft(context.get(), pluginsType())),
      bytes(ggml_nbytes(tensor)) {
  ggml_backend_buffer_set_usage(buffer.get(), GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
  ggml_quantize_chunk(type, randomValues(ggml_nelements(tensor), 1).data(), bytes.data(), 0,
                      ggml_nrows(tensor), sizes[0], nullptr);
  ggml_backend_tensor_set(tensor, bytes.data(), 0, bytes.size());
}

std::vector<float> LoadedWeight::row(std::int64_t index) const {
  std::vector<float> values(tensor->ne[0]);
  const std::uint8_t* first = &bytes[index * tensor->nb[1]];
  if (tensor->type == GGML_TYPE_F32) {
    std::memcpy(values.data(), first, tensor->nb[1]);
  } else {
    ggml_get_type_traits(tensor->type)->to_float(first, values.data(), tensor->ne[0]);
  }
  return values;
}

std::vector<std::uint8_t> LoadedWeight::readBack() const {
  std::vector<std::uint8_t> held(bytes.size());
  ggml_backend_tensor_get(tensor, held.data(), 0, held.size());
  return held;
}

Graph::Graph() : context_(makeContext()) {}

ggml_tensor* Graph::input(ggml_type type, const Sizes& sizes, const void* values) {
  ggml_tensor* tensor = ggml_new_tensor(*this, type, sizes.size(), sizes.data());
  ggml_backend_buffer_t buffer =
      ggml_backend_buft_alloc_buffer(ggml_backend_cpu_buffer_type(), ggml_nbytes(tensor));
  buffers_.emplace_back(buffer);
  ggml_backend_tensor_alloc(buffer, tensor, ggml_backend_buffer_get_base(buffer));
  ggml_backend_tensor_set(tensor, values, 0, ggml_nbytes(tensor));
  return tensor;
}

ggml_tensor* Graph::tokens(const Sizes& sizes) {
  const std::int64_t count = sizes[0] * sizes[1] * sizes[2] * sizes[3];
  return input(GGML_TYPE_F32, sizes, randomValues(count, 2).data());
}

ggml_tensor* Graph::ids(std::int64_t columns, std::span<const std::int32_t> values) {
  return input(GGML_TYPE_I32, {columns, std::ssize(values) / columns, 1, 1}, values.data());
}

std::vector<float> Graph::run(ggml_tensor* result, int threads) const {
  const ggml_backend_ptr owned(ggml_backend_cpu_init());
  ggml_backend_t backend = owned.get();
  ggml_backend_cpu_set_n_threads(backend, threads);
  const ggml_backend_sched_ptr scheduler(
      ggml_backend_sched_new(&backend, nullptr, 1, GGML_DEFAULT_GRAPH_SIZE, false, false));
  ggml_cgraph* graph = ggml_new_graph(*this);
  ggml_build_forward_expand(graph, result);
  EXPECT_EQ(ggml_backend_sched_graph_compute(scheduler.get(), graph), GGML_STATUS_SUCCESS);
  EXPECT_EQ(ggml_backend_sched_get_n_splits(scheduler.get()), 1);
  std::vector<float> values(ggml_nelements(result));
  ggml_backend_tensor_get(result, values.data(), 0, ggml_nbytes(result));
  return values;
}

}  // namespace weftlt::test
