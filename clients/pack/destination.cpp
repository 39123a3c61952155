#include "pack/destination.h"

#include "file/description.h"

namespace weftlt::pack {
namespace {

namespace fs = std::filesystem;

const Patterns kTensorFiles{{"model.safetensors", "model.rank[0-9]*.safetensors"}};

/// 64-bit FNV-1a.
std::string checksumOf(std::string_view contents) {
  std::uint64_t hash = 0xCBF29CE484222325;
  for (const char byte : contents) hash = (hash ^ static_cast<std::uint8_t>(byte)) * 0x100000001B3;
  return text(std::hex, hash);
}

std::optional<Description> descriptionOf(const fs::path& path) {
  try {
    return Description::of(Safetensors(path));
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// A packed folder's config names weftLt as its quantiser, and keeps the one that it had inside.
json configFor(json config, bool packed, int ranks) {
  constexpr const char* kKey = "quantization_config";
  const json old = member(config, kKey);
  if (packed) {
    config[kKey] = {{"quant_method", kPackedKey}};
    if (!old.is_null()) config[kKey]["source"] = old;
    if (ranks > 0) config[kKey]["ranks"] = ranks;
  } else if (member(old, "quant_method") == kPackedKey) {
    config[kKey] = member(old, "source");
    if (config[kKey].is_null()) config.erase(kKey);
  }
  return config;
}

}  // namespace

Destination::Destination(const Checkpoint& input, const Options& options, bool packed)
    : options_(options), inputs_(input.paths()) {
  require(!options.output.empty(), "OUT is empty");
  require(options_.writesFolder() || !is_directory(options.output), options.output.string(),
          " is a folder; end its name with / to write a model folder");
  if (options_.writesFolder()) {
    const bool isModel = !input.config().whole().is_null();
    if (isModel)
      sideFiles_["config.json"] =
          dumpJson(configFor(input.config().whole(), packed, options.ranks), 2) + "\n";
    for (const auto& entry : fs::directory_iterator(input.folder() / ".")) {
      const std::string name = entry.path().filename();
      if (!isModel || entry.is_directory() ||
          !(Patterns{model::wordsOf(kSideFiles)}.match(name) ||
            model::matches(kQuantisersFiles, name)))
        continue;
      sideFiles_[name] = contentsOf(inputs_.emplace_back(entry.path()));
    }
    findEarlierRun();
  }

  for (int rank = 0; rank < std::max(options.ranks, 1); ++rank) written_.push_back(pathOf(rank));
  for (const auto& [name, contents] : sideFiles_) written_.push_back(options.output / name);
  for (const fs::path& path : written_) requireReplaceable(path);
  if (options_.writesFolder()) staging_.makeFolder(options.output);
}

void Destination::findEarlierRun() {
  if (!is_directory(options_.output)) return;
  for (const auto& entry : fs::directory_iterator(options_.output)) {
    if (!kTensorFiles.match(entry.path().filename())) continue;
    if (const auto description = descriptionOf(entry.path())) {
      earlierFiles_.push_back(entry.path());
      earlierChecksums_.insert(description->beside.begin(), description->beside.end());
    }
  }
}

Metadata Destination::checksums() const {
  Metadata all;
  for (const auto& [name, contents] : sideFiles_) all[name] = checksumOf(contents);
  return all;
}

fs::path Destination::pathOf(int rank) const {
  fs::path path = options_.writesFolder() ? options_.output / "model.safetensors" : options_.output;
  if (options_.ranks > 0) path.replace_extension(text(".rank", rank, path.extension().string()));
  return path;
}

bool Destination::isInput(const fs::path& path) const {
  return exists(path) && std::ranges::any_of(inputs_, [&](const fs::path& input) {
           return equivalent(path, input);
         });
}

bool Destination::isOwn(const fs::path& path) const {
  const auto recorded = earlierChecksums_.find(path.filename());
  return recorded != earlierChecksums_.end()
             ? !is_symlink(path) && checksumOf(contentsOf(path)) == recorded->second
             : descriptionOf(path).has_value();
}

void Destination::requireReplaceable(const fs::path& path) const {
  if (!exists(path)) return;
  require(is_regular_file(path), path.string(), " is not a regular file");
  require(!isInput(path), path.string(), " is part of the input; name another output");
  require(options_.force || isOwn(path), path.string(),
          " exists, and is not as weftlt-pack packed it; name another output, or pass --force to "
          "replace it");
}

StagedFile& Destination::stage(int rank, std::uint64_t size) {
  return staging_.add(pathOf(rank), size);
}

void Destination::commit() {
  for (const auto& [name, contents] : sideFiles_)
    staging_.add(options_.output / name, contents.size())
        .write(0, std::as_bytes(std::span(contents)));
  staging_.flush();
  // Another program may have taken a name in the meantime.
  for (const fs::path& path : written_) requireReplaceable(path);
  staging_.commit();

  // What is left of an earlier run would be loaded along with this one.
  for (const auto& [name, checksum] : earlierChecksums_) {
    if (name.find('/') == std::string::npos) earlierFiles_.push_back(options_.output / name);
  }
  for (const fs::path& path : earlierFiles_) {
    if (std::ranges::count(written_, path) == 0 && is_regular_file(path) && !isInput(path) &&
        isOwn(path))
      remove(path);
  }
}

}  // namespace weftlt::pack
