// Where there are too few tiles, several blocks each take a part of a tile's K. They leave their
// sums in the workspace, and the last to finish adds them all in a fixed order. No block waits.
#pragma once

#include "cuda/estimates.h"
#include "cuda/kernels/hardware.h"

namespace weftlt::cuda {

class SplitK {
 public:
  SplitK(Index tiles, Index parts, std::byte* workspace) : parts_(static_cast<unsigned>(parts)) {
    if (parts == 1) return;
    tickets_ = reinterpret_cast<Ticket*>(workspace);
    sums_ = reinterpret_cast<Piece*>(workspace + ticketBytes(tiles));
  }

  WEFTLT_INLINE unsigned parts() const { return parts_; }

  /// The first of a part's steps along K, which is also the end of the part before.
  WEFTLT_DEVICE int firstStep(unsigned part, int steps) const {
    return static_cast<int>(steps * part / parts_);
  }

  /// Each block calls this some time before isLast. The workspace may hold anything, so the first
  /// to come marks the tile's ticket, and the last to finish takes the mark away.
  WEFTLT_DEVICE void begin(unsigned tile) const {
    if (parts_ == 1 || threadIndex() != 0) return;
    const Ticket found = replaceIfEqual(&tickets_[tile], 0, kMark);
    if (found != 0 && found - kMark >= parts_) replaceIfEqual(&tickets_[tile], found, kMark);
  }

  /// The room for one part's sums.
  template <int kSumsInTile>
  WEFTLT_DEVICE Piece* sumsOf(unsigned tile, unsigned part) const {
    return sums_ + Index{tile * parts_ + part} * (kSumsInTile * sizeof(float) / sizeof(Piece));
  }

  /// The block's first kThreads call this once they have stored their sums. `verdict` is shared.
  template <int kThreads>
  WEFTLT_DEVICE bool isLast(unsigned tile, bool& verdict) const {
    syncTeam<kThreads>();
    if (threadIndex() == 0) {
      verdict = incrementInOrder(&tickets_[tile]) == kMark + parts_ - 1;
      if (verdict) tickets_[tile] = 0;
    }
    syncTeam<kThreads>();
    return verdict;
  }

 private:
  /// Random, but that each half is a signalling NaN, which no arithmetic leaves behind.
  static constexpr Ticket kMark = 0xFF9B'3C6D'7FA5'E100;

  unsigned parts_;
  Ticket* tickets_ = nullptr;
  Piece* sums_ = nullptr;
};

}  // namespace weftlt::cuda
