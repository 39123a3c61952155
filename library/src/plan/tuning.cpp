#include "plan/tuning.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <vector>
#include <weftlt/weftlt_spellings.hpp>

#include "core/environment.h"
#include "core/log.h"
#include "core/text_file.h"
#include "cpu/machine/detect.h"
#include "cpu/machine/isa.h"
#include "format/table.h"
#include "plan/kernel_table.h"

namespace weftlt {
namespace {

using Word = spellings::Spelling<Index>;

constexpr std::string_view kHeading = WEFTLT_TUNING_HEADING;
constexpr std::string_view kHeadingName = kHeading.substr(0, kHeading.find(' '));
constexpr std::size_t kMostEntries = 1'000'000;

constexpr auto kTypeWords = [] {
  constexpr auto kIsBlocks = [](const weftLtFormat_t& format) { return liesInBlocks(format.type); };
  std::array<Word, spellings::kElementTypes.size() + std::ranges::count_if(kFormats, kIsBlocks)>
      words;
  Word* next = words.data();
  for (const auto& [text, type] : spellings::kElementTypes) *next++ = {text, type};
  for (const weftLtFormat_t& format : kFormats) {
    if (kIsBlocks(format)) *next++ = {format.name, format.type};
  }
  return words;
}();

constexpr auto kOrderWords =
    std::to_array<Word>({{"swizzled", 0}, {"contiguous", 1}, {"strided", 2}});

Index orderOf(const Matrix& matrix) {
  return matrix.swizzled ? 0 : matrix.innerStride == 1 ? 1 : 2;
}

Index groupOf(const Scales& scales) {
  return scales.depthShift != Scales::kAll ? scales.groupDepth() : 0;
}

/// One part of what tells problems apart. Without words, it is written as a number.
struct Field {
  std::string_view name;
  Index (*of)(const Problem&);
  std::span<const Word> words = {};
};

#define WEFTLT_OF(value) [](const Problem& problem) -> Index { return (value); }

// The thread count is not among them, so that a result has the same bits at every count.
constexpr auto kFields = std::to_array<Field>({
    {"m", WEFTLT_OF(problem.m())},
    {"n", WEFTLT_OF(problem.n())},
    {"k", WEFTLT_OF(problem.k())},
    {"batches", WEFTLT_OF(problem.batches)},
    {"a_type", WEFTLT_OF(problem.weight.type), kTypeWords},
    {"b_type", WEFTLT_OF(problem.tokens.type), kTypeWords},
    {"d_type", WEFTLT_OF(problem.d.type), kTypeWords},
    {"a_order", WEFTLT_OF(orderOf(problem.weight)), kOrderWords},
    {"b_order", WEFTLT_OF(orderOf(problem.tokens)), kOrderWords},
    {"d_order", WEFTLT_OF(orderOf(problem.d)), kOrderWords},
    {"a_group", WEFTLT_OF(groupOf(problem.weightScales))},
    {"b_group", WEFTLT_OF(groupOf(problem.tokenScales))},
    {"rounded", WEFTLT_OF(problem.mayRoundTokens)},
    {"gated", WEFTLT_OF(problem.gate != Gate::none)},
    {"grouped", WEFTLT_OF(problem.groups.present())},
});

using Key = std::array<Index, kFields.size()>;

Key keyOf(const Problem& problem) {
  Key key;
  std::ranges::transform(kFields, key.begin(),
                         [&](const Field& field) { return field.of(problem); });
  return key;
}

std::string hardwareOf(const Context& context) {
  if (context.device == WEFTLT_DEVICE_CPU)
    return concat(cpu::modelName(), "/", traitsOf(cpu::bestIsa(context.machine)).name);
  return concat("sm_", context.computeCapability, "/", context.multiprocessors);
}

/// The name=value pairs of one line, in any order.
class Entry {
 public:
  explicit Entry(std::string_view line) {
    while (!line.empty()) {
      const std::size_t equals = line.find('=');
      require(equals != std::string_view::npos, "\"", line, "\" is not of the form name=value");
      const std::string_view name = trimmed(line.substr(0, equals));
      line = trimmed(line.substr(equals + 1));
      const std::string_view value = line.substr(0, line.find_first_of(" \t"));
      require(values_.emplace(name, value).second, "it has ", name, " twice");
      line = trimmed(line.substr(value.size()));
    }
  }

  std::string_view take(std::string_view name) {
    const auto node = values_.extract(name);
    require(!node.empty(), "it has no ", name, "=");
    return node.mapped();
  }

  Index take(const Field& field) {
    const std::string_view text = take(field.name);
    if (!field.words.empty()) {
      const auto word = std::ranges::find(field.words, text, &Word::text);
      require(word != field.words.end(), field.name, " is \"", text,
              "\"; it must be a word such as ", field.words[0].text);
      return word->value;
    }
    Index number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    require(error == std::errc{} && end == text.end() && number >= 0, field.name, " is \"", text,
            "\"; it must be a whole number");
    return number;
  }

  void requireAllTaken() const {
    if (!values_.empty())
      fail(WEFTLT_STATUS_INVALID_VALUE, "\"", values_.begin()->first,
           "\" is not a field of an entry");
  }

 private:
  std::map<std::string_view, std::string_view> values_;
};

void checkHeading(std::string_view line) {
  require(line.starts_with(kHeadingName), "a tuning file begins with \"", kHeading, "\"");
  const std::string_view version = trimmed(line.substr(kHeadingName.size()));
  require(version == trimmed(kHeading.substr(kHeadingName.size())), "its version is \"", version,
          "\", and this library reads \"", kHeading, "\"");
}

}  // namespace

struct Tuning {
  std::map<Key, const Kernel*> kernels;
};

void plan::loadTuning(Context& context) {
  const auto path = environmentText("WEFTLT_TUNING_FILE");
  if (!path) return;
  const std::string hardware = hardwareOf(context);
  auto tuning = std::make_shared<Tuning>();
  std::size_t lines = 0;

  const auto readLine = [&](std::string_view line, std::size_t number) {
    line = trimmed(line.substr(0, line.find('#')));
    if (line.empty()) return;
    // A heading further down is from files that were joined.
    if (lines++ == 0 || line.starts_with(kHeadingName)) return checkHeading(line);
    require(lines <= kMostEntries + 1, "the limit is ", kMostEntries, " entries");

    Entry entry(line);
    Key key;
    std::ranges::transform(kFields, key.begin(),
                           [&](const Field& field) { return entry.take(field); });
    const std::string_view itsHardware = entry.take("hardware");
    const std::string_view name = entry.take("kernel");
    entry.requireAllTaken();

    const auto passOver = [&](const auto&... reason) {
      logging::write(logging::Level::error, "weftLtCreate", "warning: ", *path, ", line ", number,
                     " is passed over: ", reason...);
    };
    if (itsHardware != hardware)
      return passOver("it is for ", itsHardware, ", and this is ", hardware);
    const auto kernel = std::ranges::find(kernels(), name, &Kernel::name);
    if (kernel == kernels().end()) return passOver("this library has no kernel named ", name);
    tuning->kernels[key] = &*kernel;
  };
  try {
    forEachLine(*path, readLine);
  } catch (const std::invalid_argument& error) {
    fail(WEFTLT_STATUS_INVALID_VALUE, "the tuning file ", error.what());
  }
  require(lines > 0, "the tuning file ", *path,
          " is empty; one begins with \"" WEFTLT_TUNING_HEADING "\"");
  context.tuning = std::move(tuning);
}

const Kernel* plan::tunedKernel(const Context& context, const Problem& problem) {
  // An entry is for one N, and under batch invariance the kernel must not depend on N.
  if (context.tuning == nullptr || problem.batchInvariant) return nullptr;
  const auto found = context.tuning->kernels.find(keyOf(problem));
  return found != context.tuning->kernels.end() ? found->second : nullptr;
}

std::string plan::tuningEntry(const Context& context, const Problem& problem,
                              const Kernel& kernel) {
  std::string entry = "hardware=" + hardwareOf(context);
  for (const Field& field : kFields) {
    const Index value = field.of(problem);
    entry += concat(" ", field.name, "=");
    entry += field.words.empty()
                 ? concat(value)
                 : concat(std::ranges::find(field.words, value, &Word::value)->text);
  }
  return concat(entry, " kernel=", kernel.name);
}

}  // namespace weftlt
