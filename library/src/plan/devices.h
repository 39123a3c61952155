// What each kind of device does besides matmul.
#pragma once

#include <optional>

#include "core/block_copy.h"
#include "core/context.h"
#include "core/elementwise.h"
#include "core/lossless_copy.h"
#include "core/problem.h"
#include "core/recode.h"

namespace weftlt::plan {

/// Fills `context` for one device, or throws why it cannot be used.
void openDevice(Context& context, weftLtDeviceKind_t kind, int index);

/// The current CUDA device, if it is usable.
std::optional<int> defaultGpu();

void openDefaultDevice(Context& context);

/// 0 means the cores that this process may use.
void setThreadCount(Context& context, int threads);

void copy(const Context& context, const Copy& copy, weftLtStream_t stream);

void run(const Context& context, const Elementwise& work, weftLtStream_t stream);

void run(const Context& context, const Recode& recode, weftLtStream_t stream);

void run(const Context& context, const BlockCopy& copy, weftLtStream_t stream);

void run(const Context& context, const LosslessCopy& copy, weftLtStream_t stream);

}  // namespace weftlt::plan
