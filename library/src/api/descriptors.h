// What the API's opaque structs hold. Each begins with a tag, which catches storage that was never
// initialised, and one kind of descriptor passed as another.
#pragma once

#include <weftlt/weftlt.h>

#include <cstdint>
#include <cstring>
#include <limits>

#include "api/guard.h"
#include "layout/tensor.h"

namespace weftlt::api {

struct Layout {
  static constexpr std::uint32_t kTag = 0x594C5457;
  static constexpr const char* kMaker = "weftLtMatrixLayoutCreate or Init";
  std::uint32_t tag = kTag;

  weftLtDataType_t type = WEFTLT_R_32F;
  std::uint64_t rows = 0;
  std::uint64_t cols = 0;
  std::int64_t ld = 0;
  weftLtOrder_t order = WEFTLT_ORDER_COL;
  std::int32_t batchCount = 1;
  std::int64_t batchStride = 0;
  weftLtBatchMode_t batchMode = WEFTLT_BATCH_MODE_STRIDED;
};

struct MatmulDesc {
  static constexpr std::uint32_t kTag = 0x4D4D5457;
  static constexpr const char* kMaker = "weftLtMatmulDescCreate or Init";
  std::uint32_t tag = kTag;

  weftLtComputeType_t computeType = WEFTLT_COMPUTE_32F;
  weftLtDataType_t scaleType = WEFTLT_R_32F;
  weftLtPointerMode_t pointerMode = WEFTLT_POINTER_MODE_HOST;
  weftLtOperation_t transA = WEFTLT_OP_N;
  weftLtOperation_t transB = WEFTLT_OP_N;
  weftLtOperation_t transC = WEFTLT_OP_N;
  weftLtEpilogue_t epilogue = WEFTLT_EPILOGUE_DEFAULT;
  const void* bias = nullptr;
  std::int64_t biasBatchStride = 0;
  std::int32_t biasType = -1;
  float activationArg0 = 0;
  float activationArg1 = std::numeric_limits<float>::infinity();
  weftLtGateLayout_t gateLayout = WEFTLT_GATE_LAYOUT_GATE_UP;
  std::int32_t batchInvariant = 0;
  std::int32_t smCountTarget = 0;
  std::int8_t fastAccum = 0;
  std::int64_t alphaBatchStride = 0;

  void* aux = nullptr;
  std::int64_t auxLd = 0;
  std::int64_t auxBatchStride = 0;
  std::int32_t auxType = -1;

  weftLtExpr_t expression = nullptr;
  const weftLtTensor_t* operands = nullptr;
  std::int32_t operandCount = 0;

  weftLtScales_t scalesA = {};
  weftLtScales_t scalesB = {};
  const void* scaleC = nullptr;
  const void* scaleD = nullptr;
  weftLtMatmulMatrixScale_t scaleModeC = WEFTLT_MATMUL_MATRIX_SCALE_SCALAR_32F;
  weftLtMatmulMatrixScale_t scaleModeD = WEFTLT_MATMUL_MATRIX_SCALE_SCALAR_32F;
  void* amaxD = nullptr;

  weftLtGroupMode_t groupMode = WEFTLT_GROUP_MODE_NONE;
  const void* groupValues = nullptr;
};

struct Preference {
  static constexpr std::uint32_t kTag = 0x46505457;
  static constexpr const char* kMaker = "weftLtMatmulPreferenceCreate or Init";
  std::uint32_t tag = kTag;

  weftLtMatmulSearch_t searchMode = WEFTLT_SEARCH_BEST_FIT;
  std::uint64_t maxWorkspaceBytes = 0;
  std::uint32_t alignmentA = 256;
  std::uint32_t alignmentB = 256;
  std::uint32_t alignmentC = 256;
  std::uint32_t alignmentD = 256;
  std::uint32_t reductionSchemeMask = 7;
  float maxWavesCount = 0;
  std::uint64_t implementationMask = std::numeric_limits<std::uint64_t>::max();
};

struct TransformDesc {
  static constexpr std::uint32_t kTag = 0x52545457;
  static constexpr const char* kMaker = "weftLtMatrixTransformDescCreate or Init";
  std::uint32_t tag = kTag;

  weftLtDataType_t scaleType = WEFTLT_R_32F;
  weftLtPointerMode_t pointerMode = WEFTLT_POINTER_MODE_HOST;
  weftLtOperation_t transA = WEFTLT_OP_N;
  weftLtOperation_t transB = WEFTLT_OP_N;
};

/// Leaves room to add any two offsets to an address.
inline constexpr double kMaxTensorBytes = 0x1p60;

struct TensorDesc {
  static constexpr std::uint32_t kTag = 0x4E545457;
  static constexpr const char* kMaker = "weftLtTensorDescCreate or Init";
  std::uint32_t tag = kTag;

  weftLtDataType_t type = WEFTLT_R_32F;
  Box box;  // the caller's last dimension first
  Dims strides;
};

/// Users may save an algo's bytes, so these two fields stay where they are.
struct Algo {
  static constexpr std::uint32_t kTag = 0x4C415457;
  static constexpr const char* kMaker = "weftLtMatmulAlgoInit or the heuristic";
  std::uint32_t tag = kTag;

  std::int32_t id = 0;
};

template <class Object, class Opaque>
Object read(const Opaque* opaque, const char* name) {
  static_assert(sizeof(Object) <= sizeof(Opaque));
  Object object;
  std::memcpy(static_cast<void*>(&object), &nonNull(opaque, name), sizeof object);
  require(object.tag == Object::kTag, name, " does not come from ", Object::kMaker);
  return object;
}

template <class Opaque, class Object>
Opaque toOpaque(const Object& object) {
  Opaque opaque{};
  std::memcpy(&opaque, &object, sizeof object);
  return opaque;
}

}  // namespace weftlt::api
