#include "plan/kernel_table.h"

#include <algorithm>
#include <iterator>

#include "cpu/schedule/direct.h"
#include "cpu/schedule/matmul.h"
#include "cuda/matmul.h"

namespace weftlt::plan {
namespace {

using cpu::Form;
using cpu::Isa;

// Not std::to_array, which in GCC 13 needs a default constructor.
constexpr Kernel kKernels[] = {
    {1, "scalar_decode", cpu::kKernel<Isa::scalar, Form::decode>},
    {2, "scalar_prefill", cpu::kKernel<Isa::scalar, Form::prefill>},
    {3, "scalar_direct", cpu::direct::kKernel<Isa::scalar>},
    {11, "avx2_decode", cpu::kKernel<Isa::avx2, Form::decode>},
    {12, "avx2_prefill", cpu::kKernel<Isa::avx2, Form::prefill>},
    {13, "avx2_direct", cpu::direct::kKernel<Isa::avx2>},
    {91, "avxvnni_decode", cpu::kKernel<Isa::avxvnni, Form::decode>},
    {92, "avxvnni_prefill", cpu::kKernel<Isa::avxvnni, Form::prefill>},
    {21, "avx512_decode", cpu::kKernel<Isa::avx512, Form::decode>},
    {22, "avx512_prefill", cpu::kKernel<Isa::avx512, Form::prefill>},
    {23, "avx512_direct", cpu::direct::kKernel<Isa::avx512>},
    {41, "avx512vnni_decode", cpu::kKernel<Isa::avx512vnni, Form::decode>},
    {42, "avx512vnni_prefill", cpu::kKernel<Isa::avx512vnni, Form::prefill>},
    {31, "avx512bf16_decode", cpu::kKernel<Isa::avx512bf16, Form::decode>},
    {32, "avx512bf16_prefill", cpu::kKernel<Isa::avx512bf16, Form::prefill>},
    {81, "amx_decode", cpu::kKernel<Isa::amx, Form::decode>},
    {82, "amx_prefill", cpu::kKernel<Isa::amx, Form::prefill>},
    {51, "neon_decode", cpu::kKernel<Isa::neon, Form::decode>},
    {52, "neon_prefill", cpu::kKernel<Isa::neon, Form::prefill>},
    {53, "neon_direct", cpu::direct::kKernel<Isa::neon>},
    {61, "neondot_decode", cpu::kKernel<Isa::neondot, Form::decode>},
    {62, "neondot_prefill", cpu::kKernel<Isa::neondot, Form::prefill>},
    {64, "neoni8mm_prefill", cpu::kKernel<Isa::neoni8mm, Form::prefill>},
    {71, "neonbf16_decode", cpu::kKernel<Isa::neonbf16, Form::decode>},
    {72, "neonbf16_prefill", cpu::kKernel<Isa::neonbf16, Form::prefill>},
#ifdef WEFTLT_HAVE_CUDA
    {101, "cuda_general", cuda::kGeneral},
    {111, "sm80_decode", cuda::kDecode},
    {112, "sm80_prefill", cuda::kPipelined},
    {113, "sm89_fp8", cuda::kDecodeFp8},
    {124, "sm90_prefill_128x16", cuda::kHopper16},
    {125, "sm90_prefill_128x32", cuda::kHopper32},
    {121, "sm90_prefill_128x64", cuda::kHopper64},
    {122, "sm90_prefill_128x128", cuda::kHopper128},
    {123, "sm90_prefill_128x256", cuda::kHopper256},
    {126, "sm90_prefill_256x256", cuda::kHopperPair},
    {201, "cublaslt_first", cuda::kCublasLtFirst},
    {202, "cublaslt_second", cuda::kCublasLtSecond},
    {203, "cublaslt_third", cuda::kCublasLtThird},
#endif
};
static_assert(std::size(kKernels) <= kMaxKernels);

}  // namespace

std::span<const Kernel> kernels() { return kKernels; }

const Kernel* findKernel(int id) {
  const auto* found = std::ranges::find(kKernels, id, &Kernel::id);
  return found != std::end(kKernels) ? found : nullptr;
}

}  // namespace weftlt::plan
