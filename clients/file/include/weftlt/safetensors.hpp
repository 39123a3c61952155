// Reads .safetensors files. Link weftlt::file.
#ifndef WEFTLT_SAFETENSORS_HPP
#define WEFTLT_SAFETENSORS_HPP

#include <weftlt/weftlt.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace weftlt::file {

/// The format's own limit.
inline constexpr std::uint64_t kMaxHeaderBytes = 100'000'000;

struct TensorInfo {
  std::string name;
  std::string dtype;  // as the file spells it, such as "BF16"
  std::vector<std::uint64_t> shape;

  /// Of one element.
  std::uint64_t bits() const;
  /// In bytes.
  std::uint64_t size() const;
  /// Throws for a dtype that weftLt has no name for.
  weftLtDataType_t type() const;
  /// Of 16 bits or more.
  bool isFloat() const;
};

/// For a type of 8 bits or more.
std::string dtypeOf(weftLtDataType_t type);

struct StoredTensor : TensorInfo {
  /// Row-major, in the file's memory, and at any alignment.
  std::span<const std::byte> bytes;
};

/// A mapped file costs no memory of its own, but must not be overwritten in place while in use.
enum class Storage : std::uint8_t {
  mapped,
  mappedWritable,  // writes stay in this process
  copied,
};

/// A file's named tensors, in its memory. Copies share that.
class TensorFile {
 public:
  const std::map<std::string, StoredTensor>& tensors() const { return tensors_; }
  const std::map<std::string, std::string>& metadata() const { return metadata_; }
  const std::filesystem::path& path() const { return path_; }

  /// Throws if there is no such tensor.
  const StoredTensor& at(const std::string& name) const;

  /// Under Storage::mapped, gives back the pages that have been read. They return when touched.
  void release() const;

 protected:
  /// With no tensors yet.
  TensorFile(const std::filesystem::path& path, Storage storage);
  std::span<const std::byte> contents() const { return {memory_.get(), size_}; }

  std::map<std::string, StoredTensor> tensors_;
  std::map<std::string, std::string> metadata_;

 private:
  void load();

  std::filesystem::path path_;
  Storage storage_;
  std::shared_ptr<std::byte> memory_;
  std::size_t size_ = 0;
};

/// Opening checks the whole header, and throws a weftlt::Error that names the tensor.
class Safetensors : public TensorFile {
 public:
  explicit Safetensors(const std::filesystem::path& path, Storage storage = Storage::mapped);

 private:
  void parse();
};

}  // namespace weftlt::file

#endif  // WEFTLT_SAFETENSORS_HPP
