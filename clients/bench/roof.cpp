#include "bench/roof.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <thread>
#include <vector>

#ifdef __x86_64__
#include <immintrin.h>
#define WEFTLT_WIDEST [[gnu::target_clones("avx512f", "avx2", "default")]]
#else
#define WEFTLT_WIDEST
#endif

namespace weftlt::bench {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t kProbeBytes = 768 << 20;
constexpr std::int64_t kProbeSteps = 2'000'000;
constexpr int kChains = 12;  // independent sums, enough to hide the latency of two pipes

/// Starts `work(thread)` on all threads at once, and returns the harmonic mean of their seconds:
/// the time that they would take if the faster ones helped the slower.
template <class Work>
double timeOnThreads(int threads, const Work& work) {
  std::atomic<int> waiting = threads;
  std::atomic<double> rate = 0;
  const auto run = [&](int thread) {
    for (--waiting; waiting > 0;) std::this_thread::yield();
    const auto start = Clock::now();
    work(thread);
    rate += 1 / std::chrono::duration<double>(Clock::now() - start).count();
  };
  {
    std::vector<std::jthread> helpers;
    for (int thread = 1; thread < threads; ++thread) helpers.emplace_back(run, thread);
    run(0);
  }
  return threads / rate;
}

WEFTLT_WIDEST std::uint64_t readStreams(const std::byte* data, std::size_t size,
                                        std::size_t streams) {
  using Line [[gnu::vector_size(64)]] = std::uint64_t;
  const auto* lines = reinterpret_cast<const Line*>(data);
  // An odd length keeps the streams out of each other's cache sets.
  const std::size_t length = (size / sizeof(Line) / streams - 1) | 1;
  Line sum{};
  for (std::size_t i = 0; i < length; ++i) {
    for (std::size_t stream = 0; stream < streams; ++stream) sum ^= lines[stream * length + i];
  }
  return sum[0] ^ sum[1] ^ sum[2] ^ sum[3] ^ sum[4] ^ sum[5] ^ sum[6] ^ sum[7];
}

// A macro, since a template cannot pass its target's instructions on to an intrinsic. The probe
// returns its flops.
#define WEFTLT_PROBE(Vector, flopsPerLane, update)                      \
  Vector sums[kChains] = {};                                            \
  Vector x = Vector{} + 0.5F;                                           \
  for (std::int64_t step = 0; step < kProbeSteps; ++step) {             \
    _Pragma("GCC unroll 12") for (Vector & sum : sums) {                \
      asm volatile("" : WEFTLT_REGISTER(x), WEFTLT_REGISTER(sum));      \
      sum = update;                                                     \
    }                                                                   \
  }                                                                     \
  return double{kProbeSteps} * kChains * (flopsPerLane) * sizeof(Vector) / 4

#ifdef __x86_64__
#define WEFTLT_REGISTER "+v"
[[gnu::target("avx2,fma")]] double probeAvx2() { WEFTLT_PROBE(__m256, 2, _mm256_fmadd_ps(x, x, sum)); }
[[gnu::target("avx512f")]] double probeAvx512() { WEFTLT_PROBE(__m512, 2, _mm512_fmadd_ps(x, x, sum)); }
[[gnu::target("avx512f,avx512bf16")]] double probeAvx512Bf16() {
  WEFTLT_PROBE(__m512, 4,
               _mm512_dpbf16_ps(sum, reinterpret_cast<__m512bh>(x), reinterpret_cast<__m512bh>(x)));
}
#else
#define WEFTLT_REGISTER "+w"
#endif

double probePortable() {
  using Floats [[gnu::vector_size(16)]] = float;
  WEFTLT_PROBE(Floats, 2, x * x + sum);
}

auto probeFor([[maybe_unused]] std::string_view kernel) {
#ifdef __x86_64__
  if (kernel.starts_with("avx512bf16")) return probeAvx512Bf16;
  if (kernel.starts_with("avx512")) return probeAvx512;
  if (kernel.starts_with("avx2")) return probeAvx2;
#endif
  return probePortable;
}

}  // namespace

CpuRoof::CpuRoof(int threads) : threads_(threads), memory_(client::Buffer::onHost(kProbeBytes)) {
  std::ranges::fill(memory_, std::byte{1});
}

double CpuRoof::readBandwidth() const {
  const std::size_t share = kProbeBytes / threads_ / 4096 * 4096;
  double best = 0;
  for (const std::size_t streams : {1, 4, 8}) {
    std::atomic<std::uint64_t> sink = 0;
    const double seconds = timeOnThreads(threads_, [&](int thread) {
      sink ^= readStreams(memory_.data() + thread * share, share, streams);
    });
    best = std::max(best, static_cast<double>(share * threads_) / seconds);
  }
  return best;
}

double CpuRoof::peakFlops(std::string_view kernel) const {
  const auto probe = probeFor(kernel);
  std::atomic<double> flops = 0;
  const double seconds = timeOnThreads(threads_, [&](int /*thread*/) { flops += probe(); });
  return flops / seconds;
}

double timeThreadedCopy(int threads, std::byte* target, const std::byte* source, std::size_t size) {
  return timeOnThreads(threads, [&](int thread) {
    const std::size_t begin = size * thread / threads;
    std::memcpy(target + begin, source + begin, size * (thread + 1) / threads - begin);
  });
}

}  // namespace weftlt::bench
