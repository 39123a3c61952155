// Times weftLt, a peer and the machine's roof by turns, so that all see the same machine.
#pragma once

#include <functional>
#include <optional>

#include "bench/options.h"
#include "bench/report.h"
#include "bench/timing.h"
#include "common/gemm.h"

namespace weftlt::bench {

/// The algos that the options ask for.
std::vector<weftLtMatmulHeuristicResult_t> chooseAlgos(const client::Gemm& gemm,
                                                       const Options& options);

/// `gemm` must outlive the result.
Contender ourContender(const client::Gemm& gemm, const weftLtMatmulHeuristicResult_t& algo,
                       std::size_t rotatingBytes);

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
  std::optional<Contender> peer;
  /// Measures the least time that the hardware allows. May be empty.
  std::function<double()> roofSeconds;
};

/// Medians over the rounds. Each ratio is taken within a round.
struct Outcome {
  double seconds = 0;
  double peerSeconds = 0;
  double speedup = 0;
  double ofRoof = 0;
};

Outcome hold(const client::Device& device, const Contest& contest, int rounds);

/// The columns for a call that reads and writes `bytes` in all, beside a copy that moves as many.
Row timeBesideCopy(const client::Device& device, std::size_t bytes, int rounds,
                   const std::function<void()>& call);

}  // namespace weftlt::bench
