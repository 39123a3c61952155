// Reads how one module stores its weight. The config says, the shapes confirm, and each tensor of
// the module must have a known meaning.
#pragma once

#include <set>

#include "pack/checkpoint.h"
#include "pack/quantisation.h"

namespace weftlt::pack {

class ModuleReader {
 public:
  /// `weight` is the tensor that has the module's values or codes.
  ModuleReader(const Checkpoint& checkpoint, const Quantisation& quantisation, std::string module,
               const StoredTensor& weight);

  // One of these reads it. Each throws for what weftLt cannot represent, or cannot be sure of.
  Source gptqOrAwq(std::optional<Encoding> gptqVersion);
  Source packQuantized();
  Source mxfp4(const std::string& scaleSuffix);
  Source nvfp4();
  Source gguf(weftLtDataType_t type);
  /// Empty for integers that have no scale, which are no linear weight.
  std::optional<Source> dense(bool transposed);

 private:
  const StoredTensor* take(const std::string& suffix);
  const StoredTensor& need(const std::string& suffix);
  Source finish(Source source);
  void requireAllKnown(const Source& source) const;

  bool states(Encoding encoding) const;
  void readScales(Source& source);
  Encoding versionOf(const StoredTensor& zeros, std::optional<Encoding> given) const;
  /// Sets the source's block, for scales of `rows` x `columns`.
  void findBlock(Source& source, Index rows, Index columns,
                 const StoredTensor* groupIndices = nullptr) const;
  Block statedBlock(const Source& source, Index rows, Index columns, bool hasIndices) const;

  const Checkpoint& checkpoint_;
  const Quantisation& quantisation_;
  std::string module_;
  const StoredTensor& weight_;
  std::set<std::string> taken_;
};

/// Of the axis that is `fromLast` before the last.
Index extent(const TensorInfo& tensor, int fromLast);

}  // namespace weftlt::pack
