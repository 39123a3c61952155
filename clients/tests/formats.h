// The quantised weights that checkpoints have.
#pragma once

#include "tests/support.h"

namespace weftlt::test {

using client::ScaleFormat;
using client::Scales;

inline constexpr auto kScalar = WEFTLT_MATMUL_MATRIX_SCALE_SCALAR_32F;
inline constexpr auto kPerLine = WEFTLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F;
inline constexpr auto kVec128 = WEFTLT_MATMUL_MATRIX_SCALE_VEC128_32F;
inline constexpr auto kBlocks = WEFTLT_MATMUL_MATRIX_SCALE_BLK128x128_32F;
inline constexpr auto kPanels = WEFTLT_MATMUL_MATRIX_SCALE_GROUP_PANELS;

inline constexpr std::array kScaleModes{kScalar,
                                        kPerLine,
                                        kVec128,
                                        kBlocks,
                                        kPanels,
                                        WEFTLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0,
                                        WEFTLT_MATMUL_MATRIX_SCALE_PER_BATCH_SCALAR_32F,
                                        WEFTLT_MATMUL_MATRIX_SCALE_GROUP_BY_LINE,
                                        WEFTLT_MATMUL_MATRIX_SCALE_GROUP_BY_GROUP};

struct Format {
  const char* name;
  weftLtDataType_t type;
  ScaleFormat scales;

  friend void PrintTo(const Format& format, std::ostream* out) { *out << format.name; }
};

inline constexpr std::array kFormats{
    Format{"int8", WEFTLT_R_8I, {kPerLine}},
    Format{"int8g32", WEFTLT_R_8I, {kPanels, WEFTLT_R_16F, 32}},
    Format{"e4m3blocks", WEFTLT_R_8F_E4M3, {kBlocks}},
    Format{"e5m2", WEFTLT_R_8F_E5M2, {kScalar}},
    Format{"int4g128", WEFTLT_R_4I, {kPanels, WEFTLT_R_16BF, 128}},
    Format{"uint4g64", WEFTLT_R_4U, {kPanels, WEFTLT_R_16F, 64, true}},
    Format{"mxfp4", WEFTLT_R_4F_E2M1, {kPanels, WEFTLT_R_8F_UE8M0, 32}}};

class FormatTest : public testing::TestWithParam<Format> {
 protected:
  /// As test::layer, with this format's weight, tokens in `tokens`, and an f32 D.
  static GemmSpec layer(weftLtDataType_t tokens, std::int64_t m, std::int64_t n, std::int64_t k) {
    GemmSpec spec = test::layer(WEFTLT_R_32F, m, n, k);
    spec.a.type = GetParam().type;
    spec.a.scales = GetParam().scales;
    spec.b.type = tokens;
    return spec;
  }
};

#define WEFTLT_FOR_EACH_FORMAT(Suite)                            \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(kFormats), \
                           [](const auto& format) { return format.param.name; })

inline void setAll(const reference::View& matrix, double value) {
  setValues(matrix, std::vector<double>(matrix.shape.rows * matrix.shape.cols, value));
}

}  // namespace weftlt::test
