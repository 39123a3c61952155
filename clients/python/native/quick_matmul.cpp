#include <nanobind/stl/vector.h>

#include <cstring>
#include <memory>

#include "program.h"
#include "quick.h"

namespace weftlt::python {
namespace {

/// All that a call's plan depends on, beyond what a Matmul fixes.
struct Call {
  weftLtDataType_t type;
  std::int64_t tokens;
  std::array<const void*, 3> parts;
  const void* bias;

  bool operator==(const Call&) const = default;
};

struct Plan {
  Call call;
  std::shared_ptr<weftLtMatmulPlan> made;
};

class Matmul {
 public:
  Matmul(const Torch& torch, const WeightShape& shape, int epilogue, const Program* program,
         bool gated, int gateLayout, bool mayRound)
      : torch_(torch),
        shape_(shape),
        sizes_(shape.bytes()),
        width_(gated ? shape.m / 2 : shape.m),
        options_{.epilogue = static_cast<weftLtEpilogue_t>(epilogue),
                 .gateLayout = static_cast<weftLtGateLayout_t>(gateLayout),
                 .mayRoundTokens = mayRound,
                 .expression = program != nullptr ? program->get() : nullptr} {}

  nb::object run(nb::handle x, const nb::tuple& parts, nb::handle bias, nb::handle addend) const {
    const std::optional<Tensor> tokens = torch_.view(x);
    if (!tokens) return nb::none();
    LinearOptions options = options_;
    std::vector<std::byte> joinedBias;
    if (!readBias(bias, *tokens, options, joinedBias) || !readAddend(addend, *tokens, options))
      return nb::none();
    nb::object y = torch_.empty(x, *tokens, width_);
    const std::optional<Tensor> result = torch_.view(y);
    return result && multiply(*tokens, parts, result->data, options) ? y : nb::none();
  }

  /// The result's columns, as a contiguous tensor for each of `widths`.
  nb::object runSplit(nb::handle x, const nb::tuple& parts, nb::handle bias,
                      const std::vector<std::int64_t>& widths) const {
    const std::optional<Tensor> tokens = torch_.view(x);
    LinearOptions options = options_;
    std::vector<std::byte> joinedBias;
    if (!tokens || !readBias(bias, *tokens, options, joinedBias)) return nb::none();
    const std::int64_t rows = tokens->rows();
    const std::int64_t element = tokens->dtype.bits / 8;
    const auto whole = allocateOnHost(rows * width_ * element);
    if (!multiply(*tokens, parts, whole.get(), options)) return nb::none();

    nb::list pieces;
    std::int64_t column = 0;
    for (const std::int64_t width : widths) {
      const nb::object piece = torch_.empty(x, *tokens, width);
      const std::optional<Tensor> target = torch_.view(piece);
      if (!target || column + width > width_) return nb::none();
      for (std::int64_t row = 0; row < rows; ++row) {
        std::memcpy(static_cast<std::byte*>(target->data) + row * width * element,
                    static_cast<std::byte*>(whole.get()) + (row * width_ + column) * element,
                    width * element);
      }
      column += width;
      pieces.append(piece);
    }
    return pieces;
  }

 private:
  /// None, a tensor, or a tuple of tensors that together have a value for each row.
  bool readBias(nb::handle bias, const Tensor& tokens, LinearOptions& options,
                std::vector<std::byte>& joined) const {
    if (bias.is_none()) return true;
    const auto vectorOf = [&](nb::handle tensor) {
      const std::optional<Tensor> seen = torch_.view(tensor);
      return seen && seen->ndim == 1 && seen->dtype == tokens.dtype ? seen->matrix() : std::nullopt;
    };
    if (!nb::isinstance<nb::tuple>(bias)) {
      options.bias = vectorOf(bias);
    } else {
      const int element = tokens.dtype.bits / 8;
      for (const nb::handle piece : bias) {
        const std::optional<MatrixView> vector = vectorOf(piece);
        if (!vector) return false;
        const auto* first = static_cast<const std::byte*>(vector->data);
        joined.insert(joined.end(), first, first + vector->cols * element);
        options.bias.emplace(joined.data(), vector->type, 1, std::ssize(joined) / element);
      }
    }
    return options.bias && options.bias->cols == shape_.m;
  }

  bool readAddend(nb::handle addend, const Tensor& tokens, LinearOptions& options) const {
    if (addend.is_none()) return true;
    const std::optional<Tensor> seen = torch_.view(addend);
    if (!seen || seen->dtype != tokens.dtype || seen->ndim != tokens.ndim ||
        seen->width() != width_ ||
        !std::equal(seen->shape, seen->shape + seen->ndim - 1, tokens.shape))
      return false;
    options.addend = seen->matrix();
    return options.addend.has_value();
  }

  bool multiply(const Tensor& tokens, const nb::tuple& parts, void* result,
                const LinearOptions& options) const {
    const std::optional<MatrixView> x = tokens.matrix();
    if (!x || x->cols != shape_.k || parts.size() != sizes_.size()) return false;
    std::array<const void*, 3> data{};
    for (std::size_t i = 0; i < data.size(); ++i) {
      if (sizes_[i] == 0) continue;
      const std::optional<Tensor> part = torch_.view(parts[i]);
      if (!part || part->bytes() != sizes_[i] || !part->isContiguous()) return false;
      data[i] = part->data;
    }
    try {
      const Plan plan =
          planOf({x->type, x->rows, data, options.bias ? options.bias->data : nullptr}, options);
      torch_.device().handle();  // which takes PyTorch's count of threads
      const nb::gil_scoped_release released;
      const float one = 1;
      const float beta = options.addend ? 1 : 0;
      const void* c = options.addend ? options.addend->data : nullptr;
      check(weftLtMatmulPlanRun(plan.made.get(), &one, data[0], x->data, &beta, c, result, nullptr,
                                0, nullptr));
      return true;
    } catch (const Error&) {
      return false;  // the long way words the message
    }
  }

  /// A copy, since another thread may replace it while this one runs without the GIL.
  Plan planOf(const Call& call, const LinearOptions& options) const {
    if (last_.made && last_.call == call) return last_;
    const auto& [type, tokens, parts, bias] = call;
    const PackedWeight weight(shape_, parts[0], parts[1], parts[2]);
    weftLtMatmulPlan_t made = nullptr;
    check(weftLtMatmulPlanCreate(
        torch_.device().handle(), linearDesc(weight, type, options), weight.layout(),
        MatrixView(nullptr, type, tokens, shape_.k).layout(), nullptr,
        MatrixView(nullptr, type, tokens, width_).layout(), nullptr, 0, 0, &made));
    return last_ = {call, {made, weftLtMatmulPlanDestroy}};
  }

  const Torch& torch_;
  WeightShape shape_;
  std::array<std::size_t, 3> sizes_;
  std::int64_t width_;
  LinearOptions options_;
  mutable Plan last_{};
};

/// Bytes that are equal only for a tensor of the same type, shape and values.
nb::object contentsOf(const Torch& torch, nb::handle tensor, std::int64_t mostRows) {
  const std::optional<Tensor> seen = torch.view(tensor);
  if (!seen || !seen->isContiguous() || seen->rows() > mostRows) return nb::none();
  std::string bytes{static_cast<char>(seen->dtype.code), static_cast<char>(seen->ndim)};
  bytes.append(reinterpret_cast<const char*>(seen->shape), seen->ndim * sizeof *seen->shape);
  bytes.append(static_cast<const char*>(seen->data), seen->bytes());
  return nb::bytes(bytes.data(), bytes.size());
}

}  // namespace

void defineQuickMatmul(nb::module_& module) {
  nb::class_<Torch>(module, "Torch")
      .def(nb::init<const Device&, nb::handle>(), nb::keep_alive<1, 2>())
      .def("contents", &contentsOf, nb::arg().none(), nb::arg());
  nb::class_<Matmul>(module, "Matmul")
      .def(nb::init<const Torch&, const WeightShape&, int, const Program*, bool, int, bool>(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(),
           nb::keep_alive<1, 2>(), nb::keep_alive<1, 5>())
      .def("run", &Matmul::run, nb::arg().none(), nb::arg(), nb::arg().none(), nb::arg().none())
      .def("run_split", &Matmul::runSplit, nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
}

}  // namespace weftlt::python
