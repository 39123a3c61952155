// Runs the programs that lie beside the test.
#pragma once

#include <fmt/format.h>
#include <sys/wait.h>

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "tests/support.h"

namespace weftlt::test {

using nlohmann::json;

struct Result {
  int exitCode;
  std::string out;
  std::string errors;
};

inline Result run(const std::string& program, const std::string& arguments) {
  const TemporaryFile out;
  const TemporaryFile errors;
  const auto path = std::filesystem::read_symlink("/proc/self/exe").replace_filename(program);
  // NOLINTNEXTLINE(bugprone-command-processor): the tests type what a user would
  const int status = std::system(
      fmt::format("'{}' {} >'{}' 2>'{}'", path.string(), arguments, out.path(), errors.path())
          .c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, out.read(), errors.read()};
}

inline Result bench(const std::string& arguments) {
  return run("weftlt-bench", "--backend cpu " + arguments);
}

inline json benchJson(const std::string& arguments) {
  const Result result = bench(arguments + " --json");
  EXPECT_EQ(result.exitCode, 0) << arguments << ": " << result.errors;
  return json::parse(result.out);
}

}  // namespace weftlt::test
