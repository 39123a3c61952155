// Small problems that between them reach each path of each kernel.
#pragma once

#include <vector>

#include "common/gemm_spec.h"

namespace weftlt::client {

struct Trial {
  const char* name;
  GemmSpec spec;
};

/// They are deep and wide enough to go round a ring of stages and through several tiles.
std::vector<Trial> trials();

}  // namespace weftlt::client
