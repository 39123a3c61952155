// weftlt-bench and the checkpoint sample, run as a user runs them.
#include "tests/programs.h"
#include "tests/safetensors_file.h"

namespace weftlt::test {
namespace {

TEST(Bench, PrintsHipblasltBenchsColumns) {
  const Result result = bench("--precision f32_r -v");
  EXPECT_EQ(result.exitCode, 0);
  EXPECT_THAT(result.out,
              testing::StartsWith(
                  "[0]:transA,transB,grouped_gemm,batch_count,m,n,k,alpha,lda,stride_a,beta,ldb,"
                  "stride_b,ldc,stride_c,ldd,stride_d,a_type,b_type,c_type,d_type,compute_type,"
                  "scaleA,scaleB,scaleC,scaleD,amaxD,activation_type,bias_vector,bias_type,"
                  "hipblaslt-Gflops,hipblaslt-GB/s,us,CPU-Gflops,CPU-us,norm_error,atol,rtol\n"
                  "    "
                  "N,N,0,1,128,128,128,1,128,16384,0,128,16384,128,16384,128,16384,f32_r,f32_r,f32_"
                  "r,f32_r,f32_r,0,0,0,0,0,none,0,"));
  EXPECT_THAT(result.out, testing::EndsWith(",1e-05,1e-05\n"));
}

TEST(Bench, TheSelfTestNamesEachKernelThatItVerified) {
  const Result result = bench("--self-test");
  EXPECT_EQ(result.exitCode, 0);
  EXPECT_THAT(result.out, testing::ContainsRegex("scalar_decode +ok in [0-9]+ trials"));
  EXPECT_THAT(result.out, testing::EndsWith("Every kernel is right.\n"));
  EXPECT_THAT(bench("--self-test --json").errors, HasSubstr("--self-test does not go with --json"));
}

TEST(Bench, VerifiesWhatItsFlagsAskFor) {
  for (const char* flags :
       {"--transA T --swizzleA -r bf16_r -m 198 -n 4 -k 401 --activation_type swiglu --rotating 4",
        "--swizzleB -r h -m 3 -n 70 -k 33 --bias_vector --bias_type f32_r --beta -2 --c_equal_d",
        "-r d --transB T --batch_count 3 --stride_a 0 --any_stride --lda 130 --algo_method all",
        "--a_type bf16_r -r s --activation_type clamp --activation_arg1 -1 --activation_arg2 1",
        "--algo_method index --solution_index 2 --threads 3 --scaleA 0 --flush",
        "--activation_type geglu --residual --scaleAlpha_vector",
        "--transA T --swizzleA --a_type u4_r --scaleA 3 --zero_points --compute_type f32_i8_r -k99",
        "-r f8_r --b_type bf8_r --scaleA blk128x128 --scaleB vec128 --scaleD 1 --amaxD",
        "-r i8_r --c_type i32_r --alpha 2 --batch_count 2 --batch_mode 1",
        "--transA T --swizzleA --a_type f4_r --scaleA 3 --grouped_gemm --group_counts 0,5,1",
        "--grouped_gemm --batch_count 5 --group_mode end_offsets --activation_type swiglu",
        "-k 0 --initialization rand_int --beta 1"}) {
    const json rows = benchJson(std::string(flags) + " -v -i 1").at("results");
    ASSERT_FALSE(rows.empty());
    for (const json& row : rows) EXPECT_TRUE(row.at("atol").is_number()) << flags;
  }
}

TEST(Bench, ExitsWithOneWhenAResultIsWrong) {
  // The two terms overflow f32, though many of their sums would not.
  const Result result = bench("-r s --alpha 3e38 --beta 3e38 --initialization rand_int -v");
  EXPECT_EQ(result.exitCode, 1);
  EXPECT_THAT(result.out, HasSubstr("failed,failed"));
  EXPECT_THAT(result.errors, HasSubstr("results are wrong"));
}

TEST(Bench, RunsAModelBesideAPeer) {
  const json report = benchJson(
      "--model smollm2-135m --layers o,gate_up --tokens 1,20 --activation_type swiglu --peer "
      "unpacked --rounds 1 --rotating 8 -v");
  ASSERT_EQ(report.at("results").size(), 4);
  EXPECT_EQ(report["results"][3].at("m"), 3072);
  EXPECT_EQ(report["results"][3].at("verified"), true);
  EXPECT_GT(report.at("geometric_mean_speedup"), 0);
}

TEST(Bench, TimesPacking) {
  const json report = benchJson("-f pack -m 70 -k 99 --a_type f32_r --d_type bf16_r --rounds 1 -v");
  EXPECT_EQ(report["results"][0].at("verified"), true);
}

TEST(Bench, TimesPermutationsAndElementwiseOperations) {
  for (const char* flags :
       {"-f permute --extents 9,70,33 --permutation 2,0,1 --alpha 3 --d_type f32_r",
        "-f elementwise --op geglu_erf --extents 50,99"}) {
    EXPECT_EQ(benchJson(std::string(flags) + " --rounds 1 -v")["results"][0].at("verified"), true);
  }
}

TEST(Bench, NamesTheCauseOfABadFlag) {
  for (const auto& [flags, cause] : std::initializer_list<std::pair<const char*, const char*>>{
           {"--nonsense", "--nonsense"},
           {"stray", "\"stray\" is not a flag"},
           {"-m many", "--sizem"},
           {"-m x%value%", "cannot contain %value%"},
           {"-m -4", "--sizem is -4"},
           {"-r f31_r", "--precision is \"f31_r\"; it must be one of f32_r"},
           {"--swizzleA", "TRANSA must be WEFTLT_OP_T"},
           {"-m 7 --activation_type swiglu", "M is 7, which is odd"},
           {"-m 99999999999 -k 99999999999", "too large"},
           {"--model gpt-9", "--model is \"gpt-9\""},
           {"--model odd --tokens 1,x", "--tokens has \"x\""},
           {"-f permute --extents 4,5 --permutation 1,1", "each of 0,1 once"},
           {"-f elementwise --op tan", "--op is \"tan\""},
           {"--scaleA 9", "--scaleA is \"9\""},
           {"--group_counts 1", "need --grouped_gemm"},
           {"--peer nobody", "--peer is \"nobody\""}}) {
    const Result result = bench(flags);
    EXPECT_EQ(result.exitCode, 2) << flags;
    EXPECT_EQ(result.out, "") << flags;
    EXPECT_THAT(result.errors, HasSubstr(cause));
  }
}

TEST(Bench, LogsAsTheEnvironmentSays) {
  const TemporaryFile log;
  const ScopedVariable level("WEFTLT_LOG_LEVEL", "2");
  const ScopedVariable file("WEFTLT_LOG_FILE", log.path());
  EXPECT_EQ(bench("-i 1").exitCode, 0);
  EXPECT_THAT(log.read(), HasSubstr("m=128 n=128 k=128"));

  const ScopedVariable mask("WEFTLT_LOG_MASK", "lots");
  EXPECT_THAT(bench("").errors, HasSubstr("WEFTLT_LOG_MASK is \"lots\""));
}

std::string checkpoint(const std::array<std::string, 3>& names, weftLtDataType_t type) {
  json header;
  std::string data;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const Matrix weight(Device(client::Backend::cpu), {type, i == 2 ? 75 : 41, i == 2 ? 41 : 75});
    fill(weight, Fill::hpl, i);
    header[names[i] + ".weight"] = {
        {"dtype", type == WEFTLT_R_32F ? "F32" : "BF16"},
        {"shape", {weight.shape.cols, weight.shape.rows}},
        {"data_offsets", {data.size(), data.size() + weight.buffer.size()}}};
    data.append(reinterpret_cast<const char*>(weight.data), weight.buffer.size());
  }
  const std::string text = header.dump();
  return safetensorsFile(text + (text.size() % 2 == 0 ? " " : ""), data);  // data at an odd address
}

TEST(CheckpointSample, RunsLlamaAndT5Blocks) {
  const std::string llama = "model.layers.0.mlp.";
  const std::string t5 = "encoder.block.0.layer.1.DenseReluDense.";
  for (const std::string& contents :
       {checkpoint({llama + "gate_proj", llama + "up_proj", llama + "down_proj"}, WEFTLT_R_16BF),
        checkpoint({t5 + "wi_0", t5 + "wi_1", t5 + "wo"}, WEFTLT_R_32F)}) {
    const TemporaryFile file(contents);
    const Result result = run("checkpoint_ffn", file.path());
    EXPECT_EQ(result.exitCode, 0) << result.out << result.errors;
    EXPECT_THAT(result.out,
                testing::AllOf(HasSubstr("41 -> 75 -> 41"), HasSubstr("packed, fused")));

    const Result missing = run("checkpoint_ffn", file.path() + " --layer 3");
    EXPECT_EQ(missing.exitCode, 1);
    EXPECT_THAT(missing.errors, HasSubstr("has no tensor \"model.layers.3.mlp.gate_proj.weight\""));
  }
}

}  // namespace
}  // namespace weftlt::test
