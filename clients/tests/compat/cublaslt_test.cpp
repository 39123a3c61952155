// The calls that programs make of cuBLASLt.
#include <cublasLt.h>

#include <array>
#include <cstring>
#include <set>

#include "tests/compat/values.h"

namespace weftlt::test::cublas {
namespace {

constexpr cublasStatus_t kDone = CUBLAS_STATUS_SUCCESS;

/// D = A' * B + beta * C, with descriptors on the stack.
struct Matmul {
  Matmul(std::array<cudaDataType_t, 4> types, int m, int n, int k)
      : a(types[0], k, m), b(types[1], k, n), c(types[2], m, n), d(types[3], m, n) {
    EXPECT_EQ(cublasLtCreate(&own), kDone);
    handle = own;
    EXPECT_EQ(cublasLtMatmulDescInit(&desc, CUBLAS_COMPUTE_32F, CUDA_R_32F), kDone);
    set(CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_T);
    int index = 0;
    for (const Values* values : {&a, &b, &c, &d}) {
      EXPECT_EQ(cublasLtMatrixLayoutInit(&layouts[index], types[index], values->rows, values->cols,
                                         values->rows),
                kDone);
      ++index;
    }
  }
  Matmul(const Matmul&) = delete;
  ~Matmul() { cublasLtDestroy(own); }

  template <class T>
  void set(cublasLtMatmulDescAttributes_t attribute, T value) {
    EXPECT_EQ(cublasLtMatmulDescSetAttribute(&desc, attribute, &value, sizeof value), kDone);
  }

  template <class T>
  void set(int layout, cublasLtMatrixLayoutAttribute_t attribute, T value) {
    EXPECT_EQ(cublasLtMatrixLayoutSetAttribute(&layouts[layout], attribute, &value, sizeof value),
              kDone);
  }

  cublasStatus_t choose() {
    return cublasLtMatmulAlgoGetHeuristic(handle, &desc, &layouts[0], &layouts[1], &layouts[2],
                                          &layouts[3], nullptr, 1, &chosen, &found);
  }

  cublasStatus_t check(const cublasLtMatmulAlgo_t& algo) {
    return cublasLtMatmulAlgoCheck(handle, &desc, &layouts[0], &layouts[1], &layouts[2],
                                   &layouts[3], &algo, &chosen);
  }

  cublasStatus_t run(const cublasLtMatmulAlgo_t* algo = nullptr) {
    return cublasLtMatmul(handle, &desc, &alpha, a.data(), &layouts[0], b.data(), &layouts[1],
                          &beta, c.data(), &layouts[2], d.data(), &layouts[3], algo, nullptr, 0,
                          nullptr);
  }

  void chooseAndRun() {
    ASSERT_EQ(choose(), kDone) << weftLtGetLastErrorMessage();
    ASSERT_EQ(run(&chosen.algo), kDone) << weftLtGetLastErrorMessage();
  }

  void expectProduct() {
    expectValues(d, [&](int m, int n) { return alpha * dot(a, b, m, n) + beta * c(m, n); });
  }

  Values a, b, c, d;
  float alpha = 1, beta = 0;
  cublasLtHandle_t own = nullptr, handle = nullptr;
  cublasLtMatmulDescOpaque_t desc;
  std::array<cublasLtMatrixLayoutOpaque_t, 4> layouts;
  cublasLtMatmulHeuristicResult_t chosen{};
  int found = -1;
};

constexpr std::array kFloats{CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F};

/// One scale for each block of a column, in tiles of 128 columns by 4 blocks.
struct TiledScales {
  TiledScales(const Values& values, bool nvfp4)
      : length(nvfp4 ? 16 : 32),
        tilesDown((values.rows + 4 * length - 1) / (4 * length)),
        scales(nvfp4 ? CUDA_R_8F_E4M3 : CUDA_R_8F_UE8M0, 0) {
    scales.rows = 512 * tilesDown * ((values.cols + 127) / 128);
    scales.bytes.resize(scales.rows);
    std::minstd_rand random(values.cols);
    for (auto& code : scales.bytes) code = nvfp4 ? 0x30 + random() % 16 : 126 + random() % 3;
  }

  double operator()(int row, int col) const {
    const int block = row / length, tile = col / 128 * tilesDown + block / 4;
    return scales(tile * 512 + col % 32 * 16 + col % 128 / 32 * 4 + block % 4);
  }

  Element times(const Values& values) const {
    return [&](int row, int col) { return values(row, col) * (*this)(row, col); };
  }

  int mode() const {
    return length == 16 ? CUBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE4M3
                        : CUBLASLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0;
  }

  int length, tilesDown;
  Values scales;
};

struct ScaledMatmul : Matmul {
  ScaledMatmul(cudaDataType_t inputs, cudaDataType_t output, int m, int n, int k)
      : Matmul({inputs, inputs, CUDA_R_16BF, output}, m, n, k),
        ofA(a, inputs == CUDA_R_4F_E2M1),
        ofB(b, inputs == CUDA_R_4F_E2M1) {
    set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, ofA.mode());
    set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, ofB.mode());
    set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, ofA.scales.data());
    set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, ofB.scales.data());
    beta = 2;
  }

  double truth(int m, int n) const {
    return dot(ofA.times(a), ofB.times(b), a.rows, m, n) + beta * c(m, n);
  }

  TiledScales ofA, ofB;
};

TEST(CublasLt, ReadsNvfp4AndMxfp8InTiles) {
  for (const cudaDataType_t type : {CUDA_R_4F_E2M1, CUDA_R_8F_E4M3}) {
    ScaledMatmul matmul(type, CUDA_R_32F, 131, 3, 154);
    matmul.chooseAndRun();
    expectValues(matmul.d, [&](int m, int n) { return matmul.truth(m, n); });
  }
}

TEST(CublasLt, WritesNvfp4AndMxfp8WithTheirScales) {
  for (const cudaDataType_t type : {CUDA_R_4F_E2M1, CUDA_R_8F_E4M3}) {
    const bool nvfp4 = type == CUDA_R_4F_E2M1;
    ScaledMatmul matmul(type, type, 70, 34, 32);
    TiledScales out(matmul.d, nvfp4);
    const float factor = nvfp4 ? 0.25 : 1;
    if (nvfp4) matmul.set(CUBLASLT_MATMUL_DESC_D_SCALE_POINTER, &factor);
    matmul.set(CUBLASLT_MATMUL_DESC_D_OUT_SCALE_MODE, out.mode());
    matmul.set(CUBLASLT_MATMUL_DESC_D_OUT_SCALE_POINTER, out.scales.data());
    matmul.chooseAndRun();

    for (int n = 0; n < matmul.d.cols; ++n) {
      for (int first = 0; first < matmul.d.rows; first += out.length) {
        double amax = 0;
        for (int m = first; m < std::min(first + out.length, matmul.d.rows); ++m)
          amax = std::max(amax, std::abs(matmul.truth(m, n)));
        ASSERT_EQ(out(first, n), nvfp4 ? out.scales.rounded(amax / 6 * factor)
                                       : std::exp2(std::ceil(std::log2(amax / 448))));
      }
    }
    expectValues(matmul.d, [&](int m, int n) { return matmul.truth(m, n) * factor / out(m, n); });
  }
}

TEST(CublasLt, ScalesDBeforeItIsQuantised) {
  // Under each factor, the first value is near a tie of the block's scale, and the rest near ties
  // of FP4.
  for (int step = 1; step < 200; ++step) {
    Matmul matmul({CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, CUDA_R_4F_E2M1}, 8, 1, 1);
    const float factor = static_cast<float>(step) / 7;
    const std::array scaled{6.375F, .25F, .75F, 1.25F, 1.75F, 2.5F, 3.5F, 5.F};
    for (int m = 0; m < 8; ++m) matmul.a.set(m, scaled[m] / factor);
    matmul.b.set(0, 1);
    TiledScales out(matmul.d, true);
    matmul.set(CUBLASLT_MATMUL_DESC_D_SCALE_POINTER, &factor);
    matmul.set(CUBLASLT_MATMUL_DESC_D_OUT_SCALE_MODE, out.mode());
    matmul.set(CUBLASLT_MATMUL_DESC_D_OUT_SCALE_POINTER, out.scales.data());
    ASSERT_EQ(matmul.run(), kDone) << weftLtGetLastErrorMessage();
    const auto value = [&](int m) { return static_cast<float>(matmul.a(0, m)) * factor; };
    ASSERT_EQ(out(0, 0), out.scales.rounded(value(0) / 6)) << step;
    const float reciprocal = 1 / static_cast<float>(out(0, 0));
    expectValues(matmul.d, [&](int m, int) { return value(m) * reciprocal; });
  }
}

TEST(CublasLt, GivesEachNvfp4MatrixOfABatchItsOwnScales) {
  ScaledMatmul matmul(CUDA_R_4F_E2M1, CUDA_R_32F, 256, 1, 32);
  // Two weights of 128 rows, whose scales are a tile each, and one token.
  for (int layout = 0; layout < 4; ++layout)
    matmul.set(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 2);
  matmul.set(0, CUBLASLT_MATRIX_LAYOUT_COLS, std::uint64_t{128});
  matmul.set(0, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, std::int64_t{128 * 32});
  for (const int layout : {2, 3}) {
    matmul.set(layout, CUBLASLT_MATRIX_LAYOUT_ROWS, std::uint64_t{128});
    matmul.set(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, std::int64_t{128});
  }
  matmul.chooseAndRun();
  expectValues(matmul.d, [&](int m, int n) { return matmul.truth(m, n); });
}

TEST(CublasLt, SharesTheBlockScalesOfASharedWeight) {
  for (const cudaDataType_t type : {CUDA_R_4F_E2M1, CUDA_R_8F_E4M3}) {
    // One weight, and two matrices of 128 tokens, whose scales are a tile each.
    ScaledMatmul matmul(type, CUDA_R_32F, 3, 256, 64);
    for (int layout = 0; layout < 4; ++layout)
      matmul.set(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 2);
    for (const int layout : {1, 2, 3}) {
      matmul.set(layout, CUBLASLT_MATRIX_LAYOUT_COLS, std::uint64_t{128});
      matmul.set(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                 std::int64_t{128} * (layout == 1 ? 64 : 3));
    }
    matmul.chooseAndRun();
    expectValues(matmul.d, [&](int m, int n) { return matmul.truth(m, n); });
  }
}

TEST(CublasLt, RefusesNvfp4WhoseBlocksAreNotAlongK) {
  ScaledMatmul matmul(CUDA_R_4F_E2M1, CUDA_R_32F, 32, 2, 32);
  matmul.set(CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_N);
  EXPECT_EQ(matmul.run(), CUBLAS_STATUS_NOT_SUPPORTED);
  expectMessage("innermost");
}

TEST(CublasLt, ReadsNoCodeOfACallThatIsWrongOrEmpty) {
  Matmul matmul({CUDA_R_4F_E2M1, CUDA_R_8F_E4M3, CUDA_R_32F, CUDA_R_32F}, 4, 2, 32);
  // Each column but the first is far outside the matrix.
  matmul.set(0, CUBLASLT_MATRIX_LAYOUT_LD, std::int64_t{1} << 50);
  matmul.set(0, CUBLASLT_MATRIX_LAYOUT_ROWS, std::uint64_t{64});
  EXPECT_EQ(matmul.run(), CUBLAS_STATUS_INVALID_VALUE);
  expectMessage("their K must be equal");

  // An expert with no tokens.
  matmul.set(0, CUBLASLT_MATRIX_LAYOUT_ROWS, std::uint64_t{32});
  for (const int layout : {1, 2, 3})
    matmul.set(layout, CUBLASLT_MATRIX_LAYOUT_COLS, std::uint64_t{0});
  EXPECT_EQ(matmul.run(), kDone) << weftLtGetLastErrorMessage();
}

TEST(CublasLt, TakesTheBiasOfNarrowInputsAsBf16) {
  for (const cudaDataType_t type : {CUDA_R_4F_E2M1, CUDA_R_8F_E4M3}) {
    ScaledMatmul matmul(type, CUDA_R_32F, 9, 2, 32);
    Values bias(CUDA_R_16BF, 9);
    matmul.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
    matmul.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias.data());
    matmul.chooseAndRun();
    expectValues(matmul.d, [&](int m, int n) { return matmul.truth(m, n) + bias(m); });
  }
}

// As PyTorch's _scaled_mm and FlashInfer's bmm_fp8 do.
TEST(CublasLt, TakesACublasHandleForAnFp8Matmul) {
  Matmul matmul({CUDA_R_8F_E4M3, CUDA_R_8F_E5M2, CUDA_R_16BF, CUDA_R_16BF}, 17, 3, 40);
  std::array<std::byte, 64> cublasHandle{};
  matmul.handle = reinterpret_cast<cublasLtHandle_t>(cublasHandle.data());
  Values ofA(CUDA_R_32F, 17), ofB(CUDA_R_32F, 3);
  matmul.set(CUBLASLT_MATMUL_DESC_FAST_ACCUM, std::int8_t{1});
  matmul.set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, ofA.data());
  matmul.set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, ofB.data());
  for (const auto mode : {CUBLASLT_MATMUL_DESC_A_SCALE_MODE, CUBLASLT_MATMUL_DESC_B_SCALE_MODE})
    matmul.set(mode, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F);
  matmul.chooseAndRun();
  expectValues(matmul.d,
               [&](int m, int n) { return ofA(m) * ofB(n) * dot(matmul.a, matmul.b, m, n); });
  EXPECT_GE(cublasLtGetVersion(), 120900U);  // which callers ask before they use these scales
}

TEST(CublasLt, RefusesAHandleThatIsNullOrDestroyed) {
  Matmul matmul(kFloats, 2, 2, 2);
  ASSERT_EQ(cublasLtCreate(&matmul.handle), kDone);
  ASSERT_EQ(cublasLtDestroy(matmul.handle), kDone);
  EXPECT_EQ(matmul.run(), CUBLAS_STATUS_NOT_INITIALIZED);
  matmul.handle = nullptr;
  EXPECT_EQ(matmul.run(), CUBLAS_STATUS_NOT_INITIALIZED);
  EXPECT_STREQ(cublasLtGetStatusName(matmul.run()), "CUBLAS_STATUS_NOT_INITIALIZED");
}

TEST(CublasLt, RefusesWhereProgramsFallBack) {
  const float one = 1;
  const std::vector<std::pair<const char*, std::function<void(Matmul&)>>> cases{
      {"epilogue is 192",
       [](Matmul& m) { m.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_DGELU); }},
      {"pointer mode is 2", [](Matmul& m) { m.set(CUBLASLT_MATMUL_DESC_POINTER_MODE, 2); }},
      {"FILL_MODE",
       [](Matmul& m) { m.set(CUBLASLT_MATMUL_DESC_FILL_MODE, CUBLAS_FILL_MODE_LOWER); }},
      {"C_SCALE_MODE", [](Matmul& m) { m.set(CUBLASLT_MATMUL_DESC_C_SCALE_MODE, 2); }},
      {"D_OUT_SCALE_MODE", [](Matmul& m) { m.set(CUBLASLT_MATMUL_DESC_D_OUT_SCALE_MODE, 1); }},
      {"need FP8 or FP4", [](Matmul& m) { m.set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, 1); }},
      {"AUX", [&](Matmul& m) { m.set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_POINTER, &one); }},
      {"batch stride",
       [](Matmul& m) { m.set(CUBLASLT_MATMUL_DESC_BETA_BATCH_STRIDE, std::int64_t{1}); }},
      {"PER_BATCH_SCALAR_32F", [](Matmul& m) { m.set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, 6); }},
      {"pointer arrays",
       [](Matmul& m) {
         m.set(0, CUBLASLT_MATRIX_LAYOUT_BATCH_MODE, CUBLASLT_BATCH_MODE_POINTER_ARRAY);
         m.set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F);
       }},
      {"order is 2",
       [](Matmul& m) { m.set(0, CUBLASLT_MATRIX_LAYOUT_ORDER, CUBLASLT_ORDER_COL32); }},
      {"type is 4", [](Matmul& m) { m.set(1, CUBLASLT_MATRIX_LAYOUT_TYPE, CUDA_C_32F); }},
      {"type is 31", [](Matmul& m) { m.set(0, CUBLASLT_MATRIX_LAYOUT_TYPE, CUDA_R_6F_E2M3); }},
      {"type is 16", [](Matmul& m) { m.set(0, CUBLASLT_MATRIX_LAYOUT_TYPE, CUDA_R_4I); }},
      {"plane offset",
       [](Matmul& m) { m.set(3, CUBLASLT_MATRIX_LAYOUT_PLANE_OFFSET, std::int64_t{8}); }}};
  for (const auto& [message, change] : cases) {
    Matmul matmul(kFloats, 4, 4, 4);
    const auto before = matmul.d.bytes;
    change(matmul);
    EXPECT_EQ(matmul.choose(), CUBLAS_STATUS_NOT_SUPPORTED) << message;
    EXPECT_EQ(matmul.found, 0);
    EXPECT_EQ(matmul.run(), CUBLAS_STATUS_NOT_SUPPORTED);
    expectMessage(message);
    EXPECT_EQ(matmul.d.bytes, before);
  }

  Matmul matmul(kFloats, 4, 4, 4);
  matmul.set(CUBLASLT_MATMUL_DESC_D_SCALE_POINTER, &one);
  EXPECT_EQ(matmul.run(), CUBLAS_STATUS_INVALID_VALUE);
  expectMessage("only for an FP8 or FP4 D");
}

TEST(CublasLt, LetsASearchFindEachKernelOnce) {
  Matmul matmul(kFloats, 20, 3, 9);
  const auto withTypes = [&](auto function, auto... rest) {
    return function(matmul.handle, CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F,
                    CUDA_R_32F, CUDA_R_32F, rest...);
  };
  std::array<int, 32> ids{};
  int count = 0;
  ASSERT_EQ(withTypes(cublasLtMatmulAlgoGetIds, 32, ids.data(), &count), kDone);
  std::set<int> ran;
  for (int index = 0; index < count; ++index) {
    cublasLtMatmulAlgo_t algo;
    ASSERT_EQ(withTypes(cublasLtMatmulAlgoInit, ids[index], &algo), kDone);
    std::size_t tileBytes = 1;
    int splits = 1, id = 0;
    EXPECT_EQ(cublasLtMatmulAlgoCapGetAttribute(&algo, CUBLASLT_ALGO_CAP_TILE_IDS, nullptr, 0,
                                                &tileBytes),
              kDone);
    EXPECT_EQ(cublasLtMatmulAlgoCapGetAttribute(&algo, CUBLASLT_ALGO_CAP_SPLITK_SUPPORT, &splits,
                                                sizeof splits, nullptr),
              kDone);
    EXPECT_EQ(tileBytes + splits, 0U);
    for (const std::uint16_t cluster : {0, 2}) {
      cublasLtMatmulAlgoConfigSetAttribute(&algo, CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID, &cluster,
                                           sizeof cluster);
      if (matmul.check(algo) != kDone) continue;
      matmul.alpha += 1;
      ASSERT_EQ(matmul.run(&algo), kDone);
      matmul.expectProduct();
      cublasLtMatmulAlgoConfigGetAttribute(&algo, CUBLASLT_ALGO_CONFIG_ID, &id, sizeof id, nullptr);
      EXPECT_TRUE(ran.insert(id).second);
    }
  }
  EXPECT_GE(ran.size(), 2U);

  // An id and a configuration that were stored for cuBLASLt itself.
  cublasLtMatmulAlgo_t stored;
  const int splits = 8;
  ASSERT_EQ(withTypes(cublasLtMatmulAlgoInit, 21, &stored), kDone);
  cublasLtMatmulAlgoConfigSetAttribute(&stored, CUBLASLT_ALGO_CONFIG_SPLITK_NUM, &splits,
                                       sizeof splits);
  matmul.alpha = -1;
  ASSERT_EQ(matmul.run(&stored), kDone);
  matmul.expectProduct();
}

TEST(CublasLt, RunsAnAlgoOnSizesThatItsKernelDoesNotTake) {
  Matmul usual(kFloats, 4, 3, 5), empty(kFloats, 4, 3, 0);
  std::array<cublasLtMatmulHeuristicResult_t, 32> results{};
  auto& [a, b, c, d] = usual.layouts;
  ASSERT_EQ(cublasLtMatmulAlgoGetHeuristic(usual.handle, &usual.desc, &a, &b, &c, &d, nullptr, 32,
                                           results.data(), &usual.found),
            kDone);
  int unsuited = 0;
  for (int index = 0; index < usual.found; ++index) {
    unsuited += empty.check(results[index].algo) == CUBLAS_STATUS_NOT_SUPPORTED;
    empty.beta += 1;
    ASSERT_EQ(empty.run(&results[index].algo), kDone);
    empty.expectProduct();
  }
  EXPECT_GT(unsuited, 0);
}

TEST(CublasLt, KeepsWithinAnOlderToolkitsSmallerLayout) {
  constexpr int kOldBytes = 64;
  cublasLtMatrixLayoutOpaque_t layout;
  std::memset(&layout, 0xAB, sizeof layout);
  ASSERT_EQ(cublasLtMatrixLayoutInit_internal(&layout, kOldBytes, CUDA_R_16F, 3, 5, 7), kDone);
  const void* array = &layout;
  EXPECT_EQ(cublasLtMatrixLayoutSetAttribute(&layout, CUBLASLT_GROUPED_MATRIX_LAYOUT_LD_ARRAY,
                                             &array, sizeof array),
            CUBLAS_STATUS_NOT_SUPPORTED);
  std::int64_t ld = 0;
  EXPECT_EQ(cublasLtMatrixLayoutGetAttribute(&layout, CUBLASLT_MATRIX_LAYOUT_LD, &ld, 4, nullptr),
            CUBLAS_STATUS_INVALID_VALUE);
  EXPECT_EQ(cublasLtMatrixLayoutGetAttribute(&layout, CUBLASLT_MATRIX_LAYOUT_LD, &ld, 8, nullptr),
            kDone);
  EXPECT_EQ(ld, 7);
  EXPECT_THAT(std::vector(layout.data + kOldBytes / 8, std::end(layout.data)),
              testing::Each(0xABABABABABABABAB));
}

TEST(CublasLt, RunsAllGroupsOrNone) {
  constexpr int kGroups = 4;
  std::array<int, kGroups> m{5, 0, 33, 4}, n{2, 3, 1, 2}, k{16, 8, 40, 0};
  std::array<std::int64_t, kGroups> ldd{5, 0, 33, 3};  // the last is too small
  std::vector<Values> a, b, d, biases;
  std::array<float, kGroups> numbers{2, 3, 4, 5};
  std::array<void*, kGroups> as{}, bs{}, ds{}, biasPointers{}, numberPointers{};
  for (int i = 0; i < kGroups; ++i) {
    as[i] = a.emplace_back(CUDA_R_8F_E4M3, k[i], m[i]).data();
    bs[i] = b.emplace_back(CUDA_R_8F_E4M3, k[i], n[i]).data();
    ds[i] = d.emplace_back(CUDA_R_16BF, m[i], n[i]).data();
    biasPointers[i] = biases.emplace_back(CUDA_R_16BF, m[i]).data();
    numberPointers[i] = &numbers[i];
  }
  Matmul matmul(kFloats, 1, 1, 1);
  auto& [layoutA, layoutB, layoutC, layoutD] = matmul.layouts;
  cublasLtGroupedMatrixLayoutInit(&layoutA, CUDA_R_8F_E4M3, kGroups, k.data(), m.data(), k.data());
  cublasLtGroupedMatrixLayoutInit(&layoutB, CUDA_R_8F_E4M3, kGroups, k.data(), n.data(), k.data());
  cublasLtGroupedMatrixLayoutInit(&layoutD, CUDA_R_16BF, kGroups, m.data(), n.data(), ldd.data());
  matmul.set(3, CUBLASLT_GROUPED_MATRIX_LAYOUT_LD_ARRAY_INTEGER_WIDTH, CUBLASLT_INTEGER_WIDTH_64);
  layoutC = layoutD;
  matmul.set(CUBLASLT_MATMUL_DESC_POINTER_MODE, CUBLASLT_POINTER_MODE_DEVICE);
  matmul.set(CUBLASLT_MATMUL_DESC_ALPHA_BATCH_STRIDE, std::int64_t{1});
  matmul.set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_PER_BATCH_SCALAR_32F);
  matmul.set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, numberPointers.data());
  matmul.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
  matmul.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, biasPointers.data());
  matmul.set(CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE, std::int64_t{1});
  ASSERT_EQ(matmul.choose(), kDone);
  const auto run = [&, layouts = matmul.layouts.data()] {
    return cublasLtMatmul(matmul.handle, &matmul.desc, numberPointers.data(), as.data(), layouts,
                          bs.data(), layouts + 1, &matmul.beta, nullptr, layouts + 2, ds.data(),
                          layouts + 3, &matmul.chosen.algo, nullptr, 0, nullptr);
  };

  const auto before = d[0].bytes;
  EXPECT_EQ(run(), CUBLAS_STATUS_INVALID_VALUE);
  EXPECT_EQ(d[0].bytes, before);
  ldd[3] = 4;
  ASSERT_EQ(run(), kDone) << weftLtGetLastErrorMessage();
  for (int i = 0; i < kGroups; ++i)
    expectValues(d[i], [&](int row, int col) {
      return numbers[i] * numbers[i] * dot(a[i], b[i], row, col) + biases[i](row);
    });
}

TEST(CublasLt, TakesAWeightThatWeftLtHasPacked) {
  Matmul matmul(kFloats, 18, 2, 21);
  weftLtMatrixLayoutOpaque_t plain, packed;
  const weftLtOrder_t order = WEFTLT_ORDER_COL16_4R4;
  weftLtMatrixLayoutInit(&plain, WEFTLT_R_32F, 21, 18, 21);
  packed = plain;
  weftLtMatrixLayoutSetAttribute(&packed, WEFTLT_MATRIX_LAYOUT_ORDER, &order, sizeof order);
  const Values weight = matmul.a;
  matmul.a = Values(CUDA_R_32F, 32, 32);
  ASSERT_EQ(weftLtRepack(reinterpret_cast<weftLtHandle_t>(matmul.handle), &plain,
                         weight.bytes.data(), &packed, matmul.a.data(), nullptr),
            WEFTLT_STATUS_SUCCESS);
  matmul.set(0, CUBLASLT_MATRIX_LAYOUT_ORDER, order);
  matmul.chooseAndRun();
  expectValues(matmul.d, [&](int m, int n) { return dot(weight, matmul.b, m, n); });
}

}  // namespace
}  // namespace weftlt::test::cublas
