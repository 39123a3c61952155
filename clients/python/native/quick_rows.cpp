// Two chains of small operations that every decoder has. They compute in f32, and round once.
#include <bit>
#include <cmath>
#include <numeric>

#include "quick.h"

namespace weftlt::python {
namespace {

struct Bfloat16 {
  std::uint16_t bits;

  /// To the nearest, and ties to even.
  explicit Bfloat16(float value) {
    const auto wide = std::bit_cast<std::uint32_t>(value);
    bits = std::isnan(value) ? 0x7FC0 : (wide + 0x7FFF + (wide >> 16 & 1)) >> 16;
  }
  operator float() const { return std::bit_cast<float>(std::uint32_t{bits} << 16); }
};

/// Calls `row(index, T())` for each row of `like`, where T is its element.
bool forEachRow(const Torch& torch, const Tensor& like, const auto& row) {
  const auto run = [&](auto element) {
    const nb::gil_scoped_release released;
    torch.device().forRanges(like.rows(), like.bytes(), [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t index = begin; index < end; ++index) row(index, element);
    });
    return true;
  };
  return like.isFloat32() ? run(0.F) : like.isBfloat16() && run(Bfloat16(0));
}

template <class T>
float meanSquare(const T* values, std::int64_t count) {
  constexpr std::int64_t kLanes = 16;  // separate sums, which the compiler keeps in vectors
  std::array<float, kLanes> sums{};
  std::int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    for (std::int64_t lane = 0; lane < kLanes; ++lane)
      sums[lane] += values[i + lane] * values[i + lane];
  }
  for (; i < count; ++i) sums[0] += values[i] * values[i];
  return std::reduce(sums.begin(), sums.end()) / static_cast<float>(count);
}

/// x * rsqrt(mean(x * x) + epsilon) * (offset + weight)
nb::object normalise(const Torch& torch, nb::handle given, nb::handle weight, float epsilon,
                     float offset) {
  const std::optional<Tensor> x = torch.view(given);
  const std::optional<Tensor> scales = torch.view(weight);
  if (!x || !scales || !x->isContiguous() || !scales->isContiguous() || scales->ndim != 1 ||
      scales->width() != x->width() || scales->dtype != x->dtype)
    return nb::none();
  nb::object result = torch.emptyLike(given);
  const std::optional<Tensor> y = torch.view(result);
  const std::int64_t width = x->width();
  const auto row = [&]<class T>(std::int64_t index, T) {
    const T* from = static_cast<const T*>(x->data) + index * width;
    const T* scale = static_cast<const T*>(scales->data);
    T* to = static_cast<T*>(y->data) + index * width;
    const float factor = 1 / std::sqrt(meanSquare(from, width) + epsilon);
    for (std::int64_t i = 0; i < width; ++i) to[i] = T(from[i] * factor * (offset + scale[i]));
  };
  return y && forEachRow(torch, *x, row) ? result : nb::none();
}

/// Whether `angles` is [batch or 1, tokens, width] for an x of [batch, heads, tokens, width].
bool fits(const Tensor& angles, const Tensor& x) {
  return angles.ndim == 3 && angles.dtype == x.dtype && angles.isContiguous() &&
         (angles.shape[0] == 1 || angles.shape[0] == x.shape[0]) && angles.shape[1] == x.shape[2] &&
         angles.width() == x.width();
}

/// The rotary embedding: x * cos + cat(-second half of x, first half) * sin.
nb::object rotate(const Torch& torch, nb::handle given, nb::handle cosines, nb::handle sines) {
  const std::optional<Tensor> x = torch.view(given);
  const std::optional<Tensor> cos = torch.view(cosines);
  const std::optional<Tensor> sin = torch.view(sines);
  if (!x || !cos || !sin || x->ndim != 4 || x->strides[3] != 1 || x->width() % 2 != 0 ||
      !fits(*cos, *x) || !fits(*sin, *x))
    return nb::none();
  nb::object result = torch.emptyLike(given);
  const std::optional<Tensor> y = torch.view(result);
  const std::int64_t half = x->width() / 2;
  const auto row = [&]<class T>(std::int64_t index, T) {
    const std::int64_t head = index % x->shape[1];
    const std::int64_t token = index / x->shape[1] % x->shape[2];
    const std::int64_t batch = index / x->shape[1] / x->shape[2];
    const auto vectorOf = [&](const Tensor& tensor) {
      return static_cast<T*>(tensor.data) + batch * tensor.strides[0] + head * tensor.strides[1] +
             token * tensor.strides[2];
    };
    const auto anglesOf = [&](const Tensor& tensor) {
      return static_cast<const T*>(tensor.data) +
             (batch % tensor.shape[0] * tensor.shape[1] + token) * 2 * half;
    };
    const T* from = vectorOf(*x);
    const T* c = anglesOf(*cos);
    const T* s = anglesOf(*sin);
    T* to = vectorOf(*y);
    for (std::int64_t i = 0; i < half; ++i) to[i] = T(from[i] * c[i] - from[i + half] * s[i]);
    for (std::int64_t i = half; i < 2 * half; ++i)
      to[i] = T(from[i] * c[i] + from[i - half] * s[i]);
  };
  return y && y->strides[3] == 1 && forEachRow(torch, *x, row) ? result : nb::none();
}

}  // namespace

void defineQuickRows(nb::module_& module) {
  module.def("normalise", &normalise, nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg());
  module.def("rotate", &rotate);
}

}  // namespace weftlt::python
