// Runs one feed-forward block of a real checkpoint twice: on packed weights with the gate fused,
// and on the weights as they come, unfused. Prints the error and the time of each.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/program_options.hpp>
#include <chrono>
#include <cmath>
#include <functional>
#include <iostream>
#include <numeric>
#include <random>
#include <vector>
#include <weftlt/safetensors.hpp>

#include "common/command_line.h"
#include "reference/matmul.h"
#include "sample.hpp"

namespace {

namespace po = boost::program_options;
namespace reference = weftlt::reference;
using weftlt::file::Safetensors;
using weftlt::file::StoredTensor;

/// y = down(activation(gate(x)) * up(x)).
struct Block {
  const StoredTensor& gate;
  const StoredTensor& up;
  const StoredTensor& down;
  bool gelu;

  std::int64_t inner() const { return static_cast<std::int64_t>(gate.shape[0]); }
  std::int64_t hidden() const { return static_cast<std::int64_t>(gate.shape[1]); }

  double activate(double x) const {
    return reference::activate(gelu ? reference::Activation::gelu : reference::Activation::swish,
                               x);
  }
};

Block findBlock(const Safetensors& file, int layer) {
  const std::string t5 = fmt::format("encoder.block.{}.layer.1.DenseReluDense.", layer);
  const bool isT5 = file.tensors().contains(t5 + "wi_0.weight");
  const auto weight = [&](const char* t5Name, const char* llamaName) -> const StoredTensor& {
    return file.at(isT5 ? fmt::format("{}{}.weight", t5, t5Name)
                        : fmt::format("model.layers.{}.mlp.{}.weight", layer, llamaName));
  };
  const Block block{weight("wi_0", "gate_proj"), weight("wi_1", "up_proj"),
                    weight("wo", "down_proj"), isT5};

  const auto& shape = block.gate.shape;
  if (shape.size() != 2 || block.gate.bytes.empty() || block.up.shape != shape ||
      block.down.shape != std::vector{shape[1], shape[0]} || block.up.dtype != block.gate.dtype) {
    throw std::runtime_error(block.gate.name + " and its partners must be [I, H], [I, H] of the " +
                             "same dtype, and [H, I]");
  }
  return block;
}

/// A file's tensors may lie at any alignment, so they are copied, one after another.
Array<std::byte> load(weftLtHandle_t handle, std::initializer_list<const StoredTensor*> tensors) {
  Array<std::byte> bytes(handle, tensors.size() * (*tensors.begin())->bytes.size());
  std::byte* end = bytes.data();
  for (const StoredTensor* tensor : tensors) end = std::ranges::copy(tensor->bytes, end).out;
  return bytes;
}

void linear(weftLtHandle_t handle, weftLtEpilogue_t epilogue, const void* weight,
            weftLtMatrixLayoutOpaque_t layout, std::span<const float> x, std::span<float> y,
            std::int64_t tokens) {
  auto desc = linearLayer(epilogue);
  auto in = layoutOf(WEFTLT_R_32F, std::ssize(x) / tokens, tokens);
  auto out = layoutOf(WEFTLT_R_32F, std::ssize(y) / tokens, tokens);
  const float alpha = 1;
  const float beta = 0;
  check(weftLtMatmul(handle, &desc, &alpha, weight, &layout, x.data(), &in, &beta, nullptr, nullptr,
                     y.data(), &out, nullptr, nullptr, 0, nullptr));
}

/// The weight times each token, in double precision.
std::vector<double> project(const StoredTensor& weight, const std::vector<double>& x) {
  const std::size_t m = weight.shape[0];
  const std::size_t k = weight.shape[1];
  const weftLtDataType_t type = weight.type();
  std::vector<double> y(x.size() / k * m);
  for (std::size_t i = 0; i < m * k; ++i) {
    const double value = reference::decode(type, &weight.bytes[i * reference::sizeOf(type)]);
    for (std::size_t token = 0; token < x.size() / k; ++token) {
      y[token * m + i / k] += value * x[token * k + i % k];
    }
  }
  return y;
}

double relativeError(const Block& block, std::span<const float> x, std::span<const float> y) {
  const std::vector<double> input(x.begin(), x.end());
  std::vector<double> inner = project(block.gate, input);
  std::ranges::transform(inner, project(block.up, input), inner.begin(),
                         [&](double gate, double up) { return block.activate(gate) * up; });
  const std::vector<double> expected = project(block.down, inner);
  double error = 0;
  for (std::size_t i = 0; i < y.size(); ++i) error += std::pow(y[i] - expected[i], 2);
  const double norm = std::inner_product(expected.begin(), expected.end(), expected.begin(), 0.0);
  return std::sqrt(norm > 0 ? error / norm : error);
}

struct Path {
  const char* name;
  std::function<void()> run;
  std::vector<double> microseconds = {};
};

/// By turns, so that a drift in the machine's speed touches all alike.
void timeByTurns(std::span<Path> paths) {
  for (int round = 0; round < 101; ++round) {
    for (Path& path : paths) {
      path.run();
      const auto start = std::chrono::steady_clock::now();
      path.run();
      const std::chrono::duration<double, std::micro> time =
          std::chrono::steady_clock::now() - start;
      path.microseconds.push_back(time.count());
    }
  }
}

bool run(weftLtHandle_t handle, const Block& block, std::int64_t tokens) {
  const std::int64_t inner = block.inner();
  const std::int64_t hidden = block.hidden();
  const Array<std::byte> gateUp = load(handle, {&block.gate, &block.up});
  const Array<std::byte> down = load(handle, {&block.down});
  const PackedWeight packedGateUp(handle, block.gate.type(), 2 * inner, hidden, gateUp.data());
  const PackedWeight packedDown(handle, block.down.type(), hidden, inner, down.data());

  const Array<float> x(handle, tokens * hidden), y(handle, tokens * hidden);
  const Array<float> gate(handle, tokens * inner), up(handle, tokens * inner);
  std::mt19937 random(1);
  std::ranges::generate(x, [&] { return std::normal_distribution<float>()(random); });

  const auto fused = [&] {
    linear(handle, block.gelu ? WEFTLT_EPILOGUE_GEGLU : WEFTLT_EPILOGUE_SWIGLU,
           packedGateUp.bytes.data(), packedGateUp.layout, x, gate, tokens);
    linear(handle, WEFTLT_EPILOGUE_DEFAULT, packedDown.bytes.data(), packedDown.layout, gate, y,
           tokens);
    synchronize(handle);
  };
  const auto unfused = [&] {
    const auto plain = layoutOf(block.gate.type(), hidden, inner);
    linear(handle, block.gelu ? WEFTLT_EPILOGUE_GELU : WEFTLT_EPILOGUE_SWISH_EXT, gateUp.data(),
           plain, x, gate, tokens);
    linear(handle, WEFTLT_EPILOGUE_DEFAULT, &gateUp[gateUp.size() / 2], plain, x, up, tokens);
    synchronize(handle);
    std::ranges::transform(gate, up, gate.begin(), std::multiplies{});
    linear(handle, WEFTLT_EPILOGUE_DEFAULT, down.data(), layoutOf(block.down.type(), inner, hidden),
           gate, y, tokens);
    synchronize(handle);
  };
  std::array paths{Path{"packed, fused", fused}, Path{"unpacked, unfused", unfused}};
  timeByTurns(paths);

  fmt::print("{}: {} -> {} -> {}, {} weights, {} f32 tokens, repeated in cache\n", block.gate.name,
             hidden, inner, hidden, block.gate.dtype, tokens);
  bool right = true;
  for (Path& path : paths) {
    path.run();
    const double error = relativeError(block, x, y);
    std::ranges::sort(path.microseconds);
    fmt::print("{:18} {:9.1f} us   relative error {:.1e}\n", path.name,
               path.microseconds[path.microseconds.size() / 2], error);
    right &= error < 1e-5;
  }
  return right;
}

}  // namespace

int main(int argc, char** argv) try {
  std::string path;
  std::string backend;
  int layer = 0;
  int tokens = 0;
  po::options_description flags(
      "checkpoint_ffn MODEL.safetensors, of the Llama or the T5 v1.1 family");
  flags.add_options()                                                              //
      ("file", po::value(&path), "The checkpoint")                                 //
      ("layer", po::value(&layer)->default_value(0), "Which block")                //
      ("tokens", po::value(&tokens)->default_value(4), "From 1 to 4096")           //
      ("backend", po::value(&backend)->default_value("cpu"), "auto, cpu or cuda")  //
      ("help,h", "Print this");
  po::variables_map values;
  po::store(weftlt::client::parserOf({argv + 1, argv + argc})
                .options(flags)
                .positional(po::positional_options_description().add("file", 1))
                .run(),
            values);
  po::notify(values);
  if (values.count("help") > 0 || path.empty()) {
    std::cout << flags;
    return values.count("help") > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
  }
  if (tokens < 1 || tokens > 4096) quit("--tokens must be from 1 to 4096");

  const Safetensors file(path);
  const std::shared_ptr<weftLtContext> handle(createHandle(backend.c_str()), weftLtDestroy);
  return run(handle.get(), findBlock(file, layer), tokens) ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::fprintf(stderr, "checkpoint_ffn: %s\n", error.what());
  return EXIT_FAILURE;
}
