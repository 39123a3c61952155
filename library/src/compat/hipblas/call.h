// What a call means to hipBLASLt, which has numbers and defaults of its own.
#pragma once

#define WEFTLT_COMPAT_STANDALONE
#include <weftlt/compat/hipblaslt/hipblaslt-ext-op.h>

#include "compat/matmul.h"

namespace weftlt::compat::hipblas {

inline constexpr std::int32_t kUnsetType = HIPBLASLT_DATATYPE_INVALID;

weftLtOperation_t operationOf(std::int32_t operation);

/// The call in weftLt's numbers and with its defaults filled in, unless weftLt does not do it.
Call translate(Call call);

}  // namespace weftlt::compat::hipblas
