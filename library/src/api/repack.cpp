// The calls that copy a matrix into another order, size or type.
#include "api/handle.h"
#include "api/names.h"
#include "api/operand.h"
#include "api/scales.h"
#include "format/table.h"
#include "plan/devices.h"

using namespace weftlt;
using namespace weftlt::api;

namespace {

class CopyCall {
 public:
  CopyCall(weftLtMatrixLayout_t srcLayout, weftLtMatrixLayout_t dstLayout)
      : source_(srcLayout, "srcLayout"), target_(dstLayout, "dstLayout") {
    requireStrided(source_);
    requireStrided(target_);
    requireSameBatches(source_, target_);
  }

  DataType from() const { return source_.layout().type; }
  DataType to() const { return target_.layout().type; }

  void requireSameSize() const {
    require(source_.rows() == target_.rows() && source_.cols() == target_.cols(), "dstLayout is ",
            target_.rows(), " x ", target_.cols(), "; it must be srcLayout's ", source_.rows(),
            " x ", source_.cols(), ", without any padding");
  }

  void requireRoom() const {
    require(source_.rows() <= target_.rows() && source_.cols() <= target_.cols(), "dstLayout is ",
            target_.rows(), " x ", target_.cols(), "; it must be at least srcLayout's ",
            source_.rows(), " x ", source_.cols());
  }

  void requireTypes(bool suit, const char* rule) const {
    if (suit) return;
    fail(WEFTLT_STATUS_NOT_SUPPORTED, "srcLayout's type is ", nameOf(kDataTypes, from()),
         " and dstLayout's is ", nameOf(kDataTypes, to()), "; ", rule);
  }

  void requireQuantisable() const {
    requireTypes(!isBlockType(to()), "weftLt holds blocks as they come, and makes none");
    requireTypes(isSingle(from()) && isQuantised(to()),
                 "quantising goes from f32, f16 or bf16 to an 8-bit or 4-bit type");
  }

  void copy(const Context& context, const void* src, void* dst, weftLtStream_t stream) const {
    if (isBlockType(from()) && from() == to()) requireSameSize();
    if (isLossless(from()) || isLossless(to())) {
      requireSameSize();
      requireTypes(isSingle(expandedType(from())) && isSingle(expandedType(to())),
                   "bf16_lossless converts to and from f32, f16 and bf16");
    }
    requireTypes(
        from() == to() || (isArithmetic(expandedType(from())) && isArithmetic(expandedType(to()))),
        "an integer, 8-bit, 4-bit or block type can only be copied to the same type (see "
        "weftLtQuantize and weftLtDequantize)");
    if (!empty()) plan::copy(context, bind(src, dst), stream);
  }

  void recode(const Context& context, const void* src, void* dst, const weftLtScales_t* given,
              ScaleRule rule, weftLtStream_t stream) const {
    requireSameSize();
    const Operand& coded = isQuantised(to()) ? target_ : source_;
    ScaleOperand scales(given != nullptr ? *given : weftLtScales_t{}, coded.matrix(),
                        coded.batches(), "the scales");
    if (empty()) return;
    const bool measures = rule.measures && scales.view().present;
    require(!isBlockType(from()) || !scales.applyAlongK(),
            "blocks have their own scales, and take others only for whole lines");
    require(!measures || to() != WEFTLT_R_4U || given->zeroPoints != nullptr,
            "dstLayout's type is WEFTLT_R_4U, which needs zero points, but their pointer is NULL");
    if (measures && to() == WEFTLT_R_8U)
      fail(WEFTLT_STATUS_NOT_SUPPORTED,
           "dstLayout's type is WEFTLT_R_8U, which has no zero points to hold negative values; use "
           "WEFTLT_R_8I, or WEFTLT_SCALES_GIVEN");
    const Copy copy = bind(src, dst);
    require(copy.batches == coded.batches() || scales.view().batchStride == 0,
            "the batch shares one matrix, which cannot have a scale for each of its ",
            coded.batches());
    scales.attach();
    scales.requireApartFrom(tensorOf(copy.target, copy.batches, "dst"));
    if (measures) scales.requireApartFrom(tensorOf(copy.source, copy.batches, "src"));
    if (isBlockType(from()))
      return plan::run(context, BlockCopy{copy.source, copy.target, scales.view(), copy.batches},
                       stream);
    rule.measures = measures;
    plan::run(context,
              Recode{copy.source, copy.target, scales.view(), copy.batches, rule, scales.count()},
              stream);
  }

 private:
  bool empty() const { return target_.matrix().empty() || target_.batches() == 0; }

  Copy bind(const void* src, void* dst) const {
    Copy copy{source_.matrix(), target_.matrix(), target_.batches()};
    if (copy.source.batchStride == 0 && copy.target.batchStride == 0) {
      copy.batches = 1;  // one matrix that a batch shares
    } else {
      requireDistinctBatches(target_);
    }
    if (!copy.source.empty()) attach(copy.source, src, "src");
    attach(copy.target, dst, "dst");
    requireApart(copy.target, "dst", copy.source, "src", copy.batches);

    logging::write(logging::Level::trace, "weftLtRepack", source_.rows(), " x ", source_.cols(),
                   " ", nameOf(kOrders, source_.layout().order), " to ", target_.rows(), " x ",
                   target_.cols(), " ", nameOf(kOrders, target_.layout().order));
    return copy;
  }

  Operand source_;
  Operand target_;
};

}  // namespace

const weftLtFormat_t* weftLtGetFormat(int index) {
  return index >= 0 && index < std::ssize(kFormats) ? &kFormats[index] : nullptr;
}

weftLtStatus_t weftLtRepack(weftLtHandle_t handle, weftLtMatrixLayout_t srcLayout, const void* src,
                            weftLtMatrixLayout_t dstLayout, void* dst, weftLtStream_t stream) {
  return guarded(__func__, [&] {
    const Context& context = contextOf(handle);
    const CopyCall call(srcLayout, dstLayout);
    call.requireSameSize();
    call.copy(context, src, dst, stream);
  });
}

weftLtStatus_t weftLtPad(weftLtHandle_t handle, weftLtMatrixLayout_t srcLayout, const void* src,
                         weftLtMatrixLayout_t dstLayout, void* dst, weftLtStream_t stream) {
  return guarded(__func__, [&] {
    const Context& context = contextOf(handle);
    const CopyCall call(srcLayout, dstLayout);
    call.requireRoom();
    call.copy(context, src, dst, stream);
  });
}

weftLtStatus_t weftLtScalesGetSize(weftLtMatrixLayout_t layout, const weftLtScales_t* scales,
                                   size_t* scaleBytes, size_t* zeroPointBytes) {
  return guarded(__func__, [&] {
    const Operand operand(layout, "layout");
    weftLtScales_t format = nonNull(scales, "scales");
    format.scales = &format;  // any address, so that a SCALAR counts
    format.zeroPoints = nullptr;
    const ScaleOperand sized(format, operand.matrix(), operand.batches(), "the scales");
    if (scaleBytes != nullptr) *scaleBytes = sized.count() * elementBytes(sized.view().type);
    if (zeroPointBytes != nullptr)
      *zeroPointBytes = operand.layout().type == WEFTLT_R_4U ? sized.count() : 0;
  });
}

weftLtStatus_t weftLtQuantize(weftLtHandle_t handle, weftLtMatrixLayout_t srcLayout,
                              const void* src, weftLtMatrixLayout_t dstLayout, void* dst,
                              const weftLtScales_t* scales, weftLtScaleSource_t source,
                              weftLtStream_t stream) {
  return guarded(__func__, [&] {
    constexpr std::array kSources{WEFTLT_NAMED(WEFTLT_SCALES_COMPUTE),
                                  WEFTLT_NAMED(WEFTLT_SCALES_GIVEN)};
    const Context& context = contextOf(handle);
    const CopyCall call(srcLayout, dstLayout);
    requireOneOf(kSources, source, "source");
    call.requireQuantisable();
    call.recode(context, src, dst, scales, {.measures = source == WEFTLT_SCALES_COMPUTE}, stream);
  });
}

weftLtStatus_t weftLtQuantizeBySearch(weftLtHandle_t handle, weftLtMatrixLayout_t srcLayout,
                                      const void* src, weftLtMatrixLayout_t dstLayout, void* dst,
                                      const weftLtScales_t* scales, const float* importance,
                                      weftLtStream_t stream) {
  return guarded(__func__, [&] {
    const Context& context = contextOf(handle);
    const CopyCall call(srcLayout, dstLayout);
    call.requireQuantisable();
    if (importance != nullptr) checkedAddress(importance, WEFTLT_R_32F, "importance");
    call.recode(context, src, dst, scales, {true, true, importance}, stream);
  });
}

weftLtStatus_t weftLtDequantize(weftLtHandle_t handle, weftLtMatrixLayout_t srcLayout,
                                const void* src, const weftLtScales_t* scales,
                                weftLtMatrixLayout_t dstLayout, void* dst, weftLtStream_t stream) {
  return guarded(__func__, [&] {
    const Context& context = contextOf(handle);
    const CopyCall call(srcLayout, dstLayout);
    call.requireTypes((isQuantised(call.from()) || isBlockType(call.from())) && isSingle(call.to()),
                      "dequantising goes from an 8-bit, 4-bit or block type to f32, f16 or bf16");
    call.recode(context, src, dst, scales, {}, stream);
  });
}
