// A matmul, or one expert's part of a grouped one, as numbered items that workers take in any
// order. It holds no address of the problem's, so it can be kept for other calls of the same sizes.
#pragma once

#include "cpu/dispatch/unit.h"
#include "cpu/schedule/partition.h"

namespace weftlt::cpu {

/// The memory that an item works in.
struct Workspace {
  std::byte* own;
  std::byte* shared;
};

/// It has up to three phases: pack the shared tokens, multiply, and add the slices.
class Schedule {
 public:
  /// For the `tokens` of these `batches` of the problem.
  Schedule(const Machine& machine, const Problem& problem, Range batches, Range tokens, Isa isa,
           Form form, int workers);

  /// Whether it was made for all of a problem of these sizes, whose types are the same.
  bool suits(const Problem& problem, int workers) const;

  const Partition& partition() const { return cut_; }
  Index columns() const { return cut_.batchColumns * batches_.size(); }
  Index columnItems() const { return cut_.rowParts * (cut_.spreadsSlices ? cut_.slices : 1); }
  Index items() const { return columns() * columnItems(); }
  Index spans() const { return packedTokens(0, cut_.chunks, nullptr).spans(); }

  /// Each worker needs this much memory of its own, on which startWorker has been called.
  Index ownBytes() const { return layout_.bytes; }
  Index sharedBytes() const;
  static void startWorker(std::byte* own);

  void packShared(const Problem& problem, Index column, Index span, std::byte* shared) const;
  /// Items go column by column.
  void multiply(const Problem& problem, Index item, const Workspace& memory) const;
  /// Finishes a column whose slices were spread.
  void addSlices(const Problem& problem, Index column, std::byte* shared) const;

 private:
  /// What a worker's memory still holds from its last item.
  struct WorkerState {
    const Schedule* schedule = nullptr;
    Index packedSlice = -1;  // counted through all columns
    Index lastItem = -2;
  };

  /// Offsets of the parts of one worker's memory, which begins with its WorkerState.
  struct WorkerLayout {
    Index runningSums = 0;
    Index stash = 0;
    Index stagedStrip = 0;
    Index swizzledStrip = 0;
    Index stagedScales = 0;
    Index tokens = 0;
    Index bytes = kCacheLineBytes;

    Index add(Index size);
  };

  WorkerLayout layOutWorker(const Problem& problem) const;
  Index stashBytes() const;

  template <class Function>
  void withBatchOf(const Problem& problem, Index column, const Function& function) const;
  Range tokensOf(Index column) const;
  PackedTokens packedTokens(Index column, Index chunks, std::byte* data) const;
  PackedTokens sharedTokens(Index column, std::byte* shared) const;

  // These take the problem of the column's batch alone.
  Task taskOf(const Problem& slice, Index column, Index sliceIndex, Index rowPart,
              const Workspace& memory) const;
  void multiplyWhole(const Problem& batch, Index item, const Workspace& memory) const;
  std::byte* sumFirstHalf(const Task& second, Range rows, std::byte* stash,
                          bool followsLastItem) const;
  void sumSlice(const Problem& batch, Index column, Index slice, Index rowPart,
                const Workspace& memory, std::byte* sums) const;
  void add(const Problem& batch, Index column, const std::byte* sums, std::byte* totals) const;
  void finish(const Problem& batch, Index column, const std::byte* totals) const;

  Range batches_;
  Range tokens_;
  const IsaUnit& unit_;
  const Microkernel& kernel_;
  CoreTraits core_;
  float unitValue_;
  Partition cut_;
  Index sumBytes_;
  Index stashStride_;
  WorkerLayout layout_;
};

}  // namespace weftlt::cpu
