// Finds the fastest kernel for each matmul, and writes a tuning file.
#include <cmath>
#include <cstdio>
#include <functional>
#include <set>

#include "bench/cell.h"
#include "bench/modes.h"
#include "bench/spellings.h"
#include "bench/tuning_file.h"

namespace weftlt::bench {
namespace {

using client::Gemm;
using Algo = weftLtMatmulHeuristicResult_t;

/// Less than this over the heuristic's choice is noise.
constexpr double kLeastGain = 1.02;

/// The heuristic's first choice, and the others that come near it in one short trial. A portable
/// kernel can take a hundred times as long, so the search ends at a run of losers.
std::vector<Algo> shortlist(const Gemm& gemm, const OurContenders& ours, const Options& options) {
  constexpr int kMostLosersInARow = 3;
  std::vector<Algo> algos;
  double fastest = HUGE_VAL;
  int losers = 0;
  for (const Algo& algo : gemm.algos(options.workspaceBytes)) {
    const Contender contender = ours.with(algo);
    const double seconds =
        timeCalls(gemm.device(), contender, 0, callsToTime(gemm.device(), contender));
    fastest = std::min(fastest, seconds);
    losers = seconds < kHopeless * fastest ? 0 : losers + 1;
    if (losers == 0) algos.push_back(algo);
    if (losers == kMostLosersInARow) break;
  }
  return algos;
}

class Tuner {
 public:
  explicit Tuner(const Options& options) : file_(options.tune.value_or("")), json_(options.json) {}

  bool tune(const client::Device& device, const Options& options) {
    bool right = true;
    for (const client::GemmSpec& spec : callsOf(options)) right &= tuneCall(device, spec, options);
    return right;
  }

  void finish(bool allRan) {
    if (rows_.empty() && allRan) file_.add({});  // so that there is a file to name
    const double gain = geometricMean(rows_, "gain");
    if (json_) return printJson({{"results", rows_}, {"geometric_mean_gain", gain}});
    fmt::print(
        "{} problems tuned; the fastest kernels are {:.3f}x the heuristic's in the geometric "
        "mean\n",
        rows_.size(), gain);
  }

 private:
  bool tuneCall(const client::Device& device, const client::GemmSpec& spec,
                const Options& options) {
    if (spec.batchInvariant || spec.flops() == 0) return true;
    const client::GemmProblem problem(device, spec);
    if (!tuned_.insert(TuningFile::problemOf(problem.tuningEntry(problem.algos()[0].algo))).second)
      return true;

    Gemm gemm(device, spec);
    const OurContenders ours(gemm, rotationFor(gemm, options));
    const std::vector<Algo> algos = shortlist(gemm, ours, options);
    Contest contest{ours.with(algos[0])};
    for (const Algo& algo : std::span(algos).subspan(1)) contest.rivals.push_back(ours.with(algo));
    const Outcome outcome = hold(device, contest, options.rounds);
    const double gain =
        algos.size() > 1 ? std::max(1 / outcome.rivals[outcome.fastestRival()].speedup, 1.0) : 1;
    const Algo& winner = algos[gain >= kLeastGain ? outcome.fastestRival() + 1 : 0];

    if (!verify(gemm, winner).passed()) return false;
    file_.add({gemm.tuningEntry(winner.algo)});
    report({{"m", gemm.spec().m},
            {"n", gemm.spec().n},
            {"k", gemm.spec().k},
            {"a_type", spell(types(), gemm.spec().a.type)},
            {"heuristic", contest.ours.name},
            {"us", outcome.seconds * 1e6},
            {"kernel", weftLtMatmulAlgoGetName(&winner.algo)},
            {"gain", gain}});
    return true;
  }

  void report(const Row& row) {
    rows_.push_back(row);
    if (json_) return;
    fmt::print("{:6} {:>6} x {:>5} x {:>6}  {:20} {:10.1f} us  ->  {:20} {:.2f}x\n",
               row["a_type"].get<std::string>(), row["m"].dump(), row["n"].dump(), row["k"].dump(),
               row["heuristic"].get<std::string>(), row["us"].get<double>(),
               row["kernel"].get<std::string>(), row["gain"].get<double>());
    std::fflush(stdout);
  }

  TuningFile file_;
  bool json_;
  std::set<std::string> tuned_;
  std::vector<Row> rows_;
};

}  // namespace

bool runTuning(const std::vector<Job>& jobs, const Options& options, Remarks& remarks) {
  Tuner tuner(options);
  const bool right = runEach(jobs, remarks, std::bind_front(&Tuner::tune, &tuner));
  tuner.finish(remarks.failures() == 0);
  return right;
}

}  // namespace weftlt::bench
