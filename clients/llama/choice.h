// Which of a model's weights the plug-in takes. The rest go where they would without it.
#pragma once

#include <ggml.h>

#include <weftlt/weftlt.hpp>

namespace weftlt::llama {

/// Reads the variables. Throws, with the reason, if one is wrong or nothing would be taken.
void makeChoice();

bool takes(const ggml_tensor& weight);

/// Whether it is to be held as bf16_lossless, if its values allow.
bool shrinks(const WeightShape& shape, std::size_t modelBytes);

}  // namespace weftlt::llama
