// How the log's commands, the tuning files and weftlt-bench's flags spell each value, which is
// hipblaslt-bench's way where it has one. For C++20 programs that read or write them.
#ifndef WEFTLT_WEFTLT_SPELLINGS_HPP
#define WEFTLT_WEFTLT_SPELLINGS_HPP

#include <algorithm>
#include <array>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "weftlt.h"

namespace weftlt::spellings {

/// A value's first spelling is the one that is printed.
template <class T>
struct Spelling {
  std::string_view text;
  T value;
};

inline constexpr auto kElementTypes =
    std::to_array<Spelling<weftLtDataType_t>>({{"f32_r", WEFTLT_R_32F},
                                               {"f16_r", WEFTLT_R_16F},
                                               {"bf16_r", WEFTLT_R_16BF},
                                               {"f64_r", WEFTLT_R_64F},
                                               {"i8_r", WEFTLT_R_8I},
                                               {"u8_r", WEFTLT_R_8U},
                                               {"i32_r", WEFTLT_R_32I},
                                               {"f8_r", WEFTLT_R_8F_E4M3},
                                               {"bf8_r", WEFTLT_R_8F_E5M2},
                                               {"i4_r", WEFTLT_R_4I},
                                               {"u4_r", WEFTLT_R_4U},
                                               {"f4_r", WEFTLT_R_4F_E2M1},
                                               {"e8_r", WEFTLT_R_8F_UE8M0},
                                               {"i8", WEFTLT_R_8I},
                                               {"i", WEFTLT_R_32I},
                                               {"s", WEFTLT_R_32F},
                                               {"h", WEFTLT_R_16F},
                                               {"d", WEFTLT_R_64F}});

/// Those, and each block type under its format's name.
inline const std::vector<Spelling<weftLtDataType_t>>& types() {
  static const auto* const kAll = [] {
    auto* all =
        new std::vector(kElementTypes.begin(), kElementTypes.end());  // for exit handlers too
    for (int index = 0; const weftLtFormat_t* format = weftLtGetFormat(index); ++index) {
      if (format->order == WEFTLT_ORDER_COL16_BLOCKS) all->push_back({format->name, format->type});
    }
    return all;
  }();
  return *kAll;
}

inline constexpr auto kComputeTypes =
    std::to_array<Spelling<weftLtComputeType_t>>({{"f32_r", WEFTLT_COMPUTE_32F},
                                                  {"f64_r", WEFTLT_COMPUTE_64F},
                                                  {"xf32_r", WEFTLT_COMPUTE_32F_FAST_TF32},
                                                  {"f32_f16_r", WEFTLT_COMPUTE_32F_FAST_16F},
                                                  {"f32_bf16_r", WEFTLT_COMPUTE_32F_FAST_16BF},
                                                  {"i32_r", WEFTLT_COMPUTE_32I},
                                                  {"f32_i8_r", WEFTLT_COMPUTE_32F_FAST_8I},
                                                  {"f16_r", WEFTLT_COMPUTE_16F},
                                                  {"f16_pedantic_r", WEFTLT_COMPUTE_16F_PEDANTIC},
                                                  {"f32_pedantic_r", WEFTLT_COMPUTE_32F_PEDANTIC},
                                                  {"f64_pedantic_r", WEFTLT_COMPUTE_64F_PEDANTIC},
                                                  {"i32_pedantic_r", WEFTLT_COMPUTE_32I_PEDANTIC},
                                                  {"i", WEFTLT_COMPUTE_32I},
                                                  {"s", WEFTLT_COMPUTE_32F},
                                                  {"d", WEFTLT_COMPUTE_64F},
                                                  {"x", WEFTLT_COMPUTE_32F_FAST_TF32}});

inline constexpr auto kGateLayouts =
    std::to_array<Spelling<weftLtGateLayout_t>>({{"gate_up", WEFTLT_GATE_LAYOUT_GATE_UP},
                                                 {"up_gate", WEFTLT_GATE_LAYOUT_UP_GATE},
                                                 {"interleaved", WEFTLT_GATE_LAYOUT_INTERLEAVED}});

inline constexpr auto kScaleModes = std::to_array<Spelling<weftLtMatmulMatrixScale_t>>(
    {{"1", WEFTLT_MATMUL_MATRIX_SCALE_SCALAR_32F},
     {"2", WEFTLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F},
     {"3", WEFTLT_MATMUL_MATRIX_SCALE_GROUP_PANELS},
     {"vec128", WEFTLT_MATMUL_MATRIX_SCALE_VEC128_32F},
     {"blk128x128", WEFTLT_MATMUL_MATRIX_SCALE_BLK128x128_32F},
     {"vec32_ue8m0", WEFTLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0},
     {"per_batch", WEFTLT_MATMUL_MATRIX_SCALE_PER_BATCH_SCALAR_32F},
     {"by_line", WEFTLT_MATMUL_MATRIX_SCALE_GROUP_BY_LINE},
     {"by_group", WEFTLT_MATMUL_MATRIX_SCALE_GROUP_BY_GROUP}});

inline constexpr auto kGroupModes =
    std::to_array<Spelling<weftLtGroupMode_t>>({{"counts", WEFTLT_GROUP_MODE_COUNTS},
                                                {"end_offsets", WEFTLT_GROUP_MODE_END_OFFSETS},
                                                {"slot_counts", WEFTLT_GROUP_MODE_SLOT_COUNTS}});

template <class Spellings, class T>
std::string spell(const Spellings& spellings, T value) {
  const auto found = std::ranges::find(spellings, value, &Spelling<T>::value);
  if (found == spellings.end()) throw std::invalid_argument("the value has no spelling");
  return std::string(found->text);
}

}  // namespace weftlt::spellings

#endif  // WEFTLT_WEFTLT_SPELLINGS_HPP
