#include "pack/flags.h"

#include <getopt.h>

#include <charconv>
#include <iomanip>

#include "file/description.h"

namespace weftlt::pack {
namespace {

constexpr const char* kUsage =
    R"(weftlt-pack pads, swizzles and may quantise the linear weights of a checkpoint.

  weftlt-pack IN OUT [options]   IN is a .safetensors or .gguf file, or a model folder
  weftlt-pack --unpack IN OUT    gives the checkpoint's tensors back
  weftlt-pack --list IN          shows what is packed, or what would be

If pip installed it, IN may be the name of a model on the Hugging Face hub.
OUT is a file, or a folder that from_pretrained loads if it ends in /.
A GLOB is matched against whole names of tensors, and its flag may be repeated.

Options:
)";

struct Flag {
  const char* name;
  std::string_view value;  // empty if it takes none
  const char* help;
};

// clang-format off
constexpr Flag kFlags[] = {
    {"dtype", "NAME", "What floating weights become: int8, int4, uint4, fp8_e4m3, fp8_e5m2,\n"
                      "mxfp4, mxfp8, bf16_lossless, bfloat16, float16 or float32. Quantised ones\n"
                      "stay as they are"},
    {"group-size", "N", "How much of K shares a scale; 0 is all. Default 32, but 0 for fp8"},
    {"head-dtype", "NAME", "The same for the model's head, whose errors matter most. Under a\n"
                           "quantised --dtype the default is int8 in groups of 32"},
    {"tp", "N", "Write a shard for each of N ranks, as OUT.rank0.safetensors and so on"},
    {"join", "GATE,UP[,NAME]", "Also join the modules whose names end in GATE and UP"},
    {"no-join", "", "Do not join the known gate and up projections, nor a folder's Q, K and V"},
    {"include", "GLOB", "Pack these too"},
    {"exclude", "GLOB", "Copy these through"},
    {"keep", "GLOB", "Pack these, but keep their type"},
    {"transposed", "GLOB", "These are stored as [K, M]"},
    {"gptq-v1", "", "GPTQ zero points are stored less one, though no config says so"},
    {"gptq-v2", "", "GPTQ zero points are stored as they are, though no config says so"},
    {"force", "", "Replace files that are not weftlt-pack's own packed output"},
    {"threads", "N", "Default: all usable cores"},
    {"unpack", "", "See above"},
    {"list", "", "See above"},
    {"help", "", "Print this; also -h"},
    {"version", "", "Print the library's version"},
};
// clang-format on

Join readJoin(const std::string& given) {
  Words words;
  std::istringstream stream(given + ",");
  for (std::string word; std::getline(stream, word, ',');) words.push_back(word);
  require((words.size() == 2 || words.size() == 3) && std::ranges::count(words, "") == 0,
          "--join is ", Quoted{given}, "; it must be GATE,UP or GATE,UP,NAME");
  return {words[0], words[1], words.size() == 3 ? words[2] : words[0] + "_" + words[1]};
}

}  // namespace

Flags::Flags(Words arguments) {
  std::vector<option> known;
  for (const Flag& flag : kFlags)
    known.push_back({flag.name, flag.value.empty() ? no_argument : required_argument, nullptr, 0});
  known.emplace_back();
  arguments.insert(arguments.begin(), "weftlt-pack");
  std::vector<char*> words;
  for (std::string& argument : arguments) words.push_back(argument.data());

  constexpr const char* kInOrderAndQuiet = "-:h";
  constexpr int kPath = 1;
  const int count = static_cast<int>(words.size());
  optind = 0;
  for (int next = 1, index = 0, found = 0;
       (found = getopt_long(count, words.data(), kInOrderAndQuiet, known.data(), &index)) != -1;
       next = optind) {
    const std::string typed = arguments[next].substr(0, arguments[next].find('='));
    if (found == kPath) {
      paths_.emplace_back(optarg);
    } else if (found == 'h') {
      values_["help"];
    } else {
      require(found != ':', Quoted{typed}, " needs a value");
      require(found == 0 && typed.substr(2) == known[index].name, Quoted{arguments[next]},
              " is not an option; see --help");
      values_[known[index].name].emplace_back(optarg != nullptr ? optarg : "");
    }
  }
  paths_.insert(paths_.end(), arguments.begin() + optind, arguments.end());
}

const std::string& Flags::only(const std::string& flag) const {
  require(values_.at(flag).size() == 1, "--", flag, " is given more than once");
  return values_.at(flag).front();
}

int Flags::number(const std::string& flag) const {
  const std::string& given = only(flag);
  int value = 0;
  const auto [end, error] = std::from_chars(given.data(), given.data() + given.size(), value);
  require(error == std::errc{} && *end == '\0', "--", flag, " is ", Quoted{given},
          "; it must be a whole number under 2^31");
  return value;
}

void Flags::readFormats(Options& options) const {
  const auto named = [&](const std::string& flag, bool hasGroupSize) {
    const std::string& name = only(flag);
    const Format format = about("--" + flag, [&] { return Format::named(name); });
    require(!format.inBlocks(), "--", flag, " is ", name,
            "; weftLt holds blocks as they come, and makes none, so pack a file that has them");
    return format.type == WEFTLT_R_8I && !hasGroupSize ? kModelInt8 : format;
  };
  if (has("dtype")) options.format = named("dtype", has("group-size"));
  Format format = options.format.value_or(Format{});
  if (has("group-size")) {
    require(format.quantised(), "--group-size needs an 8-bit or 4-bit --dtype");
    format.groupSize = number("group-size");
    about("--group-size", [&] { return WeightShape{format, 1, 1}.bytes(); });
    options.format = format;
  }
  options.headFormat = format.quantised() ? kModelInt8 : options.format;
  if (has("head-dtype")) options.headFormat = named("head-dtype", false);
}

Options Flags::options() const {
  Options options;
  readFormats(options);
  options.include = {all("include")};
  options.exclude = {all("exclude")};
  options.keep = {all("keep")};
  options.transposed = {all("transposed")};
  for (const std::string& given : all("join")) options.joins.push_back(readJoin(given));
  options.joinsKnownModules = !has("no-join");
  require(!has("gptq-v1") || !has("gptq-v2"), "--gptq-v1 does not go with --gptq-v2");
  if (has("gptq-v1")) options.gptqVersion = Encoding::gptq;
  if (has("gptq-v2")) options.gptqVersion = Encoding::gptqV2;
  options.force = has("force");
  if (has("tp")) {
    options.ranks = number("tp");
    require(options.ranks >= 1 && options.ranks <= kMostRanks, "--tp is ", options.ranks,
            "; it must be from 1 to ", kMostRanks);
  }

  require(paths_.size() == (has("list") ? 1 : 2), "it takes IN and OUT, or --list IN; see --help");
  for (const auto& [name, values] : values_) {
    require(!has("unpack") || name == "unpack" || name == "threads" || name == "force", "--", name,
            " does not go with --unpack");
  }
  options.input = paths_.front();
  if (!has("list")) options.output = paths_.back();
  return options;
}

std::string usage() {
  constexpr int kHelpColumn = 25;
  std::string all = kUsage;
  for (const Flag& flag : kFlags) {
    std::string left = text("  --", flag.name, " ", flag.value);
    std::istringstream help(flag.help);
    for (std::string line; std::getline(help, line); left.clear())
      all += text(std::left, std::setw(kHelpColumn), left, line, "\n");
  }
  return all;
}

}  // namespace weftlt::pack
