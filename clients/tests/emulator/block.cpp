#include "emulator/block.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "common/buffer.h"

namespace weftlt::emulator {
namespace {

namespace context = boost::context;

constexpr std::size_t kStackBytes = 128 << 10;
/// Shared memory starts here, which is aligned to no more than it must be.
constexpr std::uint32_t kSharedStart = 1024 + 16;

/// Lends thread i the same stack in every block, since mapping one is slow.
struct KeptStack {
  int index;

  context::stack_context allocate() const {
    static std::vector<client::Buffer> stacks;
    while (std::ssize(stacks) <= index) stacks.push_back(client::Buffer::onHost(kStackBytes));
    // Staggered, or the tops of all stacks would share a few cache sets.
    const std::size_t stagger = index % 64 * 256;
    context::stack_context stack;
    stack.size = kStackBytes - stagger;
    stack.sp = stacks[index].end() - stagger;
    return stack;
  }

  void deallocate(context::stack_context& /*stack*/) const {}
};

/// Ends at a guard page.
std::byte* freshSharedMemory(std::size_t bytes, std::size_t rank) {
  static const std::array kMemory{client::Buffer::onHost(256 << 10),
                                  client::Buffer::onHost(256 << 10)};
  std::byte* start = kMemory.at(rank).end() - (bytes + 15) / 16 * 16;
  poison(start, bytes);
  return start;
}

}  // namespace

void poison(void* memory, std::size_t bytes) { std::memset(memory, 0xFF, bytes); }

std::span<const float> valuesOf(DataType type) {
  static std::array<std::vector<float>, WEFTLT_R_8F_E5M2 + 1> tables;
  std::vector<float>& table = tables.at(type);
  if (table.empty()) {
    for (unsigned bits = 0; bits < 1U << reference::bitsIn(type); ++bits)
      table.push_back(static_cast<float>(reference::decode(type, &bits)));
  }
  return table;
}

Block::Block(BlockShape shape, Cluster& cluster, const std::function<void()>& body)
    : shape_(std::move(shape)),
      cluster_(cluster),
      shared_(freshSharedMemory(shape_.sharedBytes, cluster.blocks.size())),
      warps_(shape_.threads / kWarpSize),
      alive_(shape_.threads),
      threads_(shape_.threads) {
  require(shape_.threads % kWarpSize == 0, "only whole warps are modelled");
  const auto firstStack = static_cast<int>(cluster.blocks.size()) * shape_.threads;
  for (int index = 0; index < shape_.threads; ++index) {
    Thread& thread = threads_[index];
    thread.index = index;
    thread.fibre = context::fiber(
        std::allocator_arg, KeptStack{firstStack + index}, [&, this](context::fiber&& scheduler) {
          thread.scheduler = std::move(scheduler);
          try {
            body();
          } catch (const Fault& fault) {
            fault_ = "thread " + std::to_string(thread.index) + ": " + fault.what();
          }
          --alive_;
          return std::move(thread.scheduler);
        });
  }
}

void Block::run(const BlockShape& shape, const std::function<void()>& body, std::mt19937& random) {
  Cluster cluster;
  for (BlockShape each = shape; std::ssize(cluster.blocks) < shape.clusterBlocks; ++each.index)
    cluster.blocks.push_back(std::unique_ptr<Block>(new Block(each, cluster, body)));
  const int warps = shape.threads / kWarpSize;
  std::vector<int> order(cluster.blocks.size() * warps);
  std::iota(order.begin(), order.end(), 0);
  while (std::ranges::any_of(cluster.blocks, [](const auto& block) { return block->alive_ > 0; })) {
    std::ranges::shuffle(order, random);
    const bool backwards = random() % 2 == 0;
    const auto runs = [&](int warp) {
      return cluster.blocks[warp / warps]->runWarp(warp % warps, backwards);
    };
    require(std::ranges::any_of(order, runs),
            "deadlock: every thread that is left waits for another");
  }
  for (const auto& block : cluster.blocks) block->requireNothingInFlight();
}

bool Block::runWarp(int warp, bool backwards) {
  bool ranAtAll = false;
  for (bool ran = true; ran; ranAtAll |= ran) {
    ran = false;
    for (int lane = 0; lane < kWarpSize; ++lane) {
      Thread& thread = threads_[warp * kWarpSize + (backwards ? kWarpSize - 1 - lane : lane)];
      if (!thread.fibre || (thread.watched != nullptr && *thread.watched == thread.seen)) continue;
      thread.watched = nullptr;
      running = this;
      thread_ = &thread;
      thread.fibre = std::move(thread.fibre).resume();
      if (!fault_.empty()) throw Fault(fault_);
      ran = true;
    }
  }
  return ranAtAll;
}

void Block::requireNothingInFlight() const {
  const auto idle = [](const auto& groups) {
    return groups.open.empty() &&
           std::ranges::all_of(groups.committed, [](const auto& group) { return group.empty(); });
  };
  for (const Thread& thread : threads_) {
    require(idle(thread.copies) && idle(thread.wgmmas), "a thread ended with work in flight");
  }
  require(!shape_.awaitEarlierKernels || hasWaited_, "a block that started early never waited");
  for (const auto& [address, barrier] : memoryBarriers) {
    require(barrier.copies.empty(), "the block ended with a bulk copy in flight");
  }
}

void Block::sleepUntilChanged(const std::uint64_t& counter) {
  Thread& self = thread();
  self.watched = &counter;
  self.seen = counter;
  self.scheduler = std::move(self.scheduler).resume();
}

bool Block::attend(Meeting& meeting, int threads) {
  if (++meeting.arrived < threads) {
    sleepUntilChanged(meeting.generation);
    return false;
  }
  meeting.arrived = 0;
  ++meeting.generation;
  return true;
}

void Block::barrier(int id, int threads) { attend(barriers_.at(id), threads); }

void Block::clusterBarrier() { attend(cluster_, shape_.clusterBlocks * shape_.threads); }

void Block::waitForEarlierKernels() {
  if (shape_.awaitEarlierKernels && !std::exchange(hasWaited_, true)) shape_.awaitEarlierKernels();
}

Block& Block::ofRank(int rank) const {
  require(rank >= 0 && rank < shape_.clusterBlocks, "a rank is outside the cluster");
  require(cluster_.blocks[rank]->alive_ > 0, "a block reaches into another that has ended");
  return *cluster_.blocks[rank];
}

Block::Warp* Block::meet(void* arguments, const void* instruction) {
  Warp& warp = warps_[thread().index / kWarpSize];
  require(warp.arrived == 0 || warp.instruction == instruction,
          "a warp's lanes are at different instructions");
  warp.instruction = instruction;
  warp.arguments[thread().index % kWarpSize] = arguments;
  return attend(warp, kWarpSize) ? &warp : nullptr;
}

std::uint32_t Block::addressOf(const void* shared, std::size_t bytes, std::size_t alignment) const {
  const auto offset =
      reinterpret_cast<std::uintptr_t>(shared) - reinterpret_cast<std::uintptr_t>(shared_);
  require(offset <= shape_.sharedBytes && bytes <= shape_.sharedBytes - offset,
          "an address is outside shared memory");
  require((kSharedStart + offset) % alignment == 0, "an address in shared memory is misaligned");
  return kSharedStart + offset;
}

std::byte* Block::pointerTo(std::uint32_t address, std::size_t bytes) const {
  require(address >= kSharedStart && address - kSharedStart + bytes <= shape_.sharedBytes,
          "an address is outside shared memory");
  return shared_ + (address - kSharedStart);
}

void namedBarrier(int id, int threads) { Block::current().barrier(id, threads); }

}  // namespace weftlt::emulator

namespace weftlt::cuda {

using emulator::Block;

int threadIndex() { return Block::current().thread().index; }
unsigned blockIndex() { return Block::current().shape().index; }
unsigned blockCount() { return Block::current().shape().count; }
void syncBlock() { Block::current().barrier(0, Block::current().shape().threads); }

void syncWarp() {
  int nothing = 0;
  Block::current().acrossWarp<int>(nothing, [](std::span<int*, kWarpSize> /*lanes*/) {});
}

void waitForEarlierKernels() { Block::current().waitForEarlierKernels(); }

std::byte* sharedPointer(std::uint32_t address) { return Block::current().pointerTo(address, 1); }
std::byte* sharedMemory() { return Block::current().sharedMemory(); }
std::uint32_t sharedAddress(const void* pointer) {
  return Block::current().addressOf(pointer, 0, 1);
}

}  // namespace weftlt::cuda
