// Tensor parallelism: which rows or columns of each weight one rank gets.
#include <algorithm>
#include <numeric>

#include "common/require.h"
#include "pack/plan.h"
#include "pack/recognise.h"

namespace weftlt::pack {
namespace {

using client::require;

constexpr Index kLeastGroup = 32;

class Sharder {
 public:
  Sharder(const Checkpoint& checkpoint, int rank, int ranks, bool hasGroups)
      : checkpoint_(checkpoint), rank_(rank), ranks_(ranks), hasGroups_(hasGroups) {}

  void cut(Recipe& recipe) const {
    static const Patterns kAttentionIn{
        {"[qkv]_proj", "[qkv]", "qkv_proj", "c_attn", "q_attn", "q_b_proj", "kv_b_proj"}};
    static const Patterns kFeedIn{
        {"gate_proj", "up_proj", "w[13]", "wi", "wi_[01]", "c_fc", "fc1", "lm_head"}};
    static const Patterns kOut{
        {"o_proj", "o", "out_proj", "down_proj", "w2", "wo", "c_proj", "fc2", "mlp2_weight"}};
    static const Patterns kAttentionOut{
        {"*.o_proj", "*.o", "*.out_proj", "*attn.c_proj", "*attention.wo"}};
    const std::string module = recipe.name.substr(0, recipe.name.rfind('.'));
    const std::string leaf = leafOf(module);
    if (kAttentionIn.match(leaf) || leaf == "wq" || leaf == "wk" || leaf == "wv") {
      cutRows(recipe, [&](const Source& source) { return attentionRows(source, leaf); });
    } else if (kFeedIn.match(leaf) || !recipe.gate.empty()) {
      const bool joined = recipe.first().m < recipe.shape.m;
      cutRows(recipe,
              [&](const Source& source) { return feedRows(source.m, joined ? "" : recipe.gate); });
    } else if (kOut.match(leaf)) {
      cutColumns(recipe, kAttentionOut.match(module) ? headShare(recipe.shape.k)
                                                     : widthShare(recipe.shape.k));
    }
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
    for (const char* key : {"num_attention_heads", "num_key_value_heads", "n_head", "num_heads"}) {
      const nlohmann::json& heads = checkpoint_.setting(key);
      require(!heads.is_number_integer() || heads.get<Index>() % ranks_ == 0,
              "{} is {}, which {} ranks do not divide", key, heads.dump(), ranks_);
    }
    require(size > 0 && size % ranks_ == 0,
            "its heads have {} values, which {} ranks do not divide", size, ranks_);
    return {size / ranks_ * rank_, size / ranks_ * (rank_ + 1)};
  }

  /// Q, K and V are each cut by themselves.
  std::vector<Range> attentionRows(const Source& source, const std::string& leaf) const {
    if (leaf != "qkv_proj" && leaf != "c_attn") return {headShare(source.m)};
    const nlohmann::json& heads = checkpoint_.setting("num_attention_heads");
    const nlohmann::json& width = checkpoint_.setting("head_dim");
    const Index query = heads.is_number_integer() && width.is_number_integer()
                            ? heads.get<int>() * Index{width.get<int>()}
                            : source.k;
    require(query < source.m && (source.m - query) % 2 == 0,
            "its {} rows are not a Q of {} and an equal K and V", source.m, query);
    const Index key = (source.m - query) / 2;
    return {headShare(query), shifted(headShare(key), query), shifted(headShare(key), query + key)};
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
  for (Recipe& recipe : recipes)
    client::about(fmt::format("tensor \"{}\"", recipe.name), [&] { sharder.cut(recipe); });
  return recipes;
}

}  // namespace weftlt::pack
