// The buffer type through which llama.cpp hands weights to the plug-in.
#pragma once

#include <ggml-backend.h>

namespace weftlt::llama {

/// Its buffers can hold any tensor. One that can be packed has a Weight as its `extra`.
ggml_backend_buffer_type_t bufferType();

}  // namespace weftlt::llama
