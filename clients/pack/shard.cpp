// Tensor parallelism: which rows or columns of each weight one rank gets.
#include <algorithm>
#include <numeric>
#include <set>

#include "common/require.h"
#include "pack/plan.h"
#include "pack/recognise.h"

namespace weftlt::pack {
namespace {

using client::require;

constexpr Index kLeastGroup = 32;

std::string parentOf(const std::string& name) {
  const std::size_t dot = name.rfind('.');
  return name.substr(0, dot == std::string::npos ? 0 : dot);
}

/// A block whose weights are not all cut would have shards that do not fit together.
void requireWholeBlocks(const Checkpoint& checkpoint, const std::set<std::string>& cutModules) {
  static const Patterns kReplicated{{"*_a_proj*"}};
  static const Patterns kWeights{{"weight", "qweight", "weight_packed"}};
  std::set<std::string> blocks;
  for (const std::string& module : cutModules) {
    if (leafOf(module) != "lm_head" && !parentOf(module).empty()) blocks.insert(parentOf(module));
  }
  for (const auto& [name, tensor] : checkpoint.tensors()) {
    const std::string module = parentOf(name);
    require(
        tensor->shape.size() != 2 || !kWeights.match(leafOf(name)) ||
            !blocks.contains(parentOf(module)) || cutModules.contains(module) ||
            staysPlain(module) || kReplicated.match(leafOf(module)),
        "tensor \"{}\": --tp cuts the weights beside it, but it is excluded or its name is unknown",
        name);
  }
}

class Sharder {
 public:
  Sharder(const Checkpoint& checkpoint, int rank, int ranks, bool hasGroups)
      : checkpoint_(checkpoint), rank_(rank), ranks_(ranks), hasGroups_(hasGroups) {}

  /// Returns whether the weight is one that is cut.
  bool cut(Recipe& recipe) const {
    static const Patterns kAttentionIn{
        {"[qkv]_proj", "[qkv]", "w[qkv]", "qkv_proj", "c_attn", "W_pack", "q_b_proj", "kv_b_proj"}};
    static const Patterns kFeedIn{
        {"gate_proj", "up_proj", "w[13]", "wi", "wi_[01]", "c_fc", "fc1", "lm_head"}};
    static const Patterns kFeedOut{{"down_proj", "w2", "wo", "c_proj", "fc2", "mlp2_weight"}};
    static const Patterns kAttentionOut{
        {"*.o_proj", "*.o", "*.out_proj", "*attn.c_proj", "*attention.wo", "*self_attn.dense"}};
    const std::string module = parentOf(recipe.name);
    const std::string leaf = leafOf(module);
    if (kAttentionIn.match(leaf)) {
      cutRows(recipe, [&](const Source& source) { return attentionRows(source, leaf); });
    } else if (kFeedIn.match(leaf) || !recipe.gate.empty()) {
      const bool joined = recipe.first().m < recipe.shape.m;
      cutRows(recipe,
              [&](const Source& source) { return feedRows(source.m, joined ? "" : recipe.gate); });
    } else if (kAttentionOut.match("." + module)) {
      cutColumns(recipe, headShare(recipe.shape.k));
    } else if (kFeedOut.match(leaf)) {
      cutColumns(recipe, widthShare(recipe.shape.k));
    } else {
      return false;
    }
    return true;
  }

 private:
  /// Where scales come in groups, a feed-forward block is cut between them, if need be unevenly.
  Range widthShare(Index size) const {
    const Index unit =
        hasGroups_ && size % kLeastGroup == 0 && size / kLeastGroup >= ranks_ ? kLeastGroup : 1;
    require(size >= ranks_, "{} cannot be shared by {} ranks", size, ranks_);
    const auto edge = [&](int rank) { return ceilDiv(size / unit * rank, ranks_) * unit; };
    return {edge(rank_), edge(rank_ + 1)};
  }

  Range headShare(Index size) const {
    for (const char* key : {"num_attention_heads", "n_head", "num_heads"}) {
      const nlohmann::json& heads = checkpoint_.setting(key);
      require(!heads.is_number_integer() || heads.get<Index>() % ranks_ == 0,
              "{} is {}, which {} ranks do not divide", key, heads.dump(), ranks_);
    }
    require(size > 0 && size % ranks_ == 0,
            "its heads have {} values, which {} ranks do not divide", size, ranks_);
    return {size / ranks_ * rank_, size / ranks_ * (rank_ + 1)};
  }

  /// Ranks that outnumber the heads of K and V share them.
  Range keyShare(Index size) const {
    const nlohmann::json& stated = checkpoint_.setting("num_key_value_heads");
    const Index heads = stated.is_number_integer() ? stated.get<Index>() : 0;
    if (heads <= 0 || heads % ranks_ == 0) return headShare(size);
    require(ranks_ % heads == 0 && size % heads == 0,
            "num_key_value_heads is {}, which {} ranks can neither divide nor share", heads,
            ranks_);
    const Index head = rank_ / (ranks_ / heads);
    return {size / heads * head, size / heads * (head + 1)};
  }

  /// Q, K and V are each cut by themselves.
  std::vector<Range> attentionRows(const Source& source, const std::string& leaf) const {
    if (Patterns{{"[kv]_proj", "w[kv]"}}.match(leaf)) return {keyShare(source.m)};
    if (leaf != "qkv_proj" && leaf != "c_attn" && leaf != "W_pack") return {headShare(source.m)};
    const nlohmann::json& heads = checkpoint_.setting("num_attention_heads");
    const nlohmann::json& width = checkpoint_.setting("head_dim");
    const Index query = heads.is_number_integer() && width.is_number_integer()
                            ? heads.get<int>() * Index{width.get<int>()}
                            : source.k;
    require(query < source.m && (source.m - query) % 2 == 0,
            "its {} rows are not a Q of {} and an equal K and V", source.m, query);
    const Index key = (source.m - query) / 2;
    return {headShare(query), shifted(keyShare(key), query), shifted(keyShare(key), query + key)};
  }

  std::vector<Range> feedRows(Index rows, const std::string& gate) const {
    if (gate.empty()) return {widthShare(rows)};
    const Range half = widthShare(rows / 2);
    if (gate == "interleaved") return {{2 * half.begin, 2 * half.end}};
    return {half, shifted(half, rows / 2)};
  }

  static Range shifted(Range range, Index by) { return {range.begin + by, range.end + by}; }

  template <class RowsOf>
  static void cutRows(Recipe& recipe, const RowsOf& rowsOf) {
    std::vector<Part> parts;
    for (const Part& whole : recipe.parts) {
      if (whole.row == 0) recipe.shape.m = 0;  // each expert begins again
      for (const Range rows : rowsOf(whole.source)) {
        parts.push_back({whole.source, rows, recipe.shape.m, whole.expert});
        recipe.shape.m += rows.size();
      }
    }
    recipe.parts = std::move(parts);
  }

  /// A cut inside a group repeats its scale, over smaller groups.
  void cutColumns(Recipe& recipe, Range columns) const {
    recipe.columns = columns;
    recipe.shape.k = columns.size();
    recipe.keepsBias = rank_ == 0;
    if (recipe.first().groupSize == 0) return;
    recipe.shape.format.groupSize = std::gcd(recipe.first().groupSize, columns.begin);
    require(recipe.shape.format.groupSize >= kLeastGroup,
            "rank {} would begin at column {}, and its scales can only be cut at multiples of {}",
            rank_, columns.begin, kLeastGroup);
  }

  const Checkpoint& checkpoint_;
  int rank_;
  int ranks_;
  bool hasGroups_;
};

}  // namespace

std::vector<Recipe> shardRecipes(std::vector<Recipe> recipes, const Checkpoint& checkpoint,
                                 int rank, int ranks) {
  const bool hasGroups = std::ranges::any_of(
      recipes, [](const Recipe& recipe) { return recipe.first().groupSize > 0; });
  const Sharder sharder(checkpoint, rank, ranks, hasGroups);
  std::set<std::string> cutModules;
  for (Recipe& recipe : recipes) {
    if (!client::about(fmt::format("tensor \"{}\"", recipe.name),
                       [&] { return sharder.cut(recipe); }))
      continue;
    for (const Part& part : recipe.parts) {
      // A stack of experts is one tensor, with no module of its own.
      if (!recipe.isCopy && part.source.weight.shape.size() == 2)
        cutModules.insert(parentOf(part.source.weight.name));
    }
  }
  if (ranks > 1) requireWholeBlocks(checkpoint, cutModules);
  return recipes;
}

}  // namespace weftlt::pack
