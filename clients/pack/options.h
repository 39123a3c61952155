#pragma once

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "file/message.h"
#include "file/recipe.h"

namespace weftlt::pack {

using namespace file;

/// The last parts of the names of two modules, and of the one that they become.
struct Join {
  std::string gate;
  std::string up;
  std::string joined;
};

/// Shell patterns, which are matched against a whole name.
struct Patterns {
  std::vector<std::string> globs;

  bool match(const std::string& name) const {
    return std::ranges::any_of(globs, [&](const std::string& glob) {
      return fnmatch(glob.c_str(), name.c_str(), 0) == 0;
    });
  }
};

inline constexpr Index kPanelRows = 16;
/// What a model's int8 is unless a size of group is given, and its head under any quantised type.
/// With a scale for each row a model loses several times as much.
inline constexpr Format kModelInt8{WEFTLT_R_8I, WEFTLT_R_16F, 32};

struct Options {
  std::filesystem::path input;
  std::filesystem::path output;
  /// What floating weights become. They stay as they are if it is empty.
  std::optional<Format> format;
  std::optional<Format> headFormat;
  Patterns include, exclude, keep, transposed;
  std::vector<Join> joins;
  bool joinsKnownModules = true;
  std::optional<Encoding> gptqVersion;
  bool force = false;
  bool twoAtOnce = false;  // tensors, so that one is packed while the other is written
  int ranks = 0;           // 0 writes one file, with no rank in its name

  bool writesFolder() const { return !output.empty() && !output.has_filename(); }
};

}  // namespace weftlt::pack
