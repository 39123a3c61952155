#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <exception>
#include <stdexcept>
#include <string>

namespace weftlt::client {

template <class... Arguments>
void require(bool condition, fmt::format_string<const Arguments&...> format,
             const Arguments&... arguments) {
  if (!condition) throw std::runtime_error(fmt::format(format, arguments...));
}

/// Calls `function`, and puts `subject` before the message of anything that it throws.
template <class Function>
auto about(const std::string& subject, const Function& function) {
  try {
    return function();
  } catch (const std::exception& error) {
    throw std::runtime_error(subject + ": " + error.what());
  }
}

}  // namespace weftlt::client
