#include "cuda/cublaslt_library.h"

#include <dlfcn.h>

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "core/environment.h"
#include "core/log.h"
#include "cuda/runtime.h"

namespace weftlt::cuda {
namespace {

std::optional<CublasLt> open() {
  // Descriptors are built with this header's sizes, so the major version must be the same.
  const std::string name = environmentText("WEFTLT_CUBLASLT_LIBRARY")
                               .value_or(concat("libcublasLt.so.", CUBLAS_VER_MAJOR));
  void* library = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr)
    library = dlopen((WEFTLT_CUDA_LIBRARY_DIR "/" + name).c_str(), RTLD_NOW | RTLD_LOCAL);
  CublasLt functions;
  bool complete = library != nullptr;
#define WEFTLT_FIND(name)                                                               \
  if (complete)                                                                         \
    functions.name = reinterpret_cast<decltype(functions.name)>(dlsym(library, #name)); \
  complete = functions.name != nullptr;
  WEFTLT_CUBLASLT_FUNCTIONS(WEFTLT_FIND)
#undef WEFTLT_FIND
  if (complete) return functions;
  logging::write(logging::Level::hint, "weftLtMatmul", "plain layouts would run faster with ", name,
                 ", which cannot be loaded");
  return std::nullopt;
}

}  // namespace

const CublasLt* CublasLt::get() {
  static const std::optional<CublasLt> kLibrary = open();
  return kLibrary ? &*kLibrary : nullptr;
}

cublasLtHandle_t CublasLt::handle(int device) const {
  static std::mutex mutex;
  static auto* const handles = new std::map<int, cublasLtHandle_t>;
  const std::scoped_lock lock(mutex);
  cublasLtHandle_t& handle = (*handles)[device];
  if (handle != nullptr) return handle;
  if (const cublasStatus_t status = cublasLtCreate(&handle); status != CUBLAS_STATUS_SUCCESS) {
    handle = nullptr;
    logging::write(logging::Level::error, "weftLtMatmul", "warning: cublasLtCreate failed with ",
                   cublasLtGetStatusName(status), ", so this call runs without cuBLASLt");
  }
  return handle;
}

void CublasLt::check(cublasStatus_t status) const {
  if (status != CUBLAS_STATUS_SUCCESS) {
    fail(WEFTLT_STATUS_EXECUTION_FAILED, "cuBLASLt failed with ", cublasLtGetStatusName(status));
  }
}

}  // namespace weftlt::cuda
