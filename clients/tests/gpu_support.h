// What the tests of the CUDA back end share.
#pragma once

#include <cstdlib>

#include "tests/support.h"

namespace weftlt::test {

inline constexpr int kTraces = 2;
inline constexpr int kHints = 4;

inline auto handsOn() { return testing::Contains(HasSubstr("handed on")); }

inline bool emulated() { return std::getenv("WEFTLT_TEST_EMULATED") != nullptr; }

class Gpu : public testing::Test {
 protected:
  void SetUp() override {
    if (device.isCpu()) GTEST_SKIP() << "the device under test is not a GPU";
  }

  std::string firstChoice(const GemmSpec& spec, std::size_t workspace = 32 << 20) const {
    return weftLtMatmulAlgoGetName(&client::GemmProblem(device, spec).algos(workspace)[0].algo);
  }

  int attribute(cudaDeviceAttr which) const {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, which, device.index()));
    return value;
  }

  int capability() const {
    return 10 * attribute(cudaDevAttrComputeCapabilityMajor) +
           attribute(cudaDevAttrComputeCapabilityMinor);
  }

  Device device = testDevice();
};

}  // namespace weftlt::test
