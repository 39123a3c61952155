// weftlt._native. It never allocates an array; weftlt/_native.pyi says what each function does.
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <numeric>

#include "device.h"
#include "files.h"
#include "packer.h"
#include "program.h"
#include "quick.h"
#include "watch.h"

namespace weftlt::python {
namespace {

using namespace nb::literals;

void require(bool condition, const char* message) {
  if (!condition) throw Error(WEFTLT_STATUS_INVALID_VALUE, message);
}

weftLtStream_t streamOf(std::uintptr_t stream) {
  return reinterpret_cast<weftLtStream_t>(stream);  // NOLINT(performance-no-int-to-ptr)
}

bool isContiguousVector(const Input& array) {
  return array.ndim() == 1 && (array.size() <= 1 || array.stride(0) == 1);
}

WeightShape shapeOf(std::string_view type, std::optional<std::string_view> scaleType,
                    std::optional<std::int64_t> groupSize, std::int64_t m, std::int64_t k,
                    std::int32_t experts) {
  Format format = Format::named(type);
  format.scaledRows = format.inBlocks() && scaleType;
  require((format.quantised() && !format.inBlocks()) || groupSize.value_or(0) == 0,
          "a group size needs an 8-bit or 4-bit dtype");
  if (scaleType)
    format.scaleType = *scaleType == "ue8m0" ? WEFTLT_R_8F_UE8M0 : Format::named(*scaleType).type;
  format.groupSize = groupSize.value_or(format.groupSize);
  return {format, m, k, experts};
}

std::optional<std::string_view> scaleNameOf(const Format& format) {
  if (!format.hasScales()) return std::nullopt;
  return format.scaleType == WEFTLT_R_8F_UE8M0 ? "ue8m0" : Format::nameOf(format.scaleType);
}

/// The same bits, under another of DLPack's type codes.
template <class... Access>
nb::ndarray<nb::array_api, Access...> retyped(nb::ndarray<Access...> array, std::uint8_t code) {
  const std::vector<std::size_t> shape(array.shape_ptr(), array.shape_ptr() + array.ndim());
  nb::dlpack::dtype dtype = array.dtype();
  dtype.code = code;
  return {array.data(),       shape.size(), shape.data(),        array.cast(),
          array.stride_ptr(), dtype,        array.device_type(), array.device_id()};
}

struct Weight {
  std::array<Input, 3> parts;
  PackedWeight packed;

  Weight(const WeightShape& shape, const std::array<Input, 3>& given)
      : parts(given), packed(shape, dataOf(given[0]), dataOf(given[1]), dataOf(given[2])) {
    for (std::size_t i = 0; i < parts.size(); ++i) {
      require(isContiguousVector(parts[i]) && parts[i].nbytes() == shape.bytes()[i],
              "a packed weight's codes, scales or zero points do not have the size that its shape "
              "needs");
    }
  }

  static const void* dataOf(const Input& array) {
    return array.size() > 0 ? array.data() : nullptr;
  }

  void requireOn(const Device& device) const {
    for (const Input& part : parts) {
      if (part.size() > 0) device.requireHolds(part, "the packed weight");
    }
  }

  /// Calls `function(handle, view)` without the GIL, unless the array must be made contiguous
  /// first.
  bool move(const Device& device, const Input& array, bool asBlocks, const auto& function) const {
    requireOn(device);
    device.requireHolds(array, "the weight");
    std::optional<MatrixView> view = asMatrices(array, "the weight");
    if (view && asBlocks) view = blocksIn(*view);
    if (view) {
      const nb::gil_scoped_release released;
      function(device.handle(), *view);
    }
    return view.has_value();
  }

  /// From a view of bytes. Empty unless its rows begin whole blocks apart.
  std::optional<MatrixView> blocksIn(MatrixView view) const {
    const WeightShape& shape = packed.shape();
    const weftLtFormat_t& row = shape.format.row();
    require(
        view.cols % row.blockBytes == 0 && view.cols / row.blockBytes * row.blockLength >= shape.k,
        "the rows do not have the bytes of the weight's blocks");
    if (view.transposed || view.ld % row.blockBytes != 0 || view.expertStride % row.blockBytes != 0)
      return std::nullopt;
    view.type = row.type;
    view.cols = shape.k;
    for (std::int64_t* stride : {&view.ld, &view.expertStride})
      *stride = *stride / row.blockBytes * row.blockLength;
    return view;
  }

  bool isBlocks(const Input& array) const {
    return packed.shape().format.inBlocks() && array.dtype() == nb::dtype<std::uint8_t>();
  }

  bool load(const Device& device, const Input& array, std::uintptr_t stream) const {
    return move(device, array, isBlocks(array), [&](weftLtHandle_t handle, const MatrixView& view) {
      packed.load(handle, view, streamOf(stream));
    });
  }

  bool search(const Device& device, const Input& array, std::uintptr_t stream,
              const std::optional<Input>& importance) const {
    if (importance) {
      device.requireHolds(*importance, "the importance");
      require(importance->dtype() == nb::dtype<float>() && isContiguousVector(*importance) &&
                  std::cmp_equal(importance->size(), packed.shape().k),
              "the importance must be a vector with one value for each of the weight's columns");
    }
    const auto* weights = importance ? static_cast<const float*>(importance->data()) : nullptr;
    return move(device, array, false, [&](weftLtHandle_t handle, const MatrixView& view) {
      packed.search(handle, view, weights, streamOf(stream));
    });
  }

  bool unpack(const Device& device, const Input& array, std::uintptr_t stream) const {
    return move(device, array, isBlocks(array), [&](weftLtHandle_t handle, const MatrixView& view) {
      packed.unpack(handle, view, streamOf(stream));
    });
  }
};

/// Arrays with their descriptors, which must stay where they are.
class Operands {
 public:
  Operands(const Device& device, const std::vector<Input>& arrays) {
    descs_.reserve(arrays.size());
    for (const Input& array : arrays) {
      device.requireHolds(array, "an operand");
      tensors_.push_back({&descs_.emplace_back(describe(array, "an operand")), array.data()});
    }
  }

  std::span<const weftLtTensor_t> tensors() const { return tensors_; }
  int size() const { return static_cast<int>(tensors_.size()); }

 private:
  std::vector<weftLtTensorDescOpaque_t> descs_;
  std::vector<weftLtTensor_t> tensors_;
};

/// What few calls of linear have: groups, their mode, a program, its operands, and a workspace.
using Extras = std::tuple<std::optional<Input>, int, const Program*, std::vector<Input>,
                          std::optional<Output>>;

bool runLinear(const Device& device, std::uintptr_t stream, const Weight& weight, const Input& x,
               const Output& given, const std::optional<Input>& bias, int epilogue, int gateLayout,
               bool mayRound, bool invariant, const std::optional<Extras>& extras) {
  const Input out(given);
  weight.requireOn(device);
  device.requireHolds(x, "x");
  device.requireHolds(out, "out");
  LinearOptions options{.epilogue = static_cast<weftLtEpilogue_t>(epilogue),
                        .gateLayout = static_cast<weftLtGateLayout_t>(gateLayout),
                        .mayRoundTokens = mayRound,
                        .batchInvariant = invariant,
                        .stream = streamOf(stream)};
  if (bias) {
    device.requireHolds(*bias, "the bias");
    options.bias = asRows(*bias, "the bias");
    if (!options.bias || options.bias->transposed) return false;
  }
  const std::optional<MatrixView> tokens = asRows(x, "x");
  const std::optional<MatrixView> result = asRows(out, "out");
  require(result.has_value(), "out's strides do not make it a matrix; pass a contiguous one");
  if (!tokens || !result) return false;

  std::optional<Operands> operands;
  if (extras) {
    const auto& [groups, groupMode, program, arrays, workspace] = *extras;
    if (groups) {
      device.requireHolds(*groups, "the groups");
      require(groups->dtype() == nb::dtype<std::int32_t>() && isContiguousVector(*groups) &&
                  std::cmp_equal(groups->size(), weight.packed.shape().experts),
              "the counts or offsets must be one contiguous int32 for each expert");
      options.groups = static_cast<const std::int32_t*>(groups->data());
      options.groupMode = static_cast<weftLtGroupMode_t>(groupMode);
    }
    options.expression = program != nullptr ? program->get() : nullptr;
    options.operands = operands.emplace(device, arrays).tensors();
    if (workspace)
      options.workspace = {static_cast<std::byte*>(workspace->data()), workspace->nbytes()};
  }
  const nb::gil_scoped_release released;
  linear(device.handle(), weight.packed, *tokens, *result, options);
  return true;
}

/// weftLtElementwise or weftLtElementwiseExpr.
template <class What>
void runElementwise(auto function, const Device& device, std::uintptr_t stream, What what,
                    const std::vector<Input>& inputs, const Output& out) {
  device.requireHolds(Input(out), "out");
  const Operands operands(device, inputs);
  auto desc = describe(Input(out), "out");
  const nb::gil_scoped_release released;
  check(function(device.handle(), what, operands.size(), operands.tensors().data(), &desc,
                 out.data(), streamOf(stream)));
}

void runPermute(const Device& device, std::uintptr_t stream, const Input& x,
                const std::vector<std::int32_t>& dims, double alpha, const Output& given) {
  const Input out(given);
  device.requireHolds(x, "x");
  device.requireHolds(out, "out");
  require(dims.size() == x.ndim() && out.ndim() == x.ndim(),
          "x, dims and out must have as many axes");
  std::vector<std::int32_t> axes(x.ndim());
  std::iota(axes.begin(), axes.end(), 0);
  const bool bitsOnly = alpha == 1 && x.dtype() == out.dtype();
  auto from = describe(x, "x", bitsOnly);
  auto to = describe(out, "out", bitsOnly);
  const nb::gil_scoped_release released;
  check(bitsOnly ? weftLtPermuteBytes(device.handle(), x.itemsize(), x.data(), &from, axes.data(),
                                      given.data(), &to, dims.data(), streamOf(stream))
                 : weftLtPermute(device.handle(), &alpha, WEFTLT_R_64F, x.data(), &from,
                                 axes.data(), WEFTLT_ELEMENTWISE_IDENTITY, given.data(), &to,
                                 dims.data(), WEFTLT_ELEMENTWISE_IDENTITY, streamOf(stream)));
}

void defineClasses(nb::module_& module) {
  nb::class_<Device>(module, "Device")
      .def(nb::init<bool, int>())
      .def("share_openmp", &Device::shareOpenMp)
      .def("set_threads", [](const Device& device, int threads) {
        check(weftLtSetThreadCount(device.handle(), threads));
      });
  nb::class_<WeightShape>(module, "Shape")
      .def(nb::new_(&shapeOf), "dtype"_a, "scale_dtype"_a.none(), "group_size"_a.none(), "m"_a,
           "k"_a, "experts"_a)
      .def_prop_ro("group_size", [](const WeightShape& shape) { return shape.format.groupSize; })
      .def_prop_ro("dtype",
                   [](const WeightShape& shape) { return Format::nameOf(shape.format.type); })
      .def_prop_ro("scale_dtype",
                   [](const WeightShape& shape) { return scaleNameOf(shape.format); })
      .def_prop_ro("is_quantised",
                   [](const WeightShape& shape) { return shape.format.quantised(); })
      .def("bytes", &WeightShape::bytes);
  nb::class_<Weight>(module, "Weight")
      .def(nb::init<const WeightShape&, const std::array<Input, 3>&>())
      .def("load", &Weight::load)
      .def("search", &Weight::search, nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("unpack", &Weight::unpack);
  nb::class_<Program>(module, "Program")
      .def(nb::init<>())
      .def("input",
           [](Program& self, int operand) { return self.add(weftLtExprAddInput, operand); })
      .def("constant",
           [](Program& self, double value) { return self.add(weftLtExprAddConstant, value); })
      .def("matmul",
           [](Program& self, int value) {
             return self.add(weftLtExprAddMatmulValue, static_cast<weftLtMatmulValue_t>(value));
           })
      .def("operate", [](Program& self, int op, const std::vector<weftLtNode_t>& nodes) {
        return self.add(weftLtExprAddOp, static_cast<weftLtElementwiseOp_t>(op),
                        static_cast<int>(nodes.size()), nodes.data());
      });
}

void defineConstants(nb::module_& module) {
  const nb::dict operations;
  for (int op = 1;
       const char* name = weftLtGetElementwiseOpName(static_cast<weftLtElementwiseOp_t>(op)); ++op)
    operations[name] = op;
  module.attr("OPERATIONS") = operations;
  const nb::dict epilogues;
  for (const auto& [name, epilogue] : {std::pair{"relu", WEFTLT_EPILOGUE_RELU},
                                       {"gelu", WEFTLT_EPILOGUE_GELU},
                                       {"silu", WEFTLT_EPILOGUE_SWISH_EXT},
                                       {"swiglu", WEFTLT_EPILOGUE_SWIGLU},
                                       {"geglu", WEFTLT_EPILOGUE_GEGLU},
                                       {"reglu", WEFTLT_EPILOGUE_REGLU}}) {
    epilogues[name] = int{epilogue};
  }
  module.attr("EPILOGUES") = epilogues;
  const nb::dict blocks;
  for (int index = 0; const weftLtFormat_t* row = weftLtGetFormat(index); ++index) {
    if (Format{row->type}.inBlocks())
      blocks[row->name] = nb::make_tuple(row->blockLength, row->blockBytes);
  }
  module.attr("BLOCK_FORMATS") = blocks;
  module.attr("VERSION") = weftLtGetVersion();
}

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param, readability-identifier-naming): nanobind's
// macro
NB_MODULE(_native, module) {
  nb::set_leak_warnings(false);  // PyTorch keeps its operators, and so our devices, to the end
  const nb::exception<Error> error(module, "Error", PyExc_ValueError);
  defineClasses(module);
  defineConstants(module);
  defineFiles(module);
  definePacker(module);
  defineQuickMatmul(module);
  defineQuickRows(module);
  defineWatch(module);
  module.def("type_code", [](const Input& array) { return array.dtype().code; });
  module.def("retyped", &retyped<>);
  module.def("retyped", &retyped<nb::ro>);
  module.def("linear", &runLinear, nb::arg(), nb::arg(), nb::arg(), nb::arg().noconvert(),
             nb::arg().noconvert(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg().none());
  module.def("permute", &runPermute);
  module.def("elementwise", [](const Device& device, std::uintptr_t stream, int op,
                               const std::vector<Input>& inputs, const Output& out) {
    runElementwise(weftLtElementwise, device, stream, static_cast<weftLtElementwiseOp_t>(op),
                   inputs, out);
  });
  module.def("evaluate", [](const Device& device, std::uintptr_t stream, const Program& program,
                            const std::vector<Input>& inputs, const Output& out) {
    runElementwise(weftLtElementwiseExpr, device, stream, program.get(), inputs, out);
  });
}

}  // namespace weftlt::python
