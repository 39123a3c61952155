// Descriptors, algos, statuses and the log.
#include <limits>
#include <thread>

#include "tests/support.h"

namespace weftlt::test {
namespace {

TEST(Constants, HaveThePeersNumbers) {
  EXPECT_THAT((std::array<int, 4>{WEFTLT_STATUS_NOT_INITIALIZED, WEFTLT_STATUS_ALLOC_FAILED,
                                  WEFTLT_STATUS_INVALID_VALUE, WEFTLT_STATUS_NOT_SUPPORTED}),
              testing::ElementsAre(1, 3, 7, 15));
  EXPECT_THAT((std::array<int, 6>{WEFTLT_R_16BF, WEFTLT_COMPUTE_32F, WEFTLT_ORDER_COL16_4R8,
                                  WEFTLT_EPILOGUE_GELU_BIAS, WEFTLT_EPILOGUE_SWISH_BIAS_EXT,
                                  WEFTLT_MATMUL_DESC_BIAS_DATA_TYPE}),
              testing::ElementsAre(14, 68, 101, 36, 65540, 26));
}

TEST(Status, HasANameAndWords) {
  EXPECT_STREQ(weftLtGetStatusName(WEFTLT_STATUS_INVALID_VALUE), "WEFTLT_STATUS_INVALID_VALUE");
  EXPECT_STREQ(weftLtGetStatusString(WEFTLT_STATUS_ALLOC_FAILED), "out of memory");
  EXPECT_STREQ(weftLtGetStatusName(static_cast<weftLtStatus_t>(999)), "<unknown>");
  int minor = -1;
  check(weftLtGetProperty(WEFTLT_MINOR_VERSION, &minor));
  EXPECT_EQ(minor, weftLtGetVersion() / 100 % 100);
}

TEST(Status, TheLastErrorBelongsToItsThread) {
  expectFailure(weftLtCreate(nullptr), "weftLtCreate: handle is NULL");
  std::jthread([] { EXPECT_STREQ(weftLtGetLastErrorMessage(), ""); }).join();
}

TEST(Handle, RefusesBadArguments) {
  weftLtHandle_t handle = nullptr;
  expectFailure(weftLtCreateOn(&handle, static_cast<weftLtDeviceKind_t>(9), 0), "kind is 9");
  expectFailure(weftLtCreateOn(&handle, WEFTLT_DEVICE_CPU, 1), "index is 1");
  expectFailure(weftLtSetThreadCount(nullptr, 1), "handle is NULL", WEFTLT_STATUS_NOT_INITIALIZED);
  expectFailure(weftLtSetThreadCount(testDevice(), -2), "threads is -2");
  EXPECT_EQ(weftLtDestroy(nullptr), WEFTLT_STATUS_SUCCESS);
}

/// The handle is judged first, so the other arguments may be empty.
template <class... Arguments>
void expectNotInitialized(weftLtStatus_t (*function)(weftLtHandle_t, Arguments...),
                          weftLtHandle_t handle) {
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): none is looked at
  expectFailure(function(handle, Arguments{}...), "does not come from weftLtCreate",
                WEFTLT_STATUS_NOT_INITIALIZED);
}

TEST(Handle, ThatIsNotOursIsRefusedByEveryCall) {
  const Device live = testDevice();
  weftLtHandle_t destroyed = nullptr;
  check(weftLtCreateOn(&destroyed, WEFTLT_DEVICE_CPU, 0));
  check(weftLtDestroy(destroyed));
  const Device later = testDevice();
  std::array<std::byte, 256> foreign{};
  const client::Buffer guarded = client::Buffer::onHost(8, Placement::atEnd);
  auto* inside = reinterpret_cast<std::byte*>(weftLtHandle_t{live}) + 1;

  for (void* pointer : std::array<void*, 4>{destroyed, foreign.data(), guarded.end(), inside}) {
    const auto expectOfEach = [&](auto... functions) {
      (expectNotInitialized(functions, static_cast<weftLtHandle_t>(pointer)), ...);
    };
    expectOfEach(weftLtDestroy, weftLtGetDevice, weftLtSetThreadCount, weftLtGetThreadCount,
                 weftLtSetParallelFor, weftLtRepack, weftLtPad, weftLtQuantize, weftLtDequantize,
                 weftLtMatmul, weftLtMatmulAlgoGetHeuristic, weftLtMatmulAlgoGetIds,
                 weftLtMatmulAlgoInit, weftLtMatmulAlgoCheck, weftLtMatmulAlgoGetTuningEntry,
                 weftLtElementwise, weftLtElementwiseExpr, weftLtPermute, weftLtPermuteBytes,
                 weftLtMatrixTransform);
  }
}

TEST(Expression, AnyNumberLiveAtOnceAndADestroyedOneIsRefused) {
  std::vector<weftLtExpr_t> many(4100);
  for (weftLtExpr_t& expr : many) check(weftLtExprCreate(&expr));
  weftLtNode_t node = -1;
  for (weftLtExpr_t expr : many) {
    check(weftLtExprAddConstant(expr, 1, &node));
    ASSERT_EQ(node, 0);  // so no two are the same
  }
  for (weftLtExpr_t expr : many) check(weftLtExprDestroy(expr));

  constexpr const char* kCause = "does not come from weftLtExprCreate, or has been destroyed";
  expectFailure(weftLtExprAddConstant(many[0], 1, &node), kCause);
  expectFailure(weftLtExprDestroy(many.back()), kCause);
  Gemm gemm(testDevice(), layer(WEFTLT_R_32F, 16, 4, 24));
  gemm.desc().set(WEFTLT_MATMUL_DESC_EPILOGUE_EXPR, many[0]);
  expectFailure(gemm.launch(gemm.pointers(), nullptr), kCause);
}

TEST(Attributes, ReadBackWithTheirSizesAndDefaults) {
  weftLtMatmulDesc_t desc = nullptr;
  check(weftLtMatmulDescCreate(&desc, WEFTLT_COMPUTE_32F, WEFTLT_R_32F));
  const auto get = [&](weftLtMatmulDescAttributes_t attribute) {
    std::int32_t value = 12345;
    check(weftLtMatmulDescGetAttribute(desc, attribute, &value, sizeof value, nullptr));
    return value;
  };
  EXPECT_EQ(get(WEFTLT_MATMUL_DESC_EPILOGUE), WEFTLT_EPILOGUE_DEFAULT);
  EXPECT_EQ(get(WEFTLT_MATMUL_DESC_BIAS_DATA_TYPE), -1);
  const auto layout = WEFTLT_GATE_LAYOUT_INTERLEAVED;
  check(weftLtMatmulDescSetAttribute(desc, WEFTLT_MATMUL_DESC_GATE_LAYOUT, &layout, sizeof layout));
  EXPECT_EQ(get(WEFTLT_MATMUL_DESC_GATE_LAYOUT), layout);

  std::size_t size = 0;
  check(weftLtMatmulDescGetAttribute(desc, WEFTLT_MATMUL_DESC_BIAS_POINTER, nullptr, 0, &size));
  EXPECT_EQ(size, sizeof(void*));
  check(weftLtMatmulDescDestroy(desc));

  weftLtMatmulPreference_t preference = nullptr;
  std::uint32_t alignment = 0;
  check(weftLtMatmulPreferenceCreate(&preference));
  check(weftLtMatmulPreferenceGetAttribute(preference, WEFTLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES,
                                           &alignment, 4, &size));
  EXPECT_EQ(alignment, 256);
  check(weftLtMatmulPreferenceDestroy(preference));
}

TEST(Attributes, ABadOneIsRefusedAndChangesNothing) {
  const Layout layout({WEFTLT_R_32F, 4, 5});
  const std::int32_t seven = 7;
  const auto set = [&](int attribute, const void* value, std::size_t size) {
    return weftLtMatrixLayoutSetAttribute(
        layout, static_cast<weftLtMatrixLayoutAttribute_t>(attribute), value, size);
  };
  expectFailure(set(WEFTLT_MATRIX_LAYOUT_ROWS, &seven, 4),
                "sizeInBytes is 4, but WEFTLT_MATRIX_LAYOUT_ROWS takes 8");
  expectFailure(set(WEFTLT_MATRIX_LAYOUT_ORDER, &seven, 4),
                "is 7; it must be one of WEFTLT_ORDER_COL (0)");
  expectFailure(set(WEFTLT_MATRIX_LAYOUT_ORDER, nullptr, 4), "buf is NULL");
  expectFailure(set(77, &seven, 4), "attr is 77");

  std::int32_t order = -1;
  check(weftLtMatrixLayoutGetAttribute(layout, WEFTLT_MATRIX_LAYOUT_ORDER, &order, 4, nullptr));
  EXPECT_EQ(order, WEFTLT_ORDER_COL);

  weftLtMatrixLayoutOpaque_t blank{};
  expectFailure(weftLtMatrixLayoutSetAttribute(&blank, WEFTLT_MATRIX_LAYOUT_ORDER, &order, 4),
                "does not come from");
  expectFailure(weftLtMatrixLayoutInit(&blank, static_cast<weftLtDataType_t>(55), 1, 1, 1),
                "type is 55");
}

TEST(LayoutSize, CountsPaddingAndBatches) {
  const auto sizeOf = [](const Shape& shape) {
    std::size_t bytes = 1;
    check(weftLtMatrixLayoutGetSize(Layout(shape), &bytes));
    return bytes;
  };
  EXPECT_EQ(sizeOf({WEFTLT_R_32F, 3, 5, 4}), 80);
  EXPECT_EQ(sizeOf({WEFTLT_R_32F, 3, 5, 6, WEFTLT_ORDER_ROW}), 72);
  EXPECT_EQ(sizeOf({WEFTLT_R_32F, 17, 17, -1, WEFTLT_ORDER_COL16_4R4}), 32 * 32 * 4);
  EXPECT_EQ(sizeOf({WEFTLT_R_8I, 65, 1, 0, WEFTLT_ORDER_COL16_4R16, 3, 3000}), 6000 + 2048);
  EXPECT_EQ(sizeOf({WEFTLT_R_64F, 9, 1, 0, WEFTLT_ORDER_COL16_4R2, 3, 0}), 16 * 16 * 8);
  EXPECT_EQ(sizeOf({WEFTLT_R_16F, 0, 5}), 0);
}

TEST(LayoutSize, RefusesWhatOverflows) {
  constexpr std::int64_t kHuge = std::int64_t{1} << 40;
  constexpr std::int64_t kMost = std::numeric_limits<std::int64_t>::max();
  std::size_t bytes = 1;
  for (const Shape& shape : {Shape{WEFTLT_R_32F, kHuge, kHuge}, Shape{WEFTLT_R_32F, 2, 2, kMost},
                             Shape{WEFTLT_R_32F, kHuge, kHuge, 0, WEFTLT_ORDER_COL16_4R4},
                             Shape{WEFTLT_R_32F, -1, 1, 0, WEFTLT_ORDER_COL16_4R4},
                             Shape{WEFTLT_R_32F, 2, 2, 2, WEFTLT_ORDER_COL, 1 << 30, kHuge}}) {
    expectFailure(weftLtMatrixLayoutGetSize(Layout(shape), &bytes), "too large");
  }
  EXPECT_EQ(bytes, 1);
}

TEST(Algos, CanBeListedAndMadeFromTheirIds) {
  Gemm gemm(testDevice(), layer(WEFTLT_R_16BF, 64, 8, 64));
  std::vector<int> ids(64);
  int count = 0;
  check(weftLtMatmulAlgoGetIds(gemm.device(), WEFTLT_COMPUTE_32F, WEFTLT_R_32F, WEFTLT_R_16BF,
                               WEFTLT_R_16BF, WEFTLT_R_16BF, WEFTLT_R_16BF, 64, ids.data(),
                               &count));
  ids.resize(count);
  for (const auto& suggested : gemm.algos()) {
    const int id = client::idOf(suggested.algo);
    EXPECT_THAT(ids, testing::Contains(id));
    const auto made = gemm.algoById(id);
    gemm.run(&made.algo);
    EXPECT_TRUE(gemm.judge().passed());
  }
  EXPECT_THAT([&] { gemm.algoById(9999); },
              testing::ThrowsMessage<std::runtime_error>(HasSubstr("id is 9999")));
}

TEST(Algos, OneThatCannotRunIsRefusedWithTheReason) {
  const Device cpu(client::Backend::cpu);
  GemmSpec spec = layer(WEFTLT_R_32F, 16, 4, 16);
  const auto prefill = Gemm(cpu, spec).algoById(2);
  spec.batchInvariant = true;
  const Gemm gemm(cpu, spec);
  expectFailure(gemm.launch(gemm.pointers(), &prefill.algo),
                "(scalar_prefill) cannot run this problem: batch invariance",
                WEFTLT_STATUS_NOT_SUPPORTED);
  const weftLtMatmulAlgo_t blank{};
  expectFailure(gemm.launch(gemm.pointers(), &blank), "algo does not come from");
  EXPECT_EQ(weftLtMatmulAlgoGetName(&blank), nullptr);
}

TEST(Log, SendsTheChosenLevelsToACallbackOrAFile) {
  Gemm gemm(testDevice(), layer(WEFTLT_R_32F, 16, 4, 24));
  CapturedLog log(0);
  gemm.run();
  EXPECT_THAT(log.take(), testing::IsEmpty());

  check(weftLtLoggerSetLevel(2));
  gemm.run();
  weftLtCreate(nullptr);
  EXPECT_THAT(log.take(), testing::ElementsAre(
                              testing::ContainsRegex("^2 weftLtMatmul kernel=.* m=16 n=4 k=24"),
                              "1 weftLtCreate handle is NULL"));

  const TemporaryFile file;
  check(weftLtLoggerSetCallback(nullptr));
  check(weftLtLoggerOpenFile(file.path().c_str()));
  check(weftLtLoggerSetMask(2));
  expectFailure(weftLtLoggerOpenFile((file.path() + "/no").c_str()), "cannot be opened");
  gemm.run();
  EXPECT_THAT(file.read(),
              testing::AllOf(HasSubstr("[Trace][weftLtMatmul]"), Not(HasSubstr("[Error]"))));
}

constexpr int kEveryLine = 63;
constexpr int kCommands = 32;

TEST(Log, HasTheCommandOfACallWithNoLayoutForC) {
  for (const float beta : {0.0F, 1.0F}) {
    GemmSpec spec = layer(WEFTLT_R_32F, 16, 4, 24);
    spec.beta = beta;
    const Gemm gemm(testDevice(), spec);
    CapturedLog log(kCommands);
    const float one = 1;
    check(weftLtMatmul(gemm.device(), spec.describe(), &one, gemm.packedA.data,
                       gemm.packedA.layout(), gemm.b.data, gemm.b.layout(), &beta, gemm.c.data,
                       nullptr, gemm.d.data, gemm.d.layout(), nullptr, nullptr, 0, nullptr));
    gemm.device().synchronize();
    EXPECT_EQ(gemm.judge().inexact, 0);
    EXPECT_THAT(log.take(), testing::ElementsAre(HasSubstr("weftlt-bench -m 16 -n 4 -k 24")));
  }
}

TEST(Log, ChangesNoResultWhateverBecomesOfItsLines) {
  const CapturedLog log(kEveryLine);
  const auto expectTheUsualResults = [] {
    expectRight(layer(WEFTLT_R_16BF, 16, 4, 24));
    expectFailure(weftLtCreate(nullptr), "handle is NULL");
  };
  check(weftLtLoggerSetCallback(
      [](int, const char*, const char*) { throw std::runtime_error("the callback fails"); }));
  expectTheUsualResults();
  check(weftLtLoggerSetCallback([](int, const char*, const char*) { weftLtLoggerSetLevel(-1); }));
  expectTheUsualResults();
  check(weftLtLoggerSetCallback(nullptr));
  check(weftLtLoggerOpenFile("/dev/full"));
  expectTheUsualResults();
}

}  // namespace
}  // namespace weftlt::test
