#include "cpu/tensor/copy_window.h"

#include <cstdint>
#include <cstring>

#include "cpu/tensor/transpose.h"

namespace weftlt::cpu {
namespace {

bool piecesLieAlongLines(const Matrix& matrix) {
  return matrix.swizzled || matrix.innerStride == 1;
}

void zero(const Matrix& matrix) {
  if (!piecesLieAlongLines(matrix)) return zero(matrix.transposed());
  const Index lines = matrix.swizzled ? kPanelRows : 1;
  for (Index line = 0; line < matrix.outer; line += lines) {
    std::memset(matrix.at(line, 0), 0, lines * matrix.inner * elementBytes(matrix.type));
  }
}

/// A matrix of `Word`s.
template <class Word>
struct Words {
  static constexpr Index kPerPiece = kPieceBytes / sizeof(Word);
  using Piece = VectorOf<Word, kPerPiece>;

  Matrix matrix;

  std::byte* at(Index line, Index element) const {
    return reinterpret_cast<std::byte*>(matrix.element<Word>(line, element));
  }

  /// Bytes between the pieces of a square of kPerPiece x kPerPiece elements.
  Index squareStride() const {
    if (matrix.swizzled) return kPieceBytes;
    return sizeof(Word) * (matrix.innerStride == 1 ? matrix.outerStride : matrix.innerStride);
  }

  /// Bytes from a piece to the next of its line.
  Index pieceStride() const { return matrix.swizzled ? kChunkBytes : kPieceBytes; }
};

template <class Word>
void copyElements(Words<Word> source, Words<Word> target, Range lines, Range elements) {
  if (elements.empty()) return;
  for (Index line = lines.begin; line < lines.end; ++line) {
    for (Index element = elements.begin; element < elements.end; ++element) {
      store(target.at(line, element), load<Word>(source.at(line, element)));
    }
  }
}

/// Copies kPieces pieces of each line of a panel at a time. Four are a cache line, which is then
/// used up at once, and need not survive among 16 lines that may all map to one cache set.
template <Index kPieces, class Word>
Index copyPieces(Words<Word> source, Words<Word> target, Range lines, Index element) {
  using Piece = typename Words<Word>::Piece;
  constexpr Index kStep = kPieces * Words<Word>::kPerPiece;
  const Index fromStride = source.pieceStride();
  const Index toStride = target.pieceStride();
  const Index fromLineStride = source.squareStride();
  const Index toLineStride = target.squareStride();
  for (; element + kStep <= source.matrix.inner; element += kStep) {
    const std::byte* from = source.at(lines.begin, element);
    std::byte* to = target.at(lines.begin, element);
    for (Index line = 0; line < lines.size(); ++line) {
      WEFTLT_UNROLL
      for (Index i = 0; i < kPieces; ++i) {
        store(to + line * toLineStride + i * toStride,
              load<Piece>(from + line * fromLineStride + i * fromStride));
      }
    }
  }
  return element;
}

template <class Word>
void copyAlongLines(Words<Word> source, Words<Word> target) {
  for (Index panel = 0; panel * kPanelRows < source.matrix.outer; ++panel) {
    const Range lines = piece(panel, kPanelRows, source.matrix.outer);
    Index done = copyPieces<4>(source, target, lines, 0);
    done = copyPieces<1>(source, target, lines, done);
    copyElements(source, target, lines, {done, source.matrix.inner});
  }
}

/// Successive squares of a row of squares share cache lines, so each fetches only its part of them.
template <class Word>
WEFTLT_INLINE void prefetchSquare(Words<Word> words, Index line, Index element) {
  constexpr Index kSide = Words<Word>::kPerPiece;
  const std::byte* corner = words.at(line, element);
  for (Index i = words.matrix.swizzled ? 0 : line / kSide % 4; i < kSide; i += 4) {
    __builtin_prefetch(corner + i * words.squareStride());
  }
}

template <class Word>
void copyAcrossLines(Words<Word> source, Words<Word> target) {
  constexpr Index kSide = Words<Word>::kPerPiece;
  const Index lines = roundDown(source.matrix.outer, kSide);
  const Index elements = roundDown(source.matrix.inner, kSide);
  for (Index element = 0; element < elements; element += kSide) {
    for (Index line = 0; line < lines; line += kSide) {
      // The hardware foresees neither side's next turn of the outer loop.
      if (element + kSide < elements) {
        prefetchSquare(source, line, element + kSide);
        prefetchSquare(target, line, element + kSide);
      }
      transposeSquare<Word>(source.at(line, element), source.squareStride(),
                            target.at(line, element), target.squareStride());
    }
  }
  copyElements(source, target, {0, lines}, {elements, source.matrix.inner});
  copyElements(source, target, {lines, source.matrix.outer}, {0, source.matrix.inner});
}

template <class Word>
void copyWords(const Matrix& source, const Matrix& target) {
  if (source.hasContiguousLines() && target.hasContiguousLines()) {
    for (Index line = 0; line < source.outer; ++line) {
      std::memcpy(target.at(line, 0), source.at(line, 0), source.inner * sizeof(Word));
    }
  } else if (piecesLieAlongLines(source) != piecesLieAlongLines(target)) {
    copyAcrossLines<Word>({source}, {target});
  } else if (piecesLieAlongLines(source)) {
    copyAlongLines<Word>({source}, {target});
  } else {
    copyWords<Word>(source.transposed(), target.transposed());
  }
}

}  // namespace

void copyWindow(const Matrix& source, const Matrix& target) {
  if (target.empty()) return;
  if (source.outer < target.outer || source.inner < target.inner) zero(target);
  if (source.empty()) return;
  switch (elementBytes(source.type)) {
    case 1: return copyWords<std::uint8_t>(source, target);
    case 2: return copyWords<std::uint16_t>(source, target);
    case 4: return copyWords<std::uint32_t>(source, target);
    default: return copyWords<std::uint64_t>(source, target);
  }
}

}  // namespace weftlt::cpu
