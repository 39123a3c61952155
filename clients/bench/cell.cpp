#include "bench/cell.h"

#include <fmt/format.h>

#include "bench/gpu.h"

namespace weftlt::bench {

using client::GemmSpec;

std::size_t rotationFor(const client::Gemm& gemm, const Options& options) {
  // A model in decode is far larger than any cache. In prefill the weight's home hardly matters.
  constexpr std::int64_t kMostDecodeTokens = 16;
  const bool cold =
      gemm.spec().n <= kMostDecodeTokens || gemm.spec().grouped() || !gemm.device().isCpu();
  return options.rotatingBytes.value_or(cold ? 512 << 20 : 0);
}

reference::Verdict verify(client::Gemm& gemm, const weftLtMatmulHeuristicResult_t& algo) {
  // The oracle would keep a GPU waiting for minutes on all the rows.
  reference::Sample sample{.columns = 8};
  if (!gemm.device().isCpu()) sample.rows = 509;
  gemm.run(&algo.algo, gemm.device().allocate(algo.workspaceSize));
  reference::Verdict verdict = gemm.judge(sample);
  if (!verdict.passed()) fmt::print(stderr, "weftlt-bench: {}\n", verdict.firstWrong);
  return verdict;
}

CellTimer::CellTimer(const client::Device& device, const Options& options)
    : device_(device),
      options_(options),
      cpuRoof_(device.isCpu() ? std::optional<CpuRoof>(device.threads()) : std::nullopt) {}

const char* CellTimer::chooseRoof(const GemmSpec& spec, bool cold, Contest& contest) const {
  if (!cpuRoof_) {
#ifdef WEFTLT_HAVE_CUDA
    const double memory = spec.bytes() / nominalBandwidth(device_);
    const double compute = spec.flops() / nominalFlops(device_, spec);
    contest.roofSeconds = [=] { return std::max(memory, compute); };
    if (compute > memory) return "mma";
#endif
    return "dram";
  }
  const CpuRoof& roof = *cpuRoof_;
  const auto memorySeconds = [&] { return spec.bytes() / roof.readBandwidth(); };
  const auto computeSeconds = [&] {
    const double lanesLost = spec.a.type == WEFTLT_R_64F ? 2 : 1;
    return lanesLost * spec.flops() / roof.peakFlops(contest.ours.name);
  };
  const bool memoryBound = cold && memorySeconds() > computeSeconds();
  contest.roofSeconds = [=] { return memoryBound ? memorySeconds() : computeSeconds(); };
  return memoryBound ? "read" : "fma";
}

Row CellTimer::measure(const Layer& layer, client::Gemm& gemm,
                       const weftLtMatmulHeuristicResult_t& algo, Contest contest,
                       const std::vector<std::string>& peers) const {
  const GemmSpec& spec = gemm.spec();
  const char* roof = chooseRoof(spec, rotationFor(gemm, options_) > 0, contest);
  const Outcome outcome = hold(device_, contest, options_.rounds);

  Row row{{"model", layer.model},
          {"layer", layer.name},
          {"m", spec.m},
          {"k", spec.k},
          {"n", spec.n / std::max(layer.active, 1)},
          {"kernel", contest.ours.name},
          {"us", outcome.seconds * 1e6},
          {"gflops", spec.flops() / outcome.seconds / 1e9},
          {"gb_per_s", spec.bytes() / outcome.seconds / 1e9},
          {"roof", roof},
          {"of_roof", outcome.ofRoof}};
  if (!peers.empty()) {
    const std::size_t fastest = outcome.fastestRival();
    row["peer"] = peers[fastest];
    row["peer_kernel"] = contest.rivals[fastest].name;
    row["peer_us"] = outcome.rivals[fastest].seconds * 1e6;
    row["speedup"] = outcome.rivals[fastest].speedup;
    for (std::size_t i = 0; i < peers.size(); ++i)
      row["speedups"][peers[i]] = outcome.rivals[i].speedup;
  }
  if (!device_.isCpu()) {
    const int calls = callsToTime(device_, contest.ours);
    row["eager_us"] = timeByTheClock(device_, contest.ours, calls) * 1e6;
    if (!peers.empty())
      row["peer_eager_us"] =
          timeByTheClock(device_, contest.rivals[outcome.fastestRival()], calls) * 1e6;
  }
  if (options_.verify) {
    const reference::Verdict verdict = verify(gemm, algo);
    row["norm_error"] = verdict.normError;
    row["verified"] = verdict.passed();
  }
  return row;
}

}  // namespace weftlt::bench
