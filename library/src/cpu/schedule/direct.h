// The direct form's rows of the kernel table. It packs no tokens, so it needs no Schedule.
#pragma once

#include "core/kernel.h"
#include "cpu/machine/isa.h"

namespace weftlt::cpu::direct {

const char* refusal(Isa isa, const Context& context, const Problem& problem);
double cost(Isa isa, const Context& context, const Problem& problem);
void run(Isa isa, const Context& context, const Problem& problem, const Launch& launch);
Prepared prepare(Isa isa, const Problem& problem);

template <Isa kIsa>
inline constexpr KernelFunctions kKernel{
    .device = WEFTLT_DEVICE_CPU,
    .refusal = [](const auto&... call) { return refusal(kIsa, call...); },
    .cost = [](const auto&... call) { return cost(kIsa, call...); },
    .run = [](const auto&... call) { run(kIsa, call...); },
    .prepare = [](const Context& /*context*/,
                  const Problem& problem) { return prepare(kIsa, problem); }};

}  // namespace weftlt::cpu::direct
