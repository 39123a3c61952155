// Connects the interpreter to one tile of a matmul. A register holds [vector of rows][token].
#pragma once

#include "core/problem.h"
#include "cpu/epilogue/amax.h"
#include "cpu/epilogue/tile_values.h"

namespace weftlt::cpu::WEFTLT_ISA {

template <class Real>
class TileIo {
  using V = Vector<Real>;

 public:
  TileIo(const Problem& problem, const TileValues<Real>& first, const TileValues<Real>& up,
         Range rows, Range tokens)
      : problem_(problem), first_(first), up_(up), rows_(rows), tokens_(tokens) {}

  int vectors() const {
    return static_cast<int>(ceilDiv(rows_.size(), kLanes<Real>) * tokens_.size());
  }

  void load(int slot, V* values) const {
    if (slot >= kAccumulatorSlot && slot <= kUpSlot) {
      const TileValues<Real>& source = slot == kUpSlot ? up_ : first_;
      return forEach(
          [&](Index index, Index token, Index row) { values[index] = source.at(token, row); });
    }
    forEachElement(slot, [&](Index index, const auto* elements, Index stride, Index count) {
      values[index] = loadElements(elements, stride, count);
    });
  }

  void store(int slot, const V* values) const {
    forEachElement(slot, [&](Index index, auto* elements, Index stride, Index count) {
      storeElements(elements, stride, count, values[index]);
    });
  }

  void amax(int slot, const V* values) const {
    std::byte* target = problem_.composed->operands[slot].data;
    const Index whole = rows_.size() / kLanes<Real> * tokens_.size();
    raiseAmax<Real>(target, values, whole * kLanes<Real>);
    for (Index index = whole; index < vectors(); ++index)
      raiseAmax<Real>(target, values + index, rows_.size() % kLanes<Real>);
  }

  /// A tile begins at a multiple of 16 rows, so no other thread has bits in its bytes.
  void storeMask(int slot, const V* values) const {
    const EpilogueOperand& mask = problem_.composed->operands[slot];
    forEach([&](Index index, Index token, Index row) {
      auto* bytes = problem_.locate<std::uint8_t>(mask, 0, tokens_.begin + token, 0);
      for (Index lane = 0; lane < lesser(kLanes<Real>, rows_.size() - row); ++lane) {
        const Index bit = rows_.begin + row + lane;
        bytes[bit / 8] = (bytes[bit / 8] & ~(1U << bit % 8)) | (values[index][lane] > 0 ? 1U : 0U)
                                                                   << bit % 8;
      }
    });
  }

 private:
  template <class Function>
  WEFTLT_INLINE void forEach(Function function) const {
    const Index rows = rows_.size();
    const Index tokens = tokens_.size();
    for (Index row = 0, index = 0; row < rows; row += kLanes<Real>) {
      for (Index token = 0; token < tokens; ++token) function(index++, token, row);
    }
  }

  template <class Function>
  WEFTLT_INLINE void forEachElement(int slot, Function function) const {
    const EpilogueOperand operand = problem_.composed->operands[slot];
    visitStored<Real>(operand.type, [&]<class T>(T) {
      T* corner = problem_.locate<T>(operand, 0, tokens_.begin, rows_.begin);
      forEach([&](Index index, Index token, Index row) {
        function(index, corner + token * operand.strides.token + row * operand.strides.row,
                 operand.strides.row, rows_.size() - row);
      });
    });
  }

  const Problem& problem_;
  const TileValues<Real>& first_;
  const TileValues<Real>& up_;
  Range rows_;
  Range tokens_;
};

/// `first` is the accumulator or the gate. `rows` are D's.
template <class Real>
[[gnu::noinline]] void runComposed(const Problem& problem, const TileValues<Real>& first,
                                   const TileValues<Real>& up, Range rows, Range tokens) {
  const TileIo<Real> io(problem, first, up, rows, tokens);
  interpret<VectorMath<Real>, Vector<Real>, TileValues<Real>::kMostVectors>(
      problem.composed->program, io.vectors(), io);
}

}  // namespace weftlt::cpu::WEFTLT_ISA
