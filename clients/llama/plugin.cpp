// The plug-in's entry points, and its answers to ggml's CPU back end.
//
// It has no device. It adds one of the CPU's "extra buffer types", as ggml's own repacking does, so
// a graph stays in one piece and runs on ggml's threads.
#include <ggml-impl.h>

#include <algorithm>
#include <array>

#include "llama/buffer.h"
#include "llama/choice.h"
#include "llama/host.h"
#include "llama/product.h"
#include "llama/weight.h"

namespace weftlt::llama {
namespace {

bool isOurs(const ggml_tensor* tensor) {
  return tensor != nullptr && tensor->buffer != nullptr && tensor->buffer->buft == bufferType();
}

Weight* weightUnder(const ggml_tensor* tensor) {
  return isOurs(tensor) ? Weight::under(*tensor) : nullptr;
}

/// The loader asks with an empty buffer, to learn where a weight should go.
bool isOnTrial(const ggml_tensor* tensor) {
  return isOurs(tensor) && tensor->data == nullptr &&
         tensor->buffer->usage != GGML_BACKEND_BUFFER_USAGE_WEIGHTS;
}

bool wouldRunOnPlainTensors(ggml_backend_dev_t cpu, ggml_tensor op) {
  std::array<ggml_tensor, GGML_MAX_SRC> sources{};
  for (int i = 0; i < GGML_MAX_SRC; ++i) {
    if (!isOurs(op.src[i])) continue;
    sources[i] = *op.src[i];
    sources[i].buffer = nullptr;
    op.src[i] = &sources[i];
  }
  return cpu->iface.supports_op(cpu, &op);
}

struct Hooks : ggml::cpu::extra_buffer_type {
  bool supports_op(ggml_backend_dev_t cpu, const ggml_tensor* op) override {
    if (std::ranges::any_of(op->src, isOnTrial))
      return isOnTrial(op->src[0]) && isProduct(*op) && takes(*op->src[0]);
    return runs(*op) || wouldRunOnPlainTensors(cpu, *op);
  }

  /// ggml asks this of every node, as it plans a graph and again on each thread as it runs it.
  ggml::cpu::tensor_traits* get_tensor_traits(const ggml_tensor* op) override {
    if (ggml_op_is_empty(op->op)) return nullptr;
    const bool ours = runs(*op);
    orAbort([&] {
      for (const ggml_tensor* source : std::span(op->src).subspan(ours ? 1 : 0)) {
        if (Weight* weight = weightUnder(source)) weight->willBeRead();
      }
      if (Weight* weight = weightUnder(op)) weight->willBeWritten();
    });
    return ours ? &products() : nullptr;
  }

  static bool runs(const ggml_tensor& op) {
    return weightUnder(op.src[0]) != nullptr && op.src[0]->view_src == nullptr && isProduct(op);
  }
};

void addBufferType() {
  bufferType()->context = static_cast<ggml::cpu::extra_buffer_type*>(new Hooks);
  // A weight goes to the first that takes it.
  auto& types = host().extraBufferTypes();
  types.insert(types.begin(), bufferType());

  for (auto* offered = host().offeredBufferTypes(host().cpu); *offered != nullptr; ++offered) {
    if (*offered == bufferType()) return;
  }
  std::erase(types, bufferType());
  throw std::runtime_error("the plug-in must be loaded before the first model");
}

bool enable(const void* caller) try {
  connect(caller, {WEFTLT_GGML_VERSION, WEFTLT_GGML_COMMIT});
  makeChoice();
  addBufferType();
  return true;
} catch (const std::exception& error) {
  say(std::string("off, so llama.cpp runs as stock: ") + error.what());
  return false;
}

}  // namespace
}  // namespace weftlt::llama

// NOLINTBEGIN(readability-identifier-naming): ggml looks for these names.

/// ggml calls this first, and goes no further if it is 0.
extern "C" [[gnu::visibility("default")]] int ggml_backend_score() {
  static const bool enabled = weftlt::llama::enable(__builtin_return_address(0));
  return enabled ? 1 : 0;
}

extern "C" [[gnu::visibility("default")]] ggml_backend_reg_t ggml_backend_init() {
  static ggml_backend_reg registration = [] {
    ggml_backend_reg made{};
    made.api_version = GGML_BACKEND_API_VERSION;
    made.iface.get_name = [](auto* /*registration*/) { return "weftLt"; };
    made.iface.get_device_count = [](auto* /*registration*/) { return std::size_t{0}; };
    return made;
  }();
  return &registration;
}

// NOLINTEND(readability-identifier-naming)
