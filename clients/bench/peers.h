// What a matmul can be timed beside.
#pragma once

#include <stdexcept>
#include <string>

#include "bench/timing.h"
#include "common/gemm.h"

namespace weftlt::bench {

/// What a peer throws for a problem that it has no kernel for.
struct Unsuitable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Makes a contender that does `gemm`'s work, on weights that rotate as ours do.
using PeerMaker = Contender (*)(const client::Gemm& gemm, std::size_t rotatingBytes);

/// Throws for a name that is unknown, or whose library this build lacks.
PeerMaker findPeer(const std::string& name);

bool hasPeer(const std::string& name);

std::string describePeers();

/// oneDNN at its best: the fastest of its ways to run the layer.
Contender onednnPeer(const client::Gemm& gemm, std::size_t rotatingBytes);

/// ggml on the same weight, in a float type or as Q4_0, Q8_0 or MXFP4, repacked if it can do that.
Contender ggmlPeer(const client::Gemm& gemm, std::size_t rotatingBytes);

/// The fastest of the library's gemm, its gemv at N = 1, and MKL's gemm on a packed weight.
Contender openBlasPeer(const char* library, const client::Gemm& gemm, std::size_t rotatingBytes);
Contender mklPeer(const char* library, const client::Gemm& gemm, std::size_t rotatingBytes);

/// On the CPU, with no epilogue, but in any order and with any batch.
bool isBareProduct(const client::Gemm& gemm);

/// Throws unless the problem is a plain linear layer on the CPU, which is all that `peer` times.
void requireLinearLayer(const client::Gemm& gemm, const char* peer);

}  // namespace weftlt::bench
