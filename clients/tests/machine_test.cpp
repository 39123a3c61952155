// What the library makes of machines that are not this one.
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "core/error.h"
#include "core/topology.h"
#include "cpu/schedule/probation.h"

namespace weftlt::cpu {
namespace {

constexpr Features kEveryX86 = traitsOf(Isa::amx).needs | kAvxVnni;

TEST(CpuProbation, PassesKernelsThatAreRight) {
  for (const Isa isa : {Isa::avx2, Isa::avxvnni, Isa::avx512bf16})
    EXPECT_TRUE(agreesWithPortableKernels({kEveryX86}, isa)) << traitsOf(isa).name;
  EXPECT_EQ(afterProbation({kEveryX86}).features, kEveryX86);
}

TEST(CpuProbation, TakesAwayOnlyTheSetThatFailsAndThoseThatNeedIt) {
  EXPECT_EQ(afterProbation({kEveryX86}, [](const Machine&, Isa) { return false; }).features,
            traitsOf(Isa::amx).needs);
  const Machine arm = afterProbation({traitsOf(Isa::neonbf16).needs},
                                     [](const Machine&, Isa isa) { return isa != Isa::neondot; });
  EXPECT_EQ(bestIsa(arm), Isa::neon);
}

/// Two large cores of two threads each, and then four small ones that share an L2.
class CpuTopology : public testing::Test {
 protected:
  void SetUp() override {
    for (int cpu = 0; cpu < 8; ++cpu) {
      const std::string threads = cpu < 4 ? concat(cpu / 2 * 2, "-", cpu / 2 * 2 + 1) : concat(cpu);
      const auto write = [&](const char* name, const std::string& text) {
        const std::filesystem::path path = concat(folder, "/cpu", cpu, "/", name);
        std::filesystem::create_directories(path.parent_path());
        std::ofstream(path) << text << '\n';
      };
      write("topology/thread_siblings_list", threads);
      write("cache/index0/size", cpu < 4 ? "48K" : "32K");
      write("cache/index0/shared_cpu_list", threads);
      write("cache/index2/size", cpu < 4 ? "1280K" : "2048K");
      write("cache/index2/shared_cpu_list", cpu < 4 ? threads : "4-7");
    }
  }
  void TearDown() override { std::filesystem::remove_all(folder); }

  static cpu_set_t firstCpus(int count) {
    cpu_set_t cpus{};
    for (int cpu = 0; cpu < count; ++cpu) CPU_SET(cpu, &cpus);
    return cpus;
  }

  std::string folder = concat(testing::TempDir(), "weftlt-topology-", getpid());
};

TEST_F(CpuTopology, TheThreadsOfACoreCountOnce) {
  EXPECT_EQ(physicalCores(firstCpus(8), folder), 6);
  EXPECT_EQ(physicalCores(firstCpus(3), folder), 2);
  EXPECT_EQ(physicalCores(firstCpus(8), folder + "/missing"), 8);
}

TEST_F(CpuTopology, TheCachesAreThoseOfThePoorestCore) {
  EXPECT_EQ(leastCacheShares(firstCpus(4), folder).l2, 1280 << 10);
  EXPECT_EQ(leastCacheShares(firstCpus(8), folder).l1, 32 << 10);
  EXPECT_EQ(leastCacheShares(firstCpus(8), folder).l2, 512 << 10);
  EXPECT_EQ(leastCacheShares(firstCpus(8), folder + "/missing").l2, 0);
}

}  // namespace
}  // namespace weftlt::cpu
