// What a checkpoint's config says about its quantised weights. Every key is known, or is refused.
#pragma once

#include "pack/config.h"

namespace weftlt::pack {

/// How many rows and columns share a scale. 0 is all.
struct Block {
  Index rows = 1;
  Index columns = 0;

  bool operator==(const Block&) const = default;
};

/// One way in which the config allows a module to be stored. What is empty, it does not state.
struct Scheme {
  Encoding encoding = Encoding::dense;
  Index bits = 4;
  std::optional<Block> block = {};
  std::optional<bool> isFloat = {};
  std::optional<bool> hasZeros = {};
  bool mayBeReordered = false;  // so that a tensor must give each column's group
  bool hasExponents = false;    // so that scales in U8 are powers of two
  bool centred = false;         // its stored zero points should all mean 8

  bool operator==(const Scheme&) const = default;
};

struct Quantisation {
  std::string method;  // empty if there is no config for it
  /// A config may give some modules another scheme. A module's shapes must fit just one.
  std::vector<Scheme> schemes;

  static Quantisation read(const Config& config, const Options& options);
};

}  // namespace weftlt::pack
