// The plug-in by its default route, through ggml alone. The reference is ggml's dequantiser and
// sums in double.
#include <ggml-cpu.h>
#include <gmock/gmock.h>
#include <sys/mman.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <future>
#include <numeric>

#include "extra_types.h"
#include "graph.h"

namespace weftlt::test {
namespace {

constexpr std::array kTypes{GGML_TYPE_F32,  GGML_TYPE_F16,    GGML_TYPE_BF16,   GGML_TYPE_Q4_0,
                            GGML_TYPE_Q4_1, GGML_TYPE_Q5_0,   GGML_TYPE_Q5_1,   GGML_TYPE_Q8_0,
                            GGML_TYPE_Q2_K, GGML_TYPE_Q3_K,   GGML_TYPE_Q4_K,   GGML_TYPE_Q5_K,
                            GGML_TYPE_Q6_K, GGML_TYPE_IQ4_NL, GGML_TYPE_IQ4_XS, GGML_TYPE_MXFP4,
                            GGML_TYPE_NVFP4};

ggml_tensor* trialProduct(ggml_context* context, ggml_tensor* weight) {
  const Sizes sizes{weight->ne[0], 512, weight->ne[2], weight->ne[3]};
  return ggml_mul_mat(context, weight, ggml_new_tensor(context, GGML_TYPE_F32, 4, sizes.data()));
}

const float* rowOf(const ggml_tensor* tokens, std::int64_t i1, std::int64_t i2 = 0,
                   std::int64_t i3 = 0) {
  const ggml_tensor* whole = tokens->view_src != nullptr ? tokens->view_src : tokens;
  return reinterpret_cast<const float*>(static_cast<const char*>(whole->data) + tokens->view_offs +
                                        i1 * tokens->nb[1] + i2 * tokens->nb[2] +
                                        i3 * tokens->nb[3]);
}

/// Tokens lie in [-1, 1], so rounding one to int8 or to bf16 moves it by no more than this.
constexpr double kRounded = 0.5 / 127;
constexpr double kExact = 0;

void expectRow(const float* given, const LoadedWeight& weight, std::int64_t matrix,
               const float* token, double tokenError) {
  const std::int64_t m = weight.tensor->ne[1];
  for (std::int64_t i = 0; i < m; ++i) {
    double sum = 0;
    double magnitude = 0;
    for (const float* x = token; const double w : weight.row(matrix * m + i)) {
      sum += w * *x++;
      magnitude += std::abs(w);
    }
    ASSERT_NEAR(given[i], sum, magnitude * (tokenError + 1e-6)) << "row " << i;
  }
}

void expectProduct(const LoadedWeight& weight, Graph& graph, ggml_tensor* tokens, bool exact,
                   int threads = 2) {
  ggml_tensor* product = ggml_mul_mat(graph, weight.tensor, tokens);
  if (exact) ggml_prec_set_src(product, GGML_PREC_F32, 1);
  const std::vector<float> results = graph.run(product, threads);
  const std::int64_t* w = weight.tensor->ne;
  const std::int64_t* x = tokens->ne;
  for (std::int64_t row = 0; row < ggml_nrows(tokens); ++row) {
    const std::int64_t i2 = row / x[1] % x[2];
    const std::int64_t i3 = row / x[1] / x[2];
    expectRow(&results[row * w[1]], weight, i2 * w[2] / x[2] + i3 * w[3] / x[3] * w[2],
              rowOf(tokens, row % x[1], i2, i3), exact ? kExact : kRounded);
  }
}

void expectProduct(const LoadedWeight& weight, std::int64_t n, bool exact = true) {
  Graph graph;
  expectProduct(weight, graph, graph.tokens({weight.tensor->ne[0], n, 1, 1}), exact);
}

std::int64_t residentKiB(const std::string& kind) {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != kind + ":") {
  }
  std::int64_t size = 0;
  status >> size;
  return size;
}

class Plugin : public testing::Test {
 protected:
  static void SetUpTestSuite() {
#ifndef __x86_64__
    std::string names;
    for (const ggml_type type : kTypes) names += ggml_type_name(type) + std::string(",");
    setenv("WEFTLT_LLAMA_TYPES", names.c_str(), 1);
#endif
    ASSERT_NE(ggml_backend_load(WEFTLT_PLUGIN), nullptr);
  }
};

struct EachType : Plugin, testing::WithParamInterface<ggml_type> {};

INSTANTIATE_TEST_SUITE_P(, EachType, testing::ValuesIn(kTypes),
                         [](const auto& type) { return ggml_type_name(type.param); });

TEST_P(EachType, IsTakenKeptAndMultiplied) {
  const Sizes sizes{512, 35, 1, 1};
  EXPECT_EQ(placeFor(GetParam(), sizes, trialProduct), pluginsType());
  const LoadedWeight weight(GetParam(), sizes);
  for (const int n : {1, 5, 70}) {
    expectProduct(weight, n, true);
    expectProduct(weight, n, false);
  }
  EXPECT_EQ(weight.readBack(), weight.bytes);

  // ggml's kernels read the room that `data` points to, which would have been filled for them.
  const auto* room = static_cast<const std::uint8_t*>(weight.tensor->data);
  EXPECT_EQ(std::count(room, room + weight.bytes.size(), 0), weight.bytes.size());
}

TEST_P(EachType, GivesTheSameBitsOnAnyNumberOfThreads) {
  const LoadedWeight weight(GetParam(), {512, 200, 1, 1});
  const auto resultsOn = [&](int threads) {
    Graph graph;
    return graph.run(ggml_mul_mat(graph, weight.tensor, graph.tokens({512, 67, 1, 1})), threads);
  };
  for (const int threads : {2, 3, 7}) EXPECT_EQ(resultsOn(threads), resultsOn(1));
}

TEST_P(EachType, RoutesTokensToExperts) {
  constexpr int kUsed = 3;
  constexpr int kRows = 19;
  const LoadedWeight weight(GetParam(), {256, kRows, 6, 1});
  for (const auto& [n, copies] : {std::pair{1, 1}, {4, kUsed}, {50, 1}}) {
    // Of each token's four ids, three are used. Expert 5 never is, and -1 asks for zeros.
    std::vector<std::int32_t> ids(n * 4);
    for (int i = 0; i < n * 4; ++i) ids[i] = (i * 5 + i / 4) % 6 - 1;
    Graph graph;
    ggml_tensor* tokens = graph.tokens({256, copies, n, 1});
    ggml_tensor* used = ggml_view_2d(graph, graph.ids(4, ids), kUsed, n, 4 * sizeof ids[0], 0);
    const auto results = graph.run(ggml_mul_mat_id(graph, weight.tensor, tokens, used), 3);
    for (int row = 0; row < n * kUsed; ++row) {
      const std::span given(&results[row * kRows], kRows);
      if (const int expert = ids[row / kUsed * 4 + row % kUsed]; expert < 0) {
        EXPECT_EQ(std::ranges::count(given, 0), kRows);
      } else {
        expectRow(given.data(), weight, expert, rowOf(tokens, row % copies, row / kUsed), kRounded);
      }
    }
  }
}

TEST_F(Plugin, TakesStacksOfMatricesAndTokensInAnyOrder) {
  for (const Sizes& sizes : {Sizes{64, 20, 1, 1}, Sizes{64, 20, 2, 1}, Sizes{64, 20, 2, 3}}) {
    const LoadedWeight weight(GGML_TYPE_Q8_0, sizes);
    Graph graph;
    expectProduct(weight, graph, graph.tokens({64, 5, 4, 6}), true);
    expectProduct(weight, graph, ggml_permute(graph, graph.tokens({64, 4, 30, 6}), 0, 2, 1, 3),
                  true);
  }
  Graph graph;
  ggml_tensor* wide = graph.tokens({100, 5, 1, 1});
  expectProduct({GGML_TYPE_F16, {64, 20, 1, 1}}, graph,
                ggml_view_2d(graph, wide, 64, 5, wide->nb[1], sizeof(float)), true);
}

TEST_F(Plugin, LeavesEmbeddingsSmallWeightsAndOtherTypes) {
  const auto lookUp = [](ggml_context* context, ggml_tensor* weight) {
    return ggml_get_rows(context, weight, ggml_new_tensor_1d(context, GGML_TYPE_I32, 512));
  };
  EXPECT_NE(placeFor(GGML_TYPE_Q8_0, {256, 64, 1, 1}, lookUp), pluginsType());
  EXPECT_NE(placeFor(GGML_TYPE_F32, {256, 1, 1, 1}, trialProduct), pluginsType());
  EXPECT_NE(placeFor(GGML_TYPE_IQ2_XXS, {256, 64, 1, 1}, trialProduct), pluginsType());
}

TEST_F(Plugin, LetsGgmlReadAWeightThatItHolds) {
  const LoadedWeight weight(GGML_TYPE_Q4_K, {256, 40, 1, 1});
  Graph graph;
  const std::array row{37};
  EXPECT_EQ(graph.run(ggml_get_rows(graph, weight.tensor, graph.ids(1, row))), weight.row(37));
  expectProduct(weight, 3);

  const LoadedWeight fused(GGML_TYPE_F32, {64, 40, 1, 1});
  const std::size_t stride = fused.tensor->nb[1];
  ggml_tensor* half = ggml_view_2d(graph, fused.tensor, 64, 20, stride, 20 * stride);
  ggml_tensor* token = graph.tokens({64, 1, 1, 1});
  const std::vector<float> second = graph.run(ggml_mul_mat(graph, half, token));
  const std::vector<float> both = graph.run(ggml_mul_mat(graph, fused.tensor, token));
  EXPECT_THAT(second, testing::Pointwise(testing::FloatNear(1e-5), std::span(both).last(20)));
}

TEST_F(Plugin, FollowsWritesToAWeight) {
  LoadedWeight weight(GGML_TYPE_F32, {64, 20, 1, 1});
  const std::span values(reinterpret_cast<float*>(weight.bytes.data()), 64 * 20);
  values[70] = 9;
  ggml_backend_tensor_set(weight.tensor, &values[70], 70 * sizeof(float), sizeof(float));
  expectProduct(weight, 2);

  Graph graph;
  graph.run(ggml_scale_inplace(graph, weight.tensor, 2));
  for (float& value : values) value *= 2;
  expectProduct(weight, 2);

  std::ranges::reverse(values);
  ggml_backend_tensor_set(weight.tensor, values.data(), 0, values.size_bytes());
  expectProduct(weight, 2);
  EXPECT_EQ(weight.readBack(), weight.bytes);
}

TEST_F(Plugin, ServesSeveralContextsAtOnceAndEveryLengthOfPrompt) {
  const LoadedWeight weight(GGML_TYPE_Q4_0, {32, 16, 1, 1});
  const auto serve = [&] {
    for (int n = 1; n < 300; ++n) {
      Graph graph;
      expectProduct(weight, graph, graph.tokens({32, n, 1, 1}), false, 1 + (n % 50 == 0));
    }
  };
  std::future<void> other = std::async(std::launch::async, serve);
  serve();
  other.get();
}

TEST_F(Plugin, FreesWhatAModelHeld) {
  const auto loadAndFree = [] { expectProduct({GGML_TYPE_F16, {4096, 1100, 1, 1}}, 1); };
  for (int i = 0; i < 3; ++i) loadAndFree();
  const std::int64_t before = residentKiB("RssAnon");
  for (int i = 0; i < 6; ++i) loadAndFree();
  EXPECT_LT(residentKiB("RssAnon") - before, 8 << 10);
}

TEST_F(Plugin, ReleasesAFilesPagesAndNoOthers) {
  LoadedWeight weight(GGML_TYPE_F32, {4096, 1100, 1, 1});
  const std::size_t size = weight.bytes.size();
  std::FILE* file = std::tmpfile();
  std::fwrite(weight.bytes.data(), 1, size, file);
  std::fflush(file);
  const auto map = [&](int access, int sharing) {
    return std::span(static_cast<std::uint8_t*>(
                         mmap(nullptr, size, access, sharing | MAP_POPULATE, fileno(file), 0)),
                     size);
  };

  const std::span shared = map(PROT_READ, MAP_SHARED);
  const std::int64_t before = residentKiB("VmRSS");
  ggml_backend_tensor_set(weight.tensor, shared.data(), 0, size);
  EXPECT_GT(before - residentKiB("VmRSS"), 0.8 * size / 1024);
  EXPECT_TRUE(std::ranges::equal(shared, weight.bytes));

  // Releasing these would undo the change.
  const std::span changed = map(PROT_READ | PROT_WRITE, MAP_PRIVATE);
  weight.bytes[size / 2] = ++changed[size / 2];
  mprotect(changed.data(), size, PROT_READ);
  ggml_backend_tensor_set(weight.tensor, changed.data(), 0, size);
  EXPECT_TRUE(std::ranges::equal(changed, weight.bytes));
  EXPECT_TRUE(weight.readBack() == weight.bytes);
  std::fclose(file);
}

/// In a process of its own, since ggml's list is made once. It ends with 0 if `check` holds.
void expectInANewProcess(const std::function<bool()>& check, const char* message) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(std::exit(check() ? 0 : 1), testing::ExitedWithCode(0), message);
}

bool staysOff(const char* plugin) {
  return ggml_backend_load(plugin) == nullptr && pluginsType() == nullptr;
}

TEST(Loading, NeedsNoCallIfItIsPreloaded) {
  setenv("WEFTLT_LLAMA_TYPES", "q4_0", 1);
  setenv("LD_PRELOAD", WEFTLT_PLUGIN, 1);
  expectInANewProcess(
      [] {
        const auto takes = [](ggml_type type) {
          return placeFor(type, {256, 64, 1, 1}, trialProduct) == pluginsType();
        };
        return takes(GGML_TYPE_Q4_0) && !takes(GGML_TYPE_Q8_0);
      },
      "loaded weftLt");
  unsetenv("LD_PRELOAD");
  unsetenv("WEFTLT_LLAMA_TYPES");
}

TEST(Loading, StaysOffInAnotherCommit) {
  expectInANewProcess([] { return staysOff(WEFTLT_OTHER_PLUGIN); }, "runs as stock.*0123456");
}

TEST(Loading, StaysOffAfterTheFirstModel) {
  expectInANewProcess(
      [] {
        setenv("WEFTLT_LLAMA_TYPES", "q4_0", 1);
        return pluginsType() == nullptr && staysOff(WEFTLT_PLUGIN);
      },
      "before the first model");
}

TEST(Loading, StaysOffWithUntimedKernelsOrAnUnknownType) {
  for (const auto& [name, value, message] :
       {std::array{"WEFTLT_MAX_ISA", "scalar", "have not been timed"},
        std::array{"WEFTLT_LLAMA_LOSSLESS", "yes", "must be 0 or 1"},
        std::array{"WEFTLT_LLAMA_TYPES", "q4_k_m", "only these names.* q4_k "}}) {
    expectInANewProcess(
        [&] {
          unsetenv("WEFTLT_LLAMA_TYPES");
          return setenv(name, value, 1) == 0 && staysOff(WEFTLT_PLUGIN);
        },
        message);
  }
}

TEST(Loading, HoldsBf16LosslesslyIfAskedUntilItsValuesAreTooWild) {
  expectInANewProcess(
      [] {
        setenv("WEFTLT_LLAMA_TYPES", "bf16", 1);
        setenv("WEFTLT_LLAMA_LOSSLESS", "1", 1);
        ggml_backend_load(WEFTLT_PLUGIN);
        LoadedWeight weight(GGML_TYPE_BF16, {160, 70, 1, 1});
        const auto expectKeptAndMultiplied = [&] {
          for (const int n : {1, 5, 70}) expectProduct(weight, n, n == 5);
          EXPECT_EQ(weight.readBack(), weight.bytes);
        };
        expectKeptAndMultiplied();
        for (int k = 0; k < 60; ++k) weight.bytes[2 * k + 1] = k;
        ggml_backend_tensor_set(weight.tensor, weight.bytes.data(), 0, weight.bytes.size());
        expectKeptAndMultiplied();
        return !testing::Test::HasFailure();
      },
      "weights .1 bf16_lossless.");
}

TEST(Loading, TakesOnlyTheNamedTypesAndSaysSo) {
  expectInANewProcess(
      [] {
        setenv("WEFTLT_LLAMA_TYPES", "Q4_K, f16", 1);
        ggml_backend_unload(ggml_backend_load(WEFTLT_PLUGIN));
        ggml_backend_load(WEFTLT_PLUGIN);
        const Sizes sizes{256, 64, 1, 1};
        expectProduct({GGML_TYPE_Q4_K, sizes}, 1);
        return std::ranges::count(extraTypes(), pluginsType()) == 1 &&
               placeFor(GGML_TYPE_Q4_K, sizes, trialProduct) == pluginsType() &&
               placeFor(GGML_TYPE_Q8_0, sizes, trialProduct) != pluginsType();
      },
      "took 0 MiB of weights .1 q4_K.");
}

}  // namespace
}  // namespace weftlt::test
