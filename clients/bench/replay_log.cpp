#include "bench/replay_log.h"

#include <algorithm>
#include <boost/program_options/parsers.hpp>
#include <cctype>
#include <set>

#include "bench/flags.h"
#include "bench/text_file.h"
#include "bench/yaml_file.h"

namespace weftlt::bench {
namespace {

using client::require;
using Words = std::vector<std::string>;

constexpr std::size_t kMostCommands = 100'000;
constexpr std::size_t kMostCommandBytes = 1 << 20;
constexpr std::string_view kOurs = "weftlt-bench";
constexpr std::string_view kTheirs = "hipblaslt-bench";
constexpr std::string_view kProfiled = "{ function: matmul";
constexpr const char* kSpace = " \t";

struct Command {
  Words words;  // of a profile's line, only the one
  Origin origin;
  bool isProfiled;
  std::size_t line;
};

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

bool namesAProgram(std::string_view text) {
  return text.find(kOurs) != std::string_view::npos || text.find(kTheirs) != std::string_view::npos;
}

/// Up to a comment, or to where a shell would send the output.
Words wordsOf(std::string_view rest) {
  const std::string text(rest.substr(0, rest.find('#')));
  Words words;
  try {
    words = boost::program_options::split_unix(text, kSpace);
  } catch (const std::runtime_error&) {  // a stray backslash, which no flag takes
    return {text};
  }
  const auto output = std::ranges::find_if(
      words, [](const std::string& word) { return isAmong(word, "| |& > >> &> 2> 2>&1"); });
  if (std::none_of(output, words.end(), namesAProgram)) words.erase(output, words.end());
  return words;
}

std::optional<Command> commandIn(std::string_view text, std::size_t line) {
  const std::size_t ours = flagsAfter(kOurs, text);
  const std::size_t flags = std::min(ours, flagsAfter(kTheirs, text));
  const std::size_t profile = text.find(kProfiled);
  if (std::min(flags, profile) == std::string_view::npos ||
      text[text.find_first_not_of(kSpace)] == '#')
    return std::nullopt;
  if (profile < flags)
    return Command{{std::string(text.substr(profile))}, Origin::theirLog, true, line};
  return Command{wordsOf(text.substr(flags)), flags == ours ? Origin::ourLog : Origin::theirLog,
                 false, line};
}

/// The lines that may be commands, each once. They are counted before the slow work of reading
/// them.
std::vector<Command> findCommands(const std::string& path) {
  std::vector<Command> commands;
  std::set<Words> seen;
  std::string text;  // of a command that backslashes carry over several lines
  std::size_t first = 0;
  const auto finish = [&] {
    if (auto command = commandIn(text, first); command && seen.insert(command->words).second)
      commands.push_back(std::move(*command));
    require(seen.size() <= kMostCommands, "{}, line {}: the limit is {} distinct commands", path,
            first, kMostCommands);
    text.clear();
  };
  forEachLine(path, [&](const std::string& line, std::size_t number) {
    if (namesAProgram(line)) finish();
    const bool continues = !text.empty();
    if (!continues) first = number;
    text += line.substr(0, line.find_last_not_of(kSpace) + 1);
    require(text.size() <= kMostCommandBytes, "{}, line {}: it is longer than the limit of 1 MiB",
            path, first);
    if (!line.empty() && text.ends_with('\\') && (continues || namesAProgram(line))) {
      text.back() = ' ';
    } else {
      finish();
    }
  });
  finish();
  return commands;
}

bool statesAProblem(const std::string& word) {
  return word.starts_with("--size") || word.starts_with("-m") || word.starts_with("-n") ||
         word.starts_with("-k") || isAmong(word, "-r --precision --a_type");
}

}  // namespace

std::vector<Job> readReplayLog(const Options& options, Remarks& remarks) {
  const std::string path = options.replay.value_or("");
  std::vector<Job> jobs;
  bool hasCommands = false;
  for (const Command& command : findCommands(path)) {
    const std::string place = placeOf(path, command.line);
    const Note note = remarks.noteAt(place);
    try {
      const FlagList flags = command.isProfiled ? flagsOfYamlLine(command.words[0], note)
                                                : splitIntoFlags(command.words);
      if (auto problem = optionsOfEntry(options, flags, command.origin, note))
        jobs.push_back({std::move(*problem), place});
    } catch (const std::exception& error) {
      // A line with neither sizes nor types only speaks of the program.
      if (!command.isProfiled && std::ranges::none_of(command.words, statesAProblem)) {
        remarks.noteAt(path)(fmt::format("line {} is passed over: {}", command.line, error.what()));
        continue;
      }
      remarks.fail(place, error.what());
    }
    hasCommands = true;
  }
  require(hasCommands, "{} has no {} or {} command; WEFTLT_LOG_MASK=32 logs them", path, kOurs,
          kTheirs);
  return jobs;
}

}  // namespace weftlt::bench
