#include "cpu/routines.h"

namespace weftlt::cpu {

// kernels/unit.cpp defines each of these.
namespace scalar {
extern const IsaUnit kUnit;
}
namespace avx2 {
extern const IsaUnit kUnit;
}
namespace avx512 {
extern const IsaUnit kUnit;
}
namespace avx512bf16 {
extern const IsaUnit kUnit;
}

const IsaUnit& isaUnit(Isa isa) {
  switch (isa) {
#if defined(__x86_64__) || defined(WEFTLT_EMULATED)
    case Isa::avx2: return avx2::kUnit;
    case Isa::avx512: return avx512::kUnit;
    case Isa::avx512bf16: return avx512bf16::kUnit;
#endif
    default: return scalar::kUnit;
  }
}

}  // namespace weftlt::cpu
