// Reads a file that people may have edited, line by line.
#pragma once

#include <cerrno>
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>

namespace weftlt {

inline constexpr std::size_t kMostLineBytes = 1 << 20;

inline std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) + 1 - first);
}

/// Calls `visit(line, number)` on each line, less its byte-order mark and the space around it.
/// Every failure, `visit`'s too, becomes an invalid_argument that names the file and the line.
template <class Visitor>
void forEachLine(const std::string& path, const Visitor& visit) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "re"),
                                                             std::fclose);
  const auto unreadable = [&](int error) {
    return std::invalid_argument(path +
                                 " cannot be read: " + std::generic_category().message(error));
  };
  if (file == nullptr) throw unreadable(errno);

  std::string line;
  for (std::size_t number = 1; std::feof(file.get()) == 0; ++number) {
    const auto wrong = [&](const std::string& cause) {
      return std::invalid_argument(path + ", line " + std::to_string(number) + ": " + cause);
    };
    line.clear();
    for (int byte = getc_unlocked(file.get()); byte != EOF && byte != '\n';
         byte = getc_unlocked(file.get())) {
      if (byte == 0) throw wrong("it has a zero byte, so it is not UTF-8 text");
      if (line.size() == kMostLineBytes) throw wrong("it is longer than the limit of 1 MiB");
      line += static_cast<char>(byte);
    }
    if (std::ferror(file.get()) != 0) throw unreadable(errno);
    if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
    try {
      visit(trimmed(line), number);
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const std::exception& error) {
      throw wrong(error.what());
    }
  }
}

}  // namespace weftlt
