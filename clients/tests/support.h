// What the tests share.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/gemm.h"

#ifdef WEFTLT_HAVE_CUDA
#include "common/cuda.h"
#endif

namespace weftlt::test {

using client::check;
using client::Device;
using client::Fill;
using client::Gemm;
using client::GemmSpec;
using client::Layout;
using client::Matrix;
using client::Placement;
using reference::Activation;
using reference::Shape;
using testing::HasSubstr;

inline constexpr std::array kTypes{WEFTLT_R_32F, WEFTLT_R_16F, WEFTLT_R_16BF, WEFTLT_R_64F};
inline constexpr std::array kGateLayouts{WEFTLT_GATE_LAYOUT_GATE_UP, WEFTLT_GATE_LAYOUT_UP_GATE,
                                         WEFTLT_GATE_LAYOUT_INTERLEAVED};

/// A test that runs once for each of kTypes.
class TypedTest : public testing::TestWithParam<weftLtDataType_t> {};

std::string nameOf(weftLtDataType_t type);

#define WEFTLT_FOR_EACH_TYPE(Suite)                            \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(kTypes), \
                           [](const auto& type) { return nameOf(type.param); })

/// The device under test: WEFTLT_TEST_BACKEND and WEFTLT_TEST_DEVICE name it. The default is the
/// CPU.
Device testDevice();

/// A linear layer on small whole numbers, whose buffers end at a guard page.
GemmSpec layer(weftLtDataType_t type, std::int64_t m, std::int64_t n, std::int64_t k);

std::string describe(const GemmSpec& spec);

/// Whether the bytes between the elements are still the 0xFF that they began as.
bool gapsAreUntouched(const Matrix& matrix);

/// Runs each kernel that accepts the problem, and calls `inspect` after each.
void forEachKernel(Gemm& gemm, const std::function<void()>& inspect);

/// Every kernel must be within the oracle's bound, leave D's gaps alone, and be exact if the inputs
/// are whole numbers and the epilogue does not round.
void expectRight(Gemm& gemm);
void expectRight(const GemmSpec& spec);

/// Column by column.
std::vector<double> valuesOf(const reference::View& matrix);
void setValues(const reference::View& matrix, const std::vector<double>& values);

std::vector<std::byte> bytesOf(const client::Buffer& buffer);

/// The status must be this one, and the last error must contain `cause`.
void expectFailure(weftLtStatus_t status, const std::string& cause,
                   weftLtStatus_t expected = WEFTLT_STATUS_INVALID_VALUE);

/// Sets an environment variable while it lives.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value);
  ~ScopedVariable();
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;

 private:
  const char* name_;
  std::optional<std::string> previous_;
};

/// Collects the lines of this mask while it lives, as "LEVEL FUNCTION MESSAGE". The log then goes
/// back to WEFTLT_LOG_MASK and WEFTLT_LOG_FILE, under any of which the tests must pass.
class CapturedLog {
 public:
  explicit CapturedLog(int mask);
  ~CapturedLog();
  CapturedLog(const CapturedLog&) = delete;
  CapturedLog& operator=(const CapturedLog&) = delete;

  /// The lines since the last call.
  std::vector<std::string> take() { return std::exchange(lines_, {}); }

 private:
  static inline CapturedLog* current = nullptr;
  std::vector<std::string> lines_;
};

/// A file that is removed when this goes.
class TemporaryFile {
 public:
  explicit TemporaryFile(const std::string& contents = "");
  ~TemporaryFile();
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;

  const std::string& path() const { return path_; }
  std::string read() const;

 private:
  std::string path_;
};

}  // namespace weftlt::test
