#include "bench/flags.h"

#include <map>
#include <ostream>

#include "bench/hipblaslt_flags.h"
#include "bench/models.h"
#include "bench/peers.h"
#include "bench/spellings.h"
#include "common/command_line.h"

namespace weftlt::bench {
namespace {

namespace po = boost::program_options;

constexpr unsigned kHelpWidth = 100;

auto* number() { return po::value<std::string>()->value_name("N"); }
auto* number(std::int64_t fallback) { return number()->default_value(std::to_string(fallback)); }
auto* real(const char* fallback) {
  return po::value<std::string>()->value_name("X")->default_value(fallback);
}
/// Some releases of hipBLASLt log these with no value.
auto* scale() { return number(0)->implicit_value("1"); }
auto* word() { return po::value<std::string>()->value_name("NAME"); }
auto* word(const char* fallback) { return word()->default_value(fallback); }
auto* file() { return po::value<std::string>()->value_name("FILE"); }
auto* list() { return po::value<std::string>()->value_name("A,B,..."); }

// clang-format off
po::options_description sizeFlags() {
  po::options_description flags("Sizes", kHelpWidth);
  flags.add_options()
      ("sizem,m", number(128), "Rows of op(A): the out-features, or 2H with a gated activation")
      ("sizen,n", number(128), "Columns of op(B): the tokens")
      ("sizek,k", number(128), "Length of the sums: the in-features")
      ("transA", word("N"), "N or T. A checkpoint's weight is T")
      ("transB", word("N"), "N or T")
      ("swizzleA", "Pad and swizzle A before timing; needs --transA T")
      ("swizzleB", "Pad and swizzle B before timing; needs --transB N")
      ("lda", number(), "Leading dimension of A; the tightest by default, or if it is less")
      ("ldb", number(), "... of B")
      ("ldc", number(), "... of C")
      ("ldd", number(), "... of D")
      ("lde", number(), "... of E")
      ("row_major", list(), "Which of a, b, c and d are row-major")
      ("batch_count", number(1), "Matrices in the batch")
      ("stride_a", number(), "Batch stride of A; the tightest by default, or if it is less")
      ("stride_b", number(), "... of B")
      ("stride_c", number(), "... of C")
      ("stride_d", number(), "... of D")
      ("stride_e", number(), "... of E")
      ("any_stride", "Raise no batch stride, so that 0 shares one matrix, nor an --ldc of 0")
      ("batch_mode", number(0), "0: strided. 1: arrays of pointers")
      ("grouped_gemm", "Time several matmuls as one: give -m, -n, -k, an ld or a stride for each")
      ("group_mode", word("counts"), ("With --grouped_gemm, make A --batch_count experts instead, "
                     "which share the N tokens at random: " + listOf(kGroupModes)).c_str())
      ("group_counts", list(), "As that, with each expert's count of tokens")
      ("c_equal_d", "Pass one buffer as both C and D");
  return flags;
}

po::options_description valueFlags() {
  po::options_description flags("Types and epilogue", kHelpWidth);
  flags.add_options()
      ("precision,r", word(), ("Type of all matrices: f16_r, or with --model bf16_r, or one of " +
                               listOf(types())).c_str())
      ("a_type", word(), "Type of A, if not --precision")
      ("b_type", word(), "... of B")
      ("c_type", word(), "... of C")
      ("d_type", word(), "... of D")
      ("compute_type", word(), "f32_r, f64_r or i32_r, by the matrices' types; or f32_i8_r, which "
                               "lets the CPU round B to int8")
      ("scale_type", word(), "Type of alpha and beta; the compute type's by default")
      ("alpha", real("1"), "Scale of op(A) * op(B)")
      ("beta", real("0"), "Scale of C")
      ("bias_vector", "Add a bias to each row")
      ("bias_type", word(), "Type of the bias; D's by default")
      ("bias_stride", number(0), "Batch stride of the bias; 0 shares one")
      ("use_e", "Also write E, the values before gelu or clamp")
      ("aux_type", word(), "Type of E; D's by default")
      ("activation_type", word("none"), listOf(kActivations).c_str())
      ("activation_arg1", real("0"), "Lower bound of clamp")
      ("activation_arg2", real("inf"), "Upper bound of clamp")
      ("gate_layout", word("gate_up"), listOf(kGateLayouts).c_str())
      ("scaleAlpha_vector", "Give each row an alpha of its own")
      ("epilogue_tree", "Build the activation as an expression")
      ("residual", "As that, and then scale each row and add a matrix")
      ("batch_invariant", "Make a token's bits independent of N")
      ("sm_count_target", number(0), "How many of a GPU's multiprocessors to plan for; 0 is all")
      ("initialization", word("hpl"), listOf(kFills).c_str());
  return flags;
}

po::options_description scaleFlags() {
  po::options_description flags("Quantisation", kHelpWidth);
  flags.add_options()
      ("scaleA", scale(), "0: none. 1: one scale. 2: one for each row of op(A). 3: blocks. Or a "
                            "mode: vec128, blk128x128, vec32_ue8m0, per_batch, by_line, by_group")
      ("scaleB", scale(), "... for B, whose lines are the tokens")
      ("scaleC", scale(), "1 gives C a scale")
      ("scaleD", scale(), "1 gives D a scale")
      ("scaleABlockRowSize", number(32), "How much of K shares a block's scale; 0 is all of it")
      ("scaleABlockColSize", number(1), "How many rows of op(A) do: 1, or 128 for 128 x 128")
      ("scaleBBlockColSize", number(32), "How much of K shares one of B's")
      ("scaleBBlockRowSize", number(1), "How many tokens do")
      ("scaleABlockType", word(), "Type of block scales: f16_r for integers; e8_r for f4_r, "
                                  "and for FP8 in mode 3; else f32_r")
      ("scaleBBlockType", word(), "... of B's")
      ("zero_points", "Give a u4_r A zero points")
      ("amaxD", "Also find the largest magnitude of D")
      ("fast_accum", "Let Hopper keep FP8 sums in its tensor cores");
  return flags;
}

po::options_description runFlags() {
  po::options_description flags("Running", kHelpWidth);
  flags.add_options()
      ("function,f", word("matmul"), "matmul; or pack, permute or elementwise, each beside a copy")
      ("function_filter", word(), "Run only the functions whose names have this in them")
      ("extents", list(), "Of the input of permute or elementwise, row-major; by default, usual ones")
      ("permutation", list(), "For each of the output's dimensions, the input's, as in NumPy")
      ("op", word("swiglu"), "The elementwise operation")
      ("verify,v", "Compare with a double-precision reference, and exit with 1 if wrong")
      ("ulp", "As that, and add the errors in units of the last place")
      ("dry_run", "Only check that the library has a kernel for each matmul, and print its columns")
      ("backend", word("auto"), "auto, cpu or cuda")
      ("device", number(0), "Index of the GPU")
      ("threads", number(), "CPU threads; 0 is all usable cores")
      ("iters,i", number(10), "Timed calls")
      ("cold_iters,j", number(2), "Calls before the timed ones")
      ("rotating", number(), "Cycle through this many MiB of copies, so that none is in cache. "
                             "Default 0; with --model, 512 for N up to 16")
      ("workspace", number(128 << 20), "Most bytes of workspace")
      ("algo_method", word("heuristic"), "heuristic, all or index")
      ("requested_solution", number(1), "How many of the heuristic's kernels to run; -1 is all")
      ("solution_index", number(-1), "Id of the kernel, for --algo_method index")
      ("skip_slow_solution_ratio", real("0"), "Skip a kernel whose warm-up, times this, is slower "
                                              "than the best so far")
      ("self-test", "Verify every kernel that this machine offers, and print a report")
      ("replay", file(), "Run each distinct weftlt-bench or hipblaslt-bench command of this log")
      ("yaml", file(), "Run each problem of this file of hipblaslt-bench's")
      ("tune", file(), "Time every kernel on the matmul, or those of --model, --replay or --yaml, "
                       "and put the winners in this file, for WEFTLT_TUNING_FILE");
  return flags;
}

po::options_description adaptiveFlags() {
  po::options_description flags("Adaptive timing; times are in ms", kHelpWidth);
  flags.add_options()
      ("adaptive", "In place of --iters, take samples until they settle, and report the median")
      ("adaptive_warmup_time", real("50"), "Time before the samples")
      ("adaptive_sample_time", real("1"), "Time of a sample")
      ("adaptive_measure_time", real("500"), "Least time of all samples")
      ("adaptive_max_measure_time", real("2000"), "Most time; 0 is no limit")
      ("adaptive_min_iters", number(10), "Least calls")
      ("adaptive_max_iters", number(0), "Most calls; 0 is no limit")
      ("adaptive_noise_threshold", real("0.01"), "Stop below this relative error of the mean")
      ("adaptive_stability_threshold", real("0.05"), "Or once the spread varies by less than this")
      ("adaptive_stability_window", number(32), "... over this many readings")
      ("adaptive_stability_interval", number(16), "... which are this many samples apart");
  return flags;
}

po::options_description reportFlags() {
  po::options_description flags("Comparing and reporting", kHelpWidth);
  flags.add_options()
      ("peer", word(), ("Time this beside each matmul: " + describePeers()).c_str())
      ("rounds", number(5), "With --peer or --model, take the median of this many turns each")
      ("model", list(), ("Run the layers of these models, and print a table: " +
                         listModels()).c_str())
      ("layers", list(), "Which layers: qkv, o, gate_up, down (the default is these) or head. "
                         "In a mixture of experts, gate_up and down are grouped")
      ("tokens", list(), "Values of N for --model. Default -n if given, else 1,4,16,64,512")
      ("suite", word()->implicit_value("full"), "Time a range of types, layers and N beside every "
                "CPU peer of this build, and print JSON: full, or quick. It takes --model and --tokens")
      ("sections", list(), "Which parts of the suite: f32, bf16, f16, int8, int4, lossless, block, "
                           "unpacked, shapes, random, sizes, tiny")
      ("json", "Print JSON")
      ("print_kernel_info", "Add the kernel's id and name")
      ("log_function_name", "Add the function's name")
      ("help,h", "Print this")
      ("version", "Print the library's version");
  return flags;
}
// clang-format on

po::options_description problemFlags() {
  return po::options_description(kHelpWidth).add(sizeFlags()).add(valueFlags()).add(scaleFlags());
}

po::options_description otherFlags() {
  return po::options_description(kHelpWidth)
      .add(runFlags())
      .add(adaptiveFlags())
      .add(reportFlags());
}

/// Those that inOwnTerms() takes out.
po::options_description theirFlags() {
  po::options_description flags;
  for (const char* name :
       {"batch", "data", "compute_input_typeA", "compute_input_typeB", "int4_encoding"})
    flags.add_options()(name, word(), "");
  flags.add_options()("gradient", "");
  for (const IgnoredFlag& flag : ignoredFlags()) {
    if (flag.idle != nullptr) flags.add_options()(flag.name, word(), "");
    if (flag.idle == nullptr) flags.add_options()(flag.name, "");
  }
  return flags;
}

}  // namespace

const FlagTraits* traitsOf(std::string_view name) {
  static const auto kAll = [] {
    std::map<std::string, FlagTraits, std::less<>> all;
    for (const auto& [flags, ofProblem] :
         {std::pair{problemFlags(), true}, {theirFlags(), true}, {otherFlags(), false}}) {
      for (const auto& flag : flags.options()) {
        boost::any fallback = std::string();
        flag->semantic()->apply_default(fallback);
        all[flag->long_name()] = {flag->semantic()->max_tokens() > 0, ofProblem,
                                  boost::any_cast<std::string>(fallback)};
      }
    }
    return all;
  }();
  const auto found = kAll.find(name);
  return found != kAll.end() ? &found->second : nullptr;
}

FlagList splitIntoFlags(const std::vector<std::string>& words) {
  constexpr std::size_t kMostWords = 30'000;  // Boost's time grows as their square
  client::require(words.size() <= kMostWords, "the limit is {} words in a command", kMostWords);
  static const po::options_description kAll =
      po::options_description().add(problemFlags()).add(theirFlags()).add(otherFlags());
  FlagList flags;
  const po::parsed_options parsed = client::parserOf(words).options(kAll).run();
  for (const po::option& option : parsed.options) {
    if (option.position_key >= 0)
      throw std::invalid_argument('"' + option.value.at(0) +
                                  "\" is not a flag, nor the value of one");
    boost::any value;  // which Boost fills in where one is implied
    kAll.find(option.string_key, false).semantic()->parse(value, option.value, false);
    flags.push_back({option.string_key, boost::any_cast<std::string>(value)});
  }
  return flags;
}

void printFlags(std::ostream& stream) {
  stream << po::options_description(kHelpWidth).add(problemFlags()).add(otherFlags())
         << "\nThese of hipblaslt-bench's are taken, and reported as ignored:\n";
  for (const IgnoredFlag& flag : ignoredFlags())
    stream << fmt::format("  --{:28}{}\n", flag.name, flag.why);
}

}  // namespace weftlt::bench
