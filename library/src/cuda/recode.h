#pragma once

#include "core/block_copy.h"
#include "core/context.h"
#include "core/lossless_copy.h"
#include "core/recode.h"

namespace weftlt::cuda {

void run(const Context& context, const Recode& recode, weftLtStream_t stream);

void run(const Context& context, const BlockCopy& copy, weftLtStream_t stream);

void run(const Context& context, const LosslessCopy& copy, weftLtStream_t stream);

}  // namespace weftlt::cuda
