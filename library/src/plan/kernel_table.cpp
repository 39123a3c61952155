#include "plan/kernel_table.h"

#include <algorithm>
#include <array>

#include "cpu/matmul.h"

namespace weftlt::plan {
namespace {

using cpu::Form;

constexpr auto kKernels = std::to_array<Kernel>({
    {1, "scalar_decode", cpu::kKernel<Isa::scalar, Form::decode>},
    {2, "scalar_prefill", cpu::kKernel<Isa::scalar, Form::prefill>},
    {11, "avx2_decode", cpu::kKernel<Isa::avx2, Form::decode>},
    {12, "avx2_prefill", cpu::kKernel<Isa::avx2, Form::prefill>},
    {21, "avx512_decode", cpu::kKernel<Isa::avx512, Form::decode>},
    {22, "avx512_prefill", cpu::kKernel<Isa::avx512, Form::prefill>},
    {31, "avx512bf16_decode", cpu::kKernel<Isa::avx512bf16, Form::decode>},
    {32, "avx512bf16_prefill", cpu::kKernel<Isa::avx512bf16, Form::prefill>},
});
static_assert(kKernels.size() <= kMaxKernels);

}  // namespace

std::span<const Kernel> kernels() { return kKernels; }

const Kernel* findKernel(int id) {
  const auto* found = std::ranges::find(kKernels, id, &Kernel::id);
  return found != kKernels.end() ? found : nullptr;
}

}  // namespace weftlt::plan
