#include "llama/routing.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

namespace weftlt::llama {
namespace {

/// The expert of a row that is to be zero.
constexpr std::int32_t kNoExpert = -1;

/// Calls `function(row, expert)` for each row in turn.
template <class Function>
void forEachRow(const ggml_tensor& op, const Function& function) {
  const ggml_tensor& weight = *op.src[0];
  std::int32_t row = 0;
  for (std::int64_t i3 = 0; i3 < op.ne[3]; ++i3) {
    for (std::int64_t i2 = 0; i2 < op.ne[2]; ++i2) {
      if (op.op == GGML_OP_MUL_MAT_ID) {
        const ggml_tensor& ids = *op.src[2];
        const char* id = static_cast<const char*>(ids.data) + i2 * ids.nb[1];
        for (std::int64_t i1 = 0; i1 < op.ne[1]; ++i1, id += ids.nb[0])
          function(row++, *reinterpret_cast<const std::int32_t*>(id));
      } else {
        // Neighbours share a matrix where the weight has fewer than the tokens do.
        const std::int64_t matrix =
            i2 / (op.ne[2] / weight.ne[2]) + i3 / (op.ne[3] / weight.ne[3]) * weight.ne[2];
        for (std::int64_t i1 = 0; i1 < op.ne[1]; ++i1) function(row++, matrix);
      }
    }
  }
}

}  // namespace

const float* tokenOf(const ggml_tensor& op, std::int64_t row) {
  const ggml_tensor& tokens = *op.src[1];
  const std::int64_t matrix = row / op.ne[1];
  // The experts of a token may share it.
  const std::size_t offset = row % op.ne[1] % tokens.ne[1] * tokens.nb[1] +
                             matrix % op.ne[2] * tokens.nb[2] + matrix / op.ne[2] * tokens.nb[3];
  return reinterpret_cast<const float*>(static_cast<const char*>(tokens.data) + offset);
}

std::int64_t sortRows(const ggml_tensor& op, std::span<std::int32_t> counts, std::int32_t* rows) {
  std::ranges::fill(counts, 0);
  forEachRow(op, [&](std::int32_t /*row*/, std::int32_t expert) {
    if (expert < kNoExpert || expert >= std::ssize(counts)) {
      throw std::out_of_range(std::string(op.name) + " asks for expert " + std::to_string(expert) +
                              " of " + std::to_string(counts.size()));
    }
    if (expert != kNoExpert) ++counts[expert];
  });
  std::vector<std::int32_t> next(counts.size() + 1);
  std::partial_sum(counts.begin(), counts.end(), next.begin() + 1);
  const std::int64_t routed = next.back();
  forEachRow(op, [&](std::int32_t row, std::int32_t expert) {
    rows[(expert == kNoExpert ? next.back() : next[expert])++] = row;
  });
  return routed;
}

}  // namespace weftlt::llama
