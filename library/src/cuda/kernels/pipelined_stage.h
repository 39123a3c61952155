// One stage of the pipelined kernel's ring in shared memory, and the ways of filling it.
#pragma once

#include "cuda/kernels/kept.h"
#include "cuda/kernels/octet_reader.h"
#include "cuda/kernels/tiles.h"

namespace weftlt::cuda::pipelined {

inline constexpr int kSide = 128;  // slots, and tokens, of a tile
inline constexpr int kThreads = 256;
inline constexpr int kStagePieces = 8;  // of each line

/// The same piece of eight lines must lie in different banks, so each line permutes its pieces.
struct Lines {
  Piece pieces[kSide][kStagePieces];

  WEFTLT_DEVICE Piece* at(int line, int piece) {
    return &pieces[line][piece ^ (line & (kStagePieces - 1))];
  }
};

struct Stage {
  Lines weights;
  Lines tokens;
};

/// Widened codes fill a stage with two least groups.
struct ScaledStage : Stage {
  float weightScales[2][kSide];
  float tokenScales[2][kSide];
};

/// One thread's share of an operand: the same piece of a few lines. Neighbouring threads go along a
/// line if that is contiguous, and else across lines.
struct Share {
  static constexpr int kLines = kSide * kStagePieces / kThreads;
  static constexpr int kLineStride = kSide / kLines;

  template <class LineOf>
  WEFTLT_DEVICE Share(const Matrix& matrix, Index batch, const LineOf& lineOf)
      : first(matrix.hasContiguousLines() ? threadIndex() / kStagePieces
                                          : threadIndex() % kLineStride),
        piece(matrix.hasContiguousLines() ? threadIndex() % kStagePieces
                                          : threadIndex() / kLineStride) {
    WEFTLT_UNROLLED
    for (int i = 0; i < kLines; ++i) lines[i] = OctetReader::line(matrix, lineOf(slot(i)), batch);
  }

  WEFTLT_DEVICE int slot(int line) const { return first + line * kLineStride; }

  /// Starts an asynchronous copy of elements as they are.
  template <class Element>
  WEFTLT_DEVICE void copy(const PieceReader<Element>& reader, Lines& staged, int step) const {
    WEFTLT_UNROLLED
    for (int i = 0; i < kLines; ++i) {
      reader.copyToShared(staged.at(slot(i), piece), reinterpret_cast<const Element*>(lines[i]),
                          step * kStagePieces + piece);
    }
  }

  int first;
  int piece;
  const std::uint8_t* lines[kLines];
};

/// Copies a share of the steps that have only whole and aligned pieces.
class WholeShare {
 public:
  template <class Element>
  WEFTLT_DEVICE WholeShare(const Share& share, const PieceReader<Element>& reader,
                           Lines& ofFirstStage)
      : target_(*ofFirstStage.at(share.first, share.piece)),
        stepBytes_(kStagePieces * reader.alignedStrideBytes()) {
    WEFTLT_UNROLLED
    for (int i = 0; i < Share::kLines; ++i)
      sources_[i] = bitCast<const std::uint8_t*>(kept(
          bitCast<std::uintptr_t>(share.lines[i] + share.piece * reader.alignedStrideBytes())));
  }

  WEFTLT_DEVICE void copy(unsigned step, int stage) const {
    WEFTLT_UNROLLED
    for (int i = 0; i < Share::kLines; ++i) {
      copyAsync(&target_[stage * sizeof(Stage) + i * Share::kLineStride * sizeof Lines::pieces[0]],
                sources_[i] + std::uint64_t{step} * stepBytes_);
    }
  }

 private:
  KeptPlace<Piece> target_;
  unsigned stepBytes_;
  const std::uint8_t* sources_[Share::kLines];
};

/// Brings codes and scales through registers: fetch() before a step's products, and land() after.
template <class LineOf>
class WideningLoader {
 public:
  WEFTLT_DEVICE WideningLoader(const Matrix& matrix, const Scales& scales, Index batch,
                               const LineOf& lineOf)
      : matrix_(matrix),
        scales_(scales),
        batch_(batch),
        lineOf_(lineOf),
        share_(matrix, batch, lineOf),
        scaleLine_(scales.lineOffset(lineOf(threadIndex() % kSide), batch)) {}

  WEFTLT_DEVICE void fetch(const PieceReader<std::uint16_t>& pieces, const OctetReader& octets,
                           Lines& staged, int step) {
    scale_ = scales_.scale(scaleLine_ + groupOffset(step, threadIndex() / kSide * kLeastGroup));
    if (!isQuantised(matrix_.type)) return share_.copy(pieces, staged, step);
    WEFTLT_UNROLLED
    for (int i = 0; i < Share::kLines; ++i)
      codes_[i] = octets.read(share_.lines[i], step * kStagePieces + share_.piece);
    if (scales_.zeros == nullptr) return;
    zeros_ = 0;
    WEFTLT_ROLLED
    for (int i = 0; i < Share::kLines; ++i) {
      const Index line = scales_.lineOffset(lineOf_(share_.slot(i)), batch_);
      zeros_ |= scales_.zero(line + groupOffset(step, share_.piece * kOctet)) << 8 * i;
    }
  }

  template <class T>
  WEFTLT_DEVICE void land(Lines& staged, float (&scales)[2][kSide]) const {
    scales[threadIndex() / kSide][threadIndex() % kSide] = scale_;
    if (!isQuantised(matrix_.type)) return;
    Piece pieces[Share::kLines];
    widenOctets<T>(matrix_.type, codes_, zeros_, pieces);
    WEFTLT_UNROLLED
    for (int i = 0; i < Share::kLines; ++i) *staged.at(share_.slot(i), share_.piece) = pieces[i];
  }

 private:
  /// Past the end of K the products are 0, and the last group stands in.
  WEFTLT_DEVICE Index groupOffset(int step, int k) const {
    return scales_.groupOffset(lesser(step * kStagePieces * kOctet + k, matrix_.inner - 1));
  }

  const Matrix& matrix_;
  const Scales& scales_;
  Index batch_;
  LineOf lineOf_;
  Share share_;
  Index scaleLine_;
  Octet codes_[Share::kLines] = {};
  std::uint32_t zeros_ = 0;
  float scale_ = 1;
};

}  // namespace weftlt::cuda::pipelined
