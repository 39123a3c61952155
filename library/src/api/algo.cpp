// The heuristic, and algos by id.
#include "api/algo.h"

#include <algorithm>
#include <array>
#include <limits>

#include "api/attributes.h"
#include "api/handle.h"
#include "api/problem_check.h"
#include "format/table.h"
#include "plan/select.h"
#include "plan/tuning.h"

using namespace weftlt;
using namespace weftlt::api;

namespace {

weftLtMatmulAlgo_t algoOf(int id) { return toOpaque<weftLtMatmulAlgo_t>(Algo{.id = id}); }

weftLtMatmulHeuristicResult_t resultOf(const Kernel& kernel, const Context& context,
                                       const Problem& problem) {
  const auto workspace = kernel.functions.workspace;
  return {
      .algo = algoOf(kernel.id),
      .workspaceSize = static_cast<size_t>(
          workspace != nullptr ? lesser(roundUp(workspace(context, problem), kWorkspaceAlignment),
                                        problem.workspaceBytes)
                               : 0),
      .state = WEFTLT_STATUS_SUCCESS,
      .wavesCount = 1,
      .reserved = {}};
}

struct Types {
  weftLtComputeType_t compute;
  DataType scale, a, b, c, d;
};

const Kernel& kernelWithId(int id) {
  const Kernel* kernel = plan::findKernel(id);
  require(kernel != nullptr, "the algo's id is ", id,
          ", which no kernel has; weftLtMatmulAlgoGetIds lists them");
  return *kernel;
}

/// An ordinary problem in these types, swizzled if the kernel takes that.
Problem typicalProblem(const Kernel& kernel, const Context& context, const Types& types) {
  requireOneOf(kComputeTypes, types.compute, "computeType");
  const MatmulDesc desc{
      .computeType = types.compute, .scaleType = types.scale, .transA = WEFTLT_OP_T};
  const auto square = [&](DataType type, const char* name) {
    requireOneOf(kDataTypes, type, name);
    return toOpaque<weftLtMatrixLayoutOpaque_t>(Layout{
        .type = type,
        .rows = 128,
        .cols = 128,
        .ld = 128,
        .order = elementBytes(type) == 0 ? formats::swizzledOrderOf(type) : WEFTLT_ORDER_COL});
  };
  auto a = square(types.a, "Atype");
  auto b = square(types.b, "Btype");
  auto c = square(types.c, "Ctype");
  auto d = square(types.d, "Dtype");
  ComposedStorage none;
  const Problem plain = describeProblem(desc, {&a, &b, &c, &d}, none);
  Problem swizzled = plain;
  if (!plain.weight.swizzled)
    swizzled.weight = Matrix::packed(nullptr, types.a, plain.m(), plain.k());
  return plan::refusal(kernel, context, swizzled) == nullptr ? swizzled : plain;
}

Problem describeWithAnyWorkspace(weftLtMatmulDesc_t desc, const MatmulLayouts& layouts,
                                 ComposedStorage& composed) {
  Problem problem = describeProblem(read<MatmulDesc>(desc, "desc"), layouts, composed);
  problem.workspaceBytes = usableWorkspace(std::numeric_limits<std::uint64_t>::max());
  return problem;
}

void checkOutputArray(int requested, const void* array, const int* returned) {
  require(requested > 0, "requestedAlgoCount is ", requested, "; it must be at least 1");
  require(array != nullptr, "the array for the results is NULL");
  require(returned != nullptr, "returnAlgoCount is NULL");
}

}  // namespace

const Kernel& api::kernelFor(const weftLtMatmulAlgo_t* algo, const Context& context,
                             const Problem& problem) {
  const Kernel& kernel = kernelWithId(read<Algo>(algo, "algo").id);
  if (const char* reason = plan::refusal(kernel, context, problem)) {
    fail(WEFTLT_STATUS_NOT_SUPPORTED, "algo ", kernel.id, " (", kernel.name,
         ") cannot run this problem: ", reason);
  }
  return kernel;
}

weftLtStatus_t weftLtMatmulAlgoGetHeuristic(weftLtHandle_t handle, weftLtMatmulDesc_t desc,
                                            weftLtMatrixLayout_t Adesc, weftLtMatrixLayout_t Bdesc,
                                            weftLtMatrixLayout_t Cdesc, weftLtMatrixLayout_t Ddesc,
                                            weftLtMatmulPreference_t preference,
                                            int requestedAlgoCount,
                                            weftLtMatmulHeuristicResult_t heuristicResultsArray[],
                                            int* returnAlgoCount) {
  return guarded(__func__, [&] {
    const Context& context = contextOf(handle);
    checkOutputArray(requestedAlgoCount, heuristicResultsArray, returnAlgoCount);
    ComposedStorage composed;
    Problem problem =
        describeProblem(read<MatmulDesc>(desc, "desc"), {Adesc, Bdesc, Cdesc, Ddesc}, composed);
    if (preference != nullptr) {
      problem.workspaceBytes =
          usableWorkspace(read<Preference>(preference, "preference").maxWorkspaceBytes);
    }
    const plan::Ranking ranking(context, problem);
    *returnAlgoCount = std::min(requestedAlgoCount, ranking.size());
    for (int i = 0; i < *returnAlgoCount; ++i)
      heuristicResultsArray[i] = resultOf(ranking[i], context, problem);
  });
}

weftLtStatus_t weftLtMatmulAlgoGetIds(weftLtHandle_t handle, weftLtComputeType_t computeType,
                                      weftLtDataType_t scaleType, weftLtDataType_t Atype,
                                      weftLtDataType_t Btype, weftLtDataType_t Ctype,
                                      weftLtDataType_t Dtype, int requestedAlgoCount,
                                      int algoIdsArray[], int* returnAlgoCount) {
  return guarded(__func__, [&] {
    const Context& context = contextOf(handle);
    checkOutputArray(requestedAlgoCount, algoIdsArray, returnAlgoCount);
    const Types types{computeType, scaleType, Atype, Btype, Ctype, Dtype};
    int count = 0;
    for (const Kernel& kernel : plan::kernels()) {
      if (count < requestedAlgoCount &&
          plan::refusal(kernel, context, typicalProblem(kernel, context, types)) == nullptr) {
        algoIdsArray[count++] = kernel.id;
      }
    }
    *returnAlgoCount = count;
  });
}

weftLtStatus_t weftLtMatmulAlgoInit(weftLtHandle_t handle, weftLtComputeType_t computeType,
                                    weftLtDataType_t scaleType, weftLtDataType_t Atype,
                                    weftLtDataType_t Btype, weftLtDataType_t Ctype,
                                    weftLtDataType_t Dtype, int algoId, weftLtMatmulAlgo_t* algo) {
  return guarded(__func__, [&] {
    const Context& context = contextOf(handle);
    const weftLtMatmulAlgo_t made = algoOf(algoId);
    const Types types{computeType, scaleType, Atype, Btype, Ctype, Dtype};
    kernelFor(&made, context, typicalProblem(kernelWithId(algoId), context, types));
    nonNull(algo, "algo") = made;
  });
}

weftLtStatus_t weftLtMatmulAlgoCheck(weftLtHandle_t handle, weftLtMatmulDesc_t desc,
                                     weftLtMatrixLayout_t Adesc, weftLtMatrixLayout_t Bdesc,
                                     weftLtMatrixLayout_t Cdesc, weftLtMatrixLayout_t Ddesc,
                                     const weftLtMatmulAlgo_t* algo,
                                     weftLtMatmulHeuristicResult_t* result) {
  return guarded(__func__, [&] {
    const Context& context = contextOf(handle);
    ComposedStorage composed;
    const Problem problem = describeWithAnyWorkspace(desc, {Adesc, Bdesc, Cdesc, Ddesc}, composed);
    nonNull(result, "result") = resultOf(kernelFor(algo, context, problem), context, problem);
  });
}

weftLtStatus_t weftLtMatmulAlgoGetTuningEntry(
    weftLtHandle_t handle, weftLtMatmulDesc_t desc, weftLtMatrixLayout_t Adesc,
    weftLtMatrixLayout_t Bdesc, weftLtMatrixLayout_t Cdesc, weftLtMatrixLayout_t Ddesc,
    const weftLtMatmulAlgo_t* algo, char* entry, size_t sizeInBytes) {
  return guarded(__func__, [&] {
    const Context& context = contextOf(handle);
    ComposedStorage composed;
    const Problem problem = describeWithAnyWorkspace(desc, {Adesc, Bdesc, Cdesc, Ddesc}, composed);
    const std::string text = plan::tuningEntry(context, problem, kernelFor(algo, context, problem));
    require(sizeInBytes > text.size(), "sizeInBytes is ", sizeInBytes, "; the entry needs ",
            text.size() + 1);
    std::memcpy(&nonNull(entry, "entry"), text.c_str(), text.size() + 1);
  });
}

weftLtStatus_t weftLtMatmulAlgoConfigGetAttribute(const weftLtMatmulAlgo_t* algo,
                                                  weftLtMatmulAlgoConfigAttributes_t attr,
                                                  void* buf, size_t sizeInBytes,
                                                  size_t* sizeWritten) {
  return guarded(__func__, [&] {
    constexpr std::array kAttributes{WEFTLT_ATTRIBUTE(WEFTLT_ALGO_CONFIG_ID, Algo, id)};
    const auto object = read<Algo>(algo, "algo");
    getAttribute(kAttributes, &object, attr, buf, sizeInBytes, sizeWritten);
  });
}

const char* weftLtMatmulAlgoGetName(const weftLtMatmulAlgo_t* algo) {
  const Kernel* kernel = nullptr;
  guarded(__func__, [&] { kernel = plan::findKernel(read<Algo>(algo, "algo").id); });
  return kernel != nullptr ? kernel->name : nullptr;
}
