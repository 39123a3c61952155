// What a matmul can be timed beside.
#pragma once

#include <string>

#include "bench/timing.h"
#include "common/gemm.h"

namespace weftlt::bench {

/// Makes a contender that does `gemm`'s work, on weights that rotate as ours do.
using PeerMaker = Contender (*)(const client::Gemm& gemm, std::size_t rotatingBytes);

/// Throws for a name that is unknown, or whose library this build lacks.
PeerMaker findPeer(const std::string& name);

std::string describePeers();

/// oneDNN at its best: the fastest of its ways to run the layer.
Contender onednnPeer(const client::Gemm& gemm, std::size_t rotatingBytes);

}  // namespace weftlt::bench
