// weftLtRepack and weftLtPad, which differ only in the sizes that they allow.
#include "api/handle.h"
#include "api/names.h"
#include "api/operand.h"
#include "plan/devices.h"

using namespace weftlt;
using namespace weftlt::api;

namespace {

void checkTypes(DataType source, DataType target) {
  if (source == target || (isArithmetic(source) && isArithmetic(target))) return;
  fail(WEFTLT_STATUS_NOT_SUPPORTED, "srcLayout's type is ", nameOf(kDataTypes, source),
       " and dstLayout's is ", nameOf(kDataTypes, target),
       "; an 8-bit type can only be copied to the same type");
}

void copy(const Context& context, const Operand& source, const void* src, const Operand& target,
          void* dst, weftLtStream_t stream) {
  checkTypes(source.layout().type, target.layout().type);
  requireSameBatches(source, target);
  Copy copy{source.matrix(), target.matrix(), target.batches()};
  if (copy.target.empty() || copy.batches == 0) return;

  if (copy.source.batchStride == 0 && copy.target.batchStride == 0) {
    copy.batches = 1;  // one matrix that a batch shares
  } else {
    requireDistinctBatches(target);
  }
  if (!copy.source.empty()) attach(copy.source, src, "src");
  attach(copy.target, dst, "dst");
  requireApart(copy.target, "dst", copy.source, "src", copy.batches);

  logging::write(logging::Level::trace, "weftLtRepack", source.rows(), " x ", source.cols(), " ",
                 nameOf(kOrders, source.layout().order), " to ", target.rows(), " x ",
                 target.cols(), " ", nameOf(kOrders, target.layout().order));
  plan::copy(context, copy, stream);
}

}  // namespace

weftLtStatus_t weftLtRepack(weftLtHandle_t handle, weftLtMatrixLayout_t srcLayout, const void* src,
                            weftLtMatrixLayout_t dstLayout, void* dst, weftLtStream_t stream) {
  return guarded(__func__, [&] {
    const Context& context = contextOf(handle);
    const Operand source(srcLayout, "srcLayout");
    const Operand target(dstLayout, "dstLayout");
    require(source.rows() == target.rows() && source.cols() == target.cols(), "dstLayout is ",
            target.rows(), " x ", target.cols(), "; it must be srcLayout's ", source.rows(), " x ",
            source.cols(), ", without any padding");
    copy(context, source, src, target, dst, stream);
  });
}

weftLtStatus_t weftLtPad(weftLtHandle_t handle, weftLtMatrixLayout_t srcLayout, const void* src,
                         weftLtMatrixLayout_t dstLayout, void* dst, weftLtStream_t stream) {
  return guarded(__func__, [&] {
    const Context& context = contextOf(handle);
    const Operand source(srcLayout, "srcLayout");
    const Operand target(dstLayout, "dstLayout");
    require(source.rows() <= target.rows() && source.cols() <= target.cols(), "dstLayout is ",
            target.rows(), " x ", target.cols(), "; it must be at least srcLayout's ",
            source.rows(), " x ", source.cols());
    copy(context, source, src, target, dst, stream);
  });
}
