// What only the CUDA back end promises. These run on a GPU, or on the emulator.
#include <algorithm>

#include "tests/gpu_support.h"

namespace weftlt::test {
namespace {

using client::Buffer;
using testing::Contains;
using testing::Each;
using testing::Not;

TEST_F(Gpu, TheLogSaysWhenAKernelHandsItsCallOn) {
  GemmSpec spec = layer(WEFTLT_R_16F, 32, 4, 64);
  Gemm aligned(device, spec);
  spec.a.pointerArray = true;
  Gemm unknown(device, spec);
  spec.a.pointerArray = spec.a.swizzle = false;
  spec.activation = Activation::gelu;
  Gemm plain(device, spec);
  const auto decode = aligned.algoById(111).algo, cublasLt = plain.algoById(201).algo;

  CapturedLog log(kTraces | kHints);
  aligned.run(&decode);
  EXPECT_THAT(log.take(), Not(handsOn()));
  unknown.run(&decode);
  EXPECT_THAT(log.take(),
              testing::AllOf(Contains(HasSubstr("handed on to sm80_prefill, since A is not")),
                             Contains(HasSubstr("kernel=sm80_prefill")),
                             Not(Contains(HasSubstr("kernel=sm80_decode")))));
  plain.run(&cublasLt, device.allocate(1 << 20));
  EXPECT_THAT(log.take(), Not(handsOn()));
  plain.run(&cublasLt);
  EXPECT_THAT(log.take(), Contains(HasSubstr("since the workspace is too small")));
}

TEST_F(Gpu, DecodeSplitsKWhenMIsSmallAndGivesTheSameBitsEachTime) {
  GemmSpec spec = GemmSpec::linear(WEFTLT_R_16BF, 2 * 13, 7, 17000);
  spec.d.type = WEFTLT_R_32F;
  spec.activation = Activation::swiglu;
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

TEST_F(Gpu, TakesMemoryThatTheCapturedGraphAllocates) {
  const Gemm gemm(device, layer(WEFTLT_R_16BF, 32, 4, 64));
  const std::size_t bytes = gemm.b.buffer.size();
  const client::Graph graph(device.stream(), [&] {
    client::GemmPointers pointers = gemm.pointers();
    void* tokens = nullptr;
    check(cudaMallocAsync(&tokens, bytes, device.stream()));
    check(weftLtRepack(device, gemm.b.layout(), gemm.b.data, gemm.b.layout(), tokens,
                       device.stream()));
    pointers.b = tokens;
    check(gemm.launch(pointers, nullptr, {}, device.stream()));
    check(cudaFreeAsync(tokens, device.stream()));
  });
  graph.launch();
  device.synchronize();
  EXPECT_EQ(gemm.judge().inexact, 0);
}

TEST_F(Gpu, TakesHostMemoryIfItCanReadIt) {
  if (attribute(cudaDevAttrPageableMemoryAccess) == 0) GTEST_SKIP() << "this GPU cannot";
  const Gemm gemm(device, layer(WEFTLT_R_16F, 16, 2, 32));
  const Buffer host = Buffer::onHost(gemm.b.buffer.size());
  std::ranges::copy(gemm.b.buffer, host.data());
  client::GemmPointers pointers = gemm.pointers();
  pointers.b = host.data();
  check(gemm.launch(pointers, nullptr));
  device.synchronize();
  EXPECT_EQ(gemm.judge().inexact, 0);
}

TEST_F(Gpu, RefusesHostMemory) {
  if (attribute(cudaDevAttrPageableMemoryAccess) != 0) GTEST_SKIP() << "this GPU can read it";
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
