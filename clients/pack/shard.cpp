#include "pack/shard.h"

#include <set>

#include "pack/names.h"

namespace weftlt::pack {
namespace {

using model::Cut;

constexpr Index kLeastGroup = 32;

bool isCut(Cut cut) { return cut != Cut::unknown && cut != Cut::whole; }

/// The attention or feed-forward block that has this module, with its last dot.
std::string blockOf(const std::string& module) {
  return prefixOf(module.substr(0, module.find("expert")));
}

/// A block whose tensors are not all accounted for would have shards that do not fit together.
void requireWholeBlocks(const std::vector<Recipe>& recipes, const Checkpoint& checkpoint,
                        const model::Architecture& architecture) {
  std::set<std::string> blocks;
  std::set<std::string> known;  // tensors, and modules of tensors
  for (const Recipe& recipe : recipes) {
    const std::string module = parentOf(recipe.name);
    const Cut cut = architecture.cutOf(module);
    require(cut != Cut::unknown, "tensor ", Quoted{recipe.name},
            ": --tp does not know how to cut it");
    require(recipe.first().bias || recipe.bias.empty(), "tensor ", Quoted{recipe.name},
            ": --tp cannot cut its bias");
    if (isCut(cut) && leafOf(module) != "lm_head" && !blockOf(module).empty())
      blocks.insert(blockOf(module));
    for (const Part& part : recipe.parts) {
      for (const TensorInfo& tensor : part.source.tensors()) known.insert(tensor.name);
      // The reader has accounted for all else in a module of codes.
      if (!part.source.weight.isFloat() && !part.source.isStack())
        known.insert(parentOf(part.source.weight.name));
    }
  }
  for (const std::string& block : blocks) {
    for (const StoredTensor* tensor : checkpoint.startingWith(block)) {
      const std::string& name = tensor->name;
      const bool cutBeside = known.contains(name) ||
                             (known.contains(parentOf(name)) && !leafOf(name).starts_with("lora"));
      require(cutBeside || architecture.cutOf(name) == Cut::whole ||
                  architecture.cutOf(parentOf(name)) == Cut::whole,
              "tensor ", Quoted{name},
              ": --tp cuts the weights beside it, but it is excluded or its name is unknown");
    }
  }
}

/// The heads that the config gives, which the weights' shapes must confirm.
class Heads {
 public:
  explicit Heads(const Config& config)
      : queries(config.count({"num_attention_heads", "n_head"}).value_or(0)),
        keys(config.count({"num_key_value_heads"}).value_or(queries)),
        width_(config.count({"head_dim"}).value_or(0)) {}

  /// Of one head, where `heads` of them make `size`. All attention weights must give the same.
  Index widthIn(Index size, Index heads) {
    require(queries > 0, "--tp needs the num_attention_heads of a config.json beside the tensors");
    if (width_ == 0) width_ = size / heads;
    require(size == heads * width_ && queries % keys == 0, "its ", size,
            " values do not fit the config's num_attention_heads, ", queries,
            ", and num_key_value_heads, ", keys, ", with a head_dim of ", width_);
    return width_;
  }

  const Index queries;
  const Index keys;

 private:
  Index width_;
};

class Sharder {
 public:
  Sharder(const Config& config, int rank, int ranks, bool hasGroups)
      : heads_(config), rank_(rank), ranks_(ranks), hasGroups_(hasGroups) {}

  void apply(Cut cut, Recipe& recipe) {
    const Index m = recipe.first().m;
    const auto [queries, keys] = std::pair(heads_.queries, heads_.keys);
    switch (cut) {
      case Cut::unknown:
      case Cut::whole: return;
      case Cut::queries: return cutRows(recipe, {queryShare(heads_.widthIn(m, queries))});
      case Cut::keys: return cutRows(recipe, {keyShare(heads_.widthIn(m, keys), 0)});
      case Cut::fusedHeads: {
        const Index width = heads_.widthIn(m, queries + 2 * keys);
        return cutRows(
            recipe, {queryShare(width), keyShare(width, queries), keyShare(width, queries + keys)});
      }
      case Cut::headColumns:
        return cutColumns(recipe, queryShare(heads_.widthIn(recipe.shape.k, queries)));
      case Cut::widthRows: return cutRows(recipe, feedRows(recipe));
      case Cut::widthColumns: return cutColumns(recipe, widthShare(recipe, recipe.shape.k));
    }
  }

 private:
  /// Where scales come in groups, a feed-forward block is cut between them, if need be unevenly.
  Range widthShare(const Recipe& recipe, Index size) {
    const std::string module = parentOf(recipe.name);
    const Index width =
        widths_.emplace(leafOf(module) == "lm_head" ? module : prefixOf(module), size)
            .first->second;
    require(size == width, "it is ", size, " wide, and the rest of its block ", width,
            ", so --tp does not know what the block computes");
    const Index unit =
        hasGroups_ && size % kLeastGroup == 0 && size / kLeastGroup >= ranks_ ? kLeastGroup : 1;
    require(size >= ranks_, size, " cannot be shared by ", ranks_, " ranks");
    const auto edge = [&](int rank) { return ceilDiv(size / unit * rank, ranks_) * unit; };
    return {edge(rank_), edge(rank_ + 1)};
  }

  Range queryShare(Index width) const {
    require(heads_.queries % ranks_ == 0, "num_attention_heads is ", heads_.queries, ", which ",
            ranks_, " ranks do not divide");
    const Index size = heads_.queries / ranks_ * width;
    return {size * rank_, size * (rank_ + 1)};
  }

  /// Ranks that outnumber the heads of K and V share them.
  Range keyShare(Index width, Index headsBefore) const {
    require(heads_.keys % ranks_ == 0 || ranks_ % heads_.keys == 0, "num_key_value_heads is ",
            heads_.keys, ", which ", ranks_, " ranks can neither divide nor share");
    const Index first = headsBefore + heads_.keys * rank_ / ranks_;
    return {first * width, (first + ceilDiv(heads_.keys, ranks_)) * width};
  }

  std::vector<Range> feedRows(const Recipe& recipe) {
    const Index rows = recipe.first().m;
    if (recipe.gate.empty() || rows < recipe.shape.m) return {widthShare(recipe, rows)};
    const auto [begin, end] = widthShare(recipe, rows / 2);
    if (recipe.gate == "interleaved") return {{2 * begin, 2 * end}};
    return {{begin, end}, {rows / 2 + begin, rows / 2 + end}};
  }

  static void cutRows(Recipe& recipe, const std::vector<Range>& shares) {
    std::vector<Part> parts;
    for (const Part& whole : recipe.parts) {
      if (whole.row == 0) recipe.shape.m = 0;  // each expert begins again
      for (const Range rows : shares) {
        parts.push_back({whole.source, rows, recipe.shape.m, whole.expert});
        recipe.shape.m += rows.size();
      }
    }
    recipe.parts = std::move(parts);
  }

  void cutColumns(Recipe& recipe, Range columns) const {
    recipe.columns = columns;
    recipe.shape.k = columns.size();
    recipe.keepsBias = rank_ == 0;
    require(!recipe.first().inBlocks() || (columns.begin | columns.end) % kNvfp4Group == 0, "rank ",
            rank_, "'s columns would not be whole groups of ", kNvfp4Group);
    if (recipe.first().groupSize == 0) return;
    recipe.shape.format.groupSize = recipe.first().groupSizeFrom(columns.begin);
    require(recipe.shape.format.groupSize >= kLeastGroup, "rank ", rank_, " would begin at column ",
            columns.begin, ", and its scales can only be cut at multiples of ", kLeastGroup);
  }

  Heads heads_;
  std::map<std::string, Index> widths_;  // of feed-forward blocks
  int rank_;
  int ranks_;
  bool hasGroups_;
};

}  // namespace

std::vector<std::vector<Recipe>> shardRecipes(const std::vector<Recipe>& recipes,
                                              const Checkpoint& checkpoint, int ranks) {
  const model::Architecture architecture = architectureOf(checkpoint.config().whole());
  require(architecture.canBeCut(), "--tp is not proved for the model_type ",
          Quoted{architecture.type()}, ", but only for these: ", model::kTypesThatAreCut);
  requireWholeBlocks(recipes, checkpoint, architecture);
  const bool hasGroups = std::ranges::any_of(recipes, [](const Recipe& recipe) {
    return recipe.first().groupSize > 0 || recipe.first().inBlocks();
  });
  std::vector<std::vector<Recipe>> shards(ranks, recipes);
  for (int rank = 0; rank < ranks; ++rank) {
    Sharder sharder(checkpoint.config(), rank, ranks, hasGroups);
    for (Recipe& recipe : shards[rank])
      aboutTensor(recipe.name,
                  [&] { sharder.apply(architecture.cutOf(parentOf(recipe.name)), recipe); });
  }
  return shards;
}

}  // namespace weftlt::pack
