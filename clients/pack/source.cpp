#include "pack/source.h"

#include <algorithm>
#include <bit>

#include "common/require.h"

namespace weftlt::pack {
namespace {

using client::require;
using nlohmann::json;

constexpr std::array<std::string_view, 6> kEncodings{
    "dense", "gptq", "gptq_v2", "awq", "compressed-tensors", "mxfp4"};

bool storesByGroup(Encoding encoding) {
  return encoding >= Encoding::gptq && encoding <= Encoding::awq;
}

void requireBits(const TensorInfo& tensor, Index count, Index bits) {
  require(static_cast<double>(tensor.size()) * 8 ==
              static_cast<double>(count) * static_cast<double>(bits),
          "\"{}\" is {} {}, where {} values of {} bits are needed", tensor.name, tensor.dtype,
          tensor.shape, count, bits);
}

}  // namespace

std::vector<TensorInfo> Source::tensors() const {
  std::vector<TensorInfo> all{weight};
  for (const auto& tensor : {scales, zeros, bias}) {
    if (tensor) all.push_back(*tensor);
  }
  return all;
}

Format Source::format() const {
  if (encoding == Encoding::mxfp4) return {WEFTLT_R_4F_E2M1, WEFTLT_R_8F_UE8M0, groupSize};
  const weftLtDataType_t nibbles = zeros ? WEFTLT_R_4U : WEFTLT_R_4I;
  return {encoding == Encoding::dense ? weight.type() : nibbles,
          scales ? scales->type() : WEFTLT_R_32F, groupSize};
}

void Source::validate() const {
  const double count =
      static_cast<double>(experts) * static_cast<double>(m) * static_cast<double>(k);
  require(std::min({experts, m, k}) > 0 &&
              std::max({experts, m, k, groupSize, groupRows}) <= INT32_MAX && count < 0x1p48 &&
              groupRows >= 0,
          "{} x {} x {} is empty or too large", experts, m, k);
  require(groupSize == 0 ||
              (groupSize >= 32 && std::has_single_bit(static_cast<std::uint64_t>(groupSize))),
          "its group size is {}; weftLt takes a power of two from 32 up, or one group", groupSize);
  const bool byWords = encoding != Encoding::dense && encoding != Encoding::mxfp4;
  require(!byWords || (experts == 1 && groupRows == 1 && scales),
          "it needs one matrix, with scales");
  require(storesByGroup(encoding) ? zeros && m % 8 == 0 : byWords || !zeros,
          "it lacks zero points, or they do not fill whole words");
  require(encoding == Encoding::dense || !transposed, "only a dense weight can be transposed");

  const Index paddedK = byWords && encoding != Encoding::awq ? ceilDiv(k, 8) * 8 : k;
  requireBits(weight, experts * m * paddedK, bitsOf(format().type));
  if (scales)
    requireBits(*scales, scaleAt(experts - 1, m - 1, k - 1) + 1, bitsOf(format().scaleType));
  if (zeros) requireBits(*zeros, groups() * ceilDiv(m, 8) * 8, 4);
  if (bias) requireBits(*bias, experts * m, bitsOf(bias->type()));
}

Index Source::scaleAt(Index expert, Index row, Index column) const {
  if (storesByGroup(encoding)) return groupOf(column) * m + row;
  const Index line = groupRows > 0 ? expert * ceilDiv(m, groupRows) + row / groupRows : expert;
  return line * groups() + groupOf(column);
}

Index Source::zeroAt(Index row, Index column) const {
  if (encoding == Encoding::compressedTensors)
    return (row / 8 * groups() + groupOf(column)) * 8 + row % 8;
  return groupOf(column) * m + (encoding == Encoding::awq ? awqPlace(row) : row);
}

json describe(const Source& source) {
  json description{{"encoding", kEncodings[static_cast<int>(source.encoding)]},
                   {"size", {source.experts, source.m, source.k}}};
  if (source.transposed) description["transposed"] = true;
  if (source.scales) description["group"] = {source.groupRows, source.groupSize};
  const auto add = [&](const char* key, const std::optional<TensorInfo>& tensor) {
    if (tensor)
      description[key] = {
          {"name", tensor->name}, {"dtype", tensor->dtype}, {"shape", tensor->shape}};
  };
  add("weight", source.weight);
  add("scales", source.scales);
  add("zeros", source.zeros);
  add("bias", source.bias);
  return description;
}

Source readSource(const json& description) {
  const auto tensor = [&](const char* key) {
    const json& entry = description.at(key);
    return TensorInfo{entry.at("name"), entry.at("dtype"), entry.at("shape")};
  };
  const auto optional = [&](const char* key) {
    return description.contains(key) ? std::optional(tensor(key)) : std::nullopt;
  };
  const auto* encoding =
      std::ranges::find(kEncodings, description.at("encoding").get<std::string>());
  require(encoding != kEncodings.end(), "the encoding of a source is unknown");
  const std::array<Index, 3> size = description.at("size");
  const auto group = description.value("group", std::array<Index, 2>{1, 0});
  Source source{static_cast<Encoding>(encoding - kEncodings.begin()),
                description.value("transposed", false),
                size[0],
                size[1],
                size[2],
                group[1],
                group[0],
                tensor("weight"),
                optional("scales"),
                optional("zeros"),
                optional("bias")};
  source.validate();
  return source;
}

}  // namespace weftlt::pack
