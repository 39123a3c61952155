#include "plan/transform.h"

#include <bit>
#include <cstdint>

#include "core/expression.h"
#include "plan/devices.h"

namespace weftlt::plan {
namespace {

/// The steps along one axis at which some matrix changes its stride. All are powers of two, so
/// they are kept as bits.
using Cuts = std::uint64_t;

/// `count` whole cells of `step` positions, within which every matrix's strides are regular.
struct Segment {
  Index begin;
  Index step;
  Index count;

  Index end() const { return begin + step * count; }
};

Segment longestSegment(Cuts cuts, Range range) {
  Index coarser = 0;
  while (true) {
    const auto step = static_cast<Index>(std::bit_floor(cuts));
    if (range.begin % step == 0 && step <= range.size()) {
      const Index room =
          coarser == 0 ? range.size() : lesser(range.size(), coarser - range.begin % coarser);
      return {range.begin, step, room / step};
    }
    coarser = step;
    cuts -= step;
  }
}

class Splitter {
 public:
  Splitter(const Context& context, const Transform& transform, weftLtStream_t stream)
      : context_(context), transform_(transform), stream_(stream) {
    forEachMatrix([&](int /*slot*/, const Oriented& operand) {
      if (!operand.matrix.swizzled) return;
      (operand.transposed ? elementCuts_ : lineCuts_) |= kPanelRows;
      (operand.transposed ? lineCuts_ : elementCuts_) |= operand.matrix.pieceLength();
    });
  }

  void run(Range lines, Range elements) const {
    while (!lines.empty()) {
      const Segment down = longestSegment(lineCuts_, lines);
      for (Range rest = elements; !rest.empty();) {
        const Segment across = longestSegment(elementCuts_, rest);
        runBox(down, across);
        rest.begin = across.end();
      }
      lines.begin = down.end();
    }
  }

 private:
  template <class Function>
  void forEachMatrix(const Function& function) const {
    for (int slot = 0; slot < 2; ++slot) {
      if (transform_.work.program.loads(slot)) function(slot, transform_.inputs[slot]);
    }
    function(kOutputSlot, Oriented{transform_.output});
  }

  static Index offset(const Oriented& operand, Index line, Index element) {
    return operand.transposed ? operand.matrix.offset(element, line)
                              : operand.matrix.offset(line, element);
  }

  void addDims(Elementwise& work, Cuts cuts, const Segment& segment, bool alongLines) const {
    for (cuts &= 2 * segment.step - 1; cuts != 0;) {
      const Index step = Index{1} << std::countr_zero(cuts);
      cuts -= step;
      const int dim = work.box.rank++;
      work.box.extents[dim] =
          cuts == 0 ? segment.count : (Index{1} << std::countr_zero(cuts)) / step;
      forEachMatrix([&](int slot, const Oriented& operand) {
        work.tensors[slot].strides[dim] =
            alongLines ? offset(operand, step, 0) : offset(operand, 0, step);
      });
    }
  }

  void runBox(const Segment& down, const Segment& across) const {
    Elementwise work = transform_.work;
    work.box = {1, {{transform_.batches}}};
    forEachMatrix([&](int slot, const Oriented& operand) {
      const Matrix& matrix = operand.matrix;
      work.tensors[slot] = {
          matrix.data + offset(operand, down.begin, across.begin) * elementBytes(matrix.type),
          matrix.type,
          {{matrix.batchStride}}};
    });
    addDims(work, lineCuts_, down, true);
    addDims(work, elementCuts_, across, false);
    simplify(work);
    plan::run(context_, work, stream_);
  }

  const Context& context_;
  const Transform& transform_;
  weftLtStream_t stream_;
  Cuts lineCuts_ = 1;
  Cuts elementCuts_ = 1;
};

}  // namespace

void run(const Context& context, const Transform& transform, weftLtStream_t stream) {
  const Matrix& output = transform.output;
  Splitter(context, transform, stream).run({0, output.outer}, {0, output.inner});
  if (!output.swizzled) return;

  Expression zero;
  zero.constant(0);
  Transform padding;
  padding.work.program = zero.compile();
  padding.work.inDouble = transform.work.inDouble;
  padding.output = output;
  padding.batches = transform.batches;
  const Matrix padded = output.withPadding();
  const Splitter splitter(context, padding, stream);
  splitter.run({0, output.outer}, {output.inner, padded.inner});
  splitter.run({output.outer, padded.outer}, {0, padded.inner});
}

}  // namespace weftlt::plan
