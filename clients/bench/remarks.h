// What the bench says on standard error of the flags and lines that it does not run as they stand.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <string_view>

namespace weftlt::bench {

/// Prints one line, with control characters escaped.
void tell(std::string_view message);

using Note = std::function<void(const std::string&)>;

/// A place is a file and a line, or empty for the command line.
class Remarks {
 public:
  explicit Remarks(void (*print)(std::string_view) = tell) : print_(print) {}

  /// A log repeats itself, so each note is printed only at the first place that has it.
  Note noteAt(const std::string& place);

  /// For a problem that cannot run, while the others go on.
  void fail(const std::string& place, const std::string& cause);
  std::size_t failures() const { return failures_; }

 private:
  void (*print_)(std::string_view);
  std::set<std::string> told_;
  std::size_t failures_ = 0;
};

}  // namespace weftlt::bench
