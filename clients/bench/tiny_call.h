#pragma once

#include "common/gemm.h"

namespace weftlt::bench {

/// Runs a linear layer with a bias as PyTorch runs one on cuBLASLt: it makes the descriptors, asks
/// the heuristic, multiplies, and frees them all.
void callAsPyTorchDoes(const client::Gemm& gemm);

}  // namespace weftlt::bench
