#include "model/architecture.h"

#include <fnmatch.h>

#include <algorithm>

namespace weftlt::model {
namespace {

/// The last `count` parts of a name, or all of it.
std::string_view lastParts(std::string_view name, std::ptrdiff_t count) {
  std::size_t start = name.size();
  while (start > 0 && (name[start - 1] != '.' || --count > 0)) --start;
  return name.substr(start);
}

bool matchesType(std::string_view cell, const std::string& type) {
  return std::ranges::any_of(wordsOf(cell), [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), type.c_str(), 0) == 0;
  });
}

}  // namespace

std::vector<std::string> wordsOf(std::string_view cell) {
  std::vector<std::string> words;
  for (std::size_t start = 0; start < cell.size(); start += words.back().size() + 1)
    words.emplace_back(cell.substr(start, cell.find(' ', start) - start));
  return words;
}

bool matches(std::string_view cell, std::string_view name) {
  // With as many dots on both sides, no * can take one.
  return std::ranges::any_of(wordsOf(cell), [&](const std::string& pattern) {
    const std::string tail(lastParts(name, std::ranges::count(pattern, '.') + 1));
    return fnmatch(pattern.c_str(), tail.c_str(), 0) == 0;
  });
}

Architecture::Architecture(std::string type, std::vector<std::string> innerTypes)
    : type_(std::move(type)), head_(std::ranges::find_if(kHeads, [&](const Head& head) {
        return matchesType(head.types, type_);
      })) {
  innerTypes.push_back(type_);
  for (const Module& row : kModules) {
    if (std::ranges::any_of(innerTypes,
                            [&](const auto& one) { return matchesType(row.types, one); }))
      modules_.push_back(&row);
  }
}

Kind Architecture::kindOf(std::string_view module) const {
  const auto row = std::ranges::find_if(
      modules_, [&](const Module* one) { return matches(one->names, module); });
  if (row != modules_.end()) return (*row)->kind;
  return {matches(head_->name, module) ? Role::head : Role::linear};
}

bool Architecture::canBeCut() const {
  return type_.empty() || matchesType(kTypesThatAreCut, type_);
}

Cut Architecture::cutOf(std::string_view module) const {
  const auto* row = std::ranges::find_if(kCuts, [&](const CutModule& one) {
    return matchesType(one.types, type_) && matches(one.names, module);
  });
  if (row != std::end(kCuts)) return row->cut;
  return kindOf(module).role == Role::router ? Cut::whole : Cut::unknown;
}

}  // namespace weftlt::model
