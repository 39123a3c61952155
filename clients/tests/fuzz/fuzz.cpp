// Feeds one of the readers of files. It may refuse anything, but must not crash, hang or leak.
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <functional>

#include "bench/replay_log.h"
#include "bench/yaml_file.h"
#include "common/require.h"
#include "file/json_limits.h"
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
  options.gptqVersion = file::Encoding::gptq;
  options.force = true;
  return options;
}

/// A config, with the number of ranks and the tensors' types and shapes in it.
constexpr const char* kBlocks =
    R"({"model_type":"llama","num_attention_heads":4,"num_key_value_heads":2,"ranks":2,"tensors":{)"
    R"("a.qkv_proj.weight":["BF16",[64,32]],"a.qkv_proj.bias":["F32",[64]],"a.o_proj.weight":["F16",[32,32]],)"
    R"("b.k_proj.weight":["F32",[16,32]],"embed_tokens.weight":["F32",[9,32]],)"
    R"("m.experts.0.w1.weight":["F32",[7,32]],"m.experts.0.w3.weight":["F32",[7,32]],)"
    R"("e.experts.gate_up_proj":["F32",[2,8,6]],"e.experts.down_proj":["F32",[2,3,8]],)"
    R"("q.down_proj.qweight":["I32",[16,8]],"q.down_proj.qzeros":["I32",[2,1]],"q.down_proj.scales":["F16",[2,8]],)"
    R"("f.down_proj.weight":["F8_E4M3",[8,256]],"f.down_proj.weight_scale":["F32",[1,2]]}})";

/// Whatever is packed must also open.
void packInShards(weftLtHandle_t handle, const std::string& text) {
  const nlohmann::json config = file::parseObject(text, {.depth = 8, .listLength = 8});
  nlohmann::json header;
  std::uint64_t size = 0;
  for (const auto& [name, given] : config.at("tensors").items()) {
    const file::TensorInfo tensor{name, given.at(0), given.at(1)};
    client::require(tensor.size() < 1 << 16, "a large tensor would only slow the search");
    header[name] = {{"dtype", tensor.dtype},
                    {"shape", tensor.shape},
                    {"data_offsets", {size, size + tensor.size()}}};
    size += tensor.size();
  }
  write("config.json", text);
  pack::Options options =
      optionsFor(write("model", test::safetensorsFile(header.dump(), std::string(size, 1))));
  options.ranks = std::clamp(config.at("ranks").get<int>(), 1, 8);
  pack::pack(handle, options);
  try {
    for (int rank = 0; rank < options.ranks; ++rank)
      file::PackedFile(file::text(options.output.string(), ".rank", rank));
  } catch (const Error& error) {
    std::fputs(error.what(), stderr);
    std::abort();
  }
}

constexpr const char* kLog =
    "weftlt-bench -m 4 -n 2 --lda 8 --a_type u4_r --scaleA 3 --zero_points --row_major b,d\n"
    "weftlt-bench --grouped_gemm --group_counts 1,2 --alpha 1.5 --activation_type relu\n"
    "hipblaslt-bench --grouped_gemm -m 1 -m 2 --scaleA 1009 --splitk 2 \\\n --scaleD > out\n"
    "- { function: matmul, transA: N, transB: T, a_type: s, b_type: s, c_type: s, d_type: s, "
    "compute_type: s }\n";

constexpr const char* kProblems = R"(---
include: common
Tests:
- { function: { matmul: [*p] }, M: 1..3..2, N: [0x2], alpha: .NaN, adaptive: yes }
- { <<: [*p], grouped_gemm: 2, lda: 9, matrix_size: [{ M: 1, N: 2, K: 3 }], use_ext: true }
)";

void passOver(std::string_view /*message*/) {}

void readLog(const std::string& text) {
  bench::Options options;
  options.replay = write("log", text);
  bench::Remarks remarks(passOver);
  bench::readReplayLog(options, remarks);
}

void readProblems(const std::string& text) {
  write("common",
        "Defaults: { K: 8 }\np: &p { transA: N, transB: T, a_type: f8_fnuz_r, b_type: f16_r, "
        "c_type: f16_r, d_type: f16_r, compute_type: c_f32_r }");
  bench::Options options;
  options.yaml = write("problems", text);
  bench::Remarks remarks(passOver);
  bench::readYamlFile(options, remarks, 8);  // more problems would only slow the search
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
  const Halves blocks(contentsOf(pinned / "packed-blocks-1.safetensors"));
  const std::map<std::string, Reader> readers{
      {"safetensors",
       {model.header,
        [=](const std::string& text) {
          pack::pack(kCpu, optionsFor(write("model", test::safetensorsFile(text, model.data))));
        }}},
      {"gguf",
       {contentsOf(pinned / "blocks.gguf"),
        [](const std::string& text) { pack::pack(kCpu, optionsFor(write("model", text))); }}},
      {"blocks",
       {blocks.header,
        [=](const std::string& text) {
          const fs::path path = write("packed", test::safetensorsFile(text, blocks.data));
          pack::unpack(kCpu, optionsFor(path));
        }}},
      {"index",
       {R"({"weight_map":{"a.weight":"shard","c.qweight":"shard","c.qzeros":"shard","c.scales":"shard"},)"
        R"("quantization_config":{"quant_method":"gptq","bits":4,"group_size":32,"dynamic":{"x":{}}}})",
        [=](const std::string& text) {
          write("shard", test::safetensorsFile(model.header, model.data));
          write("config.json", text);
          pack::pack(kCpu, optionsFor(write("model.safetensors.index.json", text)));
        }}},
      {"shard", {kBlocks, [](const std::string& text) { packInShards(kCpu, text); }}},
      {"packed",
       {packed.header,
        [=](const std::string& text) {
          const fs::path path = write("packed", test::safetensorsFile(text, packed.data));
          pack::unpack(kCpu, optionsFor(path));
        }}},
      {"tuning",
       {contentsOf(pinned / "version-1.tuning"),
        [](const std::string& text) {
          setenv("WEFTLT_TUNING_FILE", write("tuning", text).c_str(), 1);
          const Handle tuned(WEFTLT_DEVICE_CPU);
        }}},
      {"replay", {kLog, readLog}},
      {"yaml", {kProblems, readProblems}}};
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
