// Create, Init, Destroy, SetAttribute and GetAttribute of every kind of descriptor.
#include "api/descriptors.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "api/attributes.h"
#include "api/operand.h"

using namespace weftlt;
using namespace weftlt::api;

namespace {

constexpr std::array kBatchModes{WEFTLT_NAMED(WEFTLT_BATCH_MODE_STRIDED),
                                 WEFTLT_NAMED(WEFTLT_BATCH_MODE_POINTER_ARRAY)};
constexpr std::array kSearchModes{WEFTLT_NAMED(WEFTLT_SEARCH_BEST_FIT)};
constexpr std::array kNoTranspose{WEFTLT_NAMED(WEFTLT_OP_N)};
constexpr Names kScalarOnly = Names(kScaleModes).first(1);
constexpr std::array kSwitch{Named{0, "off"}, Named{1, "on"}};
constexpr auto kTypesOrDs = [] {
  std::array<Named, kDataTypes.size() + 1> types{Named{-1, "D's type"}};
  std::ranges::copy(kDataTypes, types.begin() + 1);
  return types;
}();

constexpr std::array kLayoutAttributes{
    WEFTLT_ATTRIBUTE(WEFTLT_MATRIX_LAYOUT_TYPE, Layout, type, kDataTypes),
    WEFTLT_ATTRIBUTE(WEFTLT_MATRIX_LAYOUT_ORDER, Layout, order, kOrders),
    WEFTLT_ATTRIBUTE(WEFTLT_MATRIX_LAYOUT_ROWS, Layout, rows),
    WEFTLT_ATTRIBUTE(WEFTLT_MATRIX_LAYOUT_COLS, Layout, cols),
    WEFTLT_ATTRIBUTE(WEFTLT_MATRIX_LAYOUT_LD, Layout, ld),
    WEFTLT_ATTRIBUTE(WEFTLT_MATRIX_LAYOUT_BATCH_COUNT, Layout, batchCount),
    WEFTLT_ATTRIBUTE(WEFTLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, Layout, batchStride),
    WEFTLT_ATTRIBUTE(WEFTLT_MATRIX_LAYOUT_BATCH_MODE, Layout, batchMode, kBatchModes)};

constexpr std::array kMatmulAttributes{
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_DESC_COMPUTE_TYPE, MatmulDesc, computeType, kComputeTypes),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_DESC_SCALE_TYPE, MatmulDesc, scaleType, kDataTypes),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_DESC_POINTER_MODE, MatmulDesc, pointerMode, kPointerModes),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_DESC_TRANSA, MatmulDesc, transA, kOperations),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_DESC_TRANSB, MatmulDesc, transB, kOperations),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_DESC_TRANSC, MatmulDesc, transC, kNoTranspose),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_DESC_EPILOGUE, MatmulDesc, epilogue, kEpilogues),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_DESC_BIAS_POINTER, MatmulDesc, bias),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_DESC_BIAS_BATCH_STRIDE, MatmulDesc, biasBatchStride),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_DESC_BIAS_DATA_TYPE, MatmulDesc, biasType, kTypesOrDs),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, MatmulDesc, aux),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_DESC_EPILOGUE_AUX_LD, MatmulDesc, auxLd),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE, MatmulDesc, auxBatchStride),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE, MatmulDesc, auxType, kTypesOrDs),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_DESC_ALPHA_VECTOR_BATCH_STRIDE, MatmulDesc, alphaBatchStride),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_DESC_EPILOGUE_EXPR, MatmulDesc, expression),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_DESC_EPILOGUE_OPERANDS, MatmulDesc, operands),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_DESC_EPILOGUE_OPERAND_COUNT, MatmulDesc, operandCount),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_DESC_A_SCALES, MatmulDesc, scalesA),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_DESC_B_SCALES, MatmulDesc, scalesB),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_DESC_A_SCALE_POINTER, MatmulDesc, scalesA.scales),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_DESC_B_SCALE_POINTER, MatmulDesc, scalesB.scales),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_DESC_C_SCALE_POINTER, MatmulDesc, scaleC),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_DESC_D_SCALE_POINTER, MatmulDesc, scaleD),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_DESC_A_SCALE_MODE, MatmulDesc, scalesA.mode, kScaleModes),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_DESC_B_SCALE_MODE, MatmulDesc, scalesB.mode, kScaleModes),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_DESC_C_SCALE_MODE, MatmulDesc, scaleModeC, kScalarOnly),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_DESC_D_SCALE_MODE, MatmulDesc, scaleModeD, kScalarOnly),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_DESC_AMAX_D_POINTER, MatmulDesc, amaxD),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_DESC_GROUP_MODE, MatmulDesc, groupMode, kGroupModes),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_DESC_GROUP_POINTER, MatmulDesc, groupValues),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_DESC_SM_COUNT_TARGET, MatmulDesc, smCountTarget),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_DESC_FAST_ACCUM, MatmulDesc, fastAccum),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_DESC_EPILOGUE_ACT_ARG0_EXT, MatmulDesc, activationArg0),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_DESC_EPILOGUE_ACT_ARG1_EXT, MatmulDesc, activationArg1),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_DESC_GATE_LAYOUT, MatmulDesc, gateLayout, kGateLayouts),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_DESC_BATCH_INVARIANT, MatmulDesc, batchInvariant, kSwitch)};

constexpr std::array kPreferenceAttributes{
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_PREF_SEARCH_MODE, Preference, searchMode, kSearchModes),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, Preference, maxWorkspaceBytes),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, Preference, reductionSchemeMask),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, Preference, alignmentA),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, Preference, alignmentB),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, Preference, alignmentC),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, Preference, alignmentD),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_PREF_MAX_WAVES_COUNT, Preference, maxWavesCount),
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_PREF_IMPL_MASK, Preference, implementationMask)};

constexpr std::array kTransformAttributes{
    WEFTLT_ATTRIBUTE(WEFTLT_MATRIX_TRANSFORM_DESC_SCALE_TYPE, TransformDesc, scaleType, kDataTypes),
    WEFTLT_ATTRIBUTE(WEFTLT_MATRIX_TRANSFORM_DESC_POINTER_MODE, TransformDesc, pointerMode,
                     Names(kPointerModes).first(2)),
    WEFTLT_ATTRIBUTE(WEFTLT_MATRIX_TRANSFORM_DESC_TRANSA, TransformDesc, transA, kOperations),
    WEFTLT_ATTRIBUTE(WEFTLT_MATRIX_TRANSFORM_DESC_TRANSB, TransformDesc, transB, kOperations)};

/// The five functions of one kind of descriptor.
template <class Object, class Opaque>
struct Descriptor {
  const char* name;
  Attributes attributes;

  void create(Opaque** result, const Object& object) const {
    Opaque*& place = nonNull(result, name);
    place = new Opaque(toOpaque<Opaque>(object));
  }

  void init(Opaque* opaque, const Object& object) const {
    nonNull(opaque, name) = toOpaque<Opaque>(object);
  }

  void destroy(Opaque* opaque) const {
    if (opaque != nullptr) read<Object>(opaque, name);
    delete opaque;
  }

  void set(Opaque* opaque, int attr, const void* buffer, size_t size) const {
    read<Object>(opaque, name);
    setAttribute(attributes, opaque, attr, buffer, size);
  }

  void get(const Opaque* opaque, int attr, void* buffer, size_t size, size_t* written) const {
    read<Object>(opaque, name);
    getAttribute(attributes, opaque, attr, buffer, size, written);
  }
};

constexpr Descriptor<Layout, weftLtMatrixLayoutOpaque_t> kLayout{"layout", kLayoutAttributes};
constexpr Descriptor<MatmulDesc, weftLtMatmulDescOpaque_t> kMatmul{"desc", kMatmulAttributes};
constexpr Descriptor<Preference, weftLtMatmulPreferenceOpaque_t> kPreference{"pref",
                                                                             kPreferenceAttributes};

constexpr Descriptor<TransformDesc, weftLtMatrixTransformDescOpaque_t> kTransform{
    "desc", kTransformAttributes};
constexpr Descriptor<TensorDesc, weftLtTensorDescOpaque_t> kTensor{"desc", {}};

TransformDesc newTransform(weftLtDataType_t scaleType) {
  requireOneOf(kDataTypes, scaleType, "scaleType");
  return {.scaleType = scaleType};
}

TensorDesc newTensor(weftLtDataType_t type, int rank, const int64_t* extents,
                     const int64_t* strides, weftLtOrder_t order) {
  requireOneOf(kWholeByteTypes, type, "type");
  require(rank >= 0 && rank <= WEFTLT_MAX_RANK, "rank is ", rank, "; it must be from 0 to ",
          WEFTLT_MAX_RANK);
  require(rank == 0 || extents != nullptr, "extents is NULL");
  if (strides == nullptr) requireOneOf(Names(kOrders).first(2), order, "order");

  TensorDesc tensor{.type = type, .box = {rank, {}}, .strides = {}};
  double volume = 1;  // with an extent of 0 as 1, so that no partial product overflows
  double span = 1;
  Index packedStride = 1;
  for (int step = 0; step < rank; ++step) {
    const int place = order == WEFTLT_ORDER_COL ? step : rank - 1 - step;
    require(extents[place] >= 0, "extents[", place, "] is ", extents[place],
            "; it must not be negative");
    const Index stride = extents[place] <= 1  ? 0
                         : strides != nullptr ? strides[place]
                                              : packedStride;
    volume *= static_cast<double>(greater(extents[place], 1));
    span += std::abs(static_cast<double>(stride)) * static_cast<double>(extents[place]);
    require(std::max(volume, span) * static_cast<double>(elementBytes(type)) <= kMaxTensorBytes,
            "the tensor is too large: the limit is 2^60 bytes");
    tensor.box.extents[rank - 1 - place] = extents[place];
    tensor.strides[rank - 1 - place] = stride;
    packedStride *= extents[place];
  }
  return tensor;
}

Layout newLayout(weftLtDataType_t type, uint64_t rows, uint64_t cols, int64_t ld) {
  requireOneOf(kDataTypes, type, "type");
  return {.type = type, .rows = rows, .cols = cols, .ld = ld};
}

MatmulDesc newMatmul(weftLtComputeType_t computeType, weftLtDataType_t scaleType) {
  requireOneOf(kComputeTypes, computeType, "computeType");
  requireOneOf(kDataTypes, scaleType, "scaleType");
  return {.computeType = computeType, .scaleType = scaleType};
}

}  // namespace

weftLtStatus_t weftLtMatrixLayoutCreate(weftLtMatrixLayout_t* layout, weftLtDataType_t type,
                                        uint64_t rows, uint64_t cols, int64_t ld) {
  return guarded(__func__, [&] { kLayout.create(layout, newLayout(type, rows, cols, ld)); });
}

weftLtStatus_t weftLtMatrixLayoutInit(weftLtMatrixLayout_t layout, weftLtDataType_t type,
                                      uint64_t rows, uint64_t cols, int64_t ld) {
  return guarded(__func__, [&] { kLayout.init(layout, newLayout(type, rows, cols, ld)); });
}

weftLtStatus_t weftLtMatrixLayoutDestroy(weftLtMatrixLayout_t layout) {
  return guarded(__func__, [&] { kLayout.destroy(layout); });
}

weftLtStatus_t weftLtMatrixLayoutSetAttribute(weftLtMatrixLayout_t layout,
                                              weftLtMatrixLayoutAttribute_t attr, const void* buf,
                                              size_t sizeInBytes) {
  return guarded(__func__, [&] { kLayout.set(layout, attr, buf, sizeInBytes); });
}

weftLtStatus_t weftLtMatrixLayoutGetAttribute(weftLtMatrixLayout_t layout,
                                              weftLtMatrixLayoutAttribute_t attr, void* buf,
                                              size_t sizeInBytes, size_t* sizeWritten) {
  return guarded(__func__, [&] { kLayout.get(layout, attr, buf, sizeInBytes, sizeWritten); });
}

weftLtStatus_t weftLtMatrixLayoutGetSize(weftLtMatrixLayout_t layout, size_t* bytes) {
  return guarded(__func__, [&] {
    nonNull(bytes, "bytes") = Operand(layout, "layout", Operand::ZeroLd::repeats).bytes();
  });
}

weftLtStatus_t weftLtMatmulDescCreate(weftLtMatmulDesc_t* desc, weftLtComputeType_t computeType,
                                      weftLtDataType_t scaleType) {
  return guarded(__func__, [&] { kMatmul.create(desc, newMatmul(computeType, scaleType)); });
}

weftLtStatus_t weftLtMatmulDescInit(weftLtMatmulDesc_t desc, weftLtComputeType_t computeType,
                                    weftLtDataType_t scaleType) {
  return guarded(__func__, [&] { kMatmul.init(desc, newMatmul(computeType, scaleType)); });
}

weftLtStatus_t weftLtMatmulDescDestroy(weftLtMatmulDesc_t desc) {
  return guarded(__func__, [&] { kMatmul.destroy(desc); });
}

weftLtStatus_t weftLtMatmulDescSetAttribute(weftLtMatmulDesc_t desc,
                                            weftLtMatmulDescAttributes_t attr, const void* buf,
                                            size_t sizeInBytes) {
  return guarded(__func__, [&] { kMatmul.set(desc, attr, buf, sizeInBytes); });
}

weftLtStatus_t weftLtMatmulDescGetAttribute(weftLtMatmulDesc_t desc,
                                            weftLtMatmulDescAttributes_t attr, void* buf,
                                            size_t sizeInBytes, size_t* sizeWritten) {
  return guarded(__func__, [&] { kMatmul.get(desc, attr, buf, sizeInBytes, sizeWritten); });
}

weftLtStatus_t weftLtMatmulPreferenceCreate(weftLtMatmulPreference_t* pref) {
  return guarded(__func__, [&] { kPreference.create(pref, {}); });
}

weftLtStatus_t weftLtMatmulPreferenceInit(weftLtMatmulPreference_t pref) {
  return guarded(__func__, [&] { kPreference.init(pref, {}); });
}

weftLtStatus_t weftLtMatmulPreferenceDestroy(weftLtMatmulPreference_t pref) {
  return guarded(__func__, [&] { kPreference.destroy(pref); });
}

weftLtStatus_t weftLtMatmulPreferenceSetAttribute(weftLtMatmulPreference_t pref,
                                                  weftLtMatmulPreferenceAttributes_t attr,
                                                  const void* buf, size_t sizeInBytes) {
  return guarded(__func__, [&] { kPreference.set(pref, attr, buf, sizeInBytes); });
}

weftLtStatus_t weftLtMatmulPreferenceGetAttribute(weftLtMatmulPreference_t pref,
                                                  weftLtMatmulPreferenceAttributes_t attr,
                                                  void* buf, size_t sizeInBytes,
                                                  size_t* sizeWritten) {
  return guarded(__func__, [&] { kPreference.get(pref, attr, buf, sizeInBytes, sizeWritten); });
}

weftLtStatus_t weftLtMatrixTransformDescCreate(weftLtMatrixTransformDesc_t* desc,
                                               weftLtDataType_t scaleType) {
  return guarded(__func__, [&] { kTransform.create(desc, newTransform(scaleType)); });
}

weftLtStatus_t weftLtMatrixTransformDescInit(weftLtMatrixTransformDesc_t desc,
                                             weftLtDataType_t scaleType) {
  return guarded(__func__, [&] { kTransform.init(desc, newTransform(scaleType)); });
}

weftLtStatus_t weftLtMatrixTransformDescDestroy(weftLtMatrixTransformDesc_t desc) {
  return guarded(__func__, [&] { kTransform.destroy(desc); });
}

weftLtStatus_t weftLtMatrixTransformDescSetAttribute(weftLtMatrixTransformDesc_t desc,
                                                     weftLtMatrixTransformDescAttributes_t attr,
                                                     const void* buf, size_t sizeInBytes) {
  return guarded(__func__, [&] { kTransform.set(desc, attr, buf, sizeInBytes); });
}

weftLtStatus_t weftLtMatrixTransformDescGetAttribute(weftLtMatrixTransformDesc_t desc,
                                                     weftLtMatrixTransformDescAttributes_t attr,
                                                     void* buf, size_t sizeInBytes,
                                                     size_t* sizeWritten) {
  return guarded(__func__, [&] { kTransform.get(desc, attr, buf, sizeInBytes, sizeWritten); });
}

weftLtStatus_t weftLtTensorDescCreate(weftLtTensorDesc_t* desc, weftLtDataType_t type, int rank,
                                      const int64_t extents[], const int64_t strides[],
                                      weftLtOrder_t order) {
  return guarded(__func__,
                 [&] { kTensor.create(desc, newTensor(type, rank, extents, strides, order)); });
}

weftLtStatus_t weftLtTensorDescInit(weftLtTensorDesc_t desc, weftLtDataType_t type, int rank,
                                    const int64_t extents[], const int64_t strides[],
                                    weftLtOrder_t order) {
  return guarded(__func__,
                 [&] { kTensor.init(desc, newTensor(type, rank, extents, strides, order)); });
}

weftLtStatus_t weftLtTensorDescDestroy(weftLtTensorDesc_t desc) {
  return guarded(__func__, [&] { kTensor.destroy(desc); });
}
