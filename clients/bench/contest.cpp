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
  const client::GemmSpec& spec = gemm.spec();
  const char* name = weftLtMatmulAlgoGetName(&algo.algo);
  const client::Buffer workspace = device.allocateResident(algo.workspaceSize);
  const auto launch = [=, &gemm](const client::GemmPointers& pointers) {
    client::check(gemm.launch(pointers, &algo.algo, workspace, gemm.device().stream()));
  };
  if (spec.a.pointerArray) return {name, [=, &gemm] { launch(gemm.pointers()); }};

  const client::Matrix& weight = gemm.weight();
  const std::size_t copies = Rotation::copiesFor(rotatingBytes, weight.buffer.size());
  Rotation weights(device, weight.buffer, copies);
  Rotation scales(device, gemm.scalesA.buffer, copies);
  Rotation zeros(device, gemm.scalesA.zeroBuffer, copies);
  const bool weightIsA = &weight == &gemm.packedA;
  Rotation tokens(device, (weightIsA ? gemm.packedB : gemm.packedA).buffer, 1);
  Rotation output(device, gemm.d.buffer, 1);
  Routing routing(gemm);

  return {name, [=, &gemm]() mutable {
            std::byte* d = output.next();
            weftLtScales_t given = gemm.scalesA.given;
            given.scales = scales.next();
            given.zeroPoints = reinterpret_cast<std::uint8_t*>(zeros.next());
            client::GemmPointers pointers{weights.next(),
                                          tokens.next(),
                                          gemm.spec().cIsD ? d : gemm.c.data,
                                          d,
                                          given.scales != nullptr ? &given : nullptr,
                                          routing.next()};
            if (!weightIsA) std::swap(pointers.a, pointers.b);
            launch(pointers);
          }};
}

Routing::Routing(const client::Gemm& gemm) : experts_(gemm.spec().groupCounts.size()) {
  const client::Buffer values = client::Buffer::onHost(kTurns * experts_ * sizeof(std::int32_t));
  for (std::size_t turn = 0; turn < kTurns; ++turn) {
    std::ranges::copy(gemm.spec().groupValues(turn * std::max<std::size_t>(experts_ / kTurns, 1)),
                      reinterpret_cast<std::int32_t*>(values.data()) + turn * experts_);
  }
  if (experts_ > 0) values_ = gemm.device().replicate(values);
}

const std::int32_t* Routing::next() {
  return reinterpret_cast<const std::int32_t*>(values_.data()) + turn_++ % kTurns * experts_;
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
