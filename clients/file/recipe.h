// What a packed tensor is made of.
#pragma once

#include <weftlt/packed_file.hpp>

#include "file/source.h"

namespace weftlt::file {

struct Range {
  Index begin = 0;
  Index end = 0;

  Index size() const { return end - begin; }
};

/// Some rows of a source, which go to the packed tensor from `row` on. The source's experts go
/// there from `expert` on.
struct Part {
  Source source;
  Range rows;
  Index row = 0;
  Index expert = 0;
};

struct Recipe : PackedEntry {
  std::vector<Part> parts;
  Range columns;  // of the sources
  /// Whether its source also stays in the file as it is, as a tied embedding does.
  bool isCopy = false;
  /// False in all ranks but one where K is cut, since their sums are added.
  bool keepsBias = true;

  const Source& first() const { return parts.front().source; }

  /// The plain matrix that lies between the sources and the packed tensor.
  Format stagedFormat() const {
    return first().format().quantised() ? shape.format : first().format();
  }

  /// The bias that is made of its sources'. Without one, `bias` may name a tensor copied through.
  std::optional<TensorInfo> joinedBias() const {
    const std::optional<TensorInfo>& given = first().bias;
    if (!given) return std::nullopt;
    TensorInfo joined{bias, given->dtype, {static_cast<std::uint64_t>(shape.m)}};
    if (shape.experts > 1) joined.shape.insert(joined.shape.begin(), shape.experts);
    return joined;
  }

  /// All the tensors that the packer writes for it.
  std::vector<TensorInfo> made() const {
    std::vector<TensorInfo> all = tensors();
    if (const auto joined = joinedBias()) all.push_back(*joined);
    return all;
  }
};

}  // namespace weftlt::file
