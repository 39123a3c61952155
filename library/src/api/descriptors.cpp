// Create, Init, Destroy, SetAttribute and GetAttribute of layouts, matmul descriptors and
// preferences.
#include "api/descriptors.h"

#include <algorithm>
#include <array>

#include "api/attributes.h"
#include "api/operand.h"

using namespace weftlt;
using namespace weftlt::api;

namespace {

constexpr std::array kBatchModes{WEFTLT_NAMED(WEFTLT_BATCH_MODE_STRIDED)};
constexpr std::array kSearchModes{WEFTLT_NAMED(WEFTLT_SEARCH_BEST_FIT)};
constexpr std::array kNoTranspose{WEFTLT_NAMED(WEFTLT_OP_N)};
constexpr std::array kSwitch{Named{0, "off"}, Named{1, "on"}};
constexpr auto kBiasTypes = [] {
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
    WEFTLT_ATTRIBUTE(WEFTLT_MATMUL_DESC_BIAS_DATA_TYPE, MatmulDesc, biasType, kBiasTypes),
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
  return guarded(__func__, [&] { nonNull(bytes, "bytes") = Operand(layout, "layout").bytes(); });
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
