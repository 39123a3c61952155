#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>
#include <weftlt/weftlt.hpp>

namespace weftlt::pack {

/// The last parts of the names of two modules, and of the one that they become.
struct Join {
  std::string gate;
  std::string up;
  std::string joined;
};

/// Shell patterns, which are matched against a whole name.
struct Patterns {
  std::vector<std::string> globs;

  bool match(const std::string& name) const;
};

struct Options {
  std::filesystem::path input;
  std::filesystem::path output;
  /// What floating weights become. They stay as they are if it is empty.
  std::optional<Format> format;
  std::optional<Format> headFormat;  // the same for lm_head
  Patterns include, exclude, keep, transposed;
  std::vector<Join> joins;
  bool gptqV2 = false;
  bool twoAtOnce = false;  // tensors, so that one is packed while the other is written
  int ranks = 0;           // 0 writes one file, with no rank in its name
};

}  // namespace weftlt::pack
