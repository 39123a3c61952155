#include "cpu/tensor/copy.h"

#include "cpu/tensor/copy_window.h"
#include "cpu/tensor/line_reader.h"
#include "cpu/threads/parallel.h"

namespace weftlt::cpu {
namespace {

constexpr double kElementsPerWorker = 64 << 10;

/// A grid of equal tiles over the target.
struct Tiling {
  Index lines;
  Index elements;

  Index across(const Matrix& target) const { return ceilDiv(target.inner, elements); }
  Index count(const Matrix& target) const { return ceilDiv(target.outer, lines) * across(target); }

  /// One tile of the target, and as much of it as the source covers.
  Copy tile(const Matrix& source, const Matrix& target, Index index) const {
    const Index row = index / across(target);
    const Index column = index % across(target);
    const auto window = [&](const Matrix& matrix) {
      return matrix.window(piece(row, lines, matrix.outer), piece(column, elements, matrix.inner));
    };
    return {window(source), window(target)};
  }
};

void copyAndConvert(const IsaUnit& unit, const Matrix& source, const Matrix& target) {
  if (source.type == target.type) return copyWindow(source, target);

  LineReader reader(unit, target.type);
  constexpr Tiling kWindows{LineReader::kLines, LineReader::kElements};
  for (Index index = 0; index < kWindows.count(target); ++index) {
    const Copy window = kWindows.tile(source, target, index);
    copyWindow(window.source.empty() ? window.source : reader.read(window.source), window.target);
  }
}

}  // namespace

void copy(const Context& context, const Copy& copy) {
  const Copy oriented = copy.alongTargetLines();
  const Matrix& source = oriented.source;
  const Matrix& target = oriented.target;

  // Long runs suit the hardware prefetcher. A transposition needs them along both axes.
  const bool transposes = source.innerStride != 1 || target.innerStride != 1;
  const Tiling tiling = transposes ? Tiling{512, 128} : Tiling{kPanelRows, 8192};
  const Index tiles = tiling.count(target);
  const auto elements = static_cast<double>(target.outer * target.inner * copy.batches);

  const IsaUnit& unit = isaUnit(bestIsa(context.machine));
  forEachItem(context, workersFor(context, elements, kElementsPerWorker), tiles * copy.batches,
              [&](int /*worker*/, Index item) {
                const Index batch = item / tiles;
                const Copy tile =
                    tiling.tile(source.batch(batch), target.batch(batch), item % tiles);
                copyAndConvert(unit, tile.source, tile.target);
              });
}

}  // namespace weftlt::cpu
