// What only the CUDA back end promises. These run on a GPU, or on the emulator.
#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "tests/support.h"

namespace weftlt::test {
namespace {

using client::Buffer;
using testing::Contains;
using testing::Each;
using testing::Not;

constexpr int kHints = 4;

auto handsOn() { return Contains(HasSubstr("handed on")); }

bool emulated() { return std::getenv("WEFTLT_TEST_EMULATED") != nullptr; }

class Gpu : public testing::Test {
 protected:
  void SetUp() override {
    if (device.isCpu()) GTEST_SKIP() << "the device under test is not a GPU";
  }

  std::string firstChoice(const GemmSpec& spec, std::size_t workspace = 32 << 20) const {
    return weftLtMatmulAlgoGetName(&Gemm(device, spec).algos(workspace)[0].algo);
  }

  bool isHopper() const {
    int major = 0;
    check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device.index()));
    return major == 9;
  }

  Device device = testDevice();
};

/// Each tensor-core kernel by itself, on problems deep and wide enough to go round its ring of
/// stages and through several tiles. The parameter is the kernel's source file.
class GpuKernel : public Gpu, public testing::WithParamInterface<std::string> {};
INSTANTIATE_TEST_SUITE_P(, GpuKernel, testing::Values("decode", "pipelined", "hopper"),
                         [](const auto& file) { return file.param; });

TEST_P(GpuKernel, IsExactThroughManyStagesAndTiles) {
  const std::string prefix = GetParam() == "decode"      ? "sm80_decode"
                             : GetParam() == "pipelined" ? "sm80_prefill"
                                                         : "sm90_prefill";
  std::vector specs{layer(WEFTLT_R_16BF, 37, 5, 2083), layer(WEFTLT_R_16F, 130, 70, 600),
                    layer(WEFTLT_R_16BF, 2 * 144, 270, 88), layer(WEFTLT_R_16F, 47, 13, 1064),
                    layer(WEFTLT_R_16BF, 530, 20, 296)};
  specs[2].activation = Activation::reglu;
  specs[3].d.ld = 48;
  specs[3].placement = Placement::aligned;
  specs[4].bias = true;
  specs.resize(8, layer(WEFTLT_R_8F_E4M3, 130, 9, 1300));
  for (std::size_t i = 5; i < specs.size(); ++i) specs[i].d.type = WEFTLT_R_32F;
  specs[5].a.scales = specs[5].b.scales = {WEFTLT_MATMUL_MATRIX_SCALE_VEC128_32F};
  specs[6].a.type = specs[6].b.type = WEFTLT_R_8I;
  specs[7].a.type = WEFTLT_R_4U;
  specs[7].b.type = WEFTLT_R_16BF;
  specs[7].a.scales = {WEFTLT_MATMUL_MATRIX_SCALE_GROUP_PANELS, WEFTLT_R_16F, 32, true};

  if (GetParam() == "hopper" && !isHopper()) GTEST_SKIP() << "this GPU is not sm_90";
  CapturedLog log(kHints);
  for (const GemmSpec& spec : specs) {
    Gemm gemm(device, spec);
    std::set<std::string> offered, ranItself;
    for (const std::size_t workspace : {std::size_t{0}, std::size_t{1} << 20}) {
      for (const auto& algo : gemm.algos(workspace)) {
        const std::string name = weftLtMatmulAlgoGetName(&algo.algo);
        if (!name.starts_with(prefix)) continue;
        offered.insert(name);
        if (workspace > 0 && algo.workspaceSize == 0) continue;
        gemm.run(&algo.algo, device.allocate(algo.workspaceSize, Placement::atEnd));
        ASSERT_EQ(gemm.judge().inexact, 0) << describe(spec) << ": " << gemm.judge().firstWrong;
        ASSERT_TRUE(gapsAreUntouched(gemm.d));
        if (!testing::Value(log.take(), handsOn())) ranItself.insert(name);
      }
    }
    const bool takesIt = GetParam() != "hopper" || !reference::isInteger(spec.a.type);
    EXPECT_EQ(!offered.empty(), takesIt) << describe(spec);
    EXPECT_EQ(ranItself, offered) << describe(spec);
  }
}

TEST_F(Gpu, TheLogSaysWhenAKernelHandsItsCallOn) {
  GemmSpec spec = layer(WEFTLT_R_16F, 32, 4, 64);
  Gemm aligned(device, spec);
  spec.a.pointerArray = true;
  Gemm unknown(device, spec);
  spec.a.pointerArray = spec.a.swizzle = false;
  spec.activation = Activation::relu;
  Gemm plain(device, spec);
  const auto decode = aligned.algoById(111).algo, cublasLt = plain.algoById(201).algo;

  CapturedLog log(kHints);
  aligned.run(&decode);
  EXPECT_THAT(log.take(), Not(handsOn()));
  unknown.run(&decode);
  EXPECT_THAT(log.take(), Contains(HasSubstr("handed on to sm80_prefill, since A is not")));
  plain.run(&cublasLt, device.allocate(1 << 20));
  EXPECT_THAT(log.take(), Not(handsOn()));
  plain.run(&cublasLt);
  EXPECT_THAT(log.take(), Contains(HasSubstr("since the workspace is too small")));
}

TEST_F(Gpu, TheHeuristicPutsCublasLtFirstForPlainLayoutsOnly) {
  GemmSpec spec = layer(WEFTLT_R_16BF, 2048, 4, 1024);
  EXPECT_EQ(firstChoice(spec), "sm80_decode");
  spec.n = 1024;
  EXPECT_THAT(firstChoice(spec), HasSubstr("prefill"));
  spec.a.swizzle = false;
  EXPECT_EQ(firstChoice(spec), "cublaslt_first");
  spec.activation = Activation::relu;
  EXPECT_EQ(firstChoice(spec), "cublaslt_first");
  EXPECT_EQ(firstChoice(spec, 0), "sm80_prefill");  // the finish needs a workspace
  EXPECT_EQ(firstChoice(layer(WEFTLT_R_32F, 256, 4, 256)), "cuda_general");
}

TEST_F(Gpu, DecodeSplitsKWhenMIsSmallAndGivesTheSameBitsEachTime) {
  GemmSpec spec = GemmSpec::linear(WEFTLT_R_16BF, 2 * 13, 9, 5000);
  spec.d.type = WEFTLT_R_32F;
  spec.activation = Activation::swiglu;
  spec.batches = 2;
  Gemm gemm(device, spec);
  const auto algo = gemm.algos(1 << 20)[0];
  ASSERT_GT(algo.workspaceSize, 0);
  const Buffer workspace = device.allocate(algo.workspaceSize);
  gemm.run(&algo.algo, workspace);
  EXPECT_EQ(gemm.judge().firstWrong, "");
  const auto first = bytesOf(gemm.d.buffer);
  gemm.run(&algo.algo, workspace);
  EXPECT_EQ(bytesOf(gemm.d.buffer), first);
}

TEST_F(Gpu, EveryAlgoCopesWithLessWorkspaceThanItAskedFor) {
  for (const bool swizzle : {true, false}) {
    GemmSpec spec = layer(WEFTLT_R_16F, 32, 6, 2051);
    spec.a.swizzle = swizzle;
    spec.activation = Activation::reglu;
    Gemm gemm(device, spec);
    for (const auto& algo : gemm.algos(1 << 20)) {
      for (const std::size_t bytes : {0, 1, 2001}) {
        gemm.run(&algo.algo, device.allocate(bytes, Placement::atEnd));
        EXPECT_EQ(gemm.judge().inexact, 0) << weftLtMatmulAlgoGetName(&algo.algo) << ", " << bytes;
      }
    }
  }
}

TEST_F(Gpu, CublasLtTakesTokensInSlabsThatFitTheWorkspace) {
  GemmSpec spec = layer(WEFTLT_R_16BF, 48, 300, 16);
  spec.a.swizzle = false;
  spec.activation = Activation::reglu;
  spec.bias = true;
  spec.beta = 1;
  Gemm gemm(device, spec);
  gemm.run(nullptr, device.allocate(30000));
  EXPECT_EQ(gemm.judge().inexact, 0);
  if (!emulated()) return;

  void* standIn = dlopen(std::getenv("WEFTLT_CUBLASLT_LIBRARY"), RTLD_NOW);
  const auto matmulCount = reinterpret_cast<int (*)()>(dlsym(standIn, "weftltCublasLtMatmulCount"));
  const int before = matmulCount();
  gemm.run(nullptr, device.allocate(30000));
  EXPECT_EQ(matmulCount() - before, 3);
}

TEST_F(Gpu, AHandleMadeAndFirstUsedDuringCaptureReplays) {
  // An odd K, so that prefill also launches its copy of the tokens.
  const GemmSpec spec = emulated() ? GemmSpec::linear(WEFTLT_R_16BF, 80, 70, 63)
                                   : GemmSpec::linear(WEFTLT_R_16BF, 2880, 192, 4095);
  for (const bool swizzle : {true, false}) {
    const Matrix a(device, spec.shapeA()), packed(device, swizzle ? a.shape.packed() : a.shape);
    const Matrix b(device, spec.shapeB()), d(device, {WEFTLT_R_32F, spec.m, spec.n});
    const Buffer workspace = device.allocate(4 << 20);
    fill(a, Fill::ones, 0);

    const client::Graph graph(device.stream(), [&] {
      weftLtHandle_t handle = nullptr;
      const float one = 1;
      const float zero = 0;
      check(weftLtCreate(&handle));
      check(
          weftLtRepack(handle, a.layout(), a.data, packed.layout(), packed.data, device.stream()));
      check(weftLtMatmul(handle, spec.describe(), &one, packed.data, packed.layout(), b.data,
                         b.layout(), &zero, nullptr, nullptr, d.data, d.layout(), nullptr,
                         workspace.data(), workspace.size(), device.stream()));
      check(weftLtDestroy(handle));
    });
    for (const int value : {1, 2}) {
      setValues(b, std::vector<double>(spec.k * spec.n, value));
      graph.launch();
      device.synchronize();
      EXPECT_THAT(valuesOf(d), Each(value * spec.k));
    }
  }
}

TEST_F(Gpu, ACapturedGroupedCallReadsItsCountsOnEachReplay) {
  GemmSpec spec = layer(WEFTLT_R_16BF, 16, 4, 16);
  spec.fill = Fill::ones;
  spec.batches = 2;
  spec.groupMode = WEFTLT_GROUP_MODE_COUNTS;
  spec.groupCounts = {1, 3};
  const Gemm gemm(device, spec);
  const Matrix counts(device, {WEFTLT_R_32I, 2, 1});
  client::GemmPointers pointers = gemm.pointers();
  pointers.groups = counts.data;
  const client::Graph graph(device.stream(),
                            [&] { check(gemm.launch(pointers, nullptr, {}, device.stream())); });
  for (const double second : {0, 3}) {
    setValues(counts, {1, second});
    gemm.d.poison();
    graph.launch();
    device.synchronize();
    EXPECT_EQ(std::ranges::count(valuesOf(gemm.d), 16), 16 * (1 + second));
  }
}

TEST_F(Gpu, TwoStreamsShareAHandleWithDirtyWorkspaces) {
  GemmSpec spec = GemmSpec::linear(WEFTLT_R_16BF, 64, 8, 16384);
  spec.fill = Fill::ones;
  const Device other = testDevice();  // for its stream
  Gemm ones(device, spec);
  Gemm twos(device, spec);
  setValues(twos.b, std::vector<double>(spec.k * spec.n, 2));
  const Matrix first(device, {WEFTLT_R_8U, 1 << 20, 1}), second(device, first.shape);
  for (int round = 0; round < (emulated() ? 3 : 1000); ++round) {
    check(ones.launch(ones.pointers(), nullptr, first.buffer, device.stream()));
    check(twos.launch(twos.pointers(), nullptr, second.buffer, other.stream()));
  }
  device.synchronize();
  EXPECT_THAT(valuesOf(ones.d), Each(16384));
  EXPECT_THAT(valuesOf(twos.d), Each(32768));
}

TEST_F(Gpu, ReadsAlphaAndBetaOnTheDevice) {
  for (const float beta : {0.0F, -2.0F}) {
    for (const bool swizzle : {true, false}) {
      GemmSpec spec = layer(WEFTLT_R_16F, 32, 8, 64);
      spec.a.swizzle = swizzle;
      spec.alpha = 0.5;
      spec.beta = beta;
      Gemm gemm(device, spec);
      gemm.desc().set(WEFTLT_MATMUL_DESC_POINTER_MODE, WEFTLT_POINTER_MODE_DEVICE);
      const Matrix onHost(device, {WEFTLT_R_32F, 2, 1}), allNan(device, gemm.d.shape);
      setValues(onHost, {0.5, beta});
      const Buffer scalars = device.replicate(onHost.buffer, 1, onHost.buffer.size());
      for (const auto& algo : gemm.algos(1 << 20)) {
        const Buffer workspace = device.allocate(algo.workspaceSize);
        std::ranges::copy(allNan.buffer, gemm.d.data);
        check(weftLtMatmul(device, gemm.desc(), scalars.data(), gemm.packedA.data,
                           gemm.packedA.layout(), gemm.b.data, gemm.b.layout(), scalars.data() + 4,
                           beta != 0 ? gemm.c.data : allNan.data, gemm.d.layout(), gemm.d.data,
                           gemm.d.layout(), &algo.algo, workspace.data(), workspace.size(),
                           nullptr));
        device.synchronize();
        EXPECT_EQ(gemm.judge().inexact, 0) << weftLtMatmulAlgoGetName(&algo.algo);
      }
    }
  }
}

TEST_F(Gpu, AScalarOnTheDeviceNeedsItsMatricesOnlyIfItIsNotZero) {
  for (const bool swizzle : {true, false}) {
    GemmSpec spec = layer(WEFTLT_R_16F, 32, 8, 64);
    spec.a.swizzle = swizzle;
    spec.beta = 2;
    Gemm gemm(device, spec);
    gemm.desc().set(WEFTLT_MATMUL_DESC_POINTER_MODE, WEFTLT_POINTER_MODE_DEVICE);
    setValues(gemm.c, std::vector<double>(spec.m * spec.n, 3));
    const Matrix scalars(device, {WEFTLT_R_32F, 2, 1}), allNan(device, gemm.packedA.shape);
    for (const auto& algo : gemm.algos(1 << 20)) {
      SCOPED_TRACE(weftLtMatmulAlgoGetName(&algo.algo));
      const Buffer workspace = device.allocate(algo.workspaceSize);
      const auto resultOf = [&](double alpha, const void* a, const void* c) {
        setValues(scalars, {alpha, 2});
        setValues(gemm.d, std::vector<double>(spec.m * spec.n, 1));
        check(weftLtMatmul(device, gemm.desc(), scalars.data, a, allNan.layout(), gemm.b.data,
                           gemm.b.layout(), scalars.at(1, 0), c, nullptr, gemm.d.data,
                           gemm.d.layout(), &algo.algo, workspace.data(), workspace.size(),
                           nullptr));
        device.synchronize();
        return valuesOf(gemm.d);
      };
      EXPECT_THAT(resultOf(0, allNan.data, gemm.c.data), Each(6));
      EXPECT_THAT(resultOf(0, nullptr, gemm.c.data), Each(6));
      EXPECT_THAT(resultOf(1, nullptr, gemm.c.data), Each(testing::IsNan()));
      EXPECT_THAT(resultOf(1, gemm.packedA.data, nullptr), Each(testing::IsNan()));
    }
  }
}

TEST_F(Gpu, ConvertsToTheSameBytesAsTheCpuEvenForNan) {
  const Device cpu(client::Backend::cpu);
  for (const auto from : kTypes) {
    const Matrix source(device, {from, 97, 211});
    std::ranges::generate(source.buffer, [state = 1U]() mutable {
      state = state * 1664525 + 1013904223;
      return state >> 30 == 0 ? std::byte{0xFF} : static_cast<std::byte>(state >> 16);
    });
    for (const auto to : kTypes) {
      const Matrix onGpu(device, Shape{to, 97, 211}.packed()), onCpu(cpu, onGpu.shape);
      check(weftLtRepack(cpu, source.layout(), source.data, onCpu.layout(), onCpu.data, nullptr));
      check(
          weftLtRepack(device, source.layout(), source.data, onGpu.layout(), onGpu.data, nullptr));
      device.synchronize();
      EXPECT_TRUE(std::ranges::equal(onGpu.buffer, onCpu.buffer))
          << nameOf(from) << " to " << nameOf(to);
    }
  }
}

TEST_F(Gpu, RefusesHostMemory) {
  const Gemm gemm(device, layer(WEFTLT_R_16F, 16, 2, 32));
  const Buffer host = Buffer::onHost(4096);
  client::GemmPointers pointers = gemm.pointers();
  pointers.b = host.data();
  expectFailure(gemm.launch(pointers, nullptr), "B is in host memory");
  expectFailure(gemm.launch(gemm.pointers(), nullptr, host), "the workspace is in host memory");
  expectFailure(weftLtRepack(device, gemm.a.layout(), host.data(), gemm.packedA.layout(),
                             gemm.packedA.data, nullptr),
                "src is in host memory");
  device.synchronize();
  EXPECT_THAT(bytesOf(gemm.d.buffer), Each(std::byte{0xFF}));
}

TEST_F(Gpu, AHandleKeepsToItsOwnGpu) {
  int count = 0;
  check(cudaGetDeviceCount(&count));
  weftLtHandle_t handle = nullptr;
  expectFailure(weftLtCreateOn(&handle, WEFTLT_DEVICE_CUDA, count), "CUDA devices");
  if (emulated())
    expectFailure(weftLtCreateOn(&handle, WEFTLT_DEVICE_CUDA, 2), "is sm_75",
                  WEFTLT_STATUS_ARCH_MISMATCH);
  if (count < 2) GTEST_SKIP() << "there is one GPU";

  const Device first(client::Backend::cuda, 0);
  Gemm gemm(Device(client::Backend::cuda, 1), layer(WEFTLT_R_16F, 16, 80, 32));
  client::GemmPointers pointers = gemm.pointers();
  const Buffer elsewhere = first.replicate(gemm.b.buffer, 1, gemm.b.buffer.size());
  check(cudaSetDevice(0));
  check(gemm.launch(pointers, nullptr));
  int current = -1;
  check(cudaGetDevice(&current));
  EXPECT_EQ(current, 0);
  gemm.device().synchronize();
  EXPECT_EQ(gemm.judge().inexact, 0);

  pointers.b = elsewhere.data();
  expectFailure(gemm.launch(pointers, nullptr),
                "B is on CUDA device 0, but the handle is on device 1");
}

TEST(CpuOnly, WithNoGpuTheDefaultHandleIsTheCpusAndCudaSaysWhy) {
  int count = 0;
  if (cudaGetDeviceCount(&count) == cudaSuccess) GTEST_SKIP() << "there is a GPU";
  EXPECT_TRUE(Device(client::Backend::automatic).isCpu());
  weftLtHandle_t handle = nullptr;
  expectFailure(weftLtCreateOn(&handle, WEFTLT_DEVICE_CUDA, 0), "needs a GPU and an NVIDIA driver",
                WEFTLT_STATUS_NOT_INITIALIZED);
}

}  // namespace
}  // namespace weftlt::test
