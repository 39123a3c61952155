// Random problems. RC_PARAMS sets the seed and the count, and a failure is shrunk and printed.
#include <rapidcheck.h>

#include <random>

#include "tests/formats.h"

namespace weftlt::test {
namespace {

constexpr std::array kByteTypes{WEFTLT_R_8I, WEFTLT_R_8U, WEFTLT_R_8F_E4M3, WEFTLT_R_8F_E5M2};

std::int64_t upTo(std::int64_t most) {
  return *rc::gen::resize(100, rc::gen::inRange<std::int64_t>(0, most + 1));
}
bool coin() { return upTo(1) == 1; }

template <class Values>
auto oneOf(const Values& values) {
  return values[upTo(std::ssize(values) - 1)];
}

void drawStorage(client::Storage& storage, const std::function<Shape()>& shape, bool mayBeShared) {
  storage.order = coin() ? WEFTLT_ORDER_ROW : WEFTLT_ORDER_COL;
  storage.ld = shape().ld + upTo(3);
  storage.batchStride = mayBeShared && coin() ? 0 : shape().matrixElements() + upTo(1) * 5;
}

client::ScaleFormat drawScales(weftLtDataType_t codes) {
  const auto mode = oneOf(kScaleModes);
  return {mode, oneOf(std::array{WEFTLT_R_32F, WEFTLT_R_16F, WEFTLT_R_16BF, WEFTLT_R_8F_UE8M0}),
          oneOf(std::array{0, 32, 64, 128}), codes == WEFTLT_R_4U && mode >= kPanels};
}

void drawQuantisation(GemmSpec& spec) {
  spec.a.type = oneOf(kFormats).type;
  if (coin()) spec.b.type = oneOf(kByteTypes);
  if (upTo(5) > 0) spec.a.scales = drawScales(spec.a.type);
  if (coin()) spec.b.scales = drawScales(spec.b.type);
  if (coin()) spec.computeType = WEFTLT_COMPUTE_32F_FAST_8I;
  spec.d.type = WEFTLT_R_32F;
  spec.amaxD = !spec.tree && coin();
  if (!spec.tree && upTo(3) == 0) {
    spec.d.type = oneOf(std::array{WEFTLT_R_16BF, WEFTLT_R_16F, WEFTLT_R_8F_E4M3, WEFTLT_R_8I});
    spec.scaleD = oneOf(std::array{1.F, 0.25F});
  }
  if (reference::bitsIn(spec.a.type) == 4) spec.transA = spec.a.swizzle = true;
}

/// GGUF's blocks and bf16_lossless, from the library's table, so that a new format is drawn too.
void drawBlocks(GemmSpec& spec) {
  std::vector<weftLtFormat_t> formats;
  for (int index = 0; const weftLtFormat_t* format = weftLtGetFormat(index); ++index) {
    if (format->order == WEFTLT_ORDER_COL16_BLOCKS) formats.push_back(*format);
  }
  const weftLtFormat_t format = oneOf(formats);
  spec.a.type = format.type;
  spec.transA = spec.a.swizzle = true;
  spec.m = upTo(25) * (spec.gated() ? 2 : 1);
  if (coin()) spec.k = format.blockLength * (1 + upTo(2));
  if (upTo(3) == 0) spec.b.type = oneOf(kByteTypes);
  if (upTo(3) == 0) spec.a.scales = {oneOf(std::array{kScalar, kPerLine})};
  if (coin()) spec.computeType = WEFTLT_COMPUTE_32F_FAST_8I;
}

void drawGroups(GemmSpec& spec) {
  spec.groupMode = static_cast<weftLtGroupMode_t>(1 + upTo(2));
  spec.b.swizzle = false;
  for (int expert = 0; expert < spec.batches; ++expert)
    spec.groupCounts.push_back(static_cast<std::int32_t>(upTo(spec.n / spec.batches)));
}

GemmSpec drawProblem() {
  // The CPU cuts a K of 8192 or more into slices.
  GemmSpec spec = upTo(31) == 31 ? layer(oneOf(kTypes), upTo(20), upTo(6), 8192 + upTo(900))
                                 : layer(oneOf(kTypes), upTo(150), upTo(40), upTo(200));
  spec.seed = upTo(1000);
  spec.fill = coin() ? Fill::normDist : Fill::randInt;
  spec.placement = coin() ? Placement::aligned : Placement::atEnd;
  spec.batches = static_cast<std::int32_t>(1 + upTo(2));
  spec.activation = static_cast<Activation>(upTo(static_cast<int>(Activation::reglu)));
  spec.gateLayout = oneOf(kGateLayouts);
  if (spec.gated()) spec.m += spec.m % 2;
  spec.bias = coin();
  spec.alpha = oneOf(std::array{1.0, -0.5, 0.125, 1.0, -0.5, 0.125, 0.0});
  spec.beta = oneOf(std::array{0.0, 1.0, -2.0});
  spec.cIsD = !spec.gated() && coin();
  spec.alphaVector = upTo(3) == 0;
  spec.tree = upTo(2) == 0;
  spec.residual = spec.tree && coin();
  spec.transA = upTo(3) > 0;
  spec.transB = upTo(3) == 0;
  spec.a.swizzle = spec.transA && coin();
  spec.b.swizzle = !spec.transB && upTo(3) == 0;
  if (spec.a.type != WEFTLT_R_64F && coin()) spec.d.type = WEFTLT_R_32F;
  if (spec.a.type != WEFTLT_R_64F && upTo(2) > 0)
    upTo(4) > 2 ? drawBlocks(spec) : drawQuantisation(spec);
  if (upTo(3) == 0) drawGroups(spec);
  if (reference::bitsIn(spec.a.type) > 4) drawStorage(spec.a, [&] { return spec.shapeA(); }, true);
  drawStorage(spec.b, [&] { return spec.shapeB(); }, true);
  if (!spec.cIsD) drawStorage(spec.c, [&] { return spec.shapeC(); }, true);
  drawStorage(spec.d, [&] { return spec.shapeD(); }, false);
  spec.batchInvariant = upTo(7) == 0;
  if (upTo(5) == 0) {
    // Strides tell whether scales are shared by the batch, and an array of pointers has none.
    spec.a.pointerArray = spec.a.batchStride != 0 && coin();
    spec.b.pointerArray = spec.b.batchStride != 0 && !spec.groupsShareTokens() && coin();
    spec.d.pointerArray = !spec.groupsShareTokens() && coin();
  }
  return spec;
}

void requireRightOnEveryKernel(Gemm& gemm) {
  RC_LOG() << describe(gemm.spec());
  check(weftLtSetThreadCount(gemm.device(), static_cast<int>(1 + upTo(4))));
  std::vector<std::byte> passed;
  for (const auto& algo : gemm.algos(coin() ? 1 << 20 : 0)) {
    gemm.run(&algo.algo, gemm.device().allocate(algo.workspaceSize, Placement::atEnd));
    if (!gemm.spec().amaxD && std::ranges::equal(passed, gemm.d.buffer)) continue;
    RC_ASSERT(gemm.judge().firstWrong == "");
    RC_ASSERT(gapsAreUntouched(gemm.d));
    passed = bytesOf(gemm.d.buffer);
  }
}

TEST(Property, AnyValidMatmulIsRightOnEveryKernel) {
  EXPECT_TRUE(rc::check([] {
    Gemm gemm(testDevice(), drawProblem());
    requireRightOnEveryKernel(gemm);
  }));
}

/// Makes one thing about a valid call wrong.
void spoil(Shape& shape, const void*& data) {
  const bool plain = shape.order == WEFTLT_ORDER_COL || shape.order == WEFTLT_ORDER_ROW;
  switch (upTo(plain ? 7 : 5)) {
    case 0: shape.rows += 2 + upTo(1000); return;
    case 1: shape.cols = std::int64_t{1} << (31 + upTo(31)); return;
    case 2: shape.batches = static_cast<std::int32_t>(-1 - upTo(5)); return;
    case 3: shape.type = shape.type == WEFTLT_R_64F ? WEFTLT_R_32F : WEFTLT_R_64F; return;
    case 4:
      shape.order =
          reference::bitsIn(shape.type) == 64 ? WEFTLT_ORDER_COL16_4R4 : WEFTLT_ORDER_COL16_4R2;
      return;
    case 5: data = nullptr; return;
    case 6: shape.ld = -upTo(1000); return;
    default: shape.ld = INT64_MAX - upTo(1000); return;
  }
}

TEST(Property, AnyInvalidMatmulGivesAStatusAndAMessageAndWritesNothing) {
  EXPECT_TRUE(rc::check([] {
    GemmSpec spec = drawProblem();
    RC_PRE(spec.m > 0 && spec.n > 0 && spec.k > 0);
    spec.beta = 0;
    spec.alphaVector = spec.a.pointerArray = spec.b.pointerArray = spec.d.pointerArray = false;
    Gemm gemm(testDevice(), spec);
    std::array shapes{gemm.packedA.shape, gemm.packedB.shape, gemm.d.shape};
    std::array<const void*, 3> data{gemm.packedA.data, gemm.packedB.data, gemm.d.data};
    const std::uint64_t alpha = 0x3C3C3C3C3C3C3C3C, beta = 0;  // in any type, only beta is 0
    const auto call = [&] {
      const weftLtStatus_t status =
          weftLtMatmul(gemm.device(), gemm.desc(), &alpha, data[0], Layout(shapes[0]), data[1],
                       Layout(shapes[1]), &beta, nullptr, nullptr, const_cast<void*>(data[2]),
                       Layout(shapes[2]), nullptr, nullptr, 0, nullptr);
      gemm.device().synchronize();
      return status;
    };
    RC_ASSERT(call() == WEFTLT_STATUS_SUCCESS);

    gemm.d.poison();
    const std::int64_t victim = upTo(2);
    spoil(shapes[victim], data[victim]);
    const weftLtStatus_t status = call();
    RC_ASSERT(status == WEFTLT_STATUS_INVALID_VALUE || status == WEFTLT_STATUS_NOT_SUPPORTED);
    RC_ASSERT(std::string(weftLtGetLastErrorMessage()).starts_with("weftLtMatmul: "));
    RC_ASSERT(std::ranges::count(gemm.d.buffer, std::byte{0xFF}) == std::ssize(gemm.d.buffer));
  }));
}

TEST(Property, UnpackingUndoesPacking) {
  EXPECT_TRUE(rc::check([] {
    const Device device = testDevice();
    Shape shape{oneOf(kTypes), upTo(300), upTo(100)};
    if (coin()) shape = {shape.type, shape.rows, shape.cols, shape.cols, WEFTLT_ORDER_ROW};
    const Matrix source(device, shape, Placement::atEnd);
    const Matrix packed(device, shape.packed(), Placement::atEnd);
    const Matrix back(device, shape, Placement::atEnd);
    fill(source, Fill::normDist, 1);
    check(
        weftLtRepack(device, source.layout(), source.data, packed.layout(), packed.data, nullptr));
    check(weftLtRepack(device, packed.layout(), packed.data, back.layout(), back.data, nullptr));
    device.synchronize();
    RC_ASSERT(std::ranges::equal(source.buffer, back.buffer));
  }));
}

/// Each block has ones, the padding's zeros and up to 30 other values, which is all that must fit.
TEST(Property, LosslessKeepsRareValuesWhereverTheyAre) {
  EXPECT_TRUE(rc::check([] {
    GemmSpec spec = layer(oneOf(std::array{WEFTLT_R_32F, WEFTLT_R_16BF}), 1 + upTo(40),
                          1 + upTo(coin() ? 5 : 40), 1 + upTo(150));
    spec.a.type = WEFTLT_R_16BF_LOSSLESS;
    spec.fill = Fill::ones;
    Gemm gemm(testDevice(), spec);
    std::mt19937 random(upTo(1000));
    const auto within = [&](std::int64_t first, std::int64_t length, std::int64_t end) {
      return first + static_cast<std::int64_t>(random() % std::min(length, end - first));
    };
    for (std::int64_t row = 0; row < spec.m; row += 16) {
      for (std::int64_t k = 0; k < spec.k; k += 64) {
        for (std::int64_t left = 30 - upTo(20); left > 0; --left)
          gemm.a.setBits(within(k, 64, spec.k), within(row, 16, spec.m), 0,
                         0x2000 + random() % 0x4000 + random() % 2 * 0x8000);
      }
    }
    gemm.pack();

    const Matrix back(gemm.device(), gemm.a.shape, Placement::atEnd);
    check(weftLtRepack(gemm.device(), gemm.packedA.layout(), gemm.packedA.data, back.layout(),
                       back.data, nullptr));
    gemm.device().synchronize();
    RC_ASSERT(std::ranges::equal(gemm.a.buffer, back.buffer));

    // Each token picks one column, so that no value is lost in a sum.
    fill(gemm.b, Fill::zero, 0);
    for (int token = 0; token < spec.n; ++token) gemm.b.set(within(0, spec.k, spec.k), token, 1);
    requireRightOnEveryKernel(gemm);
  }));
}

}  // namespace
}  // namespace weftlt::test
