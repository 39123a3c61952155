#include "bench/options.h"

#include <iostream>

#include "bench/flag_values.h"
#include "bench/flags.h"
#include "bench/hipblaslt_flags.h"
#include "common/require.h"

namespace weftlt::bench {
namespace {

constexpr const char* kUsage =
    R"(weftlt-bench times and verifies weftLt. It takes hipblaslt-bench's flags and prints its columns.

  One matmul:  weftlt-bench --transA T --swizzleA -r bf16_r -m 4096 -n 4 -k 4096 -v
  A model:     weftlt-bench --model llama-3-8b --peer onednn -v
  A file:      weftlt-bench --yaml problems.yaml
  Tuning:      weftlt-bench --replay app.log --tune app.tuning

It exits with 1 if a result is wrong, and otherwise with 2 if something cannot run.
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
  const int index = flags.integer("solution_index", -1);
  if (index >= 0 && method != Method::index)
    flags.note("--solution_index is ignored: it is for --algo_method index");
  if (requested != 1 && method != Method::heuristic)
    flags.note("--requested_solution is ignored: it is for --algo_method heuristic");
  options.algoId = method == Method::index && index >= 0 ? std::optional(index) : std::nullopt;
  options.algoCount = method == Method::index                  ? 1
                      : method == Method::all || requested < 0 ? kMostInt
                                                               : requested;
  options.skipRatio = flags.real("skip_slow_solution_ratio", 0, 1);
}

std::optional<AdaptiveTiming> readAdaptive(const Flags& flags) {
  const bool adaptive = flags.given("adaptive");
  for (const Flag& flag : flags.all()) {
    if (adaptive ? isAmong(flag.name, "iters cold_iters") : flag.name.starts_with("adaptive_"))
      flags.note(
          fmt::format("--{} is ignored {} --adaptive", flag.name, adaptive ? "with" : "without"));
  }
  if (!adaptive) return std::nullopt;
  const auto seconds = [&](const char* name) { return flags.real(name, 0, 1e9) / 1e3; };
  const AdaptiveTiming timing{.warmUp = seconds("adaptive_warmup_time"),
                              .sample = seconds("adaptive_sample_time"),
                              .leastTime = seconds("adaptive_measure_time"),
                              .mostTime = seconds("adaptive_max_measure_time"),
                              .leastCalls = flags.integer("adaptive_min_iters", 0),
                              .mostCalls = flags.integer("adaptive_max_iters", 0),
                              .noise = flags.real("adaptive_noise_threshold", 0, 1),
                              .stability = flags.real("adaptive_stability_threshold", 0, 1),
                              .window = flags.integer("adaptive_stability_window", 2),
                              .interval = flags.integer("adaptive_stability_interval", 1)};
  client::require(timing.mostTime > 0 || timing.mostCalls > 0,
                  "--adaptive needs --adaptive_max_measure_time or --adaptive_max_iters above 0");
  return timing;
}

/// All that a problem of a file may say of how it is run.
void readRun(const Flags& flags, Options& options) {
  readDevice(flags, options);
  readAlgo(flags, options);
  options.iterations = flags.integer("iters", 1);
  options.coldIterations = flags.integer("cold_iters", 0);
  options.adaptive = readAdaptive(flags);
  if (flags.given("rotating")) options.rotatingBytes = flags.number("rotating", 0, 1 << 20) << 20;
  options.workspaceBytes = flags.number("workspace", 0, kMostSize);
  options.ulps = flags.given("ulp");
  options.verify = options.ulps || flags.given("verify");
  options.printKernel = flags.given("print_kernel_info");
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
  keepApart("suite", {"replay", "yaml", "tune", "peer", "precision", "sizem", "sizen", "sizek"});
  keepApart("self-test", {"suite", "replay", "yaml", "tune", "model", "peer", "function", "json",
                          "precision", "sizem", "sizen", "sizek"});
  keepApart("replay", {"model", "precision", "sizem", "sizen", "sizek"});
  keepApart("yaml", {"model", "replay"});
  keepApart("tune", {"peer", "solution_index"});
  keepApart("use_e", {"peer"});
  keepApart("dry_run", {"verify", "ulp", "adaptive"});
  for (const char* name : {"dry_run", "adaptive", "ulp"})
    keepApart(name, {"model", "suite", "self-test", "tune"});
  for (const char* name : {"dry_run", "adaptive"}) keepApart(name, {"peer"});
  for (const char* name : {"peer", "model", "replay", "yaml", "tune", "suite", "grouped_gemm",
                           "dry_run", "adaptive", "ulp"}) {
    if (options.function != Function::matmul && flags.given(name))
      throw std::invalid_argument(fmt::format("--{} goes with --function matmul only", name));
  }
  if (flags.given("sections") && !flags.given("suite"))
    throw std::invalid_argument("--sections needs --suite");

  options.selfTest = flags.given("self-test");
  if (flags.given("peer")) options.peer = flags.text("peer");
  if (flags.given("replay")) options.replay = flags.text("replay");
  if (flags.given("yaml")) options.yaml = flags.text("yaml");
  options.dryRun = flags.given("dry_run");
  if (flags.given("tune")) options.tune = flags.text("tune");
  if (flags.given("sections")) options.sections = flags.list("sections", "");
  if (!flags.given("suite")) return;
  options.suite = flags.choice("suite", kSuites);
  if (options.backend == client::Backend::cuda)
    throw std::invalid_argument("--suite is for the CPU; ./dev gpu-check sweeps a GPU");
  options.backend = client::Backend::cpu;
}

bool isFilteredOut(const Flags& flags) {
  const std::string function = flags.text("function");
  if (function.find(flags.text("function_filter")) != std::string::npos) return false;
  flags.note(fmt::format("{} is left out, by --function_filter", function));
  return true;
}

/// Of the command line's flags, those that hold for each problem of a file.
FlagList flagsForEachEntry(const Flags& flags) {
  FlagList kept;
  for (const Flag& flag : flags.all()) {
    if (traitsOf(flag.name)->ofProblem && flag.name != "any_stride") {
      flags.note(fmt::format("--{} is ignored: the file states each problem", flag.name));
    } else if (flag.name != "function" && flag != Flag{"backend", "auto"}) {
      kept.push_back(flag);
    }
  }
  return kept;
}

/// Drops the flags of an entry that give way to the user's, or that its kind of file cannot set.
FlagList flagsThatHold(FlagList entry, const FlagList& yours, Origin origin, const Note& note) {
  constexpr std::string_view kKernelFlags = "algo_method requested_solution solution_index";
  const Flag* yourBackend = findFlag(yours, "backend");
  const Flag* itsBackend = findFlag(entry, "backend");
  const bool yourKernel =
      std::ranges::any_of(yours,
                          [&](const Flag& flag) { return isAmong(flag.name, kKernelFlags); }) ||
      (origin == Origin::ourLog && yourBackend != nullptr &&
       (itsBackend == nullptr || *itsBackend != *yourBackend));
  std::erase_if(entry, [&](const Flag& flag) {
    if (traitsOf(flag.name)->ofProblem || flag.name == "function") return false;
    if (isAmong(flag.name, kKernelFlags) && origin != Origin::theirLog) return yourKernel;
    if (origin == Origin::yamlFile) return false;
    if (origin == Origin::ourLog && isAmong(flag.name, "backend threads")) return false;
    note(fmt::format("--{} is ignored in a log: your own flags say how to run it", flag.name));
    return true;
  });
  return entry;
}

}  // namespace

std::optional<Options> optionsOfEntry(const Options& yours, const FlagList& entry, Origin origin,
                                      const Note& note) {
  for (const Flag& flag : entry) {
    client::require(!isAmong(flag.name, "model suite replay yaml self-test help version"),
                    "with --{} it is not the command of one matmul", flag.name);
  }
  FlagList list = inOwnTerms(flagsThatHold(entry, yours.forEachEntry, origin, note), note);
  list.insert(list.end(), yours.forEachEntry.begin(), yours.forEachEntry.end());
  const Flags flags(std::move(list), note);
  if (isFilteredOut(flags)) return std::nullopt;
  if (flags.text("function").ends_with("_bad_arg")) {
    note("tests of bad arguments are left out, as hipblaslt-bench leaves them out");
    return std::nullopt;
  }
  client::require(flags.text("function") == "matmul",
                  "the function is {}; a file can run only matmul", flags.text("function"));
  Options options = yours;
  options.forEachEntry = {};
  readProblem(flags, options);
  readRun(flags, options);
  return options;
}

std::optional<Options> parseOptions(const std::vector<std::string>& words, const Note& note) {
  const FlagList given = splitIntoFlags(words);
  if (findFlag(given, "help") != nullptr) {
    printFlags(std::cout << kUsage);
    return std::nullopt;
  }
  if (findFlag(given, "version") != nullptr) {
    const std::size_t version = weftLtGetVersion();
    fmt::print("weftLt {}.{}.{}\n", version / 10000, version / 100 % 100, version % 100);
    return std::nullopt;
  }
  const Flags flags(inOwnTerms(given, note), note);
  const bool readsFile = flags.given("replay") || flags.given("yaml");
  if (!readsFile && isFilteredOut(flags)) return std::nullopt;

  constexpr auto kFunctions =
      std::to_array<Spelling<Function>>({{"matmul", Function::matmul},
                                         {"pack", Function::pack},
                                         {"permute", Function::permute},
                                         {"elementwise", Function::elementwise}});
  Options options;
  options.function = flags.choice("function", kFunctions);
  if (readsFile) options.forEachEntry = flagsForEachEntry(flags);
  readProblem(flags, options);
  readRun(flags, options);
  options.rounds = flags.integer("rounds", 1);
  readModels(flags, options);
  readMode(flags, options);
  if (flags.given("extents")) options.extents = flags.numbers("extents", "", 0);
  if (flags.given("permutation")) options.permutation = flags.numbers("permutation", "", 0);
  options.op = flags.text("op");
  options.json = flags.given("json");
  options.printFunction = flags.given("log_function_name");
  return options;
}

}  // namespace weftlt::bench
