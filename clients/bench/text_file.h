// Reads a file that people or programs wrote for a terminal.
#pragma once

#include <functional>
#include <string>

namespace weftlt::bench {

/// Calls `visit(text, number)` with what a terminal would show of each line, and with each state of
/// one that is redrawn. Any bytes may occur. The path "-" is standard input.
void forEachLine(const std::string& path,
                 const std::function<void(const std::string&, std::size_t)>& visit);

std::string placeOf(const std::string& path, std::size_t line);

}  // namespace weftlt::bench
