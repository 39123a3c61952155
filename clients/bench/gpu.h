// The parts of the bench that need the CUDA runtime.
#pragma once

#include "bench/timing.h"
#include "common/gemm.h"

namespace weftlt::bench {

/// Mean seconds per call, between two events round a graph of the calls: no launch is timed.
double timeOnGpu(const client::Device& device, const Contender& contender, int calls);

double timeCopyOnGpu(const client::Device& device, const client::Buffer& to,
                     const client::Buffer& from);

/// Its name and its driver.
std::string describeGpu(const client::Device& device);

/// Bytes per second, from the memory's clock and width.
double nominalBandwidth(const client::Device& device);

/// Per second, of the tensor cores at the highest clock, or of plain multiply-adds for wide tokens.
double nominalFlops(const client::Device& device, const client::GemmSpec& spec);

/// cuBLASLt at its best: the fastest of the algos that its heuristic offers, on plain weights.
Contender cublasLtPeer(const client::Gemm& gemm, std::size_t rotatingBytes);

}  // namespace weftlt::bench
