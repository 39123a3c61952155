// Mixtures of experts, and batches by arrays of pointers.
#include <algorithm>
#include <numeric>

#include "tests/formats.h"

namespace weftlt::test {
namespace {

using testing::Each;

constexpr std::array kGroupModes{WEFTLT_GROUP_MODE_COUNTS, WEFTLT_GROUP_MODE_END_OFFSETS,
                                 WEFTLT_GROUP_MODE_SLOT_COUNTS};

/// With two tokens that no expert takes.
GemmSpec grouped(GemmSpec spec, weftLtGroupMode_t mode, const std::vector<std::int32_t>& counts) {
  spec.groupMode = mode;
  spec.groupCounts = counts;
  spec.batches = static_cast<std::int32_t>(counts.size());
  spec.n = 2 + (spec.groupsShareTokens() ? std::reduce(counts.begin(), counts.end())
                                         : std::ranges::max(counts));
  return spec;
}

/// The idle tokens are NaN, and their columns of D must stay as they were.
void expectRightGroups(const GemmSpec& spec) {
  Gemm gemm(testDevice(), spec);
  const auto isIdle = [&](std::int64_t token, std::int64_t batch) {
    return token >= (spec.groupsShareTokens() ? spec.n - 2 : spec.groupCounts[batch]);
  };
  gemm.b.forEach([&](std::int64_t k, std::int64_t token, std::int64_t batch) {
    if (isIdle(token, batch)) gemm.b.setBits(k, token, batch, ~std::uint64_t{0});
  });
  forEachKernel(gemm, [&] {
    ASSERT_EQ(gemm.judge().firstWrong, "");
    bool untouched = true;
    gemm.d.forEach([&](std::int64_t row, std::int64_t token, std::int64_t batch) {
      untouched &= !isIdle(token, batch) || *gemm.d.at(row, token, batch) == std::byte{0xFF};
    });
    ASSERT_TRUE(untouched);
  });
}

using Grouped = TypedTest;
WEFTLT_FOR_EACH_TYPE(Grouped);

TEST_P(Grouped, GivesEachExpertItsTokensHoweverUnevenTheyAre) {
  for (const auto mode : kGroupModes) {
    for (const bool gated : {false, true}) {
      GemmSpec spec =
          grouped(layer(GetParam(), gated ? 160 : 37, 0, 72), mode, {0, 1, 0, 0, 140, 7, 64, 0});
      spec.bias = true;
      spec.biasBatchStride = spec.m;
      if (gated) spec.activation = Activation::swiglu;
      spec.beta = gated ? 0 : 1;
      expectRightGroups(spec);
    }
  }
}

TEST_P(Grouped, TakesPlainExpertsByPointerAndAnExpression) {
  GemmSpec spec = grouped(layer(GetParam(), 40, 0, 33), WEFTLT_GROUP_MODE_COUNTS, {3, 0, 9});
  spec.a.swizzle = false;
  spec.a.pointerArray = spec.tree = spec.residual = true;
  expectRightGroups(spec);
}

using GroupedFormat = FormatTest;
WEFTLT_FOR_EACH_FORMAT(GroupedFormat);

TEST_P(GroupedFormat, GivesEachExpertItsOwnScales) {
  for (const auto mode : kGroupModes) {
    const bool narrowTokens =
        mode != WEFTLT_GROUP_MODE_COUNTS && reference::bitsIn(GetParam().type) == 8;
    GemmSpec spec = grouped(layer(narrowTokens ? GetParam().type : WEFTLT_R_16BF, 96, 0, 160), mode,
                            {2, 0, 35, 1});
    spec.fill = Fill::hpl;
    spec.activation = Activation::swiglu;
    if (narrowTokens) spec.b.scales = {mode == WEFTLT_GROUP_MODE_END_OFFSETS ? kVec128 : kPerLine};
    if (!narrowTokens) spec.computeType = WEFTLT_COMPUTE_32F_FAST_8I;
    expectRightGroups(spec);
  }
}

TEST(HardCaseOfGroups, EveryExpertMayBeEmpty) {
  GemmSpec spec = layer(WEFTLT_R_16BF, 16, 0, 16);
  spec.fill = Fill::ones;
  expectRightGroups(grouped(spec, WEFTLT_GROUP_MODE_COUNTS, {0, 0, 0, 0}));

  Gemm gemm(testDevice(), grouped(spec, WEFTLT_GROUP_MODE_COUNTS, {0, 3, 0, 1}));
  for (int expert = 0; expert < 4; ++expert)
    setAll({{WEFTLT_R_16BF, 16, 16}, gemm.a.at(0, 0, expert)}, expert + 1);
  gemm.pack();
  forEachKernel(gemm, [&] {
    const std::vector<double> values = valuesOf(gemm.d);
    EXPECT_THAT(std::vector(values.begin(), values.begin() + 48), Each(32));
    EXPECT_THAT(std::vector(values.begin() + 48, values.begin() + 64), Each(64));
  });
}

TEST(HardCaseOfGroups, TokensMayHaveAScaleForEachExpert) {
  GemmSpec spec = layer(WEFTLT_R_8F_E4M3, 16, 0, 32);
  spec.d.type = WEFTLT_R_32F;
  spec.fill = Fill::ones;
  Gemm gemm(testDevice(), grouped(spec, WEFTLT_GROUP_MODE_COUNTS, {1, 0, 1}));
  const client::Buffer scales = gemm.device().allocate(3 * sizeof(float), Placement::atEnd);
  std::ranges::copy(std::array{1.F, 5.F, 10.F}, reinterpret_cast<float*>(scales.data()));
  gemm.desc().set(WEFTLT_MATMUL_DESC_B_SCALE_POINTER, scales.data());
  gemm.desc().set(WEFTLT_MATMUL_DESC_B_SCALE_MODE, WEFTLT_MATMUL_MATRIX_SCALE_PER_BATCH_SCALAR_32F);
  forEachKernel(gemm, [&] {
    EXPECT_EQ(gemm.d.get(0, 0), 32);
    EXPECT_EQ(gemm.d.get(0, 1), 320);
  });
}

TEST(HardCaseOfGroups, AnEmptyExpertsPointerMayBeNull) {
  GemmSpec spec = grouped(layer(WEFTLT_R_16BF, 16, 0, 32), WEFTLT_GROUP_MODE_COUNTS, {2, 0});
  spec.a.pointerArray = true;
  const Gemm gemm(testDevice(), spec);
  client::GemmPointers pointers = gemm.pointers();
  static_cast<void**>(const_cast<void*>(pointers.a))[1] = nullptr;
  check(gemm.launch(pointers, nullptr));
  gemm.device().synchronize();
  EXPECT_EQ(gemm.judge().firstWrong, "");
}

TEST(GroupValues, ThatAreWrongAreRefusedByTheCpuAndClampedByAGpu) {
  for (const auto mode : kGroupModes) {
    for (const std::int32_t wrong : {-1, 9, INT32_MAX}) {
      const Gemm gemm(testDevice(), grouped(layer(WEFTLT_R_16BF, 16, 0, 16), mode, {1, 1, 1}));
      const client::Buffer values = gemm.device().allocate(3 * sizeof wrong, Placement::atEnd);
      std::ranges::copy(std::array{1, wrong, 3}, reinterpret_cast<std::int32_t*>(values.data()));
      client::GemmPointers pointers = gemm.pointers();
      pointers.groups = values.data();
      const weftLtStatus_t status = gemm.launch(pointers, nullptr);
      gemm.device().synchronize();  // a step past B or D would fault
      if (gemm.device().isCpu()) {
        expectFailure(status, "group 1 is " + std::to_string(wrong));
        EXPECT_THAT(bytesOf(gemm.d.buffer), Each(std::byte{0xFF}));
      } else {
        EXPECT_EQ(status, WEFTLT_STATUS_SUCCESS);
      }
    }
  }
}

TEST(GroupValues, DoNotChangeATokensBitsInInvariantMode) {
  std::vector<double> alone;
  for (const int others : {0, 5, 100}) {
    GemmSpec spec =
        grouped(layer(WEFTLT_R_16BF, 32, 0, 700), WEFTLT_GROUP_MODE_COUNTS, {others, others + 1});
    spec.d.type = WEFTLT_R_32F;
    spec.fill = Fill::normDist;
    spec.batchInvariant = true;
    Gemm gemm(testDevice(), spec);
    for (int k = 0; k < spec.k; ++k) gemm.b.set(k, 2 * others, std::sin(k));
    gemm.run();
    const std::vector<double> column = valuesOf({{WEFTLT_R_32F, 32, 1}, gemm.d.at(0, 2 * others)});
    if (others == 0) alone = column;
    EXPECT_EQ(column, alone);
  }
}

using PointerArrays = TypedTest;
WEFTLT_FOR_EACH_TYPE(PointerArrays);

TEST_P(PointerArrays, WorkForAnyOfTheFourMatrices) {
  for (unsigned choice = 1; choice < 32; ++choice) {
    GemmSpec spec = layer(GetParam(), 24, choice % 3 == 0 ? 30 : 5, 40);
    spec.batches = 3;
    spec.beta = 1;
    spec.a.swizzle = choice % 3 != 0;
    spec.b.batchStride = spec.n * spec.k + choice % 2;  // so that only some are aligned
    spec.tree = (choice & 16) != 0;
    int bit = 0;
    for (client::Storage* storage : {&spec.a, &spec.b, &spec.c, &spec.d})
      storage->pointerArray = (choice >> bit++ & 1) != 0;
    expectRight(spec);
  }
}

TEST(CpuPointerArrays, ANullEntryIsRefused) {
  GemmSpec spec = layer(WEFTLT_R_32F, 4, 4, 4);
  spec.batches = 2;
  spec.b.pointerArray = true;
  const Gemm gemm(Device(client::Backend::cpu), spec);
  const std::array<const void*, 2> tokens{gemm.b.data, nullptr};
  expectFailure(gemm.launch({gemm.packedA.data, tokens.data(), nullptr, gemm.d.data}, nullptr),
                "B[1] is NULL");
}

}  // namespace
}  // namespace weftlt::test
