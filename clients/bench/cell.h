// Times one layer at one N, as --model, --suite and --tune do.
#pragma once

#include <optional>

#include "bench/contest.h"
#include "bench/models.h"
#include "bench/roof.h"

namespace weftlt::bench {

/// The options' own, or else enough to keep a decoding model's weights in DRAM.
std::size_t rotationFor(const client::Gemm& gemm, const Options& options);

/// Checks every row of a few tokens, and prints what is wrong.
reference::Verdict verify(client::Gemm& gemm, const weftLtMatmulHeuristicResult_t& algo);

class CellTimer {
 public:
  CellTimer(const client::Device& device, const Options& options);

  /// The row names the fastest rival, and has the speedup over each under its name in `peers`.
  Row measure(const Layer& layer, client::Gemm& gemm, const weftLtMatmulHeuristicResult_t& algo,
              Contest contest, const std::vector<std::string>& peers) const;

  /// The CPU's.
  const std::optional<CpuRoof>& roof() const { return cpuRoof_; }

 private:
  /// Gives the contest the roof that binds it, and returns that roof's name.
  const char* chooseRoof(const client::GemmSpec& spec, bool cold, Contest& contest) const;

  const client::Device& device_;
  const Options& options_;
  std::optional<CpuRoof> cpuRoof_;
};

}  // namespace weftlt::bench
