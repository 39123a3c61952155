// How one module of a checkpoint stores its weight: where each code, scale and zero point lies.
#pragma once

#include <numeric>
#include <optional>
#include <weftlt/safetensors.hpp>
#include <weftlt/weftlt.hpp>

namespace weftlt::file {

using Index = std::int64_t;

constexpr Index ceilDiv(Index value, Index step) { return (value + step - 1) / step; }

inline bool isBiasOf(const TensorInfo& tensor, Index rows) {
  return tensor.isFloat() && tensor.size() * 8 == tensor.bits() * rows;
}

enum class Encoding : std::uint8_t {
  dense,
  gptq,
  gptqV2,
  awq,
  compressedTensors,
  mxfp4,
  nvfp4,
  gguf
};

/// How much of K shares one of NVFP4's scales.
inline constexpr Index kNvfp4Group = 16;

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

  weftLtDataType_t blockType = WEFTLT_R_NVFP4;  // of the last two encodings
  /// One f32 for the whole, or for each expert, that scales its blocks. It is not among tensors(),
  /// and so is copied through, since a reciprocal could not give its bits back.
  std::optional<TensorInfo> factor = {};
  bool dividesByFactor = false;

  bool inBlocks() const { return encoding == Encoding::nvfp4 || encoding == Encoding::gguf; }

  std::vector<TensorInfo> tensors() const;
  /// The format that holds it with no loss.
  Format format() const;
  /// Throws unless each tensor has the size that the other fields imply.
  void validate() const;

  std::string biasDtype() const { return bias ? bias->dtype : ""; }
  /// Whether its tensors have an axis of experts, which may be of one.
  bool isStack() const {
    return (scales && encoding == Encoding::mxfp4 ? *scales : weight).shape.size() > 2;
  }
  /// The groups of a share that begins at `column`. A cut inside a group makes smaller ones.
  Index groupSizeFrom(Index column) const {
    return groupSize > 0 ? std::gcd(groupSize, column) : 0;
  }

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
  /// A stored word of eight zero points, plus this, holds the true ones. GPTQ's first version
  /// takes the ones from the whole word, so a zero point of 0 borrows from its neighbour.
  std::uint32_t zeroOffset() const { return encoding == Encoding::gptq ? 0x11111111 : 0; }

 private:
  /// Each word holds the rows 0, 2, 4, 6, 1, 3, 5, 7.
  static Index awqPlace(Index row) { return row / 8 * 8 + row % 8 / 2 + row % 2 * 4; }
  bool hasItsShape() const;
  void validateBlocks() const;
  Index groups() const { return groupSize > 0 ? ceilDiv(k, groupSize) : 1; }
  Index groupOf(Index column) const { return groupSize > 0 ? column / groupSize : 0; }
};

}  // namespace weftlt::file
