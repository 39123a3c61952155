#include "pack/gguf.h"

#include <bit>
#include <cstring>
#include <fstream>

#include "pack/json_file.h"

namespace weftlt::pack {
namespace {

constexpr std::string_view kMagic = "GGUF";
constexpr std::uint64_t kMostEntries = 1 << 20;

/// Reads a header from its start, and never past the file's end.
class HeaderCursor {
 public:
  explicit HeaderCursor(std::span<const std::byte> file) : file_(file) {}

  std::uint64_t position() const { return position_; }

  std::span<const std::byte> take(std::uint64_t count) {
    require(count <= file_.size() - position_, "it is cut short, inside its header");
    require(position_ + count <= kMaxHeaderBytes, "its header has over ", kMaxHeaderBytes,
            " bytes");
    position_ += count;
    return file_.subspan(position_ - count, count);
  }

  template <class T>
  T number() {
    T value;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  std::string_view string() {
    const auto bytes = take(number<std::uint64_t>());
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }

  /// Null for an array, which is passed over.
  json value(std::uint32_t type, int depth = 0) {
    switch (type) {
      case 0: return number<std::uint8_t>();
      case 1: return number<std::int8_t>();
      case 2: return number<std::uint16_t>();
      case 3: return number<std::int16_t>();
      case 4: return number<std::uint32_t>();
      case 5: return number<std::int32_t>();
      case 6: return number<float>();
      case 7: return number<std::uint8_t>() != 0;
      case 8: return string();
      case 9: break;
      case 10: return number<std::uint64_t>();
      case 11: return number<std::int64_t>();
      case 12: return number<double>();
      default: refuse("its metadata has a value of the unknown type ", type);
    }
    require(depth < 8, "its metadata has arrays that are nested more than 8 deep");
    const auto element = number<std::uint32_t>();
    for (auto left = number<std::uint64_t>(); left > 0; --left) value(element, depth + 1);
    return {};
  }

 private:
  std::span<const std::byte> file_;
  std::uint64_t position_ = 0;
};

json readMetadata(HeaderCursor& cursor, std::uint64_t count) {
  json all = json::object();
  for (; count > 0; --count) {
    const std::string key(cursor.string());
    json value = cursor.value(cursor.number<std::uint32_t>());
    if (!value.is_null()) all[key] = std::move(value);
  }
  const json& parts = member(all, "split.count");
  require(!parts.is_number() || parts <= 1, "it is one of the ", shown(parts),
          " parts of a model; join them with llama-gguf-split --merge");
  return all;
}

struct GgufEntry {
  TensorInfo info;
  std::optional<weftLtDataType_t> blockType;
  std::uint64_t offset = 0;
};

/// Sets the dtype, and for blocks turns the last extent into bytes.
void readType(GgufEntry& entry, std::uint32_t type) {
  static const std::map<std::uint32_t, const char*> kPlain{{0, "F32"},  {1, "F16"},  {24, "I8"},
                                                           {25, "I16"}, {26, "I32"}, {27, "I64"},
                                                           {28, "F64"}, {30, "BF16"}};
  static const std::map<std::uint32_t, const char*> kLacking{
      {9, "q8_1"},   {15, "q8_k"},  {16, "iq2_xxs"}, {17, "iq2_xs"}, {18, "iq3_xxs"}, {19, "iq1_s"},
      {21, "iq3_s"}, {22, "iq2_s"}, {29, "iq1_m"},   {34, "tq1_0"},  {35, "tq2_0"},   {41, "q1_0"}};
  if (kPlain.contains(type)) {
    entry.info.dtype = kPlain.at(type);
    return;
  }
  const weftLtFormat_t* row = Format::rowOf(
      static_cast<weftLtDataType_t>(WEFTLT_GGUF_TYPES + std::min<std::uint32_t>(type, 1 << 20)));
  if (row == nullptr)
    refuse("its type is ",
           kLacking.contains(type) ? kLacking.at(type) : text("ggml's number ", type),
           ", which weftLt lacks");
  std::uint64_t& length = entry.info.shape.back();
  require(length % row->blockLength == 0 && length <= INT32_MAX, "its rows have ", length,
          " values, which are not whole blocks of ", row->name, ", or are too many");
  length = length / row->blockLength * row->blockBytes;
  entry.info.dtype = "U8";
  entry.blockType = row->type;
}

GgufEntry readEntry(HeaderCursor& cursor) {
  GgufEntry entry;
  entry.info.name = cursor.string();
  aboutTensor(entry.info.name, [&] {
    require(printable(entry.info.name) == entry.info.name, "its name is not a short, plain text");
    const auto rank = cursor.number<std::uint32_t>();
    require(rank >= 1 && rank <= 4, "it has ", rank, " dimensions, where GGUF has 1 to 4");
    for (std::uint32_t axis = 0; axis < rank; ++axis)  // the innermost comes first
      entry.info.shape.insert(entry.info.shape.begin(), cursor.number<std::uint64_t>());
    readType(entry, cursor.number<std::uint32_t>());
    entry.offset = cursor.number<std::uint64_t>();
  });
  return entry;
}

}  // namespace

bool Gguf::isAt(const std::filesystem::path& path) {
  std::string start(kMagic.size(), ' ');
  return is_regular_file(path) && std::ifstream(path).read(start.data(), std::ssize(start)) &&
         start == kMagic;
}

Gguf::Gguf(const std::filesystem::path& path) : TensorFile(path, Storage::mapped) {
  about(path.string(), [&] { parse(); });
}

void Gguf::parse() {
  HeaderCursor cursor(contents());
  cursor.take(kMagic.size());
  const auto version = cursor.number<std::uint32_t>();
  require(version == 2 || version == 3,
          version >> 24 != 0 ? "it is big-endian" : text("its version of GGUF is ", version),
          ", and weftLt reads versions 2 and 3, little-endian");
  const auto tensorCount = cursor.number<std::uint64_t>();
  const auto valueCount = cursor.number<std::uint64_t>();
  require(std::max(tensorCount, valueCount) <= kMostEntries, "it has more than ", kMostEntries,
          " tensors or entries of metadata");
  const json values = readMetadata(cursor, valueCount);
  metadata_["gguf"] = values.dump(-1, ' ', false, json::error_handler_t::replace);
  std::vector<GgufEntry> entries;
  while (entries.size() < tensorCount) entries.push_back(readEntry(cursor));

  const Index alignment =
      wholeNumber(member(values, "general.alignment"), "general.alignment").value_or(32);
  require(alignment > 0 && std::has_single_bit(static_cast<std::uint64_t>(alignment)),
          "its general.alignment, ", alignment, ", is no power of two");
  const std::uint64_t start = ceilDiv(static_cast<Index>(cursor.position()), alignment) * alignment;
  const auto data = contents().subspan(std::min<std::uint64_t>(start, contents().size()));
  std::ranges::sort(entries, {}, [](const GgufEntry& entry) {
    return std::pair(entry.offset, entry.info.size());
  });
  std::uint64_t end = 0;
  for (const GgufEntry& entry : entries) {
    const TensorInfo& info = entry.info;
    aboutTensor(info.name, [&] {
      require(entry.offset <= data.size() && info.size() <= data.size() - entry.offset,
              "the file is cut short before its end");
      require(entry.offset >= end, "it overlaps the one before it");
      require(!tensors_.contains(info.name), "it is there twice");
    });
    end = entry.offset + info.size();
    tensors_[info.name] = {info, data.subspan(entry.offset, info.size())};
    if (entry.blockType) blockTypes_[info.name] = *entry.blockType;
  }
}

}  // namespace weftlt::pack
