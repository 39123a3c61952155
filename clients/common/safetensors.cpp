#include "common/safetensors.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>
#include <optional>

#include <stdexcept>
#include <system_error>

#include "common/json_limits.h"
#include "common/require.h"

namespace weftlt::client {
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

Buffer mapFile(const std::filesystem::path& path) {
  require(std::filesystem::exists(path), "there is no such file");
  require(std::filesystem::is_regular_file(path), "it is not a regular file");
  const std::size_t size = std::filesystem::file_size(path);
  require(size >= sizeof(std::uint64_t), "it has {} bytes, too few for a safetensors file", size);

  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0)
    throw std::system_error(errno, std::generic_category(), "it cannot be opened");
  void* data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  const int error = errno;
  close(descriptor);
  if (data == MAP_FAILED)
    throw std::system_error(error, std::generic_category(), "it cannot be read");
  return {{static_cast<std::byte*>(data), [size](std::byte* start) { munmap(start, size); }}, size};
}

json parseHeader(std::span<const std::byte> text) {
  // Its only lists are shapes and offsets, so their limit is that of the rank.
  return about("its header", [&] {
    return parseObject({reinterpret_cast<const char*>(text.data()), text.size()},
                       {.depth = 8, .listLength = 64});
  });
}

std::vector<std::uint64_t> wholeNumbers(const json& entry, const char* key) {
  require(entry.contains(key) && entry[key].is_array() &&
              std::all_of(entry[key].begin(), entry[key].end(),
                          [](const json& value) { return value.is_number_unsigned(); }),
          "its {} is not a list of whole numbers", key);
  return entry[key];
}

StoredTensor parseTensor(const std::string& name, const json& entry,
                         std::span<const std::byte> data) {
  require(entry.contains("dtype") && entry["dtype"].is_string(), "it has no dtype");
  StoredTensor tensor{{name, entry["dtype"], wholeNumbers(entry, "shape")}, {}};

  const auto range = wholeNumbers(entry, "data_offsets");
  require(range.size() == 2 && range[0] <= range[1] && range[1] <= data.size(),
          "its data_offsets, {}, are not a range within the file's {} bytes of data", range,
          data.size());
  tensor.bytes = data.subspan(range[0], range[1] - range[0]);

  require(tensor.size() == tensor.bytes.size(),
          "{} {} needs {} bytes, but its data_offsets cover {}", tensor.dtype, tensor.shape,
          tensor.size(), tensor.bytes.size());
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
    require(tensor->bytes.data() == end, "tensor \"{}\" {}", tensor->name,
            tensor->bytes.data() < end ? "overlaps the one before it" : "follows a gap");
    end += tensor->bytes.size();
  }
  require(end == data.data() + data.size(), "{} bytes at its end belong to no tensor",
          data.data() + data.size() - end);
}

}  // namespace

std::uint64_t TensorInfo::bits() const {
  require(dtypes().contains(dtype), "its dtype, {}, is unknown", json(dtype).dump());
  return dtypes().at(dtype).bits;
}

std::uint64_t TensorInfo::size() const {
  std::uint64_t total = bits();
  if (std::ranges::count(shape, 0) > 0) return 0;
  for (const std::uint64_t extent : shape)
    require(!__builtin_mul_overflow(total, extent, &total), "its shape, {}, overflows", shape);
  require(total % 8 == 0, "{} {} is not a whole number of bytes", dtype, shape);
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
  throw std::runtime_error(fmt::format("tensor \"{}\" is {}, which weftLt lacks", name, dtype));
}

Safetensors::Safetensors(const std::filesystem::path& path) : path_(path) {
  try {
    file_ = mapFile(path);
    parse();

  } catch (const std::exception& error) {
    throw std::runtime_error(path.string() + ": " + error.what());
  }
}

void Safetensors::parse() {
  std::uint64_t headerBytes = 0;
  std::memcpy(&headerBytes, file_.data(), sizeof headerBytes);
  const std::span<const std::byte> rest(file_.begin() + sizeof headerBytes, file_.end());
  require(headerBytes <= std::min<std::uint64_t>(rest.size(), kMaxHeaderBytes),
          "it is cut short or is not safetensors: it gives its header {} bytes, {} follow, and the "
          "format's limit is {}",
          headerBytes, rest.size(), kMaxHeaderBytes);
  const std::span<const std::byte> data = rest.subspan(headerBytes);

  const json header = parseHeader(rest.first(headerBytes));
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") {
      require(entry.is_null() || (entry.is_object() &&
                                  std::all_of(entry.begin(), entry.end(),
                                              [](const json& value) { return value.is_string(); })),
              "its __metadata__ does not map strings to strings");
      if (entry.is_object()) entry.get_to(metadata_);
      continue;
    }
    try {
      tensors_[name] = parseTensor(name, entry, data);
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(fmt::format("tensor \"{}\": {}", name, error.what()));
    }
  }
  requireExactCover(tensors_, data);
}

void Safetensors::release() const { madvise(file_.data(), file_.size(), MADV_DONTNEED); }

const StoredTensor& Safetensors::at(const std::string& name) const {
  const auto found = tensors_.find(name);
  require(found != tensors_.end(), "{} has no tensor \"{}\"", path_.string(), name);
  return found->second;
}

}  // namespace weftlt::client
