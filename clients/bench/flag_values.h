#pragma once

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <boost/program_options/variables_map.hpp>
#include <charconv>
#include <limits>

#include "bench/spellings.h"

namespace weftlt::bench {

inline constexpr std::int64_t kMostInt = std::numeric_limits<std::int32_t>::max();
inline constexpr std::int64_t kMostSize = std::int64_t{1} << 48;

/// The values of the flags, checked as they are read.
class Flags {
 public:
  explicit Flags(boost::program_options::variables_map values) : values_(std::move(values)) {}

  bool given(const std::string& name) const {
    return values_.count(name) > 0 && !values_[name].defaulted();
  }

  std::string text(const std::string& name) const { return values_[name].as<std::string>(); }
  double real(const std::string& name) const { return values_[name].as<double>(); }

  std::int64_t number(const std::string& name, std::int64_t least, std::int64_t most) const {
    const auto value = values_[name].as<std::int64_t>();
    if (value >= least && value <= most) return value;
    throw std::invalid_argument(
        fmt::format("--{} is {}; it must be from {} to {}", name, value, least, most));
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
  boost::program_options::variables_map values_;
};

/// The matmul that the flags describe.
client::GemmSpec readSpec(const Flags& flags);

}  // namespace weftlt::bench
