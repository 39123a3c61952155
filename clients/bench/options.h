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

enum class Suite : std::uint8_t { full, quick };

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
  bool choosesAlgo = false;  // whether a flag says which

  std::vector<std::string> models;
  std::vector<std::string> layers;
  std::vector<std::int64_t> tokenCounts;
  std::string peer;
  std::optional<Suite> suite;
  std::vector<std::string> sections;
  std::optional<std::string> replay;
  std::optional<std::string> tune;

  std::vector<std::int64_t> extents;
  std::vector<std::int64_t> permutation;
  std::string op;

  bool selfTest = false;
  bool verify = false;
  bool json = false;
  bool printKernel = false;
  bool printFunction = false;
};

/// Empty if the flags asked only for help or the version, which it has then printed.
std::optional<Options> parseOptions(const std::vector<std::string>& words);

/// Only the matmul, and from one of our own commands its device and kernel too.
Options parseLoggedCommand(const std::vector<std::string>& words, bool isOurs);

}  // namespace weftlt::bench
