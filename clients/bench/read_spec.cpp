#include <map>
#include <utility>

#include "bench/flag_values.h"
#include "bench/models.h"
#include "common/require.h"

namespace weftlt::bench {
namespace {

using client::GemmSpec;
using client::Storage;

Storage readStorage(const Flags& flags, const std::string& letter, weftLtDataType_t type) {
  Storage storage;
  storage.type = type;
  storage.pointerArray = flags.number("batch_mode", 0, 1) == 1;
  if (flags.given("ld" + letter)) storage.ld = flags.number("ld" + letter, 0, kMostSize);
  if (flags.given("stride_" + letter)) {
    storage.batchStride = flags.number("stride_" + letter, 0, kMostSize);
  }
  return storage;
}

/// As hipblaslt-bench does, which takes 0 for an ld that is not set.
void raiseSmallLds(const Flags& flags, GemmSpec& spec) {
  const auto raise = [&](char letter, Storage& storage, std::int64_t rows, std::int64_t cols) {
    if (!storage.ld || *storage.ld >= (storage.order == WEFTLT_ORDER_ROW ? cols : rows)) return;
    if (storage.ld > 0 || (letter == 'c' && spec.beta != 0 && !flags.given("grouped_gemm")))
      flags.note(fmt::format("--ld{} is too small for its matrix, and is raised", letter));
    storage.ld.reset();
  };
  raise('a', spec.a, spec.transA ? spec.k : spec.m, spec.transA ? spec.m : spec.k);
  raise('b', spec.b, spec.transB ? spec.n : spec.k, spec.transB ? spec.k : spec.n);
  if (spec.c.ld != 0 || !flags.given("any_stride")) raise('c', spec.c, spec.m, spec.n);
  raise('d', spec.d, spec.gated() ? spec.m / 2 : spec.m, spec.n);
  if (spec.aux) raise('e', *spec.aux, spec.m, spec.n);
}

void raiseSmallStrides(const Flags& flags, GemmSpec& spec) {
  const auto raise = [&](char letter, Storage& storage, const reference::Shape& shape) {
    if (shape.batchStride >= shape.matrixElements()) return;
    if (shape.batches > 1 && !storage.pointerArray) {
      flags.note(fmt::format(
          "--stride_{} is less than a matrix, and without --any_stride is raised", letter));
    }
    storage.batchStride.reset();
  };
  raise('a', spec.a, spec.shapeA());
  raise('b', spec.b, spec.shapeB());
  raise('c', spec.c, spec.shapeC());
  raise('d', spec.d, spec.shapeD());
  if (spec.aux) raise('e', *spec.aux, spec.shapeAux());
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
  const bool isMx =
      codes == WEFTLT_R_4F_E2M1 || format.mode == WEFTLT_MATMUL_MATRIX_SCALE_GROUP_PANELS;
  format.type = flags.choice(flag + "BlockType", types(),
                             reference::isInteger(codes) ? WEFTLT_R_16F
                             : isMx                      ? WEFTLT_R_8F_UE8M0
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

bool hasExperts(const Flags& flags) {
  return flags.given("group_counts") || flags.given("group_mode");
}

void readExperts(const Flags& flags, GemmSpec& spec) {
  client::require(flags.given("grouped_gemm"),
                  "--group_counts and --group_mode need --grouped_gemm");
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
  spec.a = readStorage(flags, "a", flags.choice("a_type", types(), precision));
  spec.b = readStorage(flags, "b", flags.choice("b_type", types(), precision));
  const auto output = flags.choice("d_type", types(), flags.choice("c_type", types(), precision));
  spec.c = readStorage(flags, "c", flags.choice("c_type", types(), output));
  spec.d = readStorage(flags, "d", output);
  const auto matrices = std::to_array<Spelling<Storage*>>(
      {{"a", &spec.a}, {"b", &spec.b}, {"c", &spec.c}, {"d", &spec.d}});
  if (flags.given("row_major")) {
    for (const std::string& letter : flags.list("row_major", ""))
      parse(matrices, "row_major", letter)->order = WEFTLT_ORDER_ROW;
  }
  spec.a.swizzle = flags.given("swizzleA");
  spec.b.swizzle = flags.given("swizzleB");
  if (reference::bitsIn(spec.a.type) == 4 && spec.transA && !spec.a.swizzle &&
      !flags.given("model") && flags.text("function") == "matmul") {
    flags.note("--swizzleA is added: weftLt takes a 4-bit A in no other order");
    spec.a.swizzle = true;
  }
  spec.cIsD = flags.given("c_equal_d");
  if (spec.cIsD && spec.c.ld) spec.d.ld = spec.c.ld;
  if (spec.cIsD && spec.c.batchStride) spec.d.batchStride = spec.c.batchStride;
}

void readArithmetic(const Flags& flags, GemmSpec& spec) {
  const bool whole = spec.d.type == WEFTLT_R_32I;
  spec.computeType = flags.choice("compute_type", kComputeTypes,
                                  spec.a.type == WEFTLT_R_64F ? WEFTLT_COMPUTE_64F
                                  : whole                     ? WEFTLT_COMPUTE_32I
                                                              : WEFTLT_COMPUTE_32F);
  // A compute type's name begins with the type of its sums, in which alpha may always be.
  const std::string compute = spell(kComputeTypes, spec.computeType);
  const auto sums = compute.starts_with("f64")   ? WEFTLT_R_64F
                    : compute.starts_with("i32") ? WEFTLT_R_32I
                    : compute.starts_with("f16") ? WEFTLT_R_16F
                                                 : WEFTLT_R_32F;
  const auto usual = sums == WEFTLT_R_64F || whole ? sums : WEFTLT_R_32F;
  spec.scaleType = flags.choice("scale_type", types(), usual);
  if (spec.scaleType != sums && (spec.scaleType != WEFTLT_R_32F || sums == WEFTLT_R_64F)) {
    flags.note(
        "--scale_type is ignored, as in hipblaslt-bench: it does not go with the compute type");
    spec.scaleType = usual;
  }
  spec.alpha = flags.real("alpha");
  spec.beta = flags.real("beta");
  spec.batchInvariant = flags.given("batch_invariant");
  spec.smCountTarget = flags.integer("sm_count_target", 0);
}

void readEpilogue(const Flags& flags, GemmSpec& spec) {
  using reference::Activation;
  const auto typeOf = [&](const char* name) {
    const bool named = flags.given(name) && flags.text(name) != "default";
    return named ? std::optional(flags.choice(name, types())) : std::nullopt;
  };
  spec.bias = flags.given("bias_vector");
  spec.biasType = typeOf("bias_type");
  spec.biasBatchStride = flags.number("bias_stride", 0, kMostSize);
  spec.activation = flags.choice("activation_type", kActivations);
  spec.clampLower = static_cast<float>(flags.real("activation_arg1"));
  spec.clampUpper = static_cast<float>(flags.real("activation_arg2"));
  if (spec.clampLower != 0 && spec.activation != Activation::clamp)
    flags.note("--activation_arg1 is ignored: it is for clamp");
  spec.gateLayout = flags.choice("gate_layout", kGateLayouts);
  spec.alphaVector = flags.given("scaleAlpha_vector");
  spec.residual = flags.given("residual");
  spec.tree =
      spec.residual || flags.given("epilogue_tree") || spec.activation == Activation::sigmoid;
  if (!flags.given("use_e")) return;
  client::require(
      !spec.tree && (spec.activation == Activation::gelu || spec.activation == Activation::clamp),
      "--use_e runs only with --activation_type gelu or clamp, and no expression");
  spec.aux = readStorage(flags, "e", typeOf("aux_type").value_or(spec.d.type));
}

GemmSpec readSpec(const Flags& flags) {
  GemmSpec spec;
  spec.m = flags.number("sizem", 0, kMostSize);
  spec.n = flags.number("sizen", 0, kMostSize);
  spec.k = flags.number("sizek", 0, kMostSize);
  spec.batches = flags.integer("batch_count", 0);
  spec.transA = flags.choice("transA", kTransposes);
  spec.transB = flags.choice("transB", kTransposes);
  readTypesAndStorage(flags, spec);
  readArithmetic(flags, spec);
  readQuantisation(flags, spec);
  readEpilogue(flags, spec);
  if (hasExperts(flags)) readExperts(flags, spec);
  spec.fill = flags.choice("initialization", kFills);
  raiseSmallLds(flags, spec);
  if (!flags.given("any_stride") || spec.a.pointerArray) raiseSmallStrides(flags, spec);
  return spec;
}

}  // namespace

void readProblem(const Flags& flags, Options& options) {
  FlagList shared;
  std::map<std::string, std::vector<std::string>> lists;
  std::size_t count = 1;
  for (const Flag& flag : flags.all()) {
    if (isAmong(flag.name, kFlagsOfMember)) {
      lists[flag.name].push_back(flag.value);
      count = std::max(count, lists[flag.name].size());
    } else if (findFlag(flags.all(), flag.name) == &flag) {
      shared.push_back(flag);
    }
  }
  const bool isGroup = flags.given("grouped_gemm") && !hasExperts(flags);
  if (!isGroup && std::exchange(count, 1) > 1)
    flags.note("a size, ld or stride is given twice with no group, and the first holds");
  client::require(count <= kMostGroupMembers, "the limit is {} matmuls in a group",
                  kMostGroupMembers);

  std::vector<GemmSpec> group;
  for (std::size_t index = 0; index < count; ++index) {
    FlagList member = shared;
    for (const auto& [name, values] : lists) {
      if (values.size() > 1 && values.size() < count)
        flags.note(
            fmt::format("--{} is given for only some of the group, so all take the last", name));
      member.push_back({name, values.size() >= count ? values[index] : values.back()});
    }
    group.push_back(readSpec({std::move(member), flags.notes()}));
  }
  options.spec = group[0];
  options.group = std::move(group);
  if (!isGroup) options.group.clear();
}

}  // namespace weftlt::bench
