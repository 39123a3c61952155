// The JSON in a packed file's metadata. docs/packed-format.md says what each field means.
#pragma once

#include "file/recipe.h"

namespace weftlt::file {

inline constexpr const char* kPackedKey = "weftlt";
inline constexpr int kMostRanks = 256;

struct Description {
  std::vector<Recipe> recipes;
  int rank = 0;
  int ranks = 0;  // 0 if it is no shard
  /// A checksum of each other file that the packer wrote into the same folder.
  std::map<std::string, std::string> beside = {};

  /// Checks every field, against the others and against the file's tensors.
  static Description of(const TensorFile& file);
  std::string dump() const;
};

}  // namespace weftlt::file
