// The command line.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "bench/adaptive.h"
#include "bench/flag_list.h"
#include "bench/remarks.h"
#include "common/device.h"
#include "common/gemm_spec.h"

namespace weftlt::bench {

enum class Function : std::uint8_t { matmul, pack, permute, elementwise };

enum class Suite : std::uint8_t { full, quick };

/// The flags that hipblaslt-bench's --grouped_gemm takes once for each member.
inline constexpr std::string_view kFlagsOfMember =
    "sizem sizen sizek lda ldb ldc ldd lde stride_a stride_b stride_c stride_d stride_e";
inline constexpr std::size_t kMostGroupMembers = 1024;

struct Options {
  Function function = Function::matmul;
  client::GemmSpec spec;
  /// The members of hipblaslt-bench's kind of group, of which `spec` is the first.
  std::vector<client::GemmSpec> group;

  client::Backend backend = client::Backend::automatic;
  int device = 0;
  std::optional<int> threads;

  int iterations = 0;
  int coldIterations = 0;
  std::optional<AdaptiveTiming> adaptive;
  double skipRatio = 0;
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
  std::optional<Suite> suite;
  std::vector<std::string> sections;
  std::optional<std::string> replay;
  std::optional<std::string> yaml;
  std::optional<std::string> tune;
  /// The flags that hold for each problem of such a file.
  FlagList forEachEntry;

  std::vector<std::int64_t> extents;
  std::vector<std::int64_t> permutation;
  std::string op;

  bool selfTest = false;
  bool dryRun = false;
  bool verify = false;
  bool ulps = false;
  bool json = false;
  bool printKernel = false;
  bool printFunction = false;
};

/// Empty if there is nothing to run, as after help or the version, which it has then printed.
std::optional<Options> parseOptions(const std::vector<std::string>& words, const Note& note);

enum class Origin : std::uint8_t { ourLog, theirLog, yamlFile };

/// The options for one problem of a file, where `yours` are the command line's. Empty if it is not
/// to be run.
std::optional<Options> optionsOfEntry(const Options& yours, const FlagList& entry, Origin origin,
                                      const Note& note);

}  // namespace weftlt::bench
