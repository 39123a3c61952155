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
std::byte* freshSharedMemory(std::size_t bytes) {
  static const client::Buffer kMemory = client::Buffer::onHost(256 << 10);
  std::byte* start = kMemory.end() - (bytes + 15) / 16 * 16;
  poison(start, bytes);
  return start;
}

}  // namespace

void poison(void* memory, std::size_t bytes) { std::memset(memory, 0xFF, bytes); }

float valueOf(DataType type, std::uint16_t bits) {
  return static_cast<float>(reference::decode(type, &bits));
}

Block::Block(const BlockShape& shape, const std::function<void()>& body)
    : shape_(shape),
      shared_(freshSharedMemory(shape.sharedBytes)),
      warps_(shape.threads / kWarpSize),
      alive_(shape.threads),
      threads_(shape.threads) {
  require(shape.threads % kWarpSize == 0, "only whole warps are modelled");
  for (int index = 0; index < shape.threads; ++index) {
    Thread& thread = threads_[index];
    thread.index = index;
    thread.fibre =
        context::fiber(std::allocator_arg, KeptStack{index}, [&, this](context::fiber&& scheduler) {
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
  Block block(shape, body);
  running = &block;
  std::vector<int> order(block.warps_.size());
  std::iota(order.begin(), order.end(), 0);
  while (block.alive_ > 0) {
    std::ranges::shuffle(order, random);
    const bool backwards = random() % 2 == 0;
    require(std::ranges::any_of(order, [&](int warp) { return block.runWarp(warp, backwards); }),
            "deadlock: every thread that is left waits for another");
  }
  block.requireNothingInFlight();
}

bool Block::runWarp(int warp, bool backwards) {
  bool ranAtAll = false;
  for (bool ran = true; ran; ranAtAll |= ran) {
    ran = false;
    for (int lane = 0; lane < kWarpSize; ++lane) {
      Thread& thread = threads_[warp * kWarpSize + (backwards ? kWarpSize - 1 - lane : lane)];
      if (!thread.fibre || (thread.watched != nullptr && *thread.watched == thread.seen)) continue;
      thread.watched = nullptr;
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

std::byte* sharedMemory() { return Block::current().sharedMemory(); }
std::uint32_t sharedAddress(const void* pointer) {
  return Block::current().addressOf(pointer, 0, 1);
}

}  // namespace weftlt::cuda
