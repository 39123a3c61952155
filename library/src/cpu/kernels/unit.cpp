// Built once for each instruction set, with its compiler flags, which only this folder gets.
//
// All that it emits must lie in the set's own namespace, or the linker could hand wide code to
// callers on older CPUs. So the kernels use no functions of the standard library.
#include "cpu/kernels/block_loop.h"
#include "cpu/kernels/decode.h"
#include "cpu/kernels/elements.h"
#include "cpu/kernels/evaluate.h"
#include "cpu/kernels/operands.h"
#include "cpu/kernels/prefill.h"

namespace weftlt::cpu::WEFTLT_ISA {
namespace {

template <class Operand>
Routine routineOf(Form form) {
  return form == Form::decode ? BlockLoop<Decode<Operand>>::routine()
                              : BlockLoop<Prefill<Operand>>::routine();
}

Routine routine(Form form, [[maybe_unused]] DataType weightType) {
#ifdef WEFTLT_BF16_PAIRS
  return routineOf<BFloat16PairOperand>(form);
#else
  switch (weightType) {
    case WEFTLT_R_16F: return routineOf<HalfOperand>(form);
    case WEFTLT_R_16BF: return routineOf<BFloat16Operand>(form);
    case WEFTLT_R_64F: return routineOf<DoubleOperand>(form);
    default: return routineOf<FloatOperand>(form);
  }
#endif
}

}  // namespace

extern const IsaUnit kUnit;
constinit const IsaUnit kUnit{routine, convert, evaluate};

}  // namespace weftlt::cpu::WEFTLT_ISA
