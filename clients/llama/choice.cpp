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

/// Only the x86 kernels have been timed beside ggml's.
bool hasTimedKernels() {
  const PackedWeight weight({{WEFTLT_R_Q4_0}, kLeastRows, kLeastColumns}, nullptr);
  weftLtMatmulHeuristicResult_t best{};
  int found = 0;
  check(weftLtMatmulAlgoGetHeuristic(cpu(), linearDesc(weight, WEFTLT_R_32F, {}), weight.layout(),
                                     Layout(WEFTLT_R_32F, kLeastColumns, 1, kLeastColumns), nullptr,
                                     Layout(WEFTLT_R_32F, kLeastRows, 1, kLeastRows), nullptr, 1,
                                     &best, &found));
  return found > 0 && std::string_view(weftLtMatmulAlgoGetName(&best.algo)).starts_with("avx");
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
  const bool timed = hasTimedKernels();
  if (const char* list = std::getenv("WEFTLT_LLAMA_TYPES")) namedTypes = typesIn(list);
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

}  // namespace weftlt::llama
