#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <optional>
#include <weftlt/safetensors.hpp>

#include "file/json_limits.h"
#include "file/message.h"

namespace weftlt::file {
namespace {

using nlohmann::json;

struct Dtype {
  std::uint64_t bits;
  std::optional<weftLtDataType_t> type = std::nullopt;
};

const std::map<std::string, Dtype>& dtypes() {
  static const std::map<std::string, Dtype> kDtypes{{"F64", {64, WEFTLT_R_64F}},
                                                    {"F32", {32, WEFTLT_R_32F}},
                                                    {"F16", {16, WEFTLT_R_16F}},
                                                    {"BF16", {16, WEFTLT_R_16BF}},
                                                    {"F8_E4M3", {8, WEFTLT_R_8F_E4M3}},
                                                    {"F8_E5M2", {8, WEFTLT_R_8F_E5M2}},
                                                    {"I8", {8, WEFTLT_R_8I}},
                                                    {"U8", {8, WEFTLT_R_8U}},
                                                    {"BOOL", {8}},
                                                    {"I16", {16}},
                                                    {"U16", {16}},
                                                    {"I32", {32}},
                                                    {"U32", {32}},
                                                    {"I64", {64}},
                                                    {"U64", {64}},
                                                    {"C64", {64}},
                                                    {"F8_E4M3FNUZ", {8}},
                                                    {"F8_E5M2FNUZ", {8}},
                                                    {"F8_E8M0", {8, WEFTLT_R_8F_UE8M0}},
                                                    {"F6_E2M3", {6}},
                                                    {"F6_E3M2", {6}},
                                                    {"F4", {4}}};
  return kDtypes;
}

/// Files that are often taken for safetensors, by their first bytes.
void refuseOtherFormats(std::string_view start) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kOthers{
      {{"GGUF", "a GGUF file"},
       {"PK\3\4", "a zip archive, such as PyTorch's .bin and .pt"},
       {"\x80\2\x8a", "a pickle, such as PyTorch's old .bin"},
       {"version ", "a Git LFS pointer, whose file has not been fetched"}}};
  for (const auto& [magic, name] : kOthers)
    require(!start.starts_with(magic), "it is not safetensors but ", name);
}

json parseHeader(std::span<const std::byte> text) {
  // Its only lists are shapes and offsets, so their limit is that of the rank.
  return about("its header", [&] {
    return parseObject({reinterpret_cast<const char*>(text.data()), text.size()},
                       {.depth = 8, .listLength = 64});
  });
}

StoredTensor parseTensor(const std::string& name, const json& entry,
                         std::span<const std::byte> data) {
  require(entry.contains("dtype") && entry["dtype"].is_string(), "it has no dtype");
  StoredTensor tensor{{name, entry["dtype"], wholeNumbers(entry, "shape")}, {}};

  const auto range = wholeNumbers(entry, "data_offsets");
  require(range.size() == 2 && range[0] <= range[1] && range[1] <= data.size(),
          "its data_offsets, ", range, ", are not a range within the file's ", data.size(),
          " bytes of data");
  tensor.bytes = data.subspan(range[0], range[1] - range[0]);

  require(tensor.size() == tensor.bytes.size(), tensor.dtype, " ", tensor.shape, " needs ",
          tensor.size(), " bytes, but its data_offsets cover ", tensor.bytes.size());
  return tensor;
}

void requireExactCover(const std::map<std::string, StoredTensor>& tensors,
                       std::span<const std::byte> data) {
  std::vector<const StoredTensor*> inFileOrder;
  inFileOrder.reserve(tensors.size());
  for (const auto& [name, tensor] : tensors) inFileOrder.push_back(&tensor);
  std::ranges::sort(inFileOrder, {}, [](const StoredTensor* tensor) {
    return std::pair(tensor->bytes.data(), tensor->bytes.size());
  });
  const std::byte* end = data.data();
  for (const StoredTensor* tensor : inFileOrder) {
    require(tensor->bytes.data() == end, "tensor ", Quoted{tensor->name},
            tensor->bytes.data() < end ? " overlaps the one before it" : " follows a gap");
    end += tensor->bytes.size();
  }
  require(end == data.data() + data.size(), data.data() + data.size() - end,
          " bytes at its end belong to no tensor");
}

}  // namespace

std::uint64_t TensorInfo::bits() const {
  require(dtypes().contains(dtype), "its dtype, ", Quoted{dtype}, ", is unknown");
  return dtypes().at(dtype).bits;
}

std::uint64_t TensorInfo::size() const {
  std::uint64_t total = bits();
  if (std::ranges::count(shape, 0) > 0) return 0;
  for (const std::uint64_t extent : shape)
    require(!__builtin_mul_overflow(total, extent, &total), "its shape, ", shape, ", overflows");
  require(total % 8 == 0, dtype, " ", shape, " is not a whole number of bytes");
  return total / 8;
}

std::string dtypeOf(weftLtDataType_t type) {
  return std::ranges::find(dtypes(), type, [](const auto& entry) { return entry.second.type; })
      ->first;
}

weftLtDataType_t TensorInfo::type() const {
  if (const auto found = dtypes().find(dtype); found != dtypes().end()) {
    if (const auto known = found->second.type) return *known;
  }
  refuse("tensor ", Quoted{name}, " is ", printable(dtype), ", which weftLt lacks");
}

bool TensorInfo::isFloat() const {
  return dtype == "F32" || dtype == "F16" || dtype == "BF16" || dtype == "F64";
}

TensorFile::TensorFile(const std::filesystem::path& path, Storage storage)
    : path_(path), storage_(storage) {
  about(path.string(), [&] { load(); });
}

Safetensors::Safetensors(const std::filesystem::path& path, Storage storage)
    : TensorFile(path, storage) {
  about(path.string(), [&] { parse(); });
}

void TensorFile::load() {
  require(exists(path_), "there is no such file");
  require(is_regular_file(path_), "it is not a regular file");
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream(std::fopen(path_.c_str(), "rbe"),
                                                               std::fclose);
  struct stat status{};
  if (stream == nullptr || fstat(fileno(stream.get()), &status) != 0)
    refuse("it cannot be opened: ", std::strerror(errno));
  size_ = status.st_size;
  require(size_ >= sizeof(std::uint64_t), "it has ", size_,
          " bytes, too few for a safetensors file");

  // With nothing reserved, a writable file may be larger than the machine's memory.
  const bool copied = storage_ == Storage::copied;
  void* data = mmap(nullptr, size_, PROT_READ | (storage_ == Storage::mapped ? 0 : PROT_WRITE),
                    MAP_PRIVATE | (copied ? MAP_ANONYMOUS : MAP_NORESERVE),
                    copied ? -1 : fileno(stream.get()), 0);
  if (data == MAP_FAILED) refuse("it cannot be read: ", std::strerror(errno));
  memory_ = {static_cast<std::byte*>(data), [size = size_](void* start) { munmap(start, size); }};
  require(!copied || std::fread(data, 1, size_, stream.get()) == size_,
          "it cannot be read to its end");
}

void Safetensors::parse() {
  std::uint64_t headerBytes = 0;
  std::memcpy(&headerBytes, contents().data(), sizeof headerBytes);
  const auto rest = contents().subspan(sizeof headerBytes);
  if (headerBytes > rest.size() || headerBytes > kMaxHeaderBytes)
    refuseOtherFormats({reinterpret_cast<const char*>(contents().data()), sizeof headerBytes});
  require(headerBytes <= std::min<std::uint64_t>(rest.size(), kMaxHeaderBytes),
          "it is cut short or is not safetensors: it gives its header ", headerBytes, " bytes, ",
          rest.size(), " follow, and the format's limit is ", kMaxHeaderBytes);
  const std::span<const std::byte> data = rest.subspan(headerBytes);

  const json header = parseHeader(rest.first(headerBytes));
  for (const auto& item : header.items()) {
    const std::string& name = item.key();
    const json& entry = item.value();
    if (name == "__metadata__") {
      require(entry.is_null() || (entry.is_object() &&
                                  std::all_of(entry.begin(), entry.end(),
                                              [](const json& value) { return value.is_string(); })),
              "its __metadata__ does not map strings to strings");
      if (entry.is_object()) entry.get_to(metadata_);
      continue;
    }
    tensors_[name] = aboutTensor(name, [&] { return parseTensor(name, entry, data); });
  }
  requireExactCover(tensors_, data);
}

void TensorFile::release() const {
  if (storage_ == Storage::mapped) madvise(memory_.get(), size_, MADV_DONTNEED);
}

const StoredTensor& TensorFile::at(const std::string& name) const {
  const auto found = tensors_.find(name);
  require(found != tensors_.end(), path_.native(), " has no tensor ", Quoted{name});
  return found->second;
}

}  // namespace weftlt::file
