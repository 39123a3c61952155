#include "llama/host.h"

#include <dlfcn.h>

#include <cstdio>
#include <stdexcept>
#include <string_view>

// ggml defines these too, but they cannot be imported either.
ggml::cpu::tensor_traits::~tensor_traits() = default;
ggml::cpu::extra_buffer_type::~extra_buffer_type() = default;

namespace weftlt::llama {
namespace {

constexpr const char* kRebuild =
    "; build it with WEFTLT_LLAMA_SOURCE set to this llama.cpp's source";

constinit Host connected{};

/// A shared library that is loaded already, with those that it links. It stays loaded.
class Library {
 public:
  explicit Library(const void* inside) {
    Dl_info found{};
    if (dladdr(inside, &found) != 0) handle_ = dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    if (handle_ == nullptr)
      throw std::runtime_error(
          "ggml is linked statically; build llama.cpp with -DBUILD_SHARED_LIBS=ON");
  }

  template <class Pointer>
  Pointer find(const char* name) const {
    if (void* function = dlsym(handle_, name)) return reinterpret_cast<Pointer>(function);
    throw std::runtime_error(std::string("this ggml does not export ") + name);
  }

 private:
  void* handle_ = nullptr;
};

#define WEFTLT_FIND(library, function) (library).find<decltype(&(function))>(#function)

/// The private interfaces have no version of their own, so any other commit may differ.
void requireSameSource(const Library& ggml, const Source& compiled) {
  Source running{WEFTLT_FIND(ggml, ggml_version)(), WEFTLT_FIND(ggml, ggml_commit)()};
  running.commit = running.commit.substr(0, running.commit.find("-dirty"));
  if (running.version == compiled.version && !running.commit.empty() &&
      compiled.commit.starts_with(running.commit))
    return;
  const auto name = [](const Source& source) {
    return "ggml " + source.version + " (commit " + source.commit.substr(0, 7) + ")";
  };
  throw std::runtime_error("the plug-in was built for " + name(compiled) + ", and this is " +
                           name(running) + kRebuild);
}

/// A tree may have been edited, or have no commit. These see a change in what the plug-in reads,
/// and follow no pointer whose place is in doubt.
void requireSameStructures(const Library& ggml, ggml_backend_dev_t cpu) {
  constexpr std::size_t kObjectHeaderBytes = 32;
  constexpr std::size_t kTrialBytes = 4160;
  ggml_backend_buffer_type_t type = WEFTLT_FIND(ggml, ggml_backend_dev_buffer_type)(cpu);
  ggml_backend_buffer_t buffer =
      WEFTLT_FIND(ggml, ggml_backend_buft_alloc_buffer)(type, kTrialBytes);
  const bool same =
      WEFTLT_FIND(ggml, ggml_tensor_overhead)() == kObjectHeaderBytes + sizeof(ggml_tensor) &&
      WEFTLT_FIND(ggml, ggml_op_name)(GGML_OP_MUL_MAT_ID) == std::string_view("MUL_MAT_ID") &&
      buffer != nullptr && buffer->buft == type && buffer->size == kTrialBytes &&
      cpu->reg == WEFTLT_FIND(ggml, ggml_backend_dev_backend_reg)(cpu) &&
      cpu->reg->api_version == GGML_BACKEND_API_VERSION && type->iface.is_host != nullptr &&
      type->device == WEFTLT_FIND(ggml, ggml_backend_buft_get_device)(type);
  WEFTLT_FIND(ggml, ggml_backend_buffer_free)(buffer);
  if (same) return;
  throw std::runtime_error(std::string("this ggml's structures differ from the plug-in's") +
                           kRebuild);
}

}  // namespace

void connect(const void* caller, const Source& compiled) {
  const Library ggml(caller);
  requireSameSource(ggml, compiled);
  ggml_backend_dev_t cpu =
      WEFTLT_FIND(ggml, ggml_backend_dev_by_type)(GGML_BACKEND_DEVICE_TYPE_CPU);
  if (cpu == nullptr) throw std::runtime_error("ggml's CPU back end must be loaded first");
  requireSameStructures(ggml, cpu);

  const Library backEnd(reinterpret_cast<const void*>(cpu->iface.get_name));
  connected = {
      .cpu = cpu,
      .abort = WEFTLT_FIND(ggml, ggml_abort),
      .makeBuffer = WEFTLT_FIND(ggml, ggml_backend_buffer_init),
      .barrier = WEFTLT_FIND(backEnd, ggml_barrier),
      .bytesOf = WEFTLT_FIND(ggml, ggml_nbytes),
      .isContiguous = WEFTLT_FIND(ggml, ggml_is_contiguous),
      .isNuma = WEFTLT_FIND(backEnd, ggml_is_numa),
      .precisionOf = WEFTLT_FIND(ggml, ggml_prec_get_src),
      .roundToBf16 = WEFTLT_FIND(backEnd, ggml_cpu_fp32_to_bf16),
      .typeName = WEFTLT_FIND(ggml, ggml_type_name),
      .extraBufferTypes = backEnd.find<decltype(Host::extraBufferTypes)>(
          "_Z39ggml_backend_cpu_get_extra_buffer_typesv"),
      .offeredBufferTypes = reinterpret_cast<ggml_backend_dev_get_extra_bufts_t>(
          cpu->reg->iface.get_proc_address(cpu->reg, "ggml_backend_dev_get_extra_bufts")),
  };
}

const Host& host() { return connected; }

void say(const std::string& line) { std::fprintf(stderr, "weftLt: %s\n", line.c_str()); }

}  // namespace weftlt::llama
