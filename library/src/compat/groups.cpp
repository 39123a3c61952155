#include "compat/groups.h"

namespace weftlt::compat {
namespace {

template <class T>
T entry(const void* array, int index, const char* name) {
  require(array != nullptr, "the array of the groups' ", name, " is NULL");
  require(reinterpret_cast<std::uintptr_t>(array) % alignof(T) == 0, "the array of the groups' ",
          name, " is at ", array, "; it needs an alignment of ", alignof(T), " bytes");
  return static_cast<const T*>(array)[index];
}

Layout layoutOfGroup(const Layout& groups, int index) {
  const auto number = [&](const void* array, std::int32_t width, const char* name) {
    require(width == 0 || width == 1, "an integer width is ", width,
            "; it must be INTEGER_WIDTH_32 or INTEGER_WIDTH_64");
    const std::int64_t value = width == 1 ? entry<std::int64_t>(array, index, name)
                                          : entry<std::int32_t>(array, index, name);
    require(value >= 0, "group ", index, " has ", value, " in its ", name, ", which is negative");
    return value;
  };
  Layout layout = groups;
  layout.batchCount = 1;
  layout.batchMode = WEFTLT_BATCH_MODE_STRIDED;
  if (groups.groupRows != nullptr) layout.rows = number(groups.groupRows, groups.sizeWidth, "rows");
  if (groups.groupCols != nullptr)
    layout.cols = number(groups.groupCols, groups.sizeWidth, "columns");
  if (groups.groupLds != nullptr) {
    layout.ld = number(groups.groupLds, groups.ldWidth, "lds");
  } else if (layout.ld == 0) {
    layout.ld =
        static_cast<std::int64_t>(layout.order == WEFTLT_ORDER_ROW ? layout.cols : layout.rows);
  }
  return layout;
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
    choose(scale->data, scale->mode != WEFTLT_MATMUL_MATRIX_SCALE_SCALAR_32F, "scales");
  return call;
}

}  // namespace

void checkGroups(const Call& call) {
  const Desc& desc = call.desc;
  if (!isGrouped(call))
    return supported(desc.alphaBatchStride == 0 && desc.betaBatchStride == 0,
                     "alpha or beta has a batch stride, which only a grouped matmul takes");
  supported(!hasAux(desc) && desc.amaxD == nullptr &&
                desc.scaleOutD.mode == WEFTLT_MATMUL_MATRIX_SCALE_SCALAR_32F &&
                desc.pointerMode <= WEFTLT_POINTER_MODE_DEVICE,
            "a grouped matmul takes no AUX, amax, D_OUT_SCALE or vector alpha");
  for (const std::int64_t stride :
       {desc.alphaBatchStride, desc.betaBatchStride, desc.biasBatchStride})
    supported(stride == 0 || stride == 1, "a batch stride of alpha, beta or the bias is ", stride,
              "; in a grouped matmul it must be 0, or 1 for an array of pointers");
}

Call foreseen(weftLtHandle_t handle, const Call& call) {
  if (!isGrouped(call)) return call;
  requireCpu(handle, "grouped layouts");
  for (const Layout& layout : {call.a, call.b, call.c, call.d})
    require(layout.batchMode == kGrouped && layout.batchCount >= 0 &&
                layout.batchCount == call.d.batchCount,
            "Ddesc has ", call.d.batchCount, " groups; every layout must have them too");
  return typicalCall(call);
}

std::vector<Call> groupsOf(weftLtHandle_t handle, const Call& call) {
  foreseen(handle, call);
  std::vector<Call> groups;
  groups.reserve(call.d.batchCount);
  for (int index = 0; index < call.d.batchCount; ++index)
    groups.push_back(callOfGroup(call, index));
  return groups;
}

}  // namespace weftlt::compat
