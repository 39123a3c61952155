// Reads a file that people may have edited, line by line.
#pragma once

#include <cerrno>
#include <fstream>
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
  std::ifstream file(path);
  const auto unreadable = [&](int error) {
    return std::invalid_argument(path +
                                 " cannot be read: " + std::generic_category().message(error));
  };
  if (!file) throw unreadable(errno);

  std::string buffer(kMostLineBytes + 1, '\0');
  for (std::size_t number = 1; !file.eof(); ++number) {
    const auto wrong = [&](const std::string& cause) {
      return std::invalid_argument(path + ", line " + std::to_string(number) + ": " + cause);
    };
    file.getline(buffer.data(), std::ssize(buffer));
    if (file.bad()) throw unreadable(errno);
    std::string_view line(buffer.data(), file.gcount() - (file.good() ? 1 : 0));
    if (line.find('\0') != std::string_view::npos)
      throw wrong("it has a zero byte, so it is not UTF-8 text");
    if (file.fail() && !file.eof()) throw wrong("it is longer than the limit of 1 MiB");
    if (line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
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
