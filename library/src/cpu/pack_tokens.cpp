#include "cpu/pack_tokens.h"

#include <algorithm>
#include <cstring>

#include "cpu/block_reader.h"

namespace weftlt::cpu {
namespace {

static_assert(BlockReader::kElements == kMostRunDepth);

template <Index kLines>
void interleavePieces(const std::byte* from, Index lineBytes, Index pieces, std::byte* to) {
  for (Index piece = 0; piece < pieces; ++piece, from += kPieceBytes) {
    for (Index line = 0; line < kLines; ++line, to += kPieceBytes)
      std::memcpy(to, from + line * lineBytes, kPieceBytes);
  }
}

/// Packs one block of K, a stretch of one token at a time.
class TokenPacker {
 public:
  TokenPacker(Isa isa, const Routine& routine, const Problem& problem, Index batch,
              const PackedTokens& packed, Range block)
      : unit_(isaUnit(isa)),
        routine_(routine),
        packed_(packed),
        scales_(problem.tokenScales.batch(batch)),
        rounds_(!isQuantised(problem.tokens.type)),
        block_(block),
        chunkDepth_(problem.weight.pieceLength()),
        runDepth_(packed.runChunks * chunkDepth_) {}

  /// All of a group's tokens, from `k` on, if they need no runs. It writes in order of address.
  void interleave(const Matrix& lines, Range group, Index k) const {
    constexpr std::array kBySize{interleavePieces<1>, interleavePieces<2>, interleavePieces<3>,
                                 interleavePieces<4>, interleavePieces<5>, interleavePieces<6>};
    static_assert(kBySize.size() == kGroupTokens);
    const Index whole = lines.inner / chunkDepth_;
    const Index lineBytes = lines.outerStride * elementBytes(lines.type);
    kBySize[group.size() - 1](lines.data, lineBytes, whole * routine_.steps, place(group, k));
    const Index done = whole * chunkDepth_;
    for (Index line = 0; done < lines.inner && line < lines.outer; ++line)
      pack(lines.at(line, done), lines.inner - done, group, group.begin + line, k + done);
  }

  /// `token` counts from the first that is packed, and `k` from the start of the block.
  void pack(const std::byte* values, Index count, Range group, Index token, Index k) const {
    const Index stride = group.size() * kPieceBytes;
    const Index steps = ceilDiv(count, chunkDepth_) * routine_.steps;
    std::byte* target = place(group, k) + (token - group.begin) * kPieceBytes;
    if (packed_.runs == nullptr)
      return scatter(values, count * elementBytes(routine_.tokenType), steps, target, stride);

    TokenRun* runs =
        packed_.runsAt(block_, group) + k / runDepth_ * group.size() + token - group.begin;
    if (routine_.coding == TokenCoding::floats) {
      scatter(values, count * elementBytes(routine_.tokenType), steps, target, stride);
    } else {
      alignas(kCacheLineBytes) std::array<std::byte, 2 * kMostRunDepth> codes;
      encode(reinterpret_cast<const float*>(values), count, codes.data(), runs, group.size(),
             k % runDepth_ == 0);
      scatter(codes.data(), steps * kPieceBytes, steps, target, stride);
    }
    for (Index done = 0; scales_.present && done < count; done += runDepth_, runs += group.size()) {
      runs->scale = scales_.scale(
          scales_.offset(packed_.tokens.begin + token, block_.begin * chunkDepth_ + k + done));
    }
  }

 private:
  std::byte* place(Range group, Index k) const {
    return packed_.at(block_, group) +
           k / chunkDepth_ * routine_.steps * group.size() * kPieceBytes;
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
  void encode(const float* values, Index count, std::byte* codes, TokenRun* runs, Index stride,
              bool startsRun) const {
    std::array<float, kMostRunDepth> padded;
    if (count % kLeastGroup != 0) {
      std::fill(std::copy_n(values, count, padded.begin()), padded.end(), 0.F);
      values = padded.data();
      count = roundUp(count, kLeastGroup);
    }
    const Index codeBytes = routine_.coding == TokenCoding::shorts ? 2 : 1;
    for (Index done = 0; done < count; done += runDepth_, runs += stride) {
      TokenRun run = unit_.encode(values + done, lesser(count - done, runDepth_), rounds_,
                                  routine_.coding, codes + done * codeBytes);
      if (!startsRun) {
        run.sum += runs->sum;
        std::ranges::transform(run.wordSums, runs->wordSums, run.wordSums, std::plus());
      }
      *runs = run;
    }
  }

  const IsaUnit& unit_;
  const Routine& routine_;
  const PackedTokens& packed_;
  Scales scales_;
  bool rounds_;
  Range block_;
  Index chunkDepth_;
  Index runDepth_;
};

}  // namespace

void packTokens(Isa isa, const Routine& routine, const Problem& problem, Index batch,
                const PackedTokens& packed, Index blockIndex) {
  const Matrix tokens = problem.tokens.batch(batch);
  const Index chunkDepth = problem.weight.pieceLength();
  const Range block = packed.block(blockIndex);
  const Range depth{block.begin * chunkDepth, lesser(block.end * chunkDepth, tokens.inner)};
  const TokenPacker packer(isa, routine, problem, batch, packed, block);

  BlockReader reader(isa, routine.tokenType);
  if (tokens.hasContiguousLines() && packed.runs == nullptr) {
    const Index stretch = tokens.type == routine.tokenType ? depth.size() : BlockReader::kElements;
    for (Index index = 0; index < packed.groups; ++index) {
      const Range group = packed.group(index);
      const Range lines{packed.tokens.begin + group.begin, packed.tokens.begin + group.end};
      for (Index k = depth.begin; k < depth.end; k += stretch)
        packer.interleave(reader.read(tokens.window(lines, {k, lesser(k + stretch, depth.end)})),
                          group, k - depth.begin);
    }
    return;
  }

  Index firstGroup = 0;
  for (Index first = 0; first < packed.tokens.size(); first += BlockReader::kLines) {
    const Range lines{packed.tokens.begin + first,
                      lesser(packed.tokens.begin + first + BlockReader::kLines, packed.tokens.end)};
    while (packed.group(firstGroup).end <= first) ++firstGroup;

    for (Index k = depth.begin; k < depth.end; k += BlockReader::kElements) {
      const Matrix read =
          reader.read(tokens.window(lines, {k, lesser(k + BlockReader::kElements, depth.end)}));
      Index groupIndex = firstGroup;
      Range group = packed.group(groupIndex);
      for (Index token = first; token < first + read.outer; ++token) {
        if (token == group.end) group = packed.group(++groupIndex);
        packer.pack(read.at(token - first, 0), read.inner, group, token, k - depth.begin);
      }
    }
  }
}

}  // namespace weftlt::cpu
