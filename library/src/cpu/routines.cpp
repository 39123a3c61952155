#include "cpu/routines.h"

namespace weftlt::cpu {

// kernels/multiply.cpp defines `routine` in each of these, and kernels/unit.cpp `kUnit`.
#define WEFTLT_DECLARE_ISA(isa)                       \
  namespace isa {                                     \
  Routine routine(Form form, const Problem& problem); \
  extern const IsaUnit kUnit;                         \
  }
WEFTLT_DECLARE_ISA(scalar)
WEFTLT_DECLARE_ISA(avx2)
WEFTLT_DECLARE_ISA(avx512)
WEFTLT_DECLARE_ISA(avx512vnni)
WEFTLT_DECLARE_ISA(avx512bf16)
WEFTLT_DECLARE_ISA(neon)
WEFTLT_DECLARE_ISA(neondot)
WEFTLT_DECLARE_ISA(neonbf16)

Routine routineOf(Isa isa, Form form, const Problem& problem) {
  switch (isa) {
#if defined(WEFTLT_SCALAR_ONLY)
#elif defined(__x86_64__) || defined(WEFTLT_EMULATED)
    case Isa::avx2: return avx2::routine(form, problem);
    case Isa::avx512: return avx512::routine(form, problem);
    case Isa::avx512vnni: return avx512vnni::routine(form, problem);
    case Isa::avx512bf16: return avx512bf16::routine(form, problem);
#elif defined(__aarch64__)
    case Isa::neon: return neon::routine(form, problem);
    case Isa::neondot: return neondot::routine(form, problem);
    case Isa::neonbf16: return neonbf16::routine(form, problem);
#endif
    default: return scalar::routine(form, problem);
  }
}

const IsaUnit& isaUnit([[maybe_unused]] Isa isa) {
#if defined(WEFTLT_SCALAR_ONLY)
#elif defined(__x86_64__) || defined(WEFTLT_EMULATED)
  if (isa >= Isa::avx2) return isa == Isa::avx2 ? avx2::kUnit : avx512::kUnit;
#elif defined(__aarch64__)
  if (isa >= Isa::neon) return neon::kUnit;
#endif
  return scalar::kUnit;
}

}  // namespace weftlt::cpu
