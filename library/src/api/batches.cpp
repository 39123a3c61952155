#include "api/batches.h"

#include "api/names.h"
#include "api/tensor.h"

namespace weftlt::api {
namespace {

void checkGroups(const Problem& problem) {
  Range tokens;
  for (Index expert = 0; expert < problem.batches; ++expert) {
    tokens = problem.groups.stated(expert, tokens.end);
    require(tokens.size() >= 0 && tokens.end <= problem.n(), "the value of group ", expert, " is ",
            problem.groups.values[expert], ", which gives it the tokens from ", tokens.begin,
            " to ", tokens.end, "; they must run forwards, within N = ", problem.n());
  }
}

void checkPointerArrays(const Problem& problem) {
  Range tokens;
  for (int index = 0; index < problem.batches; ++index) {
    if (problem.groups.present()) {
      tokens = problem.groups.stated(index, tokens.end);
      if (tokens.empty()) continue;  // it may live on another rank
    }
    const auto checked = [&](const Matrix& matrix, const char* name) {
      const Matrix one = matrix.batch(index);
      if (matrix.data != nullptr) checkedAddress(one.data, one.type, {name, index});
      return tensorOf(one, 1, {name, index});
    };
    const Tensor d = checked(problem.d, "D");
    requireApart(d, checked(problem.weight, "A"));
    requireApart(d, checked(problem.tokens, "B"));
    const Tensor c = checked(problem.c, "C");
    if (!sameElements(problem.c.batch(index), problem.d.batch(index))) requireApart(d, c);
  }
}

}  // namespace

void describeBatches(const MatmulDesc& desc, const Operand& a, const Operand& b, const Operand& d,
                     Problem& problem) {
  problem.groups.mode = desc.groupMode;
  problem.batches = a.batches();
  requireSameBatches(b, d);
  if (!problem.groups.shareTokens()) requireSameBatches(a, d);
  require(!problem.groups.shareTokens() ||
              (d.batches() == 1 && !b.matrix().indirect && !d.matrix().indirect),
          "Bdesc and Ddesc have a batch count of ", d.batches(), " or are pointer arrays; under ",
          nameOf(kGroupModes, desc.groupMode), " each must be one matrix");
  require(!problem.groups.present() || !b.matrix().swizzled,
          "Bdesc is swizzled; a grouped matmul needs it in a plain order");
}

void bindBatches(weftLtDeviceKind_t device, const MatmulDesc& desc, Problem& problem) {
  if (problem.groups.present()) {
    constexpr const char* kName = "WEFTLT_MATMUL_DESC_GROUP_POINTER";
    std::byte* values = checkedAddress(desc.groupValues, WEFTLT_R_32I, kName);
    problem.groups.values = reinterpret_cast<const std::int32_t*>(values);
    requireApart(tensorOf(problem.d, tokenBatches(problem), "D"),
                 tensorOf(Matrix::dense(values, WEFTLT_R_32I, 1, problem.batches), 1, kName));
    require(!problem.groups.shareTokens() || !problem.c.indirect,
            "Cdesc is a pointer array, but the groups share one matrix");
  }
  if (device != WEFTLT_DEVICE_CPU) return;
  if (problem.groups.present()) checkGroups(problem);
  if (problem.hasPointerArrays()) checkPointerArrays(problem);
}

}  // namespace weftlt::api
