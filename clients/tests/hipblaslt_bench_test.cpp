// hipblaslt-bench's flags, logs and problem files, as weftlt-bench takes them.
#include <fstream>

#include "tests/programs.h"

namespace weftlt::test {
namespace {

struct Ran {
  int exitCode;
  json rows;
  std::string errors;

  json column(const char* name) const {
    json values = json::array();
    for (const json& row : rows) values.push_back(row.at(name));
    return values;
  }
};

Ran ran(const std::string& flags) {
  const Result result = bench(flags + " --json");
  return {result.exitCode, result.out.empty() ? json::array() : json::parse(result.out)["results"],
          result.errors};
}

Ran ranFile(const std::string& flags, const std::string& text) {
  const TemporaryFile file(text);
  return ran(flags + " " + file.path());
}

/// The commands in the library's log of one call, which say what really ran.
std::string callsBy(const std::string& flags) {
  const TemporaryFile log;
  const ScopedVariable mask("WEFTLT_LOG_MASK", "32"), file("WEFTLT_LOG_FILE", log.path());
  const Result result = bench(flags + " -i 1 -j 0");
  EXPECT_EQ(result.exitCode, 0) << flags << ": " << result.errors;
  return log.read();
}

TEST(TheirFlags, RunWhatTheyMeanThereAndSayWhereTheyCannot) {
  const std::string fp8 = "--transA T -r f8_r --c_type bf16_r ";
  for (const auto& [flags, call, note] : std::vector<std::array<std::string, 3>>{
           {"--alphai 0.000000 --splitk 0 --api_method c --bias_source d --lda 0", "--lda 128", ""},
           {"--alpha 2 --alpha 3 --batch 2", "--batch_count 2 .*--alpha 3", ""},
           {"--compute_type c_f32_fast_bf16_r --compute_input_typeA f16_r", "f32_bf16_r", ""},
           {"--batch_count 2 --stride_a 0 --any_stride", "--stride_a 0 ", ""},
           {"--ldc 0 --beta 1 --any_stride", "--ldc 0 .*--any_stride", ""},
           {"--ldc 130 --beta 1 --c_equal_d", "--ldd 130", ""},
           {fp8 + "--scaleA 3 --scaleB 3", "ABlockType e8_r.*BBlockType e8_r", ""},
           {fp8 + "--scaleA v --scaleB s --scaleC --scaleD", "A 2 --scaleB 1.*--scaleD 1", ""},
           {fp8 + "--scaleA --scaleB", "--scaleA 1 --scaleB 1", ""},
           {"--batch_count 2 --stride_a 0", "--stride_a 16384", "--stride_a is less than a matrix"},
           {"--lda 3", "--lda 128", "--lda is too small"},
           {"-m 5 -m 6", "-m 5 ", "the first holds"},
           {"--alpha nan", "--alpha 0 ", "NaN is run as 0"},
           {"--scale_type bf16_r", "--scale_type f32_r", "--scale_type is ignored"},
           {"--a_type bf8_fnuz_r", "--a_type bf8_r", "bf8_fnuz_r is run as bf8_r"},
           {"--transA T --a_type i4_r --scaleA 1010 --int4_encoding 1",
            "u4_r.*RowSize 64 --scaleABlockType bf16_r --zero_points", "--swizzleA is added"},
           {"--splitk 2 --splitk 4 --wgm 8 --api_method cpp", "-m 128", "--wgm is ignored"},
           {"--algo_method index --solution_index 56073", "-m 128", "a kernel of AMD's"}}) {
    EXPECT_THAT(callsBy(flags + " -n 3"), testing::ContainsRegex(call)) << flags;
    const Ran run = ran(flags + " -n 3 -v");
    EXPECT_EQ(run.exitCode, 0) << flags;
    EXPECT_EQ(run.errors.empty(), note.empty()) << flags << ": " << run.errors;
    EXPECT_THAT(run.errors, HasSubstr(note));
  }
}

TEST(TheirFlags, ForWhatWeLackAreRefusedByName) {
  for (const auto& [flags, cause] : std::initializer_list<std::pair<const char*, const char*>>{
           {"--gradient", "--gradient cannot run"},
           {"-r f32_c", "--precision f32_c cannot run"},
           {"-r f8_r --scaleA 6", "--scaleA 6 cannot run"},
           {"--compute_input_typeB f8_r", "--compute_input_typeB cannot run"},
           {"--use_e --activation_type relu", "--use_e runs only with"},
           {"--data problems.data", "give --yaml"},
           {"--yaml caf\xC3\xA9.yaml", "caf\xC3\xA9.yaml cannot be read"},
           {"--adaptive --adaptive_max_measure_time 0", "--adaptive needs"}}) {
    const Ran run = ran(flags);
    EXPECT_EQ(run.exitCode, 2) << flags;
    EXPECT_THAT(run.errors, HasSubstr(cause));
  }
}

TEST(TheirFlags, ForTheEpilogueAreVerified) {
  const std::string small = "-m 20 -n 3 -k 9 --batch_count 2 --ulp ";
  for (const char* flags : {"--use_e --activation_type gelu --lde 23 --stride_e 99 --scaleD 1",
                            "--use_e --activation_type clamp --aux_type bf16_r --bias_vector",
                            "--activation_type sigmoid --bias_vector --bias_stride 24",
                            "--initialization uniform_01 --iters 0 --sm_count_target 8"}) {
    const Ran run = ran(small + flags);
    ASSERT_EQ(run.exitCode, 0) << flags << ": " << run.errors;
    EXPECT_LE(run.rows[0].at("max_ulp_error"), 1) << flags;
  }
  EXPECT_EQ(ran("-r s --initialization rand_int --ulp").rows[0].at("max_ulp_error"), 0);
  EXPECT_GE(ran("-r s --ulp").rows[0].at("max_ulp_error"), 1);
}

TEST(TheirFlags, TakeASolutionIndexOnlyForItsMethod) {
  const std::size_t all = ran("-n 2 --algo_method all").rows.size();
  EXPECT_GT(all, 1);
  const Ran run = ran("-n 2 --algo_method 1 --solution_index 1");
  EXPECT_EQ(run.rows.size(), all);
  EXPECT_THAT(run.errors, HasSubstr("--solution_index is ignored"));
  EXPECT_EQ(ran("-n 2 --algo_method 2 --solution_index 2").rows[0]["kernel"], "scalar_prefill");
}

TEST(TheirFlags, TimeAdaptively) {
  const std::string flags = "-m 8 -n 1 -k 8 --adaptive --adaptive_warmup_time 1 ";
  const json fixed =
      ran(flags + "--adaptive_sample_time 0 --adaptive_max_iters 30 --adaptive_noise_threshold 0")
          .rows.at(0);
  EXPECT_EQ(fixed.at("samples"), 30);
  EXPECT_EQ(fixed.at("status"), "-");
  EXPECT_LE(fixed.at("min_us"), fixed.at("us"));
  const json loose =
      ran(flags + "--adaptive_measure_time 0 --adaptive_noise_threshold 1").rows.at(0);
  EXPECT_EQ(loose.at("samples"), 10);
  EXPECT_EQ(loose.at("status"), "converged");
}

TEST(TheirGroups, DoAllTheWorkOfEachMember) {
  for (const auto& [flags, flops, calls] : std::vector<std::tuple<std::string, double, int>>{
           {"-m 8 -n 4 -k 16 --batch_count 4", 2 * 8 * 4 * 16 * 4, 1},
           {"-m 8 -m 3 -n 4 -n 0 -k 16 -k 5 -m 7 -n 2 -k 9", 2 * (8 * 4 * 16 + 7 * 2 * 9), 3},
           {"-m 8 -n 4 -n 0 -n 3 -k 16 --bias_vector --beta 2 --scaleA 1", 2 * 8 * 7 * 16, 1}}) {
    const Ran run = ran("-v --grouped_gemm " + flags);
    ASSERT_EQ(run.exitCode, 0) << run.errors;
    const json& row = run.rows.at(0);
    EXPECT_NEAR(row["hipblaslt-Gflops"].get<double>() * row["us"].get<double>() * 1e3, flops, 0.1);
    EXPECT_EQ(std::ranges::count(callsBy("--grouped_gemm " + flags), '\n'), calls) << flags;
  }
  EXPECT_THAT(callsBy("--grouped_gemm -n 4 -n 0 -n 3"), HasSubstr("--group_counts 4,0,3"));
}

TEST(TheirLogs, GoOnPastALineThatCannotRun) {
  const Ran run = ranFile("--replay",
                          "hipblaslt-bench -m 1 -n 1 --iters 0 > out.txt\n"
                          "hipblaslt-bench -m 2 --gradient\n"
                          "weftlt-bench -m 3 --activation_type swiglu\n"
                          "hipblaslt-bench -m 4 -n 9999999 -k 9999999\n"
                          "hipblaslt-bench -r f6_r\n"
                          "hipblaslt-bench -m \x07\n"
                          "./hipblaslt-bench \\\r\n  -m 7 \\\r\n  -n 1\r\n"
                          "- { function: matmul, M: 8, N: 1, transA: N, transB: N, a_type: f32_r, "
                          "b_type: f32_r, c_type: f32_r, d_type: f32_r, compute_type: c_f32_r }\n"
                          "- { function: matmul, M: 9, N");
  EXPECT_EQ(run.exitCode, 2);
  EXPECT_EQ(run.column("m"), json({1, 7, 8}));
  for (const char* said : {"line 1: note: --iters is ignored", "line 2: --gradient",
                           "line 3: ", "line 4: its matrices take", "line 5: --precision f6_r",
                           "\\x07", "line 11: it is not YAML", "6 of the problems could not run"})
    EXPECT_THAT(run.errors, HasSubstr(said));
}

const std::string kTypes =
    "transA: T, transB: N, a_type: f16_r, b_type: f16_r, c_type: f32_r, d_type: f32_r, "
    "compute_type: c_f32_r";

std::string problem(const std::string& keys) {
  return "- { function: matmul, " + kTypes + ", " + keys + " }\n";
}

TEST(TheirYaml, RunsAProfileLog) {
  const std::string line = problem(
      "M: 20, N: 3, K: 64, stride_a: 0, batch_count: 2, any_stride: true, alpha: 2.000000, : , : , "
      "swizzleA: true, bias_vector: true, bias_source: d, use_e: false, algo_method: 2, "
      "solution_index: 2, rotating: 1, iters: 0, cold_iters: 0, norm_check: 1, call_count: 40");
  const Ran run = ranFile("--yaml", "\xEF\xBB\xBF# caf\xE9\r\n" + line + line);
  ASSERT_EQ(run.rows.size(), 1) << run.errors;
  EXPECT_EQ(run.rows[0]["stride_a"], 0);
  EXPECT_EQ(run.rows[0]["rotating_buffer"], 1);
  EXPECT_EQ(run.rows[0]["atol"], 1e-5);
  EXPECT_THAT(run.errors, HasSubstr("line 2: note: the key solution_index is ignored"));

  const TemporaryFile file(line);
  EXPECT_THAT(callsBy("--yaml - < " + file.path()),
              testing::ContainsRegex("--swizzleA.*--alpha 2 .*--bias_vector"));
  const Ran yours = ran("--rotating 2 --beta 5 --yaml " + file.path());
  EXPECT_EQ(yours.rows[0]["rotating_buffer"], 2);
  EXPECT_EQ(yours.rows[0]["beta"], 0);
  EXPECT_THAT(yours.errors, HasSubstr("--beta is ignored"));
}

TEST(TheirYaml, StandsForEveryCombinationInTheirOrder) {
  const TemporaryFile common("Defaults: { K: 0x10, beta: .NaN }\nTypes: &types { " + kTypes + " }");
  const Ran run =
      ranFile("--dry_run --yaml",
              "---\ninclude: " + std::filesystem::path(common.path()).filename().string() + R"(
Tests:
- function: { matmul: [*types], matmul_bad_arg: *types }
  matrix_size: [{ M: 1 }, { M: 2, K: 8 }]
  M: 99
  N: 1..5..3
  bias_vector: [no, True]
- { <<: *types, transA: N, M: 3, N: 1_0, bias_vector: off }
- { <<: *types, M: [] }
)");
  EXPECT_EQ(run.exitCode, 0) << run.errors;
  EXPECT_EQ(run.column("m"), json({1, 1, 1, 1, 2, 2, 2, 2, 3}));
  EXPECT_EQ(run.column("k"), json({16, 16, 16, 16, 8, 8, 8, 8, 16}));
  EXPECT_EQ(run.column("n"), json({1, 1, 4, 4, 1, 1, 4, 4, 10}));
  EXPECT_EQ(run.column("bias_vector"), json({0, 1, 0, 1, 0, 1, 0, 1, 0}));
  EXPECT_EQ(run.rows.at(8)["transA"], "N");
  EXPECT_THAT(run.errors, HasSubstr("bad arguments are left out"));
}

TEST(TheirYaml, MakesAGroupOfItsSizes) {
  const TemporaryFile product(problem("grouped_gemm: 3, M: [5, 6], N: [1, 2], K: 8, lda: 9"));
  EXPECT_THAT(callsBy("--yaml " + product.path()),
              testing::MatchesRegex("[^\n]*-m 5 -n 1 -k 8 [^\n]*--lda 9 [^\n]*\n"
                                    "[^\n]*-m 5 -n 2 -k 8 [^\n]*--lda 8 [^\n]*\n"
                                    "[^\n]*-m 6 -n 1 -k 8 [^\n]*\n"));
  const TemporaryFile listed(
      problem("grouped_gemm: 2, matrix_size: [{M: 4, N: 3, K: 8}, {M: 4, N: 1, K: 8}]"));
  EXPECT_THAT(callsBy("--yaml " + listed.path()), HasSubstr("--group_counts 3,1"));
}

TEST(TheirYaml, NamesEachProblemThatCannotRunAndGoesOn) {
  const Ran run = ranFile("--dry_run --yaml",
                          problem("m: 4") + problem("M: 1.5") + problem("gradient: true") +
                              problem("use_e: maybe") + problem("M: 1..9..0") + problem("M: ") +
                              problem("batch_offset_a: 4") + "- { M: 4 }\n- words\n" +
                              problem("function: aux_handle") + problem("M: 6, M: 7, colour: red"));
  EXPECT_EQ(run.exitCode, 2);
  EXPECT_EQ(run.column("m"), json({7}));
  for (const char* said :
       {"line 1: \"m\" is no key; the key is M", "line 2: --sizem is \"1.5\"", "line 3: --gradient",
        "line 4: use_e is \"maybe\"", "line 5: the step", "line 6: M needs",
        "line 7: batch_offset_a", "line 8: the problem has no transA", "line 9: a problem must be",
        "line 10: the function is aux_handle", "line 11: note: the key M is given twice",
        "line 11: note: the key colour is ignored"})
    EXPECT_THAT(run.errors, HasSubstr(said));
}

TEST(TheirYaml, ThatIsMalformedOrEndlessIsRefusedWhole) {
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "has no problems"},
           {"Tests: 3\n", "line 1: the problems must be a list"},
           {problem("M: 1") + "- { M: 2\n" + problem("M: 3"), "line 2: it is not YAML"},
           {"- &a [*a]\n", "line 1: *a has no anchor"},
           {"\ninclude: absent.yaml\n", "line 2: there is no file"},
           {std::string(100'000, '['), "the limit is 32 levels"},
           {problem("M: 1..999, N: 1..999"), "line 1: the limit is 100000 problems"}}) {
    const Ran run = ranFile("--yaml", text);
    EXPECT_EQ(run.exitCode, 2) << cause;
    EXPECT_TRUE(run.rows.empty()) << cause;
    EXPECT_THAT(run.errors, HasSubstr(cause));
  }
  const TemporaryFile loop;
  std::ofstream(loop.path()) << "include: " << loop.path();
  EXPECT_THAT(ran("--yaml " + loop.path()).errors, HasSubstr("does a file include itself?"));
}

TEST(TheirYaml, CanBeTuned) {
  const TemporaryFile tuning;
  const Ran run = ranFile("--rounds 1 --rotating 0 --tune " + tuning.path() + " --yaml",
                          problem("gradient: true") +
                              problem("grouped_gemm: 2, M: [5, 6], N: 1, K: 8, algo_method: 1"));
  EXPECT_EQ(run.exitCode, 2);
  EXPECT_THAT(tuning.read(), testing::AllOf(HasSubstr(" m=5 "), HasSubstr(" m=6 ")));
}

}  // namespace
}  // namespace weftlt::test
