// Models of Hopper's barriers, copy engine and wgmma. All that is asynchronous happens as late as
// it may: a copy lands, and wgmma reads its operands, only when some thread waits for it.
#include <algorithm>
#include <cstring>

#include "emulator/block.h"
#include "emulator/fragments.h"
#include "emulator/tensor_map.h"

namespace weftlt::emulator {
namespace {

constexpr int kWarpgroupSize = 4 * kWarpSize;

Block& hopperBlock() {
  require(Block::current().shape().computeCapability == 90, "an sm_90a instruction on another GPU");
  return Block::current();
}

MemoryBarrier& barrierAt(const std::uint64_t* address) {
  const auto found = hopperBlock().memoryBarriers.find(address);
  require(found != Block::current().memoryBarriers.end(), "an mbarrier is used before its init");
  return found->second;
}

void endPhaseIfDue(MemoryBarrier& barrier) {
  ++barrier.changes;
  if (barrier.missingArrivals > 0 || barrier.missingBytes != 0) return;
  barrier.parity ^= 1;
  barrier.missingArrivals = barrier.arrivals;
}

void startCopy(void* shared, int bytes, int alignment, std::uint64_t* address,
               std::function<int()> land) {
  Block::current().addressOf(shared, bytes, alignment);
  MemoryBarrier& barrier = barrierAt(address);
  require(barrier.visibleToCopyEngine, "no proxy fence lies between an mbarrier's init and a copy");
  poison(shared, bytes);
  barrier.copies.push_back(std::move(land));
  ++barrier.changes;
}

void landBox(const TensorMap& map, std::uint32_t address, std::array<std::uint64_t, 3> corner) {
  for (std::uint32_t line = 0; line < map.boxLines; ++line) {
    for (std::uint32_t first = 0; first < 128; first += 16) {
      const std::array at{corner[0] + first, corner[1] + line, corner[2]};
      std::byte* piece = Block::current().pointerTo(swizzle128(address + 128 * line + first), 16);
      std::memset(piece, 0, 16);
      if (at[0] < map.sizes[0] && at[1] < map.sizes[1] && at[2] < map.sizes[2]) {
        std::memcpy(piece, map.data + at[0] + at[1] * map.strides[0] + at[2] * map.strides[1],
                    std::min<std::uint64_t>(16, map.sizes[0] - at[0]));
      }
    }
  }
}

/// 32 bytes of K. Wider elements leave the rest as zero.
using Line = std::array<float, 32>;

Line lineOf(DataType type, Descriptor descriptor, int line) {
  require(descriptor.modelled(), "a wgmma descriptor has bits that are not modelled");
  const auto size = static_cast<int>(reference::sizeOf(type));
  Line values{};
  for (int first = 0; first < 32; first += 16) {
    const std::byte* piece = Block::current().pointerTo(descriptor.address(line, first), 16);
    for (int byte = 0; byte < 16; byte += size)
      values[(first + byte) / size] = static_cast<float>(reference::decode(type, piece + byte));
  }
  return values;
}

/// A warp's 16 rows of each retired wgmma.
void executeWgmmas(std::span<std::vector<Wgmma>*, kWarpSize> lanes) {
  const int firstThread = Block::current().thread().index % kWarpgroupSize / kWarpSize * kWarpSize;
  const int firstRow = sumOf(firstThread, 0).row;
  for (std::size_t index = 0; index < lanes[0]->size(); ++index) {
    const Wgmma& first = (*lanes[0])[index];
    const std::size_t depth = 32 / reference::sizeOf(first.typeA);
    std::array<Line, 16> a{};
    std::vector<Line> b(2 * first.sums.size());
    for (int row = 0; row < 16; ++row) a[row] = lineOf(first.typeA, {first.a}, firstRow + row);
    for (int col = 0; col < std::ssize(b); ++col) b[col] = lineOf(first.typeB, {first.b}, col);

    for (int lane = 0; lane < kWarpSize; ++lane) {
      require(lanes[lane]->size() == lanes[0]->size(), "a warp's lanes issued different wgmma");
      const Wgmma& own = (*lanes[lane])[index];
      require(own.a == first.a && own.b == first.b,
              "a warp's lanes gave wgmma different descriptors");
      for (int i = 0; i < std::ssize(own.sums); ++i) {
        const auto [m, n] = sumOf(firstThread + lane, i);
        own.sums[i] = tensorCoreDot(std::span(a[m - firstRow]).first(depth), b[n],
                                    own.accumulate ? own.sums[i] : 0);
      }
    }
  }
}

}  // namespace

void wgmma(DataType typeA, DataType typeB, std::span<float> sums, std::uint64_t a, std::uint64_t b,
           bool accumulate) {
  Thread& thread = hopperBlock().thread();
  require(thread.wgmmaFenced, "a group of wgmma does not begin with a fence");
  require(thread.index < Block::current().shape().threads / kWarpgroupSize * kWarpgroupSize,
          "wgmma outside a whole warpgroup");
  thread.wgmmas.open.push_back({typeA, typeB, sums, a, b, accumulate});
}

void waitForWgmma(int pending) {
  std::vector<Wgmma> retired = hopperBlock().thread().wgmmas.retire(pending);
  Block::current().acrossWarp(retired, executeWgmmas);
}

}  // namespace weftlt::emulator

namespace weftlt::cuda {

using namespace emulator;

void initBarrier(std::uint64_t* barrier, int arrivals) {
  hopperBlock().addressOf(barrier, 8, 8);
  MemoryBarrier& model = Block::current().memoryBarriers[barrier];
  model.arrivals = model.missingArrivals = arrivals;
}

void fenceForCopyEngine() {
  for (auto& [address, barrier] : hopperBlock().memoryBarriers) barrier.visibleToCopyEngine = true;
}

void arrive(std::uint64_t* barrier) { arriveExpecting(barrier, 0); }

void arriveExpecting(std::uint64_t* barrier, int bytes) {
  MemoryBarrier& model = barrierAt(barrier);
  emulator::require(model.missingArrivals-- > 0, "more arrivals at an mbarrier than its count");
  emulator::require(bytes < 1 << 20, "more bytes expected than an mbarrier can count");
  model.missingBytes += bytes;
  endPhaseIfDue(model);
}

void waitForPhase(std::uint64_t* barrier, int parity) {
  MemoryBarrier& model = barrierAt(barrier);
  while (model.parity == parity) {
    if (model.copies.empty()) {
      Block::current().sleepUntilChanged(model.changes);
      continue;
    }
    model.missingBytes -= model.copies.back()();  // in the least helpful order
    model.copies.pop_back();
    endPhaseIfDue(model);
  }
}

void copyBulk(void* shared, const void* global, int bytes, std::uint64_t* barrier) {
  emulator::require((reinterpret_cast<std::uintptr_t>(global) | bytes) % 16 == 0,
                    "a bulk copy is misaligned");
  startCopy(shared, bytes, 16, barrier, [=] {
    std::memcpy(shared, global, bytes);
    return bytes;
  });
}

void copyBox(void* shared, const CUtensorMap* map, int element, int line, int batch,
             std::uint64_t* barrier) {
  TensorMap model{};
  std::memcpy(&model, map, sizeof model);
  const auto bytes = static_cast<int>(128 * model.boxLines);
  const std::array<std::uint64_t, 3> corner{static_cast<std::uint64_t>(element),
                                            static_cast<std::uint64_t>(line),
                                            static_cast<std::uint64_t>(batch)};
  startCopy(shared, bytes, 1024, barrier, [=, address = sharedAddress(shared)] {
    landBox(model, address, corner);
    return bytes;
  });
}

void fenceWgmma() { hopperBlock().thread().wgmmaFenced = true; }

void commitWgmma() {
  hopperBlock().thread().wgmmas.commit();
  Block::current().thread().wgmmaFenced = false;
}

}  // namespace weftlt::cuda
