// Feeds one of the readers of files. It may refuse anything, but must not crash, hang or leak.
#include <cstdlib>
#include <fstream>
#include <functional>

#include "bench/replay_log.h"
#include "common/packed_file.h"
#include "pack/commands.h"
#include "tests/safetensors_file.h"

namespace {

namespace fs = std::filesystem;
using namespace weftlt;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  client::require(value != nullptr, "{} is not set; run.sh sets it", name);
  return value;
}

std::string contentsOf(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

fs::path write(const fs::path& name, const std::string& contents) {
  const fs::path path = variable("WEFTLT_FUZZ_FOLDER") / name;
  std::ofstream(path, std::ios::binary) << contents;
  return path;
}

/// A safetensors file. Only its header is fuzzed, since a wrong length before it ends the reading.
struct Halves {
  std::string header, data;

  explicit Halves(const std::string& file) {
    std::uint64_t length = 0;
    file.copy(reinterpret_cast<char*>(&length), sizeof length);
    header = trimmed(file.substr(sizeof length, length));
    data = file.substr(sizeof length + length);
  }

  static std::string trimmed(const std::string& text) {
    return text.substr(0, text.find_last_not_of(' ') + 1);
  }
};

pack::Options optionsFor(const fs::path& input) {
  pack::Options options;
  options.input = input;
  options.output = variable("WEFTLT_FUZZ_FOLDER") + "/output";
  return options;
}

struct Reader {
  std::string seed;
  std::function<void(const std::string&)> read;
};

Reader readerNamed(const std::string& name) {
  static const Handle kCpu(WEFTLT_DEVICE_CPU);
  const fs::path pinned = variable("WEFTLT_FUZZ_PINNED");
  const Halves model(contentsOf(pinned / "model.safetensors"));
  const Halves packed(contentsOf(pinned / "packed-1.safetensors"));
  const std::map<std::string, Reader> readers{
      {"safetensors",
       {model.header,
        [=](const std::string& text) {
          pack::pack(kCpu, optionsFor(write("model", test::safetensorsFile(text, model.data))));
        }}},
      {"index",
       {R"({"weight_map":{"a.weight":"shard"},"num_attention_heads":2,"num_key_value_heads":1,)"
        R"("quantization_config":{"bits":4,"group_size":32,"weight_block_size":[128,128]}})",
        [=](const std::string& text) {
          write("shard", test::safetensorsFile(model.header, model.data));
          write("config.json", text);
          pack::Options options = optionsFor(write("model.safetensors.index.json", text));
          options.ranks = static_cast<int>(text.size() % 3);
          pack::list(options);
        }}},
      {"packed",
       {packed.header,
        [=](const std::string& text) {
          pack::unpack(kCpu, optionsFor(write("packed", test::safetensorsFile(text, packed.data))));
        }}},
      {"tuning",
       {contentsOf(pinned / "version-1.tuning"),
        [](const std::string& text) {
          setenv("WEFTLT_TUNING_FILE", write("tuning", text).c_str(), 1);
          const Handle tuned(WEFTLT_DEVICE_CPU);
        }}},
      {"replay",
       {"weftlt-bench -m 4 -n 2 --lda 8 --a_type u4_r --scaleA 3 --zero_points --row_major b,d\n"
        "hipblaslt-bench --grouped_gemm --group_counts 1,2 --alpha 1.5 --activation_type relu\n",
        [](const std::string& text) {
          bench::Options options;
          options.replay = write("log", text);
          bench::readReplayLog(options);
        }}}};
  return readers.at(name);
}

const Reader& reader() {
  static const Reader kReader = readerNamed(variable("WEFTLT_FUZZ_READER"));
  return kReader;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  write("corpus/seed", reader().seed);
  reader().read(reader().seed);  // a seed that is refused would lead nowhere
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    reader().read({reinterpret_cast<const char*>(data), size});
  } catch (const std::exception& refusal) {
    if (*refusal.what() == 0) std::abort();
  }
  return 0;
}
// NOLINTEND(readability-identifier-naming)
