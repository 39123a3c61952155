#include "bench/roof.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <map>
#include <thread>
#include <vector>

#include "bench/timing.h"

#ifdef __x86_64__
#include <immintrin.h>
#define WEFTLT_WIDEST [[gnu::target_clones("avx512f", "avx2", "default")]]
#else
#define WEFTLT_WIDEST
#endif

#ifdef __aarch64__
#include <arm_neon.h>
#endif

namespace weftlt::bench {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t kProbeBytes = 768 << 20;
constexpr std::int64_t kProbeSteps = 2'000'000;
constexpr int kChains = 12;  // independent sums, enough to hide the latency of two pipes

/// A probe is over before the scheduler would move two new threads apart. The threads are spread
/// over the first cores of the mask, which Linux numbers before their hyper-threads.
void pinToCore(int index) {
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) != 0) return;
  int toSkip = index % CPU_COUNT(&mask);
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &mask) && toSkip-- != 0) CPU_CLR(core, &mask);
  }
  sched_setaffinity(0, sizeof mask, &mask);
}

/// Starts `work(thread)` on all threads at once, and returns the harmonic mean of their seconds:
/// the time that they would take if the faster ones helped the slower.
template <class Work>
double timeOnThreads(int threads, const Work& work) {
  std::atomic<int> waiting = threads;
  std::atomic<double> rate = 0;
  const auto run = [&](int thread) {
    pinToCore(thread);
    for (--waiting; waiting > 0;) std::this_thread::yield();
    const auto start = Clock::now();
    work(thread);
    rate += 1 / std::chrono::duration<double>(Clock::now() - start).count();
  };
  {
    std::vector<std::jthread> runners;
    runners.reserve(threads);
    for (int thread = 0; thread < threads; ++thread) runners.emplace_back(run, thread);
  }
  return threads / rate;
}

WEFTLT_WIDEST std::uint64_t readStreams(const std::byte* data, std::size_t size,
                                        std::size_t streams) {
  // GCC would keep a vector that is wider than the CPU's in memory, which halves the speed.
  using Line = std::array<std::uint64_t, 8>;
  const auto* lines = reinterpret_cast<const Line*>(data);
  // An odd length keeps the streams out of each other's cache sets.
  const std::size_t length = (size / sizeof(Line) / streams - 1) | 1;
  Line sum{};
  for (std::size_t i = 0; i < length; ++i) {
    for (std::size_t stream = 0; stream < streams; ++stream) {
#pragma GCC unroll 8
      for (std::size_t word = 0; word < sum.size(); ++word)
        sum[word] ^= lines[stream * length + i][word];
    }
  }
  return sum[0] ^ sum[1] ^ sum[2] ^ sum[3] ^ sum[4] ^ sum[5] ^ sum[6] ^ sum[7];
}

// A macro, since a template cannot pass its target's instructions on to an intrinsic. The probe
// returns its flops.
#define WEFTLT_PROBE(Vector, flopsPerLane, update)                 \
  using V = Vector;                                                \
  V sums[kChains] = {};                                            \
  V x = V{} + 0.5F;                                                \
  for (std::int64_t step = 0; step < kProbeSteps; ++step) {        \
    _Pragma("GCC unroll 12") for (V& sum : sums) {                 \
      asm volatile("" : WEFTLT_REGISTER(x), WEFTLT_REGISTER(sum)); \
      sum = update;                                                \
    }                                                              \
  }                                                                \
  return double{kProbeSteps} * kChains * (flopsPerLane) * sizeof(V) / 4

#ifdef __x86_64__
#define WEFTLT_REGISTER "+v"
[[gnu::target("avx2,fma")]] double probeAvx2() {
  WEFTLT_PROBE(__m256, 2, _mm256_fmadd_ps(x, x, sum));
}
[[gnu::target("avx512f")]] double probeAvx512() {
  WEFTLT_PROBE(__m512, 2, _mm512_fmadd_ps(x, x, sum));
}
[[gnu::target("avx512f,avx512bf16")]] double probeAvx512Bf16() {
  WEFTLT_PROBE(__m512, 4,
               _mm512_dpbf16_ps(sum, reinterpret_cast<__m512bh>(x), reinterpret_cast<__m512bh>(x)));
}
[[gnu::target("avx512f,avx512vnni")]] double probeAvx512Vnni() {
  WEFTLT_PROBE(__m512, 8,
               _mm512_castsi512_ps(_mm512_dpbusd_epi32(
                   _mm512_castps_si512(sum), _mm512_castps_si512(x), _mm512_castps_si512(x))));
}
/// On zeros, which draw less power than real values and so run somewhat faster.
double probeAmx() {
  constexpr std::int64_t kSteps = kProbeSteps / 8;
  std::array<std::uint8_t, 64> shapes{1};
  for (int tile = 0; tile < 4; ++tile) {
    shapes[16 + 2 * tile] = 64;
    shapes[48 + tile] = 16;
  }
  asm volatile("ldtilecfg %0" : : "m"(shapes));
  for (std::int64_t step = 0; step < kSteps; ++step)
    asm volatile("tdpbf16ps %tmm3, %tmm2, %tmm0\n tdpbf16ps %tmm3, %tmm2, %tmm1");
  return double{kSteps} * 2 * 2 * 16 * 16 * 32;
}
#else
#define WEFTLT_REGISTER "+w"
#endif

#ifdef __aarch64__
double probeNeon() { WEFTLT_PROBE(float32x4_t, 2, vfmaq_f32(sum, x, x)); }
#endif

double probePortable() {
  using Floats [[gnu::vector_size(16)]] = float;
  WEFTLT_PROBE(Floats, 2, x * x + sum);
}

auto probeFor([[maybe_unused]] std::string_view kernel) {
#ifdef __x86_64__
  if (kernel.starts_with("amx")) return probeAmx;
  if (kernel.starts_with("avx512bf16")) return probeAvx512Bf16;
  if (kernel.starts_with("avx512vnni")) return probeAvx512Vnni;
  if (kernel.starts_with("avx512")) return probeAvx512;
  if (kernel.starts_with("avx")) return probeAvx2;
#elif defined(__aarch64__)
  if (kernel.starts_with("neon")) return probeNeon;  // so the dot products can pass it
#endif
  return probePortable;
}

}  // namespace

CpuRoof::CpuRoof(int threads) : threads_(threads), memory_(client::Buffer::onHost(kProbeBytes)) {
  std::ranges::fill(memory_, std::byte{1});
  std::map<std::size_t, std::vector<double>> trials;
  for (int round = 0; round < 5; ++round) {
    for (const std::size_t streams : {1, 2, 4, 8})
      trials[streams].push_back(readBandwidth(streams));
  }
  bestStreams_ = std::ranges::max_element(trials, {}, [](const auto& trial) {
                   return median(trial.second);
                 })->first;
}

double CpuRoof::readBandwidth() const { return readBandwidth(bestStreams_); }

double CpuRoof::readBandwidth(std::size_t streams) const {
  const std::size_t share = kProbeBytes / threads_ / 4096 * 4096;
  std::atomic<std::uint64_t> sink = 0;
  const double seconds = timeOnThreads(threads_, [&](int thread) {
    sink ^= readStreams(memory_.data() + thread * share, share, streams);
  });
  return static_cast<double>(share * threads_) / seconds;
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
