#include "common/trials.h"

namespace weftlt::client {

std::vector<Trial> trials() {
  using reference::Activation;
  std::vector<Trial> all;
  const auto add = [&](const char* name, weftLtDataType_t weight, weftLtDataType_t tokens,
                       std::int64_t m, std::int64_t n, std::int64_t k) -> GemmSpec& {
    GemmSpec spec = GemmSpec::linear(tokens, m, n, k);
    spec.a.type = weight;
    if (reference::bitsIn(tokens) == 8) spec.c.type = spec.d.type = WEFTLT_R_16BF;
    return all.emplace_back(name, spec).spec;
  };
  const auto inGroups = [](weftLtDataType_t type, int size, bool zeros = false) {
    return ScaleFormat{WEFTLT_MATMUL_MATRIX_SCALE_GROUP_PANELS, type, size, zeros};
  };
  constexpr auto kBf16 = WEFTLT_R_16BF, kF16 = WEFTLT_R_16F, kE4M3 = WEFTLT_R_8F_E4M3;

  add("f32", WEFTLT_R_32F, WEFTLT_R_32F, 70, 19, 300);
  add("f64", WEFTLT_R_64F, WEFTLT_R_64F, 20, 9, 100);
  add("a long, odd K", kBf16, kBf16, 37, 5, 4131);
  add("many tokens", kF16, kF16, 136, 70, 600).bias = true;
  add("few multiprocessors", kBf16, kBf16, 530, 20, 296).smCountTarget = 2;
  add("a gate", kBf16, kBf16, 2 * 144, 270, 88).activation = Activation::reglu;
  add("a plain weight", kF16, kF16, 48, 13, 264).a.swizzle = false;
  {
    GemmSpec& spec = add("C and a ragged D", kF16, kF16, 47, 13, 1064);
    spec.beta = 2;
    spec.activation = Activation::relu;
    spec.d.ld = 48;
  }
  {
    GemmSpec& spec = add("an expression", kBf16, kBf16, 40, 35, 200);
    spec.activation = Activation::relu;
    spec.tree = spec.residual = true;
  }
  {
    GemmSpec& spec = add("experts", kBf16, kBf16, 24, 50, 72);
    spec.batches = 70;
    spec.groupMode = WEFTLT_GROUP_MODE_COUNTS;
    spec.groupCounts.resize(spec.batches);
    spec.groupCounts[1] = 1;
    spec.groupCounts[2] = 40;
    spec.groupCounts[69] = 9;
  }
  add("int8 by int8", WEFTLT_R_8I, WEFTLT_R_8I, 130, 9, 1300).d.type = WEFTLT_R_32F;
  {
    GemmSpec& spec = add("FP8 in groups", kE4M3, kE4M3, 130, 9, 1300);
    spec.d.type = WEFTLT_R_32F;
    spec.a.scales = spec.b.scales = {WEFTLT_MATMUL_MATRIX_SCALE_VEC128_32F};
  }
  {
    GemmSpec& spec = add("FP8 by rows and tokens", kE4M3, WEFTLT_R_8F_E5M2, 48, 40, 400);
    spec.a.scales = spec.b.scales = {WEFTLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F};
    spec.fastAccumulation = true;
  }
  add("uint4", WEFTLT_R_4U, kBf16, 130, 9, 1300).a.scales = inGroups(kF16, 32, true);
  add("int4", WEFTLT_R_4I, kF16, 96, 66, 640).a.scales = inGroups(kF16, 128);
  add("MXFP4", WEFTLT_R_4F_E2M1, kBf16, 40, 20, 416).a.scales = inGroups(WEFTLT_R_8F_UE8M0, 32);
  add("lossless bf16", WEFTLT_R_16BF_LOSSLESS, kBf16, 40, 5, 200);
  add("NVFP4", WEFTLT_R_NVFP4, kBf16, 40, 12, 704);
  add("int8", WEFTLT_R_8I, kBf16, 40, 3, 1120).a.scales = inGroups(kBf16, 32);
  add("FP8 by f16", kE4M3, kF16, 40, 30, 330);
  {
    GemmSpec& spec = add("Q4_K by rounded tokens", WEFTLT_R_Q4_K, WEFTLT_R_32F, 40, 11, 512);
    spec.computeType = WEFTLT_COMPUTE_32F_FAST_8I;
  }
  return all;
}

}  // namespace weftlt::client
