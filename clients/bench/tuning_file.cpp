#include "bench/tuning_file.h"

#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <set>
#include <sstream>

#include "common/device.h"
#include "common/require.h"
#include "core/text_file.h"

namespace weftlt::bench {
namespace {

/// The library is the one reader of the format.
void requireReadable(const std::filesystem::path& path) {
  setenv("WEFTLT_TUNING_FILE", path.c_str(), 1);
  const client::Device device(client::Backend::cpu);
}

}  // namespace

TuningFile::TuningFile(const std::filesystem::path& path)
    : path_(weakly_canonical(absolute(path))) {
  client::require(!exists(path_) || is_regular_file(path_), "{} is not a regular file",
                  path.string());
  client::require(access(path_.parent_path().c_str(), W_OK) == 0,
                  "{} cannot be written: its folder is missing or read-only", path.string());
  if (exists(path_) && file_size(path_) > 0) {
    requireReadable(path);
    forEachLine(path_,
                [&](std::string_view line, std::size_t /*number*/) { lines_.emplace_back(line); });
    while (lines_.back().empty()) lines_.pop_back();
  } else {
    lines_.emplace_back(WEFTLT_TUNING_HEADING);
  }
  unsetenv("WEFTLT_TUNING_FILE");  // so that the heuristic is its own
}

std::string TuningFile::problemOf(const std::string& entry) {
  std::string text;
  for (const char letter : entry.substr(0, entry.find('#'))) {
    const bool space = letter == ' ' || letter == '\t';
    if (letter == '=' && text.ends_with(' ')) text.pop_back();
    if (!space || !(text.ends_with(' ') || text.ends_with('='))) text += space ? ' ' : letter;
  }
  std::istringstream words(text);
  std::set<std::string> fields;
  for (std::string field; words >> field;) {
    if (!field.starts_with("kernel=")) fields.insert(field);
  }
  return fmt::format("{}", fmt::join(fields, " "));
}

void TuningFile::put(const std::string& entry) {
  std::erase_if(lines_, [problem = problemOf(entry)](const std::string& line) {
    return problemOf(line) == problem;
  });
  lines_.push_back(entry);
}

void TuningFile::save() const {
  const std::filesystem::path temporary = fmt::format("{}.{}.part", path_.string(), getpid());
  std::ofstream file(temporary);
  for (const std::string& line : lines_) file << line << '\n';
  file.close();
  std::error_code error(file.good() ? 0 : errno, std::generic_category());
  if (file.good()) rename(temporary, path_, error);
  if (file.good() && !error) return;
  unlink(temporary.c_str());
  throw std::system_error(error, path_.string() + " cannot be written");
}

}  // namespace weftlt::bench
