// One thread block, with a fibre for each thread. The blocks of a cluster run together.
//
// A warp runs until it cannot go on, and then another is picked at random. So warps drift as far
// apart as their barriers allow, and a missing barrier shows as a wrong result.
#pragma once

#include <array>
#include <boost/context/fiber.hpp>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "emulator/hardware.h"

namespace weftlt::emulator {

using cuda::kWarpSize;

/// What hardware would answer with a fault, a hang or garbage.
struct Fault : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void require(bool condition, const char* complaint) {
  if (!condition) throw Fault(complaint);
}

/// NaN in every floating type.
void poison(void* memory, std::size_t bytes);

/// Of each code of 8 or 16 bits, by the reference's definition.
std::span<const float> valuesOf(DataType type);

inline float valueOf(DataType type, std::uint16_t bits) { return valuesOf(type)[bits]; }

/// One step of a tensor core's sum.
inline float tensorCoreDot(std::span<const float> a, std::span<const float> b, float sum) {
  std::array<double, 4> parts{sum};
  for (std::size_t k = 0; k < a.size(); ++k) parts[k % 4] += double{a[k]} * b[k];
  return static_cast<float>(parts[0] + parts[1] + parts[2] + parts[3]);
}

/// Work that has been issued, and takes effect only when it is waited for.
template <class Operation>
struct AsyncGroups {
  std::vector<Operation> open;
  std::deque<std::vector<Operation>> committed;

  void commit() { committed.push_back(std::exchange(open, {})); }

  /// Takes out all but the newest `pending` groups.
  std::vector<Operation> retire(int pending) {
    std::vector<Operation> done;
    for (; std::ssize(committed) > pending; committed.pop_front()) {
      done.insert(done.end(), committed.front().begin(), committed.front().end());
    }
    return done;
  }
};

struct AsyncCopy {
  void* shared;
  const void* global;
  int bytes;
};

struct Wgmma {
  DataType typeA;
  DataType typeB;
  std::span<float> sums;
  WgmmaOperand a;
  std::uint64_t b;
  bool accumulate;
};

struct Thread {
  int index = 0;
  AsyncGroups<AsyncCopy> copies;
  AsyncGroups<Wgmma> wgmmas;
  bool wgmmaFenced = false;

  boost::context::fiber fibre;
  boost::context::fiber scheduler;
  /// If set, the thread sleeps until this counter differs from `seen`.
  const std::uint64_t* watched = nullptr;
  std::uint64_t seen = 0;
};

/// An mbarrier.
struct MemoryBarrier {
  int arrivals = 0;
  int missingArrivals = 0;
  int missingBytes = 0;
  int parity = 0;
  bool visibleToCopyEngine = false;
  bool visibleToCluster = false;
  std::uint64_t changes = 0;
  /// Each lands a copy, and returns its bytes.
  std::vector<std::function<int()>> copies;
};

struct BlockShape {
  unsigned index;
  unsigned count;
  int threads;
  std::size_t sharedBytes;
  int computeCapability;
  int clusterBlocks = 1;
  /// If set, the grid has started early, and this makes the earlier kernels' memory appear.
  std::function<void()> awaitEarlierKernels = {};
};

class Block {
 public:
  /// Runs the cluster that begins with this block to its end, or throws a Fault.
  static void run(const BlockShape& shape, const std::function<void()>& body, std::mt19937& random);

  static Block& current() { return *running; }
  Thread& thread() { return *thread_; }
  const BlockShape& shape() const { return shape_; }

  /// Faults if there is no such block in the cluster, or if it has ended.
  Block& ofRank(int rank) const;

  std::byte* sharedMemory() const { return shared_; }
  /// These two fault outside the block's shared memory, or off the alignment.
  std::uint32_t addressOf(const void* shared, std::size_t bytes, std::size_t alignment) const;
  std::byte* pointerTo(std::uint32_t address, std::size_t bytes) const;

  void sleepUntilChanged(const std::uint64_t& counter);
  void barrier(int id, int threads);
  void clusterBarrier();
  void waitForEarlierKernels();

  /// Waits for the whole warp, and has `execute` called once, on the arguments of all its lanes.
  template <class Arguments>
  void acrossWarp(Arguments& mine, void (*execute)(std::span<Arguments*, kWarpSize>)) {
    if (Warp* warp = meet(&mine, reinterpret_cast<const void*>(execute))) {
      std::array<Arguments*, kWarpSize> lanes{};
      for (int lane = 0; lane < kWarpSize; ++lane)
        lanes[lane] = static_cast<Arguments*>(warp->arguments[lane]);
      execute(lanes);
    }
  }

  /// By their addresses in shared memory.
  std::map<std::uint32_t, MemoryBarrier> memoryBarriers;

 private:
  struct Meeting {
    int arrived = 0;
    std::uint64_t generation = 0;
  };
  struct Warp : Meeting {
    const void* instruction = nullptr;
    std::array<void*, kWarpSize> arguments{};
  };

  struct Cluster : Meeting {
    std::vector<std::unique_ptr<Block>> blocks;
  };

  Block(BlockShape shape, Cluster& cluster, const std::function<void()>& body);

  /// Returns true to the last to arrive, which does not sleep.
  bool attend(Meeting& meeting, int threads);
  Warp* meet(void* arguments, const void* instruction);
  bool runWarp(int warp, bool backwards);
  void requireNothingInFlight() const;

  static inline Block* running = nullptr;

  BlockShape shape_;
  Cluster& cluster_;
  bool hasWaited_ = false;
  std::byte* shared_;
  std::vector<Warp> warps_;
  std::array<Meeting, 16> barriers_;
  std::string fault_;
  int alive_;
  Thread* thread_ = nullptr;
  std::vector<Thread> threads_;
};

}  // namespace weftlt::emulator
