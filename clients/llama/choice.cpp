#include "llama/choice.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <set>
#include <sstream>

#include "llama/host.h"
#include "llama/weight.h"

namespace weftlt::llama {
namespace {

/// Padding to a panel, and to a line of K, would cost smaller ones too much memory and time.
constexpr std::int64_t kLeastRows = 16;
constexpr std::int64_t kLeastColumns = 32;

/// Empty unless the user chose.
std::set<std::string> namedTypes;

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

std::string nameOf(ggml_type type) { return lowerCase(host().typeName(type)); }

std::set<std::string> typesIn(const std::string& list) {
  std::set<std::string> known;
  for (int index = 0; index < GGML_TYPE_COUNT; ++index) {
    const auto type = static_cast<ggml_type>(index);
    if (formatOf(type) != nullptr) known.insert(nameOf(type));
  }
  std::set<std::string> named;
  std::istringstream names(lowerCase(list));
  for (std::string name; std::getline(names >> std::ws, name, ',');) named.insert(name);
  if (std::ranges::includes(known, named)) return named;
  std::string message = "WEFTLT_LLAMA_TYPES must have only these names, with commas between:";
  for (const std::string& name : known) message += " " + name;
  throw std::runtime_error(message);
}

}  // namespace

void makeChoice() {
  const bool timed = hasTimedKernels();
  if (const char* list = std::getenv("WEFTLT_LLAMA_TYPES")) namedTypes = typesIn(list);
  if (timed || !namedTypes.empty()) return;
  throw std::runtime_error(
      "the kernels for this CPU have not been timed beside ggml's; to try them, name the types in "
      "WEFTLT_LLAMA_TYPES");
}

bool takes(const ggml_tensor& weight) {
  if (!packedShapeOf(weight) || weight.ne[1] < kLeastRows || weight.ne[0] < kLeastColumns)
    return false;
  // Under --numa each thread keeps its rows on its own node, where the loader would put all on one.
  return namedTypes.empty() ? !host().isNuma() : namedTypes.contains(nameOf(weight.type));
}

}  // namespace weftlt::llama
