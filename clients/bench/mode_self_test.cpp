// Runs every kernel that a machine offers against the oracle, and prints a report to send us.
#include <fmt/format.h>

#include <cstdio>
#include <map>

#include "bench/gpu.h"
#include "bench/modes.h"
#include "common/trials.h"

namespace weftlt::bench {
namespace {

struct Offer {
  const char* trial;
  client::Gemm* gemm;
  weftLtMatmulHeuristicResult_t algo;
};

/// Prints the kernel's name first, so that the report of a crash or a hang ends with it.
bool testKernel(const std::string& kernel, const std::vector<Offer>& offers) {
  fmt::print("  {:22}", kernel);
  std::fflush(stdout);
  bool right = true;
  for (const auto& [trial, gemm, algo] : offers) {
    try {
      gemm->run(&algo.algo, gemm->device().allocate(algo.workspaceSize));
    } catch (const std::exception& error) {
      fmt::print("FAILED on {}: {}\n", trial, error.what());
      return false;
    }
    const reference::Verdict verdict = gemm->judge();
    if (verdict.passed()) continue;
    fmt::print("WRONG on {}, in {} of {} values: {}\n{:24}", trial, verdict.wrong, verdict.checked,
               verdict.firstWrong, "");
    right = false;
  }
  fmt::print("{} {} trials\n", right ? "ok in" : "of", offers.size());
  return right;
}

bool testDevice(const client::Device& device, const Options& options) {
  const std::vector<client::Trial> trials = client::trials();
  std::vector<client::Gemm> gemms;
  gemms.reserve(trials.size());
  std::map<std::string, std::vector<Offer>> kernels;
  for (const auto& [name, spec] : trials) {
    client::Gemm& gemm = gemms.emplace_back(device, spec);
    for (const auto& algo : gemm.algos(options.workspaceBytes))
      kernels[weftLtMatmulAlgoGetName(&algo.algo)].push_back({name, &gemm, algo});
  }

  const std::string entry = gemms[0].tuningEntry(gemms[0].algos()[0].algo);
  fmt::print("{}: {}\n", device.isCpu() ? "CPU" : "GPU", entry.substr(0, entry.find(' ')));
#ifdef WEFTLT_HAVE_CUDA
  if (!device.isCpu()) fmt::print("{}\n", describeGpu(device));
#endif
  bool right = true;
  for (const auto& [kernel, offers] : kernels) right &= testKernel(kernel, offers);
  return right;
}

}  // namespace

bool runSelfTest(const Options& options) {
  const std::size_t version = weftLtGetVersion();
  fmt::print("weftLt {}.{}.{}, self-test\n", version / 10000, version / 100 % 100, version % 100);
  const client::Device device = openDevice(options);
  bool right = testDevice(device, options);
  if (options.backend == client::Backend::automatic && !device.isCpu())
    right &= testDevice(client::Device(client::Backend::cpu), options);
  fmt::print("{}\n", right ? "Every kernel is right."
                           : "Some kernels are NOT right. Please send us this report.");
  return right;
}

}  // namespace weftlt::bench
