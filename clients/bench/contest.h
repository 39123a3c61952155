// Times weftLt, a peer and the machine's roof by turns, so that all see the same machine.
#pragma once

#include <functional>
#include <vector>

#include "bench/options.h"
#include "bench/report.h"
#include "bench/timing.h"
#include "common/gemm.h"

namespace weftlt::bench {

/// The algos that the options ask for.
std::vector<weftLtMatmulHeuristicResult_t> chooseAlgos(const client::GemmProblem& gemm,
                                                       const Options& options);

/// Makes contenders of weftLt's kernels, which share one rotation of the weight.
class OurContenders {
 public:
  /// `gemm` must outlive this and what it makes.
  OurContenders(const client::Gemm& gemm, std::size_t rotatingBytes);

  Contender with(const weftLtMatmulHeuristicResult_t& algo) const;

 private:
  const client::Gemm& gemm_;
  std::function<client::GemmPointers()> nextPointers_;
};

/// A grouped matmul's values, passed round the experts so that each call finds its own cold.
class Routing {
 public:
  explicit Routing(const client::Gemm& gemm);

  /// The first is the spec's own. Null if there are no groups.
  const std::int32_t* next();

 private:
  static constexpr std::size_t kTurns = 32;

  client::Buffer values_;
  std::size_t experts_;
  std::size_t turn_ = 0;
};

struct Contest {
  Contender ours;
  /// One that is far behind another in the first round is left out of the rest.
  std::vector<Contender> rivals = {};
  /// Measures the least time that the hardware allows. May be empty.
  std::function<double()> roofSeconds = {};
};

/// Medians over the rounds. Each ratio is taken within a round.
struct Outcome {
  struct Rival {
    double seconds = 0;
    double speedup = 0;  // ours, over it
  };

  double seconds = 0;
  double ofRoof = 0;
  std::vector<Rival> rivals = {};

  /// There must be one.
  std::size_t fastestRival() const;
};

Outcome hold(const client::Device& device, const Contest& contest, int rounds);

/// The columns for a call that reads and writes `bytes` in all, beside a copy that moves as many.
Row timeBesideCopy(const client::Device& device, std::size_t bytes, int rounds,
                   const std::function<void()>& call);

}  // namespace weftlt::bench
