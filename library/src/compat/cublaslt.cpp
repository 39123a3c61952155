// cuBLASLt's functions. Its numbers are weftLt's, so only its defaults, its groups and its algos
// need translating.
#define WEFTLT_COMPAT_STANDALONE
#include <weftlt/compat/cublasLt.h>

#include <array>
#include <atomic>

#include "api/descriptors.h"
#include "compat/codes.h"
#include "compat/matmul.h"

using namespace weftlt;
using namespace weftlt::compat;
using api::Attribute;
using api::nonNull;

namespace {

/// Emulation is never used, since the real type is at least as precise.
struct Emulation {
  Header header{0x4D454357};
  std::int32_t strategy = 0;
  std::int32_t specialValues = 0xFFFF;
  std::int32_t mantissaControl = 0;
  std::int32_t maxMantissaBits = 0;
  std::int32_t mantissaBitOffset = 0;
  std::int32_t* mantissaBits = nullptr;
};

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

#define WEFTLT_LAYOUT(name, field) WEFTLT_ATTRIBUTE(CUBLASLT_##name, Layout, field)
constexpr std::array kLayoutAttributes{
    WEFTLT_LAYOUT(MATRIX_LAYOUT_TYPE, type),
    WEFTLT_LAYOUT(MATRIX_LAYOUT_ORDER, order),
    WEFTLT_LAYOUT(MATRIX_LAYOUT_ROWS, rows),
    WEFTLT_LAYOUT(MATRIX_LAYOUT_COLS, cols),
    WEFTLT_LAYOUT(MATRIX_LAYOUT_LD, ld),
    WEFTLT_LAYOUT(MATRIX_LAYOUT_BATCH_COUNT, batchCount),
    WEFTLT_LAYOUT(MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, batchStride),
    WEFTLT_LAYOUT(MATRIX_LAYOUT_PLANE_OFFSET, planeOffset),
    WEFTLT_LAYOUT(MATRIX_LAYOUT_BATCH_MODE, batchMode),
    WEFTLT_LAYOUT(GROUPED_MATRIX_LAYOUT_ROWS_ARRAY, groupRows),
    WEFTLT_LAYOUT(GROUPED_MATRIX_LAYOUT_COLS_ARRAY, groupCols),
    WEFTLT_LAYOUT(GROUPED_MATRIX_LAYOUT_LD_ARRAY, groupLds),
    WEFTLT_LAYOUT(GROUPED_MATRIX_LAYOUT_ROWS_COLS_ARRAY_INTEGER_WIDTH, sizeWidth),
    WEFTLT_LAYOUT(GROUPED_MATRIX_LAYOUT_LD_ARRAY_INTEGER_WIDTH, ldWidth)};

#define WEFTLT_DESC(name, field) WEFTLT_ATTRIBUTE(CUBLASLT_MATMUL_DESC_##name, Desc, field)
constexpr std::array kDescAttributes{WEFTLT_DESC(COMPUTE_TYPE, computeType),
                                     WEFTLT_DESC(SCALE_TYPE, scaleType),
                                     WEFTLT_DESC(POINTER_MODE, pointerMode),
                                     WEFTLT_DESC(TRANSA, transA),
                                     WEFTLT_DESC(TRANSB, transB),
                                     WEFTLT_DESC(TRANSC, transC),
                                     WEFTLT_DESC(FILL_MODE, fillMode),
                                     WEFTLT_DESC(EPILOGUE, epilogue),
                                     WEFTLT_DESC(BIAS_POINTER, bias),
                                     WEFTLT_DESC(BIAS_BATCH_STRIDE, biasBatchStride),
                                     WEFTLT_DESC(BIAS_DATA_TYPE, biasType),
                                     WEFTLT_DESC(EPILOGUE_AUX_POINTER, aux),
                                     WEFTLT_DESC(EPILOGUE_AUX_LD, auxLd),
                                     WEFTLT_DESC(EPILOGUE_AUX_BATCH_STRIDE, auxBatchStride),
                                     WEFTLT_DESC(EPILOGUE_AUX_DATA_TYPE, auxType),
                                     WEFTLT_DESC(EPILOGUE_AUX_SCALE_POINTER, auxScale),
                                     WEFTLT_DESC(EPILOGUE_AUX_SCALE_MODE, auxScaleMode),
                                     WEFTLT_DESC(EPILOGUE_AUX_AMAX_POINTER, auxAmax),
                                     WEFTLT_DESC(ALPHA_VECTOR_BATCH_STRIDE, alphaVectorBatchStride),
                                     WEFTLT_DESC(ALPHA_BATCH_STRIDE, alphaBatchStride),
                                     WEFTLT_DESC(BETA_BATCH_STRIDE, betaBatchStride),
                                     WEFTLT_DESC(SM_COUNT_TARGET, smCountTarget),
                                     WEFTLT_DESC(A_SCALE_POINTER, scaleA.data),
                                     WEFTLT_DESC(B_SCALE_POINTER, scaleB.data),
                                     WEFTLT_DESC(C_SCALE_POINTER, scaleC.data),
                                     WEFTLT_DESC(D_SCALE_POINTER, scaleD.data),
                                     WEFTLT_DESC(D_OUT_SCALE_POINTER, scaleOutD.data),
                                     WEFTLT_DESC(A_SCALE_MODE, scaleA.mode),
                                     WEFTLT_DESC(B_SCALE_MODE, scaleB.mode),
                                     WEFTLT_DESC(C_SCALE_MODE, scaleC.mode),
                                     WEFTLT_DESC(D_SCALE_MODE, scaleD.mode),
                                     WEFTLT_DESC(D_OUT_SCALE_MODE, scaleOutD.mode),
                                     WEFTLT_DESC(AMAX_D_POINTER, amaxD),
                                     WEFTLT_DESC(FAST_ACCUM, fastAccum),
                                     WEFTLT_DESC(EMULATION_DESCRIPTOR, emulation)};

constexpr Attribute lowHalf(Attribute attribute) {
  attribute.size /= 2;
  return attribute;
}

#define WEFTLT_PREF(name, field) WEFTLT_ATTRIBUTE(CUBLASLT_MATMUL_PREF_##name, Preference, field)
constexpr std::array kPreferenceAttributes{
    WEFTLT_PREF(SEARCH_MODE, searchMode), WEFTLT_PREF(MAX_WORKSPACE_BYTES, maxWorkspaceBytes),
    WEFTLT_PREF(REDUCTION_SCHEME_MASK, reductionSchemeMask),
    WEFTLT_PREF(MIN_ALIGNMENT_A_BYTES, alignmentA), WEFTLT_PREF(MIN_ALIGNMENT_B_BYTES, alignmentB),
    WEFTLT_PREF(MIN_ALIGNMENT_C_BYTES, alignmentC), WEFTLT_PREF(MIN_ALIGNMENT_D_BYTES, alignmentD),
    WEFTLT_PREF(MAX_WAVES_COUNT, maxWavesCount), WEFTLT_PREF(IMPL_MASK, implementationMask),
    // NVIDIA's samples give these 64 bits, and its header says 32.
    WEFTLT_PREF(GROUPED_AVERAGE_REDUCTION_DIM, averageK),
    WEFTLT_PREF(GROUPED_DESC_D_AVERAGE_ROWS, averageM),
    WEFTLT_PREF(GROUPED_DESC_D_AVERAGE_COLS, averageN),
    lowHalf(WEFTLT_PREF(GROUPED_AVERAGE_REDUCTION_DIM, averageK)),
    lowHalf(WEFTLT_PREF(GROUPED_DESC_D_AVERAGE_ROWS, averageM)),
    lowHalf(WEFTLT_PREF(GROUPED_DESC_D_AVERAGE_COLS, averageN))};

#define WEFTLT_TRANSFORM(name, field) \
  WEFTLT_ATTRIBUTE(CUBLASLT_MATRIX_TRANSFORM_DESC_##name, TransformDesc, field)
constexpr std::array kTransformAttributes{
    WEFTLT_TRANSFORM(SCALE_TYPE, scaleType), WEFTLT_TRANSFORM(POINTER_MODE, pointerMode),
    WEFTLT_TRANSFORM(TRANSA, transA), WEFTLT_TRANSFORM(TRANSB, transB)};

#define WEFTLT_EMULATION(name, field) \
  WEFTLT_ATTRIBUTE(CUBLASLT_EMULATION_DESC_##name, Emulation, field)
constexpr std::array kEmulationAttributes{
    WEFTLT_EMULATION(STRATEGY, strategy),
    WEFTLT_EMULATION(SPECIAL_VALUES_SUPPORT, specialValues),
    WEFTLT_EMULATION(FIXEDPOINT_MANTISSA_CONTROL, mantissaControl),
    WEFTLT_EMULATION(FIXEDPOINT_MAX_MANTISSA_BIT_COUNT, maxMantissaBits),
    WEFTLT_EMULATION(FIXEDPOINT_MANTISSA_BIT_OFFSET, mantissaBitOffset),
    WEFTLT_EMULATION(FIXEDPOINT_MANTISSA_BIT_COUNT_POINTER, mantissaBits)};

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

constexpr std::size_t kDescBytes = offsetof(Desc, narrowBiasBatchStride);
static_assert(kDescBytes <= sizeof(cublasLtMatmulDescOpaque_t));

constexpr Descriptor<Layout> kLayout{"layout", kLayoutAttributes};
constexpr Descriptor<Desc> kDesc{"desc", kDescAttributes};
constexpr Descriptor<Preference> kPreference{"preference", kPreferenceAttributes};
constexpr Descriptor<TransformDesc> kTransform{"desc", kTransformAttributes};
constexpr Descriptor<Emulation> kEmulation{"the emulation descriptor", kEmulationAttributes};

template <class Body>
cublasStatus_t guarded(const char* function, const Body& body) noexcept {
  return static_cast<cublasStatus_t>(api::guarded(function, body));
}

Layout newLayout(cudaDataType_t type, uint64_t rows, uint64_t cols, int64_t ld) {
  return {.type = type, .rows = rows, .cols = cols, .ld = ld};
}

Layout newGroups(cudaDataType_t type, int groups, const void* rows, const void* cols,
                 const void* lds) {
  return {.type = type,
          .batchCount = groups,
          .batchMode = CUBLASLT_BATCH_MODE_GROUPED,
          .groupRows = rows,
          .groupCols = cols,
          .groupLds = lds};
}

Desc newDesc(cublasComputeType_t computeType, cudaDataType_t scaleType) {
  return {.computeType = computeType, .scaleType = scaleType, .fillMode = CUBLAS_FILL_MODE_FULL};
}

bool isScalar(const Scale& scale) { return scale.mode == CUBLASLT_MATMUL_MATRIX_SCALE_SCALAR_32F; }
bool isGrouped(const Call& call) { return call.d.batchMode == CUBLASLT_BATCH_MODE_GROUPED; }

void checkScales(const Call& call) {
  const Desc& desc = call.desc;
  for (const Scale& scale : {desc.scaleA, desc.scaleB})
    supported(scale.mode <= CUBLASLT_MATMUL_MATRIX_SCALE_PER_BATCH_SCALAR_32F, "a scale mode is ",
              scale.mode, ", which weftLt does not support");
  supported(isScalar(desc.scaleC) && isScalar(desc.scaleD),
            "C_SCALE_MODE and D_SCALE_MODE must be SCALAR_32F");
  require(desc.scaleD.data == nullptr || isSmallFloat(call.d.type),
          "D has a scale, which cuBLASLt takes only for an FP8 or FP4 D");

  const bool nvfp4 = call.d.type == CUDA_R_4F_E2M1;
  if (!nvfp4 && isScalar(desc.scaleOutD) && desc.scaleOutD.data == nullptr) return;
  supported(desc.scaleOutD.mode == (nvfp4 ? CUBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE4M3
                                          : CUBLASLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0) &&
                call.d.order == CUBLASLT_ORDER_COL && (nvfp4 || desc.scaleD.data == nullptr),
            "D_OUT_SCALE_MODE is ", desc.scaleOutD.mode,
            "; it needs a column-major D, and must be VEC16_UE4M3 for FP4, or VEC32_UE8M0 for FP8 "
            "with no D_SCALE_POINTER");
}

/// Beside arrays of matrices, the other pointers may be to arrays too. Only groups are known to.
void checkBatches(const Call& call) {
  const Desc& desc = call.desc;
  if (isGrouped(call)) {
    supported(!hasAux(desc) && desc.amaxD == nullptr && isScalar(desc.scaleOutD) &&
                  desc.pointerMode <= CUBLASLT_POINTER_MODE_DEVICE,
              "a grouped matmul takes no AUX, amax, D_OUT_SCALE or vector alpha");
    for (const std::int64_t stride :
         {desc.alphaBatchStride, desc.betaBatchStride, desc.biasBatchStride})
      supported(stride == 0 || stride == 1, "a batch stride of alpha, beta or the bias is ", stride,
                "; in a grouped matmul it must be 0, or 1 for an array of pointers");
    return;
  }
  supported(desc.alphaBatchStride == 0 && desc.betaBatchStride == 0,
            "alpha or beta has a batch stride, which only a grouped matmul takes");
  for (const Scale& scale : {desc.scaleA, desc.scaleB})
    supported(scale.mode != CUBLASLT_MATMUL_MATRIX_SCALE_PER_BATCH_SCALAR_32F,
              "a scale mode is PER_BATCH_SCALAR_32F, which only a grouped matmul takes");
  const std::array modes{call.a.batchMode, call.b.batchMode, call.c.batchMode, call.d.batchMode};
  supported(std::ranges::count(modes, CUBLASLT_BATCH_MODE_POINTER_ARRAY) == 0 ||
                (isScalar(desc.scaleA) && isScalar(desc.scaleB) && isScalar(desc.scaleOutD) &&
                 desc.biasBatchStride == 0 && !hasAux(desc)),
            "a batch of pointer arrays takes no AUX, and only one bias and scalar scales");
}

std::int32_t withoutEmulation(std::int32_t computeType) {
  if (computeType == CUBLAS_COMPUTE_32F_EMULATED_16BFX9) return CUBLAS_COMPUTE_32F;
  return computeType == CUBLAS_COMPUTE_64F_EMULATED_FIXEDPOINT ? CUBLAS_COMPUTE_64F : computeType;
}

/// The call with cuBLASLt's defaults filled in, unless it asks for what weftLt does not do.
Call translate(Call call) {
  Desc& desc = call.desc;
  supported(desc.transC == CUBLAS_OP_N && desc.fillMode == CUBLAS_FILL_MODE_FULL,
            "TRANSC must be CUBLAS_OP_N, and FILL_MODE must be CUBLAS_FILL_MODE_FULL");
  supported(desc.emulation == nullptr ||
                load<Emulation>(desc.emulation, kEmulation.name).mantissaBits == nullptr,
            "weftLt does not emulate, and so does not write the count of mantissa bits");
  checkScales(call);
  checkBatches(call);
  desc.computeType = withoutEmulation(desc.computeType);
  if (desc.biasType == -1 && isSmallFloat(call.d.type))
    desc.biasType = call.c.type == CUDA_R_16F ? CUDA_R_16F : CUDA_R_16BF;
  if (desc.biasType == -1 && isSmallFloat(call.a.type) && isSmallFloat(call.b.type) &&
      call.d.type == CUDA_R_32F)
    desc.biasType = CUDA_R_16BF;
  return call;
}

template <class T>
T entry(const void* array, int index, const char* name) {
  require(array != nullptr, "the array of the groups' ", name, " is NULL");
  require(reinterpret_cast<std::uintptr_t>(array) % alignof(T) == 0, "the array of the groups' ",
          name, " is at ", array, "; it needs an alignment of ", alignof(T), " bytes");
  return static_cast<const T*>(array)[index];
}

Layout layoutOfGroup(const Layout& groups, int index) {
  const auto number = [&](const void* array, std::int32_t width, const char* name) {
    require(width == CUBLASLT_INTEGER_WIDTH_32 || width == CUBLASLT_INTEGER_WIDTH_64,
            "an integer width is ", width, "; it must be a cublasLtIntegerWidth_t");
    const std::int64_t value = width == CUBLASLT_INTEGER_WIDTH_64
                                   ? entry<std::int64_t>(array, index, name)
                                   : entry<std::int32_t>(array, index, name);
    require(value >= 0, "group ", index, " has ", value, " in its ", name, ", which is negative");
    return value;
  };
  return {.type = groups.type,
          .order = groups.order,
          .rows = static_cast<std::uint64_t>(number(groups.groupRows, groups.sizeWidth, "rows")),
          .cols = static_cast<std::uint64_t>(number(groups.groupCols, groups.sizeWidth, "columns")),
          .ld = number(groups.groupLds, groups.ldWidth, "lds"),
          .planeOffset = groups.planeOffset};
}

Call callOfGroup(const Call& groups, int index) {
  const auto choose = [&](const void*& pointer, bool isArray, const char* name) {
    if (isArray && pointer != nullptr) pointer = entry<const void*>(pointer, index, name);
  };
  Call call = groups;
  for (Layout* layout : {&call.a, &call.b, &call.c, &call.d})
    *layout = layoutOfGroup(*layout, index);
  api::MatmulPointers& at = call.pointers;
  for (const void** matrix : {&at.a, &at.b, &at.c}) choose(*matrix, true, "matrices");
  at.d = entry<void*>(at.d, index, "outputs");
  choose(at.alpha, call.desc.alphaBatchStride != 0, "alphas");
  choose(at.beta, call.desc.betaBatchStride != 0, "betas");
  choose(call.desc.bias, call.desc.biasBatchStride != 0, "biases");
  for (Scale* scale : {&call.desc.scaleA, &call.desc.scaleB})
    choose(scale->data, !isScalar(*scale), "scales");
  return call;
}

/// What the heuristic can know of a call. The sizes of groups may change before it runs.
Call foreseen(weftLtHandle_t handle, const Call& call) {
  if (!isGrouped(call)) return call;
  requireCpu(handle, "grouped layouts");
  for (const Layout& layout : {call.a, call.b, call.c, call.d})
    require(layout.batchMode == CUBLASLT_BATCH_MODE_GROUPED && layout.batchCount >= 0 &&
                layout.batchCount == call.d.batchCount,
            "Ddesc has ", call.d.batchCount, " groups; every layout must have them too");
  return typicalCall(call);
}

/// Only the defaults name one of weftLt's kernels, so that a search finds each kernel once.
int kernelOf(const cublasLtMatmulAlgo_t* opaque) {
  const auto algo = api::read<Algo>(opaque, "algo");
  supported(algo.kernel == kAnyKernel ||
                (algo.splitK <= 1 &&
                 (algo.tile | algo.reductionScheme | algo.swizzling | algo.customOption |
                  algo.stages | algo.innerShape | algo.clusterShape) == 0),
            "algo ", algo.id, " has been configured, but it has no capabilities to configure");
  return algo.kernel;
}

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

WEFTLT_ACCESSORS(cublas, MatrixLayout, Attribute, kLayout)
WEFTLT_ACCESSORS(cublas, MatmulDesc, Attributes, kDesc)
WEFTLT_ACCESSORS(cublas, MatmulPreference, Attributes, kPreference)
WEFTLT_ACCESSORS(cublas, MatrixTransformDesc, Attributes, kTransform)
WEFTLT_ACCESSORS(cublas, EmulationDesc, Attributes, kEmulation)

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* object, cudaDataType_t type,
                                          uint64_t rows, uint64_t cols, int64_t ld) {
  return guarded(__func__, [&] { kLayout.create(object, newLayout(type, rows, cols, ld)); });
}

cublasStatus_t cublasLtMatrixLayoutInit_internal(cublasLtMatrixLayout_t object, size_t size,
                                                 cudaDataType_t type, uint64_t rows, uint64_t cols,
                                                 int64_t ld) {
  return guarded(__func__, [&] { kLayout.init(object, size, newLayout(type, rows, cols, ld)); });
}

cublasStatus_t cublasLtGroupedMatrixLayoutCreate(cublasLtMatrixLayout_t* object,
                                                 cudaDataType_t type, int groups, const void* rows,
                                                 const void* cols, const void* lds) {
  return guarded(__func__,
                 [&] { kLayout.create(object, newGroups(type, groups, rows, cols, lds)); });
}

cublasStatus_t cublasLtGroupedMatrixLayoutInit_internal(cublasLtMatrixLayout_t object, size_t size,
                                                        cudaDataType_t type, int groups,
                                                        const void* rows, const void* cols,
                                                        const void* lds) {
  return guarded(__func__, [&] {
    kLayout.init(object, size, newGroups(type, groups, rows, cols, lds), sizeof(Layout));
  });
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* object,
                                        cublasComputeType_t computeType, cudaDataType_t scaleType) {
  return guarded(__func__, [&] { kDesc.create(object, newDesc(computeType, scaleType)); });
}

cublasStatus_t cublasLtMatmulDescInit_internal(cublasLtMatmulDesc_t object, size_t size,
                                               cublasComputeType_t computeType,
                                               cudaDataType_t scaleType) {
  return guarded(__func__,
                 [&] { kDesc.init(object, size, newDesc(computeType, scaleType), kDescBytes); });
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* object) {
  return guarded(__func__, [&] { kPreference.create(object, {}); });
}

cublasStatus_t cublasLtMatmulPreferenceInit_internal(cublasLtMatmulPreference_t object,
                                                     size_t size) {
  return guarded(__func__, [&] { kPreference.init(object, size, {}); });
}

cublasStatus_t cublasLtMatrixTransformDescCreate(cublasLtMatrixTransformDesc_t* object,
                                                 cudaDataType_t scaleType) {
  return guarded(__func__, [&] { kTransform.create(object, {.scaleType = scaleType}); });
}

cublasStatus_t cublasLtMatrixTransformDescInit_internal(cublasLtMatrixTransformDesc_t object,
                                                        size_t size, cudaDataType_t scaleType) {
  return guarded(__func__, [&] { kTransform.init(object, size, {.scaleType = scaleType}); });
}

cublasStatus_t cublasLtEmulationDescCreate(cublasLtEmulationDesc_t* object) {
  return guarded(__func__, [&] { kEmulation.create(object, {}); });
}

cublasStatus_t cublasLtEmulationDescInit_internal(cublasLtEmulationDesc_t object, size_t size) {
  return guarded(__func__, [&] { kEmulation.init(object, size, {}); });
}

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

    foreseen(own, call);
    std::vector<Call> groups;
    groups.reserve(call.d.batchCount);
    for (int index = 0; index < call.d.batchCount; ++index)
      groups.push_back(callOfGroup(call, index));
    run(own, groups, workspace, workspaceBytes, stream);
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
