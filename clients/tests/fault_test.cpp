// What a busy server does to a library: no memory, no threads, forks, and a very long life.
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <thread>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "tests/allocation_count.h"
#include "tests/support.h"

namespace weftlt::test {
namespace {

using testing::Each;

Gemm busyGemm(int threads) {
  const Device device(client::Backend::cpu);
  check(weftLtSetThreadCount(device, threads));
  return {device, layer(WEFTLT_R_32F, 300, 5, 700)};
}

/// Whether `body` returns true in a forked child, which starts with no pool.
bool holdsInChild(const std::function<bool()>& body) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(body() ? 0 : 1);
  }
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

/// Fails each allocation of `call` in turn. A new thread has no scratch yet, so that is one.
void failEachAllocation(
    const std::function<weftLtStatus_t()>& call,
    const std::function<void()>& afterFailure = [] {}) {
  for (int successes = 0;; ++successes) {
    weftLtStatus_t status = WEFTLT_STATUS_SUCCESS;
    std::string message;
    std::jthread([&] {
      failAllocationAfter(successes);
      status = call();
      failAllocationAfter(-1);
      message = weftLtGetLastErrorMessage();
    }).join();
    ASSERT_TRUE(successes > 0 || status != WEFTLT_STATUS_SUCCESS) << "it allocates nothing";
    if (status == WEFTLT_STATUS_SUCCESS) return;
    ASSERT_EQ(status, WEFTLT_STATUS_ALLOC_FAILED);
    EXPECT_THAT(message, HasSubstr("out of memory"));
    afterFailure();
  }
}

TEST(CpuFaults, AFailedAllocationGivesAStatusAndWritesNothing) {
  const CapturedLog off(0);  // whose own failures give no status
  weftLtHandle_t handle = nullptr;
  failEachAllocation([&] { return weftLtCreateOn(&handle, WEFTLT_DEVICE_CPU, 0); },
                     [&] { EXPECT_EQ(handle, nullptr); });
  weftLtDestroy(handle);
  weftLtMatmulDesc_t desc = nullptr;
  failEachAllocation(
      [&] { return weftLtMatmulDescCreate(&desc, WEFTLT_COMPUTE_32F, WEFTLT_R_32F); });
  weftLtMatmulDescDestroy(desc);
  weftLtExpr_t expr = nullptr;
  failEachAllocation([&] { return weftLtExprCreate(&expr); });
  weftLtExprDestroy(expr);

  GemmSpec spec = layer(WEFTLT_R_16BF, 32, 4, 32);
  spec.batches = 2;
  spec.groupMode = WEFTLT_GROUP_MODE_COUNTS;
  spec.groupCounts = {1, 3};
  const Gemm gemm(Device(client::Backend::cpu), spec);
  failEachAllocation([&] { return gemm.launch(gemm.pointers(), nullptr); },
                     [&] { EXPECT_THAT(bytesOf(gemm.d.buffer), Each(std::byte{0xFF})); });
  EXPECT_EQ(gemm.judge().firstWrong, "");
}

TEST(CpuFaults, IfNoThreadCanStartTheCallerWorksAlone) {
  Gemm gemm = busyGemm(4);
  EXPECT_TRUE(holdsInChild([&] {
    pthread_attr_t impossible;
    pthread_attr_init(&impossible);
    pthread_attr_setstacksize(&impossible, std::size_t{1} << 47);
    pthread_setattr_default_np(&impossible);
    gemm.run();
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}) == 1 &&
           gemm.judge().passed();
  }));
}

TEST(CpuFaults, SixtyFourThreadsOnOneCoreFinish) {
  Gemm gemm(busyGemm(64).device(), layer(WEFTLT_R_32F, 2048, 2, 1024));
  EXPECT_TRUE(holdsInChild([&] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    for (int call = 0; call < 50; ++call) gemm.run();
    return gemm.judge().passed();
  }));
}

TEST(CpuFaults, AChildForkedUnderLoadCanMultiply) {
  Gemm load = busyGemm(3), gemm = busyGemm(3);
  std::atomic<bool> started = false;
  const std::jthread loader([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); started = true) check(load.launch(load.pointers(), nullptr));
  });
  while (!started) std::this_thread::yield();
  gemm.run();
  for (int round = 0; round < 10; ++round) {
    EXPECT_TRUE(holdsInChild([&] {
      gemm.run();
      return gemm.judge({.columns = 1}).passed();
    }));
  }
}

#ifdef __x86_64__
TEST(CpuFaults, SubnormalsSurviveACallerThatFlushesThemAndItsModeStays) {
  Gemm gemm(busyGemm(2).device(), layer(WEFTLT_R_32F, 1, 1, 1));
  gemm.a.set(0, 0, 0x1p-140);
  gemm.b.set(0, 0, 3);
  gemm.pack();
  constexpr unsigned kFlushing = 0x9FC0;  // FTZ and DAZ, with every exception masked
  const unsigned usual = _mm_getcsr();
  _mm_setcsr(kFlushing);
  const weftLtStatus_t status = gemm.launch(gemm.pointers(), nullptr);
  const unsigned after = _mm_getcsr();
  _mm_setcsr(usual);
  check(status);
  EXPECT_EQ(after & ~unsigned{_MM_EXCEPT_MASK}, kFlushing);
  EXPECT_EQ(gemm.d.get(0, 0), 3 * 0x1p-140);
}
#endif

TEST(CpuLongRun, AMillionCallsTakeNoMoreMemory) {
  const Gemm gemm(Device(client::Backend::cpu), layer(WEFTLT_R_32F, 16, 1, 16));
  const client::GemmPointers pointers = gemm.pointers();
  const auto residentPages = [] {
    std::int64_t all = 0, resident = 0;
    std::ifstream("/proc/self/statm") >> all >> resident;
    return resident;
  };
  // ASan keeps stack frames in rings, whose pages are not all touched by the first call.
  for (int call = 0; call < 50'000; ++call) check(gemm.launch(pointers, nullptr));
  const std::int64_t pages = residentPages();
  const std::size_t allocations = allocationCount();
  for (int call = 0; call < 1'000'000; ++call) check(gemm.launch(pointers, nullptr));
  EXPECT_EQ(allocationCount(), allocations);
  EXPECT_LT(residentPages() - pages, 64);
}

TEST(CpuLongRun, AWeightMayPass4GiB) {
  // It is all the kernel's one page of zeros, but for its last panel.
  const GemmSpec spec = layer(WEFTLT_R_32F, (1 << 16) + 16, 1, 1 << 14);
  const Shape shape = spec.shapeA().packed();
  void* memory = mmap(nullptr, shape.bytes(), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(memory, MAP_FAILED);
  madvise(memory, shape.bytes(), MADV_HUGEPAGE);
  static_cast<float*>(memory)[shape.bytes() / sizeof(float) - 1] = 5;

  const Device cpu(client::Backend::cpu);
  const Matrix b(cpu, spec.shapeB()), d(cpu, spec.shapeD());
  fill(b, Fill::ones, 0);
  const float one = 1, zero = 0;
  check(weftLtMatmul(cpu, spec.describe(), &one, memory, Layout(shape), b.data, b.layout(), &zero,
                     nullptr, nullptr, d.data, d.layout(), nullptr, nullptr, 0, nullptr));
  munmap(memory, shape.bytes());
  std::vector<double> expected(spec.m);
  expected.back() = 5;
  EXPECT_TRUE(valuesOf(d) == expected);
}

}  // namespace
}  // namespace weftlt::test
