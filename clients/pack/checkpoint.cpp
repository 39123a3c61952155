#include "pack/checkpoint.h"

#include <boost/algorithm/string/replace.hpp>
#include <fstream>
#include <set>

#include "common/json_limits.h"
#include "common/require.h"

namespace weftlt::pack {
namespace {

namespace fs = std::filesystem;
using client::about;
using client::require;
using nlohmann::json;

const json& member(const json& object, const std::string& key) {
  static const json kNull;
  return object.is_object() && object.contains(key) ? object[key] : kNull;
}

}  // namespace

Checkpoint::Checkpoint(const fs::path& path) {
  const fs::path folder = is_directory(path) ? path : path.parent_path();
  if (is_directory(path)) {
    openFolder(path);
  } else if (path.string().ends_with(".index.json")) {
    openIndex(path);
  } else {
    open(path);
  }
  if (exists(folder / "config.json")) config_ = readJson(folder / "config.json");
  for (const char* name : {"quantize_config.json", "quant_config.json"}) {
    if (exists(folder / name)) quantiser_ = readJson(folder / name);
  }
}

json Checkpoint::readJson(const fs::path& path) {
  paths_.push_back(path);
  return about(path.string(), [&] {
    require(is_regular_file(path), "there is no such file");
    require(file_size(path) <= client::kMaxHeaderBytes, "it has more than {} bytes",
            client::kMaxHeaderBytes);
    std::ifstream stream(path, std::ios::binary);
    require(stream.good(), "it cannot be opened");
    std::string text(std::istreambuf_iterator<char>(stream), {});
    if (path.filename() == "config.json") {
      // Python writes these, as in Mamba's time_step_limit. No setting that matters here has one.
      for (const char* word : {"-Infinity", "Infinity", "NaN"})
        boost::replace_all(text, word, "null");
    }
    return client::parseObject(text, {.depth = 64, .listLength = 1 << 20, .handWritten = true});
  });
}

void Checkpoint::openFolder(const fs::path& folder) {
  if (exists(folder / "model.safetensors")) return open(folder / "model.safetensors");
  std::set<fs::path> files;
  std::set<fs::path> indices;
  for (const auto& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (name.ends_with(".safetensors") && !name.starts_with('.')) files.insert(entry);
    if (name.ends_with(".safetensors.index.json")) indices.insert(entry);
  }
  require(indices.size() <= 1, "{} has several index files; name one of them", folder.string());
  if (!indices.empty()) return openIndex(*indices.begin());
  require(!files.empty(), "{} has no .safetensors file; other formats must be converted first",
          folder.string());
  for (const fs::path& file : files) open(file);
}

void Checkpoint::openIndex(const fs::path& index) {
  const json parsed = readJson(index);
  const json& map = member(parsed, "weight_map");
  require(map.is_object() && !map.empty(), "{} has no weight_map", index.string());
  std::set<std::string> files;
  for (const auto& [name, file] : map.items()) {
    require(file.is_string() && file.get<std::string>().find('/') == std::string::npos,
            "{} puts \"{}\" in {}, which is not the name of a file beside it", index.string(), name,
            file.dump());
    files.insert(file.get<std::string>());
  }
  for (const std::string& file : files) open(index.parent_path() / file);
  for (const auto& [name, file] : map.items())
    require(tensors_.contains(name), "{} puts \"{}\" in {}, which lacks it", index.string(), name,
            file.dump());
}

void Checkpoint::open(const fs::path& file) {
  const client::Safetensors& opened = files_.emplace_back(file);
  paths_.push_back(file);
  for (const auto& [name, tensor] : opened.tensors())
    require(tensors_.emplace(name, &tensor).second, "tensor \"{}\" is in {} and in another file",
            name, file.string());
  metadata_.insert(opened.metadata().begin(), opened.metadata().end());
}

const StoredTensor* Checkpoint::find(const std::string& name) const {
  const auto found = tensors_.find(name);
  return found != tensors_.end() ? found->second : nullptr;
}

const json& Checkpoint::setting(const std::string& key) const {
  return config_.contains(key) ? config_[key] : member(member(config_, "text_config"), key);
}

const json& Checkpoint::quantisation(const std::string& key) const {
  const json& value = member(setting("quantization_config"), key);
  return value.is_null() ? member(quantiser_, key) : value;
}

void Checkpoint::requireUnharmedBy(const fs::path& output) const {
  for (const fs::path& input : paths_)
    require(!exists(output) || !equivalent(output, input),
            "{} is part of the input; name another output", output.string());
}

void Checkpoint::release() const {
  for (const client::Safetensors& file : files_) file.release();
}

}  // namespace weftlt::pack
