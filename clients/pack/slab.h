// A few panels of a packed tensor on their way between the sources' encodings and the library's
// plain matrix. Packing and unpacking are the same walk, in opposite directions.
#pragma once

#include <functional>

#include "pack/options.h"

namespace weftlt::pack {

/// For each thread. Mapped pages count as the process's memory until they are released.
inline constexpr int kSlabsInMemory = 8;

enum class Direction : std::uint8_t { fromSources, toSources };

/// The memory of a source's tensor. It is written only in the direction toSources, where it
/// begins as zeros.
using Locator = std::function<std::byte*(const std::string& name)>;

class Slab {
 public:
  explicit Slab(const Recipe& recipe);

  /// Calls `function()` with this as each slab that has rows of the recipe's parts, in turn.
  void forEach(const std::function<void()>& function);

  /// Where it lies in each of the packed entry's tensors, and how many bytes it has there.
  std::array<std::size_t, 3> offsets() const;
  std::array<std::size_t, 3> sizes() const { return shape_.bytes(); }

  /// Returns the bytes of its codes, scales and zero points.
  std::array<const std::byte*, 3> pack(weftLtHandle_t handle, const Locator& locate);
  /// Whether its format has room for its values, which only bf16_lossless may not.
  bool fits(weftLtHandle_t handle, const Locator& locate);
  void unpack(weftLtHandle_t handle, const std::array<const std::byte*, 3>& packed,
              const Locator& locate);

 private:
  template <Direction kDirection>
  void walk(const Locator& locate);
  void walkBlocks(Direction direction, const Part& part, Range rows, const Locator& locate);
  /// Those that a part has in this slab, if any.
  Range rowsOf(const Part& part) const;
  MatrixView stagedView();
  Index stagedRowBytes() const;
  bool isImported() const { return recipe_.first().format().quantised(); }

  const Recipe& recipe_;
  Index mostRows_;
  Index expert_ = 0;
  Index firstRow_ = 0;
  WeightShape shape_;
  std::vector<std::byte> staged_;
  std::array<std::vector<std::byte>, 3> packed_;
};

/// Between the sources' biases and the packed tensor's.
void moveBias(Direction direction, const Recipe& recipe, std::byte* joined, const Locator& locate);

}  // namespace weftlt::pack
