#include "cpu/schedule/probation.h"

#include <array>
#include <atomic>
#include <bit>
#include <vector>

#include "core/log.h"
#include "cpu/schedule/direct.h"
#include "cpu/schedule/matmul.h"
#include "numeric/convert.h"

namespace weftlt::cpu {
namespace {

// Past a strip, a tile and a piece of each kernel.
constexpr Index kRows = 35;
constexpr Index kTokens = 7;
constexpr Index kDepth = 75;

/// Small whole numbers, whose sums are exact in any order.
std::vector<std::byte> wholeNumbers(DataType type, Index count, Index period) {
  std::vector<std::byte> bytes(count * elementBytes(type));
  visitStored<float>(type, [&]<class T>(T) {
    for (Index i = 0; i < count; ++i)
      reinterpret_cast<T*>(bytes.data())[i] = narrow<T>(static_cast<float>(i * i % period - 6));
  });
  return bytes;
}

bool agreesOn(DataType type, const Context& context, Isa isa) {
  std::vector<std::byte> weight = wholeNumbers(type, kRows * kDepth, 13);
  std::vector<std::byte> tokens = wholeNumbers(type, kTokens * kDepth, 11);
  std::array<float, kRows * kTokens> outputs{};
  Problem problem;
  problem.weight = Matrix::dense(weight.data(), type, kRows, kDepth);
  problem.tokens = Matrix::dense(tokens.data(), type, kTokens, kDepth);
  problem.d = Matrix::dense(outputs.data(), WEFTLT_R_32F, kTokens, kRows);
  problem.integerSums = type == WEFTLT_R_8I;
  run(Isa::scalar, Form::decode, context, problem, {});
  const auto expected = outputs;

  for (const Form form : {Form::decode, Form::prefill}) {
    if (refusal(isa, form, context, problem) != nullptr) continue;
    outputs = {};
    run(isa, form, context, problem, {});
    if (outputs != expected) return false;
  }
  if (direct::refusal(isa, context, problem) != nullptr) return true;
  outputs = {};
  direct::run(isa, context, problem, {});
  return outputs == expected;
}

}  // namespace

bool agreesWithPortableKernels(const Machine& machine, Isa isa) {
  Context context;
  context.machine = machine;
  for (const DataType type : {WEFTLT_R_32F, WEFTLT_R_16F, WEFTLT_R_16BF, WEFTLT_R_8I}) {
    if (!agreesOn(type, context, isa)) return false;
  }
  return true;
}

Machine afterProbation(Machine machine, Trial trial) {
  for (const Isa isa : kUnprovenIsas) {
    const IsaTraits& traits = traitsOf(isa);
    if (!machine.has(traits.needs) || trial(machine, isa)) continue;
    machine.features &= ~std::bit_floor(traits.needs);  // the one that is its own
    logging::write(
        logging::Level::error, "weftLtCreate", "warning: the ", traits.name,
        " kernels differ from the portable ones here, and are not used; please report it");
  }
  return machine;
}

Machine afterProbation(const Machine& machine) {
  return afterProbation(machine, [](const Machine& own, Isa isa) {
    static std::array<std::atomic<bool>, kIsas.size()> passed{};
    std::atomic<bool>& hasPassed = passed[static_cast<std::size_t>(isa)];
    if (!hasPassed) hasPassed = agreesWithPortableKernels(own, isa);
    return hasPassed.load();
  });
}

}  // namespace weftlt::cpu
