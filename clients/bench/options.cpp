#include "bench/options.h"

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <boost/program_options.hpp>
#include <charconv>
#include <iostream>
#include <limits>

#include "bench/flags.h"
#include "bench/models.h"
#include "bench/spellings.h"

namespace weftlt::bench {
namespace {

namespace po = boost::program_options;
using client::GemmSpec;
using client::Storage;

constexpr std::int64_t kMostInt = std::numeric_limits<std::int32_t>::max();
constexpr std::int64_t kMostSize = std::int64_t{1} << 48;

constexpr const char* kUsage =
    R"(weftlt-bench times and verifies weftLt. It takes hipblaslt-bench's flags and prints its columns.

  One matmul:  weftlt-bench --transA T --swizzleA -r bf16_r -m 4096 -n 4 -k 4096 -v
  A model:     weftlt-bench --model llama-3-8b --peer onednn -v
  Tuning:      weftlt-bench --replay app.log --tune app.tuning

It exits with 1 if a result is wrong, and with 2 if it cannot run.
)";

/// The values of the flags, checked as they are read.
class Flags {
 public:
  explicit Flags(po::variables_map values) : values_(std::move(values)) {}

  bool given(const std::string& name) const {
    return values_.count(name) > 0 && !values_[name].defaulted();
  }

  std::string text(const std::string& name) const { return values_[name].as<std::string>(); }
  double real(const std::string& name) const { return values_[name].as<double>(); }

  std::int64_t number(const std::string& name, std::int64_t least, std::int64_t most) const {
    const auto value = values_[name].as<std::int64_t>();
    if (value >= least && value <= most) return value;
    throw std::invalid_argument(
        fmt::format("--{} is {}; it must be from {} to {}", name, value, least, most));
  }

  int integer(const std::string& name, int least) const {
    return static_cast<int>(number(name, least, kMostInt));
  }

  template <class Spellings>
  auto choice(const std::string& name, const Spellings& spellings) const {
    return parse(spellings, name, text(name));
  }

  template <class Spellings, class T>
  T choice(const std::string& name, const Spellings& spellings, T fallback) const {
    return given(name) ? choice(name, spellings) : fallback;
  }

  std::vector<std::string> list(const std::string& name, const std::string& fallback) const {
    std::vector<std::string> items;
    const std::string joined = given(name) ? text(name) : fallback;
    boost::split(items, joined, boost::is_any_of(","));
    for (std::string& item : items) boost::trim(item);
    return items;
  }

  std::vector<std::int64_t> numbers(const std::string& name, const std::string& fallback,
                                    int least) const {
    std::vector<std::int64_t> numbers;
    for (const std::string& item : list(name, fallback)) {
      int number = 0;
      const auto [end, error] = std::from_chars(item.data(), item.data() + item.size(), number);
      if (error != std::errc{} || end != item.data() + item.size() || number < least) {
        throw std::invalid_argument(fmt::format(
            "--{} has \"{}\"; it must list whole numbers from {} up", name, item, least));
      }
      numbers.push_back(number);
    }
    return numbers;
  }

 private:
  po::variables_map values_;
};

Storage readStorage(const Flags& flags, const std::string& letter, weftLtDataType_t precision) {
  Storage storage;
  storage.type = flags.choice(letter + "_type", kTypes, precision);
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
  format.type = flags.choice(flag + "BlockType", kTypes,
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
      flags.choice("precision", kTypes, flags.given("model") ? WEFTLT_R_16BF : WEFTLT_R_16F);
  spec.a = readStorage(flags, "a", precision);
  spec.b = readStorage(flags, "b", precision);
  spec.d = readStorage(flags, "d", flags.choice("c_type", kTypes, precision));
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
  spec.scaleType = flags.choice("scale_type", kTypes,
                                spec.computeType == WEFTLT_COMPUTE_64F ? WEFTLT_R_64F
                                : whole                                ? WEFTLT_R_32I
                                                                       : WEFTLT_R_32F);
  if (flags.given("bias_type") && flags.text("bias_type") != "default") {
    spec.biasType = flags.choice("bias_type", kTypes);
  }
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

void readDevice(const Flags& flags, Options& options) {
  options.backend = client::parseBackend(flags.text("backend"));
  options.device = flags.integer("device", 0);
  if (flags.given("threads")) options.threads = flags.integer("threads", 0);
}

void readAlgo(const Flags& flags, Options& options) {
  enum class Method : std::uint8_t { heuristic, all, index };
  constexpr auto kMethods = std::to_array<Spelling<Method>>(
      {{"heuristic", Method::heuristic}, {"all", Method::all}, {"index", Method::index}});
  const Method method = flags.choice("algo_method", kMethods);
  const int requested = flags.integer("requested_solution", -1);
  if (requested == 0) {
    throw std::invalid_argument("--requested_solution is 0; it must be at least 1, or -1 for all");
  }
  options.choosesAlgo = flags.given("algo_method") || flags.given("requested_solution") ||
                        flags.given("solution_index");
  options.algoCount = method == Method::all || requested < 0 ? kMostInt : requested;
  if (method == Method::index || flags.integer("solution_index", -1) >= 0) {
    options.algoId = flags.integer("solution_index", 0);
  }
}

void readModels(const Flags& flags, Options& options) {
  if (flags.given("tokens")) options.tokenCounts = flags.numbers("tokens", "", 1);
  if (!flags.given("model")) {
    if (!flags.given("layers") && (!flags.given("tokens") || flags.given("suite"))) return;
    throw std::invalid_argument("--layers and --tokens need --model");
  }
  for (const char* name :
       {"sizem", "sizek", "lda", "ldb", "ldc", "ldd", "batch_count", "grouped_gemm"}) {
    if (flags.given(name)) {
      throw std::invalid_argument(
          fmt::format("--{} does not go with --model, which sets it", name));
    }
  }
  options.models = flags.list("model", "");
  options.layers = flags.list("layers", "qkv,o,gate_up,down");
  if (flags.given("suite")) return;
  const std::string usual = flags.given("sizen") ? std::to_string(options.spec.n) : "1,4,16,64,512";
  options.tokenCounts = flags.numbers("tokens", usual, 1);
}

void readMode(const Flags& flags, Options& options) {
  constexpr auto kSuites =
      std::to_array<Spelling<Suite>>({{"full", Suite::full}, {"quick", Suite::quick}});
  const auto keepApart = [&](const char* one, std::initializer_list<const char*> others) {
    for (const char* other : others) {
      if (flags.given(one) && flags.given(other))
        throw std::invalid_argument(fmt::format("--{} does not go with --{}", one, other));
    }
  };
  keepApart("suite", {"replay", "tune", "peer", "precision", "sizem", "sizen", "sizek"});
  keepApart("replay", {"model", "precision", "sizem", "sizen", "sizek"});
  keepApart("tune", {"peer", "solution_index"});
  for (const char* name : {"peer", "model", "replay", "tune", "suite"}) {
    if (options.function != Function::matmul && flags.given(name))
      throw std::invalid_argument(fmt::format("--{} goes with --function matmul only", name));
  }
  if (flags.given("sections") && !flags.given("suite"))
    throw std::invalid_argument("--sections needs --suite");

  if (flags.given("peer")) options.peer = flags.text("peer");
  if (flags.given("replay")) options.replay = flags.text("replay");
  if (flags.given("tune")) options.tune = flags.text("tune");
  if (flags.given("sections")) options.sections = flags.list("sections", "");
  if (!flags.given("suite")) return;
  options.suite = flags.choice("suite", kSuites);
  if (options.backend == client::Backend::cuda)
    throw std::invalid_argument("--suite is for the CPU; ./dev gpu-check sweeps a GPU");
  options.backend = client::Backend::cpu;
}

void refuseUnsupported(const Flags& flags) {
  const po::options_description unsupported = unsupportedFlags();
  for (const auto& flag : unsupported.options()) {
    const std::string& name = flag->long_name();
    if (flags.given(name) && flags.text(name) != "0") {
      throw std::invalid_argument("--" + name + " is a hipblaslt-bench flag that weftLt lacks");
    }
  }
}

Flags readFlags(const std::vector<std::string>& words) {
  po::options_description all;
  all.add(listedFlags()).add(ignoredFlags()).add(unsupportedFlags());
  // Without abbreviations, a new flag can never make an old command line ambiguous.
  const auto parsed =
      po::command_line_parser(words)
          .options(all)
          .style(po::command_line_style::default_style & ~po::command_line_style::allow_guessing)
          .run();
  for (const std::string& word : po::collect_unrecognized(parsed.options, po::include_positional)) {
    throw std::invalid_argument("\"" + word + "\" is not a flag, nor the value of one");
  }
  po::variables_map values;
  po::store(parsed, values);
  return Flags(std::move(values));
}

}  // namespace

Options parseLoggedCommand(const std::vector<std::string>& words, bool isOurs) {
  const Flags flags = readFlags(words);
  refuseUnsupported(flags);
  if (flags.text("function") != "matmul" || flags.given("model"))
    throw std::invalid_argument("only the command of one matmul can be replayed");
  Options options;
  options.spec = readSpec(flags);
  if (!isOurs) return options;
  readDevice(flags, options);
  readAlgo(flags, options);
  return options;
}

std::optional<Options> parseOptions(const std::vector<std::string>& words) {
  const Flags flags = readFlags(words);
  if (flags.given("help")) {
    std::cout << kUsage << listedFlags();
    return std::nullopt;
  }
  if (flags.given("version")) {
    const std::size_t version = weftLtGetVersion();
    fmt::print("weftLt {}.{}.{}\n", version / 10000, version / 100 % 100, version % 100);
    return std::nullopt;
  }
  refuseUnsupported(flags);

  constexpr auto kFunctions =
      std::to_array<Spelling<Function>>({{"matmul", Function::matmul},
                                         {"pack", Function::pack},
                                         {"permute", Function::permute},
                                         {"elementwise", Function::elementwise}});
  Options options;
  options.function = flags.choice("function", kFunctions);
  options.spec = readSpec(flags);
  readDevice(flags, options);
  options.iterations = flags.integer("iters", 1);
  options.coldIterations = flags.integer("cold_iters", 0);
  options.rounds = flags.integer("rounds", 1);
  if (flags.given("rotating")) options.rotatingBytes = flags.number("rotating", 0, 1 << 20) << 20;
  options.workspaceBytes = flags.number("workspace", 0, kMostSize);
  readAlgo(flags, options);
  readModels(flags, options);
  readMode(flags, options);
  if (flags.given("extents")) options.extents = flags.numbers("extents", "", 0);
  if (flags.given("permutation")) options.permutation = flags.numbers("permutation", "", 0);
  options.op = flags.text("op");
  options.verify = flags.given("verify");
  options.json = flags.given("json");
  options.printKernel = flags.given("print_kernel_info");
  options.printFunction = flags.given("log_function_name");
  return options;
}

}  // namespace weftlt::bench
