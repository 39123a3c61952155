// The loops of the direct form. It is for products too thin or too small to repay packing the
// tokens, and for those whose time goes into writing D, which it does in long runs.
#include "cpu/micro/direct.h"

#include "cpu/unpack/direct_copies.h"

namespace weftlt::cpu::WEFTLT_ISA {
namespace {

using namespace direct;

/// Calls the loop that is built for so many tokens.
template <class Loop, Index kTokens = Loop::kMostTokens>
WEFTLT_INLINE void multiplyTile(const Stretch& stretch, Index tokens) {
  if constexpr (kTokens > 1) {
    if (tokens < kTokens) return multiplyTile<Loop, kTokens - 1>(stretch, tokens);
  }
  Loop::template multiply<kTokens>(stretch);
}

/// The last two tiles are made even, since a narrow one is slow.
WEFTLT_INLINE Index nextTile(Index left, Index most) {
  return left <= most ? left : lesser((left + 1) / 2, most);
}

WEFTLT_INLINE bool onlyScalesByAlpha(const Problem& problem) {
  for (const Matrix& factor : problem.factors) {
    if (factor.data != nullptr) return false;
  }
  return problem.c.data == nullptr && problem.bias.data == nullptr && problem.composed == nullptr &&
         problem.gate == Gate::none && problem.activation.kind == ActivationKind::none &&
         isSingle(problem.d.type);
}

class DirectLoops {
 public:
  explicit DirectLoops(const DirectTask& task)
      : task_(task),
        problem_(*task.problem),
        alpha_(static_cast<float>(problem_.alpha)),
        storesItself_(onlyScalesByAlpha(problem_)),
        storesFromRegisters_(storesItself_ && problem_.d.type == WEFTLT_R_32F &&
                             problem_.d.innerStride == 1) {}

  template <class T>
  WEFTLT_INLINE void run() const {
    for (Index batch = task_.batches.begin; batch < task_.batches.end; ++batch) {
      for (Index k = 0; k < problem_.k(); k += task_.spanDepth) {
        const Range span{k, lesser(k + task_.spanDepth, problem_.k())};
        Stretch stretch = stretchOf<T>(batch, span);
        if (task_.loop == DirectLoop::dots) {
          addDots<T>(stretch);
        } else if (task_.loop == DirectLoop::outerProducts) {
          addOuterProducts<T>(stretch, batch, span);
        } else {
          addOuterProducts<float>(stretch, batch, span);
        }
      }
      if (task_.loop == DirectLoop::dots) finish(batch, task_.tokens, task_.sums);
    }
  }

 private:
  /// For the first tile. It makes any copies too.
  template <class T>
  WEFTLT_INLINE Stretch stretchOf(Index batch, Range span) const {
    const Matrix &weight = problem_.weight, &tokens = problem_.tokens;
    Stretch stretch{.weights = reinterpret_cast<const std::byte*>(task_.weightCopy),
                    .rowStride = kPassRows * span.size(),
                    .weightDepthStride = kPassRows,
                    .tokens = task_.tokenCopy,
                    .tokenStride = task_.spanDepth + kPanelRows,
                    .tokenDepthStride = 1,
                    .rows = task_.rows.size(),
                    .depth = span.size(),
                    .sums = task_.sums,
                    .sumStride = task_.sumStride,
                    .isFirst = span.begin == 0,
                    .results = task_.sums,
                    .resultStride = task_.sumStride,
                    .alpha = 1,
                    .storesToD = false};
    if (task_.loop == DirectLoop::stagedOuterProducts) {
      copyAcrossRows<T>(weight, batch, task_.rows, span, task_.weightCopy);
    } else {
      stretch.weights = reinterpret_cast<const std::byte*>(
          weight.element<T>(task_.rows.begin, span.begin, batch));
      stretch.rowStride = task_.loop == DirectLoop::dots ? weight.outerStride : kPassRows;
      stretch.weightDepthStride = weight.innerStride;
    }
    if (readsAsTheyLie(tokens, task_.loop)) {
      stretch.tokens = tokens.element<float>(task_.tokens.begin, span.begin, batch);
      stretch.tokenStride = tokens.outerStride;
      stretch.tokenDepthStride = tokens.innerStride;
    } else {
      visitElement<float>(tokens.type, [&]<class B>(B) {
        copyLines<B>(tokens, batch, task_.tokens, span, task_.tokenCopy, stretch.tokenStride);
      });
    }
    return stretch;
  }

  /// A few rows at a time stay in the cache while all the tiles pass.
  template <class T>
  WEFTLT_INLINE void addDots(Stretch& stretch) const {
    using Loop = DotProducts<T>;
    constexpr Index kRowsAtOnce = 32;
    const float* tokens = stretch.tokens;
    for (Index row = 0; row < task_.rows.size(); row += kRowsAtOnce) {
      stretch.rows = lesser(kRowsAtOnce, task_.rows.size() - row);
      for (Index first = 0, count = 0; first < task_.tokens.size(); first += count) {
        count = nextTile(task_.tokens.size() - first, Loop::kMostTokens);
        stretch.tokens = tokens + first * stretch.tokenStride;
        stretch.sums = task_.sums + first * stretch.sumStride + row;
        multiplyTile<Loop>(stretch, count);
      }
      stretch.weights += kRowsAtOnce * stretch.rowStride * sizeof(T);
    }
    // The epilogue takes whole vectors, which must hold nothing subnormal.
    float* past = task_.sums + roundUp(task_.rows.size(), Loop::kRows);
    for (Index token = 0; token < task_.tokens.size(); ++token)
      store(past + token * task_.sumStride, Floats{});
  }

  template <class T>
  WEFTLT_INLINE void addOuterProducts(Stretch& stretch, Index batch, Range span) const {
    using Loop = OuterProducts<T>;
    const bool isLast = span.end == problem_.k();
    const bool storesToD = isLast && storesFromRegisters_;
    const Index sumStep = stretch.isFirst && isLast ? 0 : stretch.sumStride;
    if (storesToD) {
      stretch.results = problem_.d.element<float>(task_.tokens.begin, task_.rows.begin, batch);
      stretch.resultStride = problem_.d.outerStride;
      stretch.alpha = alpha_;
      stretch.storesToD = true;
    }
    for (Index first = task_.tokens.begin, count = 0; first < task_.tokens.end; first += count) {
      count = nextTile(task_.tokens.end - first, Loop::kMostTokens);
      multiplyTile<Loop>(stretch, count);
      if (isLast && !storesToD) finish(batch, {first, first + count}, stretch.sums);
      stretch.tokens += count * stretch.tokenStride;
      stretch.sums += count * sumStep;
      stretch.results += count * (storesToD ? stretch.resultStride : sumStep);
    }
  }

  /// Setting the epilogue up would take longer than a small product.
  WEFTLT_INLINE void finish(Index batch, Range tokens, const float* sums) const {
    if (!storesItself_) return task_.finish(task_, batch, tokens, sums);
    visitElement<float>(problem_.d.type, [&]<class T>(T) { storeScaled<T>(batch, tokens, sums); });
  }

  template <class T>
  [[gnu::noinline]] void storeScaled(Index batch, Range tokens, const float* sums) const {
    const Index rows = task_.rows.size(), sumStride = task_.sumStride;
    const Index tokenStride = problem_.d.outerStride, rowStride = problem_.d.innerStride;
    const float alpha = alpha_;
    T* corner = problem_.d.element<T>(tokens.begin, task_.rows.begin, batch);
    const bool turns = rowStride != 1 && tokenStride == 1 && tokens.size() > 2;
    for (Index token = 0; token < tokens.size(); token += turns ? kWidth : 1) {
      for (Index row = 0; row < rows; row += kWidth) {
        const float* own = sums + token * sumStride + row;
        T* target = corner + token * tokenStride + row * rowStride;
        if (!turns) {
          storeElements(target, rowStride, rows - row, alpha * load<Floats>(own));
          continue;
        }
        transposeSquare(own, sumStride, tokens.size() - token, rows - row,
                        [&](Index i, Floats values) WEFTLT_INLINE_LAMBDA {
                          storeElements(target + i * rowStride, 1, tokens.size() - token,
                                        alpha * values);
                        });
      }
    }
  }

  const DirectTask& task_;
  const Problem& problem_;
  float alpha_;
  bool storesItself_;
  bool storesFromRegisters_;
};

}  // namespace

void multiplyDirectly(const DirectTask& task) {
  const DirectLoops loops(task);
  visitElement<float>(task.problem->weight.type, [&]<class T>(T) { loops.run<T>(); });
}

}  // namespace weftlt::cpu::WEFTLT_ISA
