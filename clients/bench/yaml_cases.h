// One entry of a hipBLASLt problem file stands for every combination of its lists and ranges.
#pragma once

#include <boost/container/flat_map.hpp>
#include <functional>

#include "bench/yaml_tree.h"

namespace weftlt::bench {

using YamlCase = boost::container::flat_map<std::string_view, const YamlNode*>;

/// Sets the keys of `map` in `keys`.
void overlay(YamlCase& keys, const YamlNode& map);

/// 1 or 0 for YAML 1.1's words for true and false, its integers in decimal, and other text as it
/// is.
std::string plainValue(const YamlNode& scalar);

/// Whether the case is a group, whose M, N, K and matrix_size list its members.
bool isGroup(const YamlCase& keys);

class CaseExpander {
 public:
  using Visitor = std::function<void(const YamlCase&)>;

  CaseExpander(std::size_t mostCases, Visitor visit)
      : mostCases_(mostCases), visit_(std::move(visit)) {}

  /// Visits the cases in hipblaslt-bench's order. Throws std::length_error once all entries
  /// together have too many.
  void expand(const YamlCase& entry);

 private:
  bool expandBundle(const YamlCase& entry);
  bool expandList(const YamlCase& entry);
  void expandWith(YamlCase entry, std::string_view key, const YamlNode& value);

  std::size_t mostCases_;
  Visitor visit_;
  std::size_t steps_ = 0;
  std::size_t cases_ = 0;
};

}  // namespace weftlt::bench
