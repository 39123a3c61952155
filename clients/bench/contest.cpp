#include "bench/contest.h"

#include <algorithm>
#include <cmath>

#include "bench/gpu.h"
#include "bench/roof.h"

namespace weftlt::bench {

std::vector<weftLtMatmulHeuristicResult_t> chooseAlgos(const client::GemmProblem& gemm,
                                                       const Options& options) {
  if (options.algoId) return {gemm.algoById(*options.algoId)};
  auto algos = gemm.algos(options.workspaceBytes);
  algos.resize(std::min(algos.size(), options.algoCount));
  return algos;
}

OurContenders::OurContenders(const client::Gemm& gemm, std::size_t rotatingBytes) : gemm_(gemm) {
  if (gemm.spec().a.pointerArray) {
    nextPointers_ = [&gemm] { return gemm.pointers(); };
    return;
  }
  const client::Device& device = gemm.device();
  const client::Matrix& weight = gemm.weight();
  const std::size_t copies = Rotation::copiesFor(rotatingBytes, weight.buffer.size());
  Rotation weights(device, weight.buffer, copies);
  Rotation scales(device, gemm.scalesA.buffer, copies);
  Rotation zeros(device, gemm.scalesA.zeroBuffer, copies);
  const bool weightIsA = &weight == &gemm.packedA;
  Rotation tokens(device, (weightIsA ? gemm.packedB : gemm.packedA).buffer, 1);
  Rotation output(device, gemm.d.buffer, 1);
  Routing routing(gemm);

  nextPointers_ = [=, &gemm, given = gemm.scalesA.given]() mutable {
    std::byte* d = output.next();
    given.scales = scales.next();
    given.zeroPoints = reinterpret_cast<std::uint8_t*>(zeros.next());
    client::GemmPointers pointers{weights.next(),
                                  tokens.next(),
                                  gemm.spec().cIsD ? d : gemm.c.data,
                                  d,
                                  given.scales != nullptr ? &given : nullptr,
                                  routing.next()};
    if (!weightIsA) std::swap(pointers.a, pointers.b);
    return pointers;
  };
}

Contender OurContenders::with(const weftLtMatmulHeuristicResult_t& algo) const {
  return {weftLtMatmulAlgoGetName(&algo.algo),
          [algo, &gemm = gemm_, next = nextPointers_,
           workspace = gemm_.device().allocateResident(algo.workspaceSize)] {
            client::check(gemm.launch(next(), &algo.algo, workspace, gemm.device().stream()));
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

std::size_t Outcome::fastestRival() const {
  return std::ranges::min_element(rivals, {}, &Rival::speedup) - rivals.begin();
}

Outcome hold(const client::Device& device, const Contest& contest, int rounds) {
  struct Record {
    int calls;
    std::vector<double> seconds = {}, speedups = {};
  };
  const int ourCalls = callsToTime(device, contest.ours);
  std::vector<Record> records;
  records.reserve(contest.rivals.size());
  for (const Contender& rival : contest.rivals) records.push_back({callsToTime(device, rival)});

  std::vector<double> ours, fractions;
  double fastest = HUGE_VAL;
  for (int round = 0; round < rounds; ++round) {
    ours.push_back(timeTurn(device, contest.ours, ourCalls));
    fractions.push_back(contest.roofSeconds ? contest.roofSeconds() / ours.back() : 0);
    for (std::size_t i = 0; i < records.size(); ++i) {
      Record& record = records[i];
      if (round > 0 && record.seconds[0] > kHopeless * fastest) continue;
      record.seconds.push_back(timeTurn(device, contest.rivals[i], record.calls));
      record.speedups.push_back(record.seconds.back() / ours.back());
      if (round == 0) fastest = std::min(fastest, record.seconds[0]);
    }
  }
  Outcome outcome{median(ours), median(fractions)};
  for (const Record& record : records) {
    // One disturbed turn of ours must not decide the ratio to a rival that ran only once.
    const double seconds = median(record.seconds);
    outcome.rivals.push_back(
        {seconds, record.seconds.size() > 1 ? median(record.speedups) : seconds / outcome.seconds});
  }
  return outcome;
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
