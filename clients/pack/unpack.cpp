#include "file/description.h"
#include "pack/commands.h"
#include "pack/destination.h"
#include "pack/output.h"
#include "pack/slab.h"

namespace weftlt::pack {
namespace {

/// One recipe for each source, with only that source's parts.
std::vector<Recipe> bySource(Recipe recipe) {
  const std::vector<Part> parts = std::exchange(recipe.parts, {});
  std::vector<Recipe> split;
  for (const Part& part : parts) {
    if (split.empty() || split.back().first().weight.name != part.source.weight.name)
      split.push_back(recipe);
    split.back().parts.push_back(part);
  }
  return split;
}

/// Restates a rank's source as just the rows and columns that it has.
void shrinkToShard(Recipe& recipe) {
  Source source = recipe.first();
  Index m = 0;
  for (const Part& part : recipe.parts) m += part.rows.size();
  if (m != source.m || recipe.shape.k != source.k) {
    require(!source.format().quantised() && source.weight.shape.size() >= 2 &&
                (!source.bias || !source.bias->shape.empty()),
            "it is one rank's share of a quantised checkpoint, which cannot be unpacked");
    source.weight.shape.rbegin()[source.transposed ? 0 : 1] = source.m = m;
    source.weight.shape.rbegin()[source.transposed ? 1 : 0] = source.k = recipe.shape.k;
    if (source.bias) source.bias->shape.back() = m;
    source.validate();
  }
  recipe.columns = {0, recipe.shape.k};
  Index row = 0;
  for (Part& part : recipe.parts) {
    part.source = source;
    part.rows = {row, row + part.rows.size()};
    row = part.rows.end;
  }
}

/// The one source is put together in memory, since its rows may lie all over its tensors.
void restore(weftLtHandle_t handle, const TensorFile& packed, const Recipe& recipe,
             const Output& output, Progress& progress) {
  std::map<std::string, std::vector<std::byte>> restored;
  for (const TensorInfo& tensor : recipe.first().tensors())
    restored[tensor.name].resize(tensor.size());
  const Locator locate = [&](const std::string& name) { return restored.at(name).data(); };

  const std::vector<TensorInfo> tensors = recipe.tensors();
  Slab slab(recipe);
  int slabs = 0;
  slab.forEach([&] {
    std::array<const std::byte*, 3> bytes{};
    for (std::size_t i = 0; i < tensors.size(); ++i)
      bytes[i] = packed.at(tensors[i].name).bytes.data() + slab.offsets()[i];
    slab.unpack(handle, bytes, locate);
    if (++slabs % kSlabsInMemory == 0) packed.release();
  });
  if (recipe.first().bias)
    moveBias(Direction::toSources, recipe,
             const_cast<std::byte*>(packed.at(recipe.bias).bytes.data()), locate);
  packed.release();
  for (const auto& [name, bytes] : restored) {
    output.write(name, 0, bytes);
    progress.advance(bytes.size());
  }
}

}  // namespace

void unpack(weftLtHandle_t handle, const Options& options) {
  const Checkpoint checkpoint(options.input);
  const TensorFile& packed = checkpoint.onlyFile();

  std::vector<Recipe> recipes;
  std::set<std::string> consumed;
  std::vector<TensorInfo> restored;
  for (const Recipe& whole : Description::of(packed).recipes) {
    for (const TensorInfo& tensor : whole.made()) consumed.insert(tensor.name);
    if (whole.isCopy) continue;
    for (Recipe& recipe : bySource(whole)) {
      aboutTensor(recipe.name, [&] { shrinkToShard(recipe); });
      std::ranges::copy(recipe.first().tensors(), std::back_inserter(restored));
      recipes.push_back(std::move(recipe));
    }
  }

  Metadata metadata = checkpoint.metadata();
  metadata.erase(kPackedKey);
  Destination destination(checkpoint, options, false);
  const Output output([&](std::uint64_t size) { return &destination.stage(0, size); }, restored,
                      tensorsBut(checkpoint, consumed), metadata);
  Progress progress(output.dataBytes());
  for (const Recipe& recipe : recipes)
    aboutTensor(recipe.name, [&] { restore(handle, packed, recipe, output, progress); });
  output.writeCopied(checkpoint, progress);
  destination.commit();
}

}  // namespace weftlt::pack
