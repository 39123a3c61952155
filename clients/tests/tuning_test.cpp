// WEFTLT_TUNING_FILE, and the way from a log through weftlt-bench to one.
#include <boost/algorithm/string/replace.hpp>
#include <set>
#include <sstream>
#include <thread>

#include "tests/programs.h"

namespace weftlt::test {
namespace {

using boost::replace_all_copy;

const std::string kHeading = "weftlt-tuning 1\n";

GemmSpec smallLayer(std::int64_t n = 3) { return layer(WEFTLT_R_16BF, 48, n, 64); }

std::string firstChoice(const GemmSpec& spec) {
  Gemm gemm(Device(client::Backend::cpu), spec);
  gemm.run();
  EXPECT_TRUE(gemm.judge().passed());
  return weftLtMatmulAlgoGetName(&gemm.algos()[0].algo);
}

/// Names a kernel that the heuristic would never choose for so few tokens.
std::string entryFor(const GemmSpec& spec) {
  const Gemm gemm(Device(client::Backend::cpu), spec);
  return gemm.tuningEntry(gemm.algoById(2).algo);
}

/// A tuning file in use, with the warnings that it causes.
struct Tuned {
  TemporaryFile file;
  ScopedVariable variable{"WEFTLT_TUNING_FILE", file.path()};
  CapturedLog warnings{1};

  explicit Tuned(const std::string& contents) : file(contents) {}
};

TEST(TuningFile, OfVersion1ChoosesTheKernelForItsProblemAlone) {
  const std::string entry = entryFor(smallLayer());
  const std::string hardware = entry.substr(0, entry.find(' '));
  Tuned tuned(kHeading + hardware +
              " m=48 n=3 k=64 batches=1 a_type=bf16_r b_type=bf16_r d_type=bf16_r"
              " a_order=swizzled b_order=contiguous d_order=contiguous a_group=0 b_group=0"
              " rounded=0 gated=0 grouped=0 kernel=scalar_prefill\n");
  EXPECT_EQ(firstChoice(smallLayer()), "scalar_prefill");
  EXPECT_NE(firstChoice(smallLayer(4)), "scalar_prefill");
  EXPECT_THAT(tuned.warnings.take(), testing::IsEmpty());
}

TEST(TuningFile, ReadsTheSameHoweverItWasTyped) {
  const std::string entry = entryFor(smallLayer());
  const std::size_t last = entry.rfind(' ');
  for (const std::string& text :
       {kHeading + entry, "\xEF\xBB\xBFweftlt-tuning 1\r\n" + entry + "\r\n",
        "\n# mine\n  weftlt-tuning\t1 # version\n\n\t" + replace_all_copy(entry, " ", " \t ") +
            " # note\n\n",
        kHeading + replace_all_copy(entry, "=", " = "),
        kHeading + entry.substr(last) + " " + entry.substr(0, last),
        kHeading + replace_all_copy(entry, "_prefill", "_decode") + "\n" + kHeading + entry}) {
    const Tuned tuned(text);
    EXPECT_EQ(firstChoice(smallLayer()), "scalar_prefill") << text;
  }
}

TEST(TuningFile, EntriesThatDoNotApplyArePassedOverWithAWarning) {
  const std::string entry = entryFor(smallLayer());
  const std::string usual = firstChoice(smallLayer());
  for (const auto& [from, to, warning] : std::vector<std::array<std::string, 3>>{
           {"hardware=", "hardware=other", "line 2 is passed over: it is for other"},
           {"scalar_prefill", "retired", "no kernel named retired"},
           {"scalar_prefill", "neondot_decode", "neondot_decode is passed over"}}) {
    Tuned tuned(kHeading + replace_all_copy(entry, from, to));
    EXPECT_EQ(firstChoice(smallLayer()), usual);
    EXPECT_THAT(tuned.warnings.take(), testing::Contains(HasSubstr(warning)));
  }
}

TEST(TuningFile, DoesNotBreakBatchInvariance) {
  GemmSpec spec = smallLayer();
  const std::string entry = replace_all_copy(entryFor(spec), "_prefill", "_decode");
  spec.batchInvariant = true;
  const std::string usual = firstChoice(spec);
  const Tuned tuned(kHeading + entry);
  EXPECT_EQ(firstChoice(spec), usual);
}

TEST(TuningFile, ThatIsMalformedIsRefusedWithItsLine) {
  const std::string good = kHeading + entryFor(smallLayer());
  weftLtHandle_t handle = nullptr;
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "is empty"},
           {"Git Version: 1\n", "line 1: a tuning file begins with"},
           {"weftlt-tuning 2\n", "its version is \"2\""},
           {std::string("w\0e\0", 4), "not UTF-8"},
           {kHeading + std::string(2 << 20, 'x'), "line 2: it is longer than"},
           {good.substr(0, good.rfind(' ')), "line 2: it has no kernel="},
           {good + " m=3", "it has m twice"},
           {good + " colour=red", "\"colour\" is not a field"},
           {replace_all_copy(good, "n=3", "n=3.5"), "n is \"3.5\""},
           {replace_all_copy(good, "bf16_r", "bf17"), "a_type is \"bf17\""}}) {
    const Tuned tuned(text);
    expectFailure(weftLtCreateOn(&handle, WEFTLT_DEVICE_CPU, 0), cause);
  }
  const ScopedVariable missing("WEFTLT_TUNING_FILE", "/no/such/file");
  expectFailure(weftLtCreateOn(&handle, WEFTLT_DEVICE_CPU, 0), "No such file");
  EXPECT_EQ(handle, nullptr);
}

/// The distinct commands that a run of the bench logs.
std::set<std::string> loggedBy(const std::string& arguments) {
  const TemporaryFile log;
  const ScopedVariable mask("WEFTLT_LOG_MASK", "32"), file("WEFTLT_LOG_FILE", log.path());
  const Result result = run("weftlt-bench", arguments + " -i 1 -j 0 -v");
  EXPECT_EQ(result.exitCode, 0) << arguments << ": " << result.errors;
  std::istringstream text(log.read());
  std::set<std::string> commands;
  for (std::string line; std::getline(text, line);) commands.insert(line);
  return commands;
}

TEST(BenchLog, HasACommandThatLogsItselfAgain) {
  for (const char* flags :
       {"--transA T --swizzleA -r bf16_r -m 38 --activation_type swiglu --gate_layout up_gate",
        "--swizzleB -r h -m 3 -n 70 -k 33 --bias_vector --bias_type f32_r --beta -0.1 --c_equal_d",
        "-r d -m 9 --transB T --batch_count 3 --stride_a 0 --any_stride --lda 130 --row_major b,d",
        "-m 9 --ldc 0 --any_stride --beta 1 --alpha 0.1",
        "-r s -m 9 --activation_type clamp --activation_arg1 -0.3 --scaleAlpha_vector --threads 3",
        "-m 9 --batch_count 2 --batch_mode 1 --compute_type f32_pedantic_r --batch_invariant",
        "--transA T --swizzleA --a_type u4_r --scaleA 3 --scaleABlockType bf16_r --zero_points",
        "-r f8_r -m 9 --scaleA blk128x128 --scaleB vec128 --scaleD 1 --amaxD --beta 1 --scaleC 1",
        "--transA T -m 9 --grouped_gemm --group_counts 4 --group_mode end_offsets --residual"}) {
    const auto commands = loggedBy(std::string("--backend cpu ") + flags);
    ASSERT_EQ(commands.size(), 1) << flags;
    const std::string& command = *commands.begin();
    ASSERT_THAT(command, testing::StartsWith("weftlt-bench -m "));
    EXPECT_EQ(loggedBy(command.substr(command.find(' '))), commands);

    json first = benchJson(flags)["results"][0];
    json again = json::parse(
        run("weftlt-bench", command.substr(command.find(' ')) + " --json").out)["results"][0];
    for (const char* column : {"us", "hipblaslt-Gflops", "hipblaslt-GB/s"})
      first[column] = again[column];
    EXPECT_EQ(again, first);
  }
}

constexpr const char* kLog =
    "\xEF\xBB\xBF# captured\r\n"
    "loading; see weftlt-bench for more\r\n"
    "weftlt-bench -m 48 -n 3 -k 64 -r bf16_r --transA T --swizzleA --backend cpu --algo_method "
    "index --solution_index 2\r\n\r\n"
    "[rank 1]  weftlt-bench  -m 48 -n 3 -k 64 -r bf16_r\t--transA T --swizzleA --backend cpu "
    "--algo_method index --solution_index 2 # again\n"
    "hipblaslt-bench --api_method c -m 64 -n 32 -k 16 --lda 64 --ldb 16 --ldc 64 --ldd 64 "
    "--stride_a 0 --stride_b 0 --stride_c 0 --stride_d 0 --alpha 1.000000 --beta 1.000000 --transA "
    "N "
    "--transB N --batch_count 1 --scaleA 0 --scaleB 0 --a_type f16_r --b_type f16_r --c_type f16_r "
    "--d_type f16_r --scale_type f32_r --bias_type f32_r --compute_type f32_r --algo_method index "
    "--solution_index 56073 --activation_type none --any_stride --rotating 0 --cold_iters 0 "
    "--iters 0";

TEST(Replay, RunsEachDistinctCommandOfEitherLibrary) {
  const TemporaryFile log(kLog);
  const json results = benchJson("-v --replay " + log.path())["results"];
  ASSERT_EQ(results.size(), 2);
  EXPECT_EQ(results[0]["kernel"], "scalar_prefill");
  EXPECT_EQ(results[1]["m"], 64);
}

TEST(Replay, FindsItsCommandsAmongWhateverElseAnApplicationPrints) {
  using namespace std::string_literals;
  const TemporaryFile log(
      "binary \0\xFF output\n"
      "\0\0\0weftlt-bench -m 1 -n 1 -k 8\n"
      "\x1B[1;32mweftlt-bench\x1B[0m -m \x1B[33m2\x1B[0m -n 1 -k 8\x1B(B\x1B[m\x1B[K\r\n"
      "weftlt-bench - the benchmark - has --help\n"
      "run weftlt-bench --help\n"
      "+ weftlt-bench --replay C:\\logs\\app.log\n"
      "tune with weftlt-bench --tune, if it's slow\n"
      " 50%\rweftlt-bench -m 3 -n 1 -k 8\r100%\n"
      "weftlt-bench -- says: weftlt-bench\xC2\xA0-m 4 -n 1 -k 8"s);
  const Result result = bench("--json --replay " + log.path());
  ASSERT_EQ(result.exitCode, 0) << result.errors;
  const json results = json::parse(result.out)["results"];
  ASSERT_EQ(results.size(), 4);
  for (int i = 0; i < 4; ++i) EXPECT_EQ(results[i]["m"], i + 1);
  EXPECT_THAT(result.errors, HasSubstr("line 7 is passed over"));
}

TEST(Replay, CountsItsCommandsBeforeItReadsAny) {
  std::string text = "weftlt-bench -m wrong\n";
  for (int m = 0; m < 100'000; ++m) text += fmt::format("weftlt-bench -m {}\n", m);
  const TemporaryFile log(text);
  EXPECT_THAT(bench("--replay " + log.path()).errors,
              HasSubstr("line 100001: the limit is 100000 distinct commands"));
}

TEST(Replay, ReadsTheTuningFileOnceAndGivesEachCommandItsOwnThreads) {
  const TemporaryFile file(kHeading +
                           replace_all_copy(entryFor(smallLayer()), "hardware=", "hardware=other"));
  const TemporaryFile commands("weftlt-bench -m 1 --threads 3\nweftlt-bench -m 2\n"), log;
  const ScopedVariable tuning("WEFTLT_TUNING_FILE", file.path()),
      threads("WEFTLT_NUM_THREADS", "5"), mask("WEFTLT_LOG_MASK", "33"),
      logFile("WEFTLT_LOG_FILE", log.path());
  ASSERT_EQ(bench("--replay " + commands.path()).exitCode, 0);
  const std::string lines = log.read();
  EXPECT_THAT(lines, HasSubstr("passed over"));
  EXPECT_EQ(lines.find("passed over"), lines.rfind("passed over"));
  EXPECT_THAT(lines, testing::ContainsRegex("-m 1 [^\n]*--threads 3"));
  EXPECT_THAT(lines, testing::ContainsRegex("-m 2 [^\n]*--threads 5"));
}

TEST(Replay, NamesTheLineThatItCannotRun) {
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"\nweftlt-bench -m four\n", "line 2: "},
           {"weftlt-bench -m 3 --activation_type swiglu\n", "line 1: "},
           {"nothing\n", "WEFTLT_LOG_MASK=32"}}) {
    const TemporaryFile log(text);
    const Result result = bench("--replay " + log.path());
    EXPECT_EQ(result.exitCode, 2);
    EXPECT_THAT(result.errors, HasSubstr(cause));
  }
}

TEST(Tune, WritesWhatTheHeuristicThenFollowsAndKeepsOtherEntries) {
  const std::string entry = entryFor(smallLayer());
  const std::string foreign = replace_all_copy(entry, "hardware=", "hardware=other");
  const TemporaryFile log(kLog);
  const TemporaryFile file(kHeading + "# mine\n" + replace_all_copy(entry, "=", " = ") + "\n" +
                           foreign);
  const json results = benchJson("--rounds 1 --rotating 0 --replay " + log.path() + " --tune " +
                                 file.path())["results"];
  ASSERT_EQ(results.size(), 2);
  EXPECT_THAT(file.read(), testing::StartsWith(kHeading + "# mine\n" + foreign + "\n"));
  EXPECT_EQ(std::ranges::count(file.read(), '\n'), 5);

  const ScopedVariable variable("WEFTLT_TUNING_FILE", file.path());
  EXPECT_EQ(firstChoice(smallLayer()), results[0]["kernel"].get<std::string>());
}

TEST(Tune, BuildsNothingForAProblemThatItHasTuned) {
  // The second differs only in an ld, for which no machine has the memory.
  const TemporaryFile log(
      "weftlt-bench -m 16 -n 2 -k 16\nweftlt-bench -m 16 -n 2 -k 16 --lda 100000000000000\n"),
      file;
  EXPECT_EQ(benchJson("--rounds 1 --rotating 0 --replay " + log.path() + " --tune " +
                      file.path())["results"]
                .size(),
            1);
}

TEST(Tune, RunsAtOnceKeepEachOthersEntries) {
  constexpr int kRuns = 3;
  constexpr int kProblems = 6;
  const TemporaryFile file;
  std::filesystem::remove(file.path());
  std::vector<std::jthread> runs;
  runs.reserve(kRuns);
  for (int n = 1; n <= kRuns; ++n) {
    runs.emplace_back([&file, n] {
      std::string commands;
      for (int m = 1; m <= kProblems; ++m)
        commands += fmt::format("weftlt-bench -m {} -n {} -k 8\n", m, n);
      const TemporaryFile log(commands);
      benchJson("--rounds 1 --rotating 0 --replay " + log.path() + " --tune " + file.path());
    });
  }
  runs.clear();
  EXPECT_EQ(std::ranges::count(file.read(), '\n'), 1 + kRuns * kProblems);
}

TEST(Tune, FollowsALinkAndKeepsTheMode) {
  namespace fs = std::filesystem;
  const TemporaryFile file, link;
  fs::remove(file.path());
  fs::remove(link.path());
  fs::create_symlink(file.path(), link.path());
  const std::string tune = "--rounds 1 --rotating 0 -n 1 -k 8 --tune " + link.path();
  benchJson(tune + " -m 1");
  constexpr auto kMode = fs::perms::owner_read | fs::perms::owner_write | fs::perms::group_write;
  fs::permissions(file.path(), kMode);
  benchJson(tune + " -m 2");
  EXPECT_TRUE(fs::is_symlink(link.path()));
  EXPECT_EQ(fs::status(file.path()).permissions(), kMode);
  EXPECT_EQ(std::ranges::count(file.read(), '\n'), 3);
}

TEST(Tune, ThatFailsLeavesNoFile) {
  const TemporaryFile file;
  std::filesystem::remove(file.path());
  EXPECT_EQ(bench("-m 3 --activation_type swiglu --tune " + file.path()).exitCode, 2);
  EXPECT_FALSE(std::filesystem::exists(file.path()));
}

TEST(Tune, LeavesAFileOfAnotherKindAlone) {
  const TemporaryFile file("precious\n");
  const Result result = bench("--tune " + file.path());
  EXPECT_EQ(result.exitCode, 2);
  EXPECT_THAT(result.errors, HasSubstr("a tuning file begins with"));
  EXPECT_EQ(file.read(), "precious\n");
}

}  // namespace
}  // namespace weftlt::test
