#include <cstdio>
#include <exception>

#include "bench/models.h"
#include "bench/modes.h"
#include "bench/replay_log.h"
#include "bench/yaml_file.h"

namespace weftlt::bench {
namespace {

constexpr int kWrongResult = 1;
constexpr int kCannotRun = 2;

std::vector<Job> jobsOf(const Options& options, Remarks& remarks) {
  if (options.replay) return readReplayLog(options, remarks);
  if (options.yaml) return readYamlFile(options, remarks);
  if (options.models.empty()) return {{options}};
  std::vector<Job> jobs;
  for (const Layer& layer : layersOf(options.models, options.layers)) {
    for (const std::int64_t tokens : options.tokenCounts)
      jobs.emplace_back(Job{options}).options.spec = specOf(options.spec, layer, tokens);
  }
  return jobs;
}

bool run(const Options& options, Remarks& remarks) {
  if (options.selfTest) return runSelfTest(options);
  if (options.function == Function::pack) return runPack(openDevice(options), options);
  if (options.function == Function::permute) return runPermute(openDevice(options), options);
  if (options.function == Function::elementwise)
    return runElementwise(openDevice(options), options);
  if (options.suite) return runSuite(openDevice(options), options);
  if (options.tune) return runTuning(jobsOf(options, remarks), options, remarks);
  if (!options.models.empty()) return runModels(openDevice(options), options);
  return runMatmuls(jobsOf(options, remarks), options.json, remarks);
}

}  // namespace
}  // namespace weftlt::bench

int main(int argc, char** argv) {
  using namespace weftlt::bench;
  try {
    Remarks remarks;
    const auto options = parseOptions({argv + 1, argv + argc}, remarks.noteAt(""));
    const bool right = !options || run(*options, remarks);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      throw std::runtime_error("standard output cannot be written");
    }
    if (remarks.failures() > 0)
      tell(fmt::format("{} of the problems could not run", remarks.failures()));
    if (!right) return kWrongResult;
    return remarks.failures() > 0 ? kCannotRun : 0;
  } catch (const std::exception& error) {
    tell(error.what());
    return kCannotRun;
  }
}
