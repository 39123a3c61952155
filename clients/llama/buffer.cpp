#include "llama/buffer.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>

#include "llama/choice.h"
#include "llama/host.h"
#include "llama/pages.h"
#include "llama/weight.h"

namespace weftlt::llama {
namespace {

constexpr std::size_t kAlignment = 256;

/// A tensor has the same place in both of its ranges of pages.
class Buffer {
 public:
  explicit Buffer(std::size_t bytes)
      : plain_(bytes, Pages::Use::maybeNever), packed_(bytes, Pages::Use::streamed) {}

  static Buffer& of(ggml_backend_buffer_t buffer) { return *static_cast<Buffer*>(buffer->context); }

  std::byte* base() const { return plain_.data(); }

  void add(ggml_tensor& tensor) {
    const std::optional<WeightShape> shape = packedShapeOf(tensor);
    if (!shape) return;
    const std::span plain(static_cast<std::byte*>(tensor.data), host().bytesOf(&tensor));
    tensor.extra = &weights_.emplace_back(*shape, shrinks(*shape, tensor.buffer->size), plain,
                                          packed_.data() + (plain.data() - base()));
  }

  void set(const ggml_tensor& tensor, const std::byte* source, std::span<std::byte> target) {
    Weight* weight = Weight::under(tensor);
    if (weight != nullptr && target.size() == weight->room().size()) {
      weight->set(source);
      if (tensor.buffer->usage == GGML_BACKEND_BUFFER_USAGE_WEIGHTS) countLoaded(tensor, *weight);
      return;
    }
    if (weight != nullptr) weight->willBeWritten();
    std::memmove(target.data(), source, target.size());
  }

  static void get(const ggml_tensor& tensor, std::span<const std::byte> source, std::byte* target) {
    Weight* weight = Weight::under(tensor);
    if (weight != nullptr && source.size() == weight->room().size()) return weight->get(target);
    if (weight != nullptr) weight->willBeRead();
    std::memmove(target, source.data(), source.size());
  }

  void fill(std::uint8_t value, std::size_t bytes) {
    for (Weight& weight : weights_) weight.willBeWritten();
    std::memset(base(), value, bytes);
  }

  void forgetTensors() { weights_.clear(); }

 private:
  /// Says what was taken, once the model's last weight is here.
  void countLoaded(const ggml_tensor& tensor, const Weight& weight) {
    const std::scoped_lock lock(counting_);
    ++loadedOfType_[host().typeName(tensor.type) +
                    std::string(weight.isShrunk() ? "_lossless" : "")];
    loadedBytes_ += host().bytesOf(&tensor);
    if (++loaded_ != weights_.size()) return;
    std::string types;
    for (const auto& [type, count] : loadedOfType_)
      types += (types.empty() ? "" : ", ") + std::to_string(count) + " " + type;
    say("took " + std::to_string(loadedBytes_ >> 20) + " MiB of weights (" + types +
        "), and left the rest to ggml");
  }

  Pages plain_;
  Pages packed_;
  std::deque<Weight> weights_;

  std::mutex counting_;
  std::size_t loaded_ = 0;
  std::size_t loadedBytes_ = 0;
  std::map<std::string, int> loadedOfType_;
};

std::span<std::byte> partOf(const ggml_tensor* tensor, std::size_t offset, std::size_t size) {
  return {static_cast<std::byte*>(tensor->data) + offset, size};
}

ggml_backend_buffer_t allocate(ggml_backend_buffer_type_t type, std::size_t bytes) try {
  ggml_backend_buffer_i calls{};
  calls.free_buffer = [](auto* buffer) { delete &Buffer::of(buffer); };
  calls.get_base = [](auto* buffer) -> void* { return Buffer::of(buffer).base(); };
  calls.init_tensor = [](auto* buffer, auto* tensor) {
    orAbort([&] { Buffer::of(buffer).add(*tensor); });
    return GGML_STATUS_SUCCESS;
  };
  calls.set_tensor = [](auto* buffer, auto* tensor, const void* data, auto offset, auto size) {
    const auto* source = static_cast<const std::byte*>(data);
    orAbort([&] { Buffer::of(buffer).set(*tensor, source, partOf(tensor, offset, size)); });
  };
  calls.get_tensor = [](auto* /*buffer*/, const auto* tensor, void* data, auto offset, auto size) {
    auto* target = static_cast<std::byte*>(data);
    orAbort([&] { Buffer::get(*tensor, partOf(tensor, offset, size), target); });
  };
  calls.clear = [](auto* buffer, std::uint8_t value) {
    orAbort([&] { Buffer::of(buffer).fill(value, buffer->size); });
  };
  calls.reset = [](auto* buffer) { Buffer::of(buffer).forgetTensors(); };
  return host().makeBuffer(type, calls, new Buffer(bytes), bytes);
} catch (const std::bad_alloc&) {
  return nullptr;
}

std::size_t roomFor(ggml_backend_buffer_type_t /*type*/, const ggml_tensor* tensor) {
  std::size_t bytes = host().bytesOf(tensor);
  orAbort([&] {
    if (const auto shape = packedShapeOf(*tensor)) bytes = std::max(bytes, shape->layout().bytes());
  });
  return bytes;
}

}  // namespace

ggml_backend_buffer_type_t bufferType() {
  static ggml_backend_buffer_type type = [] {
    ggml_backend_buffer_type made{};
    made.iface.get_name = [](auto* /*type*/) { return "weftLt"; };
    made.iface.alloc_buffer = allocate;
    made.iface.get_alignment = [](auto* /*type*/) { return kAlignment; };
    made.iface.get_alloc_size = roomFor;
    made.device = host().cpu;
    return made;
  }();
  return &type;
}

}  // namespace weftlt::llama
