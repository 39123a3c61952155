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

void mustSucceed(const std::function<void()>& step) try {
  step();
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  std::abort();
}

/// Lists and unpacks a packed file, and multiplies by its weights. What opens must also run.
void usePacked(weftLtHandle_t handle, const fs::path& path) {
  const file::PackedFile packed(path);
  for (const auto& [name, entry] : packed.entries()) {
    const auto& [format, m, k, experts] = entry.shape;
    const weftLtDataType_t type = format.type == WEFTLT_R_64F ? format.type : WEFTLT_R_32F;
    std::vector<double> x(k), y(m);
    std::vector<std::int32_t> counts(experts);
    counts.back() = 1;
    mustSucceed([&] {
      linear(handle, packed.weight(name), {x.data(), type, 1, k}, {y.data(), type, 1, m},
             {.mayRoundTokens = m % 2 == 0, .groups = counts.data()});
    });
  }
  pack::Options options = optionsFor(path);
  options.output += "-unpacked";
  pack::list(handle, options);
  pack::unpack(handle, options);
}

/// Configs, with the packer's options and the tensors' types and shapes in them.
constexpr std::array kModels{
    R"({"model_type":"llama","num_attention_heads":4,"num_key_value_heads":2,"ranks":2,"tensors":{)"
    R"("a.qkv_proj.weight":["BF16",[64,32]],"a.qkv_proj.bias":["F32",[64]],"a.o_proj.weight":["F16",[32,32]],)"
    R"("b.k_proj.weight":["F32",[16,32]],"embed_tokens.weight":["F32",[9,32]],)"
    R"("m.experts.0.w1.weight":["F32",[7,32]],"m.experts.0.w3.weight":["F32",[7,32]],)"
    R"("e.experts.gate_up_proj":["F32",[2,8,6]],"e.experts.down_proj":["F32",[2,3,8]],)"
    R"("q.down_proj.qweight":["I32",[16,8]],"q.down_proj.qzeros":["I32",[2,1]],"q.down_proj.scales":["F16",[2,8]],)"
    R"("f.down_proj.weight":["F8_E4M3",[8,256]],"f.down_proj.weight_scale":["F32",[1,2]]}})",

    R"({"pack_as":"uint4","tensors":{"q_proj.weight":["BF16",[16,40]],"k_proj.weight":["BF16",[16,40]],)"
    R"("v_proj.weight":["BF16",[16,40]],"c_fc.weight":["F16",[4,16]]}})",

    R"({"pack_as":"bf16_lossless","tensors":{"gate_proj.weight":["BF16",[9,70]],"up_proj.weight":["BF16",[9,70]]}})",

    R"({"quantization_config":{"quant_method":"awq","bits":4,"group_size":32,"version":"gemm"},"tensors":{)"
    R"("a.qweight":["I32",[64,1]],"a.qzeros":["I32",[2,1]],"a.scales":["F16",[2,8]]}})",

    R"({"quantization_config":{"quant_method":"auto-round","bits":4,"group_size":-1,"packing_format":"auto_round:gptq",)"
    R"("extra_config":{"b":{"bits":8}}},"tensors":{"a.qweight":["I32",[8,8]],"a.qzeros":["I32",[1,1]],"a.scales":["F16",[1,8]]}})",

    R"({"quantization_config":{"quant_method":"compressed-tensors","format":"mixed-precision","config_groups":{)"
    R"("0":{"weights":{"num_bits":4,"type":"int","symmetric":false,"strategy":"group","group_size":32}},)"
    R"("1":{"weights":{"num_bits":4,"type":"float","strategy":"tensor_group","group_size":16}},)"
    R"("2":{"weights":{"num_bits":8,"type":"int","strategy":"channel"}}}},"tensors":{)"
    R"("a.weight_packed":["I32",[8,8]],"a.weight_scale":["F16",[8,2]],"a.weight_zero_point":["I32",[1,2]],)"
    R"("a.weight_shape":["I32",[2],[8,64]],"b.weight_packed":["U8",[3,40]],"b.weight_scale":["F8_E4M3",[3,5]],)"
    R"("b.weight_global_scale":["F32",[1]],"c.weight":["I8",[3,9]],"c.weight_scale":["F32",[3,1]]}})",

    R"({"quantization_config":{"quant_method":"modelopt","quant_algo":"nvfp4","group_size":16},"ranks":2,"tensors":{)"
    R"("down_proj.weight":["U8",[4,64]],"down_proj.weight_scale":["F8_E4M3",[4,8]],"down_proj.weight_scale_2":["F32",[]]}})",

    R"({"quantization_config":{"quant_method":"modelopt","quant_algo":"mxfp8"},"tensors":{)"
    R"("a.weight":["F8_E4M3",[4,64]],"a.weight_scale":["U8",[4,2]]}})",

    R"({"quantization_config":{"quant_method":"fp8","weight_block_size":[4,32]},"tensors":{)"
    R"("a.weight":["F8_E4M3",[7,70]],"a.weight_scale_inv":["F32",[2,3]]}})",

    R"({"model_type":"gpt_oss","quantization_config":{"quant_method":"mxfp4"},"tensors":{)"
    R"("experts.gate_up_proj_blocks":["U8",[2,6,2,16]],"experts.gate_up_proj_scales":["U8",[2,6,2]],)"
    R"("experts.gate_up_proj_bias":["BF16",[2,6]]}})"};

/// Whatever is packed must also open. A tensor's bytes are 1, unless a list of words follows.
void packModel(weftLtHandle_t handle, const std::string& text) {
  const nlohmann::json config = file::parseObject(text, {.depth = 8, .listLength = 8});
  for (const nlohmann::json& value : config.flatten())
    client::require(!value.is_number_float(), "a number that is not whole may fit no integer");
  nlohmann::json header;
  std::string data;
  for (const auto& [name, given] : config.at("tensors").items()) {
    const file::TensorInfo tensor{name, given.at(0), given.at(1)};
    client::require(tensor.size() < 1 << 16, "a large tensor would only slow the search");
    header[name] = {{"dtype", tensor.dtype},
                    {"shape", tensor.shape},
                    {"data_offsets", {data.size(), data.size() + tensor.size()}}};
    std::string bytes;
    for (const std::int32_t word : given.size() > 2 ? given[2] : nlohmann::json::array())
      bytes.append(reinterpret_cast<const char*>(&word), sizeof word);
    bytes.resize(tensor.size(), 1);
    data += bytes;
  }
  write("config.json", text);
  pack::Options options = optionsFor(write("model", test::safetensorsFile(header.dump(), data)));
  options.output += "-folder/";
  options.ranks = std::clamp(config.value("ranks", 0), 0, 8);
  if (config.contains("pack_as")) options.format = Format::named(config.value("pack_as", ""));
  pack::pack(handle, options);
  for (int rank = 0; rank < options.ranks; ++rank)
    mustSucceed(
        [&] { file::PackedFile(options.output / file::text("model.rank", rank, ".safetensors")); });
  if (options.ranks == 0)
    mustSucceed([&] { usePacked(handle, options.output / "model.safetensors"); });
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
  std::vector<std::string> seeds;
  std::function<void(const std::string&)> read;
};

Reader readerNamed(const std::string& name) {
  static const Handle kCpu(WEFTLT_DEVICE_CPU);
  const fs::path pinned = variable("WEFTLT_FUZZ_PINNED");
  const Halves model(contentsOf(pinned / "model.safetensors"));
  const auto headerOf = [&](const char* file) {
    const Halves packed(contentsOf(pinned / file));
    return Reader{{packed.header}, [=](const std::string& text) {
                    usePacked(kCpu, write("packed", test::safetensorsFile(text, packed.data)));
                  }};
  };
  const std::map<std::string, Reader> readers{
      {"safetensors",
       {{model.header},
        [=](const std::string& text) {
          pack::pack(kCpu, optionsFor(write("model", test::safetensorsFile(text, model.data))));
        }}},
      {"gguf",
       {{contentsOf(pinned / "blocks.gguf")},
        [](const std::string& text) { pack::pack(kCpu, optionsFor(write("model", text))); }}},
      {"index",
       {{R"({"weight_map":{"a.weight":"shard","c.qweight":"shard","c.qzeros":"shard","c.scales":"shard"},)"
         R"("quantization_config":{"quant_method":"gptq","bits":4,"group_size":32,"dynamic":{"x":{}}}})"},
        [=](const std::string& text) {
          write("shard", test::safetensorsFile(model.header, model.data));
          write("config.json", text);
          pack::pack(kCpu, optionsFor(write("model.safetensors.index.json", text)));
        }}},
      {"model",
       {{kModels.begin(), kModels.end()}, [](const std::string& text) { packModel(kCpu, text); }}},
      {"packed", headerOf("packed-1.safetensors")},
      {"blocks", headerOf("packed-blocks-1.safetensors")},
      // The whole file, since its data has places that the kernels follow.
      {"lossless",
       {{contentsOf(pinned / "packed-lossless-1.safetensors")},
        [](const std::string& text) { usePacked(kCpu, write("packed", text)); }}},
      {"tuning",
       {{contentsOf(pinned / "version-1.tuning")},
        [](const std::string& text) {
          setenv("WEFTLT_TUNING_FILE", write("tuning", text).c_str(), 1);
          const Handle tuned(WEFTLT_DEVICE_CPU);
        }}},
      {"replay", {{kLog}, readLog}},
      {"yaml", {{kProblems}, readProblems}}};
  return readers.at(name);
}

const Reader& reader() {
  static const Reader kReader = readerNamed(variable("WEFTLT_FUZZ_READER"));
  return kReader;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  for (int index = 0; const std::string& seed : reader().seeds) {
    write(file::text("corpus/seed", index++), seed);
    reader().read(seed);  // a seed that is refused would lead nowhere
  }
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
