#include "core/elementwise.h"

#include <algorithm>
#include <array>
#include <cstdlib>

namespace weftlt {
namespace {

void findCrossing(Elementwise& work) {
  for (int slot = 0; slot < kOutputSlot && work.crossingSlot < 0; ++slot) {
    if (!work.program.loads(slot)) continue;
    const Dims& strides = work.tensors[slot].strides;
    for (int dim = 1; dim < work.box.rank; ++dim) {
      if (strides[dim] != 0 && std::abs(strides[dim]) < std::abs(strides[work.crossingDim])) {
        work.crossingSlot = slot;
        work.crossingDim = dim;
      }
    }
  }
}

void findSoleStep(Elementwise& work) {
  const Program& program = work.program;
  const int loads = program.size - 2;
  if (work.inDouble || loads < 1 || program.steps[loads].action != Action::operate) return;
  for (int i = 0; i < loads; ++i) {
    const Step& step = program.steps[i];
    if (step.action != Action::load || work.tensors[step.detail].type != work.output().type) return;
  }
  work.hasSoleStep = true;
  work.soleStep = program.steps[loads];
  // The loads have taken the registers in order.
  for (std::uint8_t& argument : work.soleStep.arguments) argument = program.steps[argument].detail;
}

}  // namespace

void simplify(Elementwise& work) {
  const Box given = work.box;
  std::array<int, kMaxRank> order{};
  int count = 0;
  for (int dim = 0; dim < given.rank; ++dim) {
    if (given.extents[dim] == 1) continue;
    const auto stride = [&](int of) { return std::abs(work.output().strides[of]); };
    int place = count++;
    for (; place > 0 && stride(order[place - 1]) > stride(dim); --place)
      order[place] = order[place - 1];
    order[place] = dim;
  }

  // `order` keeps the first dimension of each merged run.
  Box& box = work.box = {};
  for (int i = 0; i < count; ++i) {
    const int dim = order[i];
    const auto continues = [&](const Strided& tensor) {
      return tensor.strides[dim] == tensor.strides[order[box.rank - 1]] * box.extents[box.rank - 1];
    };
    if (box.rank > 0 && std::ranges::all_of(work.tensors, continues)) {
      box.extents[box.rank - 1] *= given.extents[dim];
    } else {
      order[box.rank] = dim;
      box.extents[box.rank++] = given.extents[dim];
    }
  }
  for (Strided& tensor : work.tensors) {
    if (tensor.data == nullptr) continue;
    Dims strides;
    for (int dim = 0; dim < box.rank; ++dim) strides[dim] = tensor.strides[order[dim]];
    tensor.strides = strides;
  }
  while (box.rank < 2) box.extents[box.rank++] = 1;
  findCrossing(work);
  findSoleStep(work);
}

}  // namespace weftlt
