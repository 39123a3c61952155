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
      ("batch_count", number(1), "Matrices in the batch")
      ("stride_a", number(), "Batch stride of A; 0 shares one matrix")
      ("stride_b", number(), "... of B")
      ("stride_c", number(), "... of C")
      ("stride_d", number(), "... of D")
      ("any_stride", "Do not raise a batch stride that is less than a matrix")
      ("c_equal_d", "Pass one buffer as both C and D");
  return flags;
}

po::options_description valueFlags() {
  po::options_description flags("Types and epilogue", kHelpWidth);
  flags.add_options()
      ("precision,r", word(), "Type of all matrices: f32_r, f16_r (the default), bf16_r (the "
                              "default with --model) or f64_r")
      ("a_type", word(), "Type of A, if not --precision")
      ("b_type", word(), "... of B")
      ("c_type", word(), "... of C")
      ("d_type", word(), "... of D")
      ("compute_type", word(), "f32_r, or f64_r for f64 matrices")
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
      ("solution_index", number(-1), "Id of the kernel, for --algo_method index");
  return flags;
}

po::options_description reportFlags() {
  po::options_description flags("Comparing and reporting", kHelpWidth);
  flags.add_options()
      ("peer", word(), ("Time this beside each matmul: " + describePeers()).c_str())
      ("rounds", number(5), "With --peer or --model, take the median of this many turns each")
      ("model", list(), ("Run the layers of these models, and print a table: " +
                         listModels()).c_str())
      ("layers", list(), "Which layers: qkv, o, gate_up, down (the default is these) or head")
      ("tokens", list(), "Values of N for --model. Default -n if given, else 1,4,16,64,512")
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
  flags.add(sizeFlags()).add(valueFlags()).add(runFlags()).add(reportFlags());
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
  for (const char* name : {"scaleA", "scaleB", "scaleC", "scaleD", "splitk", "wgm", "yaml", "data",
                           "compute_input_typeA", "compute_input_typeB"}) {
    flags.add_options()(name, word(), "");
  }
  for (const char* name :
       {"amaxScaleA", "amaxScaleB", "amaxD", "use_e", "gradient", "grouped_gemm", "dump_matrix"}) {
    flags.add_options()(name, "");
  }
  return flags;
}

}  // namespace weftlt::bench
