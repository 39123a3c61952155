// A ggml tensor that is held packed.
//
// It has room for ggml's own order too, where `data` points. That room stays untouched unless
// something other than our matmul needs it, and from then on it is kept up to date. So any use of
// the tensor is right, and only unusual ones cost memory.
#pragma once

#include <ggml.h>

#include <atomic>
#include <mutex>
#include <optional>
#include <span>
#include <weftlt/weftlt.hpp>

namespace weftlt::llama {

const Handle& cpu();

/// Null if the library has no such format.
const weftLtFormat_t* formatOf(ggml_type type);

/// Nothing if the tensor is not a matrix, or a stack of them, in one of the library's formats.
std::optional<WeightShape> packedShapeOf(const ggml_tensor& tensor);

class Weight {
 public:
  /// With `shrinks`, it is held as bf16_lossless whenever its values allow.
  Weight(const WeightShape& shape, bool shrinks, std::span<std::byte> plain, std::byte* packed);

  /// The one that a tensor is, or is a view of. Null if there is none.
  static Weight* under(const ggml_tensor& tensor) {
    return static_cast<Weight*>((tensor.view_src != nullptr ? *tensor.view_src : tensor).extra);
  }

  const WeightShape& shape() const { return shape_; }
  bool isShrunk() const { return packedType_ == WEFTLT_R_16BF_LOSSLESS; }
  std::span<const std::byte> room() const { return plain_; }

  /// All of it, in ggml's order.
  void set(const std::byte* source);
  void get(std::byte* target);

  struct Packed {
    weftLtDataType_t type;
    const void* data;
  };

  /// Any number of threads may call these three at once. The first takes a row that begins a
  /// panel, and the others are about the plain bytes.
  Packed packed(std::int64_t row);
  void willBeRead();
  void willBeWritten();

 private:
  /// Some rows of one matrix, as ggml and as the library hold them.
  struct Slab {
    std::size_t plainOffset;
    std::size_t plainBytes;
    std::int64_t rows;
    PackedWeight packed;
  };

  template <class Function>
  void forEachSlab(const Function& function) const;
  void pack(const std::byte* source);
  bool packAs(weftLtDataType_t type, const std::byte* source);
  void unpack(std::byte* target) const;

  WeightShape shape_;
  std::span<std::byte> plain_;
  std::byte* packed_;
  bool shrinks_;
  weftLtDataType_t packedType_ = {};
  std::size_t panelBytes_ = 0;
  std::mutex converting_;
  std::atomic<bool> hasPlain_ = false;
  std::atomic<bool> hasPacked_ = false;
};

}  // namespace weftlt::llama
