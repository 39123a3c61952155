// Which of a model's weights the plug-in takes. The rest go where they would without it.
#pragma once

#include <ggml.h>

namespace weftlt::llama {

/// Reads WEFTLT_LLAMA_TYPES. Throws, with the reason, if that is wrong or nothing would be taken.
void makeChoice();

bool takes(const ggml_tensor& weight);

}  // namespace weftlt::llama
