// The calls that programs make of hipBLASLt.
#include <hipblaslt/hipblaslt-ext-op.h>
#include <hipblaslt/hipblaslt-ext.hpp>

#include <array>
#include <cstring>
#include <tuple>
#include <utility>

#include "tests/compat/values.h"

namespace weftlt::test::hipblas {
namespace {

namespace ext = hipblaslt_ext;

constexpr hipblasStatus_t kDone = HIPBLAS_STATUS_SUCCESS;

/// D = A' * B + beta * C.
struct Matmul {
  Matmul(hipDataType typeA, hipDataType typeB, hipDataType typeD, int m, int n, int k)
      : a(typeA, k, m), b(typeB, k, n), c(typeD, m, n), d(typeD, m, n) {
    EXPECT_EQ(hipblasLtCreate(&handle), kDone);
    EXPECT_EQ(hipblasLtMatmulDescCreate(&desc, HIPBLAS_COMPUTE_32F, HIP_R_32F), kDone);
    set(HIPBLASLT_MATMUL_DESC_TRANSA, HIPBLAS_OP_T);
    hipblasLtMatrixLayoutCreate(&layoutA, typeA, k, m, k);
    hipblasLtMatrixLayoutCreate(&layoutB, typeB, k, n, k);
    hipblasLtMatrixLayoutCreate(&layoutD, typeD, m, n, m);
  }
  Matmul(const Matmul&) = delete;
  ~Matmul() {
    for (auto* layout : {layoutA, layoutB, layoutD}) hipblasLtMatrixLayoutDestroy(layout);
    hipblasLtMatmulDescDestroy(desc);
    hipblasLtDestroy(handle);
  }

  template <class T>
  void set(hipblasLtMatmulDescAttributes_t attribute, T value) {
    EXPECT_EQ(hipblasLtMatmulDescSetAttribute(desc, attribute, &value, sizeof value), kDone);
  }

  template <class T>
  static void set(hipblasLtMatrixLayout_t layout, hipblasLtMatrixLayoutAttribute_t attribute,
                  T value) {
    EXPECT_EQ(hipblasLtMatrixLayoutSetAttribute(layout, attribute, &value, sizeof value), kDone);
  }

  static void reshape(hipblasLtMatrixLayout_t layout, std::uint64_t rows, std::uint64_t cols,
                      std::int64_t ld) {
    set(layout, HIPBLASLT_MATRIX_LAYOUT_ROWS, rows);
    set(layout, HIPBLASLT_MATRIX_LAYOUT_COLS, cols);
    set(layout, HIPBLASLT_MATRIX_LAYOUT_LD, ld);
  }

  hipblasStatus_t run(const hipblasLtMatmulAlgo_t* algo = nullptr) {
    return hipblasLtMatmul(handle, desc, &alpha, a.data(), layoutA, b.data(), layoutB, &beta,
                           c.data(), layoutD, d.data(), layoutD, algo, nullptr, 0, nullptr);
  }

  void expectRun(const Element& truth, const hipblasLtMatmulAlgo_t* algo = nullptr) {
    ASSERT_EQ(run(algo), kDone) << weftLtGetLastErrorMessage();
    expectValues(d, truth);
  }

  double product(int m, int n) const { return alpha * dot(a, b, m, n) + beta * c(m, n); }

  ext::GemmInputs inputs() { return {a.data(), b.data(), c.data(), d.data(), &alpha, &beta}; }

  Values a, b, c, d;
  float alpha = 1, beta = 0;
  hipblasLtHandle_t handle = nullptr;
  hipblasLtMatmulDesc_t desc = nullptr;
  hipblasLtMatrixLayout_t layoutA = nullptr, layoutB = nullptr, layoutD = nullptr;
};

TEST(HipblasLt, ReadsEveryFnuzCode) {
  for (const hipDataType type : {HIP_R_8F_E4M3_FNUZ, HIP_R_8F_E5M2_FNUZ}) {
    Matmul matmul(type, HIP_R_32F, HIP_R_32F, 256, 1, 1);
    for (int code = 0; code < 256; ++code) matmul.a.bytes[code] = code;
    matmul.b.set(0, 1);
    ASSERT_EQ(matmul.run(), kDone);
    for (int code = 0; code < 256; ++code)
      EXPECT_THAT(matmul.d(code), testing::NanSensitiveDoubleEq(fnuzValue(type, code)));
  }
  EXPECT_EQ(fnuzValue(kE4M3Fnuz, 0x7F), 240);
  EXPECT_EQ(fnuzValue(kE5M2Fnuz, 0x7F), 57344);
}

TEST(HipblasLt, RoundsToFnuzAtAndAroundEveryTie) {
  for (const hipDataType type : {HIP_R_8F_E4M3_FNUZ, HIP_R_8F_E5M2_FNUZ}) {
    std::vector<float> values{NAN, INFINITY, -3e38F, -1e-30F, -0.F};
    for (int code = 0; code < 0x7F; ++code) {
      const auto tie = static_cast<float>(fnuzValue(type, code) + fnuzValue(type, code + 1)) / 2;
      values.insert(values.end(), {tie, -tie, std::nextafter(tie, 0.F), std::nextafter(tie, 1e9F)});
    }
    Matmul matmul(HIP_R_32F, HIP_R_32F, type, std::ssize(values), 1, 1);
    for (int m = 0; m < matmul.d.rows; ++m) matmul.a.set(m, values[m]);
    matmul.b.set(0, 1);
    ASSERT_EQ(matmul.run(), kDone);
    for (int m = 0; m < matmul.d.rows; ++m)
      EXPECT_EQ(matmul.d.bytes[m], fnuzCode(type, values[m])) << values[m];
  }
  EXPECT_EQ(hipblaslt_f8_fnuz(1.F).data, 0x40);
  EXPECT_EQ(static_cast<float>(hipblaslt_bf8_fnuz(-1e9F)), -57344);
}

TEST(HipblasLt, ScalesFnuzThroughout) {
  Matmul matmul(HIP_R_8F_E4M3_FNUZ, HIP_R_8F_E5M2_FNUZ, HIP_R_8F_E4M3_FNUZ, 19, 5, 37);
  const float two = 2, quarter = 0.25;
  float amax = 0;
  Values bias(HIP_R_16F, 19);
  matmul.beta = 3;
  matmul.set(HIPBLASLT_MATMUL_DESC_A_SCALE_POINTER, &two);
  matmul.set(HIPBLASLT_MATMUL_DESC_C_SCALE_POINTER, &two);
  matmul.set(HIPBLASLT_MATMUL_DESC_D_SCALE_POINTER, &quarter);
  matmul.set(HIPBLASLT_MATMUL_DESC_AMAX_D_POINTER, &amax);
  matmul.set(HIPBLASLT_MATMUL_DESC_EPILOGUE, HIPBLASLT_EPILOGUE_BIAS);
  matmul.set(HIPBLASLT_MATMUL_DESC_BIAS_POINTER, bias.data());
  double largest = 0;
  matmul.expectRun([&](int m, int n) {
    const double z = 2 * matmul.product(m, n) + bias(m);
    largest = std::max(largest, std::abs(z));
    return z / 4;
  });
  EXPECT_EQ(amax, largest);
}

TEST(HipblasLt, TakesTheBiasOfFp8IntoF32AsBf16) {
  Matmul matmul(HIP_R_8F_E4M3, HIP_R_8F_E4M3, HIP_R_32F, 8, 2, 16);
  Values bias(HIP_R_16BF, 8);
  matmul.set(HIPBLASLT_MATMUL_DESC_EPILOGUE, HIPBLASLT_EPILOGUE_BIAS);
  matmul.set(HIPBLASLT_MATMUL_DESC_BIAS_POINTER, bias.data());
  matmul.expectRun([&](int m, int n) { return matmul.product(m, n) + bias(m); });
}

// As aiter does: it pads and swizzles the weight itself, and picks an algo by its index.
TEST(HipblasLt, RunsASwizzledWeightOnEveryListedAlgo) {
  static_assert(HIPBLASLT_VERSION_MAJOR >= 1);
  for (const hipDataType type : {HIP_R_8F_E4M3_FNUZ, HIP_R_8F_E4M3, HIP_R_16BF}) {
    Matmul matmul(type, type, HIP_R_16BF, 18, 3, 70);
    const Values weight = matmul.a;
    const int piece = type == HIP_R_16BF ? 8 : 16, depth = type == HIP_R_16BF ? 96 : 128;
    matmul.a = Values(type, depth, 32);
    std::ranges::fill(matmul.a.bytes, 0);
    for (int m = 0; m < 18; ++m)
      for (int k = 0; k < 70; ++k)
        matmul.a.set(m / 16 * 16 * depth + k / piece * 16 * piece + m % 16 * piece + k % piece,
                     weight(k, m));
    Matmul::set(matmul.layoutA, HIPBLASLT_MATRIX_LAYOUT_ORDER,
                piece == 8 ? HIPBLASLT_ORDER_COL16_4R8 : HIPBLASLT_ORDER_COL16_4R16);
    Values scales(HIP_R_32F, 18);
    matmul.set(HIPBLASLT_MATMUL_DESC_A_SCALE_POINTER, scales.data());
    matmul.set(HIPBLASLT_MATMUL_DESC_A_SCALE_MODE, HIPBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F);

    std::vector<hipblasLtMatmulHeuristicResult_t> all, one;
    ASSERT_EQ(
        ext::getAllAlgos(matmul.handle, ext::GemmType::HIPBLASLT_GEMM, HIPBLAS_OP_T, HIPBLAS_OP_N,
                         type, type, HIP_R_16BF, HIP_R_16BF, HIPBLAS_COMPUTE_32F, all),
        kDone);
    int supported = 0;
    for (auto& result : all) {
      size_t bytes = 0;
      supported += ext::matmulIsAlgoSupported(
                       matmul.handle, matmul.desc, &matmul.alpha, matmul.layoutA, matmul.layoutB,
                       &matmul.beta, matmul.layoutD, matmul.layoutD, result.algo, bytes) == kDone;
      ASSERT_EQ(ext::getAlgosFromIndex(matmul.handle, {ext::getIndexFromAlgo(result.algo)}, one),
                kDone);
      matmul.alpha += 1;
      matmul.expectRun(
          [&](int m, int n) { return matmul.alpha * scales(m) * dot(weight, matmul.b, m, n); },
          &one[0].algo);
    }
    EXPECT_GE(supported, 3);
    EXPECT_EQ(ext::getAlgosFromIndex(matmul.handle, {123456}, one), HIPBLAS_STATUS_INVALID_VALUE);
  }
}

TEST(HipblasLt, ListsAnAlgoWhoseBitsDoNotDependOnTheBatch) {
  Matmul many(HIP_R_32F, HIP_R_32F, HIP_R_32F, 20, 70, 300),
      one(HIP_R_32F, HIP_R_32F, HIP_R_32F, 20, 1, 300);
  for (int index = 0; index < 300 * 20; ++index) many.a.set(index, std::sin(index));
  one.a = many.a;
  std::copy_n(many.b.bytes.begin(), 300 * sizeof(float), one.b.bytes.begin());
  std::vector<hipblasLtMatmulHeuristicResult_t> all;
  ASSERT_EQ(ext::getAllAlgos(many.handle, ext::GemmType::HIPBLASLT_GEMM, HIPBLAS_OP_T, HIPBLAS_OP_N,
                             HIP_R_32F, HIP_R_32F, HIP_R_32F, HIP_R_32F, HIPBLAS_COMPUTE_32F, all),
            kDone);
  const hipblasLtMatmulAlgo_t& algo = all.back().algo;
  EXPECT_EQ(ext::getIndexFromAlgo(algo), 1000);
  EXPECT_EQ(ext::getSolutionNameFromAlgo(many.handle, algo), "batch_invariant");
  ASSERT_EQ(many.run(&algo), kDone);
  ASSERT_EQ(one.run(&algo), kDone);
  for (int m = 0; m < 20; ++m) {
    EXPECT_EQ(one.d(m), many.d(m, 0));
    EXPECT_NEAR(one.d(m), one.product(m, 0), 1e-3);
  }
}

struct BlockMode {
  hipblasLtMatmulMatrixScale_t mode;
  int length;
  /// The code of a scale of 1, and how many codes there are from a scale to its double.
  int one, steps;
};

/// An operand's scales for blocks along K, in the operand's own order.
struct BlockScales {
  BlockScales(const BlockMode& blockMode, Values& operand, bool isAlongK)
      : mode(blockMode),
        values(operand),
        alongK(isAlongK),
        codes(operand.rows * operand.cols / mode.length) {
    for (size_t index = 0; index < codes.size(); ++index)
      codes[index] = mode.one + (index * index + values.rows) % 5;
    if (!alongK) std::swap(operand.rows, operand.cols);
  }

  double operator()(int k, int line) const {
    const int group = k / mode.length;
    const int above =
        codes[alongK ? line * (values.rows / mode.length) + group : group * values.rows + line] -
        mode.one;
    return (alongK ? values(k, line) : values(line, k)) *
           std::ldexp(1 + static_cast<double>(above % mode.steps) / mode.steps, above / mode.steps);
  }

  BlockMode mode;
  const Values& values;
  bool alongK;
  std::vector<std::uint8_t> codes;
};

void expectBlockScaled(hipDataType typeA, hipDataType typeB, const BlockMode& mode, bool transA,
                       bool transB) {
  SCOPED_TRACE(testing::PrintToString(std::tuple(typeA, typeB, mode.mode, transA, transB)));
  Matmul matmul(typeA, typeB, HIP_R_32F, 20, 4, 96);
  const BlockScales a(mode, matmul.a, transA), b(mode, matmul.b, !transB);
  Matmul::reshape(matmul.layoutA, matmul.a.rows, matmul.a.cols, matmul.a.rows);
  Matmul::reshape(matmul.layoutB, matmul.b.rows, matmul.b.cols, matmul.b.rows);
  matmul.set(HIPBLASLT_MATMUL_DESC_TRANSA, transA ? HIPBLAS_OP_T : HIPBLAS_OP_N);
  matmul.set(HIPBLASLT_MATMUL_DESC_TRANSB, transB ? HIPBLAS_OP_T : HIPBLAS_OP_N);
  matmul.set(HIPBLASLT_MATMUL_DESC_A_SCALE_POINTER, a.codes.data());
  matmul.set(HIPBLASLT_MATMUL_DESC_B_SCALE_POINTER, b.codes.data());
  matmul.set(HIPBLASLT_MATMUL_DESC_A_SCALE_MODE, mode.mode);
  matmul.set(HIPBLASLT_MATMUL_DESC_B_SCALE_MODE, mode.mode);
  matmul.expectRun([&](int m, int n) { return dot(a, b, 96, m, n); });
}

TEST(HipblasLt, ReadsBlockScalesInTheOrderOfTheirMatrix) {
  for (const auto& [typeA, typeB] : {std::pair{HIP_R_8F_E4M3, HIP_R_8F_E4M3},
                                     {HIP_R_4F_E2M1, HIP_R_4F_E2M1},
                                     {HIP_R_6F_E2M3, HIP_R_8F_E4M3},
                                     {HIP_R_8F_E4M3, HIP_R_6F_E3M2}})
    for (const BlockMode& mode : {BlockMode{HIPBLASLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0, 32, 127, 1},
                                  {HIPBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE8M0_EXT, 16, 127, 1},
                                  {HIPBLASLT_MATMUL_MATRIX_SCALE_VEC32_UE4M3_EXT, 32, 0x38, 8},
                                  {HIPBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE4M3, 16, 0x38, 8},
                                  {HIPBLASLT_MATMUL_MATRIX_SCALE_VEC32_UE5M3_EXT, 32, 0x78, 8},
                                  {HIPBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE5M3_EXT, 16, 0x78, 8}})
      for (const int operations : {0, 1, 2, 3})
        expectBlockScaled(typeA, typeB, mode, operations % 2 != 0, operations >= 2);
}

TEST(HipblasLt, ForgivesBsSizesTheWrongWayRoundOnlyWhereTheLdShowsIt) {
  Matmul matmul(HIP_R_32F, HIP_R_32F, HIP_R_32F, 3, 6, 4);
  Matmul::reshape(matmul.layoutB, 6, 4, 4);
  matmul.expectRun([&](int m, int n) { return matmul.product(m, n); });
  Matmul::reshape(matmul.layoutB, 6, 4, 6);
  EXPECT_EQ(matmul.run(), HIPBLAS_STATUS_INVALID_VALUE);
}

TEST(HipblasLt, ReadsEveryFp6CodeOfABatch) {
  for (const auto& [type, largest] : {std::pair{HIP_R_6F_E2M3, 7.5}, {HIP_R_6F_E3M2, 28}}) {
    EXPECT_EQ(fp6Value(type, 31), largest);
    Matmul matmul(type, HIP_R_32F, HIP_R_32F, 64, 1, 1);
    for (int code = 0; code < 64; ++code) matmul.a.set(code, fp6Value(type, code));
    matmul.b.set(0, 1);
    matmul.set(HIPBLASLT_MATMUL_DESC_TRANSA, HIPBLAS_OP_N);
    for (auto* layout : {matmul.layoutA, matmul.layoutB, matmul.layoutD})
      Matmul::set(layout, HIPBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 2);
    for (auto* layout : {matmul.layoutA, matmul.layoutD}) {
      Matmul::reshape(layout, 32, 1, 32);
      Matmul::set(layout, HIPBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, std::int64_t{32});
    }
    matmul.expectRun([&](int m, int) { return fp6Value(matmul.a.type, m); });

    Matmul::reshape(matmul.layoutA, 32, 1, 34);
    EXPECT_EQ(matmul.run(), HIPBLAS_STATUS_NOT_SUPPORTED);
    expectMessage("multiples of 4");
  }
  EXPECT_EQ(Matmul(HIP_R_32F, HIP_R_32F, HIP_R_6F_E2M3, 4, 1, 1).run(),
            HIPBLAS_STATUS_NOT_SUPPORTED);
}

/// An int4 weight of 11 x 200 with every code, and its one buffer of scales and zero points.
struct Int4Matmul : Matmul {
  Int4Matmul(hipDataType type, int groupSize, bool withZeroPoints, bool unsignedCodes)
      : Matmul(HIP_R_4I, type, HIP_R_32F, 11, 3, 200),
        length(groupSize),
        hasZeroPoints(withZeroPoints),
        isUnsigned(unsignedCodes),
        scales(type, (200 + length - 1) / length, 11) {
    for (size_t index = 0; index < a.bytes.size(); ++index) a.bytes[index] = index * 37 + index / 9;
    if (!hasZeroPoints) return;
    scales.bytes.resize(256);
    for (int index = 0; index < 2 * scales.rows * 4; ++index)
      scales.bytes.push_back(index * 91 + 5);
  }

  int valueOf(int nibble) const { return isUnsigned || nibble < 8 ? nibble : nibble - 16; }

  double weight(int k, int m) const {
    int zero = isUnsigned ? 8 : 0;
    if (hasZeroPoints) {
      std::uint32_t word = 0;
      std::memcpy(&word, &scales.bytes[256 + 4 * (m / 8 * scales.rows + k / length)], sizeof word);
      zero = valueOf(word >> 4 * (m % 8) & 15);
    }
    const int code = valueOf(a.bytes[m * 100 + k / 2] >> 4 * (k % 2) & 15);
    return (code - zero) * scales(k / length, m);
  }

  double truth(int m, int n) const {
    return dot([&](int k, int row) { return weight(k, row); }, std::cref(b), 200, m, n);
  }

  int length;
  bool hasZeroPoints, isUnsigned;
  Values scales;
};

TEST(HipblasLt, ReadsInt4InEachModeAndEncoding) {
  int mode = HIPBLASLT_MATMUL_MATRIX_SCALE_VEC32_16BF_EXT;
  for (const hipDataType type : {HIP_R_16BF, HIP_R_16F}) {
    for (const bool hasZeroPoints : {false, true}) {
      for (int length = 32; length <= 128; length *= 2, ++mode) {
        for (const int encoding : {0, 1}) {
          SCOPED_TRACE(testing::PrintToString(std::pair{mode, encoding}));
          Int4Matmul matmul(type, length, hasZeroPoints, encoding == 1);
          matmul.set(HIPBLASLT_MATMUL_DESC_A_INT4_ENCODING_EXT, encoding);
          matmul.set(HIPBLASLT_MATMUL_DESC_A_SCALE_MODE, mode);
          EXPECT_EQ(matmul.run(), HIPBLAS_STATUS_INVALID_VALUE);
          matmul.set(HIPBLASLT_MATMUL_DESC_A_SCALE_POINTER, matmul.scales.data());
          matmul.expectRun([&](int m, int n) { return matmul.truth(m, n); });
        }
      }
    }
  }
  EXPECT_EQ(mode, HIPBLASLT_MATMUL_MATRIX_SCALE_END);
}

TEST(HipblasLt, RefusesInt4ThatItCannotPlace) {
  Int4Matmul matmul(HIP_R_16F, 32, false, false);
  matmul.set(HIPBLASLT_MATMUL_DESC_A_SCALE_MODE, HIPBLASLT_MATMUL_MATRIX_SCALE_VEC32_16F_EXT);
  matmul.set(HIPBLASLT_MATMUL_DESC_TRANSA, HIPBLAS_OP_N);
  EXPECT_EQ(matmul.run(), HIPBLAS_STATUS_NOT_SUPPORTED);
  expectMessage("TRANSA = T");
  matmul.set(HIPBLASLT_MATMUL_DESC_TRANSA, HIPBLAS_OP_T);
  Matmul::set(matmul.layoutA, HIPBLASLT_MATRIX_LAYOUT_ORDER, HIPBLASLT_ORDER_ROW);
  EXPECT_EQ(matmul.run(), HIPBLAS_STATUS_NOT_SUPPORTED);
  expectMessage("not row-major");
  matmul.set(HIPBLASLT_MATMUL_DESC_A_INT4_ENCODING_EXT, 2);
  EXPECT_EQ(matmul.run(), HIPBLAS_STATUS_INVALID_VALUE);
  expectMessage("A_INT4_ENCODING_EXT is 2");
}

TEST(HipblasLt, HasHostTypesForFp6AndUe5m3) {
  const hipblaslt_f6x16 pack(0, 1, 2, 3, 4, 5, 6, 7, 100, -1, -2, -3, .0625, .1875, 1.0625, 1.1875);
  Values expected(HIP_R_6F_E2M3, 16);
  const std::array values{0., 1., 2., 3., 4., 5., 6., 7., 7.5, -1., -2., -3., 0., .25, 1., 1.25};
  for (int index = 0; index < 16; ++index) {
    expected.set(index, values[index]);
    EXPECT_EQ(pack.castElement(index), values[index]);
  }
  static_assert(sizeof pack == 12);
  EXPECT_EQ(std::memcmp(&pack, expected.data(), sizeof pack), 0);
  EXPECT_EQ(hipblaslt_bf6x16(-1000).castElement(15), -28);

  EXPECT_EQ(hipblaslt_e5m3(-1.F).data, 0x78);
  EXPECT_EQ(static_cast<float>(hipblaslt_e5m3(1e9F)), 114688);
  EXPECT_EQ(hipblaslt_e5m3(0x1p-17F).data, 1);
  EXPECT_TRUE(std::isnan(static_cast<float>(hipblaslt_e5m3(INFINITY))));
}

TEST(HipblasLt, HasHostTypesForMxfp4AndFp8) {
  const hipblaslt_f4x2 pair(1.5F, -6.F);
  EXPECT_EQ(pair.__x, 0xF3);
  EXPECT_EQ(pair.castElement(0), 1.5F);
  EXPECT_EQ(pair.castElement(1), -6.F);
  EXPECT_EQ(hipblaslt_e8(-7.F).data, 129);
  EXPECT_EQ(3 * hipblaslt_e8(0.5F), 1.5F);
  const std::vector<hipblaslt_f8_fnuz> ones(std::int64_t{2}, 1);
  EXPECT_EQ(ones.at(1).__x, 0x40);
}

// As a mixture of experts does: only the counts of tokens are in an array.
TEST(HipblasLt, RunsGroupedLayoutsThatShareSomeSizes) {
  Matmul first(HIP_R_16BF, HIP_R_16BF, HIP_R_32F, 7, 2, 9),
      last(HIP_R_16BF, HIP_R_16BF, HIP_R_32F, 7, 5, 9);
  last.alpha = last.beta = 2;
  const std::array<std::int64_t, 3> tokens{2, 0, 5};
  const auto regroup = [&](hipblasLtMatrixLayout_t& layout, const Values& values,
                           const void* cols) {
    hipblasLtMatrixLayoutDestroy(layout);
    ASSERT_EQ(hipblasLtGroupedMatrixLayoutCreate(&layout, static_cast<hipDataType>(values.type), 3,
                                                 nullptr, cols, nullptr),
              kDone);
    Matmul::set(layout, HIPBLASLT_GROUPED_MATRIX_LAYOUT_ROWS_COLS_ARRAY_INTEGER_WIDTH,
                HIPBLASLT_INTEGER_WIDTH_64);
    Matmul::reshape(layout, values.rows, values.cols, 0);
  };
  regroup(first.layoutA, first.a, nullptr);
  regroup(first.layoutB, first.b, tokens.data());
  regroup(first.layoutD, first.d, tokens.data());
  first.set(HIPBLASLT_MATMUL_DESC_POINTER_MODE, HIPBLASLT_POINTER_MODE_DEVICE);
  first.set(HIPBLASLT_MATMUL_DESC_ALPHA_BATCH_STRIDE, std::int64_t{1});
  first.set(HIPBLASLT_MATMUL_DESC_BETA_BATCH_STRIDE, std::int64_t{1});

  hipblasLtMatmulPreference_t preference = nullptr;
  hipblasLtMatmulPreferenceCreate(&preference);
  EXPECT_EQ(hipblasLtMatmulPreferenceSetAttribute(
                preference, HIPBLASLT_MATMUL_PREF_GROUPED_DESC_D_MAX_TOTAL_COLS_EXT, &tokens[2], 8),
            kDone);
  hipblasLtMatmulHeuristicResult_t result;
  int count = 0;
  EXPECT_EQ(
      hipblasLtMatmulAlgoGetHeuristic(first.handle, first.desc, first.layoutA, first.layoutB,
                                      first.layoutD, first.layoutD, preference, 1, &result, &count),
      kDone);
  hipblasLtMatmulPreferenceDestroy(preference);
  ASSERT_EQ(count, 1);

  const auto each = [&](Values Matmul::* matrix) {
    return std::array<void*, 3>{(first.*matrix).data(), nullptr, (last.*matrix).data()};
  };
  const std::array alphas{&first.alpha, &first.alpha, &last.alpha},
      betas{&first.beta, &first.beta, &last.beta};
  const auto run = [&] {
    return hipblasLtMatmul(first.handle, first.desc, &alphas, each(&Matmul::a).data(),
                           first.layoutA, each(&Matmul::b).data(), first.layoutB, &betas,
                           each(&Matmul::c).data(), first.layoutD, each(&Matmul::d).data(),
                           first.layoutD, &result.algo, nullptr, 0, nullptr);
  };
  ASSERT_EQ(run(), kDone) << weftLtGetLastErrorMessage();
  for (const Matmul* group : {&first, &last})
    expectValues(group->d, [&](int m, int n) { return group->product(m, n); });

  Matmul::set(first.layoutB, HIPBLASLT_MATRIX_LAYOUT_OFFSET, std::int64_t{9});
  EXPECT_EQ(run(), HIPBLAS_STATUS_NOT_SUPPORTED);
  expectMessage("offset");
  first.set(HIPBLASLT_MATMUL_DESC_A_SCALE_POINTER, &first.alpha);
  EXPECT_EQ(run(), HIPBLAS_STATUS_NOT_SUPPORTED);
  expectMessage("no bias and no scales");
}

TEST(HipblasLt, WritesValuesToRelusAux) {
  Matmul matmul(HIP_R_16F, HIP_R_16F, HIP_R_16F, 7, 3, 8);
  Values aux(HIP_R_16F, 7, 3);
  matmul.set(HIPBLASLT_MATMUL_DESC_EPILOGUE, HIPBLASLT_EPILOGUE_RELU_AUX);
  matmul.set(HIPBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, aux.data());
  matmul.expectRun([&](int m, int n) { return std::max(matmul.product(m, n), 0.); });
  expectValues(aux, [&](int m, int n) { return matmul.product(m, n); });
}

TEST(HipblasLt, HasASigmoid) {
  Matmul matmul(HIP_R_32F, HIP_R_32F, HIP_R_32F, 9, 1, 2);
  matmul.set(HIPBLASLT_MATMUL_DESC_EPILOGUE, HIPBLASLT_EPILOGUE_SIGMOID);
  ASSERT_EQ(matmul.run(), kDone);
  for (int m = 0; m < 9; ++m)
    EXPECT_NEAR(matmul.d(m) * (1 + std::exp(-matmul.product(m, 0))), 1, 1e-5);
}

TEST(HipblasLt, TakesItsOwnSizesOfAttributes) {
  // Each column is a matrix of the batch, with a bias of its own.
  Matmul matmul(HIP_R_8F_E4M3_FNUZ, HIP_R_8F_E4M3_FNUZ, HIP_R_16F, 6, 3, 5);
  for (auto* layout : {matmul.layoutA, matmul.layoutB, matmul.layoutD})
    Matmul::set(layout, HIPBLASLT_MATRIX_LAYOUT_BATCH_COUNT, std::int64_t{3});
  for (const auto& [layout, rows] : {std::pair{matmul.layoutB, 5}, {matmul.layoutD, 6}}) {
    Matmul::set(layout, HIPBLASLT_MATRIX_LAYOUT_COLS, std::uint64_t{1});
    Matmul::set(layout, HIPBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, std::int64_t{rows});
  }
  Values bias(HIP_R_16F, 6, 3);
  matmul.set(HIPBLASLT_MATMUL_DESC_EPILOGUE, HIPBLASLT_EPILOGUE_BIAS);
  matmul.set(HIPBLASLT_MATMUL_DESC_BIAS_POINTER, bias.data());
  matmul.set(HIPBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE, std::int32_t{6});
  matmul.expectRun([&](int m, int n) { return matmul.product(m, n) + bias(m, n); });

  std::int32_t operation = 0;
  EXPECT_EQ(hipblasLtMatmulDescGetAttribute(matmul.desc, HIPBLASLT_MATMUL_DESC_TRANSB, &operation,
                                            4, nullptr),
            kDone);
  EXPECT_EQ(operation, 111);
  EXPECT_EQ(
      hipblasLtMatmulDescSetAttribute(matmul.desc, HIPBLASLT_MATMUL_DESC_TRANSB, &operation, 2),
      HIPBLAS_STATUS_INVALID_VALUE);
}

TEST(HipblasLt, ListsNoAlgoForWhatItRefuses) {
  const std::vector<std::tuple<hipblasLtMatmulDescAttributes_t, int, const char*>> cases{
      {HIPBLASLT_MATMUL_DESC_EPILOGUE, HIPBLASLT_EPILOGUE_BGRADB, "epilogue is 512"},
      {HIPBLASLT_MATMUL_DESC_COMPUTE_INPUT_TYPE_A_EXT, HIP_R_8F_E4M3_FNUZ, "compute input type"},
      {HIPBLASLT_MATMUL_DESC_B_SCALE_MODE, HIPBLASLT_MATMUL_MATRIX_SCALE_BLK32_UE8M0_32_8_EXT,
       "scale mode is 1001"},
      {HIPBLASLT_MATMUL_DESC_A_SCALE_MODE, HIPBLASLT_MATMUL_MATRIX_SCALE_VEC32_UE5M3_EXT,
       "scale mode is 1005"},
      {HIPBLASLT_MATMUL_DESC_UNIFORM_SUMMATION_ORDER_EXT, 1, "UNIFORM_SUMMATION_ORDER"}};
  for (const auto& [attribute, value, message] : cases) {
    Matmul matmul(HIP_R_16F, HIP_R_16F, HIP_R_16F, 4, 4, 4);
    matmul.set(attribute, value);
    hipblasLtMatmulHeuristicResult_t result;
    int count = -1;
    EXPECT_EQ(hipblasLtMatmulAlgoGetHeuristic(matmul.handle, matmul.desc, matmul.layoutA,
                                              matmul.layoutB, matmul.layoutD, matmul.layoutD,
                                              nullptr, 1, &result, &count),
              kDone);
    EXPECT_EQ(count, 0);
    expectMessage(message);
    const auto before = matmul.d.bytes;
    EXPECT_STREQ(hipblasStatusToString(matmul.run()), "HIPBLAS_STATUS_NOT_SUPPORTED");
    EXPECT_EQ(matmul.d.bytes, before);
  }
}

TEST(HipblasLt, RefusesAScaleThatWouldBeAnInteger) {
  Matmul matmul(HIP_R_8I, HIP_R_8I, HIP_R_8I, 4, 4, 4);
  const std::int32_t two = 2;
  matmul.set(WEFTLT_HIPBLAS_DESC_COMPUTE_TYPE, HIPBLAS_COMPUTE_32I);
  ASSERT_EQ(matmul.run(), kDone);
  matmul.set(HIPBLASLT_MATMUL_DESC_A_SCALE_POINTER, &two);
  EXPECT_EQ(matmul.run(), HIPBLAS_STATUS_NOT_SUPPORTED);
  expectMessage("compute type of 32F");
}

TEST(HipblasLt, RefusesAnotherLibrarysHandle) {
  Matmul matmul(HIP_R_32F, HIP_R_32F, HIP_R_32F, 2, 2, 2);
  std::array<std::byte, 64> other{};
  void* own = std::exchange(matmul.handle, other.data());
  EXPECT_EQ(matmul.run(), HIPBLAS_STATUS_NOT_INITIALIZED);
  matmul.handle = own;
}

TEST(HipblasLt, RunsAnAlgoThatWasOnlyDeclared) {
  constexpr hipblasLtMatmulHeuristicResult_t kResult;  // which needs a default for every field
  Matmul matmul(HIP_R_32F, HIP_R_32F, HIP_R_32F, 3, 2, 4);
  EXPECT_EQ(kResult.workspaceSize, 0U);
  matmul.expectRun([&](int m, int n) { return matmul.product(m, n); }, &kResult.algo);
}

TEST(HipblasLt, KeepsHintsForAmdsKernels) {
  Matmul matmul(HIP_R_32F, HIP_R_32F, HIP_R_32F, 3, 2, 4),
      other(HIP_R_32F, HIP_R_32F, HIP_R_32F, 1, 1, 1);
  matmul.set(HIPBLASLT_MATMUL_DESC_STREAMK_TILE_SCHEDULING_EXT,
             HIPBLASLT_STREAMK_TILE_SCHEDULING_AUTO);
  EXPECT_EQ(hipblasLtSetSmCountTarget(matmul.handle, 64), kDone);
  EXPECT_EQ(hipblasLtSetSmCountTarget(matmul.handle, -1), HIPBLAS_STATUS_INVALID_VALUE);
  for (const auto& [handle, expected] : {std::pair{matmul.handle, 64}, {other.handle, 0}}) {
    std::int32_t target = -1;
    EXPECT_EQ(hipblasLtGetSmCountTarget(handle, &target), kDone);
    EXPECT_EQ(target, expected);
  }
  matmul.expectRun([&](int m, int n) { return matmul.product(m, n); });
}

TEST(HipblasLt, NeverClaimsToHaveLookedForNan) {
  Matmul matmul(HIP_R_32F, HIP_R_32F, HIP_R_32F, 1, 1, 1);
  std::uint32_t call = 1;
  setenv("HIPBLASLT_CHECK_NUMERICS", "2", 1);
  EXPECT_EQ(hipblasLtCheckNumericsDrain(matmul.handle, &call), HIPBLAS_STATUS_NOT_SUPPORTED);
  unsetenv("HIPBLASLT_CHECK_NUMERICS");
  EXPECT_EQ(hipblasLtCheckNumericsDrain(matmul.handle, &call), kDone);
  EXPECT_EQ(call, 0U);
}

TEST(HipblasLt, TransposesInATransform) {
  Matmul matmul(HIP_R_32F, HIP_R_32F, HIP_R_32F, 3, 5, 5);
  hipblasLtMatrixTransformDesc_t desc = nullptr;
  const hipblasOperation_t transpose = HIPBLAS_OP_T;
  hipblasLtMatrixTransformDescCreate(&desc, HIP_R_32F);
  hipblasLtMatrixTransformDescSetAttribute(desc, HIPBLASLT_MATRIX_TRANSFORM_DESC_TRANSA, &transpose,
                                           sizeof transpose);
  EXPECT_EQ(hipblasLtMatrixTransform(matmul.handle, desc, &matmul.alpha, matmul.a.data(),
                                     matmul.layoutA, &matmul.beta, nullptr, nullptr,
                                     matmul.d.data(), matmul.layoutD, nullptr),
            kDone);
  hipblasLtMatrixTransformDescDestroy(desc);
  expectValues(matmul.d, [&](int m, int n) { return matmul.a(n, m); });
}

TEST(HipblasLt, FindsAnAmax) {
  Values values(HIP_R_16F, 5, 7);
  values.set(34, -9);
  float amax = 0;
  EXPECT_EQ(hipblasltExtAMax(HIP_R_16F, HIP_R_32F, &amax, values.data(), 5, 7, nullptr), kDone);
  EXPECT_EQ(amax, 9);
}

TEST(HipblasLtExt, RunsAGemmInEachPairOfOperations) {
  for (const int operations : {0, 1, 2, 3}) {
    const bool transA = operations % 2 != 0, transB = operations >= 2;
    Matmul matmul(HIP_R_8F_E4M3_FNUZ, HIP_R_8F_E4M3_FNUZ, HIP_R_16F, 6, 4, 19);
    if (!transA) std::swap(matmul.a.rows, matmul.a.cols);
    if (transB) std::swap(matmul.b.rows, matmul.b.cols);
    ext::Gemm gemm(matmul.handle, transA ? HIPBLAS_OP_T : HIPBLAS_OP_N,
                   transB ? HIPBLAS_OP_T : HIPBLAS_OP_N, HIP_R_8F_E4M3_FNUZ, HIP_R_8F_E4M3_FNUZ,
                   HIP_R_16F, HIP_R_16F, HIPBLAS_COMPUTE_32F);
    EXPECT_EQ(gemm.run(nullptr), HIPBLAS_STATUS_INVALID_VALUE);
    Values bias(HIP_R_32F, 6), alphas(HIP_R_32F, 6);
    ext::GemmEpilogue epilogue;
    epilogue.setMode(HIPBLASLT_EPILOGUE_BIAS);
    epilogue.bias_data_type = HIP_R_32F;
    ext::GemmInputs inputs = matmul.inputs();
    inputs.setBias(bias.data());
    inputs.setScaleAlphaVec(alphas.data());
    matmul.beta = 2;
    ASSERT_EQ(gemm.setProblem(6, 4, 19, 1, epilogue, inputs), kDone);
    matmul.beta = 100;  // too late

    std::vector<hipblasLtMatmulHeuristicResult_t> results;
    ASSERT_EQ(gemm.algoGetHeuristic(1, {}, results), kDone);
    ASSERT_EQ(gemm.initialize(results.at(0).algo, nullptr), kDone);
    ASSERT_EQ(gemm.run(nullptr), kDone);
    const Element a = [&](int k, int m) { return transA ? matmul.a(k, m) : matmul.a(m, k); };
    const Element b = [&](int k, int n) { return transB ? matmul.b(n, k) : matmul.b(k, n); };
    expectValues(matmul.d, [&](int m, int n) {
      return alphas(m) * dot(a, b, 19, m, n) + 2 * matmul.c(m, n) + bias(m);
    });
  }
}

TEST(HipblasLtExt, RefusesSizesThatOverflow) {
  Matmul matmul(HIP_R_32F, HIP_R_32F, HIP_R_32F, 2, 2, 2);
  ext::Gemm gemm(matmul.handle, HIPBLAS_OP_T, HIPBLAS_OP_N, HIP_R_32F, HIP_R_32F, HIP_R_32F,
                 HIP_R_32F, HIPBLAS_COMPUTE_32F);
  constexpr std::int64_t kHuge = std::int64_t{1} << 32;
  EXPECT_EQ(gemm.setProblem(kHuge, kHuge, kHuge, 1, {}, matmul.inputs()),
            HIPBLAS_STATUS_INVALID_VALUE);
  EXPECT_EQ(gemm.setProblem(2, 2, 2, 1 - kHuge, {}, matmul.inputs()), HIPBLAS_STATUS_INVALID_VALUE);
}

TEST(HipblasLtExt, RunsAGemmFromDescriptors) {
  Matmul matmul(HIP_R_16BF, HIP_R_16BF, HIP_R_32F, 5, 2, 7);
  matmul.alpha = 3;
  ext::Gemm gemm(matmul.handle, matmul.desc, &matmul.alpha, matmul.a.data(), matmul.layoutA,
                 matmul.b.data(), matmul.layoutB, &matmul.beta, matmul.c.data(), matmul.layoutD,
                 matmul.d.data(), matmul.layoutD);
  EXPECT_EQ(gemm.getProblemTypes().getTypeA(), HIP_R_16BF);
  ASSERT_EQ(gemm.run(nullptr), kDone);
  expectValues(matmul.d, [&](int m, int n) { return matmul.product(m, n); });
}

TEST(HipblasLtExt, RunsGroupsWhoseTokensChange) {
  Matmul first(HIP_R_16F, HIP_R_16F, HIP_R_16F, 5, 4, 9),
      second(HIP_R_16F, HIP_R_16F, HIP_R_16F, 17, 6, 3);
  second.alpha = second.beta = 2;
  ext::GroupedGemm gemm(first.handle, HIPBLAS_OP_T, HIPBLAS_OP_N, HIP_R_16F, HIP_R_16F, HIP_R_16F,
                        HIP_R_16F, HIPBLAS_COMPUTE_32F);
  const std::vector inputs{first.inputs(), second.inputs()};
  const std::vector<ext::GemmEpilogue> epilogue(1);
  EXPECT_EQ(gemm.setProblem({5, 17}, {4}, {9, 3}, {1, 1}, epilogue, inputs),
            HIPBLAS_STATUS_INVALID_VALUE);
  ASSERT_EQ(gemm.setProblem({5, 17}, {4, 1}, {9, 3}, {1, 1}, epilogue, inputs), kDone);
  std::vector<hipblasLtMatmulHeuristicResult_t> results;
  ASSERT_EQ(gemm.algoGetHeuristic(4, {}, results), kDone);
  ASSERT_EQ(gemm.initialize(results.at(0).algo, nullptr), kDone);
  std::array<ext::UserArguments, 2> arguments{};
  ASSERT_EQ(gemm.getDefaultValueForDeviceUserArguments(arguments.data()), kDone);
  arguments[1].n = 6;

  auto broken = arguments;
  broken[1].b = nullptr;
  const auto before = first.d.bytes;
  EXPECT_EQ(gemm.run(broken.data(), nullptr), HIPBLAS_STATUS_INVALID_VALUE);
  EXPECT_EQ(first.d.bytes, before);

  ASSERT_EQ(gemm.run(arguments.data(), nullptr), kDone);
  for (const Matmul* group : {&first, &second})
    expectValues(group->d, [&](int m, int n) { return group->product(m, n); });
}

TEST(HipblasLtExt, RunsGroupsOfUnsignedInt4) {
  Int4Matmul matmul(HIP_R_16BF, 32, true, true);
  ext::GemmProblemType type(HIPBLAS_OP_T, HIPBLAS_OP_N, HIP_R_4I, HIP_R_16BF, HIP_R_32F, HIP_R_32F,
                            HIPBLAS_COMPUTE_32F);
  type.setInt4EncodingA(HIPBLASLT_INT4_ENCODING_UNSIGNED_BIAS8_EXT);
  std::vector<ext::GemmEpilogue> epilogues(1);
  epilogues[0].setScalingAType(HIPBLASLT_MATMUL_MATRIX_SCALE_VEC32_16BF_ZP_EXT);
  std::vector inputs{matmul.inputs()};
  inputs[0].setScaleA(matmul.scales.data());
  ext::GroupedGemm gemm(matmul.handle, type.op_a, type.op_b, type.type_a, type.type_b, type.type_c,
                        type.type_d, type.type_compute);
  ASSERT_EQ(gemm.setProblem({11}, {3}, {200}, {1}, {200}, {200}, {11}, {11}, {0}, {0}, {0}, {0},
                            epilogues, inputs, type),
            kDone);
  ext::UserArguments arguments{};
  ASSERT_EQ(gemm.getDefaultValueForDeviceUserArguments(&arguments), kDone);
  ASSERT_EQ(gemm.run(&arguments, nullptr), kDone) << weftLtGetLastErrorMessage();
  expectValues(matmul.d, [&](int m, int n) { return matmul.truth(m, n); });
}

TEST(HipblasLtExt, NeverDropsAnAlphaBesideAVector) {
  Matmul matmul(HIP_R_32F, HIP_R_32F, HIP_R_32F, 5, 2, 3);
  Values alphas(HIP_R_32F, 5);
  ext::GroupedGemm gemm(matmul.handle, HIPBLAS_OP_T, HIPBLAS_OP_N, HIP_R_32F, HIP_R_32F, HIP_R_32F,
                        HIP_R_32F, HIPBLAS_COMPUTE_32F);
  std::vector inputs{matmul.inputs()};
  inputs[0].setScaleAlphaVec(alphas.data());
  ASSERT_EQ(gemm.setProblem({5}, {2}, {3}, {1}, {ext::GemmEpilogue()}, inputs), kDone);
  ext::UserArguments given{};
  ASSERT_EQ(gemm.getDefaultValueForDeviceUserArguments(&given), kDone);
  ASSERT_EQ(gemm.run(&given, nullptr), kDone);
  expectValues(matmul.d, [&](int m, int n) { return alphas(m) * matmul.product(m, n); });

  auto changed = given;
  changed.scaleAlphaVec = nullptr;
  ASSERT_EQ(gemm.run(&changed, nullptr), kDone);
  expectValues(matmul.d, [&](int m, int n) { return matmul.product(m, n); });

  const float two = 2;
  std::memcpy(given.alpha, &two, sizeof two);
  EXPECT_EQ(gemm.run(&given, nullptr), HIPBLAS_STATUS_NOT_SUPPORTED);
  expectMessage("scaleAlphaVec");
}

}  // namespace
}  // namespace weftlt::test::hipblas
