// Which token and which of the weight's matrices make each row of an operation's result.
#pragma once

#include <ggml.h>

#include <cstdint>
#include <span>

namespace weftlt::llama {

inline std::int64_t rowCountOf(const ggml_tensor& op) { return op.ne[1] * op.ne[2] * op.ne[3]; }

const float* tokenOf(const ggml_tensor& op, std::int64_t row);

/// Lists the rows by expert, and counts each one's. Those with none come last. Returns how many
/// have one.
std::int64_t sortRows(const ggml_tensor& op, std::span<std::int32_t> counts, std::int32_t* rows);

}  // namespace weftlt::llama
