#include "cpu/dispatch/unit.h"

namespace weftlt::cpu {

// micro/elements.cpp defines `microkernel` in each of these, and micro/unit.cpp `kUnit`.
#define WEFTLT_DECLARE_ISA(isa)                                      \
  namespace isa {                                                    \
  const Microkernel* microkernel(Form form, const Problem& problem); \
  extern const IsaUnit kUnit;                                        \
  }
WEFTLT_DECLARE_ISA(scalar)
WEFTLT_DECLARE_ISA(avx2)
WEFTLT_DECLARE_ISA(avxvnni)
WEFTLT_DECLARE_ISA(avx512)
WEFTLT_DECLARE_ISA(avx512vnni)
WEFTLT_DECLARE_ISA(avx512bf16)
WEFTLT_DECLARE_ISA(amx)
WEFTLT_DECLARE_ISA(neon)
WEFTLT_DECLARE_ISA(neondot)
WEFTLT_DECLARE_ISA(neoni8mm)
WEFTLT_DECLARE_ISA(neonbf16)

const Microkernel* microkernelOf(Isa isa, Form form, const Problem& problem) {
  switch (isa) {
    case Isa::scalar: return scalar::microkernel(form, problem);
#if defined(WEFTLT_SCALAR_ONLY)
#elif defined(__x86_64__) || defined(WEFTLT_EMULATED)
    case Isa::avx2: return avx2::microkernel(form, problem);
    case Isa::avxvnni: return avxvnni::microkernel(form, problem);
    case Isa::avx512: return avx512::microkernel(form, problem);
    case Isa::avx512vnni: return avx512vnni::microkernel(form, problem);
    case Isa::avx512bf16: return avx512bf16::microkernel(form, problem);
    case Isa::amx: return amx::microkernel(form, problem);
#elif defined(__aarch64__)
    case Isa::neon: return neon::microkernel(form, problem);
    case Isa::neondot: return neondot::microkernel(form, problem);
    case Isa::neoni8mm: return neoni8mm::microkernel(form, problem);
    case Isa::neonbf16: return neonbf16::microkernel(form, problem);
#endif
    default: return nullptr;  // it is not in this build
  }
}

const IsaUnit& isaUnit([[maybe_unused]] Isa isa) {
#if defined(WEFTLT_SCALAR_ONLY)
#elif defined(__x86_64__) || defined(WEFTLT_EMULATED)
  if (isa >= Isa::avx2) return isa < Isa::avx512 ? avx2::kUnit : avx512::kUnit;
#elif defined(__aarch64__)
  if (isa >= Isa::neon) return neon::kUnit;
#endif
  return scalar::kUnit;
}

}  // namespace weftlt::cpu
