// What each packed tensor is made of.
#pragma once

#include "common/packed_file.h"
#include "pack/checkpoint.h"
#include "pack/options.h"
#include "pack/source.h"

namespace weftlt::pack {

struct Range {
  Index begin = 0;
  Index end = 0;

  Index size() const { return end - begin; }
};

/// Some rows of a source, which go to the packed tensor from `row` on. The source's experts go
/// there from `expert` on.
struct Part {
  Source source;
  Range rows;
  Index row = 0;
  Index expert = 0;
};

struct Recipe : client::PackedEntry {
  std::vector<Part> parts;
  Range columns;  // of the sources
  /// Whether its source also stays in the file as it is, as a tied embedding does.
  bool isCopy = false;
  /// False in all ranks but one where K is cut, since their sums are added.
  bool keepsBias = true;

  const Source& first() const { return parts.front().source; }
  /// The plain matrix that lies between the sources and the packed tensor.
  Format stagedFormat() const {
    return first().format().quantised() ? shape.format : first().format();
  }
  std::optional<TensorInfo> biasTensor() const;

  nlohmann::json describeWithSources() const;
  /// Checks all that unpacking relies on.
  static Recipe read(const client::PackedEntry& entry, const nlohmann::json& description);
};

std::vector<Recipe> planRecipes(const Checkpoint& checkpoint, const Options& options);

/// One rank's share of each.
std::vector<Recipe> shardRecipes(std::vector<Recipe> recipes, const Checkpoint& checkpoint,
                                 int rank, int ranks);

}  // namespace weftlt::pack
