#include "bench/yaml_cases.h"

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/erase.hpp>
#include <cerrno>
#include <cstdlib>
#include <optional>
#include <sstream>

#include "bench/flag_list.h"
#include "common/require.h"

namespace weftlt::bench {
namespace {

using Kind = YamlNode::Kind;

/// Keys whose mappings each set several other keys. `function` may map names to precisions.
constexpr std::string_view kBundles[] = {"arguments",    "transA_transB", "alpha_beta",
                                         "alphai_betai", "incx_incy",     "matrix_size",
                                         "precision",    "function",      "threads_streams"};

struct Range {
  std::int32_t first = 0;
  std::int32_t last = 0;
  std::int32_t step = 1;
};

/// FIRST..LAST, or FIRST..LAST..STEP.
std::optional<Range> rangeIn(const std::string& text) {
  if (text.find("..") == std::string::npos) return std::nullopt;
  std::istringstream stream(text);
  const auto dots = [&] { return (stream >> std::ws).get() == '.' && stream.get() == '.'; };
  const auto ended = [&] { return stream.eof() || (stream >> std::ws).eof(); };
  Range range;
  if (!(stream >> range.first && dots() && stream >> range.last)) return std::nullopt;
  if (!ended() && !(dots() && stream >> range.step && ended())) return std::nullopt;
  client::require(range.step > 0, "the step of the range {} must be 1 or more", text);
  return range;
}

}  // namespace

void overlay(YamlCase& keys, const YamlNode& map) {
  for (const YamlNode::Entry& entry : map.entries) keys[entry.key] = entry.value;
}

std::string plainValue(const YamlNode& scalar) {
  const std::string lower = boost::to_lower_copy(scalar.text);
  if (isAmong(lower, "true yes on")) return "1";
  if (isAmong(lower, "false no off")) return "0";
  if (isAmong(lower, ".nan .inf -.inf +.inf")) return boost::erase_first_copy(lower, ".");
  const std::string digits = boost::erase_all_copy(lower, "_");
  char* end = nullptr;
  errno = 0;
  const long long number = std::strtoll(digits.c_str(), &end, 0);
  return !digits.empty() && *end == 0 && errno == 0 ? std::to_string(number) : scalar.text;
}

bool isGroup(const YamlCase& keys) {
  const auto found = keys.find("grouped_gemm");
  return found != keys.end() && plainValue(*found->second) != "0";
}

void CaseExpander::expand(const YamlCase& entry) {
  const std::size_t mostSteps = 20 * mostCases_;  // empty lists make steps but no cases
  if (++steps_ <= mostSteps && (expandBundle(entry) || expandList(entry))) return;
  if (steps_ > mostSteps || ++cases_ > mostCases_)
    throw std::length_error(fmt::format("the limit is {} problems in a file", mostCases_));
  visit_(entry);
}

void CaseExpander::expandWith(YamlCase entry, std::string_view key, const YamlNode& value) {
  entry[key] = &value;
  expand(entry);
}

bool CaseExpander::expandBundle(const YamlCase& entry) {
  for (const std::string_view key : kBundles) {
    const auto found = entry.find(key);
    if (found == entry.end() || (key == "matrix_size" && isGroup(entry))) continue;
    const YamlNode& bundle = *found->second;
    if (bundle.kind == Kind::scalar || (key == "function" && bundle.kind == Kind::list)) continue;

    YamlCase rest = entry;
    rest.erase(key);
    if (key == "function") {
      YamlCase precisions;
      overlay(precisions, bundle);
      for (const auto& [function, precision] : precisions) {
        const YamlNode name{.text = std::string(function)};
        rest["function"] = &name;
        expandWith(rest, "precision", *precision);
      }
      return true;
    }
    for (const YamlNode* item : bundle.kind == Kind::map ? std::vector{&bundle} : bundle.items) {
      client::require(item->kind == Kind::map, "{} must list mappings", key);
      YamlCase one = rest;
      overlay(one, *item);
      client::require(one.size() <= 256, "the limit is 256 keys in a problem");
      expand(one);
    }
    return true;
  }
  return false;
}

bool CaseExpander::expandList(const YamlCase& entry) {
  const bool group = isGroup(entry);
  for (const auto& [key, value] : entry) {
    if (const auto range = rangeIn(value->text)) {
      for (std::int64_t number = range->first; number <= range->last; number += range->step)
        expandWith(entry, key, {.text = std::to_string(number)});
      return true;
    }
    if (value->kind != Kind::list || (group && isAmong(key, "M N K matrix_size"))) continue;
    for (const YamlNode* item : value->items) expandWith(entry, key, *item);
    return true;
  }
  return false;
}

}  // namespace weftlt::bench
