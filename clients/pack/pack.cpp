#include <atomic>
#include <future>

#include "file/description.h"
#include "pack/commands.h"
#include "pack/destination.h"
#include "pack/output.h"
#include "pack/plan.h"
#include "pack/source_pages.h"

namespace weftlt::pack {
namespace {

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

/// One packed file.
class Rank {
 public:
  Rank(const Checkpoint& checkpoint, Description description, Destination& destination)
      : checkpoint_(checkpoint),
        description_(std::move(description)),
        output_([&](std::uint64_t size) { return &destination.stage(description_.rank, size); },
                made(), tensorsBut(checkpoint, consumed()), metadata()) {}

  std::uint64_t dataBytes() const { return output_.dataBytes(); }

  void write(weftLtHandle_t handle, bool twoAtOnce, Progress& progress) const {
    const std::vector<Recipe>& recipes = description_.recipes;
    const auto writePart = [&](std::size_t index) {
      if (index == recipes.size()) return output_.writeCopied(checkpoint_, progress);
      aboutTensor(recipes[index].name, [&] { write(handle, recipes[index], progress); });
    };
    if (twoAtOnce) return forEachOnTwoThreads(recipes.size() + 1, writePart);
    for (std::size_t index = 0; index <= recipes.size(); ++index) writePart(index);
  }

 private:
  std::set<std::string> consumed() const {
    std::set<std::string> names;
    for (const Recipe& recipe : description_.recipes) {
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
    for (const Recipe& recipe : description_.recipes)
      std::ranges::copy(aboutTensor(recipe.name, [&] { return recipe.made(); }),
                        std::back_inserter(tensors));
    return tensors;
  }

  Metadata metadata() const {
    Metadata all = checkpoint_.metadata();
    all[kPackedKey] = description_.dump();
    return all;
  }

  void write(weftLtHandle_t handle, const Recipe& recipe, Progress& progress) const {
    SourcePages pages(checkpoint_);
    const std::vector<TensorInfo> tensors = recipe.tensors();
    Slab slab(recipe);
    slab.forEach([&] {
      const auto bytes = slab.pack(handle, pages.next());
      for (std::size_t i = 0; i < tensors.size(); ++i) {
        output_.write(tensors[i].name, slab.offsets()[i], {bytes[i], slab.sizes()[i]});
        progress.advance(slab.sizes()[i]);
      }
    });
    if (const auto bias = recipe.joinedBias(); bias && recipe.keepsBias) {
      std::vector<std::byte> joined(bias->size());
      moveBias(Direction::fromSources, recipe, joined.data(), pages.next());
      output_.write(bias->name, 0, joined);
    }
  }

  const Checkpoint& checkpoint_;
  Description description_;
  Output output_;
};

}  // namespace

void pack(weftLtHandle_t handle, const Options& options) {
  const Checkpoint checkpoint(options.input);
  require(!checkpoint.isPacked(), options.input.string(), " is packed already");
  std::vector<std::vector<Recipe>> files = planFiles(handle, checkpoint, options);
  const bool allCopied = files.front().empty();

  Destination destination(checkpoint, options, true);
  std::list<Rank> ranks;
  std::uint64_t total = 0;
  for (int rank = 0; rank < std::ssize(files); ++rank) {
    Description description{std::move(files[rank]), rank, options.ranks, destination.checksums()};
    total += ranks.emplace_back(checkpoint, std::move(description), destination).dataBytes();
  }
  Progress progress(total);
  for (const Rank& rank : ranks) rank.write(handle, options.twoAtOnce, progress);
  destination.commit();
  if (allCopied)
    std::fputs(
        "weftlt-pack: no linear weight was found, so all was copied; --include can name some\n",
        stderr);
}

}  // namespace weftlt::pack
