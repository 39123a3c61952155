// Reads the weights of a file that weftlt-pack wrote. Link weftlt::file.
//
//     const weftlt::file::PackedFile packed("packed.safetensors");
//     weftlt::linear(cpu, packed.weight("lm_head.weight"), {x, n, k}, {y, n, m});
#ifndef WEFTLT_PACKED_FILE_HPP
#define WEFTLT_PACKED_FILE_HPP

#include <map>
#include <optional>
#include <string>
#include <vector>
#include <weftlt/safetensors.hpp>
#include <weftlt/weftlt.hpp>

namespace weftlt::file {

/// What a packed tensor's description says to those who multiply by it.
struct PackedEntry {
  std::string name;
  WeightShape shape;
  std::string gate = {};         // empty, "gate_up" or "interleaved"
  std::string bias = {};         // a tensor's name, if there is one
  bool stacked = false;          // whether it is [experts, M, K], even with one expert
  std::string sourceDtype = {};  // of the tensor that it was made from

  /// The tensors of its codes, scales and zero points, as far as it has them.
  std::vector<TensorInfo> tensors() const;
  std::string orderName() const;
};

/// Opening checks every field, and throws a weftlt::Error that names the first wrong one.
class PackedFile {
 public:
  explicit PackedFile(const std::filesystem::path& path, Storage storage = Storage::mapped);

  /// With the tensors that were copied through.
  const Safetensors& file() const { return file_; }
  const std::map<std::string, PackedEntry>& entries() const { return entries_; }

  /// 0 of 1, unless the file is a shard for tensor parallelism.
  int rank() const { return rank_; }
  int ranks() const { return ranks_; }

  /// Views of the file's memory, which last as long as this does.
  PackedWeight weight(const std::string& name) const;
  std::optional<MatrixView> bias(const std::string& name) const;

 private:
  const PackedEntry& at(const std::string& name) const;

  Safetensors file_;
  std::map<std::string, PackedEntry> entries_;
  int rank_ = 0;
  int ranks_ = 1;
};

}  // namespace weftlt::file

#endif  // WEFTLT_PACKED_FILE_HPP
