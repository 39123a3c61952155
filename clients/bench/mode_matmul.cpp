// One matmul, in hipblaslt-bench's columns.
#include <unistd.h>

#include <chrono>
#include <cmath>
#include <deque>
#include <utility>

#include "bench/contest.h"
#include "bench/modes.h"
#include "bench/peers.h"
#include "bench/report.h"
#include "bench/spellings.h"

namespace weftlt::bench {
namespace {

using client::Gemm;
using client::GemmSpec;

constexpr double kGibibyte = 1 << 30;  // hipblaslt-bench's "GB"

/// hipblaslt-bench's numbers: none, scalar, vector or block.
int scaleColumn(const client::Storage& storage) {
  if (!storage.scales) return 0;
  switch (storage.scales->mode) {
    case WEFTLT_MATMUL_MATRIX_SCALE_SCALAR_32F:
    case WEFTLT_MATMUL_MATRIX_SCALE_PER_BATCH_SCALAR_32F: return 1;
    case WEFTLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F: return 2;
    default: return 3;
  }
}

/// A group shows its first member.
Row problemColumns(const Options& options) {
  const GemmSpec& spec = options.spec;
  const auto asPassed = [&](double scalar) { return reference::rounded(spec.scaleType, scalar); };
  const auto a = spec.shapeA();
  const auto b = spec.shapeB();
  const auto c = spec.shapeC();
  const auto d = spec.shapeD();
  Row row = options.printFunction ? Row{{"function", "matmul"}} : Row::object();
  row.update(Row{{"transA", spell(kTransposes, spec.transA)},
                 {"transB", spell(kTransposes, spec.transB)},
                 {"grouped_gemm", spec.grouped() ? 1 : options.group.size()},
                 {"batch_count", spec.batches},
                 {"m", spec.m},
                 {"n", spec.n},
                 {"k", spec.k},
                 {"alpha", asPassed(spec.alpha)},
                 {"lda", a.ld},
                 {"stride_a", spec.a.swizzle ? a.packedAs(spec.a.type).batchStride : a.batchStride},
                 {"beta", asPassed(spec.beta)},
                 {"ldb", b.ld},
                 {"stride_b", spec.b.swizzle ? b.packed().batchStride : b.batchStride},
                 {"ldc", c.ld},
                 {"stride_c", c.batchStride},
                 {"ldd", d.ld},
                 {"stride_d", d.batchStride},
                 {"a_type", spell(types(), spec.a.type)},
                 {"b_type", spell(types(), b.type)},
                 {"c_type", spell(types(), c.type)},
                 {"d_type", spell(types(), d.type)},
                 {"compute_type", spell(kComputeTypes, spec.computeType)},
                 {"scaleA", scaleColumn(spec.a)},
                 {"scaleB", scaleColumn(spec.b)},
                 {"scaleC", spec.scaleC != 1 ? 1 : 0},
                 {"scaleD", spec.scaleD != 1 ? 1 : 0},
                 {"amaxD", spec.amaxD ? 1 : 0},
                 {"activation_type", spell(kActivations, spec.activation)},
                 {"bias_vector", spec.bias ? 1 : 0},
                 {"bias_type", spell(types(), spec.shapeBias().type)}});
  if (spec.aux) row["aux_type"] = spell(types(), spec.aux->type);
  if (options.rotatingBytes > 0) row["rotating_buffer"] = options.rotatingBytes.value_or(0) >> 20;
  return row;
}

/// The first of hipblaslt-bench's tolerances that holds. The verdict itself is the oracle's bound.
Row toleranceColumn(const reference::Verdict& verdict) {
  if (!verdict.passed()) return "failed";
  for (const double tolerance : {1e-5, 1e-4, 1e-3, 1e-2, 1e-1}) {
    if (verdict.tolerance <= tolerance) return tolerance;
  }
  return verdict.tolerance;
}

/// One call of a job, with the kernels to try on it.
struct Call {
  Call(const client::Device& device, const GemmSpec& spec, const Options& options,
       std::size_t rotatingBytes)
      : gemm(device, spec), algos(chooseAlgos(gemm, options)), ours(gemm, rotatingBytes) {}

  const weftLtMatmulHeuristicResult_t& algo(std::size_t rank) const {
    return algos[std::min(rank, algos.size() - 1)];
  }

  Gemm gemm;
  std::vector<weftLtMatmulHeuristicResult_t> algos;
  OurContenders ours;
};

/// A job's calls, which are timed and verified as one. Each takes its own kernel of a given rank.
class Calls {
 public:
  Calls(const client::Device& device, const Options& options) {
    const std::vector<GemmSpec> specs = callsOf(options);
    for (const GemmSpec& spec : specs) {
      flops += spec.flops();
      bytes += spec.bytes();
    }
    // Linux would grant the memory, and then end the whole replay.
    const double memory = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
    client::require(!device.isCpu() || bytes < memory,
                    "its matrices take {:.0f} GiB, and the machine has {:.0f}", bytes / kGibibyte,
                    memory / kGibibyte);
    for (const GemmSpec& spec : specs) {
      calls_.emplace_back(device, spec, options, options.rotatingBytes.value_or(0) / specs.size());
      ranks = std::max(ranks, calls_.back().algos.size());
    }
  }

  double flops = 0;
  double bytes = 0;
  std::size_t ranks = 0;

  Call& first() { return calls_.front(); }

  Contender contender(std::size_t rank) const {
    std::vector<Contender> each;
    std::vector<std::string> names;
    for (const Call& call : calls_) {
      each.push_back(call.ours.with(call.algo(rank)));
      if (std::ranges::count(names, each.back().name) == 0) names.push_back(each.back().name);
    }
    if (each.size() == 1) return each[0];
    return {fmt::format("{}", fmt::join(names, "+")), [each] {
              for (const Contender& one : each) one.call();
            }};
  }

  /// The errors are the worst of any call.
  reference::Verdict judge(std::size_t rank, std::chrono::duration<double>& spent) {
    reference::Verdict all;
    for (Call& call : calls_) {
      call.gemm.run(&call.algo(rank).algo,
                    call.gemm.device().allocate(call.algo(rank).workspaceSize));
      const auto start = std::chrono::steady_clock::now();
      all.add(call.gemm.judge());
      spent += std::chrono::steady_clock::now() - start;
    }
    return all;
  }

 private:
  std::deque<Call> calls_;
};

bool addVerification(Calls& calls, std::size_t rank, bool ulps, Row& row) {
  std::chrono::duration<double> seconds{};
  const reference::Verdict verdict = calls.judge(rank, seconds);
  row["CPU-Gflops"] = calls.flops / seconds.count() / 1e9;
  row["CPU-us"] = seconds.count() * 1e6;
  row["norm_error"] = verdict.normError;
  row["atol"] = toleranceColumn(verdict);
  row["rtol"] = toleranceColumn(verdict);
  if (ulps) {
    row["max_ulp_error"] = verdict.mostUlps;
    row["avg_ulp_error"] = verdict.totalUlps / std::max<double>(verdict.checked, 1);
  }
  if (!verdict.passed()) {
    tell(fmt::format("{} of {} results are wrong. {}", verdict.wrong, verdict.checked,
                     verdict.firstWrong));
  }
  return verdict.passed();
}

void addSpeed(const Calls& calls, double seconds, Row& row) {
  row["hipblaslt-Gflops"] = calls.flops / seconds / 1e9;
  row["hipblaslt-GB/s"] = calls.bytes / seconds / kGibibyte;
  row["us"] = seconds * 1e6;
}

/// Empty if the contender warms up too slowly beside `fastestWarmUp`, which it updates.
std::optional<Distribution> timeAlone(const client::Device& device, const Contender& contender,
                                      const Options& options, double& fastestWarmUp) {
  int cold = options.coldIterations;
  if (options.skipRatio > 0) {
    const double warmUp = timeCalls(device, contender, 0, std::max(std::exchange(cold, 0), 1));
    fastestWarmUp = std::min(fastestWarmUp, warmUp);
    if (warmUp * options.skipRatio > fastestWarmUp) return std::nullopt;
  }
  if (!options.adaptive)
    return Distribution{timeCalls(device, contender, cold, options.iterations), Row::object()};
  return timeAdaptively(*options.adaptive,
                        [&](int count) { return timeCalls(device, contender, 0, count); });
}

bool addMatmul(const client::Device& device, const Options& options, Report& report) {
  const PeerMaker makePeer = options.peer.empty() ? nullptr : findPeer(options.peer);
  client::require(makePeer == nullptr || (callsOf(options).size() == 1 && !options.spec.aux),
                  "--peer times neither --use_e nor a group that takes several calls");
  Calls calls(device, options);
  Contest contest;
  if (makePeer != nullptr)
    contest.rivals = {makePeer(calls.first().gemm, options.rotatingBytes.value_or(0))};

  bool right = true;
  double fastestWarmUp = HUGE_VAL;
  for (std::size_t rank = 0; rank < calls.ranks; ++rank) {
    contest.ours = calls.contender(rank);
    Row row = problemColumns(options);
    Outcome outcome;
    if (makePeer != nullptr) {
      outcome = hold(device, contest, options.rounds);
      addSpeed(calls, outcome.seconds, row);
    } else if (const auto time = timeAlone(device, contest.ours, options, fastestWarmUp)) {
      addSpeed(calls, time->median, row);
      row.update(time->columns);
    } else {
      tell(contest.ours.name + " is skipped, by --skip_slow_solution_ratio");
      continue;
    }
    if (options.verify) right &= addVerification(calls, rank, options.ulps, row);
    if (options.printKernel || options.json || calls.ranks > 1) {
      row["solution_index"] = client::idOf(calls.first().algo(rank).algo);
      row["kernel"] = contest.ours.name;
    }
    if (makePeer != nullptr) {
      row["peer"] = options.peer;
      row["peer_kernel"] = contest.rivals[0].name;
      row["peer_us"] = outcome.rivals[0].seconds * 1e6;
      row["speedup"] = outcome.rivals[0].speedup;
    }
    report.add(row);
  }
  return right;
}

/// Only asks the library for a kernel.
bool addDryRun(const client::Device& device, const Options& options, Report& report) {
  for (const GemmSpec& spec : callsOf(options)) chooseAlgos({device, spec}, options);
  report.add(problemColumns(options));
  return true;
}

}  // namespace

bool runMatmuls(const std::vector<Job>& jobs, bool json, Remarks& remarks) {
  Report report(json);
  const bool right =
      runEach(jobs, remarks, [&](const client::Device& device, const Options& options) {
        return (options.dryRun ? addDryRun : addMatmul)(device, options, report);
      });
  report.finish();
  return right;
}

}  // namespace weftlt::bench
