#include "bench/tuning_file.h"

#include <unistd.h>

#include <boost/algorithm/string/trim.hpp>
#include <cstdlib>
#include <set>
#include <sstream>

#include "common/device.h"
#include "common/require.h"

namespace weftlt::bench {
namespace {

constexpr const char* kVariable = "WEFTLT_TUNING_FILE";

/// The library is the one judge of the format.
void requireReadable(const std::filesystem::path& path) {
  setenv(kVariable, path.c_str(), 1);
  const client::Device device(client::Backend::cpu);
  unsetenv(kVariable);
}

}  // namespace

TuningFile::TuningFile(const std::filesystem::path& path) : path_(path) {
  unsetenv(kVariable);  // so that the heuristic is its own
  const LockedFile file(path_);
  client::require(access(canonical(path_).parent_path().c_str(), W_OK) == 0,
                  "{} cannot be written: its folder is read-only", path.string());
  catchUp(file);
}

void TuningFile::catchUp(const LockedFile& file) {
  std::string contents = file.read();
  if (contents.empty()) {
    contents = WEFTLT_TUNING_HEADING;
  } else if (contents == contents_) {
    return;
  } else {
    requireReadable(path_);
  }
  lines_.clear();
  std::istringstream text(boost::trim_right_copy(contents));
  for (std::string line; std::getline(text, line);) {
    boost::trim(line);
    lines_.push_back({line, problemOf(line)});
  }
  contents_ = std::move(contents);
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

void TuningFile::add(const std::vector<std::string>& entries) {
  const LockedFile file(path_);
  catchUp(file);
  for (const std::string& entry : entries) {
    const std::string problem = problemOf(entry);
    std::erase_if(lines_, [&](const Line& line) { return line.problem == problem; });
    lines_.push_back({entry, problem});
  }
  contents_.clear();
  for (const Line& line : lines_) contents_.append(line.text).append("\n");
  file.replace(contents_);
}

}  // namespace weftlt::bench
