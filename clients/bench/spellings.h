// Reads the words that flags take. The library spells its own enums.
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
#include <weftlt/weftlt_spellings.hpp>

#include "common/gemm_spec.h"

namespace weftlt::bench {

using namespace spellings;

inline constexpr auto kTransposes =
    std::to_array<Spelling<bool>>({{"N", false}, {"T", true}, {"C", true}});

inline constexpr auto kActivations =
    std::to_array<Spelling<reference::Activation>>({{"none", reference::Activation::none},
                                                    {"relu", reference::Activation::relu},
                                                    {"gelu", reference::Activation::gelu},
                                                    {"swish", reference::Activation::swish},
                                                    {"clamp", reference::Activation::clamp},
                                                    {"sigmoid", reference::Activation::sigmoid},
                                                    {"swiglu", reference::Activation::swiglu},
                                                    {"geglu", reference::Activation::geglu},
                                                    {"reglu", reference::Activation::reglu}});

inline constexpr auto kFills =
    std::to_array<Spelling<client::Fill>>({{"hpl", client::Fill::hpl},
                                           {"rand_int", client::Fill::randInt},
                                           {"trig_float", client::Fill::trigFloat},
                                           {"norm_dist", client::Fill::normDist},
                                           {"uniform_01", client::Fill::uniform01},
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

}  // namespace weftlt::bench
