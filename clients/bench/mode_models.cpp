// The layers of models over a range of N, as a table.
#include <cmath>
#include <cstdio>

#include "bench/contest.h"
#include "bench/gpu.h"
#include "bench/models.h"
#include "bench/modes.h"
#include "bench/peers.h"
#include "bench/report.h"
#include "bench/roof.h"
#include "bench/spellings.h"

namespace weftlt::bench {
namespace {

using client::GemmSpec;

// A model in decode is far larger than any cache. In prefill the weight's home hardly matters.
constexpr std::int64_t kMostDecodeTokens = 16;
constexpr std::size_t kDecodeRotation = 512 << 20;
constexpr std::int64_t kVerifiedTokens = 8;

class ModelRun {
 public:
  ModelRun(const client::Device& device, const Options& options)
      : device_(device),
        options_(options),
        makePeer_(options.peer.empty() ? nullptr : findPeer(options.peer)),
        cpuRoof_(device.isCpu() ? std::optional<CpuRoof>(device.threads()) : std::nullopt) {}

  /// One row for each algo that the options ask for, the heuristic's choice first.
  std::vector<Row> measure(const Layer& layer, std::int64_t tokens) const {
    client::Gemm gemm(device_, specOf(layer, tokens));
    const bool cold = tokens <= kMostDecodeTokens || layer.experts > 0 || !device_.isCpu();
    const std::size_t rotatingBytes = options_.rotatingBytes.value_or(cold ? kDecodeRotation : 0);
    Contest contest;
    if (makePeer_ != nullptr) contest.peer = makePeer_(gemm, rotatingBytes);

    std::vector<Row> rows;
    for (const auto& algo : chooseAlgos(gemm, options_)) {
      contest.ours = ourContender(gemm, algo, rotatingBytes);
      rows.push_back(measure(layer, gemm, algo, contest, rotatingBytes > 0));
      rows.back()["rank"] = rows.size() - 1;
    }
    return rows;
  }

 private:
  /// Gives the contest the roof that binds it, and returns that roof's name.
  const char* chooseRoof(const GemmSpec& spec, bool cold, Contest& contest) const {
    if (!cpuRoof_) {
#ifdef WEFTLT_HAVE_CUDA
      contest.roofSeconds = [seconds = spec.bytes() / nominalBandwidth(device_)] {
        return seconds;
      };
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

  Row measure(const Layer& layer, client::Gemm& gemm, const weftLtMatmulHeuristicResult_t& algo,
              Contest contest, bool cold) const {
    const GemmSpec& spec = gemm.spec();
    const char* roof = chooseRoof(spec, cold, contest);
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
    if (contest.peer) {
      row["peer_kernel"] = contest.peer->name;
      row["peer_us"] = outcome.peerSeconds * 1e6;
      row["speedup"] = outcome.speedup;
    }
    if (options_.verify) {
      gemm.run(&algo.algo, device_.allocate(algo.workspaceSize));
      const reference::Verdict verdict = gemm.judge(kVerifiedTokens);
      row["norm_error"] = verdict.normError;
      row["verified"] = verdict.passed();
      if (!verdict.passed()) fmt::print(stderr, "weftlt-bench: {}\n", verdict.firstWrong);
    }
    return row;
  }

  GemmSpec specOf(const Layer& layer, std::int64_t tokens) const {
    GemmSpec spec = options_.spec;
    spec.m = layer.m;
    spec.k = layer.k;
    spec.n = tokens;
    spec.transA = true;
    spec.a.swizzle = true;
    if (layer.experts > 0) {
      spec.batches = layer.experts;
      spec.n = tokens * layer.active;
      spec.groupMode = WEFTLT_GROUP_MODE_COUNTS;
      spec.groupCounts = routeAtRandom(tokens, layer.experts, layer.active);
    }
    if (spec.gated() && !layer.gated) spec.activation = reference::Activation::none;
    return spec;
  }

  const client::Device& device_;
  const Options& options_;
  PeerMaker makePeer_;
  std::optional<CpuRoof> cpuRoof_;
};

void printHeading(const client::Device& device, const Options& options) {
  fmt::print("{} weights, {} tokens, {}, median of {} rounds\n", spell(kTypes, options.spec.a.type),
             spell(kTypes, options.spec.b.type),
             device.isCpu() ? fmt::format("{} threads", device.threads())
                            : fmt::format("CUDA device {}", device.index()),
             options.rounds);
  fmt::print("{:16} {:7} {:>6} {:>6} {:>5}  {:20} {:>10} {:>9} {:>6} {:>9}", "model", "layer", "M",
             "K", "N", "kernel", "us", "GFLOP/s", "GB/s", "of roof");
  if (options.verify) fmt::print(" {:>14}", "error");
  if (!options.peer.empty()) fmt::print(" {:>7}  over {}", "speedup", options.peer);
  fmt::print("\n");
}

void printLine(const Row& row) {
  const auto text = [&](const char* name) { return row[name].get<std::string>(); };
  const auto number = [&](const char* name) { return row[name].get<double>(); };
  fmt::print("{:16} {:7} {:6.0f} {:6.0f} {:5.0f}  {:20} {:10.1f} {:9.1f} {:6.1f} {:3.0f}% {:4}",
             text("model"), text("layer"), number("m"), number("k"), number("n"), text("kernel"),
             number("us"), number("gflops"), number("gb_per_s"), 100 * number("of_roof"),
             text("roof"));
  if (row.contains("verified")) {
    fmt::print(" {:8.1e} {:5}", number("norm_error"), row["verified"] ? "ok" : "WRONG");
  }
  if (row.contains("speedup")) fmt::print(" {:6.2f}x  {}", number("speedup"), text("peer_kernel"));
  fmt::print("\n");
  std::fflush(stdout);
}

/// Of the heuristic's choices.
double geometricMeanSpeedup(const std::vector<Row>& rows) {
  double sum = 0;
  int count = 0;
  for (const Row& row : rows) {
    if (row["rank"] != 0) continue;
    sum += std::log(row["speedup"].get<double>());
    ++count;
  }
  return std::exp(sum / count);
}

}  // namespace

bool runModels(const client::Device& device, const Options& options) {
  std::vector<Layer> layers;
  for (const std::string& model : options.models) {
    std::ranges::copy(layersOf(model, options.layers), std::back_inserter(layers));
  }
  const ModelRun run(device, options);

  std::vector<Row> rows;
  for (const Layer& layer : layers) {
    for (const std::int64_t tokens : options.tokenCounts) {
      for (const Row& row : run.measure(layer, tokens)) {
        if (!options.json && rows.empty()) printHeading(device, options);
        if (!options.json) printLine(row);
        rows.push_back(row);
      }
    }
  }

  if (options.json) {
    Row summary{{"a_type", spell(kTypes, options.spec.a.type)},
                {"b_type", spell(kTypes, options.spec.b.type)},
                {"backend", device.isCpu() ? "cpu" : "cuda"},
                {"threads", device.threads()},
                {"results", rows}};
    if (!options.peer.empty()) {
      summary["peer"] = options.peer;
      summary["geometric_mean_speedup"] = geometricMeanSpeedup(rows);
    }
    printJson(summary);
  } else if (!options.peer.empty()) {
    fmt::print("geometric mean: {:.2f}x {}\n", geometricMeanSpeedup(rows), options.peer);
  }
  return std::ranges::all_of(rows, [](const Row& row) { return row.value("verified", true); });
}

}  // namespace weftlt::bench
