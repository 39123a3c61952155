#pragma once

#include <array>
#include <cstddef>

#include "cpu/copy_block.h"
#include "cpu/machine.h"
#include "cpu/routines.h"

namespace weftlt::cpu {

/// Reads small blocks of any order and type as contiguous lines of one type, copying only if it
/// must.
class BlockReader {
 public:
  static constexpr Index kLines = kPanelRows;
  static constexpr Index kElements = 128;

  BlockReader(Isa isa, DataType type) : unit_(isaUnit(isa)), type_(type) {}

  /// If it must be copied, `block` has at most kLines x kElements. The result lasts until the next
  /// call.
  Matrix read(Matrix block) {
    if (!block.hasContiguousLines()) {
      const Matrix lines = Matrix::dense(gathered_.data(), block.type, block.outer, block.inner);
      copyBlock(block, lines);
      block = lines;
    }
    if (block.type == type_) return block;

    const Matrix converted = Matrix::dense(converted_.data(), type_, block.outer, block.inner);
    for (Index line = 0; line < block.outer; ++line) {
      unit_.convert(block.at(line, 0), block.type, converted.at(line, 0), type_, block.inner);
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
