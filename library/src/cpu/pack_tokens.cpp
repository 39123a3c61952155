#include "cpu/pack_tokens.h"

#include <cstring>

#include "cpu/block_reader.h"

namespace weftlt::cpu {
namespace {

/// Spreads one token's `bytes` over the chunks, `stride` apart.
template <Index kTokenBytes>
void scatter(const std::byte* from, Index bytes, std::byte* to, Index stride) {
  const Index whole = bytes / kTokenBytes;
  for (Index chunk = 0; chunk < whole; ++chunk) {
    std::memcpy(to + chunk * stride, from + chunk * kTokenBytes, kTokenBytes);
  }
  if (const Index rest = bytes % kTokenBytes; rest > 0) {
    std::memset(to + whole * stride, 0, kTokenBytes);
    std::memcpy(to + whole * stride, from + whole * kTokenBytes, rest);
  }
}

}  // namespace

void packTokens(Isa isa, const Matrix& tokens, DataType type, const PackedTokens& packed,
                Index blockIndex) {
  const Index chunkDepth = packed.tokenBytes / elementBytes(type);
  const Range block = packed.block(blockIndex);
  const Range depth{block.begin * chunkDepth, lesser(block.end * chunkDepth, tokens.inner)};
  const auto scatterToken =
      packed.tokenBytes == kPieceBytes ? scatter<kPieceBytes> : scatter<2 * kPieceBytes>;

  BlockReader reader(isa, type);
  Index firstGroup = 0;
  for (Index first = 0; first < packed.tokens.size(); first += BlockReader::kLines) {
    const Range lines{packed.tokens.begin + first,
                      lesser(packed.tokens.begin + first + BlockReader::kLines, packed.tokens.end)};
    while (packed.group(firstGroup).end <= first) ++firstGroup;

    for (Index k = depth.begin; k < depth.end; k += BlockReader::kElements) {
      const Matrix read =
          reader.read(tokens.window(lines, {k, lesser(k + BlockReader::kElements, depth.end)}));
      const Index chunk = (k - depth.begin) / chunkDepth;
      Index groupIndex = firstGroup;
      Range group = packed.group(groupIndex);
      for (Index token = first; token < first + read.outer; ++token) {
        if (token == group.end) group = packed.group(++groupIndex);
        const Index stride = group.size() * packed.tokenBytes;
        scatterToken(
            read.at(token - first, 0), read.inner * elementBytes(type),
            packed.at(block, group) + chunk * stride + (token - group.begin) * packed.tokenBytes,
            stride);
      }
    }
  }
}

}  // namespace weftlt::cpu
