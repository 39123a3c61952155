// Results as rows of named values, printed as hipblaslt-bench's CSV or as JSON.
#pragma once

#include <nlohmann/json.hpp>
#include <vector>

namespace weftlt::bench {

using Row = nlohmann::ordered_json;

class Report {
 public:
  explicit Report(bool json) : json_(json) {}

  /// CSV is printed at once, and JSON by finish().
  void add(const Row& row);
  void finish() const;

 private:
  bool json_;
  std::size_t count_ = 0;
  std::vector<Row> rows_;
};

void printJson(const Row& value);

/// 1 if there are no rows.
double geometricMean(const std::vector<Row>& rows, const char* column);

}  // namespace weftlt::bench
