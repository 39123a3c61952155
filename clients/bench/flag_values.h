#pragma once

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <boost/lexical_cast/try_lexical_convert.hpp>
#include <charconv>
#include <limits>

#include "bench/flags.h"
#include "bench/options.h"
#include "bench/spellings.h"

namespace weftlt::bench {

inline constexpr std::int64_t kMostInt = std::numeric_limits<std::int32_t>::max();
inline constexpr std::int64_t kMostSize = std::int64_t{1} << 48;

/// The values of the flags, checked as they are read.
class Flags {
 public:
  Flags(FlagList given, Note note) : given_(std::move(given)), note_(std::move(note)) {}

  const FlagList& all() const { return given_; }
  void note(const std::string& text) const { note_(text); }
  const Note& notes() const { return note_; }

  bool given(std::string_view name) const { return findFlag(given_, name) != nullptr; }

  std::string text(const std::string& name) const {
    const Flag* flag = findFlag(given_, name);
    return flag != nullptr ? flag->value : traitsOf(name)->fallback;
  }

  double real(const std::string& name) const { return converted<double>(name, "a number"); }

  double real(const std::string& name, double least, double most) const {
    return within(name, real(name), least, most);
  }

  std::int64_t number(const std::string& name, std::int64_t least, std::int64_t most) const {
    return within(name, converted<std::int64_t>(name, "a whole number"), least, most);
  }

  int integer(const std::string& name, int least) const {
    return static_cast<int>(number(name, least, kMostInt));
  }

  template <class Spellings>
  auto choice(const std::string& name, const Spellings& spellings) const {
    return parse(spellings, name, text(name));
  }

  template <class Spellings, class T>
  T choice(const std::string& name, const Spellings& spellings, T fallback) const {
    return given(name) ? choice(name, spellings) : fallback;
  }

  std::vector<std::string> list(const std::string& name, const std::string& fallback) const {
    std::vector<std::string> items;
    const std::string joined = given(name) ? text(name) : fallback;
    boost::split(items, joined, boost::is_any_of(","));
    for (std::string& item : items) boost::trim(item);
    return items;
  }

  std::vector<std::int64_t> numbers(const std::string& name, const std::string& fallback,
                                    int least) const {
    std::vector<std::int64_t> numbers;
    for (const std::string& item : list(name, fallback)) {
      int number = 0;
      const auto [end, error] = std::from_chars(item.data(), item.data() + item.size(), number);
      if (error != std::errc{} || end != item.data() + item.size() || number < least) {
        throw std::invalid_argument(fmt::format(
            "--{} has \"{}\"; it must list whole numbers from {} up", name, item, least));
      }
      numbers.push_back(number);
    }
    return numbers;
  }

 private:
  template <class T>
  T converted(const std::string& name, const char* kind) const {
    T value{};
    if (boost::conversion::try_lexical_convert(text(name), value)) return value;
    throw std::invalid_argument(
        fmt::format("--{} is \"{}\"; it must be {}", name, text(name), kind));
  }

  template <class T>
  static T within(const std::string& name, T value, T least, T most) {
    if (value >= least && value <= most) return value;
    throw std::invalid_argument(
        fmt::format("--{} is {}; it must be from {} to {}", name, value, least, most));
  }

  FlagList given_;
  Note note_;
};

/// Sets the spec and the group.
void readProblem(const Flags& flags, Options& options);

}  // namespace weftlt::bench
