// The oracle itself, against values worked out by hand.
#include <cmath>

#include "tests/support.h"

namespace weftlt::test {
namespace {

std::uint16_t bitsOf(weftLtDataType_t type, double value) {
  std::uint16_t bits = 0;
  reference::encode(type, value, &bits);
  return bits;
}

TEST(Reference, EncodesKnownValues) {
  EXPECT_EQ(bitsOf(WEFTLT_R_16F, 1), 0x3C00);
  EXPECT_EQ(bitsOf(WEFTLT_R_16F, -0.0), 0x8000);
  EXPECT_EQ(bitsOf(WEFTLT_R_16F, 65519), 0x7BFF);
  EXPECT_EQ(bitsOf(WEFTLT_R_16F, 65520), 0x7C00);
  EXPECT_EQ(bitsOf(WEFTLT_R_16F, 0x1p-24), 0x0001);
  EXPECT_EQ(bitsOf(WEFTLT_R_16F, 0x1p-25), 0x0000);
  EXPECT_EQ(bitsOf(WEFTLT_R_16F, 2049), 0x6800);  // a tie goes to even
  EXPECT_EQ(bitsOf(WEFTLT_R_16F, 2051), 0x6802);
  EXPECT_EQ(bitsOf(WEFTLT_R_16BF, 3.14159), 0x4049);
  EXPECT_EQ(reference::rounded(WEFTLT_R_32F, 0.1), 0.1F);
  EXPECT_EQ(reference::rounded(WEFTLT_R_64F, 0.1), 0.1);
}

TEST(Reference, HasTheKnownActivations) {
  EXPECT_NEAR(reference::activate(Activation::gelu, 1), 0.8411919906, 1e-9);
  EXPECT_NEAR(reference::activate(Activation::gelu, -2), -0.0454023059, 1e-9);
  EXPECT_NEAR(reference::activate(Activation::swish, 1), 0.7310585786, 1e-9);
}

TEST(Reference, NoticesOneMissingProductInALongSum) {
  GemmSpec spec = GemmSpec::linear(WEFTLT_R_16BF, 8, 2, 4096);
  spec.d.type = WEFTLT_R_32F;
  Gemm gemm(testDevice(), spec);
  gemm.run();
  ASSERT_TRUE(gemm.judge().passed());
  gemm.d.set(3, 1, gemm.d.get(3, 1) + 0.01);  // a typical product is 0.06
  EXPECT_EQ(gemm.judge().wrong, 1);
  gemm.d.set(0, 0, std::nan(""));
  EXPECT_EQ(gemm.judge().wrong, 2);
}

}  // namespace
}  // namespace weftlt::test
