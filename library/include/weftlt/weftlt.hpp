// weftLt for C++20: a header over the C API, with destructors and exceptions.
//
//     weftlt::Handle cpu(WEFTLT_DEVICE_CPU);
//     auto packed = weftlt::PackedWeight::pack(cpu, {weight, m, k}, weftlt::Format::named("int4"));
//     weftlt::linear(cpu, packed, {x, n, k}, {y, n, m});
//
// Matrices here are row-major, as in a checkpoint: y [N, M] = x [N, K] * weight [M, K]'.
#ifndef WEFTLT_WEFTLT_HPP
#define WEFTLT_WEFTLT_HPP

#if __cplusplus <= 201703L
#error "weftlt.hpp needs C++20: pass -std=c++20, or set CMAKE_CXX_STANDARD to 20"
#endif

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "weftlt.h"

namespace weftlt {
inline namespace cpp {

class Error : public std::runtime_error {
 public:
  Error(weftLtStatus_t status, const std::string& message)
      : std::runtime_error(message), status_(status) {}
  weftLtStatus_t status() const { return status_; }

 private:
  weftLtStatus_t status_;
};

/// Throws the library's message if a C call failed.
inline void check(weftLtStatus_t status) {
  if (status != WEFTLT_STATUS_SUCCESS) throw Error(status, weftLtGetLastErrorMessage());
}

/// Copies share one handle.
class Handle {
 public:
  /// The current GPU if one is usable, else the CPU.
  Handle() {
    weftLtHandle_t made = nullptr;
    check(weftLtCreate(&made));
    handle_.reset(made, weftLtDestroy);
  }
  explicit Handle(weftLtDeviceKind_t kind, int index = 0) {
    weftLtHandle_t made = nullptr;
    check(weftLtCreateOn(&made, kind, index));
    handle_.reset(made, weftLtDestroy);
  }

  operator weftLtHandle_t() const { return handle_.get(); }

 private:
  std::shared_ptr<weftLtContext> handle_;
};

/// A descriptor by value.
template <class Opaque, class Attribute, auto kSet>
class Descriptor {
 public:
  template <class T>
  void set(Attribute attribute, T value) {
    check(kSet(&storage_, attribute, static_cast<const void*>(&value), sizeof value));
  }

  operator Opaque*() const { return &storage_; }

 private:
  mutable Opaque storage_{};
};

struct Layout : Descriptor<weftLtMatrixLayoutOpaque_t, weftLtMatrixLayoutAttribute_t,
                           weftLtMatrixLayoutSetAttribute> {
  Layout(weftLtDataType_t type, std::int64_t rows, std::int64_t cols, std::int64_t ld,
         weftLtOrder_t order = WEFTLT_ORDER_COL) {
    check(weftLtMatrixLayoutInit(*this, type, rows, cols, ld));
    if (order != WEFTLT_ORDER_COL) set(WEFTLT_MATRIX_LAYOUT_ORDER, order);
  }

  void setBatch(std::int32_t count, std::int64_t stride) {
    set(WEFTLT_MATRIX_LAYOUT_BATCH_COUNT, count);
    set(WEFTLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, stride);
  }

  std::size_t bytes() const {
    std::size_t size = 0;
    check(weftLtMatrixLayoutGetSize(*this, &size));
    return size;
  }
};

struct MatmulDesc : Descriptor<weftLtMatmulDescOpaque_t, weftLtMatmulDescAttributes_t,
                               weftLtMatmulDescSetAttribute> {
  MatmulDesc(weftLtComputeType_t computeType, weftLtDataType_t scaleType) {
    check(weftLtMatmulDescInit(*this, computeType, scaleType));
  }
};

/// Of a plain element. A block type has no such thing.
constexpr int bitsOf(weftLtDataType_t type) {
  switch (type) {
    case WEFTLT_R_64F: return 64;
    case WEFTLT_R_32F:
    case WEFTLT_R_32I: return 32;
    case WEFTLT_R_16F:
    case WEFTLT_R_16BF: return 16;
    case WEFTLT_R_8I:
    case WEFTLT_R_8U:
    case WEFTLT_R_8F_E4M3:
    case WEFTLT_R_8F_E5M2:
    case WEFTLT_R_8F_UE8M0: return 8;
    case WEFTLT_R_4I:
    case WEFTLT_R_4U:
    case WEFTLT_R_4F_E2M1: return 4;
    default:
      throw Error(WEFTLT_STATUS_INVALID_VALUE,
                  "the type " + std::to_string(type) + " has no elements of a fixed width");
  }
}

/// A row-major matrix in the handle's memory, or one for each expert.
struct MatrixView {
  const void* data;
  weftLtDataType_t type;
  std::int64_t rows;
  std::int64_t cols;
  std::int64_t ld = cols;
  /// Whether it is stored as [cols, rows], with `ld` between the columns.
  bool transposed = false;
  std::int32_t experts = 1;
  std::int64_t expertStride = 0;

  MatrixView(const void* first, weftLtDataType_t elementType, std::int64_t rowCount,
             std::int64_t colCount)
      : data(first), type(elementType), rows(rowCount), cols(colCount) {}

  /// From a span, vector or array of float or double, whose size must be right.
  template <std::ranges::contiguous_range Range, class T = std::ranges::range_value_t<Range>>
    requires std::is_same_v<T, float> || std::is_same_v<T, double>
  MatrixView(const Range& values, std::int64_t rowCount, std::int64_t colCount)
      : MatrixView(std::ranges::data(values), sizeof(T) == 4 ? WEFTLT_R_32F : WEFTLT_R_64F,
                   rowCount, colCount) {
    if (std::ranges::ssize(values) == rows * cols) return;
    throw Error(WEFTLT_STATUS_INVALID_VALUE,
                std::to_string(std::ranges::size(values)) + " values are not a matrix of " +
                    std::to_string(rows) + " x " + std::to_string(cols));
  }

  /// The C API sees the transpose, column-major.
  Layout layout() const {
    Layout layout(type, cols, rows, ld, transposed ? WEFTLT_ORDER_ROW : WEFTLT_ORDER_COL);
    if (experts != 1) layout.setBatch(experts, expertStride);
    return layout;
  }
};

/// How a packed weight holds its values. An 8-bit or 4-bit one has scales in panels. Blocks have
/// theirs inside.
struct Format {
  weftLtDataType_t type = WEFTLT_R_32F;
  weftLtDataType_t scaleType = WEFTLT_R_32F;
  std::int64_t groupSize = 0;  // 0: one scale for each row
  /// Whether blocks have a scale for each row too, as those of an NVFP4 checkpoint do.
  bool scaledRows = false;

  constexpr bool inBlocks() const { return type >= WEFTLT_GGUF_TYPES; }
  constexpr bool lossless() const { return type == WEFTLT_R_16BF_LOSSLESS; }
  constexpr bool quantised() const { return inBlocks() || (!lossless() && bitsOf(type) <= 8); }
  /// Apart from the codes.
  constexpr bool hasScales() const { return inBlocks() ? scaledRows : quantised(); }
  bool operator==(const Format&) const = default;

  /// A row of weftLtGetFormat's table. A 4-bit type has groups of 32, and an 8-bit one but mxfp8 an
  /// f32 scale for each row. uint4 has zero points.
  static Format named(std::string_view name) {
    std::string known;
    for (int index = 0; const weftLtFormat_t* row = weftLtGetFormat(index); ++index) {
      if (row->name == name) return {row->type, row->scaleType, row->groupSize};
      known.append(known.empty() ? "" : ", ").append(row->name);
    }
    throw Error(WEFTLT_STATUS_INVALID_VALUE,
                "the type is \"" + std::string(name) + "\"; it must be one of " + known);
  }

  /// Null if no weight can have the type.
  static const weftLtFormat_t* rowOf(weftLtDataType_t type) {
    for (int index = 0; const weftLtFormat_t* row = weftLtGetFormat(index); ++index) {
      if (row->type == type) return row;
    }
    return nullptr;
  }

  static std::string_view nameOf(weftLtDataType_t type) {
    const weftLtFormat_t* row = rowOf(type);
    return row != nullptr ? row->name : "unknown";
  }

  const weftLtFormat_t& row() const {
    if (const weftLtFormat_t* found = rowOf(type)) return *found;
    throw Error(WEFTLT_STATUS_NOT_SUPPORTED, "no weight can have the type " + std::to_string(type));
  }
};

/// All that is needed to size and to read a packed weight.
struct WeightShape {
  Format format;
  std::int64_t m = 0;
  std::int64_t k = 0;
  std::int32_t experts = 1;

  weftLtOrder_t order() const { return format.row().order; }

  Layout layout() const {
    const weftLtFormat_t& row = format.row();
    Layout layout(format.type, k, m, k, row.order);
    if (experts != 1)
      layout.setBatch(experts,
                      static_cast<std::int64_t>(layout.bytes()) / row.blockBytes * row.blockLength);
    return layout;
  }

  weftLtScales_t scales(void* values = nullptr, void* zeroPoints = nullptr) const {
    if (!format.hasScales()) return {};
    return {values, static_cast<std::uint8_t*>(zeroPoints), WEFTLT_MATMUL_MATRIX_SCALE_GROUP_PANELS,
            format.scaleType, format.groupSize};
  }

  /// Of the codes, the scales and the zero points.
  std::array<std::size_t, 3> bytes() const {
    const Layout packed = layout();
    const weftLtScales_t given = scales();
    std::array<std::size_t, 3> sizes{packed.bytes()};
    if (format.hasScales()) check(weftLtScalesGetSize(packed, &given, &sizes[1], &sizes[2]));
    return sizes;
  }
};

/// Returns memory of the handle's device, which frees itself.
using Allocator = std::function<std::shared_ptr<void>(std::size_t bytes)>;

inline std::shared_ptr<void> allocateOnHost(std::size_t bytes) {
  constexpr std::size_t kAlignment = 256;
  std::shared_ptr<void> memory(
      std::aligned_alloc(kAlignment, (bytes / kAlignment + 1) * kAlignment),
      [](void* data) { std::free(data); });
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

/// A weight, padded and swizzled. Copies share its memory.
class PackedWeight {
 public:
  /// Over memory that stays the caller's, such as a mapped file, with the sizes of shape.bytes().
  PackedWeight(const WeightShape& shape, const void* codes, const void* scales = nullptr,
               const void* zeroPoints = nullptr)
      : shape_(shape),
        layout_(shape.layout()),
        codes_(const_cast<void*>(codes)),
        scales_(shape.scales(const_cast<void*>(scales), const_cast<void*>(zeroPoints))) {}

  /// In the weight's own type unless a format is given. A GPU needs an allocator of its own. What
  /// cannot become bf16_lossless becomes bf16, as shape() then shows.
  static PackedWeight pack(weftLtHandle_t handle, const MatrixView& weight,
                           std::optional<Format> format = {},
                           const Allocator& allocate = allocateOnHost,
                           weftLtStream_t stream = nullptr) {
    const WeightShape shape{format.value_or(Format{weight.type}), weight.rows, weight.cols,
                            weight.experts};
    const std::array<std::size_t, 3> sizes = shape.bytes();
    std::array<std::shared_ptr<void>, 3> parts;
    for (std::size_t i = 0; i < parts.size(); ++i) {
      if (sizes[i] > 0) parts[i] = allocate(sizes[i]);
    }
    PackedWeight packed(shape, parts[0].get(), parts[1].get(), parts[2].get());
    packed.owned_ = parts;
    if (packed.loadIfItFits(handle, weight, stream)) return packed;
    return pack(handle, weight, Format{WEFTLT_R_16BF}, allocate, stream);
  }

  /// Packs new values into the same memory. A weight of blocks takes only blocks.
  void load(weftLtHandle_t handle, const MatrixView& weight,
            weftLtStream_t stream = nullptr) const {
    check(shape_.format.quantised() && !isOwnBlocks(weight)
              ? weftLtQuantize(handle, weight.layout(), weight.data, layout_, codes_, &scales_,
                               WEFTLT_SCALES_COMPUTE, stream)
              : weftLtRepack(handle, weight.layout(), weight.data, layout_, codes_, stream));
  }

  /// As load, but false, with nothing written, for a weight that cannot become bf16_lossless.
  bool loadIfItFits(weftLtHandle_t handle, const MatrixView& weight,
                    weftLtStream_t stream = nullptr) const try {
    load(handle, weight, stream);
    return true;
  } catch (const Error& error) {
    if (!shape_.format.lossless() || error.status() != WEFTLT_STATUS_NOT_SUPPORTED) throw;
    return false;
  }

  /// As load, with the scales of weftLtQuantizeBySearch.
  void search(weftLtHandle_t handle, const MatrixView& weight, const float* importance = nullptr,
              weftLtStream_t stream = nullptr) const {
    if (!shape_.format.quantised()) return load(handle, weight, stream);
    check(weftLtQuantizeBySearch(handle, weight.layout(), weight.data, layout_, codes_, &scales_,
                                 importance, stream));
  }

  /// Writes the values that it holds, or to a view of its own block type, its blocks.
  void unpack(weftLtHandle_t handle, const MatrixView& weight,
              weftLtStream_t stream = nullptr) const {
    void* target = const_cast<void*>(weight.data);
    check(shape_.format.quantised() && !isOwnBlocks(weight)
              ? weftLtDequantize(handle, layout_, codes_, &scales_, weight.layout(), target, stream)
              : weftLtRepack(handle, layout_, codes_, weight.layout(), target, stream));
  }

  const WeightShape& shape() const { return shape_; }
  const Layout& layout() const { return layout_; }
  void* codes() const { return codes_; }
  const weftLtScales_t& scales() const { return scales_; }

 private:
  bool isOwnBlocks(const MatrixView& view) const {
    return shape_.format.inBlocks() && view.type == shape_.format.type;
  }

  WeightShape shape_;
  Layout layout_;
  void* codes_;
  weftLtScales_t scales_;
  std::array<std::shared_ptr<void>, 3> owned_;
};

struct LinearOptions {
  /// Without its BIAS, which a bias adds. A gated one halves y's columns.
  weftLtEpilogue_t epilogue = WEFTLT_EPILOGUE_DEFAULT;
  weftLtGateLayout_t gateLayout = WEFTLT_GATE_LAYOUT_GATE_UP;
  /// [1, M], or [experts, M].
  std::optional<MatrixView> bias = {};
  /// Selects WEFTLT_COMPUTE_32F_FAST_8I.
  bool mayRoundTokens = false;
  bool batchInvariant = false;
  /// For a weight of several experts: one value for each, in the handle's memory.
  const std::int32_t* groups = nullptr;
  weftLtGroupMode_t groupMode = WEFTLT_GROUP_MODE_COUNTS;
  weftLtExpr_t expression = nullptr;
  std::span<const weftLtTensor_t> operands = {};
  std::span<std::byte> workspace = {};
  weftLtStream_t stream = nullptr;
  /// [N, M], such as a residual.
  std::optional<MatrixView> addend = {};
};

/// The descriptor that `linear` makes, for a caller that keeps it between calls.
inline MatmulDesc linearDesc(const PackedWeight& weight, weftLtDataType_t tokens,
                             const LinearOptions& options) {
  const bool wide = tokens == WEFTLT_R_64F;
  const weftLtComputeType_t single =
      options.mayRoundTokens ? WEFTLT_COMPUTE_32F_FAST_8I : WEFTLT_COMPUTE_32F;
  MatmulDesc desc(wide ? WEFTLT_COMPUTE_64F : single, wide ? WEFTLT_R_64F : WEFTLT_R_32F);
  desc.set(WEFTLT_MATMUL_DESC_TRANSA, WEFTLT_OP_T);
  desc.set(WEFTLT_MATMUL_DESC_A_SCALES, weight.scales());
  desc.set(WEFTLT_MATMUL_DESC_GATE_LAYOUT, options.gateLayout);
  desc.set(WEFTLT_MATMUL_DESC_EPILOGUE,
           options.bias ? (options.epilogue & ~WEFTLT_EPILOGUE_DEFAULT) | WEFTLT_EPILOGUE_BIAS
                        : int{options.epilogue});
  if (const auto& bias = options.bias) {
    if (bias->cols != weight.shape().m || bias->transposed ||
        (bias->rows != 1 && bias->rows != weight.shape().experts)) {
      throw Error(WEFTLT_STATUS_INVALID_VALUE,
                  "the bias is " + std::to_string(bias->rows) + " x " + std::to_string(bias->cols) +
                      "; it must be one row of " + std::to_string(weight.shape().m) +
                      ", or one for each expert");
    }
    desc.set(WEFTLT_MATMUL_DESC_BIAS_POINTER, bias->data);
    desc.set(WEFTLT_MATMUL_DESC_BIAS_DATA_TYPE, bias->type);
    if (bias->rows > 1) desc.set(WEFTLT_MATMUL_DESC_BIAS_BATCH_STRIDE, bias->ld);
  }
  if (options.batchInvariant) desc.set(WEFTLT_MATMUL_DESC_BATCH_INVARIANT, std::int32_t{1});
  if (options.groups != nullptr) {
    desc.set(WEFTLT_MATMUL_DESC_GROUP_MODE, options.groupMode);
    desc.set(WEFTLT_MATMUL_DESC_GROUP_POINTER, options.groups);
  }
  if (options.expression != nullptr) {
    desc.set(WEFTLT_MATMUL_DESC_EPILOGUE_EXPR, options.expression);
    desc.set(WEFTLT_MATMUL_DESC_EPILOGUE_OPERANDS, options.operands.data());
    desc.set(WEFTLT_MATMUL_DESC_EPILOGUE_OPERAND_COUNT,
             static_cast<std::int32_t>(options.operands.size()));
  }
  return desc;
}

/// y = epilogue(x * weight' + bias + addend).
inline void linear(weftLtHandle_t handle, const PackedWeight& weight, const MatrixView& x,
                   const MatrixView& y, const LinearOptions& options = {}) {
  const MatmulDesc desc = linearDesc(weight, x.type, options);
  const float singleOne = 1;
  const double wideOne = 1;
  const double zero = 0;  // in either type
  const void* one = x.type == WEFTLT_R_64F ? static_cast<const void*>(&wideOne) : &singleOne;
  const auto& c = options.addend;
  check(weftLtMatmul(handle, desc, one, weight.codes(), weight.layout(), x.data, x.layout(),
                     c ? one : &zero, c ? c->data : nullptr,
                     c ? static_cast<weftLtMatrixLayout_t>(c->layout()) : nullptr,
                     const_cast<void*>(y.data), y.layout(), nullptr, options.workspace.data(),
                     options.workspace.size(), options.stream));
}

}  // namespace cpp
}  // namespace weftlt

#endif  // WEFTLT_WEFTLT_HPP
