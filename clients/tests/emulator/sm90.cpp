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

/// The running block names it, and it lies in `block`.
MemoryBarrier& barrierAt(const std::uint64_t* own, Block& block = Block::current()) {
  const auto found = block.memoryBarriers.find(hopperBlock().addressOf(own, 8, 8));
  require(found != block.memoryBarriers.end(), "an mbarrier is used before its init");
  require(&block == &Block::current() || found->second.visibleToCluster,
          "no barrier of the cluster lies between an mbarrier's init and another block's use");
  return found->second;
}

void endPhaseIfDue(MemoryBarrier& barrier) {
  ++barrier.changes;
  if (barrier.missingArrivals > 0 || barrier.missingBytes != 0) return;
  barrier.parity ^= 1;
  barrier.missingArrivals = barrier.arrivals;
}

void arriveAt(MemoryBarrier& barrier, int bytes) {
  require(barrier.missingArrivals-- > 0, "more arrivals at an mbarrier than its count");
  require(bytes < 1 << 20, "more bytes expected than an mbarrier can count");
  barrier.missingBytes += bytes;
  endPhaseIfDue(barrier);
}

void startCopy(Block& target, void* shared, const CUtensorMap* encoded, cuda::Corner corner,
               std::uint64_t* address) {
  TensorMap map{};
  std::memcpy(&map, encoded, sizeof map);
  const int bytes = map.boxBytes();
  const std::uint32_t start = hopperBlock().addressOf(shared, bytes, map.swizzled ? 1024 : 128);
  require(corner.at[0] * std::int64_t{map.elementBytes} % 16 == 0, "a box begins off 16 bytes");
  MemoryBarrier& barrier = barrierAt(address, target);
  require(barrier.visibleToCopyEngine, "no proxy fence lies between an mbarrier's init and a copy");
  poison(target.pointerTo(start, bytes), bytes);
  barrier.copies.emplace_back([=, &target] {
    for (int offset = 0; offset < bytes; offset += 16) {
      const std::uint32_t place = map.swizzled ? swizzle128(start + offset) : start + offset;
      map.readPiece(corner, offset, target.pointerTo(place, 16));
    }
    return bytes;
  });
  ++barrier.changes;
}

struct StmatrixLane {
  std::byte* row;
  std::array<std::uint16_t, 8> values;
};

void executeStmatrix(std::span<StmatrixLane*, kWarpSize> lanes) {
  for (int lane = 0; lane < kWarpSize; ++lane) {
    for (int value = 0; value < 8; ++value) {
      const auto [namer, element] = transposedTarget(lane, value);
      std::memcpy(lanes[namer]->row + 2 * element, &lanes[lane]->values[value], 2);
    }
  }
}

/// 32 bytes of K. Wider elements leave the rest as zero.
using Line = std::array<float, 32>;

Line lineOf(DataType type, Descriptor descriptor, int line) {
  require(descriptor.modelled(), "a wgmma descriptor has bits that are not modelled");
  const auto size = static_cast<int>(reference::sizeOf(type));
  const std::span<const float> table = valuesOf(type);
  Line values{};
  for (int first = 0; first < 32; first += 16) {
    const std::byte* piece = Block::current().pointerTo(descriptor.address(line, first), 16);
    const auto bytes =
        bitCast<std::array<std::uint8_t, 16>>(*reinterpret_cast<const cuda::Piece*>(piece));
    float* value = &values[first / size];
    for (int byte = 0; byte < 16; byte += size)
      *value++ = table[size == 1 ? bytes[byte] : bytes[byte] | bytes[byte + 1] << 8];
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
    const auto* descriptor = std::get_if<std::uint64_t>(&first.a);
    for (int row = 0; descriptor != nullptr && row < 16; ++row)
      a[row] = lineOf(first.typeA, {*descriptor}, firstRow + row);
    for (int i = 0; descriptor == nullptr && i < 8 * kWarpSize; ++i) {
      const cuda::Piece& registers = *std::get<const cuda::Piece*>(lanes[i / 8]->at(index).a);
      const auto [m, k] = mmaA(i / 8, i % 8);
      a[m][k] = valueOf(first.typeA, registers.at[i % 8 / 2] >> i % 2 * 16);
    }
    for (int col = 0; col < std::ssize(b); ++col) b[col] = lineOf(first.typeB, {first.b}, col);

    for (int lane = 0; lane < kWarpSize; ++lane) {
      require(lanes[lane]->size() == lanes[0]->size(), "a warp's lanes issued different wgmma");
      const Wgmma& own = (*lanes[lane])[index];
      require((descriptor == nullptr || own.a == first.a) && own.b == first.b,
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

void wgmma(DataType typeA, DataType typeB, std::span<float> sums, WgmmaOperand a, std::uint64_t b,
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

/// PTX does not say which.
bool electOne() {
  syncWarp();
  return hopperBlock().thread().index % kWarpSize == 5;
}

void syncCluster() {
  for (auto& [address, barrier] : hopperBlock().memoryBarriers) barrier.visibleToCluster = true;
  Block::current().clusterBarrier();
}

void storeTransposed(void* shared, Piece matrices) {
  hopperBlock().addressOf(shared, 16, 16);
  StmatrixLane lane{static_cast<std::byte*>(shared), bitCast<decltype(lane.values)>(matrices)};
  Block::current().acrossWarp(lane, executeStmatrix);
}

void initBarrier(std::uint64_t* barrier, int arrivals) {
  MemoryBarrier& model = Block::current().memoryBarriers[hopperBlock().addressOf(barrier, 8, 8)];
  model.arrivals = model.missingArrivals = arrivals;
}

void fenceForCopyEngine() {
  for (auto& [address, barrier] : hopperBlock().memoryBarriers) barrier.visibleToCopyEngine = true;
}

void arrive(std::uint64_t* barrier) { arriveExpecting(barrier, 0); }

void arriveInBlock(std::uint64_t* barrier, int rank) {
  arriveAt(barrierAt(barrier, Block::current().ofRank(rank)), 0);
}

void arriveExpecting(std::uint64_t* barrier, int bytes) { arriveAt(barrierAt(barrier), bytes); }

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

void copyBox(void* shared, const CUtensorMap* map, Corner at, std::uint64_t* barrier) {
  startCopy(Block::current(), shared, map, at, barrier);
}

void copyBoxToBoth(void* shared, const CUtensorMap* map, Corner at, std::uint64_t* barrier) {
  for (const int rank : {0, 1}) startCopy(Block::current().ofRank(rank), shared, map, at, barrier);
}

void fenceWgmma() { hopperBlock().thread().wgmmaFenced = true; }

void commitWgmma() {
  hopperBlock().thread().wgmmas.commit();
  Block::current().thread().wgmmaFenced = false;
}

}  // namespace weftlt::cuda
