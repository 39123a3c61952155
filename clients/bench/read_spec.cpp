#include "bench/flag_values.h"
#include "bench/models.h"

namespace weftlt::bench {
namespace {

using client::GemmSpec;
using client::Storage;

Storage readStorage(const Flags& flags, const std::string& letter, weftLtDataType_t precision) {
  Storage storage;
  storage.type = flags.choice(letter + "_type", types(), precision);
  storage.pointerArray = flags.number("batch_mode", 0, 1) == 1;
  if (flags.given("ld" + letter)) storage.ld = flags.number("ld" + letter, 0, kMostSize);
  if (flags.given("stride_" + letter)) {
    storage.batchStride = flags.number("stride_" + letter, 0, kMostSize);
  }
  return storage;
}

/// As hipblaslt-bench does. An input's stride of 0 stays, since it shares one matrix.
void raiseSmallStrides(GemmSpec& spec) {
  const auto raise = [](Storage& storage, const reference::Shape& shape, bool isInput) {
    if (shape.batchStride < shape.matrixElements() && !(isInput && shape.batchStride == 0)) {
      storage.batchStride.reset();
    }
  };
  raise(spec.a, spec.shapeA(), true);
  raise(spec.b, spec.shapeB(), true);
  raise(spec.c, spec.shapeC(), true);
  raise(spec.d, spec.shapeD(), false);
}

std::optional<client::ScaleFormat> readScales(const Flags& flags, const std::string& letter,
                                              weftLtDataType_t codes) {
  const std::string flag = "scale" + letter;
  if (flags.text(flag) == "0") return std::nullopt;
  client::ScaleFormat format{flags.choice(flag, kScaleModes)};
  const std::string depthFlag = flag + (letter == "A" ? "BlockRowSize" : "BlockColSize");
  const std::string linesFlag = flag + (letter == "A" ? "BlockColSize" : "BlockRowSize");
  format.groupSize = flags.integer(depthFlag, 0);
  if (const int lines = flags.integer(linesFlag, 1); lines > 1) {
    if (lines != 128 || format.groupSize != 128 ||
        format.mode != WEFTLT_MATMUL_MATRIX_SCALE_GROUP_PANELS) {
      throw std::invalid_argument(
          fmt::format("--{} is {}; it must be 1, or 128 with --{} 3 and --{} 128", linesFlag, lines,
                      flag, depthFlag));
    }
    format.mode = WEFTLT_MATMUL_MATRIX_SCALE_BLK128x128_32F;
  }
  format.type = flags.choice(flag + "BlockType", types(),
                             codes == WEFTLT_R_4F_E2M1     ? WEFTLT_R_8F_UE8M0
                             : reference::isInteger(codes) ? WEFTLT_R_16F
                                                           : WEFTLT_R_32F);
  format.zeroPoints = letter == "A" && flags.given("zero_points");
  return format;
}

void readQuantisation(const Flags& flags, GemmSpec& spec) {
  spec.a.scales = readScales(flags, "A", spec.a.type);
  spec.b.scales = readScales(flags, "B", spec.b.type);
  if (flags.given("zero_points") && !spec.a.scales)
    throw std::invalid_argument("--zero_points needs --scaleA");
  if (flags.number("scaleC", 0, 1) == 1) spec.scaleC = 0.75;
  if (flags.number("scaleD", 0, 1) == 1) spec.scaleD = 1.5;
  spec.amaxD = flags.given("amaxD");
  spec.fastAccumulation = flags.given("fast_accum");
}

void readGroups(const Flags& flags, GemmSpec& spec) {
  if (!flags.given("grouped_gemm")) {
    if (!flags.given("group_counts") && !flags.given("group_mode")) return;
    throw std::invalid_argument("--group_counts and --group_mode need --grouped_gemm");
  }
  spec.groupMode = flags.choice("group_mode", kGroupModes);
  if (spec.groupsShareTokens())
    spec.b.pointerArray = spec.c.pointerArray = spec.d.pointerArray = false;
  if (!flags.given("group_counts")) {
    spec.groupCounts = routeAtRandom(flags.integer("sizen", 0), flags.integer("batch_count", 1), 1);
    return;
  }
  std::int64_t needed = 0;
  for (const std::int64_t count : flags.numbers("group_counts", "", 0)) {
    spec.groupCounts.push_back(static_cast<std::int32_t>(count));
    needed = spec.groupsShareTokens() ? needed + count : std::max(needed, count);
  }
  spec.batches = static_cast<std::int32_t>(spec.groupCounts.size());
  if (!flags.given("sizen")) spec.n = needed;
  if (needed > spec.n)
    throw std::invalid_argument(
        fmt::format("--group_counts needs {} tokens, but -n is {}", needed, spec.n));
}

void readTypesAndStorage(const Flags& flags, GemmSpec& spec) {
  const auto precision =
      flags.choice("precision", types(), flags.given("model") ? WEFTLT_R_16BF : WEFTLT_R_16F);
  spec.a = readStorage(flags, "a", precision);
  spec.b = readStorage(flags, "b", precision);
  spec.d = readStorage(flags, "d", flags.choice("c_type", types(), precision));
  spec.c = readStorage(flags, "c", spec.d.type);
  const auto matrices = std::to_array<Spelling<Storage*>>(
      {{"a", &spec.a}, {"b", &spec.b}, {"c", &spec.c}, {"d", &spec.d}});
  if (flags.given("row_major")) {
    for (const std::string& letter : flags.list("row_major", ""))
      parse(matrices, "row_major", letter)->order = WEFTLT_ORDER_ROW;
  }
  spec.a.swizzle = flags.given("swizzleA");
  spec.b.swizzle = flags.given("swizzleB");
  spec.cIsD = flags.given("c_equal_d");

  const bool whole = spec.d.type == WEFTLT_R_32I;
  spec.computeType = flags.choice("compute_type", kComputeTypes,
                                  spec.a.type == WEFTLT_R_64F ? WEFTLT_COMPUTE_64F
                                  : whole                     ? WEFTLT_COMPUTE_32I
                                                              : WEFTLT_COMPUTE_32F);
  spec.scaleType = flags.choice("scale_type", types(),
                                spec.computeType == WEFTLT_COMPUTE_64F ? WEFTLT_R_64F
                                : whole                                ? WEFTLT_R_32I
                                                                       : WEFTLT_R_32F);
  if (flags.given("bias_type") && flags.text("bias_type") != "default") {
    spec.biasType = flags.choice("bias_type", types());
  }
}

}  // namespace

GemmSpec readSpec(const Flags& flags) {
  GemmSpec spec;
  spec.m = flags.number("sizem", 0, kMostSize);
  spec.n = flags.number("sizen", 0, kMostSize);
  spec.k = flags.number("sizek", 0, kMostSize);
  spec.batches = flags.integer("batch_count", 0);
  spec.transA = flags.choice("transA", kTransposes);
  spec.transB = flags.choice("transB", kTransposes);
  readTypesAndStorage(flags, spec);
  readQuantisation(flags, spec);
  readGroups(flags, spec);

  spec.alpha = flags.real("alpha");
  spec.beta = flags.real("beta");
  spec.bias = flags.given("bias_vector");
  spec.activation = flags.choice("activation_type", kActivations);
  spec.clampLower = static_cast<float>(flags.real("activation_arg1"));
  spec.clampUpper = static_cast<float>(flags.real("activation_arg2"));
  spec.gateLayout = flags.choice("gate_layout", kGateLayouts);
  spec.batchInvariant = flags.given("batch_invariant");
  spec.alphaVector = flags.given("scaleAlpha_vector");
  spec.residual = flags.given("residual");
  spec.tree = spec.residual || flags.given("epilogue_tree");
  spec.fill = flags.choice("initialization", kFills);
  if (!flags.given("any_stride")) raiseSmallStrides(spec);
  return spec;
}

}  // namespace weftlt::bench
