// How one module of a checkpoint stores its weight: where each code, scale and zero point lies.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <weftlt/weftlt.hpp>

#include "common/safetensors.h"

namespace weftlt::pack {

using client::TensorInfo;
using Index = std::int64_t;

constexpr Index ceilDiv(Index value, Index step) { return (value + step - 1) / step; }

enum class Encoding : std::uint8_t { dense, gptq, gptqV2, awq, compressedTensors, mxfp4 };

/// `experts` matrices of m x k.
struct Source {
  Encoding encoding = Encoding::dense;
  bool transposed = false;  // a dense one stored as [k, m]
  Index experts = 1;
  Index m = 0;
  Index k = 0;
  Index groupSize = 0;  // how much of k shares a scale, and how many rows do; 0 is all
  Index groupRows = 1;

  TensorInfo weight;
  std::optional<TensorInfo> scales = {};
  std::optional<TensorInfo> zeros = {};
  std::optional<TensorInfo> bias = {};

  std::vector<TensorInfo> tensors() const;
  /// The format that holds it with no loss.
  Format format() const;
  /// Throws unless each tensor has the size that the other fields imply.
  void validate() const;

  // These count elements of the tensors, and half bytes in a 4-bit one.
  Index codeAt(Index expert, Index row, Index column) const {
    switch (encoding) {
      case Encoding::gptq:
      case Encoding::gptqV2: return (column / 8 * m + row) * 8 + column % 8;
      case Encoding::awq: return column * m + awqPlace(row);
      case Encoding::compressedTensors: return row * ceilDiv(k, 8) * 8 + column;
      default: return expert * m * k + (transposed ? column * m + row : row * k + column);
    }
  }
  Index scaleAt(Index expert, Index row, Index column) const;
  Index zeroAt(Index row, Index column) const;

  /// A stored code, xor this, is the code of format().
  unsigned codeFlip() const { return encoding == Encoding::compressedTensors && !zeros ? 8 : 0; }
  /// A stored zero point, plus this, is the true one.
  unsigned zeroOffset() const { return encoding == Encoding::gptq ? 1 : 0; }

 private:
  /// Each word holds the rows 0, 2, 4, 6, 1, 3, 5, 7.
  static Index awqPlace(Index row) { return row / 8 * 8 + row % 8 / 2 + row % 2 * 4; }
  Index groups() const { return groupSize > 0 ? ceilDiv(k, groupSize) : 1; }
  Index groupOf(Index column) const { return groupSize > 0 ? column / groupSize : 0; }
};

nlohmann::json describe(const Source& source);
Source readSource(const nlohmann::json& description);

}  // namespace weftlt::pack
