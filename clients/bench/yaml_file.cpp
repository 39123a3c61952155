#include "bench/yaml_file.h"

#include <boost/algorithm/string/replace.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <filesystem>
#include <set>

#include "bench/text_file.h"
#include "bench/yaml_keys.h"

namespace weftlt::bench {
namespace {

using client::require;

/// No key or value needs more than ASCII, so a comment may be in any encoding. Some releases of
/// hipBLASLt log two pairs with neither key nor value.
std::string tidied(std::string line) {
  std::ranges::replace_if(
      line, [](unsigned char letter) { return letter != '\t' && std::isprint(letter) == 0; }, '?');
  boost::replace_all(line, ", : , : ,", ",");
  return line;
}

/// A file's text, with each line "include: FILE" replaced by that file's.
class YamlSource {
 public:
  explicit YamlSource(const std::string& path) { append(path, 0); }

  const std::string& text() const { return text_; }

  std::string place(std::size_t line) const {
    const auto [file, number] = lines_[std::min(line, lines_.size() - 1)];
    return placeOf(paths_[file], number);
  }

 private:
  static constexpr int kMostIncludeDepth = 16;
  static constexpr std::size_t kMostFiles = 1000;
  static constexpr std::size_t kMostBytes = 32 << 20;

  /// Empty if the line includes nothing.
  static std::string includedBy(const std::string& line) {
    const std::size_t colon = line.find(':');
    if (colon == std::string::npos || boost::trim_right_copy(line.substr(0, colon)) != "include")
      return "";
    return boost::trim_copy_if(line.substr(colon + 1, line.find('#', colon) - colon - 1),
                               boost::is_any_of(" \t\"'"));
  }

  void append(const std::string& path, int depth) {
    const auto file = static_cast<std::uint32_t>(paths_.size());
    paths_.push_back(path);
    forEachLine(path, [&](const std::string& line, std::size_t number) {
      require(text_.size() + line.size() < kMostBytes, "{}, line {}: the limit is 32 MiB of YAML",
              path, number);
      const std::string name = includedBy(line);
      lines_.emplace_back(file, number);
      text_ += (name.empty() ? tidied(line) : "") + '\n';
      if (name.empty()) return;
      const std::string included = std::filesystem::path(path).parent_path() / name;
      std::error_code error;
      require(std::filesystem::is_regular_file(included, error),
              "{}, line {}: there is no file {} to include", path, number, included);
      require(depth < kMostIncludeDepth && paths_.size() < kMostFiles,
              "{}, line {}: the limit is {} includes, {} deep; does a file include itself?", path,
              number, kMostFiles, kMostIncludeDepth);
      append(included, depth + 1);
    });
  }

  std::string text_;
  std::vector<std::string> paths_;
  std::vector<std::pair<std::uint32_t, std::uint32_t>> lines_;  // a path's index, and a number
};

struct YamlEntry {
  const YamlNode* defaults;  // may be null
  const YamlNode* node;
};

/// A document is a list of entries, or has that under Tests.
std::vector<YamlEntry> entriesOf(const YamlTree& tree, const YamlSource& source, Remarks& remarks) {
  std::vector<YamlEntry> entries;
  for (const YamlNode* document : tree.documents()) {
    const YamlNode* defaults = nullptr;
    const YamlNode* tests = document;
    for (const auto& [key, value, merged] : document->entries) {
      if (key == "Defaults") defaults = value;
      if (key != "Tests") continue;
      if (!tests->items.empty()) {
        remarks.noteAt(source.place(tests->line))(
            "these Tests are ignored, since their document has later ones");
      }
      tests = value;
    }
    if (tests->kind != YamlNode::Kind::list && (tests != document || !tests->text.empty())) {
      require(tests->text.empty() && tests->entries.empty(), "{}: the problems must be a list",
              source.place(tests->line));
    }
    for (const YamlNode* node : tests->items) entries.push_back({defaults, node});
  }
  return entries;
}

YamlCase keysOf(const YamlEntry& entry, const Note& note) {
  require(entry.node->kind == YamlNode::Kind::map, "a problem must be a mapping of keys to values");
  std::set<std::string_view> own;
  for (const auto& [key, value, merged] : entry.node->entries) {
    if (!merged && !own.insert(key).second)
      note(fmt::format("the key {} is given twice, and the last holds", key));
  }
  YamlCase keys;
  if (entry.defaults != nullptr) overlay(keys, *entry.defaults);
  overlay(keys, *entry.node);
  return keys;
}

/// hipblaslt-bench has no defaults for these, so an entry without one is cut short or mistyped.
void requireTypes(const FlagList& flags) {
  const Flag* function = findFlag(flags, "function");
  if (function != nullptr && function->value != "matmul") return;
  for (const char* key :
       {"transA", "transB", "a_type", "b_type", "c_type", "d_type", "compute_type"})
    require(findFlag(flags, key) != nullptr, "the problem has no {}", key);
}

/// Calls `visit(keys, place)` for each case, and `fail(place, cause)` for what that or the entry
/// throws.
template <class Visitor, class Failure>
void forEachCase(const std::vector<YamlEntry>& entries, const YamlSource& source, Remarks& remarks,
                 std::size_t most, const Visitor& visit, const Failure& fail) {
  std::string place;
  const auto attempt = [&](const auto& function) {
    try {
      function();
    } catch (const std::length_error& error) {
      throw std::runtime_error(place + ": " + error.what());
    } catch (const std::exception& error) {
      fail(place, error.what());
    }
  };
  CaseExpander expander(most, [&](const YamlCase& keys) { attempt([&] { visit(keys, place); }); });
  for (const YamlEntry& entry : entries) {
    place = source.place(entry.node->line);
    attempt([&] { expander.expand(keysOf(entry, remarks.noteAt(place))); });
  }
}

std::vector<Job> jobsOf(const YamlSource& source, const Options& options, Remarks& remarks,
                        std::size_t most) {
  const YamlTree tree(source.text());
  const std::vector<YamlEntry> entries = entriesOf(tree, source, remarks);
  std::size_t cases = 0;  // counted first, so that too many are refused quickly
  const auto count = [&](const auto&...) { ++cases; };
  forEachCase(entries, source, remarks, most, count, count);
  require(cases > 0, "{} has no problems: neither a list of them, nor Tests",
          options.yaml.value_or(""));

  std::vector<Job> jobs;
  std::set<std::string> seen;
  const auto add = [&](const YamlCase& keys, const std::string& place) {
    const Note note = remarks.noteAt(place);
    const FlagList flags = flagsOf(keys, note);
    requireTypes(flags);
    std::string identity = keys.contains("name") ? keys.at("name")->text : "";
    for (const Flag& flag : flags) identity += '\n' + flag.name + ' ' + flag.value;
    if (!seen.insert(identity).second) return;
    if (auto problem = optionsOfEntry(options, flags, Origin::yamlFile, note))
      jobs.push_back({std::move(*problem), place});
  };
  forEachCase(entries, source, remarks, most, add, std::bind_front(&Remarks::fail, &remarks));
  return jobs;
}

}  // namespace

std::vector<Job> readYamlFile(const Options& options, Remarks& remarks, std::size_t mostProblems) {
  const YamlSource source(options.yaml.value_or(""));
  try {
    return jobsOf(source, options, remarks, mostProblems);
  } catch (const YamlError& error) {
    throw std::runtime_error(source.place(error.line) + ": " + error.what());
  }
}

FlagList flagsOfYamlLine(const std::string& line, const Note& note) {
  const YamlTree tree(tidied(line));
  FlagList flags = flagsOf(keysOf({nullptr, tree.documents().at(0)}, note), note);
  requireTypes(flags);
  return flags;
}

}  // namespace weftlt::bench
