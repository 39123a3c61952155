// weftlt-pack's command line.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "pack/options.h"

namespace weftlt::pack {

using Words = std::vector<std::string>;

class Flags {
 public:
  /// Throws for an unknown flag. It takes no abbreviations, which a new flag could make ambiguous.
  explicit Flags(Words arguments);

  bool has(const std::string& flag) const { return values_.contains(flag); }
  int number(const std::string& flag) const;

  /// Throws for a wrong value, and for flags that do not go together.
  Options options() const;

 private:
  Words all(const std::string& flag) const { return has(flag) ? values_.at(flag) : Words{}; }
  const std::string& only(const std::string& flag) const;
  void readFormats(Options& options) const;

  std::map<std::string, Words> values_;
  Words paths_;
};

std::string usage();

}  // namespace weftlt::pack
