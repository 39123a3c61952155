#include "bench/text_file.h"

#include <algorithm>
#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <fstream>
#include <system_error>
#include <vector>

#include "common/require.h"

namespace weftlt::bench {
namespace {

constexpr std::size_t kMostLineBytes = 1 << 20;

/// The line without zero bytes, a byte-order mark and colour codes, which also makes ASCII of
/// UTF-16. A no-break space, as text from a web page has, becomes a space.
std::string visibleText(std::string_view line) {
  std::string text;
  for (const std::string_view mark : {"\xEF\xBB\xBF", "\xFF\xFE", "\xFE\xFF"}) {
    if (line.starts_with(mark)) line.remove_prefix(mark.size());
  }
  for (std::size_t at = 0; at < line.size(); ++at) {
    const std::string_view rest = line.substr(at);
    if (rest.starts_with("\x1B[") || rest.starts_with("\x1B(")) {
      at = std::min(line.find_first_not_of("0123456789:;<=>?", at + 2), line.size());
    } else if (rest.starts_with("\xC2\xA0")) {
      text += ' ';
      ++at;
    } else if (rest[0] != '\0') {
      text += rest[0];
    }
  }
  return text;
}

}  // namespace

void forEachLine(const std::string& path,
                 const std::function<void(const std::string&, std::size_t)>& visit) {
  std::ifstream file(path == "-" ? "/dev/stdin" : path);
  const auto requireReadable = [&](bool readable) {
    if (!readable)
      throw std::system_error(errno, std::generic_category(), path + " cannot be read");
  };
  requireReadable(file.is_open());
  std::string buffer(kMostLineBytes + 1, '\0');
  for (std::size_t number = 1; !file.eof(); ++number) {
    file.getline(buffer.data(), std::ssize(buffer));
    requireReadable(!file.bad());
    client::require(!file.fail() || file.eof(), "{}, line {}: it is longer than the limit of 1 MiB",
                    path, number);
    std::string line =
        visibleText(std::string_view(buffer.data(), file.gcount() - (file.good() ? 1 : 0)));
    line.erase(line.find_last_not_of('\r') + 1);
    std::vector<std::string> states;
    boost::split(states, line, boost::is_any_of("\r"));
    for (const std::string& text : states) visit(text, number);
  }
}

std::string placeOf(const std::string& path, std::size_t line) {
  return fmt::format("{}, line {}", path, line);
}

}  // namespace weftlt::bench
