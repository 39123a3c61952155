#include "cpu/micro/task_loop.h"

#include "cpu/epilogue/capacity.h"
#include "cpu/unpack/plain_weight.h"
#include "cpu/unpack/strip_scales.h"

namespace weftlt::cpu::WEFTLT_ISA {
namespace {

class TaskLoop {
 public:
  explicit TaskLoop(const Task& task)
      : task_(task),
        kernel_(static_cast<const TileKernel&>(*task.kernel)),
        packed_(task.tokens),
        weight_(task.problem->weight),
        sumBytes_(finishedBytes(*task.problem)),
        summedTokens_(roundUp(packed_.tokens.size(), kernel_.tokenGrain())),
        copies_(kernel_.needsCopyOf(weight_)),
        streams_(!copies_ && packed_.tokens.size() <= kernel_.streamedTokens) {
    for (Index i = 0; !streams_ && i < packed_.tiles; ++i)
      paces_ += kernel_.paces(packed_.tile(i).size());
  }

  void run() const {
    const Range all = task_.rows;
    if (task_.streams > 0 && packed_.chunks > 0 && !all.empty()) return multiplyInStreams();
    if (streams_ && packed_.tokens.size() == 1 && packed_.chunks > 0 && packed_.spans() == 1 &&
        task_.stagedScales == nullptr && !all.empty())
      return streamForOneToken();
    for (Index span = 0, spans = packed_.spans(); span < spans; ++span) {
      for (Index row = all.begin; row < all.end; row += kernel_.stripRows) {
        const Range rows{row, lesser(row + kernel_.stripRows, all.end)};
        Prefetcher ahead(task_.core.fetchesIntoL1);
        if (!streams_) {
          const Matrix next = rows.end < all.end ? strip(rows.end, span)
                              : span + 1 < spans ? strip(all.begin, span + 1)
                                                 : strip(task_.nextRow, 0);
          ahead = {
              next.asBytes(),
              packed_.span(span).size() * paces_ + (copies_ ? swizzlingSteps(strip(row, span)) : 0),
              task_.core.fetchesIntoL1 && kernel_.coding != TokenCoding::lines};
        }
        multiplyStrip(rows, span, ahead);
      }
    }
  }

 private:
  WEFTLT_INLINE void multiplyInStreams() const {
    const Range all = task_.rows, tokens{0, packed_.tokens.size()};
    Prefetcher idle;
    Tile tile = stageStrip({all.begin, lesser(all.begin + kPanelRows, all.end)}, 0, idle);
    tile.rows = all.size();
    tile.tokens = packed_.data;
    tile.tokenCount = tokens.size();
    tile.finished = task_.runningSums;
    kernel_.multiplyStreams(tile, task_.streams);
    // A sole token's sums are one line.
    const Index step = tokens.size() == 1 ? all.size() : kPanelRows;
    for (Index row = 0; row < all.size(); row += step) {
      deliver(tile.finished + row * tokens.size() * sumBytes_,
              {all.begin + row, lesser(all.begin + row + step, all.end)}, tokens);
    }
  }

  /// A short strip is over so soon that setting it up, and finishing it, would take a tenth of its
  /// time. So the tile only moves on, and all the rows share one call of the epilogue.
  WEFTLT_INLINE void streamForOneToken() const {
    const Range all = task_.rows;
    const Index step = kernel_.stripRows;
    Prefetcher ahead(task_.core.fetchesIntoL1);
    Tile tile = stageStrip({all.begin, lesser(all.begin + step, all.end)}, 0, ahead);
    tile.tokens = packed_.data;
    tile.tokenCount = 1;
    tile.firstTile = tile.lastTile = true;
    tile.tokenRuns = packed_.runs;
    tile.finished = task_.runningSums;
    for (Index row = all.begin; row < all.end; row += step) {
      tile.rows = lesser(step, weight_.outer - row);
      tile.sums = tile.finished;
      kernel_.multiply->ofTokens[0](tile, ahead);
      tile.weights += step / kPanelRows * tile.panelBytes;
      tile.finished += step * sumBytes_;
    }
    deliver(task_.runningSums, all, {0, 1});
  }

  /// The weight's rows from `row` on, in one span.
  WEFTLT_INLINE Matrix strip(Index row, Index span) const {
    return weight_.window({row, lesser(row + kernel_.stripRows, weight_.outer)},
                          piece(span, packed_.spanChunks * weight_.pieceLength(), weight_.inner));
  }

  /// The tile, but for its tokens and sums.
  WEFTLT_INLINE Tile stageStrip(Range rows, Index span, Prefetcher& ahead) const {
    const Range chunks = packed_.span(span);
    Tile tile{};
    tile.staged = task_.stagedStrip;
    tile.weightType = expandedType(weight_.type);
    tile.chunks = chunks.size();
    tile.steps = kernel_.tokenBytes / kPieceBytes;
    tile.runChunks = packed_.runChunks;
    tile.firstSpan = chunks.begin == 0;
    tile.lastSpan = chunks.end == packed_.chunks;
    tile.fetchesFromL2 = task_.core.fetchesFromL2;
    if (chunks.empty()) return tile;

    if (task_.stagedScales != nullptr) {
      const Scales& given = task_.problem->weightScales;
      const Index length = weight_.pieceLength();
      auto* scales = reinterpret_cast<float*>(task_.stagedScales);
      auto* zeros = reinterpret_cast<std::uint8_t*>(scales + tile.chunks * kernel_.stripRows);
      StripScales{scales,
                  zeros,
                  kernel_.stripRows,
                  {chunks.begin * length, chunks.end * length},
                  tile.runChunks * length}
          .stage(given, rows);
      tile.scales = scales;
      tile.zeros = given.zeros != nullptr ? zeros : nullptr;
    }
    Matrix weights = strip(rows.begin, span);
    if (copies_) weights = asSwizzled(weights, task_.swizzledStrip, ahead);
    tile.rows = weights.outer;
    tile.panelBytes = weights.bytesOf(kPanelRows * weights.outerStride);
    tile.weights = streams_ || kernel_.stage == nullptr
                       ? weights.data
                       : kernel_.stage(weights, tile, task_.stagedStrip, ahead);
    return tile;
  }

  WEFTLT_INLINE void multiplyStrip(Range rows, Index span, Prefetcher& ahead) const {
    const Range chunks = packed_.span(span);
    Tile tile = stageStrip(rows, span, ahead);
    const Index runningBytes = kernel_.stripRows * kernel_.sumBytes;  // of one token
    const Index finishedBytes = kernel_.stripRows * sumBytes_;
    // Sums that wait for no other span all use one place, which stays in L1.
    const bool waits = !tile.firstSpan || !tile.lastSpan;
    std::byte* sums = task_.runningSums;
    if (waits) sums += (rows.begin - task_.rows.begin) * summedTokens_ * kernel_.sumBytes;

    for (Index index = 0, delivered = 0; index < packed_.tiles; ++index) {
      const Range tokens = packed_.tile(index);
      tile.tokens = packed_.at(chunks, tokens);
      tile.tokenCount = tokens.size();
      tile.firstTile = index == 0;
      tile.lastTile = index + 1 == packed_.tiles;
      tile.tokenRuns = packed_.runsAt(chunks, tokens);
      const Index first = waits ? 0 : delivered;
      tile.sums = sums + (tokens.begin - first) * runningBytes;
      tile.finished = sums + (tokens.begin - first) * finishedBytes;
      if (tile.firstSpan && (tile.scales != nullptr || chunks.empty()))
        __builtin_memset(tile.sums, 0, tokens.size() * runningBytes);
      if (!chunks.empty()) kernel_.multiply->ofTokens[tokens.size() - 1](tile, ahead);

      // The tiles of a thin strip share a call of the epilogue.
      const bool anotherFits = (tokens.end - delivered + kernel_.tileTokens) * finishedBytes <=
                               kEpilogueTokens * kEpilogueVectors<float> * kVectorBytes;
      if (tile.lastSpan && (!anotherFits || tile.lastTile)) {
        deliver(sums + (delivered - first) * finishedBytes, rows, {delivered, tokens.end});
        delivered = tokens.end;
      }
    }
  }

  WEFTLT_INLINE void deliver(const std::byte* sums, Range rows, Range tokens) const {
    std::byte* stash = task_.stash;
    if (stash != nullptr)
      stash += (tokens.begin * task_.stashStride + rows.begin - task_.rows.begin) * sumBytes_;
    if (!task_.fillsStash) {
      const Index first = packed_.tokens.begin;
      return task_.finish(*task_.problem, {sums,
                                           kernel_.stripRows,
                                           stash,
                                           task_.stashStride,
                                           rows,
                                           {first + tokens.begin, first + tokens.end}});
    }
    const Index bytes = roundUp(rows.size(), kernel_.stripRows) * sumBytes_;
    for (Index token = 0; token < tokens.size(); ++token) {
      for (Index at = 0; at < bytes; at += kVectorBytes)
        store(stash + token * task_.stashStride * sumBytes_ + at,
              load<Words>(sums + token * bytes + at));
    }
  }

  const Task& task_;
  const TileKernel& kernel_;
  const PackedTokens packed_;
  const Matrix& weight_;
  Index sumBytes_;
  Index summedTokens_;
  bool copies_;
  bool streams_;
  Index paces_ = kernel_.stagePaces;  // with those of all the tiles
};

}  // namespace

void runTask(const Task& task) { TaskLoop(task).run(); }

}  // namespace weftlt::cpu::WEFTLT_ISA
