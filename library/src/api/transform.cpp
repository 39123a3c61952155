#include "plan/transform.h"

#include <optional>

#include "api/expression.h"
#include "api/handle.h"
#include "api/operand.h"
#include "plan/devices.h"

using namespace weftlt;
using namespace weftlt::api;

namespace {

/// One of alpha * op(A) and beta * op(B), as the caller gave it.
struct Term {
  const char* name;
  const char* layoutName;
  const char* scaleName;
  const void* scale;
  const void* data;
  weftLtMatrixLayout_t layout;
  bool transposed;
};

class TransformCall {
 public:
  TransformCall(const Context& context, const TransformDesc& desc, weftLtMatrixLayout_t layout,
                void* data)
      : context_(context), desc_(desc), output_(layout, "Cdesc") {
    requireStrided(output_);
    requireDistinctBatches(output_);
    transform_.output = output_.matrix();
    transform_.batches = output_.batches();
    if (!empty()) attach(transform_.output, data, "C");
  }

  void add(int slot, const Term& term) {
    if (term.data == nullptr) return;
    const bool onDevice =
        context_.device != WEFTLT_DEVICE_CPU && desc_.pointerMode == WEFTLT_POINTER_MODE_DEVICE;
    const double scale = onDevice ? 1 : readScalar(term.scale, desc_.scaleType, term.scaleName);
    if (scale == 0) return;

    transform_.inputs[slot] = {checkedMatrix(term), term.transposed};
    auto value = expression_.load(slot);
    if (onDevice) {
      requireArithmetic({{}, {nullptr, desc_.scaleType, {}}, term.scaleName});
      transform_.work.tensors[2 + slot] = {
          scalarAt(term.scale, desc_.scaleType, term.scaleName).data, desc_.scaleType, {}};
      value = expression_.operate(WEFTLT_ELEMENTWISE_MUL, {expression_.load(2 + slot), value});
    } else if (scale != 1) {
      value = expression_.operate(WEFTLT_ELEMENTWISE_MUL, {expression_.constant(scale), value});
    }
    sum_ = sum_ ? expression_.operate(WEFTLT_ELEMENTWISE_ADD, {*sum_, value}) : value;
  }

  void run(weftLtStream_t stream) {
    if (empty()) return;
    const Matrix& c = transform_.output;
    const auto& [a, transposed] = transform_.inputs[0];
    const bool onlyA = sum_ == 0 && a.data != nullptr;
    const bool convertible = a.type == c.type || (isArithmetic(a.type) && isArithmetic(c.type));
    if (onlyA && convertible && a.data != c.data &&
        !(transposed && (a.swizzled || elementBytes(a.type) == 0))) {
      return plan::copy(context_, {transposed ? a.transposed() : a, c, transform_.batches}, stream);
    }

    for (const Matrix& matrix : {a, transform_.inputs[1].matrix, c}) {
      requireArithmetic({{}, {nullptr, matrix.type, {}}, "a matrix"});
      transform_.work.inDouble |= matrix.type == WEFTLT_R_64F;
    }
    if (!sum_) expression_.constant(0);
    transform_.work.program = expression_.compile();
    plan::run(context_, transform_, stream);
  }

 private:
  bool empty() const { return transform_.output.empty() || transform_.batches == 0; }

  Matrix checkedMatrix(const Term& term) const {
    const Operand operand(term.layout, term.layoutName);
    const Index rows = term.transposed ? operand.cols() : operand.rows();
    const Index cols = term.transposed ? operand.rows() : operand.cols();
    require(rows == output_.rows() && cols == output_.cols(), "op(", term.name, ") is ", rows,
            " x ", cols, ", but C is ", output_.rows(), " x ", output_.cols());
    requireStrided(operand);
    requireSameBatches(operand, output_);
    Matrix matrix = operand.matrix();
    if (empty()) return matrix;

    attach(matrix, term.data, term.name);
    if (term.transposed || !sameElements(matrix, transform_.output)) {
      requireApart(tensorOf(transform_.output, transform_.batches, "C"),
                   tensorOf(matrix, transform_.batches, term.name));
    }
    return matrix;
  }

  const Context& context_;
  TransformDesc desc_;
  Operand output_;
  Expression expression_;
  std::optional<Expression::Node> sum_;
  plan::Transform transform_;
};

}  // namespace

weftLtStatus_t weftLtMatrixTransform(weftLtHandle_t handle, weftLtMatrixTransformDesc_t desc,
                                     const void* alpha, const void* A, weftLtMatrixLayout_t Adesc,
                                     const void* beta, const void* B, weftLtMatrixLayout_t Bdesc,
                                     void* C, weftLtMatrixLayout_t Cdesc, weftLtStream_t stream) {
  return guarded(__func__, [&] {
    const Context& context = contextOf(handle);
    const auto transform = read<TransformDesc>(desc, "desc");
    TransformCall call(context, transform, Cdesc, C);
    call.add(0, {"A", "Adesc", "alpha", alpha, A, Adesc, transform.transA != WEFTLT_OP_N});
    call.add(1, {"B", "Bdesc", "beta", beta, B, Bdesc, transform.transB != WEFTLT_OP_N});
    call.run(stream);
  });
}
