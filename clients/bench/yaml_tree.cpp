#include "bench/yaml_tree.h"

#ifdef WEFTLT_HAVE_YAML
#include <fmt/format.h>
#include <yaml.h>

#include <map>

namespace weftlt::bench {
namespace {

class YamlReader {
 public:
  YamlReader(const std::string& text, std::deque<YamlNode>& nodes) : nodes_(nodes) {
    if (yaml_parser_initialize(&parser_) == 0) throw std::bad_alloc();
    yaml_parser_set_input_string(&parser_, reinterpret_cast<const unsigned char*>(text.data()),
                                 text.size());
  }
  YamlReader(const YamlReader&) = delete;
  ~YamlReader() {
    yaml_event_delete(&event_);
    yaml_parser_delete(&parser_);
  }

  std::vector<const YamlNode*> readDocuments() {
    std::vector<const YamlNode*> documents;
    while (next() != YAML_STREAM_END_EVENT) {
      if (event_.type != YAML_DOCUMENT_START_EVENT) continue;
      anchors_.clear();
      next();
      documents.push_back(readNode(0));
    }
    return documents;
  }

 private:
  static constexpr int kMostDepth = 32;
  static constexpr std::size_t kMostKeys = 256;
  static constexpr std::size_t kMostValues = 5'000'000;
  static constexpr std::size_t kMostTextBytes = 4096;

  static std::string textOf(const yaml_char_t* text) {
    return text != nullptr ? reinterpret_cast<const char*>(text) : "";
  }

  void limit(std::size_t count, std::size_t most, const char* what) const {
    if (count > most)
      throw YamlError(event_.start_mark.line, fmt::format("the limit is {} {}", most, what));
  }

  yaml_event_type_t next() {
    yaml_event_delete(&event_);
    if (yaml_parser_parse(&parser_, &event_) != 0) return event_.type;
    // An unclosed bracket or quote shows only on some later line.
    const bool unclosed = parser_.context != nullptr &&
                          std::string_view(parser_.context).find("block") == std::string_view::npos;
    throw YamlError((unclosed ? parser_.context_mark : parser_.problem_mark).line,
                    fmt::format("it is not YAML: {}",
                                parser_.problem != nullptr ? parser_.problem : "out of memory"));
  }

  /// The node that the current event begins.
  const YamlNode* readNode(int depth) {
    limit(++values_, kMostValues, "values");
    if (event_.type == YAML_ALIAS_EVENT) return readAlias(depth);
    limit(depth, kMostDepth, "levels of nesting");
    YamlNode& node = nodes_.emplace_back();
    node.line = event_.start_mark.line;
    const auto readChild = [&] {
      const YamlNode* child = readNode(depth + 1);
      node.height = std::max(node.height, child->height + 1);
      return child;
    };
    std::string anchor;
    if (event_.type == YAML_SCALAR_EVENT) {
      anchor = textOf(event_.data.scalar.anchor);
      node.text = textOf(event_.data.scalar.value);
      limit(node.text.size(), kMostTextBytes, "bytes in a value");
    } else if (event_.type == YAML_SEQUENCE_START_EVENT) {
      anchor = textOf(event_.data.sequence_start.anchor);
      node.kind = YamlNode::Kind::list;
      while (next() != YAML_SEQUENCE_END_EVENT) node.items.push_back(readChild());
    } else {
      anchor = textOf(event_.data.mapping_start.anchor);
      node.kind = YamlNode::Kind::map;
      while (next() != YAML_MAPPING_END_EVENT) {
        const YamlNode* key = readChild();
        if (key->kind != YamlNode::Kind::scalar) throw YamlError(key->line, "a key must be a name");
        next();
        add(node, key->text, *readChild());
      }
    }
    if (!anchor.empty()) anchors_[anchor] = &node;
    return &node;
  }

  const YamlNode* readAlias(int depth) const {
    const std::string name = textOf(event_.data.alias.anchor);
    const auto found = anchors_.find(name);
    if (found == anchors_.end()) {
      throw YamlError(event_.start_mark.line,
                      fmt::format("*{} has no anchor before it; if hipblaslt_common.yaml defines "
                                  "it, include that file and list the problems under Tests",
                                  name));
    }
    limit(depth + found->second->height, kMostDepth, "levels of nesting");
    return found->second;
  }

  void add(YamlNode& map, std::string_view key, const YamlNode& value) {
    if (key != "<<") {
      map.entries.push_back({key, &value});
    } else if (value.kind == YamlNode::Kind::list) {
      for (const YamlNode* source : value.items) merge(map, *source);
    } else {
      merge(map, value);
    }
    limit(map.entries.size(), kMostKeys, "keys in a mapping");
  }

  /// What is merged gives way to all that the map has.
  void merge(YamlNode& map, const YamlNode& source) {
    if (source.kind != YamlNode::Kind::map)
      throw YamlError(event_.start_mark.line, "<< takes only mappings");
    limit(values_ += source.entries.size() + 1, kMostValues, "values");
    limit(map.entries.size() + source.entries.size(), kMostKeys, "keys in a mapping");
    map.entries.insert(map.entries.begin(), source.entries.begin(), source.entries.end());
    for (std::size_t i = 0; i < source.entries.size(); ++i) map.entries[i].merged = true;
  }

  yaml_parser_t parser_{};
  yaml_event_t event_{};
  std::deque<YamlNode>& nodes_;
  std::map<std::string, const YamlNode*> anchors_;
  std::size_t values_ = 0;
};

}  // namespace

YamlTree::YamlTree(const std::string& text)
    : documents_(YamlReader(text, nodes_).readDocuments()) {}

}  // namespace weftlt::bench

#else

weftlt::bench::YamlTree::YamlTree(const std::string& /*text*/) {
  throw std::runtime_error(
      "this weftlt-bench was built without libyaml (libyaml-dev, or libyaml-devel)");
}

#endif
