// One warp's stage of the decode kernel's ring in shared memory, and how it is filled. A step along
// K is the four chunks that K is padded to, so each warp copies 2 KiB of the weight for its 32
// rows, and the same K of eight tokens.
#pragma once

#include "cuda/kernels/families.h"
#include "cuda/kernels/kept.h"
#include "cuda/kernels/octet_reader.h"
#include "cuda/kernels/tiles.h"
#include "layout/block_order.h"

namespace weftlt::cuda::decode {

inline constexpr int kWarpSlots = 32;
inline constexpr int kWarpTokens = 8;
inline constexpr int kChunks = kChunksPerTile;

template <class Family>
inline constexpr int kStepDepth = kChunks * kPieceBytes * 8 / Family::kWeightBits;

/// In mma, each four lanes have one line: a row of each eight, and a token of each eight.
WEFTLT_DEVICE int lineOfLane() { return laneIndex() / 4; }
WEFTLT_DEVICE int laneInLine() { return laneIndex() % 4; }

template <class T>
WEFTLT_DEVICE T& movedBy(T& object, std::uint32_t bytes) {
  return *reinterpret_cast<T*>(reinterpret_cast<std::byte*>(&object) + bytes);
}

template <class Family>
struct Stage {
  static constexpr int kTokenPieces =
      kStepDepth<Family> * sizeof(typename Family::Element) / (4 * kPieceBytes);

  static constexpr int kRowBytes = kWarpSize * sizeof(Piece);

  /// A chunk has a piece for each slot. In 4 bits it has one for each panel, word of K, and four
  /// slots. They are permuted, so that no way of reading them meets a bank twice.
  WEFTLT_DEVICE Piece& weight(int chunk, int index) {
    return weights[chunk][index ^ (Family::kWeightBits == 4 ? index / 8 % 2 * 2 : twistOf(chunk))];
  }
  WEFTLT_DEVICE static int twistOf(int chunk) {
    return Family::kScales ? chunk % 2 * 4 : 2 * chunk;
  }

  Piece weights[kChunks][kWarpSize];
  /// Each four pieces of a token are at the four lanes of its line.
  Piece tokens[kTokenPieces][kWarpSize];
};

/// An NVFP4 block has its scales, and then two chunks of codes.
struct WeightSteps {
  WeightSteps(const Matrix& weight, int stepDepth)
      : halfBytes(static_cast<unsigned>(weight.bytesOf(kPanelRows * stepDepth / 2))),
        whole(static_cast<int>(weight.outerStride / stepDepth)) {}

  unsigned halfBytes;
  int whole;
};

template <class Family>
class WeightLoader {
  static constexpr bool kNibbles = Family::kWeightBits == 4;
  static constexpr unsigned kHalfCodeBytes = kChunks / 2 * kChunkBytes;

 public:
  template <int kSlots>
  WEFTLT_DEVICE WeightLoader(const Matrix& weight, const WeightSteps& steps,
                             const Tile<kSlots>& tile, int firstSlot, Stage<Family>& first)
      : steps_(steps), first_(first), place_(first.weight(0, laneIndex())) {
    const int lane = laneIndex();
    const Index row = tile.rows.row(firstSlot + (kNibbles ? lane / 16 * 16 + lane % 4 * 4 : lane));
    const auto inPanel = static_cast<int>(row % kPanelRows);
    const int piece = kNibbles ? lane / 4 % 4 * 4 + inPanel / 4 : inPanel;
    codes_ = weight.batch(tile.batch).at(row - inPanel, 0) + (halfBytes() - kHalfCodeBytes) +
             piece * kPieceBytes;
  }

  WEFTLT_DEVICE void prefetch(int step) const {
    forEachPiece(step, false, [](int /*chunk*/, const std::byte* piece) { prefetchToL2(piece); });
  }

  /// To the stage that lies so many bytes after the first.
  WEFTLT_DEVICE void copy(int step, bool isWhole, std::uint32_t stage) const {
    forEachPiece(step, isWhole, [&](int chunk, const std::byte* piece) {
      copyAsync(kNibbles ? &place_[stage + chunk * Stage<Family>::kRowBytes]
                         : &movedBy(first_, stage).weight(chunk, laneIndex()),
                piece);
    });
  }

 private:
  WEFTLT_DEVICE unsigned halfBytes() const { return kNibbles ? steps_.halfBytes : kHalfCodeBytes; }

  /// NVFP4 may end in half a step. That half then comes twice, and meets tokens of 0.
  template <class Visitor>
  WEFTLT_DEVICE void forEachPiece(int step, bool isWhole, const Visitor& visit) const {
    const auto halfAt = [&](unsigned half) { return codes_ + std::uint64_t{half} * halfBytes(); };
    const std::byte* halves[] = {
        halfAt(2 * step), halfAt(2 * step + (!kNibbles || isWhole || step < steps_.whole ? 1 : 0))};
    WEFTLT_UNROLLED
    for (int chunk = 0; chunk < kChunks; ++chunk)
      visit(chunk, halves[chunk / 2] + chunk % 2 * kChunkBytes);
  }

  const WeightSteps& steps_;
  Stage<Family>& first_;
  KeptPlace<Piece> place_;
  const std::byte* codes_;
};

template <class Family>
struct TokenSource {
  explicit TokenSource(const Matrix& tokens)
      : pieces(tokens),
        codes(tokens),
        widens(elementBytes(tokens.type) < Index{sizeof(typename Family::Element)}),
        plainSteps(!widens && !tokens.swizzled && hasAlignedPieces(tokens)
                       ? static_cast<int>(tokens.inner / kStepDepth<Family>)
                       : 0) {}

  PieceReader<typename Family::Element> pieces;
  OctetReader codes;
  bool widens;
  int plainSteps;  // which need no more than a copy
};

/// A line with no token keeps whatever it holds, which reaches no other token's sums.
template <class Family>
class TokenLoader {
  using Element = typename Family::Element;
  static constexpr int kPieces = Stage<Family>::kTokenPieces;

 public:
  template <int kSlots>
  WEFTLT_DEVICE TokenLoader(const Matrix& tokens, const TokenSource<Family>& source,
                            const Tile<kSlots>& tile, int firstToken, const Stage<Family>& first)
      : source_(source), type_(tokens.type), place_(first.tokens[0][laneIndex()]) {
    const Index token = tile.tokens.begin + firstToken + lineOfLane();
    if (token < tile.tokens.end) own_ = OctetReader::line(tokens, token, tile.batch) + ownOffset();
  }

  WEFTLT_DEVICE void copyPlain(unsigned step, std::uint32_t stage) const {
    if (own_ == nullptr) return;
    const std::uint8_t* first = own_ + std::uint64_t{step} * (kPieces * kLineBytes);
    WEFTLT_UNROLLED
    for (int i = 0; i < kPieces; ++i) copyAsync(&staged(stage, i), first + i * kLineBytes);
  }

  WEFTLT_DEVICE void copyAny(int step, std::uint32_t stage) const {
    if (own_ == nullptr) return;
    const std::uint8_t* line = own_ - ownOffset();
    WEFTLT_ROLLED
    for (int i = 0; i < kPieces; ++i) {
      const int index = 4 * (step * kPieces + i) + laneInLine();
      if (Family::kWidens && source_.widens) {
        Piece widened[1];
        widenOctets<Half>(type_, {source_.codes.read(line, index)}, 0, widened);
        staged(stage, i) = widened[0];
      } else {
        source_.pieces.copyToShared(&staged(stage, i), reinterpret_cast<const Element*>(line),
                                    index);
      }
    }
  }

 private:
  /// What the four lanes of a line copy at once.
  static constexpr int kLineBytes = 4 * kPieceBytes;

  WEFTLT_DEVICE static int ownOffset() { return laneInLine() * kPieceBytes; }
  WEFTLT_DEVICE Piece& staged(std::uint32_t stage, int piece) const {
    return place_[stage + piece * Stage<Family>::kRowBytes];
  }

  const TokenSource<Family>& source_;
  DataType type_;
  KeptPlace<Piece> place_;
  const std::uint8_t* own_ = nullptr;
};

}  // namespace weftlt::cuda::decode
