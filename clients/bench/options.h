// The command line.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/device.h"
#include "common/gemm_spec.h"

namespace weftlt::bench {

enum class Function : std::uint8_t { matmul, pack, permute, elementwise };

struct Options {
  Function function = Function::matmul;
  client::GemmSpec spec;

  client::Backend backend = client::Backend::automatic;
  int device = 0;
  std::optional<int> threads;

  int iterations = 0;
  int coldIterations = 0;
  int rounds = 0;
  std::optional<std::size_t> rotatingBytes;
  std::size_t workspaceBytes = 0;

  /// One kernel by id, or else the heuristic's first `algoCount`.
  std::optional<int> algoId;
  std::size_t algoCount = 1;

  std::vector<std::string> models;
  std::vector<std::string> layers;
  std::vector<std::int64_t> tokenCounts;
  std::string peer;

  std::vector<std::int64_t> extents;
  std::vector<std::int64_t> permutation;
  std::string op;

  bool verify = false;
  bool json = false;
  bool printKernel = false;
  bool printFunction = false;
};

/// Empty if the flags asked only for help or the version, which it has then printed.
std::optional<Options> parseOptions(int argc, const char* const* argv);

}  // namespace weftlt::bench
