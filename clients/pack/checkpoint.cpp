#include "pack/checkpoint.h"

#include <iomanip>
#include <regex>
#include <set>

#include "file/description.h"
#include "pack/gguf.h"
#include "pack/names.h"

namespace weftlt::pack {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kIndexSuffix = ".safetensors.index.json";

/// From each tensor's name to its file's.
std::map<std::string, std::string> readIndex(const fs::path& index) {
  const json parsed = readJson(index);
  const json& map = member(parsed, "weight_map");
  require(map.is_object() && !map.empty(), index.string(), " has no weight_map");
  for (const auto& [name, file] : map.items()) {
    if (!file.is_string() || file.get<std::string>().find('/') != std::string::npos)
      refuse(index.string(), " puts ", Quoted{name}, " in ", shown(file),
             ", which is not the name of a file beside it");
  }
  return map;
}

std::set<std::string> filesOf(const std::map<std::string, std::string>& index) {
  std::set<std::string> files;
  for (const auto& [name, file] : index) files.insert(file);
  return files;
}

/// A name such as model-00001-of-00002.safetensors says which other files belong to it.
std::optional<std::string> missingShard(const std::string& name,
                                        const std::set<std::string>& present) {
  static const std::regex kShard(R"((.*[-_.])(\d{1,9})(-of-(\d{1,9})\.safetensors))");
  std::smatch parts;
  if (!std::regex_match(name, parts, kShard)) return std::nullopt;
  const int count = std::stoi(parts[4]);
  const int digits =
      parts.str(2).starts_with('0') || parts.str(4).starts_with('0') ? parts.length(2) : 0;
  // Every shard asks for the first and for the next, and so they ask for all.
  for (const int shard : {1, std::stoi(parts[2]) + 1}) {
    std::string other = text(parts[1], std::setfill('0'), std::setw(digits), shard, parts[3]);
    if (shard <= count && !present.contains(other)) return other;
  }
  return std::nullopt;
}

}  // namespace

Checkpoint::Checkpoint(const fs::path& path)
    : folder_(is_directory(path) ? path : path.parent_path()),
      isGguf_(Gguf::isAt(path)),
      config_(isGguf_ ? Config() : Config(folder_)),
      paths_(config_.paths()) {
  if (isGguf_) {
    openGguf(path);
  } else if (is_directory(path)) {
    openFolder();
  } else if (path.string().ends_with(".index.json")) {
    openIndex(path);
  } else {
    openAlone(path);
  }
}

void Checkpoint::openGguf(const fs::path& file) {
  const Gguf gguf(paths_.emplace_back(file));
  blockTypes_ = gguf.blockTypes();
  metadata_ = gguf.metadata();
  const TensorFile& opened = files_.emplace_back(gguf);
  for (const auto& [name, tensor] : opened.tensors()) add(tensor, opened);
}

void Checkpoint::openFolder() {
  std::set<std::string> files;
  std::set<std::string> indices;
  for (const auto& entry : fs::directory_iterator(folder_)) {
    const std::string name = entry.path().filename();
    if (name.starts_with('.')) continue;
    if (name.ends_with(".safetensors")) files.insert(name);
    if (name.ends_with(kIndexSuffix)) indices.insert(name);
  }
  // As in transformers, this file comes before an index that does not name it.
  const std::string single = "model.safetensors";
  if (files.contains(single)) {
    const std::string index = single + ".index.json";
    if (indices.contains(index) && filesOf(readIndex(folder_ / index)).contains(single))
      return openIndex(folder_ / index);
    return openWhole(folder_ / single);
  }
  require(indices.size() <= 1, folder_.string(), " has several index files; name one of them");
  if (!indices.empty()) return openIndex(folder_ / *indices.begin());
  require(!files.empty(), folder_.string(),
          " has no .safetensors file; name a GGUF file itself, and convert .bin and other formats "
          "first");
  for (const std::string& file : files) {
    if (const auto missing = missingShard(file, files))
      refuse(folder_.string(), " has only part of a model: ", *missing, " is missing");
    openWhole(folder_ / file);
  }
}

void Checkpoint::openAlone(const fs::path& file) {
  openWhole(file);
  const std::string name = file.filename();
  std::optional<std::string> missing = missingShard(name, {name});
  if (const fs::path index = folder_ / text("model", kIndexSuffix); !missing && isListed(index)) {
    std::set<std::string> files = filesOf(readIndex(index));
    if (files.erase(name) > 0 && !files.empty()) missing = *files.begin();
  }
  if (missing && !isPacked())
    refuse(file.string(), " is part of a model, and ", *missing,
           " would be missing; name the folder that has all the parts");
}

void Checkpoint::openIndex(const fs::path& index) {
  const std::map<std::string, std::string> places = readIndex(paths_.emplace_back(index));
  std::map<std::string, const TensorFile*> opened;
  for (const std::string& file : filesOf(places)) opened[file] = &open(folder_ / file);
  for (const auto& [name, file] : places) {
    require(opened[file]->tensors().contains(name), index.native(), " puts ", Quoted{name}, " in ",
            Quoted{file}, ", which lacks it");
    add(opened[file]->at(name), *opened[file]);
  }
  // To leave out a module's scale or bias would change what its weight means.
  std::set<std::string> modules;
  for (const auto& [name, file] : places) modules.insert(prefixOf(name));
  for (const TensorFile& file : files_) {
    for (const auto& [name, tensor] : file.tensors()) {
      require(
          tensors_.contains(name) || prefixOf(name).empty() || !modules.contains(prefixOf(name)),
          index.native(), " leaves out ", Quoted{name}, ", but not the rest of its module");
    }
  }
}

void Checkpoint::openWhole(const fs::path& file) {
  const TensorFile& opened = open(file);
  for (const auto& [name, tensor] : opened.tensors()) add(tensor, opened);
}

const TensorFile& Checkpoint::open(const fs::path& file) {
  const TensorFile& opened = files_.emplace_back(Safetensors(paths_.emplace_back(file)));
  metadata_.insert(opened.metadata().begin(), opened.metadata().end());
  opened.release();
  return opened;
}

void Checkpoint::add(const StoredTensor& tensor, const TensorFile& home) {
  const auto [place, added] = homes_.emplace(tensor.name, &home);
  require(added, "tensor ", Quoted{tensor.name}, " is in ", place->second->path().native(),
          " and in ", home.path().native(), "; name one file");
  tensors_[tensor.name] = &tensor;
}

const StoredTensor* Checkpoint::find(const std::string& name) const {
  const auto found = tensors_.find(name);
  return found != tensors_.end() ? found->second : nullptr;
}

std::vector<const StoredTensor*> Checkpoint::startingWith(const std::string& prefix) const {
  std::vector<const StoredTensor*> found;
  for (auto next = tensors_.lower_bound(prefix);
       next != tensors_.end() && next->first.starts_with(prefix); ++next)
    found.push_back(next->second);
  return found;
}

bool Checkpoint::isPacked() const { return metadata_.contains(kPackedKey); }

const TensorFile& Checkpoint::onlyFile() const {
  require(files_.size() == 1, folder_.string(),
          " has several .safetensors files; name one of them");
  return files_.front();
}

}  // namespace weftlt::pack
