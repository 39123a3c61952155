// Lets LD_PRELOAD stand in for GGML_BACKEND_PATH.
//
// Where ggml's CPU back end is linked in, most of llama.cpp's programs never look for other back
// ends, and so never read that variable.
#include <dlfcn.h>
#include <ggml-backend.h>

#include <cstdlib>
#include <filesystem>
#include <string_view>

namespace {

template <class Pointer>
Pointer inProgram(const char* name) {
  return reinterpret_cast<Pointer>(dlsym(RTLD_DEFAULT, name));
}

[[gnu::constructor]] void loadIfPreloaded() {
  const char* preloaded = std::getenv("LD_PRELOAD");
  Dl_info self{};
  if (preloaded == nullptr || dladdr(reinterpret_cast<void*>(loadIfPreloaded), &self) == 0) return;
  const std::string name = std::filesystem::path(self.dli_fname).filename();
  if (std::string_view(preloaded).find(name) == std::string_view::npos) return;

  const auto count = inProgram<decltype(&ggml_backend_reg_count)>("ggml_backend_reg_count");
  const auto load = inProgram<decltype(&ggml_backend_load)>("ggml_backend_load");
  if (count != nullptr && load != nullptr && count() > 0) {
    load(self.dli_fname);
  } else {
    setenv("GGML_BACKEND_PATH", self.dli_fname, 0);  // which is read once the CPU's is loaded
  }
}

}  // namespace
