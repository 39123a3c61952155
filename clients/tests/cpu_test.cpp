// What only the CPU back end promises: threads, instruction sets and memory.
#include <pthread.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cfenv>
#include <chrono>
#include <ctime>
#include <fstream>
#include <future>
#include <map>
#include <thread>

#include "tests/allocation_count.h"
#include "tests/amx_support.h"
#include "tests/support.h"

namespace weftlt::test {
namespace {

Device cpuWith(int threads) {
  Device device(client::Backend::cpu);
  check(weftLtSetThreadCount(device, threads));
  return device;
}

/// Large enough for several workers. With f32 results, any change in the order of a sum shows.
GemmSpec busyLayer(std::int64_t m = 2 * 333, std::int64_t n = 5, std::int64_t k = 700) {
  GemmSpec spec = GemmSpec::linear(WEFTLT_R_16BF, m, n, k);
  spec.d.type = WEFTLT_R_32F;
  spec.activation = Activation::swiglu;
  return spec;
}

std::ptrdiff_t threadsInProcess() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

TEST(CpuThreads, AnyCountGivesTheSameRightBits) {
  // In turn: rows shared out; tokens packed together; tokens shared out; too few rows to share.
  for (const GemmSpec& spec : {busyLayer(), busyLayer(2 * 75, 50, 3000),
                               busyLayer(2 * 37, 600, 130), busyLayer(6, 90, 2500)}) {
    Gemm gemm(cpuWith(1), spec);
    for (const auto& algo : gemm.algos()) {
      check(weftLtSetThreadCount(gemm.device(), 1));
      gemm.run(&algo.algo);
      ASSERT_EQ(gemm.judge().firstWrong, "");
      const auto alone = bytesOf(gemm.d.buffer);
      for (const int threads : {2, 3, 16}) {
        check(weftLtSetThreadCount(gemm.device(), threads));
        gemm.run(&algo.algo);
        ASSERT_TRUE(alone == bytesOf(gemm.d.buffer)) << weftLtMatmulAlgoGetName(&algo.algo) << ", "
                                                     << threads << " threads, " << describe(spec);
      }
    }
  }
}

TEST(CpuThreads, AnyCountGivesQuantisedExpertsTheSameRightBits) {
  GemmSpec spec = layer(WEFTLT_R_16BF, 2 * 200, 300, 1100);
  spec.a.type = WEFTLT_R_4U;
  spec.a.scales = {WEFTLT_MATMUL_MATRIX_SCALE_GROUP_PANELS, WEFTLT_R_16F, 64, true};
  spec.computeType = WEFTLT_COMPUTE_32F_FAST_8I;
  spec.fill = Fill::hpl;
  spec.activation = Activation::swiglu;
  for (const auto& counts : {std::vector{300}, {1, 0, 290, 9}}) {
    spec.groupMode = counts.size() > 1 ? WEFTLT_GROUP_MODE_COUNTS : WEFTLT_GROUP_MODE_NONE;
    spec.groupCounts = counts;
    spec.batches = static_cast<std::int32_t>(counts.size());
    Gemm gemm(cpuWith(1), spec);
    gemm.run();
    EXPECT_EQ(gemm.judge({.columns = 3}).firstWrong, "");
    const auto alone = bytesOf(gemm.d.buffer);
    for (const int threads : {2, 7}) {
      check(weftLtSetThreadCount(gemm.device(), threads));
      gemm.run();
      EXPECT_EQ(bytesOf(gemm.d.buffer), alone);
    }
  }
}

TEST(CpuThreads, TokensTooLargeToPackAtOnceGoInSlabs) {
  GemmSpec spec = layer(WEFTLT_R_16F, 34, 130, 70001);
  Gemm gemm(cpuWith(3), spec);
  gemm.run();
  EXPECT_EQ(gemm.judge().inexact, 0);
}

TEST(CpuThreads, TheCallersRoundingModeChangesNothing) {
  Gemm gemm(cpuWith(1), busyLayer());
  gemm.run();
  const auto usual = bytesOf(gemm.d.buffer);
  std::fesetround(FE_UPWARD);
  gemm.run();
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
  EXPECT_TRUE(usual == bytesOf(gemm.d.buffer));
}

TEST(CpuThreads, ManyCallersShareOneHandle) {
  const Device device = cpuWith(2);
  std::vector<std::jthread> callers;
  callers.reserve(32);
  for (std::uint64_t seed = 0; seed < 32; ++seed) {
    callers.emplace_back([&device, seed] {
      GemmSpec spec = busyLayer();
      spec.seed = seed;
      Gemm gemm(device, spec);
      gemm.run();
      EXPECT_TRUE(gemm.judge({.columns = 1}).passed());
      const auto first = bytesOf(gemm.d.buffer);
      for (int round = 0; round < 5; ++round) {
        gemm.run();
        ASSERT_TRUE(first == bytesOf(gemm.d.buffer));
      }
    });
  }
}

TEST(CpuThreads, AForkedChildStartsItsOwnPoolOnFirstUse) {
  Gemm gemm(cpuWith(3), busyLayer());
  gemm.run();
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    const auto before = threadsInProcess();
    const Device unused = cpuWith(3);
    const bool lazy = threadsInProcess() == before;
    gemm.run();
    _exit(lazy && threadsInProcess() == before + 2 && gemm.judge().passed() ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

TEST(CpuThreads, IdleWorkersSleep) {
  Gemm gemm(cpuWith(3), busyLayer());
  gemm.run();
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 10);  // spinning would take 0.3 s or more
}

TEST(CpuParallelFor, MayRunTasksInAnyOrderAndStartOtherMatmulsBetween) {
  struct Host {
    Gemm other{cpuWith(1), busyLayer(2 * 40, 9, 300)};
    int mostTasks = 0;
  } host;
  Gemm gemm(cpuWith(5), busyLayer(2 * 75, 50, 3000));
  const weftLtParallelFor_t backwards = [](void* data, int count, weftLtTask_t task,
                                           void* taskData) {
    Host& self = *static_cast<Host*>(data);
    self.mostTasks = std::max(self.mostTasks, count);
    for (int i = count - 1; i >= 0; --i) {
      self.other.run();
      task(taskData, i);
    }
  };
  check(weftLtSetParallelFor(gemm.device(), backwards, &host));
  expectRight(gemm);
  EXPECT_EQ(host.mostTasks, 5);
  EXPECT_TRUE(host.other.judge().passed());
}

TEST(CpuMemory, ARepeatedCallAllocatesNothing) {
  const CapturedLog off(0);
  Gemm gemm(cpuWith(2), busyLayer());
  gemm.run();
  const std::size_t before = allocationCount();
  check(gemm.launch(gemm.pointers(), nullptr));
  gemm.pack();
  EXPECT_EQ(allocationCount(), before);
  EXPECT_FALSE(gemm.algos().empty());
  EXPECT_GT(allocationCount(), before);  // so the count works
}

TEST(CpuMemory, ACallFromAThreadsLastDestructorWorks) {
  Gemm gemm(cpuWith(1), busyLayer());
  pthread_key_t key{};
  pthread_key_create(&key, [](void* data) { static_cast<Gemm*>(data)->run(); });
  std::jthread([&] {
    gemm.run();
    pthread_setspecific(key, &gemm);
  }).join();
  pthread_key_delete(key);
  EXPECT_TRUE(gemm.judge().passed());
}

TEST(CpuMemory, OffsetsAre64Bit) {
  // Only the pages that the two columns touch ever exist.
  constexpr std::int64_t kLd = (std::int64_t{1} << 32) + 7;
  const Shape shape{WEFTLT_R_16BF, 20, 2, kLd};
  void* memory = mmap(nullptr, shape.bytes() + 1024, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(memory, MAP_FAILED);
  const reference::View a{shape, static_cast<std::byte*>(memory)};
  const reference::View b{shape, a.data + 256};
  const reference::View d{{WEFTLT_R_16BF, 2, 2, kLd}, a.data + 512};
  fill(a, Fill::randInt, 1);
  fill(b, Fill::randInt, 2);

  const GemmSpec spec = layer(WEFTLT_R_16BF, 2, 2, 20);
  const float one = 1;
  const float zero = 0;
  check(weftLtMatmul(cpuWith(1), spec.describe(), &one, a.data, Layout(shape), b.data,
                     Layout(shape), &zero, nullptr, nullptr, d.data, Layout(d.shape), nullptr,
                     nullptr, 0, nullptr));
  EXPECT_EQ(reference::judge(spec, {a, b, {}, {}, d}).inexact, 0);
  munmap(memory, shape.bytes() + 1024);
}

std::vector<std::pair<int, std::string>> kernelsOfCpu(weftLtDataType_t type = WEFTLT_R_16BF) {
  GemmSpec spec = layer(type, 64, 1, 64);
  spec.d.type = WEFTLT_R_32F;
  std::vector<std::pair<int, std::string>> kernels;
  for (const auto& algo : Gemm(cpuWith(1), spec).algos()) {
    kernels.emplace_back(client::idOf(algo.algo), weftLtMatmulAlgoGetName(&algo.algo));
  }
  std::ranges::sort(kernels);
  return kernels;
}

TEST(CpuDispatch, OffersTheKernelsThatTheCpuHasUnderStableIds) {
  std::vector<std::pair<int, std::string>> expected{
      {1, "scalar_decode"},      {2, "scalar_prefill"},      {3, "scalar_direct"},
      {11, "avx2_decode"},       {12, "avx2_prefill"},       {13, "avx2_direct"},
      {21, "avx512_decode"},     {22, "avx512_prefill"},     {23, "avx512_direct"},
      {31, "avx512bf16_decode"}, {32, "avx512bf16_prefill"}, {81, "amx_decode"},
      {82, "amx_prefill"}};
  if (std::getenv("WEFTLT_TEST_EMULATED") == nullptr) {
#ifdef __x86_64__
    if (!hasAmx()) expected.resize(11);
    if (!__builtin_cpu_supports("avx512bf16") || !__builtin_cpu_supports("avx512vbmi"))
      expected.resize(9);
    if (!__builtin_cpu_supports("avx512bw")) expected.resize(6);
    if (!__builtin_cpu_supports("avx2")) expected.resize(3);
#else
    expected.resize(3);
#endif
#ifdef __aarch64__
    expected.insert(expected.end(),
                    {{51, "neon_decode"}, {52, "neon_prefill"}, {53, "neon_direct"}});
    if ((getauxval(AT_HWCAP2) & HWCAP2_BF16) != 0)
      expected.insert(expected.end(), {{71, "neonbf16_decode"}, {72, "neonbf16_prefill"}});
#endif
  }
  const ScopedVariable noLimit("WEFTLT_MAX_ISA", "");
  EXPECT_EQ(kernelsOfCpu(), expected);

  const ScopedVariable limit("WEFTLT_MAX_ISA", " AVX2");
  std::erase_if(expected, [](const auto& kernel) { return kernel.first > 13; });
  EXPECT_EQ(kernelsOfCpu(), expected);
}

TEST(CpuDispatch, OffersAndPrefersByteDotProductsWhereTheCpuHasThem) {
  std::vector<std::pair<int, std::string>> expected;
  bool vnni = std::getenv("WEFTLT_TEST_EMULATED") != nullptr;
#ifdef __x86_64__
  vnni = vnni || __builtin_cpu_supports("avx512vnni");
#elif defined(__aarch64__)
  if (!vnni && (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0)
    expected = {{61, "neondot_decode"}, {62, "neondot_prefill"}};
  if (!vnni && (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0)
    expected.emplace_back(64, "neoni8mm_prefill");
#endif
  if (vnni) expected = {{41, "avx512vnni_decode"}, {42, "avx512vnni_prefill"}};

  const ScopedVariable noLimit("WEFTLT_MAX_ISA", "");
  auto offered = kernelsOfCpu(WEFTLT_R_8I);
  std::erase_if(offered, [](const auto& kernel) {
    return !kernel.second.starts_with("avx512vnni") && kernel.first / 10 != 6;
  });
  EXPECT_EQ(offered, expected);
  if (expected.empty()) return;

  GemmSpec spec = layer(WEFTLT_R_32F, 64, 4, 256);
  spec.computeType = WEFTLT_COMPUTE_32F_FAST_8I;
  for (const auto type : {WEFTLT_R_8I, WEFTLT_R_4I}) {
    spec.a.type = type;
    spec.n = 4;
    EXPECT_EQ(client::idOf(Gemm(cpuWith(1), spec).algos()[0].algo), expected[0].first);
    spec.n = 48;
    if (expected.back().first == 64) {
      EXPECT_EQ(client::idOf(Gemm(cpuWith(1), spec).algos()[0].algo), 64);
    }
  }
}

TEST(CpuDirect, IsExactInEveryOrderAcrossItsSpansAndTasksWithTheSameBitsOnAnyThreads) {
  for (const auto& [m, n, k] :
       {std::array{5, 103, 4200}, {300, 7, 70}, {70, 400, 390}, {2, 2, 9000}}) {
    for (int order = 0; order < 6; ++order) {
      GemmSpec spec = layer(kTypes[order % 3], m, n, k);
      spec.a.swizzle = order >= 4;
      spec.transA = order % 2 == 0 || spec.a.swizzle;
      spec.transB = order / 2 == 1 || order == 5;
      spec.d.type = WEFTLT_R_32F;
      spec.bias = m < n;
      for (const Fill fill : {Fill::randInt, Fill::normDist}) {
        spec.fill = fill;
        Gemm alone(cpuWith(1), spec), together(cpuWith(3), spec);
        for (const auto& algo : alone.algos()) {
          if (!std::string_view(weftLtMatmulAlgoGetName(&algo.algo)).ends_with("_direct")) continue;
          alone.run(&algo.algo);
          together.run(&algo.algo);
          ASSERT_TRUE(std::ranges::equal(alone.d.buffer, together.d.buffer)) << describe(spec);
          if (fill == Fill::randInt) {
            ASSERT_EQ(alone.judge({.columns = 9}).inexact, 0) << describe(spec);
          }
        }
      }
    }
  }
}

TEST(CpuDecode, GivesAPackedWeightThePlainOnesBitsHoweverItsPanelsFallIntoStreams) {
  for (int n = 1; n <= 5; ++n) {
    // Panels that fill no round of streams, and chunks that fill no burst.
    for (const auto& [m, k] : {std::array{2 * 9, 5}, {2 * 53, 75}, {2 * 391, 213}}) {
      GemmSpec spec = layer(kTypes[(n + k) % 3], m, n, k);
      spec.d.type = WEFTLT_R_32F;
      spec.activation = n % 2 == 0 ? Activation::swiglu : Activation::none;
      spec.batchInvariant = true;  // which keeps to decode
      Gemm alone(cpuWith(1), spec), together(cpuWith(3), spec);
      spec.a.swizzle = false;
      Gemm plain(cpuWith(1), spec);
      for (const auto& algo : alone.algos()) {
        for (Gemm* gemm : {&alone, &together, &plain}) gemm->run(&algo.algo);
        ASSERT_EQ(alone.judge().firstWrong, "");
        ASSERT_TRUE(std::ranges::equal(alone.d.buffer, together.d.buffer)) << describe(spec);
        ASSERT_TRUE(std::ranges::equal(alone.d.buffer, plain.d.buffer)) << describe(spec);
      }
    }
  }
}

TEST(CpuDispatch, PicksTheFormByTheNumberOfTokens) {
  const auto first = [](std::int64_t n) -> std::string {
    return weftLtMatmulAlgoGetName(
        &client::GemmProblem(cpuWith(1), layer(WEFTLT_R_32F, 2048, n, 2048)).algos()[0].algo);
  };
  EXPECT_THAT(first(1), testing::EndsWith("_decode"));
  EXPECT_THAT(first(512), testing::EndsWith("_prefill"));
}

#ifdef __x86_64__
TEST(CpuDispatch, LeavesTheCallersAmxTilesInTheirShapes) {
  if (!hasAmx()) GTEST_SKIP() << "this CPU has no AMX";
  const ScopedVariable noLimit("WEFTLT_MAX_ISA", "");
  const Device cpu = cpuWith(1);
  Gemm gemm(cpu, layer(WEFTLT_R_16BF, 64, 32, 64));
  ASSERT_THAT(weftLtMatmulAlgoGetName(&gemm.algos()[0].algo), testing::StartsWith("amx"));
  for (const TileShapes& shapes : {tileShapes(3), TileShapes{}}) {
    loadTileShapes(shapes);
    gemm.run();
    EXPECT_EQ(currentTileShapes(), shapes);
  }
}
#endif

TEST(CpuEnvironment, SetsTheThreadCountAndRefusesNonsense) {
  weftLtHandle_t handle = nullptr;
  {
    const ScopedVariable threads("WEFTLT_NUM_THREADS", "7");
    EXPECT_EQ(Device(client::Backend::cpu).threads(), 7);
  }
  for (const char* value : {"many", "-1", "2.5", "99999999999"}) {
    const ScopedVariable threads("WEFTLT_NUM_THREADS", value);
    expectFailure(weftLtCreateOn(&handle, WEFTLT_DEVICE_CPU, 0),
                  "WEFTLT_NUM_THREADS is \"" + std::string(value));
  }
  const ScopedVariable isa("WEFTLT_MAX_ISA", "sse9");
  expectFailure(weftLtCreateOn(&handle, WEFTLT_DEVICE_CPU, 0), "WEFTLT_MAX_ISA is \"sse9\"");
  EXPECT_EQ(handle, nullptr);
}

/// What `function` returns in a child process, from 0 to 255.
int inChild(const std::function<int()>& function) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(function());
  }
  int status = -1;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

int coresOfThread(pid_t thread) {
  cpu_set_t cores{};
  sched_getaffinity(thread, sizeof cores, &cores);
  return CPU_COUNT(&cores);
}

using Files = std::map<std::string, std::string>;

/// The default thread count of a process that sees only these files; 0 if none can be made to.
int threadsAmong(const Files& files) {
  const TemporaryFile unique;
  const std::filesystem::path root = unique.path() + ".root";
  for (const auto& [name, text] : files) {
    create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }
  const Device device = cpuWith(1);
  const int threads = inChild([&] {
    if (chroot(root.c_str()) != 0 && (unshare(CLONE_NEWUSER) != 0 || chroot(root.c_str()) != 0))
      return 0;
    weftLtSetThreadCount(device, 0);
    return std::min(device.threads(), 2);
  });
  remove_all(root);
  return threads;
}

TEST(CpuCores, AreLimitedByTheQuotaOfTheControlGroupOrOfOneAboveIt) {
  if (threadsAmong({{"empty", ""}}) < 2)
    GTEST_SKIP() << "it needs two cores, and to change its root";
  const auto version2 = [](const char* own, const char* above, const char* beside) {
    return Files{{"proc/self/cgroup", "0::/system.slice/a:b.service\n"},
                 {"proc/self/mountinfo", "30 23 0:26 / /groups rw shared:4 - cgroup2 cgroup2 rw\n"},
                 {"groups/system.slice/a:b.service/cpu.max", own},
                 {"groups/system.slice/cpu.max", above},
                 {"groups/user.slice/cpu.max", beside}};
  };
  constexpr const char *kNone = "max 100000\n", *kOne = "100000 100000\n";
  EXPECT_EQ(threadsAmong(version2(kOne, kNone, kNone)), 1);
  EXPECT_EQ(threadsAmong(version2("400000 100000\n", kOne, kNone)), 1);
  EXPECT_EQ(threadsAmong(version2(kNone, kNone, kOne)), 2);
  EXPECT_EQ(threadsAmong(version2("150000 100000\n", kNone, kNone)), 2);

  const auto version1 = [](const std::string& root, const std::string& folder, const char* quota) {
    return Files{
        {"proc/self/cgroup", "3:cpuset:/other\n2:cpu,cpuacct:/pod/app\n0::/\n"},
        {"proc/self/mountinfo", "31 23 0:27 / /sets rw - cgroup cgroup rw,cpuset\n32 23 0:28 " +
                                    root + " /time rw - cgroup cgroup rw,cpu,cpuacct\n"},
        {folder + "/cpu.cfs_quota_us", quota},
        {folder + "/cpu.cfs_period_us", "100000\n"}};
  };
  EXPECT_EQ(threadsAmong(version1("/", "time/pod/app", "50000\n")), 1);
  EXPECT_EQ(threadsAmong(version1("/", "time/pod", "50000\n")), 1);
  EXPECT_EQ(threadsAmong(version1("/pod", "time/app", "50000\n")), 1);
  EXPECT_EQ(threadsAmong(version1("/pod/app", "time", "50000\n")), 1);
  EXPECT_EQ(threadsAmong(version1("/", "time/pod/app", "-1\n")), 2);
}

TEST(CpuCores, AreThoseOfTheProcessEvenForACallerThatIsBoundToOne) {
  const int usual = cpuWith(0).threads();
  Gemm gemm(cpuWith(2), busyLayer());
  const auto bindAndRun = [&] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    gemm.run();
    std::this_thread::sleep_for(std::chrono::milliseconds(300));  // until the worker has started
    int unbound = 0;
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task"))
      unbound +=
          coresOfThread(std::stoi(task.path().filename())) == coresOfThread(getpid()) ? 1 : 0;
    return cpuWith(0).threads() == usual && unbound >= 2;  // the main thread and the worker
  };
  EXPECT_EQ(inChild([&] { return std::async(std::launch::async, bindAndRun).get() ? 1 : 0; }), 1);
}

}  // namespace
}  // namespace weftlt::test
