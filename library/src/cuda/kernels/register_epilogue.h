// The epilogue for the common cases, on sums that stay in the registers where the tensor cores left
// them. Only the rounded outputs pass through shared memory, to be stored in whole lines.
//
// A thread has two rows, and takes 32 tokens in a round. Under a stacked gate its two rows must be
// the two factors of one output. The bits are those of the general epilogue.
#pragma once

#include <cstdint>

#include "cuda/kernels/kept.h"
#include "cuda/kernels/scalar_math.h"
#include "cuda/kernels/tiles.h"

namespace weftlt::cuda {

inline constexpr int kRoundTokens = 32;

/// Value i is of the row i / 2 % 2, and of the token i / 4 * 8 + i % 2 past the lane's first.
using RoundSums = Pack<float, kRoundTokens / 2>;
/// The same, rounded: each word has two tokens of one row.
using RoundOutputs = Pack<std::uint32_t, kRoundTokens / 4>;

inline bool finishesInRegisters(const Problem& problem) {
  return problem.composed == nullptr && elementBytes(problem.d.type) == 2 &&
         problem.d.innerStride == 1 && problem.gate != Gate::interleaved &&
         problem.deviceAlpha == nullptr && problem.deviceBeta == nullptr &&
         (problem.c.data == nullptr || problem.c.type == problem.d.type);
}

/// Gives `take(i, sum)` for each sum of one round. Registers cannot be indexed at run time, so this
/// branches to the ones that are wanted.
template <int kCount, class Taker, int kFirst = 0, int kLength = kCount>
WEFTLT_DEVICE RoundSums takeRound(const float (&sums)[kCount], int round, const Taker& take) {
  constexpr int kRound = kRoundTokens / 2;
  if constexpr (kLength > kRound) {
    constexpr int kMiddle = kFirst + kLength / 2;
    return round < kMiddle / kRound
               ? takeRound<kCount, Taker, kFirst, kLength / 2>(sums, round, take)
               : takeRound<kCount, Taker, kMiddle, kLength / 2>(sums, round, take);
  } else {
    RoundSums taken;
    WEFTLT_UNROLLED
    for (int i = 0; i < kRound; ++i) taken.at[i] = inBranch(take(i, sums[kFirst + i % kLength]));
    return taken;
  }
}

template <int kSlots>
class RegisterEpilogue {
 public:
  WEFTLT_DEVICE RegisterEpilogue(const Problem& problem, const Tile<kSlots>& tile, int firstSlot,
                                 int secondSlot)
      : problem_(problem), tile_(tile), rows_{tile.rows.row(firstSlot), tile.rows.row(secondSlot)} {
    readRows(problem.factors[kRowAlpha], static_cast<float>(problem.alpha), alphas_);
    readRows(problem.factors[kWeightScale], 1, scales_);
    readRows(problem.bias, -0.F, biases_);  // which changes nothing, not even a zero's sign
  }

  /// Under a gate only the first row's outputs mean anything.
  template <int kCount>
  WEFTLT_DEVICE RoundOutputs finish(const float (&sums)[kCount], int round, int firstToken) const {
    // Kept, or the products of all rounds would be worked out before the first, and fill the
    // registers.
    const float alphas[] = {kept(alphas_[0]), kept(alphas_[1])};
    RoundSums values =
        takeRound(sums, round, [&](int i, float sum) { return sum * alphas[i / 2 % 2]; });
    if (problem_.factors[kWeightScale].data != nullptr)
      forEach(values, [&](float& value, int row, int) { value *= scales_[row]; });
    if (problem_.factors[kTokenScale].data != nullptr) scaleByTokens(values, firstToken);
    if (problem_.c.data != nullptr) addC(values, firstToken);
    forEach(values, [&](float& value, int row, int) { value += biases_[row]; });
    if (problem_.activation.kind != ActivationKind::none || problem_.gate != Gate::none)
      activate(values);

    RoundOutputs outputs;
    visitOutputType([&]<class T>(T) {
      WEFTLT_UNROLLED
      for (int i = 0; i < kRoundTokens / 4; ++i)
        outputs.at[i] = roundToPair<T>(values.at[2 * i], values.at[2 * i + 1]);
    });
    return outputs;
  }

 private:
  template <class Visitor>
  WEFTLT_DEVICE static void forEach(RoundSums& values, const Visitor& visit) {
    WEFTLT_UNROLLED
    for (int i = 0; i < kRoundTokens / 2; ++i) visit(values.at[i], i / 2 % 2, i / 4 * 8 + i % 2);
  }

  template <class Visitor>
  WEFTLT_DEVICE void visitOutputType(const Visitor& visit) const {
    problem_.d.type == WEFTLT_R_16F ? visit(Half{}) : visit(BFloat16{});
  }

  template <class T>
  WEFTLT_DEVICE const T* startOfRow(const Matrix& matrix, int row) const {
    return matrix.start<const T>(tile_.batch) + rows_[row] * matrix.innerStride;
  }

  WEFTLT_DEVICE void readRows(const Matrix& vector, float otherwise, float (&values)[2]) const {
    values[0] = values[1] = otherwise;
    if (vector.data == nullptr) return;
    visitElement<float>(vector.type, [&]<class T>(T) {
      values[0] = widenOnDevice(*startOfRow<T>(vector, 0));
      values[1] = widenOnDevice(*startOfRow<T>(vector, 1));
    });
  }

  /// Calls `visit(value, element)` for each value that has a token.
  template <class T, class Visitor>
  WEFTLT_DEVICE void forEachWith(const Matrix& matrix, RoundSums& values, int firstToken,
                                 const Visitor& visit) const {
    const Index first = kept(tile_.tokens.begin + firstToken + laneIndex() % 4 * 2);
    const Index stride = kept(matrix.outerStride);
    const auto count = static_cast<int>(tile_.tokens.end - first);
    const T* rows[] = {startOfRow<T>(matrix, 0) + first * stride,
                       startOfRow<T>(matrix, 1) + first * stride};
    forEach(values, [&](float& value, int row, int token) {
      visit(value, widenOnDevice(token < count ? rows[row][token * stride] : T{}));
    });
  }

  WEFTLT_DEVICE void scaleByTokens(RoundSums& values, int firstToken) const {
    const Matrix& scales = problem_.factors[kTokenScale];
    visitElement<float>(scales.type, [&]<class T>(T) {
      forEachWith<T>(scales, values, firstToken, [](float& value, float scale) { value *= scale; });
    });
  }

  WEFTLT_DEVICE void addC(RoundSums& values, int firstToken) const {
    const float beta =
        static_cast<float>(problem_.beta) * (problem_.cScale != nullptr ? *problem_.cScale : 1);
    if (beta == 0) return;
    visitOutputType([&]<class T>(T) {
      forEachWith<T>(problem_.c, values, firstToken,
                     [&](float& value, float c) { value += beta * c; });
    });
  }

  WEFTLT_DEVICE void activate(RoundSums& values) const {
    visitActivation<ScalarMath<float>, float>(problem_.activation, [&](auto function) {
      if (problem_.gate == Gate::none)
        return forEach(values, [&](float& value, int, int) { value = function(value); });
      const bool gateIsFirst = problem_.gate == Gate::gateUp;
      WEFTLT_UNROLLED
      for (int i = 0; i < kRoundTokens / 4; ++i) {
        float& first = values.at[i / 2 * 4 + i % 2];
        const float second = values.at[i / 2 * 4 + i % 2 + 2];
        first = function(gateIsFirst ? first : second) * (gateIsFirst ? second : first);
      }
    });
  }

  const Problem& problem_;
  const Tile<kSlots>& tile_;
  Index rows_[2];
  float alphas_[2];
  float scales_[2];
  float biases_[2];
};

/// Outputs as [token][slot]. The padding spreads eight tokens over all the banks.
template <int kSlots, int kTokens>
struct alignas(16) StagedOutputs {
  static constexpr int kPieceLength = kPieceBytes / sizeof(std::uint16_t);

  std::uint16_t at[kTokens][kSlots + kPieceLength];
};

/// Copies staged outputs to a tile of D, kTokens at a time, with the block's first kThreads. A
/// thread takes a piece of a line if D is aligned for that, and else an element.
template <int kSlots, int kTokens, int kThreads>
class OutputWriter {
  using Staged = StagedOutputs<kSlots, kTokens>;
  static constexpr int kPieceLength = Staged::kPieceLength;

 public:
  WEFTLT_DEVICE OutputWriter(const Matrix& d, const Tile<kSlots>& tile, const Staged& staged)
      : OutputWriter(d, tile, staged,
                     d.start<std::uint16_t>(tile.batch) + tile.tokens.begin * d.outerStride +
                         tile.rows.first,
                     static_cast<int>(lesser(tile.rows.limit - tile.rows.first, tile.rows.span))) {}

  /// The tile's next tokens, from the buffer that lies so many after the first.
  WEFTLT_DEVICE void writeNext(int buffer) {
    inPieces_ ? copy<Piece>(buffer) : copy<std::uint16_t>(buffer);
    left_ -= kTokens;
  }

 private:
  WEFTLT_DEVICE OutputWriter(const Matrix& d, const Tile<kSlots>& tile, const Staged& staged,
                             std::uint16_t* corner, int rows)
      : inPieces_((reinterpret_cast<std::uintptr_t>(corner) / 2 | d.outerStride | rows) %
                      kPieceLength ==
                  0),
        stride_(d.outerStride),
        left_(kept(slot() < rows ? static_cast<int>(tile.tokens.size()) - token() : 0)),
        source_(staged.at[token()][slot()]),
        target_(corner + token() * stride_ + slot()) {}

  WEFTLT_DEVICE int first() const { return threadIndex() * (inPieces_ ? kPieceLength : 1); }
  WEFTLT_DEVICE int slot() const { return first() % kSlots; }
  WEFTLT_DEVICE int token() const { return first() / kSlots; }

  template <class Unit>
  WEFTLT_DEVICE void copy(int buffer) {
    constexpr int kTokensAtOnce = kThreads * sizeof(Unit) / sizeof(std::uint16_t) / kSlots;
    WEFTLT_UNROLLED_BY(8)
    for (int i = 0; i < kTokens; i += kTokensAtOnce, target_ += kTokensAtOnce * stride_) {
      const std::uint16_t& staged = source_[buffer * sizeof(Staged) + i * sizeof Staged::at[0]];
      if (i >= left_) continue;
      if constexpr (std::is_same_v<Unit, Piece>) {
        storeToGlobal(target_, reinterpret_cast<const Piece&>(staged));
      } else {
        *target_ = staged;
      }
    }
  }

  bool inPieces_;
  Index stride_;
  int left_;  // of the tokens, from this thread's first
  KeptPlace<std::uint16_t> source_;
  std::uint16_t* target_;
};

}  // namespace weftlt::cuda
