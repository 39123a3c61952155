#include "bench/replay_log.h"

#include <algorithm>
#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <boost/program_options/parsers.hpp>
#include <cctype>
#include <fstream>
#include <set>
#include <system_error>

namespace weftlt::bench {
namespace {

using client::require;
using Words = std::vector<std::string>;

constexpr std::size_t kMostCommands = 100'000;
constexpr std::size_t kMostLineBytes = 1 << 20;
constexpr std::string_view kOurs = "weftlt-bench";
constexpr std::string_view kTheirs = "hipblaslt-bench";
constexpr const char* kSpace = " \t";

struct Command {
  Words words;
  bool isOurs;
  std::size_t line;
};

/// Calls `visit(line, number)`. A log has an application's own output too, so any bytes may occur.
template <class Visitor>
void forEachLine(const std::string& path, const Visitor& visit) {
  std::ifstream file(path);
  const auto requireReadable = [&](bool readable) {
    if (!readable)
      throw std::system_error(errno, std::generic_category(), path + " cannot be read");
  };
  requireReadable(file.is_open());
  std::string buffer(kMostLineBytes + 1, '\0');
  for (std::size_t number = 1; !file.eof(); ++number) {
    file.getline(buffer.data(), std::ssize(buffer));
    requireReadable(!file.bad());
    require(!file.fail() || file.eof(), "{}, line {}: it is longer than the limit of 1 MiB", path,
            number);
    visit(std::string_view(buffer.data(), file.gcount() - (file.good() ? 1 : 0)), number);
  }
}

/// The line without what a terminal would not show: zero bytes, a byte-order mark and colour codes.
/// A no-break space, as text from a web page has, becomes a space.
std::string visibleText(std::string_view line) {
  std::string text;
  if (line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
  for (std::size_t at = 0; at < line.size(); ++at) {
    const std::string_view rest = line.substr(at);
    if (rest.starts_with("\x1B[") || rest.starts_with("\x1B(")) {
      at = std::min(line.find_first_not_of("0123456789:;<=>?", at + 2), line.size());
    } else if (rest.starts_with("\xC2\xA0")) {
      text += ' ';
      ++at;
    } else if (rest[0] != '\0') {
      text += rest[0];
    }
  }
  return text;
}

/// Where a command's flags begin, after any prefix that a launcher has added.
std::size_t flagsAfter(std::string_view program, std::string_view line) {
  for (std::size_t at = line.find(program); at != std::string_view::npos;
       at = line.find(program, at + 1)) {
    const std::size_t end = at + program.size();
    const std::size_t dashes = line.find_first_not_of(kSpace, end);
    const std::size_t name = line.find_first_not_of('-', dashes);
    if (dashes > end && name > dashes && name < line.size() &&
        std::isalpha(static_cast<unsigned char>(line[name])) != 0)
      return end;
  }
  return std::string_view::npos;
}

Words wordsOf(const std::string& text) {
  try {
    return boost::program_options::split_unix(text);
  } catch (const std::runtime_error&) {  // a stray backslash, which no flag takes
    return {text};
  }
}

/// The lines that may be commands, each once. They are counted before the slow work of reading
/// them.
std::vector<Command> findCommands(const std::string& path) {
  std::vector<Command> commands;
  std::set<Words> seen;
  const auto add = [&](std::string_view text, std::size_t line) {
    const std::size_t ours = flagsAfter(kOurs, text);
    const std::size_t flags = std::min(ours, flagsAfter(kTheirs, text));
    if (flags == std::string_view::npos || text[text.find_first_not_of(kSpace)] == '#') return;
    const Words words = wordsOf(std::string(text.substr(flags, text.find('#', flags) - flags)));
    if (!seen.insert(words).second) return;
    require(seen.size() <= kMostCommands, "{}, line {}: the limit is {} distinct commands", path,
            line, kMostCommands);
    commands.push_back({words, flags == ours, line});
  };
  forEachLine(path, [&](std::string_view line, std::size_t number) {
    Words redrawn;  // as a progress bar is
    boost::split(redrawn, visibleText(line), boost::is_any_of("\r"));
    for (const std::string& text : redrawn) add(text, number);
  });
  return commands;
}

bool givesASize(const std::string& word) {
  return word.starts_with("--size") || word.starts_with("-m") || word.starts_with("-n") ||
         word.starts_with("-k");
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
  for (const Command& command : findCommands(path)) {
    const std::string place = fmt::format("{}, line {}", path, command.line);
    try {
      jobs.push_back({merged(options, parseLoggedCommand(command.words, command.isOurs)), place});
    } catch (const std::exception& error) {
      // Every logged command has sizes. A line with none only speaks of the program.
      require(std::ranges::none_of(command.words, givesASize), "{}: {}", place, error.what());
      fmt::print(stderr, "weftlt-bench: {} is passed over: it is not the command of a matmul\n",
                 place);
    }
  }
  require(!jobs.empty(), "{} has no {} or {} command; WEFTLT_LOG_MASK=32 logs them", path, kOurs,
          kTheirs);
  return jobs;
}

}  // namespace weftlt::bench
