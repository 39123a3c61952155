// Elementwise work goes a tile at a time. A tile is a box that has long runs both in the output and
// in an input that lies across it. Inputs are gathered into the cache in the output's order, so the
// program only ever sees flat arrays, however small the tensors' extents are.
#include "cpu/tensor/elementwise.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <cstring>

#include "core/machine.h"
#include "cpu/dispatch/unit.h"
#include "cpu/tensor/box_copy.h"
#include "cpu/tensor/line_fetcher.h"
#include "cpu/threads/parallel.h"
#include "cpu/threads/scratch.h"

namespace weftlt::cpu {
namespace {

constexpr double kElementsPerWorker = 16 << 10;
/// Runs this long get most of the memory's bandwidth, and a tile of them still fits in L2.
constexpr Index kRunBytes = 512;
/// A larger output would only push everything else out of the cache.
constexpr Index kStreamedBytes = 16 << 20;

/// Enlarges the tile along a tensor's dimensions, innermost first, until it has `elements` of it.
void growAlong(const Box& box, const Dims& strides, Index elements, Box& tile) {
  std::array<bool, kMaxRank> taken{};
  for (Index run = 1; run < elements;) {
    int dim = -1;
    for (int other = 0; other < box.rank; ++other) {
      if (taken[other] || strides[other] == 0) continue;
      if (dim < 0 || std::abs(strides[other]) < std::abs(strides[dim])) dim = other;
    }
    if (dim < 0) return;
    taken[dim] = true;
    // A power of two keeps tiles on cache lines. A little more is better than a sliver left over.
    const auto wanted =
        static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(ceilDiv(elements, run))));
    tile.extents[dim] =
        greater(tile.extents[dim], 2 * box.extents[dim] <= 3 * wanted ? box.extents[dim] : wanted);
    run *= tile.extents[dim];
  }
}

Box chooseTile(const Elementwise& work) {
  Box tile{work.box.rank, {}};
  std::fill_n(tile.extents.at, tile.rank, 1);
  const auto grow = [&](const Strided& tensor, Index bytes) {
    growAlong(work.box, tensor.strides, bytes / greater(elementBytes(tensor.type), 2), tile);
  };
  grow(work.output(), kRunBytes);
  grow(work.tensors[std::max(work.crossingSlot, 0)], kRunBytes);
  for (Index bytes = 1024; tile.volume() < (work.hasSoleStep ? 16384 : 2048) && bytes <= 65536;
       bytes *= 2)
    grow(work.output(), bytes);
  return tile;
}

class Runner {
 public:
  Runner(const Context& context, const Elementwise& work)
      : context_(context),
        work_(work),
        tile_(chooseTile(work)),
        workers_(workersFor(context, static_cast<double>(work.box.volume()), kElementsPerWorker)),
        streams_(work.box.volume() * elementBytes(work.output().type) >= kStreamedBytes),
        workerBytes_(layOutBuffers()),
        scratch_(workers_ * workerBytes_) {}

  void run() const {
    for (int slot = 0; slot < kSlotCount; ++slot) {
      if (work_.program.reduces(slot))
        std::memset(work_.tensors[slot].data, 0, elementBytes(work_.tensors[slot].type));
    }
    Index tiles = 1;
    for (int dim = 0; dim < tile_.rank; ++dim) tiles *= tilesAlong(dim);
    const Index tilesPerItem = std::clamp<Index>(tiles / (8 * Index{workers_}), 1, 32);

    forEachItem(context_, workers_, ceilDiv(tiles, tilesPerItem), [&](int worker, Index item) {
      const Range range = piece(item, tilesPerItem, tiles);
      Place place = placeOf(range.begin);
      for (Index index = range.begin; index < range.end; ++index) {
        const Place next = placeOf((index + 1) % tiles);
        runTile(place, next, scratch_.data() + worker * workerBytes_);
        place = next;
      }
      if (streams_) finishStreaming();
    });
  }

 private:
  struct Place {
    Dims corner;
    Box box;
  };

  Index layOutBuffers() {
    Index bytes = 0;
    for (int slot = 0; slot < kSlotCount; ++slot) {
      bufferOffsets_[slot] = bytes;
      if (!work_.program.loads(slot) && !work_.program.stores(slot)) continue;
      bytes += roundUp(tile_.volume() * elementBytes(work_.tensors[slot].type), kCacheLineBytes) +
               kCacheLineBytes;
    }
    return bytes;
  }

  Index tilesAlong(int dim) const { return ceilDiv(work_.box.extents[dim], tile_.extents[dim]); }

  Place placeOf(Index index) const {
    Place place{{}, {tile_.rank, {}}};
    for (int dim = 0; dim < tile_.rank; ++dim) {
      const Range range =
          piece(index % tilesAlong(dim), tile_.extents[dim], work_.box.extents[dim]);
      index /= tilesAlong(dim);
      place.corner[dim] = range.begin;
      place.box.extents[dim] = range.size();
    }
    return place;
  }

  Strided viewAt(int slot, const Place& place) const {
    Strided view = work_.tensors[slot];
    view.data += view.offset(place.corner, tile_.rank) * elementBytes(view.type);
    return view;
  }

  static bool isDense(Box box, const Dims& strides) {
    takeRun(box, strides, true);
    return box.volume() == 1;
  }

  void runTile(const Place& place, const Place& next, std::byte* scratch) const {
    const Program& program = work_.program;
    std::array<std::byte*, kSlotCount> flat{};
    for (std::uint32_t slots = program.loaded | program.stored | program.reduced; slots != 0;
         slots &= slots - 1) {
      const int slot = std::countr_zero(slots);
      const Strided view = viewAt(slot, place);
      const bool needsStreaming = streams_ && program.stores(slot) && !work_.hasSoleStep;
      const bool direct =
          program.reduces(slot) || (isDense(place.box, view.strides) && !needsStreaming);
      flat[slot] = direct ? view.data : scratch + bufferOffsets_[slot];
      if (!direct && program.loads(slot))
        copyBox(place.box, view, {flat[slot], view.type, denseStrides(place.box)});
    }

    if (work_.copiesBits) {
      flat[kOutputSlot] = flat[0];
    } else {
      isaUnit(bestIsa(context_.machine))
          .evaluate(work_, flat.data(), place.box.volume(),
                    streams_ && flat[kOutputSlot] != scratch + bufferOffsets_[kOutputSlot]);
    }
    for (std::uint32_t slots = program.stored; slots != 0; slots &= slots - 1) {
      const int slot = std::countr_zero(slots);
      scatter(flat[slot], viewAt(slot, place), place.box, slot == kOutputSlot ? &next : nullptr);
    }
  }

  /// Writes a tile out in runs, and between them fetches the inputs of the `next` tile.
  void scatter(std::byte* flat, const Strided& target, const Box& box, const Place* next) const {
    if (flat == target.data) return;
    const Dims dense = denseStrides(box);
    if (!streams_ || target.strides[0] != 1)
      return copyBox(box, {flat, target.type, dense}, target);

    Box runs = box;
    const Index bytes = elementBytes(target.type);
    const Index runBytes = takeRun(runs, target.strides, true) * bytes;
    LineFetcher fetcher;
    if (next != nullptr) fetcher.addRaggedEnds(viewAt(kOutputSlot, *next), next->box);
    for (std::uint32_t slots = next != nullptr ? work_.program.loaded : 0; slots != 0;
         slots &= slots - 1) {
      fetcher.addInput(viewAt(std::countr_zero(slots), *next), next->box);
    }
    constexpr Index kBurstBytes = 512;
    const Index linesPerBurst =
        ceilDiv(fetcher.lines(), runs.volume() * ceilDiv(runBytes, kBurstBytes));
    forEachPosition(runs, dense, target.strides, [&](Index from, Index to) {
      std::byte* start = target.data + to * bytes;
      for (Index done = 0; done < runBytes;) {
        const Index misalignment = LineFetcher::misalignment(start + done);
        const Index burst =
            runBytes - done <= kBurstBytes ? runBytes - done : kBurstBytes - misalignment;
        fetcher.fetch(linesPerBurst);
        streamBytes(start + done, flat + from * bytes + done, burst);
        done += burst;
      }
    });
  }

  const Context& context_;
  const Elementwise& work_;
  Box tile_;
  int workers_;
  bool streams_;
  std::array<Index, kSlotCount> bufferOffsets_{};
  Index workerBytes_;
  Scratch scratch_;
};

}  // namespace

void run(const Context& context, const Elementwise& work) { Runner(context, work).run(); }

}  // namespace weftlt::cpu
