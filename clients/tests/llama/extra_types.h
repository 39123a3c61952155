// The CPU's extra buffer types, as llama.cpp's loader finds them.
#pragma once

#include <ggml-backend.h>

#include <string_view>
#include <vector>

namespace weftlt::test {

inline ggml_backend_dev_t cpuDevice() {
  return ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU);
}

inline std::vector<ggml_backend_buffer_type_t> extraTypes() {
  const auto list =
      reinterpret_cast<ggml_backend_dev_get_extra_bufts_t>(ggml_backend_reg_get_proc_address(
          ggml_backend_dev_backend_reg(cpuDevice()), "ggml_backend_dev_get_extra_bufts"));
  std::vector<ggml_backend_buffer_type_t> types;
  for (auto* type = list(cpuDevice()); *type != nullptr; ++type) types.push_back(*type);
  return types;
}

/// Null if the plug-in is off.
inline ggml_backend_buffer_type_t pluginsType() {
  for (ggml_backend_buffer_type_t type : extraTypes()) {
    if (ggml_backend_buft_name(type) == std::string_view("weftLt")) return type;
  }
  return nullptr;
}

}  // namespace weftlt::test
