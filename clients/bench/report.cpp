#include "bench/report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <boost/algorithm/string/replace.hpp>
#include <cmath>
#include <cstdio>
#include <string>

namespace weftlt::bench {
namespace {

std::string csvField(const Row& value) {
  if (value.is_number_float()) return fmt::format("{:g}", value.get<double>());
  if (!value.is_string()) return value.dump();
  const auto& text = value.get_ref<const std::string&>();
  if (text.find_first_of(",\"\r\n") == std::string::npos) return text;
  return '"' + boost::replace_all_copy(text, "\"", "\"\"") + '"';
}

}  // namespace

void Report::add(const Row& row) {
  if (!json_) {
    std::vector<std::string> names;
    std::vector<std::string> fields;
    for (const auto& [name, value] : row.items()) {
      names.push_back(name);
      fields.push_back(csvField(value));
    }
    fmt::print("[{}]:{}\n    {}\n", count_++, fmt::join(names, ","), fmt::join(fields, ","));
    std::fflush(stdout);
  } else {
    rows_.push_back(row);
  }
}

void Report::finish() const {
  if (json_) printJson({{"results", rows_}});
}

double geometricMean(const std::vector<Row>& rows, const char* column) {
  double sum = 0;
  for (const Row& row : rows) sum += std::log(row[column].get<double>());
  return rows.empty() ? 1 : std::exp(sum / static_cast<double>(rows.size()));
}

void printJson(const Row& value) {
  fmt::print("{}\n", value.dump(2, ' ', false, Row::error_handler_t::replace));
}

}  // namespace weftlt::bench
