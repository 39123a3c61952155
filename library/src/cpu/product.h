// A matmul, or one expert's part of a grouped one, cut into items that workers take in any order.
#pragma once

#include "cpu/blocking.h"

namespace weftlt::cpu {

class Product {
 public:
  /// The `tokens` of these `batches` of the problem, which must outlive this.
  Product(const Problem& problem, Range batches, Range tokens, Isa isa, Form form, int workers);

  const Blocking& plan() const { return plan_; }
  Index columns() const { return plan_.tokenBlocks * batches_.size(); }
  Index items() const { return columns() * plan_.rowBlocks; }

  /// Each worker needs this much scratch, on which startWorker has been called.
  Index workerBytes() const { return layout_.bytes; }
  static void startWorker(std::byte* scratch);

  /// Packs one block of K of a column that the workers share, into its place in `shared`.
  void packShared(Index column, Index block, std::byte* shared) const;
  Index depthBlocks() const { return packedTokens(0, nullptr).blocks(); }

  /// Items go column by column.
  void multiply(Index item, std::byte* scratch, std::byte* shared) const;

 private:
  /// What a worker's scratch still holds from its last item.
  struct WorkerState {
    const Product* product = nullptr;
    Index packedColumn = -1;
    Index lastItem = -2;
  };

  /// Offsets of the parts of one worker's scratch, which begins with its WorkerState.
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

  void multiply(const Problem& problem, Index item, std::byte* scratch, std::byte* shared) const;
  WorkerLayout layOutWorker(Form form) const;
  Index batchOf(Index column) const { return batches_.begin + column / plan_.tokenBlocks; }
  PackedTokens packedTokens(Index column, std::byte* data) const;
  PackedTokens sharedTokens(Index column, std::byte* shared) const;
  PackedTokens ownTokens(Index column, std::byte* scratch, WorkerState& state) const;
  std::byte* sumFirstHalf(const Block& second, Range rows, std::byte* stash,
                          bool followsLastBlock) const;

  const Problem& problem_;
  Range batches_;
  Range tokens_;
  Isa isa_;
  Routine routine_;
  Blocking plan_;
  Index realBytes_;
  Index stashStride_;
  WorkerLayout layout_;
};

}  // namespace weftlt::cpu
