#include "tests/support.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>

namespace weftlt::test {
namespace {

constexpr std::size_t kWorkspaceBytes = 512 << 10;

bool staysWhole(const GemmSpec& spec) {
  const Activation activation = spec.activation;
  return (spec.fill == Fill::randInt || spec.fill == Fill::ones) &&
         spec.computeType != WEFTLT_COMPUTE_32F_FAST_8I &&
         (activation == Activation::none || activation == Activation::relu ||
          activation == Activation::clamp || activation == Activation::reglu);
}

std::string describe(const client::Storage& storage) {
  return fmt::format("{} {}{} ld {} stride {} scales {}", nameOf(storage.type),
                     storage.order == WEFTLT_ORDER_ROW ? "row" : "col",
                     storage.swizzle ? " swizzled" : "", storage.ld.value_or(-1),
                     storage.batchStride.value_or(-1),
                     storage.scales ? int{storage.scales->mode} : -1);
}

}  // namespace

std::string nameOf(weftLtDataType_t type) {
  switch (type) {
    case WEFTLT_R_32F: return "f32";
    case WEFTLT_R_64F: return "f64";
    case WEFTLT_R_16F: return "f16";
    case WEFTLT_R_16BF: return "bf16";
    default: return "type" + std::to_string(type);
  }
}

Device testDevice() {
  const char* name = std::getenv("WEFTLT_TEST_BACKEND");
  const char* index = std::getenv("WEFTLT_TEST_DEVICE");
  return Device(client::parseBackend(name != nullptr ? name : "cpu"),
                index != nullptr ? std::stoi(index) : 0);
}

GemmSpec layer(weftLtDataType_t type, std::int64_t m, std::int64_t n, std::int64_t k) {
  GemmSpec spec = GemmSpec::linear(type, m, n, k);
  spec.fill = Fill::randInt;
  spec.placement = Placement::atEnd;
  return spec;
}

std::string describe(const GemmSpec& spec) {
  return fmt::format(
      "{}{} m {} n {} k {} batches {}; A {}; B {}; C {}; D {}; alpha {} beta {} bias {} "
      "activation {} gate {} seed {}",
      spec.transA ? 'T' : 'N', spec.transB ? 'T' : 'N', spec.m, spec.n, spec.k, spec.batches,
      describe(spec.a), describe(spec.b), spec.cIsD ? "is D" : describe(spec.c), describe(spec.d),
      spec.alpha, spec.beta, spec.bias, static_cast<int>(spec.activation),
      static_cast<int>(spec.gateLayout), spec.seed);
}

bool gapsAreUntouched(const Matrix& matrix) {
  std::vector<std::byte> bytes = bytesOf(matrix.buffer);
  matrix.forEach([&](std::int64_t row, std::int64_t col, std::int64_t batch) {
    std::fill_n(&bytes[matrix.shape.byteOffset(row, col, batch)],
                reference::sizeOf(matrix.shape.type), std::byte{0xFF});
  });
  return std::ranges::count(bytes, std::byte{0xFF}) == std::ssize(bytes);
}

void forEachKernel(Gemm& gemm, const std::function<void()>& inspect) {
  SCOPED_TRACE(describe(gemm.spec()));
  const auto algos = gemm.algos(kWorkspaceBytes);
  ASSERT_FALSE(algos.empty());
  for (const auto& algo : algos) {
    SCOPED_TRACE(weftLtMatmulAlgoGetName(&algo.algo));
    const client::Buffer workspace = gemm.device().allocate(algo.workspaceSize, Placement::atEnd);
    std::ranges::fill(workspace, std::byte{0xFF});
    gemm.run(&algo.algo, workspace);
    inspect();
  }
}

void expectRight(Gemm& gemm) {
  // The oracle is slow, and bytes that it has passed need not be judged again.
  std::optional<std::vector<std::byte>> passed;
  forEachKernel(gemm, [&] {
    if (passed && std::ranges::equal(*passed, gemm.d.buffer)) return;
    const reference::Verdict verdict = gemm.judge();
    ASSERT_EQ(verdict.wrong, 0) << verdict.firstWrong;
    ASSERT_EQ(staysWhole(gemm.spec()) ? verdict.inexact : 0, 0);
    ASSERT_TRUE(gapsAreUntouched(gemm.d));
    passed = bytesOf(gemm.d.buffer);
  });
}

void expectRight(const GemmSpec& spec) {
  if (testing::Test::HasFailure()) return;  // one failure of a sweep says enough
  Gemm gemm(testDevice(), spec);
  expectRight(gemm);
}

std::vector<double> valuesOf(const reference::View& matrix) {
  std::vector<double> values;
  for (std::int64_t col = 0; col < matrix.shape.cols; ++col) {
    for (std::int64_t row = 0; row < matrix.shape.rows; ++row)
      values.push_back(matrix.get(row, col));
  }
  return values;
}

void setValues(const reference::View& matrix, const std::vector<double>& values) {
  ASSERT_EQ(std::ssize(values), matrix.shape.rows * matrix.shape.cols);
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    matrix.set(i % matrix.shape.rows, i / matrix.shape.rows, values[i]);
  }
}

std::vector<std::byte> bytesOf(const client::Buffer& buffer) {
  return {buffer.begin(), buffer.end()};
}

void expectFailure(weftLtStatus_t status, const std::string& cause, weftLtStatus_t expected) {
  EXPECT_EQ(status, expected) << "for " << cause;
  EXPECT_THAT(weftLtGetLastErrorMessage(), HasSubstr(cause));
}

ScopedVariable::ScopedVariable(const char* name, const std::string& value) : name_(name) {
  if (const char* previous = std::getenv(name)) previous_ = previous;
  setenv(name, value.c_str(), 1);
}

ScopedVariable::~ScopedVariable() {
  if (previous_) {
    setenv(name_, previous_->c_str(), 1);
  } else {
    unsetenv(name_);
  }
}

CapturedLog::CapturedLog(int mask) {
  check(weftLtLoggerSetMask(0));
  current = this;
  check(weftLtLoggerSetCallback([](int level, const char* function, const char* message) {
    current->lines_.push_back(fmt::format("{} {} {}", level, function, message));
  }));
  check(weftLtLoggerSetMask(mask));
}

CapturedLog::~CapturedLog() {
  const char* mask = std::getenv("WEFTLT_LOG_MASK");
  const char* file = std::getenv("WEFTLT_LOG_FILE");
  weftLtLoggerSetMask(0);
  weftLtLoggerSetCallback(nullptr);
  current = nullptr;
  file != nullptr ? weftLtLoggerOpenFile(file) : weftLtLoggerSetFile(nullptr);
  weftLtLoggerSetMask(mask != nullptr ? static_cast<int>(std::strtol(mask, nullptr, 10)) : 0);
}

TemporaryFile::TemporaryFile(const std::string& contents)
    : path_(std::filesystem::temp_directory_path() / "weftlt-XXXXXX") {
  close(mkstemp(path_.data()));
  std::ofstream(path_, std::ios::binary) << contents;
}

TemporaryFile::~TemporaryFile() { unlink(path_.c_str()); }

std::string TemporaryFile::read() const {
  std::ostringstream contents;
  contents << std::ifstream(path_, std::ios::binary).rdbuf();
  return contents.str();
}

}  // namespace weftlt::test
