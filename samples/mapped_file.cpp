// mapped_file PACKED [NAME]: multiplies by a weight of a file from weftlt-pack, where it is mapped.
#include <cstdio>
#include <numeric>
#include <vector>
#include <weftlt/packed_file.hpp>

int main(int argc, char** argv) try {
  if (argc < 2) throw std::runtime_error("usage: mapped_file PACKED [NAME]");
  const weftlt::file::PackedFile file(argv[1]);
  if (file.entries().empty()) throw std::runtime_error("the file has no packed weight");
  const std::string name = argc > 2 ? argv[2] : file.entries().begin()->first;

  // No byte is copied: the weight's pointers lead into the mapping.
  const weftlt::PackedWeight weight = file.weight(name);
  const auto [format, m, k, experts] = weight.shape();
  const std::string& gate = file.entries().at(name).gate;

  // One token of ones for each expert.
  const std::int64_t width = gate.empty() ? m : m / 2;
  const std::vector<float> x(experts * k, 1);
  const std::vector<std::int32_t> counts(experts, 1);
  std::vector<float> y(experts * width);
  weftlt::linear(weftlt::Handle(WEFTLT_DEVICE_CPU), weight, {x, experts, k}, {y, experts, width},
                 {.epilogue = gate.empty() ? WEFTLT_EPILOGUE_DEFAULT : WEFTLT_EPILOGUE_SWIGLU,
                  .gateLayout = gate == "interleaved" ? WEFTLT_GATE_LAYOUT_INTERLEAVED
                                                      : WEFTLT_GATE_LAYOUT_GATE_UP,
                  .bias = file.bias(name),
                  .groups = counts.data()});
  std::printf("%s: the outputs sum to %.6g\n", name.c_str(),
              std::accumulate(y.begin(), y.end(), 0.0));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "mapped_file: %s\n", error.what());
  return 1;
}
