// cuBLASLt's functions, but for those of descriptors and algos.
#include <array>
#include <atomic>

#include "compat/cublas/algos.h"

using namespace weftlt;
using namespace weftlt::compat;
using namespace weftlt::compat::cublas;
using api::nonNull;

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  return guarded(__func__, [&] {
    cublasLtHandle_t& place = nonNull(handle, "handle");
    weftLtHandle_t own = nullptr;
    check(weftLtCreate(&own));
    place = reinterpret_cast<cublasLtHandle_t>(own);
  });
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  return static_cast<cublasStatus_t>(weftLtDestroy(reinterpret_cast<weftLtHandle_t>(handle)));
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t desc, const void* alpha,
                              const void* A, cublasLtMatrixLayout_t Adesc, const void* B,
                              cublasLtMatrixLayout_t Bdesc, const void* beta, const void* C,
                              cublasLtMatrixLayout_t Cdesc, void* D, cublasLtMatrixLayout_t Ddesc,
                              const cublasLtMatmulAlgo_t* algo, void* workspace,
                              size_t workspaceBytes, cudaStream_t stream) {
  return guarded(__func__, [&] {
    auto* own = handleOf(handle);
    Call call = translate(loadCall(desc, Adesc, Bdesc, Cdesc, Ddesc));
    call.pointers = {alpha, A, B, beta, C, D};
    if (algo != nullptr) call.kernel = kernelOf(algo);
    if (!isGrouped(call)) return run(own, {&call, 1}, workspace, workspaceBytes, stream);

    for (const Layout& layout : {call.a, call.b, call.c, call.d})
      require(layout.batchMode != kGrouped || layout.batchCount == 0 ||
                  (layout.groupRows != nullptr && layout.groupCols != nullptr &&
                   layout.groupLds != nullptr),
              "an array of the groups' rows, columns or lds is NULL");
    run(own, groupsOf(own, call), workspace, workspaceBytes, stream);
  });
}

cublasStatus_t cublasLtMatrixTransform(cublasLtHandle_t handle, cublasLtMatrixTransformDesc_t desc,
                                       const void* alpha, const void* A,
                                       cublasLtMatrixLayout_t Adesc, const void* beta,
                                       const void* B, cublasLtMatrixLayout_t Bdesc, void* C,
                                       cublasLtMatrixLayout_t Cdesc, cudaStream_t stream) {
  return guarded(__func__, [&] {
    transform(handleOf(handle), load<TransformDesc>(desc, "desc"), {alpha, A, Adesc},
              {beta, B, Bdesc}, C, Cdesc, stream);
  });
}

const char* cublasLtGetStatusName(cublasStatus_t status) {
  static constexpr std::array kNames{api::WEFTLT_NAMED(CUBLAS_STATUS_SUCCESS),
                                     api::WEFTLT_NAMED(CUBLAS_STATUS_NOT_INITIALIZED),
                                     api::WEFTLT_NAMED(CUBLAS_STATUS_ALLOC_FAILED),
                                     api::WEFTLT_NAMED(CUBLAS_STATUS_INVALID_VALUE),
                                     api::WEFTLT_NAMED(CUBLAS_STATUS_ARCH_MISMATCH),
                                     api::WEFTLT_NAMED(CUBLAS_STATUS_MAPPING_ERROR),
                                     api::WEFTLT_NAMED(CUBLAS_STATUS_EXECUTION_FAILED),
                                     api::WEFTLT_NAMED(CUBLAS_STATUS_INTERNAL_ERROR),
                                     api::WEFTLT_NAMED(CUBLAS_STATUS_NOT_SUPPORTED),
                                     api::WEFTLT_NAMED(CUBLAS_STATUS_LICENSE_ERROR)};
  return api::nameOf(kNames, status);
}

const char* cublasLtGetStatusString(cublasStatus_t status) {
  return weftLtGetStatusString(static_cast<weftLtStatus_t>(status));
}

size_t cublasLtGetVersion() { return CUBLAS_VERSION; }

size_t cublasLtGetCudartVersion() { return CUBLAS_VER_MAJOR * 1000; }

cublasStatus_t cublasLtGetProperty(libraryPropertyType type, int* value) {
  return guarded(__func__, [&] {
    constexpr std::array kParts{CUBLAS_VER_MAJOR, CUBLAS_VER_MINOR, CUBLAS_VER_PATCH};
    require(type >= MAJOR_VERSION && type <= PATCH_LEVEL, "type is ", type,
            "; it must be from 0 to 2");
    nonNull(value, "value") = kParts[type];
  });
}

// The heuristic is quick enough to need no cache, so these settings are only kept.
namespace {
constinit std::atomic<std::size_t> cacheCapacity = 0;
constinit std::atomic<unsigned> disabledInstructions = 0;
}  // namespace

cublasStatus_t cublasLtHeuristicsCacheGetCapacity(size_t* capacity) {
  return guarded(__func__, [&] { nonNull(capacity, "capacity") = cacheCapacity; });
}

cublasStatus_t cublasLtHeuristicsCacheSetCapacity(size_t capacity) {
  return guarded(__func__, [&] { cacheCapacity = capacity; });
}

unsigned cublasLtDisableCpuInstructionsSetMask(unsigned mask) {
  return disabledInstructions.exchange(mask);
}

cublasStatus_t cublasLtLoggerSetCallback(cublasLtLoggerCallback_t callback) {
  return static_cast<cublasStatus_t>(weftLtLoggerSetCallback(callback));
}

cublasStatus_t cublasLtLoggerSetFile(FILE* file) {
  return static_cast<cublasStatus_t>(weftLtLoggerSetFile(file));
}

cublasStatus_t cublasLtLoggerOpenFile(const char* path) {
  return static_cast<cublasStatus_t>(weftLtLoggerOpenFile(path));
}

cublasStatus_t cublasLtLoggerSetLevel(int level) {
  return static_cast<cublasStatus_t>(weftLtLoggerSetLevel(level));
}

cublasStatus_t cublasLtLoggerSetMask(int mask) {
  return static_cast<cublasStatus_t>(weftLtLoggerSetMask(mask));
}

cublasStatus_t cublasLtLoggerForceDisable() {
  return static_cast<cublasStatus_t>(weftLtLoggerForceDisable());
}
