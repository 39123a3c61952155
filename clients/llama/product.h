// MUL_MAT and MUL_MAT_ID on a packed weight, by ggml's threads.
#pragma once

#include <ggml-cpu/traits.h>

namespace weftlt::llama {

/// Whether an operation is one of the two, with tokens and a result that we can take.
bool isProduct(const ggml_tensor& op);

/// What runs such an operation, if its weight is a Weight.
ggml::cpu::tensor_traits& products();

}  // namespace weftlt::llama
