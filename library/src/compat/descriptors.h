// What the peers' opaque structs hold. Attributes are kept as the program gave them, and judged
// only when they are used: that is where programs have their fallbacks.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>
#include <memory>

#include "api/attributes.h"
#include "api/guard.h"

namespace weftlt::compat {

template <class... Parts>
void supported(bool condition, const Parts&... parts) {
  if (!condition) fail(WEFTLT_STATUS_NOT_SUPPORTED, parts...);
}

/// Passes on the failure of one of the library's own functions.
inline void check(weftLtStatus_t status) {
  if (status != WEFTLT_STATUS_SUCCESS) throw Error(status, weftLtGetLastErrorMessage());
}

/// An older toolkit's opaque structs are smaller. They hold only the first `bytes` of an object,
/// so the newer attributes come last.
struct Header {
  std::uint32_t tag;
  std::uint32_t bytes = 0;
};

struct Layout {
  Header header{0x594C4357};
  std::int32_t type = WEFTLT_R_32F;
  std::int32_t order = WEFTLT_ORDER_COL;
  std::uint64_t rows = 0;
  std::uint64_t cols = 0;
  std::int64_t ld = 0;
  std::int32_t batchCount = 1;
  std::int32_t batchMode = WEFTLT_BATCH_MODE_STRIDED;
  std::int64_t batchStride = 0;
  std::int64_t planeOffset = 0;

  const void* groupRows = nullptr;
  const void* groupCols = nullptr;
  const void* groupLds = nullptr;
  std::int32_t sizeWidth = 0;
  std::int32_t ldWidth = 0;

  std::int64_t offset = 0;  // hipBLASLt's alone
};

/// The scale mode that weftLt's own API lacks: groups of 16, in cuBLASLt's tiles.
inline constexpr std::int32_t kVec16Ue4m3 = 1;

struct Scale {
  const void* data = nullptr;
  std::int32_t mode = WEFTLT_MATMUL_MATRIX_SCALE_SCALAR_32F;
  /// Of the GROUP modes, which hipBLASLt's scales for blocks become.
  std::int16_t type = WEFTLT_R_32F;
  std::int16_t groupSize = 0;
};

struct Desc {
  Header header{0x4D4D4357};
  std::int32_t computeType = WEFTLT_COMPUTE_32F;
  std::int32_t scaleType = WEFTLT_R_32F;
  std::int32_t pointerMode = WEFTLT_POINTER_MODE_HOST;
  std::int32_t transA = WEFTLT_OP_N;
  std::int32_t transB = WEFTLT_OP_N;
  std::int32_t epilogue = WEFTLT_EPILOGUE_DEFAULT;
  std::int32_t biasType = -1;
  std::int32_t auxType = -1;
  std::int32_t smCountTarget = 0;
  std::int8_t fastAccum = 0;
  const void* bias = nullptr;
  std::int64_t biasBatchStride = 0;
  std::int64_t alphaVectorBatchStride = 0;
  void* aux = nullptr;
  std::int64_t auxLd = 0;
  std::int64_t auxBatchStride = 0;
  const void* auxScale = nullptr;
  void* amaxD = nullptr;
  Scale scaleA = {};
  Scale scaleB = {};
  Scale scaleC = {};
  Scale scaleD = {};
  Scale scaleOutD = {};

  // cuBLASLt's alone.
  std::int32_t transC = WEFTLT_OP_N;
  std::int32_t fillMode = 0;
  std::int32_t auxScaleMode = 0;
  void* auxAmax = nullptr;
  const void* emulation = nullptr;

  std::int64_t alphaBatchStride = 0;
  std::int64_t betaBatchStride = 0;

  // hipBLASLt's alone. cuBLASLt's opaque struct has no room for them all.
  std::int32_t narrowBiasBatchStride = 0;
  std::int32_t inputTypeA = -1;
  std::int32_t inputTypeB = -1;
  float activationArg0 = 0;
  float activationArg1 = std::numeric_limits<float>::infinity();
  std::int32_t streamK = 0;
  std::int32_t uniformSummation = -1;
  std::int32_t int4Encoding = 0;
};

/// Only the workspace has an effect: every kernel takes any alignment.
struct Preference {
  Header header{0x46504357};
  std::uint64_t maxWorkspaceBytes = 0;
  std::uint32_t searchMode = 0;
  std::uint32_t reductionSchemeMask = 7;
  std::uint32_t alignmentA = 256;
  std::uint32_t alignmentB = 256;
  std::uint32_t alignmentC = 256;
  std::uint32_t alignmentD = 256;
  float maxWavesCount = 0;
  std::int32_t smCountTarget = 0;
  std::uint64_t implementationMask = std::numeric_limits<std::uint64_t>::max();
  std::int64_t averageK = 0;
  std::int64_t averageM = 0;
  std::int64_t averageN = 0;

  // hipBLASLt's alone.
  std::int64_t mostM = 0;
  std::int64_t mostN = 0;
  std::int64_t mostTotalM = 0;
  std::int64_t mostTotalN = 0;
};

struct TransformDesc {
  Header header{0x52544357};
  std::int32_t scaleType = WEFTLT_R_32F;
  std::int32_t pointerMode = WEFTLT_POINTER_MODE_HOST;
  std::int32_t transA = WEFTLT_OP_N;
  std::int32_t transB = WEFTLT_OP_N;
};

template <class Object>
Object load(const void* opaque, const char* name) {
  require(opaque != nullptr, name, " is NULL");
  Object object;
  Header header{};
  std::memcpy(&header, opaque, sizeof header);
  require(header.tag == object.header.tag && header.bytes <= sizeof object, name,
          " does not come from its Create or Init function in weftLt's headers");
  std::memcpy(static_cast<void*>(&object), opaque, header.bytes);
  return object;
}

/// The functions of one kind of descriptor.
template <class Object>
struct Descriptor {
  const char* name;
  /// An id may have a row for each size that it takes.
  api::Attributes attributes;
  /// hipBLASLt takes a buffer that is larger than its attribute.
  bool takesLargerBuffers = false;

  /// `room` is the size of the program's opaque struct, which must hold `least` bytes.
  void init(void* opaque, std::size_t room, Object object, std::size_t least = 64) const {
    require(opaque != nullptr, name, " is NULL");
    if (room < least)
      fail(WEFTLT_STATUS_ALLOC_FAILED, name, " has ", room, " bytes; it needs ", least);
    object.header.bytes = std::min(room, sizeof object);
    std::memcpy(opaque, &object, object.header.bytes);
  }

  template <class Opaque>
  void create(Opaque** result, const Object& object) const {
    Opaque*& place = api::nonNull(result, name);
    auto opaque = std::make_unique<Opaque>();
    init(opaque.get(), sizeof(Opaque), object);
    place = opaque.release();
  }

  template <class Opaque>
  void destroy(Opaque* opaque) const {
    if (opaque != nullptr) load<Object>(opaque, name);
    delete opaque;
  }

  void set(void* opaque, int id, const void* buffer, std::size_t size) const {
    const api::Attribute& attribute = find(opaque, id, size);
    api::setAttribute({&attribute, 1}, opaque, id, buffer, used(attribute, size));
  }

  void get(const void* opaque, int id, void* buffer, std::size_t size, std::size_t* written) const {
    const api::Attribute& attribute = find(opaque, id, size);
    api::getAttribute({&attribute, 1}, opaque, id, buffer, used(attribute, size), written);
  }

 private:
  const api::Attribute& find(const void* opaque, int id, std::size_t size) const {
    const std::size_t bytes = load<Object>(opaque, name).header.bytes;
    const api::Attribute* found = nullptr;
    for (const api::Attribute& attribute : attributes)
      if (attribute.id == id && (found == nullptr || attribute.size == size)) found = &attribute;
    supported(found != nullptr && found->offset + found->size <= bytes, "attr is ", id,
              ", which weftLt does not know for this descriptor");
    return *found;
  }

  std::size_t used(const api::Attribute& attribute, std::size_t size) const {
    return takesLargerBuffers ? std::min(size, attribute.size) : size;
  }
};

/// The three functions that differ only in their peer and their kind of descriptor.
#define WEFTLT_ACCESSORS(peer, Kind, Attr, descriptor)                                          \
  peer##Status_t peer##Lt##Kind##Destroy(peer##Lt##Kind##_t object) {                           \
    return guarded(__func__, [&] { (descriptor).destroy(object); });                            \
  }                                                                                             \
  peer##Status_t peer##Lt##Kind##SetAttribute(                                                  \
      peer##Lt##Kind##_t object, peer##Lt##Kind##Attr##_t attr, const void* buf, size_t size) { \
    return guarded(__func__, [&] { (descriptor).set(object, attr, buf, size); });               \
  }                                                                                             \
  peer##Status_t peer##Lt##Kind##GetAttribute(peer##Lt##Kind##_t object,                        \
                                              peer##Lt##Kind##Attr##_t attr, void* buf,         \
                                              size_t size, size_t* written) {                   \
    return guarded(__func__, [&] { (descriptor).get(object, attr, buf, size, written); });      \
  }

}  // namespace weftlt::compat
