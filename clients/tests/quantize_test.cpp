// weftLtQuantize, weftLtDequantize and weftLtRepack on 8-bit and 4-bit types.
#include <algorithm>
#include <cmath>
#include <map>

#include "tests/formats.h"

namespace weftlt::test {
namespace {

using testing::Each;

Shape codesShape(weftLtDataType_t type, std::int64_t k, std::int64_t lines, int batches = 1) {
  const std::int64_t ld = k + k % 2;
  return {type, k, lines, ld, WEFTLT_ORDER_COL, batches, batches > 1 ? ld * lines : 0};
}

/// A source, its codes and its scales.
struct Quantisation {
  Device device = testDevice();
  Matrix source;
  Matrix codes;
  Scales scales;

  Quantisation(const Shape& from, const Shape& to, const ScaleFormat& format)
      : source(device, from, Placement::atEnd),
        codes(device, to, Placement::atEnd),
        scales(device, format, to, false, Placement::atEnd) {
    fill(source, Fill::normDist, 1);
  }

  void run(weftLtScaleSource_t origin = WEFTLT_SCALES_COMPUTE) const {
    check(weftLtQuantize(device, source.layout(), source.data, codes.layout(), codes.data,
                         &scales.given, origin, nullptr));
    device.synchronize();
  }

  Matrix dequantised() const {
    Shape shape = source.shape;
    shape.type = WEFTLT_R_32F;
    Matrix back(device, shape, Placement::atEnd);
    check(weftLtDequantize(device, codes.layout(), codes.data, &scales.given, back.layout(),
                           back.data, nullptr));
    device.synchronize();
    return back;
  }

  /// Each value must be within half a step, and each scale no larger than its type makes it.
  void expectTight() const {
    const weftLtDataType_t type = codes.shape.type;
    const Matrix back = dequantised();
    std::map<std::int64_t, std::pair<double, double>> spans;  // in units of the scale
    double worst = 0;
    std::int64_t wrong = 0;
    source.forEach([&](std::int64_t k, std::int64_t line, std::int64_t batch) {
      const double scale = scales.scale(line, k, batch);
      const double code = codes.get(k, line, batch) - scales.zero(line, k, batch);
      const double wanted = source.get(k, line, batch) / scale;
      worst = std::max(worst, std::fabs(code - wanted) / reference::spacing(type, wanted));
      wrong += back.get(k, line, batch) != reference::rounded(WEFTLT_R_32F, code * scale) ? 1 : 0;
      auto& [low, high] = spans[scales.indexOf(line, k, batch)];
      low = std::min(low, wanted);
      high = std::max(high, wanted);
    });
    EXPECT_LE(worst, 0.5001);
    EXPECT_EQ(wrong, 0);
    const double reach = reference::largest(type) + (type == WEFTLT_R_4I ? 0.5 : 0);
    for (const auto& [index, span] : spans) {
      const double used =
          type == WEFTLT_R_4U ? span.second - span.first : std::max(span.second, -span.first);
      ASSERT_GE(used * (1 + 2 * reference::spacing(scales.type(), 1)), reach) << index;
    }
  }
};

using Quantize = FormatTest;
WEFTLT_FOR_EACH_FORMAT(Quantize);

TEST_P(Quantize, IsWithinHalfAStepFromAnyOrderAndType) {
  for (int choice = 0; choice < 6; ++choice) {
    const std::int64_t k = choice % 2 == 0 ? 300 : 157;
    Shape from = codesShape(kTypes[choice % 3], k, 150, 2);
    if (choice >= 4) from = {from.type, k, 150, 150, WEFTLT_ORDER_ROW, 2, k * 150};
    const Shape to = codesShape(GetParam().type, k, 150, 2);
    const Quantisation quantisation(from, choice < 2 ? to : to.packed(), GetParam().scales);
    quantisation.run();
    quantisation.expectTight();
  }
}

TEST_P(Quantize, WritesEveryByteAndAgreesWithRepacking) {
  for (const std::int64_t k : {70, 33}) {
    const Shape plainShape = codesShape(GetParam().type, k, 17);
    const Quantisation plain({WEFTLT_R_32F, k, 17}, plainShape, GetParam().scales);
    const Quantisation packed({WEFTLT_R_32F, k, 17}, plainShape.packed(), GetParam().scales);
    std::ranges::fill(plain.scales.buffer, std::byte{1});
    plain.run();
    packed.run();
    EXPECT_EQ(bytesOf(plain.scales.buffer), bytesOf(packed.scales.buffer));

    const client::Buffer expected = client::Buffer::onHost(packed.codes.buffer.size());
    plain.codes.forEach([&](std::int64_t row, std::int64_t col, std::int64_t) {
      reference::View{packed.codes.shape, expected.data()}.set(row, col, plain.codes.get(row, col));
    });
    EXPECT_EQ(bytesOf(packed.codes.buffer), bytesOf(expected));

    // The half byte after an odd line is not the matrix's.
    if (k % 2 == 1 && reference::bitsIn(plainShape.type) == 4) plain.codes.setBits(k, 0, 0, 15);
    packed.codes.poison();
    check(weftLtRepack(plain.device, plain.codes.layout(), plain.codes.data, packed.codes.layout(),
                       packed.codes.data, nullptr));
    plain.device.synchronize();
    EXPECT_EQ(bytesOf(packed.codes.buffer), bytesOf(expected));
  }
}

TEST_P(Quantize, KeepsZerosZeroAndMakesNanOfWhatIsNotFinite) {
  const Quantisation quantisation({WEFTLT_R_32F, 40, 3}, codesShape(GetParam().type, 40, 3),
                                  GetParam().scales);
  setAll(quantisation.source, 0);
  quantisation.run();
  EXPECT_THAT(valuesOf(quantisation.dequantised()), Each(0));
  for (const double special : {double{NAN}, -double{NAN}, -HUGE_VAL}) {
    quantisation.source.set(39, 1, special);
    quantisation.run();
    EXPECT_TRUE(std::isnan(quantisation.dequantised().get(39, 1)));
  }
}

TEST(QuantizeScales, LieWhereEachModeSaysAndHaveTheSizeItGives) {
  for (const auto mode : kScaleModes) {
    const Shape shape = codesShape(WEFTLT_R_8F_E4M3, 650, 140, 2);
    const Quantisation quantisation(codesShape(WEFTLT_R_16BF, 650, 140, 2), shape,
                                    {mode, WEFTLT_R_16F, mode == kPanels ? 0 : 64});
    std::size_t bytes = 0;
    check(weftLtScalesGetSize(Layout(shape), &quantisation.scales.given, &bytes, nullptr));
    EXPECT_EQ(bytes, quantisation.scales.buffer.size());
    quantisation.run();
    quantisation.expectTight();
  }
}

TEST(QuantizeScales, MayBeGivenAndThenValuesRoundToEvenAndSaturate) {
  for (const auto type : {WEFTLT_R_8F_E4M3, WEFTLT_R_8F_E5M2, WEFTLT_R_8I, WEFTLT_R_8U, WEFTLT_R_4I,
                          WEFTLT_R_4U, WEFTLT_R_4F_E2M1}) {
    const Quantisation quantisation({WEFTLT_R_16F, 1 << 16, 1}, codesShape(type, 1 << 16, 1),
                                    {kScalar});
    for (int bits = 0; bits < 1 << 16; ++bits) quantisation.source.setBits(bits, 0, 0, bits);
    *static_cast<float*>(quantisation.scales.given.scales) = 0.5;
    quantisation.run(WEFTLT_SCALES_GIVEN);
    for (int bits = 0; bits < 1 << 16; ++bits) {
      ASSERT_THAT(quantisation.codes.get(bits, 0), testing::NanSensitiveDoubleEq(reference::rounded(
                                                       type, 2 * quantisation.source.get(bits, 0))))
          << nameOf(type) << " from " << bits;
    }
  }
}

TEST(QuantizeScales, ThatF16CannotHoldNeverClip) {
  const auto withValue = [](weftLtDataType_t scaleType, double value) {
    Quantisation quantisation({WEFTLT_R_32F, 32, 1}, codesShape(WEFTLT_R_4I, 32, 1),
                              {kPanels, scaleType, 32});
    quantisation.source.set(5, 0, value);
    return quantisation;
  };
  for (const auto& [type, value] :
       {std::pair{WEFTLT_R_16F, 7.5 * 65504}, {WEFTLT_R_16BF, 0x1p20}}) {
    const Quantisation held = withValue(type, value);
    held.run();
    EXPECT_NEAR(held.dequantised().get(5, 0), value, value / 15);  // half a step
  }

  const Quantisation excess = withValue(WEFTLT_R_16F, 0x1p20);
  if (!excess.device.isCpu()) {
    excess.run();
    EXPECT_THAT(excess.dequantised().get(5, 0), testing::IsNan());
    return;
  }
  EXPECT_THAT([&] { excess.run(); },
              testing::ThrowsMessage<std::runtime_error>(HasSubstr("need a scale of 139810")));
  EXPECT_THAT(bytesOf(excess.codes.buffer), testing::Each(std::byte{0xFF}));
  EXPECT_THAT(bytesOf(excess.scales.buffer), testing::Each(std::byte{0xFF}));
}

TEST(QuantizeRefusal, NamesTheCauseAndWritesNothing) {
  Quantisation given({WEFTLT_R_32F, 64, 2}, codesShape(WEFTLT_R_4U, 64, 2),
                     {kPanels, WEFTLT_R_16F, 32});
  const auto quantize = [&](const Matrix& from, const Matrix& to) {
    return weftLtQuantize(given.device, from.layout(), from.data, to.layout(), to.data,
                          &given.scales.given, WEFTLT_SCALES_COMPUTE, nullptr);
  };
  expectFailure(quantize(given.source, given.codes), "needs zero points");
  expectFailure(quantize(given.source, given.source), "quantising goes from",
                WEFTLT_STATUS_NOT_SUPPORTED);
  given.codes.shape.type = WEFTLT_R_4I;
  given.scales.given.scales = given.source.data;
  expectFailure(quantize(given.source, given.codes), "src overlaps the scales");
  given.scales.given.scales = nullptr;
  expectFailure(quantize(given.source, given.codes), "their pointer is NULL");
  given.scales.given.mode = kPerLine;
  expectFailure(quantize(given.source, given.codes), "only the GROUP modes take");
  given.scales.given = {given.scales.buffer.data(), nullptr, kScalar, WEFTLT_R_32F, 0};
  given.codes.shape.type = WEFTLT_R_8U;
  expectFailure(quantize(given.source, given.codes), "no zero points", WEFTLT_STATUS_NOT_SUPPORTED);
  given.scales.given.mode = WEFTLT_MATMUL_MATRIX_SCALE_PER_BATCH_SCALAR_32F;
  given.codes.shape.type = WEFTLT_R_4I;
  given.source.shape.batches = given.codes.shape.batches = 3;
  expectFailure(quantize(given.source, given.codes), "shares one matrix");
  EXPECT_THAT(bytesOf(given.codes.buffer), Each(std::byte{0xFF}));
}

}  // namespace
}  // namespace weftlt::test
