// Built once for each instruction set, with its compiler flags, as are the other sources of
// micro/ and epilogue/.
//
// All that they emit must lie in the set's own namespace, or the linker could hand wide code
// to callers on older CPUs. So the kernels use no functions of the standard library.
#include "cpu/dispatch/unit.h"
#include "cpu/epilogue/epilogue.h"
#include "cpu/epilogue/evaluate.h"
#include "cpu/micro/direct.h"
#include "cpu/simd/elements.h"
#include "cpu/unpack/encode_tokens.h"

namespace weftlt::cpu::WEFTLT_ISA {

extern const IsaUnit kUnit;
constinit const IsaUnit kUnit{convert, encodeTokens, finish, evaluate, multiplyDirectly};

}  // namespace weftlt::cpu::WEFTLT_ISA
