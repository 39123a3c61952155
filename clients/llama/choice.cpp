#include "llama/choice.h"

#include <algorithm>
#include <bitset>
#include <cctype>
#include <cstdlib>
#include <map>
#include <sstream>

#include "llama/host.h"
#include "llama/weight.h"

namespace weftlt::llama {
namespace {

/// Padding to a panel, and to a line of K, would cost smaller ones too much memory and time.
constexpr std::int64_t kLeastRows = 16;
constexpr std::int64_t kLeastColumns = 32;

/// Empty unless the user chose. Under LD_PRELOAD it is set before any global is constructed.
constinit std::bitset<GGML_TYPE_COUNT> namedTypes;
constinit std::size_t leastShrunkBytes = SIZE_MAX;  // of a model

/// The name of the kernel that a large weight would get.
std::string_view kernelFor(weftLtDataType_t weightType, weftLtDataType_t tokenType, int tokens) {
  constexpr std::int64_t kSize = 4096;
  const PackedWeight weight({{weightType}, kSize, kSize}, nullptr);
  weftLtMatmulHeuristicResult_t best{};
  int found = 0;
  check(weftLtMatmulAlgoGetHeuristic(cpu(), linearDesc(weight, tokenType, {}), weight.layout(),
                                     Layout(tokenType, kSize, tokens, kSize), nullptr,
                                     Layout(WEFTLT_R_32F, kSize, tokens, kSize), nullptr, 1, &best,
                                     &found));
  return found > 0 ? weftLtMatmulAlgoGetName(&best.algo) : "";
}

std::size_t readLeastShrunkBytes() {
  constexpr std::size_t kNever = SIZE_MAX;
  if (const char* given = std::getenv("WEFTLT_LLAMA_LOSSLESS")) {
    if (given == std::string_view("1")) return 0;
    if (given == std::string_view("0")) return kNever;
    throw std::runtime_error("WEFTLT_LLAMA_LOSSLESS must be 0 or 1");
  }
  // It gains only on weights that come from memory. AMX would wait for them to be expanded.
  constexpr std::size_t kLargestCache = 128 << 20;
  return kernelFor(WEFTLT_R_16BF, WEFTLT_R_16BF, 512).starts_with("avx") ? kLargestCache : kNever;
}

std::string lowerCase(std::string text) {
  for (char& letter : text) letter = std::tolower(static_cast<unsigned char>(letter));
  return text;
}

std::bitset<GGML_TYPE_COUNT> typesIn(const std::string& list) {
  std::map<std::string, ggml_type> known;
  for (int index = 0; index < GGML_TYPE_COUNT; ++index) {
    const auto type = static_cast<ggml_type>(index);
    if (formatOf(type) != nullptr) known[lowerCase(host().typeName(type))] = type;
  }
  std::bitset<GGML_TYPE_COUNT> named;
  std::istringstream names(lowerCase(list));
  for (std::string name; std::getline(names >> std::ws, name, ',');) {
    if (!known.contains(name)) {
      std::string message = "WEFTLT_LLAMA_TYPES must have only these names, with commas between:";
      for (const auto& entry : known) message += " " + entry.first;
      throw std::runtime_error(message);
    }
    named.set(known[name]);
  }
  return named;
}

}  // namespace

void makeChoice() {
  // Only the x86 kernels have been timed beside ggml's.
  const bool timed = kernelFor(WEFTLT_R_Q4_0, WEFTLT_R_32F, 1).starts_with("avx");
  if (const char* list = std::getenv("WEFTLT_LLAMA_TYPES")) namedTypes = typesIn(list);
  leastShrunkBytes = readLeastShrunkBytes();
  if (timed || namedTypes.any()) return;
  throw std::runtime_error(
      "the kernels for this CPU have not been timed beside ggml's; to try them, name the types in "
      "WEFTLT_LLAMA_TYPES");
}

bool takes(const ggml_tensor& weight) {
  if (!packedShapeOf(weight) || weight.ne[1] < kLeastRows || weight.ne[0] < kLeastColumns)
    return false;
  // Under --numa each thread keeps its rows on its own node, where the loader would put all on one.
  return namedTypes.none() ? !host().isNuma() : namedTypes[weight.type];
}

bool shrinks(const WeightShape& shape, std::size_t modelBytes) {
  const WeightShape shrunk{{WEFTLT_R_16BF_LOSSLESS}, shape.m, shape.k, shape.experts};
  return shape.format.type == WEFTLT_R_16BF && modelBytes >= leastShrunkBytes &&
         shrunk.layout().bytes() < shape.layout().bytes();
}

}  // namespace weftlt::llama
