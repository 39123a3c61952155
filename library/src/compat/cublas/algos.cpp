#include "compat/cublas/algos.h"

#include <array>

#include "api/descriptors.h"

using namespace weftlt;
using namespace weftlt::compat;
using namespace weftlt::compat::cublas;
using api::Attribute;
using api::nonNull;

namespace {

/// Programs store cuBLASLt's own ids. Those are all below this, and leave the kernel to weftLt.
constexpr int kFirstOwnId = 1000;

/// It begins as an algo of the library's own does, since programs save its bytes.
struct Algo {
  static constexpr std::uint32_t kTag = api::Algo::kTag;
  static constexpr const char* kMaker = "cublasLtMatmulAlgoInit or the heuristic";
  std::uint32_t tag = kTag;
  std::int32_t kernel = kAnyKernel;

  std::int32_t id = 0;
  std::uint32_t tile = 0;
  std::int32_t splitK = 1;
  std::uint32_t reductionScheme = 0;
  std::uint32_t swizzling = 0;
  std::uint32_t customOption = 0;
  std::uint32_t stages = 0;
  std::uint16_t innerShape = 0;
  std::uint16_t clusterShape = 0;
};

/// The same for every kernel, since none has anything to configure.
struct Capabilities {
  std::int32_t no = 0;
  std::int32_t yes = 1;
  std::uint32_t pointerModes = 0b11011;  // all but DEVICE_VECTOR
  std::uint32_t epilogues =
      CUBLASLT_EPILOGUE_DEFAULT | CUBLASLT_EPILOGUE_RELU_AUX_BIAS | CUBLASLT_EPILOGUE_GELU;
  std::uint32_t alignment = 8;  // the widest element's
  std::uint64_t numericalFlags = 0;
};

#define WEFTLT_CONFIG(name, field) WEFTLT_ATTRIBUTE(CUBLASLT_ALGO_CONFIG_##name, Algo, field)
constexpr std::array kConfigAttributes{WEFTLT_CONFIG(ID, id),
                                       WEFTLT_CONFIG(TILE_ID, tile),
                                       WEFTLT_CONFIG(SPLITK_NUM, splitK),
                                       WEFTLT_CONFIG(REDUCTION_SCHEME, reductionScheme),
                                       WEFTLT_CONFIG(CTA_SWIZZLING, swizzling),
                                       WEFTLT_CONFIG(CUSTOM_OPTION, customOption),
                                       WEFTLT_CONFIG(STAGES_ID, stages),
                                       WEFTLT_CONFIG(INNER_SHAPE_ID, innerShape),
                                       WEFTLT_CONFIG(CLUSTER_SHAPE_ID, clusterShape)};

#define WEFTLT_CAP(name, field) WEFTLT_ATTRIBUTE(CUBLASLT_ALGO_CAP_##name, Capabilities, field)
constexpr std::array kCapabilityAttributes{WEFTLT_CAP(SPLITK_SUPPORT, no),
                                           WEFTLT_CAP(REDUCTION_SCHEME_MASK, no),
                                           WEFTLT_CAP(CTA_SWIZZLING_SUPPORT, no),
                                           WEFTLT_CAP(STRIDED_BATCH_SUPPORT, yes),
                                           WEFTLT_CAP(OUT_OF_PLACE_RESULT_SUPPORT, yes),
                                           WEFTLT_CAP(UPLO_SUPPORT, no),
                                           WEFTLT_CAP(CUSTOM_OPTION_MAX, no),
                                           WEFTLT_CAP(CUSTOM_MEMORY_ORDER, no),
                                           WEFTLT_CAP(POINTER_MODE_MASK, pointerModes),
                                           WEFTLT_CAP(EPILOGUE_MASK, epilogues),
                                           WEFTLT_CAP(LD_NEGATIVE, no),
                                           WEFTLT_CAP(NUMERICAL_IMPL_FLAGS, numericalFlags),
                                           WEFTLT_CAP(MIN_ALIGNMENT_A_BYTES, alignment),
                                           WEFTLT_CAP(MIN_ALIGNMENT_B_BYTES, alignment),
                                           WEFTLT_CAP(MIN_ALIGNMENT_C_BYTES, alignment),
                                           WEFTLT_CAP(MIN_ALIGNMENT_D_BYTES, alignment),
                                           WEFTLT_CAP(POINTER_ARRAY_BATCH_SUPPORT, yes),
                                           WEFTLT_CAP(FLOATING_POINT_EMULATION_SUPPORT, no),
                                           WEFTLT_CAP(POINTER_ARRAY_GROUPED_SUPPORT, yes)};

cublasLtMatmulAlgo_t algoWithId(int id) {
  return api::toOpaque<cublasLtMatmulAlgo_t>(
      Algo{.kernel = id >= kFirstOwnId ? id - kFirstOwnId : kAnyKernel, .id = id});
}

std::vector<int> kernelsForTypes(cublasLtHandle_t handle, Desc desc,
                                 const std::array<cudaDataType_t, 4>& types, int requested) {
  const auto [a, b, c, d] = types;
  desc.computeType = withoutEmulation(desc.computeType);
  return kernelsFor(handleOf(handle), {desc, {.type = a}, {.type = b}, {.type = c}, {.type = d}},
                    requested);
}

}  // namespace

int cublas::kernelOf(const cublasLtMatmulAlgo_t* opaque) {
  const auto algo = api::read<Algo>(opaque, "algo");
  supported(algo.kernel == kAnyKernel ||
                (algo.splitK <= 1 &&
                 (algo.tile | algo.reductionScheme | algo.swizzling | algo.customOption |
                  algo.stages | algo.innerShape | algo.clusterShape) == 0),
            "algo ", algo.id, " has been configured, but it has no capabilities to configure");
  return algo.kernel;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t handle, cublasLtMatmulDesc_t desc, cublasLtMatrixLayout_t Adesc,
    cublasLtMatrixLayout_t Bdesc, cublasLtMatrixLayout_t Cdesc, cublasLtMatrixLayout_t Ddesc,
    cublasLtMatmulPreference_t preference, int requested, cublasLtMatmulHeuristicResult_t results[],
    int* returned) {
  return guarded(__func__, [&] {
    auto* own = handleOf(handle);
    int& count = nonNull(returned, "returnAlgoCount");
    count = 0;
    nonNull(results, "the array for the results");
    const auto wishes =
        preference != nullptr ? load<Preference>(preference, "preference") : Preference{};
    supported(wishes.searchMode == CUBLASLT_SEARCH_BEST_FIT, "the search mode must be BEST_FIT");
    const Call call = translate(loadCall(desc, Adesc, Bdesc, Cdesc, Ddesc));
    auto choices = rank(own, foreseen(own, call), wishes.maxWorkspaceBytes, requested);
    if (isGrouped(call)) choices = {{kAnyKernel, 0}};
    for (const Choice& choice : choices)
      results[count++] = {algoWithId(kFirstOwnId + choice.kernel),
                          choice.workspaceBytes,
                          CUBLAS_STATUS_SUCCESS,
                          1,
                          {}};
    for (int unused = count; unused < requested; ++unused)
      results[unused].state = CUBLAS_STATUS_NOT_SUPPORTED;
  });
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristicForStream(
    cublasLtHandle_t handle, cublasLtMatmulDesc_t desc, cublasLtMatrixLayout_t Adesc,
    cublasLtMatrixLayout_t Bdesc, cublasLtMatrixLayout_t Cdesc, cublasLtMatrixLayout_t Ddesc,
    cublasLtMatmulPreference_t preference, int requested, cublasLtMatmulHeuristicResult_t results[],
    int* returned, cudaStream_t /*stream*/) {
  return cublasLtMatmulAlgoGetHeuristic(handle, desc, Adesc, Bdesc, Cdesc, Ddesc, preference,
                                        requested, results, returned);
}

cublasStatus_t cublasLtMatmulAlgoGetIds(cublasLtHandle_t handle, cublasComputeType_t computeType,
                                        cudaDataType_t scaleType, cudaDataType_t Atype,
                                        cudaDataType_t Btype, cudaDataType_t Ctype,
                                        cudaDataType_t Dtype, int requested, int ids[],
                                        int* returned) {
  return guarded(__func__, [&] {
    int& count = nonNull(returned, "returnAlgoCount");
    count = 0;
    nonNull(ids, "the array for the ids");
    for (const int kernel : kernelsForTypes(handle, newDesc(computeType, scaleType),
                                            {Atype, Btype, Ctype, Dtype}, requested))
      ids[count++] = kFirstOwnId + kernel;
  });
}

cublasStatus_t cublasLtMatmulAlgoInit(cublasLtHandle_t handle, cublasComputeType_t computeType,
                                      cudaDataType_t scaleType, cudaDataType_t Atype,
                                      cudaDataType_t Btype, cudaDataType_t Ctype,
                                      cudaDataType_t Dtype, int id, cublasLtMatmulAlgo_t* algo) {
  return guarded(__func__, [&] {
    require(id >= 0, "the algo's id is ", id, "; it must not be negative");
    const auto kernels =
        kernelsForTypes(handle, newDesc(computeType, scaleType), {Atype, Btype, Ctype, Dtype},
                        std::numeric_limits<int>::max());
    supported(id <= kFirstOwnId || std::ranges::count(kernels, id - kFirstOwnId) != 0, "algo ", id,
              " does not take these types; cublasLtMatmulAlgoGetIds lists those that do");
    nonNull(algo, "algo") = algoWithId(id);
  });
}

cublasStatus_t cublasLtMatmulAlgoCheck(cublasLtHandle_t handle, cublasLtMatmulDesc_t desc,
                                       cublasLtMatrixLayout_t Adesc, cublasLtMatrixLayout_t Bdesc,
                                       cublasLtMatrixLayout_t Cdesc, cublasLtMatrixLayout_t Ddesc,
                                       const cublasLtMatmulAlgo_t* algo,
                                       cublasLtMatmulHeuristicResult_t* result) {
  return guarded(__func__, [&] {
    auto* own = handleOf(handle);
    Call call = foreseen(own, translate(loadCall(desc, Adesc, Bdesc, Cdesc, Ddesc)));
    call.kernel = kernelOf(algo);
    nonNull(result, "result").workspaceSize = workspaceOf(own, call);
    result->state = CUBLAS_STATUS_SUCCESS;
    result->wavesCount = 1;
  });
}

cublasStatus_t cublasLtMatmulAlgoCapGetAttribute(const cublasLtMatmulAlgo_t* algo,
                                                 cublasLtMatmulAlgoCapAttributes_t attr, void* buf,
                                                 size_t size, size_t* written) {
  return guarded(__func__, [&] {
    api::read<Algo>(algo, "algo");
    constexpr Capabilities kCapabilities;
    if (attr != CUBLASLT_ALGO_CAP_TILE_IDS && attr != CUBLASLT_ALGO_CAP_STAGES_IDS)
      return api::getAttribute(kCapabilityAttributes, &kCapabilities, attr, buf, size, written);
    if (written != nullptr) *written = 0;  // both lists are empty
  });
}

cublasStatus_t cublasLtMatmulAlgoConfigSetAttribute(cublasLtMatmulAlgo_t* algo,
                                                    cublasLtMatmulAlgoConfigAttributes_t attr,
                                                    const void* buf, size_t size) {
  return guarded(__func__, [&] {
    api::read<Algo>(algo, "algo");
    require(attr != CUBLASLT_ALGO_CONFIG_ID, "an algo's id is set by cublasLtMatmulAlgoInit alone");
    api::setAttribute(kConfigAttributes, algo, attr, buf, size);
  });
}

cublasStatus_t cublasLtMatmulAlgoConfigGetAttribute(const cublasLtMatmulAlgo_t* algo,
                                                    cublasLtMatmulAlgoConfigAttributes_t attr,
                                                    void* buf, size_t size, size_t* written) {
  return guarded(__func__, [&] {
    api::read<Algo>(algo, "algo");
    api::getAttribute(kConfigAttributes, algo, attr, buf, size, written);
  });
}
