// hipBLASLt's functions.
#include <dlfcn.h>

#include <array>
#include <cmath>
#include <cstdlib>
#include <functional>
#include <map>
#include <mutex>

#include "api/handle.h"
#include "api/operand.h"
#include "compat/codes.h"
#include "compat/groups.h"
#include "compat/hipblas/call.h"
#include "numeric/convert.h"
#include "plan/kernel_table.h"

using namespace weftlt;
using namespace weftlt::compat;
using namespace weftlt::compat::hipblas;
using api::Attribute;
using api::nonNull;

namespace {

#define WEFTLT_LAYOUT(name, field) WEFTLT_ATTRIBUTE(HIPBLASLT_MATRIX_LAYOUT_##name, Layout, field)
#define WEFTLT_GROUPS(name, field) \
  WEFTLT_ATTRIBUTE(HIPBLASLT_GROUPED_MATRIX_LAYOUT_##name, Layout, field)
constexpr std::array kLayoutAttributes{WEFTLT_LAYOUT(BATCH_COUNT, batchCount),
                                       WEFTLT_LAYOUT(STRIDED_BATCH_OFFSET, batchStride),
                                       WEFTLT_LAYOUT(TYPE, type),
                                       WEFTLT_LAYOUT(ORDER, order),
                                       WEFTLT_LAYOUT(ROWS, rows),
                                       WEFTLT_LAYOUT(COLS, cols),
                                       WEFTLT_LAYOUT(LD, ld),
                                       WEFTLT_LAYOUT(BATCH_MODE, batchMode),
                                       WEFTLT_LAYOUT(OFFSET, offset),
                                       WEFTLT_GROUPS(ROWS_ARRAY, groupRows),
                                       WEFTLT_GROUPS(COLS_ARRAY, groupCols),
                                       WEFTLT_GROUPS(LD_ARRAY, groupLds),
                                       WEFTLT_GROUPS(ROWS_COLS_ARRAY_INTEGER_WIDTH, sizeWidth),
                                       WEFTLT_GROUPS(LD_ARRAY_INTEGER_WIDTH, ldWidth)};

#define WEFTLT_DESC(name, field) WEFTLT_ATTRIBUTE(HIPBLASLT_MATMUL_DESC_##name, Desc, field)
constexpr std::array kDescAttributes{
    WEFTLT_DESC(TRANSA, transA),
    WEFTLT_DESC(TRANSB, transB),
    WEFTLT_DESC(EPILOGUE, epilogue),
    WEFTLT_DESC(BIAS_POINTER, bias),
    WEFTLT_DESC(BIAS_DATA_TYPE, biasType),
    WEFTLT_DESC(BIAS_BATCH_STRIDE, narrowBiasBatchStride),
    WEFTLT_DESC(A_SCALE_POINTER, scaleA.data),
    WEFTLT_DESC(B_SCALE_POINTER, scaleB.data),
    WEFTLT_DESC(C_SCALE_POINTER, scaleC.data),
    WEFTLT_DESC(D_SCALE_POINTER, scaleD.data),
    WEFTLT_DESC(A_SCALE_MODE, scaleA.mode),
    WEFTLT_DESC(B_SCALE_MODE, scaleB.mode),
    WEFTLT_DESC(EPILOGUE_AUX_SCALE_POINTER, auxScale),
    WEFTLT_DESC(EPILOGUE_AUX_POINTER, aux),
    WEFTLT_DESC(EPILOGUE_AUX_LD, auxLd),
    WEFTLT_DESC(EPILOGUE_AUX_BATCH_STRIDE, auxBatchStride),
    WEFTLT_DESC(EPILOGUE_AUX_DATA_TYPE, auxType),
    WEFTLT_DESC(POINTER_MODE, pointerMode),
    WEFTLT_DESC(AMAX_D_POINTER, amaxD),
    WEFTLT_DESC(SM_COUNT_TARGET, smCountTarget),
    WEFTLT_DESC(ALPHA_BATCH_STRIDE, alphaBatchStride),
    WEFTLT_DESC(BETA_BATCH_STRIDE, betaBatchStride),
    WEFTLT_DESC(COMPUTE_INPUT_TYPE_A_EXT, inputTypeA),
    WEFTLT_DESC(COMPUTE_INPUT_TYPE_B_EXT, inputTypeB),
    WEFTLT_DESC(EPILOGUE_ACT_ARG0_EXT, activationArg0),
    WEFTLT_DESC(EPILOGUE_ACT_ARG1_EXT, activationArg1),
    WEFTLT_DESC(STREAMK_TILE_SCHEDULING_EXT, streamK),
    WEFTLT_DESC(UNIFORM_SUMMATION_ORDER_EXT, uniformSummation),
    WEFTLT_DESC(A_INT4_ENCODING_EXT, int4Encoding),
    WEFTLT_ATTRIBUTE(WEFTLT_HIPBLAS_DESC_COMPUTE_TYPE, Desc, computeType),
    WEFTLT_ATTRIBUTE(WEFTLT_HIPBLAS_DESC_SCALE_TYPE, Desc, scaleType)};

#define WEFTLT_PREF(name, field) WEFTLT_ATTRIBUTE(HIPBLASLT_MATMUL_PREF_##name, Preference, field)
constexpr std::array kPreferenceAttributes{
    WEFTLT_PREF(SEARCH_MODE, searchMode),
    WEFTLT_PREF(MAX_WORKSPACE_BYTES, maxWorkspaceBytes),
    WEFTLT_PREF(SM_COUNT_TARGET, smCountTarget),
    WEFTLT_PREF(GROUPED_DESC_D_AVERAGE_ROWS, averageM),
    WEFTLT_PREF(GROUPED_DESC_D_AVERAGE_COLS, averageN),
    WEFTLT_PREF(GROUPED_AVERAGE_REDUCTION_DIM, averageK),
    WEFTLT_PREF(GROUPED_DESC_D_MAX_ROWS_EXT, mostM),
    WEFTLT_PREF(GROUPED_DESC_D_MAX_COLS_EXT, mostN),
    WEFTLT_PREF(GROUPED_DESC_D_MAX_TOTAL_ROWS_EXT, mostTotalM),
    WEFTLT_PREF(GROUPED_DESC_D_MAX_TOTAL_COLS_EXT, mostTotalN)};

#define WEFTLT_TRANSFORM(name, field) \
  WEFTLT_ATTRIBUTE(HIPBLASLT_MATRIX_TRANSFORM_DESC_##name, TransformDesc, field)
constexpr std::array kTransformAttributes{
    WEFTLT_TRANSFORM(SCALE_TYPE, scaleType), WEFTLT_TRANSFORM(POINTER_MODE, pointerMode),
    WEFTLT_TRANSFORM(TRANSA, transA), WEFTLT_TRANSFORM(TRANSB, transB)};

static_assert(sizeof(Desc) <= sizeof(hipblasLtMatmulDescOpaque_t));
static_assert(sizeof(Layout) <= sizeof(hipblasLtMatrixLayoutOpaque_t));
static_assert(sizeof(Preference) <= sizeof(hipblasLtMatmulPreferenceOpaque_t));

constexpr Descriptor<Layout> kLayout{"layout", kLayoutAttributes, true};
constexpr Descriptor<Desc> kDesc{"desc", kDescAttributes, true};
constexpr Descriptor<Preference> kPreference{"preference", kPreferenceAttributes, true};
constexpr Descriptor<TransformDesc> kTransform{"desc", kTransformAttributes, true};

struct Status {
  hipblasStatus_t theirs;
  weftLtStatus_t ours;
  const char* name;
};

#define WEFTLT_STATUS(name) \
  Status { HIPBLAS_STATUS_##name, WEFTLT_STATUS_##name, "HIPBLAS_STATUS_" #name }
constexpr std::array kStatuses{
    WEFTLT_STATUS(SUCCESS),        WEFTLT_STATUS(NOT_INITIALIZED), WEFTLT_STATUS(ALLOC_FAILED),
    WEFTLT_STATUS(INVALID_VALUE),  WEFTLT_STATUS(MAPPING_ERROR),   WEFTLT_STATUS(EXECUTION_FAILED),
    WEFTLT_STATUS(INTERNAL_ERROR), WEFTLT_STATUS(NOT_SUPPORTED),   WEFTLT_STATUS(ARCH_MISMATCH)};

template <class Body>
hipblasStatus_t guarded(const char* function, const Body& body) noexcept {
  const auto* found = std::ranges::find(kStatuses, api::guarded(function, body), &Status::ours);
  return found != kStatuses.end() ? found->theirs : HIPBLAS_STATUS_UNKNOWN;
}

/// The index of the heuristic's choice under batch invariance. No kernel has it as its id.
constexpr int kBatchInvariant = 1000;

void choose(Call& call, const hipblasLtMatmulAlgo_t* algo) {
  int index = kAnyKernel;
  if (algo != nullptr) std::memcpy(&index, algo->data, sizeof index);
  call.batchInvariant = index == kBatchInvariant;
  call.kernel = call.batchInvariant ? kAnyKernel : index;
}

Call callOf(const weftLtHipblasCall_t& given, const hipblasLtMatmulAlgo_t* algo) {
  Call call =
      translate(loadCall(&given.desc, &given.Adesc, &given.Bdesc, &given.Cdesc, &given.Ddesc));
  call.pointers = {given.alpha, given.A, given.B, given.beta, given.C, given.D};
  choose(call, algo);
  return call;
}

/// Where hipBLASLt has no algo, it succeeds and lists none. The last error still says why.
hipblasStatus_t asEmptyList(hipblasStatus_t status) {
  return status == HIPBLAS_STATUS_NOT_SUPPORTED ? HIPBLAS_STATUS_SUCCESS : status;
}

/// Where HIP has an AMD GPU, a program's pointers and streams are that GPU's.
void refuseAmdGpu() {
  void* function = dlsym(RTLD_DEFAULT, "hipGetDeviceCount");
  Dl_info origin{};
  int count = 0;
  if (function != nullptr && dladdr(function, &origin) != 0 &&
      std::strstr(origin.dli_fname, "libamdhip64") != nullptr &&
      reinterpret_cast<int (*)(int*)>(function)(&count) == 0 && count > 0)
    fail(WEFTLT_STATUS_ARCH_MISMATCH, "HIP has an AMD GPU, and weftLt does not run on those");
}

/// Only hipblasLtCreate has made sure that the pointers are not an AMD GPU's.
weftLtHandle_t ownHandle(hipblasLtHandle_t handle) {
  auto* own = static_cast<weftLtHandle_t>(handle);
  api::contextOf(own);
  return own;
}

/// A handle's target of compute units is a hint for AMD's kernels, so it is only kept.
using Targets = std::map<hipblasLtHandle_t, std::int32_t>;

void withTargets(const std::function<void(Targets&)>& use) {
  static std::mutex mutex;
  static auto* const targets = new Targets;
  const std::scoped_lock lock(mutex);
  use(*targets);
}

hipblasStatus_t refuseOperation(const char* function) {
  return weftLtHipblasRefuse(HIPBLAS_STATUS_NOT_SUPPORTED, function,
                             "weftLt does not have this operation");
}

}  // namespace

WEFTLT_ACCESSORS(hipblas, MatrixLayout, Attribute, kLayout)
WEFTLT_ACCESSORS(hipblas, MatmulDesc, Attributes, kDesc)
WEFTLT_ACCESSORS(hipblas, MatmulPreference, Attributes, kPreference)
WEFTLT_ACCESSORS(hipblas, MatrixTransformDesc, Attributes, kTransform)

hipblasStatus_t hipblasLtMatrixLayoutCreate(hipblasLtMatrixLayout_t* object, hipDataType type,
                                            uint64_t rows, uint64_t cols, int64_t ld) {
  return guarded(__func__, [&] {
    kLayout.create(object, {.type = type, .rows = rows, .cols = cols, .ld = ld});
  });
}

hipblasStatus_t hipblasLtGroupedMatrixLayoutCreate(hipblasLtMatrixLayout_t* object,
                                                   hipDataType type, int groups, const void* rows,
                                                   const void* cols, const void* lds) {
  return guarded(__func__,
                 [&] { kLayout.create(object, newGroups(type, groups, rows, cols, lds)); });
}

hipblasStatus_t hipblasLtMatmulDescCreate(hipblasLtMatmulDesc_t* object,
                                          hipblasComputeType_t computeType, hipDataType scaleType) {
  return guarded(__func__, [&] {
    kDesc.create(object, {.computeType = computeType,
                          .scaleType = scaleType,
                          .transA = HIPBLAS_OP_N,
                          .transB = HIPBLAS_OP_N,
                          .biasType = kUnsetType,
                          .auxType = kUnsetType,
                          .inputTypeA = kUnsetType,
                          .inputTypeB = kUnsetType,
                          .activationArg1 = 0});
  });
}

hipblasStatus_t hipblasLtMatmulPreferenceCreate(hipblasLtMatmulPreference_t* object) {
  return guarded(__func__, [&] { kPreference.create(object, {}); });
}

hipblasStatus_t hipblasLtMatrixTransformDescCreate(hipblasLtMatrixTransformDesc_t* object,
                                                   hipDataType scaleType) {
  return guarded(__func__, [&] {
    kTransform.create(object,
                      {.scaleType = scaleType, .transA = HIPBLAS_OP_N, .transB = HIPBLAS_OP_N});
  });
}

hipblasStatus_t hipblasLtCreate(hipblasLtHandle_t* handle) {
  return guarded(__func__, [&] {
    hipblasLtHandle_t& place = nonNull(handle, "handle");
    refuseAmdGpu();
    weftLtHandle_t own = nullptr;
    check(weftLtCreate(&own));
    place = own;
  });
}

hipblasStatus_t hipblasLtDestroy(hipblasLtHandle_t handle) {
  return guarded(__func__, [&] {
    withTargets([&](auto& targets) { targets.erase(handle); });
    check(weftLtDestroy(static_cast<weftLtHandle_t>(handle)));
  });
}

hipblasStatus_t hipblasLtSetSmCountTarget(hipblasLtHandle_t handle, int32_t target) {
  return guarded(__func__, [&] {
    ownHandle(handle);
    require(target >= 0, "smCountTarget is ", target, "; it must not be negative");
    withTargets([&](auto& targets) { targets[handle] = target; });
  });
}

hipblasStatus_t hipblasLtGetSmCountTarget(hipblasLtHandle_t handle, int32_t* target) {
  return guarded(__func__, [&] {
    ownHandle(handle);
    withTargets([&](auto& targets) { nonNull(target, "smCountTarget") = targets[handle]; });
  });
}

hipblasStatus_t hipblasLtCheckNumericsDrain(hipblasLtHandle_t handle, uint32_t* firstNanCall) {
  return guarded(__func__, [&] {
    ownHandle(handle);
    const char* mode = std::getenv("HIPBLASLT_CHECK_NUMERICS");  // NOLINT(concurrency-mt-unsafe)
    supported(mode == nullptr || *mode == 0 || std::strcmp(mode, "0") == 0,
              "HIPBLASLT_CHECK_NUMERICS is set, but weftLt does not look for NaN");
    if (firstNanCall != nullptr) *firstNanCall = 0;
  });
}

hipblasStatus_t hipblasLtMatmul(hipblasLtHandle_t handle, hipblasLtMatmulDesc_t desc,
                                const void* alpha, const void* A, hipblasLtMatrixLayout_t Adesc,
                                const void* B, hipblasLtMatrixLayout_t Bdesc, const void* beta,
                                const void* C, hipblasLtMatrixLayout_t Cdesc, void* D,
                                hipblasLtMatrixLayout_t Ddesc, const hipblasLtMatmulAlgo_t* algo,
                                void* workspace, size_t workspaceBytes, hipStream_t stream) {
  return guarded(__func__, [&] {
    auto* own = ownHandle(handle);
    Call call = translate(loadCall(desc, Adesc, Bdesc, Cdesc, Ddesc));
    call.pointers = {alpha, A, B, beta, C, D};
    choose(call, algo);
    if (isGrouped(call)) return run(own, groupsOf(own, call), workspace, workspaceBytes, stream);
    run(own, {&call, 1}, workspace, workspaceBytes, stream);
  });
}

hipblasStatus_t hipblasLtMatrixTransform(hipblasLtHandle_t handle,
                                         hipblasLtMatrixTransformDesc_t desc, const void* alpha,
                                         const void* A, hipblasLtMatrixLayout_t Adesc,
                                         const void* beta, const void* B,
                                         hipblasLtMatrixLayout_t Bdesc, void* C,
                                         hipblasLtMatrixLayout_t Cdesc, hipStream_t stream) {
  return guarded(__func__, [&] {
    auto translated = load<TransformDesc>(desc, "desc");
    translated.transA = operationOf(translated.transA);
    translated.transB = operationOf(translated.transB);
    transform(ownHandle(handle), translated, {alpha, A, Adesc}, {beta, B, Bdesc}, C, Cdesc, stream);
  });
}

hipblasStatus_t hipblasLtMatmulAlgoGetHeuristic(
    hipblasLtHandle_t handle, hipblasLtMatmulDesc_t desc, hipblasLtMatrixLayout_t Adesc,
    hipblasLtMatrixLayout_t Bdesc, hipblasLtMatrixLayout_t Cdesc, hipblasLtMatrixLayout_t Ddesc,
    hipblasLtMatmulPreference_t preference, int requested,
    hipblasLtMatmulHeuristicResult_t results[], int* returned) {
  return asEmptyList(guarded(__func__, [&] {
    auto* own = ownHandle(handle);
    int& count = nonNull(returned, "returnAlgoCount");
    count = 0;
    nonNull(results, "the array for the results");
    const auto wishes =
        preference != nullptr ? load<Preference>(preference, "preference") : Preference{};
    const Call call = translate(loadCall(desc, Adesc, Bdesc, Cdesc, Ddesc));
    auto choices = rank(own, foreseen(own, call), wishes.maxWorkspaceBytes, requested);
    if (isGrouped(call)) choices = {{kAnyKernel, 0}};
    for (const Choice& choice : choices) {
      results[count] = {
          {{}, choice.workspaceBytes}, choice.workspaceBytes, HIPBLAS_STATUS_SUCCESS, 1, {}};
      std::memcpy(results[count++].algo.data, &choice.kernel, sizeof choice.kernel);
    }
  }));
}

hipblasStatus_t hipblasLtGetVersion(hipblasLtHandle_t handle, int* version) {
  return guarded(__func__, [&] {
    ownHandle(handle);
    nonNull(version, "version") =
        HIPBLASLT_VERSION_MAJOR * 100000 + HIPBLASLT_VERSION_MINOR * 100 + HIPBLASLT_VERSION_PATCH;
  });
}

hipblasStatus_t hipblasLtGetGitRevision(hipblasLtHandle_t handle, char* revision) {
  return guarded(__func__, [&] {
    ownHandle(handle);
    std::memcpy(&nonNull(revision, "rev"), "weftlt", sizeof "weftlt");
  });
}

hipblasStatus_t hipblasLtGetArchName(char** name) {
  return guarded(__func__, [&] {
    char*& place = nonNull(name, "archName");
    place = strdup("weftlt");  // the caller frees it
    if (place == nullptr) throw std::bad_alloc();
  });
}

const char* hipblasStatusToString(hipblasStatus_t status) {
  const auto* found = std::ranges::find(kStatuses, status, &Status::theirs);
  return found != kStatuses.end() ? found->name : "HIPBLAS_STATUS_UNKNOWN";
}

hipblasStatus_t weftLtHipblasMatmuls(hipblasLtHandle_t handle, size_t count,
                                     const weftLtHipblasCall_t calls[],
                                     const hipblasLtMatmulAlgo_t* algo, void* workspace,
                                     size_t workspaceBytes, hipStream_t stream) {
  return guarded(__func__, [&] {
    std::vector<Call> translated;
    for (const auto& call : std::span(&nonNull(calls, "calls"), count))
      translated.push_back(callOf(call, algo));
    run(ownHandle(handle), translated, workspace, workspaceBytes, stream);
  });
}

hipblasStatus_t weftLtHipblasCheckAlgo(hipblasLtHandle_t handle, const weftLtHipblasCall_t* call,
                                       const hipblasLtMatmulAlgo_t* algo, size_t* workspaceBytes) {
  return guarded(__func__, [&] {
    auto* own = ownHandle(handle);
    nonNull(workspaceBytes, "workspaceBytes") =
        workspaceOf(own, foreseen(own, callOf(nonNull(call, "call"), algo)));
  });
}

hipblasStatus_t weftLtHipblasListAlgos(hipblasLtHandle_t handle, const weftLtHipblasCall_t* call,
                                       int requested, int indices[], int* returned) {
  return asEmptyList(guarded(__func__, [&] {
    int& count = nonNull(returned, "returned");
    count = 0;
    const auto kernels =
        kernelsFor(ownHandle(handle), callOf(nonNull(call, "call"), nullptr), requested - 2);
    // Programs take the first that works, so that one leaves the choice to the heuristic.
    nonNull(indices, "indices") = kAnyKernel;
    count = std::ranges::copy(kernels, indices + 1).out - indices;
    indices[count++] = kBatchInvariant;
  }));
}

const char* weftLtHipblasGetAlgoName(int index) {
  if (index == kAnyKernel) return "heuristic";
  if (index == kBatchInvariant) return "batch_invariant";
  const Kernel* kernel = plan::findKernel(index);
  return kernel != nullptr ? kernel->name : nullptr;
}

hipblasStatus_t weftLtHipblasRefuse(hipblasStatus_t status, const char* function,
                                    const char* message) {
  guarded(function, [&] { fail(WEFTLT_STATUS_NOT_SUPPORTED, message); });
  return status;
}

unsigned weftLtHipblasEncode(int type, float value) {
  return type == HIP_R_16BF ? narrow<BFloat16>(value).bits : encode(type, value);
}

float weftLtHipblasDecode(int type, unsigned bits) {
  return type == HIP_R_16BF ? widenBFloat16<float>(bits) : decode(type, bits);
}

hipblasStatus_t hipblasltExtAMax(hipDataType type, hipDataType outputType, void* output,
                                 void* input, uint32_t m, uint32_t n, hipStream_t /*stream*/) {
  return guarded(__func__, [&] {
    requireCpu(api::sharedHandle(), "an amax of its own");
    refuseAmdGpu();
    const auto from = static_cast<DataType>(type), to = static_cast<DataType>(outputType);
    supported(isSingle(from) && isSingle(to), "the types must be f32, f16 or bf16");
    const Matrix values = api::scalarAt(input, from, "input"),
                 result = api::scalarAt(output, to, "output");
    const float largest = visitElement<float>(from, [&]<class T>(T) {
      return largestMagnitude(std::span(values.start<const T>(0), std::size_t{m} * n));
    });
    visitElement<float>(to, [&]<class T>(T) { *result.start<T>(0) = narrow<T>(largest); });
  });
}

hipblasStatus_t hipblasltExtAMaxWithScale(hipDataType, hipDataType, hipDataType, void*, void*,
                                          void*, void*, uint32_t, uint32_t, hipStream_t) {
  return refuseOperation(__func__);
}

hipblasStatus_t hipblasltExtLayerNorm(hipDataType, void*, void*, void*, void*, uint32_t, uint32_t,
                                      float, void*, void*, hipStream_t) {
  return refuseOperation(__func__);
}

hipblasStatus_t hipblasltExtSoftmax(hipDataType, uint32_t, uint32_t, uint32_t, void*, void*,
                                    hipStream_t) {
  return refuseOperation(__func__);
}
