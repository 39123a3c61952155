// By itself, since it needs sm_89.
#include "cuda/kernels/decode_kernel.h"

namespace weftlt::cuda::decode {

template void launchAs<Fp8>(const Problem&, const Estimate&, const Launch&);

}  // namespace weftlt::cuda::decode
