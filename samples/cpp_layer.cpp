// Pack, then multiply, with the C++ layer.
#include <cmath>
#include <cstdio>
#include <vector>
#include <weftlt/weftlt.hpp>

int main() try {
  constexpr std::int64_t kM = 100, kK = 70, kN = 3;
  const std::vector<float> weight(kM * kK, 0.5F), x(kN * kK, 2);
  std::vector<float> y(kN * kM);

  const weftlt::Handle cpu(WEFTLT_DEVICE_CPU);
  const auto packed =
      weftlt::PackedWeight::pack(cpu, {weight, kM, kK}, weftlt::Format::named("int8"));
  weftlt::linear(cpu, packed, {x, kN, kK}, {y, kN, kM}, {.epilogue = WEFTLT_EPILOGUE_RELU});

  std::printf("%g\n", y.back());
  return std::fabs(y.back() - kK) < 1e-3 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
