#include <cstdio>
#include <cstdlib>

#include "tests/support.h"

namespace {

/// Asks the CUDA runtime, so that a library that cannot open a GPU which is there fails the tests.
bool lacksTheGpuToTest() {
#ifdef WEFTLT_HAVE_CUDA
  if (std::getenv("WEFTLT_TEST_EMULATED") != nullptr) return false;
  int count = 0;
  const cudaError_t error = cudaGetDeviceCount(&count);
  return error == cudaErrorNoDevice || error == cudaErrorInsufficientDriver ||
         error == cudaErrorStubLibrary || (error == cudaSuccess && count == 0);
#else
  return true;
#endif
}

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  try {
    weftlt::test::testDevice();
  } catch (const std::exception& error) {
    constexpr int kSkipped = 77;  // for ctest
    const char* backend = std::getenv("WEFTLT_TEST_BACKEND");
    const bool skips = backend != nullptr && backend == std::string("cuda") && lacksTheGpuToTest();
    std::printf("%s: %s\n",
                skips ? "Skipped, since there is no GPU" : "The device cannot be opened",
                error.what());
    return skips ? kSkipped : EXIT_FAILURE;
  }
  return RUN_ALL_TESTS();
}
