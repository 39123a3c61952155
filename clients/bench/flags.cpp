#include "bench/flags.h"

#include <boost/program_options/value_semantic.hpp>
#include <cstdint>
#include <limits>
#include <string>

#include "bench/models.h"
#include "bench/peers.h"
#include "bench/spellings.h"

namespace weftlt::bench {
namespace {

namespace po = boost::program_options;

constexpr unsigned kHelpWidth = 100;

auto* number() { return po::value<std::int64_t>()->value_name("N"); }
auto* number(std::int64_t fallback) { return number()->default_value(fallback); }
auto* real(double fallback) {
  return po::value<double>()->value_name("X")->default_value(fallback);
}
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
      ("lda", number(), "Leading dimension of A; the tightest by default")
      ("ldb", number(), "... of B")
      ("ldc", number(), "... of C")
      ("ldd", number(), "... of D")
      ("row_major", list(), "Which of a, b, c and d are row-major")
      ("batch_count", number(1), "Matrices in the batch")
      ("stride_a", number(), "Batch stride of A; 0 shares one matrix")
      ("stride_b", number(), "... of B")
      ("stride_c", number(), "... of C")
      ("stride_d", number(), "... of D")
      ("any_stride", "Do not raise a batch stride that is less than a matrix")
      ("batch_mode", number(0), "0: strided. 1: arrays of pointers")
      ("grouped_gemm", "A is --batch_count experts, which share the N tokens at random")
      ("group_counts", list(), "With --grouped_gemm, each expert's count of tokens instead")
      ("group_mode", word("counts"), listOf(kGroupModes).c_str())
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
      ("alpha", real(1), "Scale of op(A) * op(B)")
      ("beta", real(0), "Scale of C")
      ("bias_vector", "Add a bias to each row")
      ("bias_type", word(), "Type of the bias; D's by default")
      ("activation_type", word("none"), listOf(kActivations).c_str())
      ("activation_arg1", real(0), "Lower bound of clamp")
      ("activation_arg2", real(std::numeric_limits<double>::infinity()), "Upper bound of clamp")
      ("gate_layout", word("gate_up"), listOf(kGateLayouts).c_str())
      ("scaleAlpha_vector", "Give each row an alpha of its own")
      ("epilogue_tree", "Build the activation as an expression")
      ("residual", "As that, and then scale each row and add a matrix")
      ("batch_invariant", "Make a token's bits independent of N")
      ("initialization", word("hpl"), listOf(kFills).c_str());
  return flags;
}

po::options_description scaleFlags() {
  po::options_description flags("Quantisation", kHelpWidth);
  flags.add_options()
      ("scaleA", word("0"), "0: none. 1: one scale. 2: one for each row of op(A). 3: blocks. Or a "
                            "mode: vec128, blk128x128, vec32_ue8m0, per_batch, by_line, by_group")
      ("scaleB", word("0"), "... for B, whose lines are the tokens")
      ("scaleC", number(0), "1 gives C a scale")
      ("scaleD", number(0), "1 gives D a scale")
      ("scaleABlockRowSize", number(32), "How much of K shares a block's scale; 0 is all of it")
      ("scaleABlockColSize", number(1), "How many rows of op(A) do: 1, or 128 for 128 x 128")
      ("scaleBBlockColSize", number(32), "How much of K shares one of B's")
      ("scaleBBlockRowSize", number(1), "How many tokens do")
      ("scaleABlockType", word(), "Type of block scales: e8_r for f4_r, f32_r for FP8, else f16_r")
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
      ("extents", list(), "Of the input of permute or elementwise, row-major; by default, usual ones")
      ("permutation", list(), "For each of the output's dimensions, the input's, as in NumPy")
      ("op", word("swiglu"), "The elementwise operation")
      ("verify,v", "Compare with a double-precision reference, and exit with 1 if wrong")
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
      ("self-test", "Verify every kernel that this machine offers, and print a report")
      ("replay", file(), "Run each distinct weftlt-bench or hipblaslt-bench command of this log")
      ("tune", file(), "Time every kernel on the matmul, the --model or the --replay, and put the "
                       "winners in this file, for WEFTLT_TUNING_FILE");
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

}  // namespace

po::options_description listedFlags() {
  po::options_description flags(kHelpWidth);
  flags.add(sizeFlags()).add(valueFlags()).add(scaleFlags()).add(runFlags()).add(reportFlags());
  return flags;
}

po::options_description ignoredFlags() {
  po::options_description flags;
  for (const char* name : {"lde", "stride_e", "api_method", "aux_type", "bias_source",
                           "function_filter", "skip_slow_solution_ratio"}) {
    flags.add_options()(name, word(), "");
  }
  for (const char* name : {"use_gpu_timer", "flush", "HMM", "use_user_args"}) {
    flags.add_options()(name, "");
  }
  return flags;
}

po::options_description unsupportedFlags() {
  po::options_description flags;
  for (const char* name :
       {"splitk", "wgm", "yaml", "data", "compute_input_typeA", "compute_input_typeB"}) {
    flags.add_options()(name, word(), "");
  }
  for (const char* name : {"amaxScaleA", "amaxScaleB", "use_e", "gradient", "dump_matrix"}) {
    flags.add_options()(name, "");
  }
  return flags;
}

}  // namespace weftlt::bench
