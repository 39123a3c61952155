// Fetches the weight before the multiply-adds need it.
#pragma once

#include <cstdint>

#include "core/machine.h"
#include "cpu/simd/simd.h"
#include "layout/matrix.h"

namespace weftlt::cpu::WEFTLT_ISA {

template <int kCacheLevel>
WEFTLT_INLINE void prefetchInto(std::uintptr_t address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer may not go past the weight's end.
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 4 - kCacheLevel);
}

WEFTLT_INLINE void prefetch(std::uintptr_t address, bool intoL1 = false) {
  // Narrower loops are too short to pay for the branch. Zen 4, which takes it, has time to spare.
  if (kVectorBytes == 64 && intoL1) [[likely]] {
    prefetchInto<1>(address);
  } else {
    prefetchInto<2>(address);
  }
}

/// Fetches the weight a few cache lines in each step of the multiply-add loop, so that memory and
/// arithmetic overlap.
class Prefetcher {
 public:
  /// Fetches nothing.
  WEFTLT_INLINE Prefetcher() = default;

  /// For a weight that is read once, in order of address.
  WEFTLT_INLINE explicit Prefetcher(bool intoL1) : follows_(true), intoL1_(intoL1) {}

  /// Spreads the next `strip` over `steps` calls of step(). It takes turns between the strip's
  /// contiguous streams.
  WEFTLT_INLINE Prefetcher(const Matrix& strip, Index steps, bool intoL1)
      : intoL1_(intoL1), address_(reinterpret_cast<std::uintptr_t>(strip.data)) {
    const Index bytes = elementBytes(strip.type);
    Index streamBytes = 0;
    if (strip.swizzled) {
      streams_ = ceilDiv(strip.outer, kPanelRows);
      streamBytes = strip.inner * bytes * kPanelRows;
      stride_ = strip.outerStride * bytes * kPanelRows;
    } else {
      const Matrix lines = strip.innerStride == 1 ? strip : strip.transposed();
      streams_ = lines.outer;
      streamBytes = lines.inner * bytes;
      stride_ = lines.outerStride * bytes;
    }
    streamsLeft_ = streams_;
    lines_ = strip.empty() ? 0 : streams_ * ceilDiv(streamBytes, kCacheLineBytes);
    steps_ = steps;
    if (strip.swizzled && streams_ == 1 && steps > 0)
      halfStep_ = lesser(ceilDiv(streamBytes, 2 * steps), kCacheLineBytes);
  }

  /// An even pace matters: a burst fills the core's queue of misses, and stalls the arithmetic.
  WEFTLT_INLINE void step(Index count = 1) {
    for (owed_ += count * lines_; owed_ > 0; owed_ -= steps_) {
      prefetch(address_, intoL1_);
      address_ += stride_;
      if (--streamsLeft_ == 0) {
        streamsLeft_ = streams_;
        address_ += kCacheLineBytes - streams_ * stride_;
      }
    }
  }

  /// As step(), into L2, with less work if the strip has two streams.
  WEFTLT_INLINE void stepInPairs(Index count) {
    if (streams_ != 2) return step(count);
    for (owed_ += count * lines_; owed_ > 0; owed_ -= 2 * steps_, address_ += kCacheLineBytes) {
      prefetch(address_);
      prefetch(address_ + stride_);
    }
  }

  /// For a loop that knows its own way.
  WEFTLT_INLINE void fetch(const std::byte* start, Index offset) const {
    prefetch(reinterpret_cast<std::uintptr_t>(start) + offset, intoL1_);
  }

  WEFTLT_INLINE bool hasOnePanel() const { return halfStep_ != 0; }

  /// As step(), for at least two steps to a chunk. It may ask for a line several times, which costs
  /// less than deciding not to: step()'s branches take a tenth of a short loop's time on Skylake.
  WEFTLT_INLINE void stepThroughPanel() {
    prefetch(address_, intoL1_);
    prefetch(address_ + halfStep_, intoL1_);
    address_ += 2 * halfStep_;
  }

  /// The same for at least four steps to a chunk.
  WEFTLT_INLINE void stepWithinLine() {
    prefetch(address_);
    address_ += 2 * halfStep_;
  }

  /// As step(), for a loop that is at this chunk of the weight itself.
  ///
  /// On Zen 4 the hardware keeps up with a light loop, and touching every other line gains 5%,
  /// where touching all of them loses. It falls behind a heavy one, which gains 20% to 80% from
  /// all. On Zen 3 every other line loses a quarter, so a narrow light loop fetches nothing.
  WEFTLT_INLINE void stepAt(const std::byte* chunk, bool heavyLoop) {
    if (!follows_) return step();
    if (intoL1_) return fetchChunk<kFarChunks, 1>(chunk, true);
    if (heavyLoop) return fetchChunk<kFarChunks, 1>(chunk, false);
    if (kVectorBytes == 64) fetchChunk<kNearChunks, 2>(chunk, false);
  }

  /// As step(count), for a heavy loop that is about to read so many bytes of the weight itself.
  template <Index kBytes>
  WEFTLT_INLINE void stepOver(const std::byte* place, Index count) {
    if (!follows_) return step(count);
    WEFTLT_UNROLL
    for (Index line = 0; line < kBytes; line += kCacheLineBytes)
      fetch(place, kFarChunks * kChunkBytes + line);
  }

  /// As stepInPairs(kChunks), for a loop that is `offset` bytes into each panel of the strip
  /// itself. Near a panel's end, it moves to the one that takes its place in the next strip.
  template <Index kPanels, Index kChunks>
  WEFTLT_INLINE void stepInPanels(const std::byte* strip, Index offset, Index panelBytes) {
    if (!follows_) return stepInPairs(kChunks);
    offset += kPanelAheadBytes;
    if (offset >= panelBytes) offset += (kPanels - 1) * panelBytes;
    const auto ahead = reinterpret_cast<std::uintptr_t>(strip) + offset;
    WEFTLT_UNROLL
    for (Index line = 0; line < kChunks * kChunkBytes; line += kCacheLineBytes) {
      WEFTLT_UNROLL
      for (Index panel = 0; panel < kPanels; ++panel)
        prefetch(ahead + panel * panelBytes + line, true);
    }
  }

 private:
  static constexpr Index kPanelAheadBytes = 4096;
  static constexpr Index kNearChunks = 8;
  static constexpr Index kFarChunks = 40;

  template <Index kChunksAhead, Index kLinesApart>
  WEFTLT_INLINE static void fetchChunk(const std::byte* chunk, bool intoL1) {
    const std::uintptr_t ahead =
        reinterpret_cast<std::uintptr_t>(chunk) + kChunksAhead * kChunkBytes;
    WEFTLT_UNROLL
    for (Index line = 0; line < kChunkBytes; line += kLinesApart * kCacheLineBytes)
      prefetch(ahead + line, intoL1);
  }

  bool follows_ = false;
  bool intoL1_ = false;
  std::uintptr_t address_ = 0;
  std::uintptr_t stride_ = 0;
  std::uintptr_t halfStep_ = 0;
  Index streams_ = 0;
  Index streamsLeft_ = 0;
  Index lines_ = 0;
  Index steps_ = 0;
  Index owed_ = 0;  // in 1 / steps_ of a line
};

}  // namespace weftlt::cpu::WEFTLT_ISA
