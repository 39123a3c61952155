// Reads small windows of any order and type as contiguous lines of one type, copying only if it
// must.
#pragma once

#include <array>
#include <cstddef>

#include "core/machine.h"
#include "cpu/dispatch/unit.h"
#include "cpu/tensor/copy_window.h"

namespace weftlt::cpu {

class LineReader {
 public:
  static constexpr Index kLines = kPanelRows;
  static constexpr Index kElements = 128;

  LineReader(const IsaUnit& unit, DataType type) : unit_(unit), type_(type) {}

  /// If it must be copied, `window` has at most kLines x kElements. The result lasts until the next
  /// call.
  Matrix read(Matrix window) {
    if (!window.hasContiguousLines()) {
      const Matrix lines = Matrix::dense(gathered_.data(), window.type, window.outer, window.inner);
      copyWindow(window, lines);
      window = lines;
    }
    if (window.type == type_) return window;

    const Matrix converted = Matrix::dense(converted_.data(), type_, window.outer, window.inner);
    for (Index line = 0; line < window.outer; ++line) {
      unit_.convert(window.at(line, 0), window.type, converted.at(line, 0), type_, window.inner);
    }
    return converted;
  }

 private:
  using Buffer = std::array<std::byte, kLines * kElements * sizeof(double)>;

  alignas(kCacheLineBytes) Buffer gathered_;
  alignas(kCacheLineBytes) Buffer converted_;
  const IsaUnit& unit_;
  DataType type_;
};

}  // namespace weftlt::cpu
