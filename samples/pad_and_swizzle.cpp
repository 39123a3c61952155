// Packs a weight whose sizes fit no tile, converting it to bf16 on the way, and gets it back.
#include <algorithm>
#include <cstdio>

#include "sample.hpp"

int main(int argc, char** argv) {
  weftLtHandle_t handle = handleFromArguments(argc, argv);
  constexpr std::int64_t kM = 18;
  constexpr std::int64_t kK = 34;
  bool same = false;
  {
    // A checkpoint's row-major [M, K] weight is a K x M column-major matrix.
    const Array<float> weight(handle, kM * kK);
    for (std::size_t i = 0; i < weight.size(); ++i) weight[i] = static_cast<float>(i % 200);
    auto plain = layoutOf(WEFTLT_R_32F, kK, kM);

    // The swizzled layout holds the true sizes. Its buffer has room for the padding too.
    auto swizzled = layoutOf(WEFTLT_R_16BF, kK, kM, WEFTLT_ORDER_COL16_4R8);
    std::size_t bytes = 0;
    check(weftLtMatrixLayoutGetSize(&swizzled, &bytes));
    const Array<std::byte> packed(handle, bytes);
    check(weftLtRepack(handle, &plain, weight.data(), &swizzled, packed.data(), nullptr));

    const Array<float> unpacked(handle, weight.size());
    check(weftLtRepack(handle, &swizzled, packed.data(), &plain, unpacked.data(), nullptr));
    synchronize(handle);
    same = std::ranges::equal(weight, unpacked);
    std::printf("18 x 34 packs into %zu bytes (32 x 64 in bf16), and comes back %s\n", bytes,
                same ? "the same" : "CHANGED");
  }
  check(weftLtDestroy(handle));
  return same ? EXIT_SUCCESS : EXIT_FAILURE;
}
