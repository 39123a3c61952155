// A permutation is an elementwise call whose input has its strides in the output's order.
#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "api/expression.h"
#include "api/handle.h"
#include "api/operand.h"
#include "plan/devices.h"

using namespace weftlt;
using namespace weftlt::api;

namespace {

/// Reads A into slot 0, with its dimensions in B's order, and B into the output's slot.
void matchModes(weftLtTensorDesc_t descA, const int32_t* modeA, weftLtTensorDesc_t descB,
                const int32_t* modeB, Tensor (&tensors)[kSlotCount]) {
  const Tensor a = tensors[0] = readTensor(descA, "A");
  const Tensor& b = tensors[kOutputSlot] = readTensor(descB, "B");
  const int rank = b.box.rank;
  require(a.box.rank == rank, "A has rank ", a.box.rank, " and B has rank ", rank,
          "; they must be equal");
  require(rank == 0 || (modeA != nullptr && modeB != nullptr), "modeA or modeB is NULL");

  for (int place = 0; place < rank; ++place) {
    const int32_t mode = modeB[place];
    require(std::count(modeB, modeB + rank, mode) == 1, "modeB has the label ", mode, " twice");
    const auto placeInA = static_cast<int>(std::find(modeA, modeA + rank, mode) - modeA);
    require(placeInA < rank, "modeB has the label ", mode, ", which modeA lacks");
    const int from = rank - 1 - placeInA;
    const int to = rank - 1 - place;
    require(a.box.extents[from] == b.box.extents[to], "the label ", mode, " has the extent ",
            a.box.extents[from], " in A and ", b.box.extents[to], " in B");
    tensors[0].box.extents[to] = a.box.extents[from];
    tensors[0].view.strides[to] = a.view.strides[from];
  }
}

/// Adds a dimension for the words of an element.
void splitIntoWords(Tensor& tensor, DataType word, Index words) {
  double span = 1;
  for (int dim = 0; dim < tensor.box.rank; ++dim) {
    span += static_cast<double>(std::abs(tensor.view.strides[dim])) *
            static_cast<double>(tensor.box.extents[dim]);
  }
  const auto bytes = static_cast<double>(words * elementBytes(word));
  require(std::max(span, static_cast<double>(tensor.box.volume())) * bytes <= kMaxTensorBytes,
          tensor.label, " is too large: the limit is 2^60 bytes");
  for (int dim = 0; dim < tensor.box.rank; ++dim) tensor.view.strides[dim] *= words;
  tensor.view.type = word;
  tensor.view.strides[tensor.box.rank] = 1;
  tensor.box.extents[tensor.box.rank++] = words;
}

DataType widestWord(std::uintptr_t multiple) {
  return multiple % 8 == 0   ? WEFTLT_R_64F
         : multiple % 4 == 0 ? WEFTLT_R_32F
         : multiple % 2 == 0 ? WEFTLT_R_16F
                             : WEFTLT_R_8U;
}

}  // namespace

weftLtStatus_t weftLtPermute(weftLtHandle_t handle, const void* alpha, weftLtDataType_t scaleType,
                             const void* A, weftLtTensorDesc_t descA, const int32_t modeA[],
                             weftLtElementwiseOp_t opA, void* B, weftLtTensorDesc_t descB,
                             const int32_t modeB[], weftLtElementwiseOp_t opB,
                             weftLtStream_t stream) {
  return guarded(__func__, [&] {
    const Context& context = contextOf(handle);
    Tensor tensors[kSlotCount];
    matchModes(descA, modeA, descB, modeB, tensors);
    attach(tensors[0], A);
    attach(tensors[kOutputSlot], B);
    const double scale = readScalar(alpha, scaleType, "alpha");

    Expression expression;
    auto value = expression.load(0);
    if (opA != WEFTLT_ELEMENTWISE_IDENTITY) value = expression.operate(opA, {value});
    if (scale != 1)
      value = expression.operate(WEFTLT_ELEMENTWISE_MUL, {expression.constant(scale), value});
    if (opB != WEFTLT_ELEMENTWISE_IDENTITY) value = expression.operate(opB, {value});
    const bool copiesBits = value == 0 && tensors[0].view.type == tensors[kOutputSlot].view.type;
    plan::run(context, planElementwise(expression.compile(), tensors, copiesBits), stream);
  });
}

weftLtStatus_t weftLtPermuteBytes(weftLtHandle_t handle, size_t elementBytes, const void* A,
                                  weftLtTensorDesc_t descA, const int32_t modeA[], void* B,
                                  weftLtTensorDesc_t descB, const int32_t modeB[],
                                  weftLtStream_t stream) {
  return guarded(__func__, [&] {
    const Context& context = contextOf(handle);
    require(elementBytes >= 1 && elementBytes <= size_t{1} << 40, "elementBytes is ", elementBytes,
            "; it must be from 1 to 2^40");
    Tensor tensors[kSlotCount];
    matchModes(descA, modeA, descB, modeB, tensors);
    const DataType word = widestWord(elementBytes | reinterpret_cast<std::uintptr_t>(A) |
                                     reinterpret_cast<std::uintptr_t>(B));
    for (Tensor* tensor : {&tensors[0], &tensors[kOutputSlot]}) {
      splitIntoWords(*tensor, word, static_cast<Index>(elementBytes) / weftlt::elementBytes(word));
    }
    attach(tensors[0], A);
    attach(tensors[kOutputSlot], B);

    Expression expression;
    expression.load(0);
    plan::run(context, planElementwise(expression.compile(), tensors, true), stream);
  });
}
