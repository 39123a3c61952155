#include "common/packed_file.h"

#include "common/json_limits.h"
#include "common/require.h"

namespace weftlt::client {
namespace {

using nlohmann::json;

weftLtDataType_t scaleTypeOf(const std::string& dtype) {
  return TensorInfo{"scales", dtype, {}}.type();
}

}  // namespace

std::vector<TensorInfo> PackedEntry::tensors() const {
  const auto [codes, scales, zeros] = shape.bytes();
  std::vector<TensorInfo> all{{name, "U8", {codes}}};
  if (shape.format.quantised())
    all.push_back({name + ".scales",
                   dtypeOf(shape.format.scaleType),
                   {scales * 8 / bitsOf(shape.format.scaleType)}});
  if (shape.format.type == WEFTLT_R_4U) all.push_back({name + ".zeros", "U8", {zeros}});
  return all;
}

std::string PackedEntry::orderName() const {
  return fmt::format("COL16_4R{}", 128 / bitsOf(shape.format.type));
}

json PackedEntry::describe() const {
  json description{{"type", Format::nameOf(shape.format.type)},
                   {"order", orderName()},
                   {"m", shape.m},
                   {"k", shape.k},
                   {"experts", shape.experts}};
  if (shape.format.quantised()) {
    description["scale_dtype"] = dtypeOf(shape.format.scaleType);
    description["group_size"] = shape.format.groupSize;
  }
  if (!gate.empty()) description["gate"] = gate;
  if (!bias.empty()) description["bias"] = bias;
  return description;
}

PackedFile::PackedFile(const std::filesystem::path& path) : file_(path) {
  about(path.string(), [&] {
    require(file_.metadata().contains(kPackedKey), "it was not written by weftlt-pack");
    description_ = about("its description", [&] {
      return parseObject(file_.metadata().at(kPackedKey), {.depth = 16, .listLength = 1 << 16});
    });
    const json& version = description_.at("version");
    require(version.is_number_integer(), "its format version is not a number");
    require(version == kPackedVersion, "its format version is {}, and this weftLt reads {}",
            version.dump(), kPackedVersion);
    require(description_.at("tensors").is_object(), "its description has no tensors");
    for (const auto& item : description_.at("tensors").items())
      about(fmt::format("tensor \"{}\"", item.key()), [&] { add(item.key(), item.value()); });
  });
}

void PackedFile::add(const std::string& name, const json& description) {
  const auto size = [&](const char* key) {
    const json& value = description.at(key);
    require(value.is_number_unsigned() && value > 0 && value <= INT32_MAX,
            "its {} is not from 1 to 2^31 - 1", key);
    return value.get<std::int32_t>();
  };
  PackedEntry entry{name,
                    {Format::named(description.at("type").get<std::string>()), size("m"), size("k"),
                     size("experts")},
                    description.value("gate", ""),
                    description.value("bias", "")};
  if (entry.shape.format.quantised()) {
    entry.shape.format.scaleType = scaleTypeOf(description.at("scale_dtype"));
    entry.shape.format.groupSize = description.at("group_size");
  }
  require(description.at("order") == entry.orderName(), "its order is not {}", entry.orderName());
  for (const TensorInfo& tensor : entry.tensors()) {
    require(file_.at(tensor.name).bytes.size() == tensor.size(),
            "\"{}\" has {} bytes, but its description needs {}", tensor.name,
            file_.at(tensor.name).bytes.size(), tensor.size());
  }
  if (!entry.bias.empty()) {
    const StoredTensor& bias = file_.at(entry.bias);
    require(bias.size() * 8 == bias.bits() * entry.shape.m * entry.shape.experts,
            "its bias has the wrong size");
  }
  entries_[name] = entry;
}

const PackedEntry& PackedFile::at(const std::string& name) const {
  require(entries_.contains(name), "{} has no packed weight \"{}\"", file_.path().string(), name);
  return entries_.at(name);
}

PackedWeight PackedFile::weight(const std::string& name) const {
  std::array<const void*, 3> parts{};
  const std::vector<TensorInfo> tensors = at(name).tensors();
  for (std::size_t i = 0; i < tensors.size(); ++i)
    parts[i] = file_.at(tensors[i].name).bytes.data();
  return {at(name).shape, parts[0], parts[1], parts[2]};
}

std::optional<MatrixView> PackedFile::bias(const std::string& name) const {
  const PackedEntry& entry = at(name);
  if (entry.bias.empty()) return std::nullopt;
  const StoredTensor& bias = file_.at(entry.bias);
  return MatrixView(bias.bytes.data(), bias.type(), entry.shape.experts, entry.shape.m);
}

}  // namespace weftlt::client
