#include <cstdio>
#include <exception>

#include "bench/modes.h"

namespace weftlt::bench {
namespace {

constexpr int kWrongResult = 1;
constexpr int kCannotRun = 2;

bool run(const Options& options) {
  const client::Device device(options.backend, options.device);
  if (options.threads) client::check(weftLtSetThreadCount(device, *options.threads));
  if (options.function == Function::pack) return runPack(device, options);
  if (options.function == Function::permute) return runPermute(device, options);
  if (options.function == Function::elementwise) return runElementwise(device, options);
  return options.models.empty() ? runMatmul(device, options) : runModels(device, options);
}

}  // namespace
}  // namespace weftlt::bench

int main(int argc, char** argv) {
  using namespace weftlt::bench;
  try {
    const auto options = parseOptions(argc, argv);
    const bool right = !options || run(*options);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      throw std::runtime_error("standard output cannot be written");
    }
    return right ? 0 : kWrongResult;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "weftlt-bench: %s\n", error.what());
    return kCannotRun;
  }
}
