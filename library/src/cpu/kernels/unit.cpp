// Built once for each instruction set, with its compiler flags, which only this folder gets.
//
// All that the folder emits must lie in the set's own namespace, or the linker could hand wide code
// to callers on older CPUs. So the kernels use no functions of the standard library.
#include "cpu/kernels/elements.h"
#include "cpu/kernels/encode_tokens.h"
#include "cpu/kernels/epilogue.h"
#include "cpu/kernels/evaluate.h"

namespace weftlt::cpu::WEFTLT_ISA {

extern const IsaUnit kUnit;
constinit const IsaUnit kUnit{convert, encodeTokens, finish, evaluate};

}  // namespace weftlt::cpu::WEFTLT_ISA
