// The CPU's rows of the kernel table: one for each instruction set and form.
#pragma once

#include "core/kernel.h"
#include "cpu/dispatch/microkernel.h"

namespace weftlt::cpu {

const char* refusal(Isa isa, Form form, const Context& context, const Problem& problem);
double cost(Isa isa, Form form, const Context& context, const Problem& problem);
void run(Isa isa, Form form, const Context& context, const Problem& problem, const Launch& launch);
Prepared prepare(Isa isa, Form form, const Context& context, const Problem& problem);

template <Isa kIsa, Form kForm>
inline constexpr KernelFunctions kKernel{
    .device = WEFTLT_DEVICE_CPU,
    .refusal = [](const auto&... call) { return refusal(kIsa, kForm, call...); },
    .cost = [](const auto&... call) { return cost(kIsa, kForm, call...); },
    .run = [](const auto&... call) { run(kIsa, kForm, call...); },
    .prepare = [](const auto&... call) { return prepare(kIsa, kForm, call...); }};

}  // namespace weftlt::cpu
