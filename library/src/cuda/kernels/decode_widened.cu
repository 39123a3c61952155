#include "cuda/kernels/decode_kernel.h"

namespace weftlt::cuda::decode {

template void launchAs<Widened>(const Problem&, const Estimate&, const Launch&);
template void launchAs<WidenedNibbles>(const Problem&, const Estimate&, const Launch&);

}  // namespace weftlt::cuda::decode
