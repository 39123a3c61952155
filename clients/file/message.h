// Error messages that quote a file's own text, and stay one short line whatever it holds.
#pragma once

#include <cstdint>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>
#include <weftlt/weftlt.hpp>

namespace weftlt::file {

/// Valid UTF-8 with no control characters. The middle of a longer text is left out.
std::string printable(std::string_view text, std::size_t mostBytes = 300);

inline std::string quote(std::string_view name) { return '"' + printable(name) + '"'; }

/// A name in a message, which is quoted only if the message is needed.
struct Quoted {
  std::string_view name;
};

void print(std::ostream& stream, Quoted quoted);
void print(std::ostream& stream, const std::vector<std::uint64_t>& shape);
void print(std::ostream& stream, const auto& piece) { stream << piece; }

std::string text(const auto&... pieces) {
  std::ostringstream stream;
  (print(stream, pieces), ...);
  return stream.str();
}

[[noreturn]] void refuseWith(std::string_view message);

[[noreturn]] void refuse(const auto&... pieces) { refuseWith(text(pieces...)); }

void require(bool condition, const auto&... pieces) {
  if (!condition) refuse(pieces...);
}

/// Calls `function`, and puts `subject` before the message of anything that it throws.
auto about(const std::string& subject, const auto& function) {
  try {
    return function();
  } catch (const std::exception& error) {
    refuse(subject, ": ", error.what());
  }
}

auto aboutTensor(std::string_view name, const auto& function) {
  try {
    return function();
  } catch (const std::exception& error) {
    refuse("tensor ", Quoted{name}, ": ", error.what());
  }
}

}  // namespace weftlt::file
