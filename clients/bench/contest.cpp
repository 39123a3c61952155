#include "bench/contest.h"

#include <algorithm>

#include "bench/gpu.h"
#include "bench/roof.h"

namespace weftlt::bench {

std::vector<weftLtMatmulHeuristicResult_t> chooseAlgos(const client::Gemm& gemm,
                                                       const Options& options) {
  if (options.algoId) return {gemm.algoById(*options.algoId)};
  auto algos = gemm.algos(options.workspaceBytes);
  algos.resize(std::min(algos.size(), options.algoCount));
  return algos;
}

Contender ourContender(const client::Gemm& gemm, const weftLtMatmulHeuristicResult_t& algo,
                       std::size_t rotatingBytes) {
  const client::Device& device = gemm.device();
  const client::Matrix& weight = gemm.weight();
  Rotation weights(device, weight.buffer, Rotation::copiesFor(rotatingBytes, weight.buffer.size()));
  const bool weightIsA = &weight == &gemm.packedA;
  Rotation tokens(device, (weightIsA ? gemm.packedB : gemm.packedA).buffer, 1);
  Rotation output(device, gemm.d.buffer, 1);
  const client::Buffer workspace = device.allocateResident(algo.workspaceSize);

  return {weftLtMatmulAlgoGetName(&algo.algo), [=, &gemm]() mutable {
            std::byte* d = output.next();
            client::GemmPointers pointers{weights.next(), tokens.next(),
                                          gemm.spec().cIsD ? d : gemm.c.data, d};
            if (!weightIsA) std::swap(pointers.a, pointers.b);
            client::check(gemm.launch(pointers, &algo.algo, workspace, gemm.device().stream()));
          }};
}

Outcome hold(const client::Device& device, const Contest& contest, int rounds) {
  const int ourCalls = callsToTime(device, contest.ours);
  const int peerCalls = contest.peer ? callsToTime(device, *contest.peer) : 0;
  std::vector<double> ours, theirs, speedups, fractions;
  for (int round = 0; round < rounds; ++round) {
    ours.push_back(timeTurn(device, contest.ours, ourCalls));
    fractions.push_back(contest.roofSeconds ? contest.roofSeconds() / ours.back() : 0);
    theirs.push_back(contest.peer ? timeTurn(device, *contest.peer, peerCalls) : 0);
    speedups.push_back(theirs.back() / ours.back());
  }
  return {median(ours), median(theirs), median(speedups), median(fractions)};
}

Row timeBesideCopy(const client::Device& device, std::size_t bytes, int rounds,
                   const std::function<void()>& call) {
  const client::Matrix original(device, {WEFTLT_R_8U, static_cast<std::int64_t>(bytes / 2 + 1), 1});
  const client::Buffer from = device.isCpu() ? original.buffer : device.replicate(original.buffer);
  const client::Buffer to = device.replicate(from);
  Contest contest;
  contest.ours.call = call;
  contest.roofSeconds = [&] {
#ifdef WEFTLT_HAVE_CUDA
    if (!device.isCpu()) return timeCopyOnGpu(device, to, from);
#endif
    return timeThreadedCopy(device.threads(), to.data(), from.data(), from.size());
  };
  const Outcome outcome = hold(device, contest, rounds);
  return {{"us", outcome.seconds * 1e6},
          {"gb_per_s", static_cast<double>(bytes) / outcome.seconds / 1e9},
          {"of_memcpy", outcome.ofRoof}};
}

}  // namespace weftlt::bench
