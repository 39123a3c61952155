#include "bench/replay_log.h"

#include <algorithm>
#include <boost/program_options/parsers.hpp>
#include <set>

#include "core/text_file.h"

namespace weftlt::bench {
namespace {

constexpr std::size_t kMostCommands = 100'000;
constexpr std::string_view kOurs = "weftlt-bench";
constexpr std::string_view kTheirs = "hipblaslt-bench";

/// Where a command's flags begin, after any prefix that a launcher has added. A log also has the
/// application's own lines, which may mention the name.
std::size_t flagsAfter(std::string_view program, std::string_view line) {
  for (std::size_t at = line.find(program); at != std::string_view::npos;
       at = line.find(program, at + 1)) {
    const std::string_view rest = line.substr(at + program.size());
    if (trimmed(rest).starts_with('-') && !rest.starts_with('-')) return at + program.size();
  }
  return std::string_view::npos;
}

Options merged(Options options, const Options& logged) {
  options.spec = logged.spec;
  if (options.backend == client::Backend::automatic) options.backend = logged.backend;
  if (!options.threads) options.threads = logged.threads;
  if (!options.choosesAlgo && options.backend == logged.backend) options.algoId = logged.algoId;
  return options;
}

}  // namespace

std::vector<Job> readReplayLog(const Options& options) {
  const std::string path = options.replay.value_or("");
  std::vector<Job> jobs;
  std::set<std::vector<std::string>> seen;
  forEachLine(path, [&](std::string_view line, std::size_t number) {
    const std::size_t ours = flagsAfter(kOurs, line);
    const std::size_t flags = std::min(ours, flagsAfter(kTheirs, line));
    if (line.starts_with('#') || flags == std::string_view::npos) return;
    line = line.substr(flags, line.find('#', flags) - flags);

    const std::vector<std::string> words = boost::program_options::split_unix(std::string(line));
    if (!seen.insert(words).second) return;
    client::require(seen.size() <= kMostCommands, "the limit is {} distinct commands",
                    kMostCommands);
    jobs.push_back({merged(options, parseLoggedCommand(words, flags == ours)),
                    fmt::format("{}, line {}", path, number)});
  });
  client::require(!jobs.empty(), "{} has no {} or {} command; WEFTLT_LOG_MASK=32 logs them", path,
                  kOurs, kTheirs);
  return jobs;
}

}  // namespace weftlt::bench
