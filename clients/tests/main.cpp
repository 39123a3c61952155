#include <cstdio>

#include "tests/support.h"

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  try {
    weftlt::test::testDevice();
  } catch (const std::exception& error) {
    constexpr int kSkipped = 77;  // for ctest
    std::printf("Skipped, since the device under test is not there: %s\n", error.what());
    return kSkipped;
  }
  return RUN_ALL_TESTS();
}
