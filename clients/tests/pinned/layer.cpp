// What programs on the C++ layer rely on. It is compiled, not run. Add lines, and never change one.
#include <vector>
#include <weftlt/weftlt.hpp>

using namespace weftlt;

static_assert(std::is_base_of_v<std::runtime_error, Error>);
static_assert(bitsOf(WEFTLT_R_4U) == 4 && bitsOf(WEFTLT_R_16BF) == 16);

weftLtStatus_t useHandlesAndDescriptors(const Error& error) {
  const Handle any, cpu(WEFTLT_DEVICE_CPU), gpu(WEFTLT_DEVICE_CUDA, 1);
  check(weftLtSetThreadCount(cpu, 1));
  Layout layout(WEFTLT_R_32F, 2, 3, 3, WEFTLT_ORDER_ROW);
  layout.setBatch(2, 6);
  layout.set(WEFTLT_MATRIX_LAYOUT_BATCH_MODE, WEFTLT_BATCH_MODE_STRIDED);
  std::size_t bytes = layout.bytes();
  check(weftLtMatrixLayoutGetSize(layout, &bytes));
  MatmulDesc desc(WEFTLT_COMPUTE_32F, WEFTLT_R_32F);
  desc.set(WEFTLT_MATMUL_DESC_TRANSA, WEFTLT_OP_T);
  check(weftLtMatmulDescInit(desc, WEFTLT_COMPUTE_32F, WEFTLT_R_32F));
  return error.status();
}

bool useFormatsAndShapes() {
  const Format byName{.type = WEFTLT_R_4I, .scaleType = WEFTLT_R_16F, .groupSize = 32};
  const Format inOrder{WEFTLT_R_4I, WEFTLT_R_16F, 32};
  const WeightShape shape{.format = Format::named("int4"), .m = 16, .k = 32, .experts = 1};
  const std::array<std::size_t, 3> bytes = shape.bytes();
  const weftLtScales_t scales = shape.scales(nullptr, nullptr);
  return byName == inOrder && byName.quantised() && Format::nameOf(byName.type) == "int4" &&
         shape.order() == WEFTLT_ORDER_COL16_4R32 && shape.layout().bytes() == bytes[0] &&
         scales.groupSize == WeightShape{inOrder, 16, 32, 1}.format.groupSize;
}

void useWeights(const Handle& handle, const std::vector<float>& x, std::span<double> y,
                const std::int32_t* counts, weftLtStream_t stream) {
  MatrixView view{x.data(), WEFTLT_R_16BF, 2, 3};
  view.ld = view.rows + view.cols;
  view.transposed = view.data != nullptr && view.type == WEFTLT_R_16BF;
  view.experts = 2;
  view.expertStride = static_cast<std::int64_t>(view.layout().bytes());

  const Allocator allocate = allocateOnHost;
  const PackedWeight plain = PackedWeight::pack(handle, {x, 2, 3});
  const PackedWeight packed =
      PackedWeight::pack(handle, view, Format::named("int8"), allocate, stream);
  const PackedWeight borrowed(packed.shape(), packed.codes(), packed.scales().scales,
                              packed.scales().zeroPoints);
  borrowed.load(handle, view, stream);
  borrowed.unpack(handle, {y, 2, 3}, stream);
  check(weftLtRepack(handle, view.layout(), view.data, plain.layout(), plain.codes(), stream));

  linear(handle, plain, {x, 2, 3}, {y, 2, 2});
  linear(handle, packed, view, view,
         LinearOptions{.epilogue = WEFTLT_EPILOGUE_SWIGLU,
                       .gateLayout = WEFTLT_GATE_LAYOUT_UP_GATE,
                       .bias = view,
                       .mayRoundTokens = true,
                       .batchInvariant = true,
                       .groups = counts,
                       .groupMode = WEFTLT_GROUP_MODE_COUNTS,
                       .expression = nullptr,
                       .operands = std::span<const weftLtTensor_t>(),
                       .workspace = std::span<std::byte>(),
                       .stream = stream});
}
