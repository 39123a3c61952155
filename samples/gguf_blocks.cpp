// Swizzle a weight that is in GGUF's blocks, with every bit kept, and multiply by it.
#include <cmath>
#include <cstdio>
#include <vector>
#include <weftlt/weftlt.hpp>

int main() try {
  constexpr std::int64_t kM = 100, kK = 64, kN = 3;
  const weftlt::Format format = weftlt::Format::named("q4_0");
  const weftLtFormat_t& sizes = format.row();

  // These would be a tensor's bytes in a .gguf file. Each has the f16 scale 0.5, and then 32 codes
  // of 11, which stand for 3.
  std::vector<std::uint8_t> blocks(kM * kK / sizes.blockLength * sizes.blockBytes, 0xBB);
  for (std::size_t at = 0; at < blocks.size(); at += sizes.blockBytes) {
    blocks[at] = 0x00;
    blocks[at + 1] = 0x38;
  }

  const weftlt::Handle cpu(WEFTLT_DEVICE_CPU);
  const auto packed = weftlt::PackedWeight::pack(cpu, {blocks.data(), format.type, kM, kK});

  const std::vector<float> x(kN * kK, 2);
  std::vector<float> y(kN * kM);
  weftlt::linear(cpu, packed, {x, kN, kK}, {y, kN, kM}, {.mayRoundTokens = true});

  std::printf("%g\n", y.back());
  return std::fabs(y.back() - 0.5F * 3 * 2 * kK) < 1e-3 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
