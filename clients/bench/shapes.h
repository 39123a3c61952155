// Products that are no model's linear layer, and where a library tuned on those falls off a cliff.
#pragma once

#include <string>
#include <vector>

#include "common/gemm_spec.h"

namespace weftlt::bench {

struct NamedShape {
  std::string kind;
  client::GemmSpec spec;
};

/// Narrow weights, long sums, batches of small matrices, attention, and plain weights.
std::vector<NamedShape> awkwardShapes();

/// The same ones in every run. Each size is as likely to be small as large.
std::vector<NamedShape> randomShapes(int count);

/// As "96 of 64 x 64 x 64, NN", in the order M, N, K.
std::string describeShape(const client::GemmSpec& spec);

}  // namespace weftlt::bench
