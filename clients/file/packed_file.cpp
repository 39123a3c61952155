#include <weftlt/packed_file.hpp>

#include "file/description.h"
#include "file/message.h"

namespace weftlt::file {

std::vector<TensorInfo> PackedEntry::tensors() const {
  const auto [codes, scales, zeros] = shape.bytes();
  std::vector<TensorInfo> all{{name, "U8", {codes}}};
  if (shape.format.hasScales())
    all.push_back({name + ".scales",
                   dtypeOf(shape.format.scaleType),
                   {scales * 8 / bitsOf(shape.format.scaleType)}});
  if (shape.format.type == WEFTLT_R_4U) all.push_back({name + ".zeros", "U8", {zeros}});
  return all;
}

std::string PackedEntry::orderName() const {
  if (shape.order() == WEFTLT_ORDER_COL16_BLOCKS) return "COL16_BLOCKS";
  return text("COL16_4R", 128 / bitsOf(shape.format.type));
}

PackedFile::PackedFile(const std::filesystem::path& path, Storage storage) : file_(path, storage) {
  const Description description = Description::of(file_);
  rank_ = description.rank;
  ranks_ = std::max(description.ranks, 1);
  for (const PackedEntry& entry : description.recipes) entries_[entry.name] = entry;
}

const PackedEntry& PackedFile::at(const std::string& name) const {
  const auto found = entries_.find(name);
  if (found == entries_.end())
    refuse(file_.path().string(), " has no packed weight ", Quoted{name});
  return found->second;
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

}  // namespace weftlt::file
