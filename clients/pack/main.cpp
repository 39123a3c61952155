#include <malloc.h>

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <boost/program_options.hpp>
#include <csignal>
#include <iostream>

#include "common/command_line.h"
#include "file/description.h"
#include "pack/commands.h"
#include "pack/staging.h"

namespace weftlt::pack {
namespace {

namespace po = boost::program_options;
using Words = std::vector<std::string>;

constexpr const char* kUsage =
    R"(weftlt-pack pads, swizzles and may quantise the linear weights of a checkpoint.

  weftlt-pack IN OUT [options]   IN is a .safetensors file or a model folder
  weftlt-pack --unpack IN OUT    gives the checkpoint's tensors back
  weftlt-pack --list IN          shows what is packed, or what would be

OUT is a file, or a model folder with its config and tokenizer if it ends in /.
A GLOB is matched against whole names of tensors, and its flag may be repeated.

)";

po::options_description listedFlags() {
  const auto globs = [] { return po::value<Words>()->value_name("GLOB"); };
  po::options_description flags("Options", 100);
  // clang-format off
  flags.add_options()
      ("dtype", po::value<std::string>()->value_name("NAME"),
       "What floating weights become: int8, int4, uint4, fp8_e4m3, fp8_e5m2, mxfp4, bfloat16, float16 "
       "or float32. Quantised ones stay as they are")
      ("group-size", po::value<std::int64_t>()->value_name("N"),
       "How much of K shares a scale; 0 is all. Default 32 for 4 bits, and 0 for 8")
      ("head-dtype", po::value<std::string>()->value_name("NAME"),
       "The same for the model's head, whose errors matter most. Under a quantised --dtype the default is int8 "
       "in groups of 32")
      ("tp", po::value<int>()->value_name("N"), "Write one shard for each of N ranks, as OUT.rank0.safetensors and so on")
      ("join", po::value<Words>()->value_name("GATE,UP[,NAME]"), "Also join the modules whose names end in GATE and UP")
      ("no-join", "Do not join the gate and up projections of the known families")
      ("include", globs(), "Pack these too")
      ("exclude", globs(), "Copy these through")
      ("keep", globs(), "Pack these, but keep their type")
      ("transposed", globs(), "These are stored as [K, M]")
      ("gptq-v1", "GPTQ zero points are stored less one, though no config says so")
      ("gptq-v2", "GPTQ zero points are stored as they are, though no config says so")
      ("force", "Replace files that are not weftlt-pack's own packed output")
      ("threads", po::value<int>()->value_name("N"), "Default: all usable cores")
      ("unpack", "See above")
      ("list", "See above")
      ("help,h", "Print this")
      ("version", "Print the library's version");
  // clang-format on
  return flags;
}

Words wordsOf(const po::variables_map& values, const char* name) {
  return values.contains(name) ? values[name].as<Words>() : Words{};
}

Join readJoin(const std::string& text) {
  Words words;
  boost::split(words, text, boost::is_any_of(","));
  require((words.size() == 2 || words.size() == 3) && std::ranges::count(words, "") == 0,
          "--join is ", Quoted{text}, "; it must be GATE,UP or GATE,UP,NAME");
  return {words[0], words[1], words.size() == 3 ? words[2] : words[0] + "_" + words[1]};
}

Options readOptions(const po::variables_map& values) {
  Options options;
  if (values.contains("dtype"))
    options.format =
        about("--dtype", [&] { return Format::named(values["dtype"].as<std::string>()); });
  if (values.contains("group-size")) {
    Format format = options.format.value_or(Format{});
    require(format.quantised(), "--group-size needs an 8-bit or 4-bit --dtype");
    format.groupSize = values["group-size"].as<std::int64_t>();
    about("--group-size", [&] { return WeightShape{format, 1, 1}.bytes(); });
    options.format = format;
  }
  options.headFormat = options.format.value_or(Format{}).quantised()
                           ? Format{WEFTLT_R_8I, WEFTLT_R_16F, 32}
                           : options.format;
  if (values.contains("head-dtype"))
    options.headFormat = about(
        "--head-dtype", [&] { return Format::named(values["head-dtype"].as<std::string>()); });
  options.include = {wordsOf(values, "include")};
  options.exclude = {wordsOf(values, "exclude")};
  options.keep = {wordsOf(values, "keep")};
  options.transposed = {wordsOf(values, "transposed")};
  for (const std::string& text : wordsOf(values, "join")) options.joins.push_back(readJoin(text));
  options.joinsKnownPairs = !values.contains("no-join");
  require(!values.contains("gptq-v1") || !values.contains("gptq-v2"),
          "--gptq-v1 does not go with --gptq-v2");
  if (values.contains("gptq-v1")) options.gptqVersion = Encoding::gptq;
  if (values.contains("gptq-v2")) options.gptqVersion = Encoding::gptqV2;
  options.force = values.contains("force");
  if (values.contains("tp")) {
    options.ranks = values["tp"].as<int>();
    require(options.ranks >= 1 && options.ranks <= kMostRanks, "--tp is ", options.ranks,
            "; it must be from 1 to ", kMostRanks);
  }
  return options;
}

void run(int argc, const char* const* argv) {
  po::options_description all;
  all.add(listedFlags()).add_options()("path", po::value<Words>());
  po::positional_options_description positional;
  po::variables_map values;
  po::store(client::parserOf({argv + 1, argv + argc})
                .options(all)
                .positional(positional.add("path", -1))
                .run(),
            values);
  if (values.contains("help")) {
    std::cout << kUsage << listedFlags();
    return;
  }
  if (values.contains("version"))
    return fmt::print("weftLt {}.{}.{}\n", WEFTLT_VER_MAJOR, WEFTLT_VER_MINOR, WEFTLT_VER_PATCH);

  Options options = readOptions(values);
  const Words paths = wordsOf(values, "path");
  require(paths.size() == (values.contains("list") ? 1 : 2),
          "it takes IN and OUT, or --list IN; see --help");
  for (const auto& [name, value] : values) {
    require(!values.contains("unpack") || name == "unpack" || name == "path" || name == "threads" ||
                name == "force",
            "--", name, " does not go with --unpack");
  }
  options.input = paths.front();
  options.output = paths.back();
  if (values.contains("list")) return list(options);

  const Handle cpu(WEFTLT_DEVICE_CPU);
  if (values.contains("threads")) check(weftLtSetThreadCount(cpu, values["threads"].as<int>()));
  if (values.contains("unpack")) return unpack(cpu, options);

  int threads = 0;
  check(weftLtGetThreadCount(cpu, &threads));
  options.twoAtOnce = threads > 1;
  if (options.twoAtOnce) check(weftLtSetThreadCount(cpu, threads - 1));
  pack(cpu, options);
}

}  // namespace
}  // namespace weftlt::pack

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // so that a limit on a file's size is an error like a full disk
  weftlt::pack::discardStagedFilesOnSignals();
#ifdef __GLIBC__
  // Each tensor's slab then takes the last one's pages, where new ones would cost a fifth of the
  // time.
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
#endif
  try {
    weftlt::pack::run(argc, argv);
    if (std::fflush(stdout) != 0) throw std::runtime_error("standard output cannot be written");
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "weftlt-pack: %s\n", weftlt::file::printable(error.what(), 2000).c_str());
    return 1;
  }
}
