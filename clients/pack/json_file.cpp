#include "pack/json_file.h"

#include <cmath>
#include <fstream>

#include "file/json_limits.h"

namespace weftlt::pack {
namespace {

/// Python writes these words, as in Mamba's time_step_limit. Numbers stand in for them in memory.
constexpr std::array<std::pair<std::string_view, std::string_view>, 2> kStandIns{
    {{"Infinity", "9182736455463728190"}, {"NaN", "9182736455463728191"}}};

std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (std::size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

}  // namespace

bool isListed(const std::filesystem::path& path) { return exists(symlink_status(path)); }

std::string contentsOf(const std::filesystem::path& path) {
  return about(path.string(), [&] {
    require(exists(path),
            isListed(path) ? "it is a link that leads nowhere" : "there is no such file");
    require(is_regular_file(path), "it is not a regular file");
    require(file_size(path) <= kMaxHeaderBytes, "it has more than ", kMaxHeaderBytes, " bytes");
    std::string contents(file_size(path), '\0');
    std::ifstream stream(path, std::ios::binary);
    require(stream.read(contents.data(), std::ssize(contents)).good(), "it cannot be read");
    return contents;
  });
}

json readJson(const std::filesystem::path& path) {
  std::string contents = contentsOf(path);
  if (path.filename() == "config.json") {
    for (const auto& [word, number] : kStandIns) contents = replaced(contents, word, number);
  }
  return about(path.string(), [&] {
    return parseObject(contents, {.depth = 64, .listLength = 1 << 20, .handWritten = true});
  });
}

std::string dumpJson(const json& value, int indent) {
  std::string contents = value.dump(indent);
  for (const auto& [word, number] : kStandIns) contents = replaced(contents, number, word);
  return contents;
}

const json& member(const json& object, const std::string& key) {
  static const json kNull;
  return object.is_object() && object.contains(key) ? object[key] : kNull;
}

std::optional<Index> wholeNumber(const json& value, const std::string& key) {
  if (value.is_null()) return std::nullopt;
  const double number = value.is_number() ? value.get<double>() : NAN;
  if (number != std::floor(number) || std::abs(number) > INT32_MAX)
    refuse("the config's ", key, " is ", shown(value), "; it must be a whole number");
  return static_cast<Index>(number);
}

}  // namespace weftlt::pack
