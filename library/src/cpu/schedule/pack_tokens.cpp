#include "cpu/schedule/pack_tokens.h"

#include <algorithm>
#include <cstring>
#include <functional>

#include "cpu/tensor/line_reader.h"

namespace weftlt::cpu {
namespace {

static_assert(LineReader::kElements == kMostRunDepth);

template <Index kLines>
void interleavePieces(const std::byte* from, Index lineBytes, Index pieces, std::byte* to) {
  for (Index piece = 0; piece < pieces; ++piece, from += kPieceBytes) {
    for (Index line = 0; line < kLines; ++line, to += kPieceBytes)
      std::memcpy(to, from + line * lineBytes, kPieceBytes);
  }
}

template <Index... kIndex>
constexpr auto interleavers(std::integer_sequence<Index, kIndex...> /*sizes*/) {
  return std::array{interleavePieces<kIndex + 1>...};
}

void packInLines(const IsaUnit& unit, const Microkernel& kernel, const Matrix& tokens,
                 const PackedTokens& packed, Range span) {
  static_assert(kLineTokens == LineReader::kLines);
  const DataType type = tokens.type == WEFTLT_R_32F ? tokens.type : kernel.tokenType;
  LineReader reader(unit, type);
  const bool inPlace = tokens.hasContiguousLines() && tokens.type == type;
  const Index stretch = inPlace ? tokens.inner : LineReader::kElements;
  for (Index first = 0; first < tokens.outer; first += kLineTokens) {
    const Range tile = packed.tile(first / packed.fullTile);
    const Range lines{first, lesser(first + kLineTokens, tile.end)};
    std::byte* to = packed.at(span, tile) + (first - tile.begin) * kCacheLineBytes;
    for (Index k = 0; k < tokens.inner; k += stretch) {
      kernel.packLines(reader.read(tokens.window(lines, {k, lesser(k + stretch, tokens.inner)})),
                       tile.size(), to + k * elementBytes(kernel.tokenType) * tile.size());
    }
  }
}

/// Packs one span, a stretch of one token at a time.
class TokenPacker {
 public:
  TokenPacker(const IsaUnit& unit, const Microkernel& kernel, const Problem& problem,
              const PackedTokens& packed, Range span)
      : unit_(unit),
        kernel_(kernel),
        packed_(packed),
        scales_(problem.tokenScales),
        rounds_(!isQuantised(problem.tokens.type)),
        span_(span),
        chunkDepth_(problem.weight.pieceLength()),
        steps_(kernel.tokenBytes / kPieceBytes),
        runDepth_(packed.runChunks * chunkDepth_) {}

  /// All of a tile's tokens, from `k` on, if they need no runs. It writes in order of address.
  void interleave(const Matrix& lines, Range tile, Index k) const {
    static constexpr auto kBySize = interleavers(std::make_integer_sequence<Index, kTileTokens>{});
    const Index whole = lines.inner / chunkDepth_;
    const Index lineBytes = lines.outerStride * elementBytes(lines.type);
    kBySize[tile.size() - 1](lines.data, lineBytes, whole * steps_, place(tile, k));
    const Index done = whole * chunkDepth_;
    for (Index line = 0; done < lines.inner && line < lines.outer; ++line)
      pack(lines.at(line, done), lines.inner - done, tile, tile.begin + line, k + done);
  }

  /// `token` counts from the first that is packed, and `k` from the start of the span.
  void pack(const std::byte* values, Index count, Range tile, Index token, Index k) const {
    if (kernel_.coding == TokenCoding::records) {
      Stretch padded;
      return kernel_.roundTokens(inWholeGroups(values, count, padded), ceilDiv(count, chunkDepth_),
                                 place(tile, k) + (token - tile.begin) * kernel_.tokenBytes,
                                 tile.size() * kernel_.tokenBytes);
    }
    const Index stride = tile.size() * kPieceBytes;
    const Index steps = ceilDiv(count, chunkDepth_) * steps_;
    std::byte* target = place(tile, k) + (token - tile.begin) * kPieceBytes;
    if (packed_.runs == nullptr)
      return scatter(values, count * elementBytes(kernel_.tokenType), steps, target, stride);

    TokenRun* runs = packed_.runsAt(span_, tile) + k / runDepth_ * tile.size() + token - tile.begin;
    if (kernel_.coding == TokenCoding::floats) {
      scatter(values, count * elementBytes(kernel_.tokenType), steps, target, stride);
    } else {
      alignas(kCacheLineBytes) std::array<std::byte, 2 * kMostRunDepth> codes;
      encode(values, count, codes.data(), runs, tile.size(), k % runDepth_ == 0);
      scatter(codes.data(), steps * kPieceBytes, steps, target, stride);
    }
    for (Index done = 0; scales_.present && done < count; done += runDepth_, runs += tile.size()) {
      runs->scale = scales_.scale(
          scales_.offset(packed_.tokens.begin + token, span_.begin * chunkDepth_ + k + done));
    }
  }

 private:
  using Stretch = std::array<float, kMostRunDepth>;

  /// The floats themselves, or a copy that has zeros up to a multiple of kLeastGroup.
  static const float* inWholeGroups(const std::byte* values, Index count, Stretch& copy) {
    const auto* floats = reinterpret_cast<const float*>(values);
    if (count % kLeastGroup == 0) return floats;
    std::fill(std::copy_n(floats, count, copy.begin()), copy.end(), 0.F);
    return copy.data();
  }

  std::byte* place(Range tile, Index k) const {
    return packed_.at(span_, tile) + k / chunkDepth_ * tile.size() * kernel_.tokenBytes;
  }

  /// Spreads `bytes`, and then zeros, over the steps.
  static void scatter(const std::byte* from, Index bytes, Index steps, std::byte* to,
                      Index stride) {
    const Index whole = bytes / kPieceBytes;
    for (Index step = 0; step < whole; ++step)
      std::memcpy(to + step * stride, from + step * kPieceBytes, kPieceBytes);
    for (Index step = whole; step < steps; ++step) std::memset(to + step * stride, 0, kPieceBytes);
    if (const Index rest = bytes % kPieceBytes; rest > 0)
      std::memcpy(to + whole * stride, from + whole * kPieceBytes, rest);
  }

  /// A run longer than the stretch gathers the sums of several.
  void encode(const std::byte* given, Index count, std::byte* codes, TokenRun* runs, Index stride,
              bool startsRun) const {
    Stretch padded;
    const float* values = inWholeGroups(given, count, padded);
    count = roundUp(count, kLeastGroup);
    const Index codeBytes = kernel_.coding == TokenCoding::shorts ? 2 : 1;
    for (Index done = 0; done < count; done += runDepth_, runs += stride) {
      TokenRun run = unit_.encode(values + done, lesser(count - done, runDepth_), rounds_,
                                  kernel_.coding, codes + done * codeBytes);
      if (!startsRun) {
        run.sum += runs->sum;
        std::ranges::transform(run.wordSums, runs->wordSums, run.wordSums, std::plus());
      }
      *runs = run;
    }
  }

  const IsaUnit& unit_;
  const Microkernel& kernel_;
  const PackedTokens& packed_;
  Scales scales_;
  bool rounds_;
  Range span_;
  Index chunkDepth_;
  Index steps_;  // in a chunk
  Index runDepth_;
};

}  // namespace

void packTokens(const IsaUnit& unit, const Microkernel& kernel, const Problem& problem,
                const PackedTokens& packed, Index spanIndex) {
  const Matrix& tokens = problem.tokens;
  const Index chunkDepth = problem.weight.pieceLength();
  const Range span = packed.span(spanIndex);
  const Range depth{span.begin * chunkDepth, lesser(span.end * chunkDepth, tokens.inner)};
  const TokenPacker packer(unit, kernel, problem, packed, span);
  // The weight's last block may go whole chunks past K.
  if (span.end * chunkDepth - depth.end >= chunkDepth * kernel.chunkGrain())
    std::memset(packed.at(span, {}), 0, span.size() * packed.tokens.size() * packed.tokenBytes);

  if (kernel.coding == TokenCoding::lines)
    return packInLines(unit, kernel, tokens.window(packed.tokens, depth), packed, span);

  LineReader reader(unit, kernel.tokenType);
  if (tokens.hasContiguousLines() && kernel.coding == TokenCoding::floats &&
      packed.runs == nullptr) {
    const Index stretch = tokens.type == kernel.tokenType ? depth.size() : LineReader::kElements;
    for (Index index = 0; index < packed.tiles; ++index) {
      const Range tile = packed.tile(index);
      const Range lines{packed.tokens.begin + tile.begin, packed.tokens.begin + tile.end};
      for (Index k = depth.begin; k < depth.end; k += stretch)
        packer.interleave(reader.read(tokens.window(lines, {k, lesser(k + stretch, depth.end)})),
                          tile, k - depth.begin);
    }
    return;
  }

  Index firstTile = 0;
  for (Index first = 0; first < packed.tokens.size(); first += LineReader::kLines) {
    const Range lines{packed.tokens.begin + first,
                      lesser(packed.tokens.begin + first + LineReader::kLines, packed.tokens.end)};
    while (packed.tile(firstTile).end <= first) ++firstTile;

    for (Index k = depth.begin; k < depth.end; k += LineReader::kElements) {
      const Matrix read =
          reader.read(tokens.window(lines, {k, lesser(k + LineReader::kElements, depth.end)}));
      Index tileIndex = firstTile;
      Range tile = packed.tile(tileIndex);
      for (Index token = first; token < first + read.outer; ++token) {
        if (token == tile.end) tile = packed.tile(++tileIndex);
        packer.pack(read.at(token - first, 0), read.inner, tile, token, k - depth.begin);
      }
    }
  }
}

}  // namespace weftlt::cpu
