#pragma once

#include <functional>

#include "common/gemm.h"

namespace weftlt::bench {

/// Runs a linear layer with a bias as PyTorch runs one on cuBLASLt: it makes the descriptors, asks
/// the heuristic, multiplies, and frees them all.
void callAsPyTorchDoes(const client::Gemm& gemm);

/// The same layer, with its bias, from a plan that it keeps.
std::function<void()> plannedCall(client::Gemm& gemm);

}  // namespace weftlt::bench
