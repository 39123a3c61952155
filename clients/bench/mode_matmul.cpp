// One matmul, in hipblaslt-bench's columns.
#include <chrono>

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

Row problemColumns(const GemmSpec& spec) {
  const auto a = spec.shapeA();
  const auto b = spec.shapeB();
  const auto c = spec.shapeC();
  const auto d = spec.shapeD();
  return {{"transA", spell(kTransposes, spec.transA)},
          {"transB", spell(kTransposes, spec.transB)},
          {"grouped_gemm", spec.grouped() ? 1 : 0},
          {"batch_count", spec.batches},
          {"m", spec.m},
          {"n", spec.n},
          {"k", spec.k},
          {"alpha", spec.alpha},
          {"lda", a.ld},
          {"stride_a", spec.a.swizzle ? a.packedAs(spec.a.type).batchStride : a.batchStride},
          {"beta", spec.beta},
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
          {"bias_type", spell(types(), spec.shapeBias().type)}};
}

/// The first of hipblaslt-bench's tolerances that holds. The verdict itself is the oracle's bound.
Row toleranceColumn(const reference::Verdict& verdict) {
  if (!verdict.passed()) return "failed";
  for (const double tolerance : {1e-5, 1e-4, 1e-3, 1e-2, 1e-1}) {
    if (verdict.tolerance <= tolerance) return tolerance;
  }
  return verdict.tolerance;
}

bool addVerification(Gemm& gemm, const weftLtMatmulHeuristicResult_t& algo, Row& row) {
  gemm.run(&algo.algo, gemm.device().allocate(algo.workspaceSize));
  const auto start = std::chrono::steady_clock::now();
  const reference::Verdict verdict = gemm.judge();
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;

  row["CPU-Gflops"] = gemm.spec().flops() / seconds.count() / 1e9;
  row["CPU-us"] = seconds.count() * 1e6;
  row["norm_error"] = verdict.normError;
  row["atol"] = toleranceColumn(verdict);
  row["rtol"] = toleranceColumn(verdict);
  if (!verdict.passed()) {
    fmt::print(stderr, "weftlt-bench: {} of {} results are wrong. {}\n", verdict.wrong,
               verdict.checked, verdict.firstWrong);
  }
  return verdict.passed();
}

bool addMatmul(const client::Device& device, const Options& options, Report& report) {
  const PeerMaker makePeer = options.peer.empty() ? nullptr : findPeer(options.peer);
  const std::size_t rotatingBytes = options.rotatingBytes.value_or(0);
  Gemm gemm(device, options.spec);
  const auto algos = chooseAlgos(gemm, options);
  Contest contest;
  if (makePeer != nullptr) contest.rivals = {makePeer(gemm, rotatingBytes)};
  const OurContenders ours(gemm, rotatingBytes);

  bool right = true;
  for (const auto& algo : algos) {
    contest.ours = ours.with(algo);
    const Outcome outcome =
        makePeer != nullptr
            ? hold(device, contest, options.rounds)
            : Outcome{timeCalls(device, contest.ours, options.coldIterations, options.iterations)};

    Row row = options.printFunction ? Row{{"function", "matmul"}} : Row::object();
    row.update(problemColumns(gemm.spec()));
    if (rotatingBytes > 0) row["rotating_buffer"] = rotatingBytes >> 20;
    row["hipblaslt-Gflops"] = gemm.spec().flops() / outcome.seconds / 1e9;
    row["hipblaslt-GB/s"] = gemm.spec().bytes() / outcome.seconds / kGibibyte;
    row["us"] = outcome.seconds * 1e6;
    if (options.verify) right &= addVerification(gemm, algo, row);
    if (options.printKernel || options.json || algos.size() > 1) {
      row["solution_index"] = client::idOf(algo.algo);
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

}  // namespace

bool runMatmuls(const std::vector<Job>& jobs, bool json) {
  Report report(json);
  const bool right = runEach(jobs, [&](const client::Device& device, const Options& options) {
    return addMatmul(device, options, report);
  });
  report.finish();
  return right;
}

}  // namespace weftlt::bench
