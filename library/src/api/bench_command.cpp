#include "api/bench_command.h"

#include <array>
#include <charconv>
#include <weftlt/weftlt_spellings.hpp>

namespace weftlt::api {
namespace {

using namespace spellings;

class Command {
 public:
  template <class Value>
  void add(const std::string& flag, const Value& value) {
    text_ += concat(" ", flag, " ", value);
  }

  /// With all the digits that it takes to read back the same.
  void add(const std::string& flag, double value) {
    std::array<char, 32> digits{};
    std::to_chars(digits.begin(), digits.end(), value);
    add(flag, digits.data());
  }

  void addIf(bool condition, const std::string& flag) {
    if (condition) text_ += " " + flag;
  }

  std::string text() const { return text_; }

 private:
  std::string text_ = "weftlt-bench";
};

void addMatrices(Command& command, const MatmulLayouts& layouts, const Problem& problem) {
  const std::array matrices{layouts.a, layouts.b, layouts.cOrD(), layouts.d};
  std::string rowMajor;
  for (std::size_t i = 0; i < matrices.size(); ++i) {
    const char letter = "abcd"[i];
    if (letter == 'c' && problem.c.data == nullptr) continue;
    const auto layout = read<Layout>(matrices[i], "a layout");
    command.add(concat("--", letter, "_type"), spell(types(), layout.type));
    if (layout.order == WEFTLT_ORDER_ROW) rowMajor += concat(rowMajor.empty() ? "" : ",", letter);
    if (layout.order == WEFTLT_ORDER_ROW || layout.order == WEFTLT_ORDER_COL)
      command.add(concat("--ld", letter), layout.ld);
    if (layout.batchCount > 1 && layout.batchMode == WEFTLT_BATCH_MODE_STRIDED)
      command.add(concat("--stride_", letter), layout.batchStride);
  }
  if (!rowMajor.empty()) command.add("--row_major", rowMajor);
  command.addIf(problem.weight.swizzled, "--swizzleA");
  command.addIf(problem.tokens.swizzled, "--swizzleB");
  command.addIf(problem.c.data != nullptr && problem.c.data == problem.d.data, "--c_equal_d");
  command.add("--batch_count", problem.batches);
  const bool repeatsC = problem.c.data != nullptr && read<Layout>(layouts.cOrD(), "Cdesc").ld == 0;
  command.addIf(problem.batches > 1 || repeatsC, "--any_stride");
  command.addIf(problem.hasPointerArrays(), "--batch_mode 1");
}

void addScales(Command& command, const std::string& flag, const char* depthFlag,
               const weftLtScales_t& scales) {
  if (scales.scales == nullptr) return;
  command.add(flag, spell(kScaleModes, scales.mode));
  if (scales.mode < WEFTLT_MATMUL_MATRIX_SCALE_GROUP_PANELS) return;
  command.add(flag + depthFlag, scales.groupSize);
  command.add(flag + "BlockType", spell(types(), scales.type));
  command.addIf(scales.zeroPoints != nullptr, "--zero_points");
}

const char* activationOf(const Problem& problem) {
  const bool gated = problem.gate != Gate::none;
  switch (problem.activation.kind) {
    case ActivationKind::relu: return gated ? "reglu" : "relu";
    case ActivationKind::gelu: return gated ? "geglu" : "gelu";
    case ActivationKind::swish: return gated ? "swiglu" : "swish";
    case ActivationKind::clamp: return "clamp";
    default: return gated ? "swiglu" : "none";  // the gate of an expression
  }
}

void addEpilogue(Command& command, const MatmulDesc& desc, const Problem& problem) {
  command.add("--alpha", problem.k() > 0 ? problem.alpha : 1);
  command.add("--beta",
              problem.deviceBeta != nullptr && problem.c.data != nullptr ? 1 : problem.beta);
  command.addIf(problem.factors[kRowAlpha].data != nullptr, "--scaleAlpha_vector");
  if (problem.bias.data != nullptr)
    command.add("--bias_vector --bias_type", spell(types(), problem.bias.type));
  command.add("--activation_type", activationOf(problem));
  if (problem.activation.kind == ActivationKind::clamp) {
    command.add("--activation_arg1", double{desc.activationArg0});
    command.add("--activation_arg2", double{desc.activationArg1});
  }
  if (problem.gate != Gate::none)
    command.add("--gate_layout", spell(kGateLayouts, desc.gateLayout));
  command.addIf(desc.expression != nullptr || desc.aux != nullptr,
                desc.operandCount > 0 ? "--residual" : "--epilogue_tree");
  command.addIf(problem.cScale != nullptr, "--scaleC 1");
  command.addIf(desc.scaleD != nullptr, "--scaleD 1");
  command.addIf(desc.amaxD != nullptr, "--amaxD");
}

/// A GPU's counts are out of sight, and then the bench makes up its own.
void addGroups(Command& command, const Context& context, const Problem& problem) {
  if (!problem.groups.present()) return;
  command.add("--grouped_gemm --group_mode", spell(kGroupModes, problem.groups.mode));
  if (context.device != WEFTLT_DEVICE_CPU || problem.empty()) return;
  std::string counts;
  Range tokens;
  for (Index expert = 0; expert < problem.batches; ++expert) {
    tokens = problem.groups.tokens(expert, tokens.end, problem.n());
    counts += concat(expert > 0 ? "," : "", tokens.size());
  }
  command.add("--group_counts", counts);
}

}  // namespace

std::string benchCommand(const Context& context, const MatmulDesc& desc,
                         const MatmulLayouts& layouts, const Problem& problem,
                         const Kernel& kernel) {
  Command command;
  command.add("-m", problem.m());
  command.add("-n", problem.n());
  command.add("-k", problem.k());
  command.add("--transA", desc.transA == WEFTLT_OP_N ? "N" : "T");
  command.add("--transB", desc.transB == WEFTLT_OP_N ? "N" : "T");
  addMatrices(command, layouts, problem);
  command.add("--compute_type", spell(kComputeTypes, desc.computeType));
  command.add("--scale_type", spell(types(), desc.scaleType));
  addScales(command, "--scaleA", "BlockRowSize", desc.scalesA);
  addScales(command, "--scaleB", "BlockColSize", desc.scalesB);
  addEpilogue(command, desc, problem);
  addGroups(command, context, problem);
  command.addIf(problem.batchInvariant, "--batch_invariant");
  command.addIf(problem.fastAccumulation, "--fast_accum");
  if (context.device == WEFTLT_DEVICE_CPU) {
    command.add("--backend cpu --threads", context.threads.load());
  } else {
    command.add("--backend cuda --workspace", problem.workspaceBytes);
  }
  command.add("--algo_method index --solution_index", kernel.id);
  return command.text();
}

}  // namespace weftlt::api
