#include "pack/commands.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <set>

#include "common/require.h"
#include "pack/output.h"
#include "pack/progress.h"
#include "pack/slab.h"

namespace weftlt::pack {
namespace {

using client::about;
using client::kPackedKey;
using client::require;
using nlohmann::json;

/// For each thread. Mapped pages count as the process's memory until they are released.
constexpr int kSlabsInMemory = 8;

std::string subjectOf(const Recipe& recipe) { return fmt::format("tensor \"{}\"", recipe.name); }

/// Calls `function` with each index, on this thread and one more. It stops at the first error.
void forEachOnTwoThreads(std::size_t count, const std::function<void(std::size_t)>& function) {
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    try {
      for (std::size_t index = next++; index < count; index = next++) function(index);
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::future<void> other = std::async(work);  // which is deferred if no thread can be started
  work();
  other.get();
}

/// The tensors that pass through unchanged.
class Rest {
 public:
  Rest(const Checkpoint& checkpoint, const std::set<std::string>& consumed)
      : checkpoint_(checkpoint) {
    for (const auto& [name, tensor] : checkpoint.tensors()) {
      if (!consumed.contains(name)) tensors_.push_back(*tensor);
    }
  }

  std::vector<TensorInfo> with(std::vector<TensorInfo> others) const {
    others.insert(others.end(), tensors_.begin(), tensors_.end());
    return others;
  }

  void copyTo(const Output& output, Progress& progress) const {
    constexpr std::size_t kStep = 8 << 20;
    for (const TensorInfo& tensor : tensors_) {
      const std::span<const std::byte> bytes = checkpoint_.find(tensor.name)->bytes;
      for (std::size_t done = 0; done < bytes.size(); done += kStep) {
        const auto step = bytes.subspan(done, std::min(kStep, bytes.size() - done));
        output.write(tensor.name, done, step);
        progress.advance(step.size());
        checkpoint_.release();
      }
    }
  }

 private:
  const Checkpoint& checkpoint_;
  std::vector<TensorInfo> tensors_;
};

/// One output of packing.
class Rank {
 public:
  Rank(const Checkpoint& checkpoint, std::vector<Recipe> recipes, const std::filesystem::path& path,
       json description)
      : checkpoint_(checkpoint),
        recipes_(std::move(recipes)),
        rest_(checkpoint, consumed()),
        output_(path, rest_.with(made()), metadata(std::move(description))) {}

  Output& output() { return output_; }

  void write(weftLtHandle_t handle, bool twoAtOnce, Progress& progress) const {
    const auto writePart = [&](std::size_t index) {
      if (index == recipes_.size()) return rest_.copyTo(output_, progress);
      const Recipe& recipe = recipes_[index];
      about(subjectOf(recipe), [&] { write(handle, recipe, progress); });
    };
    if (twoAtOnce) return forEachOnTwoThreads(recipes_.size() + 1, writePart);
    for (std::size_t index = 0; index <= recipes_.size(); ++index) writePart(index);
  }

 private:
  std::set<std::string> consumed() const {
    std::set<std::string> names;
    for (const Recipe& recipe : recipes_) {
      for (const Part& part : recipe.parts) {
        for (const TensorInfo& tensor : part.source.tensors()) {
          if (!recipe.isCopy) names.insert(tensor.name);
        }
      }
    }
    return names;
  }

  std::vector<TensorInfo> made() const {
    std::vector<TensorInfo> tensors;
    for (const Recipe& recipe : recipes_) {
      std::ranges::copy(about(subjectOf(recipe), [&] { return recipe.tensors(); }),
                        std::back_inserter(tensors));
      if (const auto bias = recipe.biasTensor()) tensors.push_back(*bias);
    }
    return tensors;
  }

  Metadata metadata(json description) const {
    description["version"] = client::kPackedVersion;
    description["tensors"] = json::object();
    for (const Recipe& recipe : recipes_)
      description["tensors"][recipe.name] = recipe.describeWithSources();
    Metadata all = checkpoint_.metadata();
    all[kPackedKey] = description.dump();
    return all;
  }

  void write(weftLtHandle_t handle, const Recipe& recipe, Progress& progress) const {
    const Locator locate = [&](const std::string& name) {
      return const_cast<std::byte*>(checkpoint_.find(name)->bytes.data());
    };
    const std::vector<TensorInfo> tensors = recipe.tensors();
    Slab slab(recipe);
    int slabs = 0;
    slab.forEach([&] {
      const auto bytes = slab.pack(handle, locate);
      for (std::size_t i = 0; i < tensors.size(); ++i) {
        output_.write(tensors[i].name, slab.offsets()[i], {bytes[i], slab.sizes()[i]});
        progress.advance(slab.sizes()[i]);
      }
      if (++slabs % kSlabsInMemory == 0) checkpoint_.release();
    });
    if (const auto bias = recipe.biasTensor(); bias && recipe.keepsBias) {
      std::vector<std::byte> joined(bias->size());
      moveBias(Direction::fromSources, recipe, joined.data(), locate);
      output_.write(bias->name, 0, joined);
    }
    checkpoint_.release();
  }

  const Checkpoint& checkpoint_;
  std::vector<Recipe> recipes_;
  Rest rest_;
  Output output_;
};

/// Restates a rank's sources as just the rows and columns that it has.
void shrinkToShard(Recipe& recipe) {
  std::map<std::string, Index> rows;
  for (Part& part : recipe.parts) {
    Index& count = rows[part.source.weight.name];
    part.rows = {count, count + part.rows.size()};
    count = part.rows.end;
  }
  recipe.columns = {0, recipe.shape.k};
  for (Part& part : recipe.parts) {
    Source& source = part.source;
    const Index m = rows[source.weight.name];
    if (m == source.m && recipe.shape.k == source.k) continue;
    require(!source.format().quantised() && source.weight.shape.size() >= 2 &&
                (!source.bias || !source.bias->shape.empty()),
            "it is one rank's share of a quantised checkpoint, which cannot be unpacked");
    source.weight.shape.rbegin()[source.transposed ? 0 : 1] = source.m = m;
    source.weight.shape.rbegin()[source.transposed ? 1 : 0] = source.k = recipe.shape.k;
    if (source.bias) source.bias->shape.back() = m;
    source.validate();
  }
}

void restore(weftLtHandle_t handle, const client::PackedFile& packed, const Recipe& recipe,
             Output& output, Progress& progress) {
  const Locator locate = [&](const std::string& name) { return output.map(name); };
  const std::vector<TensorInfo> tensors = recipe.tensors();
  Slab slab(recipe);
  int slabs = 0;
  slab.forEach([&] {
    std::array<const std::byte*, 3> bytes{};
    for (std::size_t i = 0; i < tensors.size(); ++i)
      bytes[i] = packed.file().at(tensors[i].name).bytes.data() + slab.offsets()[i];
    slab.unpack(handle, bytes, locate);
    progress.advance(slab.sizes()[0] * bitsOf(recipe.stagedFormat().type) /
                     bitsOf(recipe.shape.format.type));
    if (++slabs % kSlabsInMemory != 0) return;
    packed.file().release();
    output.release();
  });
  if (const auto bias = recipe.biasTensor()) {
    const StoredTensor& joined = packed.file().at(recipe.bias);
    require(joined.dtype == bias->dtype, "its bias has another type than its parts'");
    moveBias(Direction::toSources, recipe, const_cast<std::byte*>(joined.bytes.data()), locate);
  }
  packed.file().release();
  output.release();
}

/// A name stays one line of plain text, whatever it holds.
std::string printable(const std::string& name) {
  const std::string quoted = json(name).dump(-1, ' ', true, json::error_handler_t::replace);
  return quoted.substr(1, quoted.size() - 2);
}

void printEntries(const std::vector<client::PackedEntry>& entries) {
  std::size_t width = 4;
  for (const auto& entry : entries)
    width = std::max(width, std::min<std::size_t>(entry.name.size(), 100));
  const auto row = [&](const auto&... cells) {
    fmt::print("{1:{0}}  {2:>7} {3:>7} {4:>7}  {5:14} {6:10} {7:11} {8:>12} {9:>8}\n", width,
               cells...);
  };
  row("name", "M", "K", "experts", "type", "order", "gate", "bytes", "padding");
  for (const auto& entry : entries) {
    const auto& [format, m, k, experts] = entry.shape;
    const auto [codes, scales, zeros] = entry.shape.bytes();
    const double unpadded = static_cast<double>(m * k) * experts * bitsOf(format.type) / 8;
    row(printable(entry.name), m, k, experts,
        fmt::format("{}{}", Format::nameOf(format.type),
                    format.groupSize > 0 ? fmt::format("/{}", format.groupSize) : ""),
        entry.orderName(), entry.gate.empty() ? "-" : printable(entry.gate), codes + scales + zeros,
        fmt::format("{:.1f}%", 100 * (static_cast<double>(codes) / unpadded - 1)));
  }
}

}  // namespace

void pack(weftLtHandle_t handle, const Options& options) {
  const Checkpoint checkpoint(options.input);
  require(!checkpoint.metadata().contains(kPackedKey), "{} is packed already",
          options.input.string());
  const std::vector<Recipe> recipes = planRecipes(checkpoint, options);

  std::list<Rank> ranks;
  std::uint64_t total = 0;
  for (int rank = 0; rank < std::max(options.ranks, 1); ++rank) {
    std::filesystem::path path = options.output;
    if (options.ranks > 0)
      path.replace_extension(fmt::format(".rank{}{}", rank, path.extension().string()));
    checkpoint.requireUnharmedBy(path);
    if (options.ranks > 0) {
      ranks.emplace_back(checkpoint, shardRecipes(recipes, checkpoint, rank, options.ranks), path,
                         json{{"rank", rank}, {"ranks", options.ranks}});
    } else {
      ranks.emplace_back(checkpoint, recipes, path, json::object());
    }
    total += ranks.back().output().dataBytes();
  }
  Progress progress(total);
  for (const Rank& rank : ranks) rank.write(handle, options.twoAtOnce, progress);
  for (Rank& rank : ranks) rank.output().commit();
  if (recipes.empty())
    fmt::print(
        stderr,
        "weftlt-pack: no linear weight was found, so all was copied; --include can name some\n");
}

void unpack(weftLtHandle_t handle, const Options& options) {
  const client::PackedFile packed(options.input);
  const Checkpoint checkpoint(options.input);
  checkpoint.requireUnharmedBy(options.output);

  std::vector<Recipe> recipes;
  std::set<std::string> consumed;
  std::map<std::string, TensorInfo> restored;
  for (const auto& entry : packed.entries()) {
    about(fmt::format("{}: tensor \"{}\"", options.input.string(), entry.first), [&] {
      Recipe recipe =
          Recipe::read(entry.second, packed.description().at("tensors").at(entry.first));
      for (const TensorInfo& tensor : recipe.tensors()) consumed.insert(tensor.name);
      if (!recipe.bias.empty()) consumed.insert(recipe.bias);
      if (recipe.isCopy) return;
      shrinkToShard(recipe);
      for (const Part& part : recipe.parts) {
        for (const TensorInfo& tensor : part.source.tensors())
          require(restored.emplace(tensor.name, tensor).first->second.size() == tensor.size(),
                  "\"{}\" has two sizes", tensor.name);
      }
      recipes.push_back(std::move(recipe));
    });
  }

  std::vector<TensorInfo> tensors;
  tensors.reserve(restored.size());
  for (const auto& [name, tensor] : restored) tensors.push_back(tensor);
  Metadata metadata = checkpoint.metadata();
  metadata.erase(kPackedKey);
  const Rest rest(checkpoint, consumed);
  Output output(options.output, rest.with(tensors), metadata);
  Progress progress(output.dataBytes());
  for (const Recipe& recipe : recipes)
    about(subjectOf(recipe), [&] { restore(handle, packed, recipe, output, progress); });
  rest.copyTo(output, progress);
  output.commit();
}

void list(const Options& options) {
  const Checkpoint checkpoint(options.input);
  std::vector<client::PackedEntry> entries;
  const bool packed = checkpoint.metadata().contains(kPackedKey);
  if (packed) {
    const client::PackedFile file(checkpoint.files().front().path());
    for (const auto& [name, entry] : file.entries()) entries.push_back(entry);
  } else {
    std::ranges::copy(planRecipes(checkpoint, options), std::back_inserter(entries));
  }
  printEntries(entries);
  fmt::print("{} weights {}\n", entries.size(), packed ? "are packed" : "would be packed");
}

}  // namespace weftlt::pack
