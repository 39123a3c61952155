#include "bench/options.h"

#include <boost/program_options.hpp>
#include <iostream>

#include "bench/flag_values.h"
#include "bench/flags.h"
#include "common/command_line.h"

namespace weftlt::bench {
namespace {

namespace po = boost::program_options;

constexpr const char* kUsage =
    R"(weftlt-bench times and verifies weftLt. It takes hipblaslt-bench's flags and prints its columns.

  One matmul:  weftlt-bench --transA T --swizzleA -r bf16_r -m 4096 -n 4 -k 4096 -v
  A model:     weftlt-bench --model llama-3-8b --peer onednn -v
  Tuning:      weftlt-bench --replay app.log --tune app.tuning

It exits with 1 if a result is wrong, and with 2 if it cannot run.
)";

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
  keepApart("self-test", {"suite", "replay", "tune", "model", "peer", "function", "json",
                          "precision", "sizem", "sizen", "sizek"});
  keepApart("replay", {"model", "precision", "sizem", "sizen", "sizek"});
  keepApart("tune", {"peer", "solution_index"});
  for (const char* name : {"peer", "model", "replay", "tune", "suite"}) {
    if (options.function != Function::matmul && flags.given(name))
      throw std::invalid_argument(fmt::format("--{} goes with --function matmul only", name));
  }
  if (flags.given("sections") && !flags.given("suite"))
    throw std::invalid_argument("--sections needs --suite");

  options.selfTest = flags.given("self-test");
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
  static const po::options_description kAll =
      po::options_description().add(listedFlags()).add(ignoredFlags()).add(unsupportedFlags());
  const auto parsed = client::parserOf(words).options(kAll).run();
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
  constexpr std::array kOtherModes{"model", "suite", "replay", "self-test", "help", "version"};
  if (flags.text("function") != "matmul" ||
      std::ranges::any_of(kOtherModes, [&](const char* name) { return flags.given(name); }))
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
