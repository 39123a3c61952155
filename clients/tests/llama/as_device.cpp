// llama.cpp's test-backend-ops tests devices, and the plug-in has none. This is one: the CPU, with
// all its tensors in the plug-in's buffers.
#include <ggml-backend-impl.h>

#include "extra_types.h"

using namespace weftlt::test;

namespace {

ggml_backend_dev_t device(ggml_backend_reg_t registration, std::size_t /*index*/) {
  static ggml_backend_device made = [&] {
    ggml_backend_device copy = *cpuDevice();
    copy.reg = registration;
    copy.iface.get_name = [](auto* /*device*/) { return "weftLt"; };
    copy.iface.get_type = [](auto* /*device*/) { return GGML_BACKEND_DEVICE_TYPE_ACCEL; };
    copy.iface.get_buffer_type = [](auto* /*device*/) { return pluginsType(); };
    copy.iface.init_backend = [](auto* self, const char* options) {
      ggml_backend_t backend = ggml_backend_dev_init(cpuDevice(), options);
      backend->device = self;
      return backend;
    };
    return copy;
  }();
  return &made;
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): ggml looks for this name.
extern "C" ggml_backend_reg_t ggml_backend_init() {
  static ggml_backend_reg registration{};
  registration.api_version = GGML_BACKEND_API_VERSION;
  registration.iface.get_name = [](auto* /*registration*/) { return "weftLt as a device"; };
  registration.iface.get_device_count = [](auto* /*registration*/) { return std::size_t{1}; };
  registration.iface.get_device = device;
  return ggml_backend_load(WEFTLT_PLUGIN) != nullptr ? &registration : nullptr;
}
