// The CPU's rows of the kernel table.
#pragma once

#include "core/kernel.h"
#include "cpu/isa.h"
#include "cpu/routines.h"

namespace weftlt::cpu {

const char* refusal(Isa isa, Form form, const Problem& problem);
double cost(Isa isa, Form form, const Problem& problem);
void run(Isa isa, Form form, const Context& context, const Problem& problem);

template <Isa kIsa, Form kForm>
inline constexpr KernelFunctions kKernel{
    .device = WEFTLT_DEVICE_CPU,
    .refusal =
        [](const Context& context, const Problem& problem) {
          return includes(context.isa, kIsa)
                     ? refusal(kIsa, kForm, problem)
                     : "this CPU, or WEFTLT_MAX_ISA, rules out its instructions";
        },
    .cost = [](const Context&, const Problem& problem) { return cost(kIsa, kForm, problem); },
    .run = [](const Context& context, const Problem& problem,
              const Launch&) { run(kIsa, kForm, context, problem); }};

}  // namespace weftlt::cpu
