#include "file/source.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "file/message.h"

namespace weftlt::file {
namespace {

bool storesByGroup(Encoding encoding) {
  return encoding >= Encoding::gptq && encoding <= Encoding::awq;
}

void requireBits(const TensorInfo& tensor, Index count, Index bits) {
  require(static_cast<double>(tensor.size()) * 8 ==
              static_cast<double>(count) * static_cast<double>(bits),
          Quoted{tensor.name}, " is ", tensor.dtype, " ", tensor.shape, ", where ", count,
          " values of ", bits, " bits are needed");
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
  if (inBlocks()) return {.type = blockType, .scaledRows = factor.has_value()};
  if (encoding == Encoding::mxfp4) return {WEFTLT_R_4F_E2M1, WEFTLT_R_8F_UE8M0, groupSize};
  const weftLtDataType_t nibbles = zeros ? WEFTLT_R_4U : WEFTLT_R_4I;
  const weftLtDataType_t scaleType = scales ? scales->type() : WEFTLT_R_32F;
  // MXFP8's exponents are stored as plain bytes.
  return {encoding == Encoding::dense ? weight.type() : nibbles,
          scaleType == WEFTLT_R_8U ? WEFTLT_R_8F_UE8M0 : scaleType, groupSize};
}

bool Source::hasItsShape() const {
  const TensorInfo& tensor = encoding == Encoding::mxfp4 && scales ? *scales : weight;
  if (tensor.shape.size() < 2) return false;
  const std::uint64_t last = tensor.shape.back();
  const std::uint64_t before = tensor.shape.rbegin()[1];
  if (encoding == Encoding::awq) return std::cmp_equal(before, k);
  return std::cmp_equal(transposed || storesByGroup(encoding) ? last : before, m);
}

void Source::validateBlocks() const {
  const bool hasScales = encoding == Encoding::nvfp4;
  require(format().inBlocks() && scales.has_value() == hasScales && !zeros && !transposed &&
              groupSize == 0 && hasItsShape(),
          "its tensors or its shape do not fit its encoding");
  const weftLtFormat_t& row = format().row();
  const Index length = hasScales ? kNvfp4Group : row.blockLength;
  require(k % length == 0, "its rows have ", k, " values, which ", length, " does not divide");
  requireBits(weight, experts * m * k / length, hasScales ? 4 * length : 8 * row.blockBytes);
  if (scales) requireBits(*scales, experts * m * k / length, 8);
  if (!factor) return;
  require(factor->dtype == "F32" &&
              (factor->size() == sizeof(float) || factor->size() == experts * sizeof(float)),
          Quoted{factor->name}, " is ", factor->dtype, " ", factor->shape,
          ", where one F32 is needed, or one for each expert");
}

void Source::validate() const {
  const double count =
      static_cast<double>(experts) * static_cast<double>(m) * static_cast<double>(k);
  require(std::min({experts, m, k}) > 0 &&
              std::max({experts, m, k, groupSize, groupRows}) <= INT32_MAX && count < 0x1p48 &&
              groupRows >= 0,
          experts, " x ", m, " x ", k, " is empty or too large");
  if (bias) requireBits(*bias, experts * m, bitsOf(bias->type()));
  if (inBlocks()) return validateBlocks();
  require(!factor, "only blocks can have a factor");
  require(groupSize == 0 ||
              (groupSize >= 32 && std::has_single_bit(static_cast<std::uint64_t>(groupSize))),
          "its group size is ", groupSize,
          "; weftLt takes a power of two from 32 up, or one group");
  const bool byWords = encoding != Encoding::dense && encoding != Encoding::mxfp4;
  require(!byWords || (experts == 1 && groupRows == 1 && scales),
          "it needs one matrix, with scales");
  require(storesByGroup(encoding) ? zeros && m % 8 == 0 : byWords || !zeros,
          "it lacks zero points, or they do not fill whole words");
  require(encoding == Encoding::dense || !transposed, "only a dense weight can be transposed");
  require(encoding == Encoding::dense || scales, "its scales are missing");
  require(!scales || format().quantised(), "it has scales, but no codes");
  require(!zeros || zeros->dtype == "I32", "its zero points are not in I32 words");

  require(hasItsShape(), Quoted{weight.name}, " has the shape ", weight.shape,
          ", which does not fit its size and encoding");
  const Index paddedK = byWords && encoding != Encoding::awq ? ceilDiv(k, 8) * 8 : k;
  requireBits(weight, experts * m * paddedK, bitsOf(format().type));
  if (scales)
    requireBits(*scales, scaleAt(experts - 1, m - 1, k - 1) + 1, bitsOf(format().scaleType));
  if (zeros) requireBits(*zeros, groups() * ceilDiv(m, 8) * 8, 4);
}

Index Source::scaleAt(Index expert, Index row, Index column) const {
  if (storesByGroup(encoding)) return groupOf(column) * m + row;
  const Index lines = groupRows > 0 ? ceilDiv(m, groupRows) : 1;
  const Index line = groupRows > 0 ? row / groupRows : 0;
  return expert * lines * groups() +
         (transposed ? groupOf(column) * lines + line : line * groups() + groupOf(column));
}

Index Source::zeroAt(Index row, Index column) const {
  if (encoding == Encoding::compressedTensors)
    return (row / 8 * groups() + groupOf(column)) * 8 + row % 8;
  return groupOf(column) * m + (encoding == Encoding::awq ? awqPlace(row) : row);
}

}  // namespace weftlt::file
