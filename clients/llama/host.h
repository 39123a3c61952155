// The ggml that loaded the plug-in.
//
// Programs load ggml privately as often as not, so its functions cannot be imported. They are
// looked up instead, and only in a ggml that is the one whose headers were compiled here.
#pragma once

#include <ggml-cpu.h>
#include <ggml-cpu/traits.h>

#include <exception>
#include <string>

namespace weftlt::llama {

struct Host {
  ggml_backend_dev_t cpu;

  decltype(&ggml_abort) abort;
  decltype(&ggml_backend_buffer_init) makeBuffer;
  decltype(&ggml_barrier) barrier;
  decltype(&ggml_nbytes) bytesOf;
  decltype(&ggml_is_contiguous) isContiguous;
  decltype(&ggml_is_numa) isNuma;
  decltype(&ggml_prec_get_src) precisionOf;
  decltype(&ggml_cpu_fp32_to_bf16) roundToBf16;
  decltype(&ggml_type_name) typeName;

  /// The list that the CPU back end consults for each operation.
  decltype(&ggml_backend_cpu_get_extra_buffer_types) extraBufferTypes;
  /// The copy that it makes of that list, once, for the loader of models.
  ggml_backend_dev_get_extra_bufts_t offeredBufferTypes;
};

/// A tree of ggml's, as ggml_version() and ggml_commit() name it.
struct Source {
  std::string version;
  std::string commit;
};

/// Takes an address inside ggml's loader. Throws, with the reason, if that ggml cannot be used.
void connect(const void* caller, const Source& compiled);

const Host& host();

/// On standard error, since llama.cpp's programs hide ggml's log.
void say(const std::string& line);

/// For ggml's callbacks, which cannot fail. What is left to fail there is memory, and ggml itself
/// stops the program when that runs out.
template <class Work>
void orAbort(const Work& work) noexcept {
  try {
    work();
  } catch (const std::exception& error) {
    host().abort(__FILE__, __LINE__, "weftLt: %s", error.what());
  }
}

}  // namespace weftlt::llama
