// YAML as a tree, through libyaml, which hipblaslt-bench's own reader is built on.
#pragma once

#include <cstdint>
#include <deque>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace weftlt::bench {

struct YamlNode {
  enum class Kind : std::uint8_t { scalar, list, map };
  struct Entry {
    std::string_view key;
    const YamlNode* value;
    bool merged = false;  // by <<
  };

  Kind kind = Kind::scalar;
  std::string text = {};
  std::vector<const YamlNode*> items = {};
  /// Of two with one key, the later holds.
  std::vector<Entry> entries = {};
  std::size_t line = 0;  // from 0
  int height = 0;
};

struct YamlError : std::runtime_error {
  YamlError(std::size_t at, const std::string& cause) : std::runtime_error(cause), line(at) {}
  std::size_t line;
};

/// An alias is its anchor's node, so nodes are shared, but never in a cycle.
class YamlTree {
 public:
  /// Throws YamlError.
  explicit YamlTree(const std::string& text);
  YamlTree(const YamlTree&) = delete;

  const std::vector<const YamlNode*>& documents() const { return documents_; }

 private:
  std::deque<YamlNode> nodes_;
  std::vector<const YamlNode*> documents_;
};

}  // namespace weftlt::bench
