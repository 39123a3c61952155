// How flags and columns spell each value. These are hipblaslt-bench's where it has one.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "common/gemm_spec.h"

namespace weftlt::bench {

/// A value's first spelling is the one that is printed.
template <class T>
struct Spelling {
  std::string_view text;
  T value;
};

inline constexpr auto kTypes = std::to_array<Spelling<weftLtDataType_t>>({{"f32_r", WEFTLT_R_32F},
                                                                          {"f16_r", WEFTLT_R_16F},
                                                                          {"bf16_r", WEFTLT_R_16BF},
                                                                          {"f64_r", WEFTLT_R_64F},
                                                                          {"s", WEFTLT_R_32F},
                                                                          {"h", WEFTLT_R_16F},
                                                                          {"d", WEFTLT_R_64F}});

inline constexpr auto kComputeTypes =
    std::to_array<Spelling<weftLtComputeType_t>>({{"f32_r", WEFTLT_COMPUTE_32F},
                                                  {"f64_r", WEFTLT_COMPUTE_64F},
                                                  {"xf32_r", WEFTLT_COMPUTE_32F_FAST_TF32},
                                                  {"f32_f16_r", WEFTLT_COMPUTE_32F_FAST_16F},
                                                  {"f32_bf16_r", WEFTLT_COMPUTE_32F_FAST_16BF},
                                                  {"s", WEFTLT_COMPUTE_32F},
                                                  {"d", WEFTLT_COMPUTE_64F},
                                                  {"x", WEFTLT_COMPUTE_32F_FAST_TF32}});

inline constexpr auto kTransposes =
    std::to_array<Spelling<bool>>({{"N", false}, {"T", true}, {"C", true}});

inline constexpr auto kActivations =
    std::to_array<Spelling<reference::Activation>>({{"none", reference::Activation::none},
                                                    {"relu", reference::Activation::relu},
                                                    {"gelu", reference::Activation::gelu},
                                                    {"swish", reference::Activation::swish},
                                                    {"clamp", reference::Activation::clamp},
                                                    {"swiglu", reference::Activation::swiglu},
                                                    {"geglu", reference::Activation::geglu},
                                                    {"reglu", reference::Activation::reglu}});

inline constexpr auto kGateLayouts =
    std::to_array<Spelling<weftLtGateLayout_t>>({{"gate_up", WEFTLT_GATE_LAYOUT_GATE_UP},
                                                 {"up_gate", WEFTLT_GATE_LAYOUT_UP_GATE},
                                                 {"interleaved", WEFTLT_GATE_LAYOUT_INTERLEAVED}});

inline constexpr auto kFills =
    std::to_array<Spelling<client::Fill>>({{"hpl", client::Fill::hpl},
                                           {"rand_int", client::Fill::randInt},
                                           {"trig_float", client::Fill::trigFloat},
                                           {"norm_dist", client::Fill::normDist},
                                           {"special", client::Fill::special},
                                           {"zero", client::Fill::zero}});

template <class Spellings>
std::string listOf(const Spellings& spellings) {
  std::vector<std::string_view> texts;
  texts.reserve(spellings.size());
  for (const auto& spelling : spellings) texts.push_back(spelling.text);
  return fmt::format("{}", fmt::join(texts, ", "));
}

/// Ignores case. An unknown spelling gets an error that lists the right ones.
template <class Spellings>
auto parse(const Spellings& spellings, std::string_view flag, std::string_view text) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  for (const auto& spelling : spellings) {
    if (std::ranges::equal(spelling.text, text, {}, lower, lower)) return spelling.value;
  }
  throw std::invalid_argument(
      fmt::format("--{} is \"{}\"; it must be one of {}", flag, text, listOf(spellings)));
}

template <class T, std::size_t kCount>
std::string spell(const std::array<Spelling<T>, kCount>& spellings, T value) {
  return std::string(std::ranges::find(spellings, value, &Spelling<T>::value)->text);
}

}  // namespace weftlt::bench
