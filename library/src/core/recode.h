// Quantising and dequantising, as small independent items that any back end can deal out.
#pragma once

#include <cstdint>

#include "format/codes.h"
#include "format/scale_search.h"
#include "layout/matrix.h"
#include "layout/scales.h"

namespace weftlt {

/// Where a quantised target's scales come from.
struct ScaleRule {
  /// If set, they are first measured from the source. Their bytes start as zero.
  bool measures = false;
  /// If set too, those of integer codes are searched for, where each line has its own.
  bool searches = false;
  const float* importance = nullptr;  // of each k
};

/// Copies `source` to the top left of `target` as a Copy does, through the values of the codes.
/// The scales are those of whichever side is quantised.
struct Recode {
  Matrix source;
  Matrix target;
  Scales scales;
  Index batches = 1;
  ScaleRule rule = {};
  Index scaleCount = 0;

  /// A run is this much of one line, and lies within one group.
  static constexpr int kRun = kLeastGroup;
  using Values = float[kRun];

  WEFTLT_INLINE bool searches() const {
    const DataType type = target.type;
    return rule.searches && scales.lineShift == 0 && scales.type != WEFTLT_R_8F_UE8M0 &&
           (type == WEFTLT_R_8I || type == WEFTLT_R_4I || type == WEFTLT_R_4U);
  }

  /// Whether several items raise one scale. Such a scale is an f32 with no zero point.
  WEFTLT_INLINE bool sharesScales() const {
    return scales.type == WEFTLT_R_32F && scales.zeros == nullptr && !searches();
  }

  /// How much of a line one call of measure() takes.
  WEFTLT_INLINE Index measuredDepth() const {
    return lesser(scales.groupDepth(), sharesScales() ? 128 : source.inner);
  }

  /// `raise(bits, value)` must be an atomic maximum. Returns the scale that the values need.
  template <class Raise>
  WEFTLT_INLINE float measure(Index batch, Index line, Index first, const Raise& raise) const {
    // Magnitudes order as their bits do, with NaN above all.
    std::int32_t above = 0;
    std::int32_t below = 0;
    const Index end = lesser(first + measuredDepth(), source.inner);
    for (Index k = first; k < end; k += kRun) {
      Values values;
      read(batch, line, k, values);
      for (const float value : values) {
        const auto bits = bitCast<std::int32_t>(value);
        const std::int32_t negated = bitCast<std::int32_t>(-value);
        above = bits > above ? bits : above;
        below = negated > below ? negated : below;
      }
    }
    const float reach = visitCodes(target.type, [](auto codes) { return decltype(codes)::kReach; });
    const float wanted = scales.zeros != nullptr
                             ? bitCast<float>(above) / reach + bitCast<float>(below) / reach
                             : bitCast<float>(above > below ? above : below) / reach;
    const std::uint32_t bits = wanted < kInfinity ? bitCast<std::uint32_t>(wanted) : kNanBits;
    const Index at = scales.offset(line, first, batch);
    if (sharesScales()) {
      raise(reinterpret_cast<std::uint32_t*>(scales.data) + at, bits);
      return wanted;
    }

    visitScale(scales.type, [&](auto type) {
      using T = decltype(type);
      reinterpret_cast<T*>(scales.data)[at] = scaleAtLeast<T>(bitCast<float>(bits));
    });
    if (scales.zeros != nullptr)
      scales.zeros[at] = UnsignedCodes<4>::code(bitCast<float>(below) / scales.scale(at));
    if (searches()) search(batch, line, {first, end}, bitCast<float>(below), bitCast<float>(above));
    return wanted;
  }

  /// Writes one run of the target, which may be padding.
  WEFTLT_INLINE void convert(Index batch, Index line, Index first) const {
    Values values;
    const int count = read(batch, line, first, values);
    if (scales.present && count > 0) {
      const Index at = scales.offset(line, first, batch);
      const float scale = scales.scale(at);
      const auto zero = static_cast<float>(scales.zero(at));
      if (isQuantised(source.type)) {
        for (float& value : values) value = (value - zero) * scale;
      } else if (scales.zeros != nullptr) {
        for (float& value : values) value = roundWithin(value / scale, -16.F, 16.F) + zero;
      } else {
        // A scale of 0 comes of values that are all 0.
        for (float& value : values) value = scale == 0 ? 0 : value / scale;
      }
      for (int i = count; i < kRun; ++i) values[i] = 0;
    }
    write(batch, line, first, values);
  }

 private:
  static constexpr float kInfinity = __builtin_huge_valf();
  static constexpr std::uint32_t kNanBits = 0x7FC00000;

  /// Replaces a group's measured scale, unless that or the search's is no ordinary number.
  WEFTLT_INLINE void search(Index batch, Index line, Range group, float below, float above) const {
    const float largest = below > above ? below : above;
    const Index at = scales.offset(line, group.begin, batch);
    if (!(scales.scale(at) < kInfinity && largest >= 0x1p-100F)) return;
    const float inverse = 1 / largest;
    ScaleSearch trials =
        scales.zeros != nullptr
            ? ScaleSearch::ofUnsigned(below * inverse, above * inverse)
            : ScaleSearch::ofSigned(isNibble(target.type) ? 4 : 8, above >= below ? 1.F : -1.F);
    for (Index k = group.begin; k < group.end; k += kRun) {
      Values values;
      const int count = read(batch, line, k, values);
      for (int i = 0; i < count; ++i)
        trials.add(values[i] * inverse, rule.importance != nullptr ? rule.importance[k + i] : 1);
    }
    const ScaleSearch::Choice best = trials.best();
    visitElement<float>(scales.type, [&](auto type) {
      const auto stored = narrow<decltype(type)>(best.scale * largest);
      // Below this an f16 is too coarse for what was fitted.
      const float least = scales.type == WEFTLT_R_16F ? 0x1p-16F : 0;
      const float size = widen(stored) < 0 ? -widen(stored) : widen(stored);
      if (!(size > least && size < kInfinity)) return;
      reinterpret_cast<decltype(type)*>(scales.data)[at] = stored;
      if (scales.zeros != nullptr) scales.zeros[at] = best.zero;
    });
  }

  /// Calls `function(index, element)` for the first `count` elements of a run.
  template <class T, class Function>
  WEFTLT_INLINE static void forEach(const Matrix& matrix, Index batch, Index line, Index first,
                                    int count, const Function& function) {
    constexpr int kPiece = kPieceBytes / sizeof(T);
    T* start = matrix.element<T>(line, first, batch);
    const Index pieceStride = matrix.swizzled ? kPanelRows * kPiece : kPiece * matrix.innerStride;
    int done = 0;
    for (; matrix.innerStride == 1 && done + kPiece <= count;
         done += kPiece, start += pieceStride) {
      for (int i = 0; i < kPiece; ++i) function(done + i, start[i]);
    }
    for (int i = 0; done + i < count; ++i)
      function(done + i, start[i / kPiece * pieceStride + i % kPiece * matrix.innerStride]);
  }

  /// Calls `function(byte, index, index of its high half)` for the bytes of a run of codes.
  template <class Codes, class Function>
  WEFTLT_INLINE static void forEachByte(const Matrix& matrix, Index batch, Index line, Index first,
                                        int count, const Function& function) {
    if constexpr (Codes::kBits == 8) {
      forEach<std::uint8_t>(matrix, batch, line, first, count,
                            [&](int i, std::uint8_t& byte) { function(byte, i, i); });
    } else {
      auto* bytes = reinterpret_cast<std::uint8_t*>(matrix.batch(batch).at(line, first));
      if (matrix.swizzled) {
        for (int word = 0; word < kRun; word += kNibblesPerWord) {
          for (int k = word; k < word + 4; ++k)
            function(bytes[swizzledNibbleOffset(0, k, 0) / 2], k, k + 4);
        }
      } else {
        for (int k = 0; k < count; k += 2) function(bytes[k / 2], k, k + 1);
      }
    }
  }

  /// Returns how many of the values the source has. The rest are 0.
  WEFTLT_INLINE int read(Index batch, Index line, Index first, Values& values) const {
    const auto count =
        static_cast<int>(line < source.outer ? greater(lesser(source.inner - first, kRun), 0) : 0);
    if (count > 0 && isQuantised(source.type)) {
      visitCodes(source.type, [&](auto codes) {
        using Codes = decltype(codes);
        forEachByte<Codes>(source, batch, line, first, count,
                           [&](unsigned byte, int low, int high) {
                             values[low] = Codes::value(byte & ((1U << Codes::kBits) - 1));
                             if constexpr (Codes::kBits == 4)
                               values[high] = Codes::value(byte >> 4);
                           });
      });
    } else if (count > 0) {
      visitElement<float>(source.type, [&](auto type) {
        forEach<decltype(type)>(source, batch, line, first, count,
                                [&](int i, auto element) { values[i] = widen(element); });
      });
    }
    for (int i = count; i < kRun; ++i) values[i] = 0;
    return count;
  }

  WEFTLT_INLINE void write(Index batch, Index line, Index first, const Values& values) const {
    const auto count = static_cast<int>(lesser(target.withPadding().inner - first, kRun));
    if (!isQuantised(target.type)) {
      return visitElement<float>(target.type, [&](auto type) {
        forEach<decltype(type)>(target, batch, line, first, count, [&](int i, auto& element) {
          element = narrow<decltype(type)>(values[i]);
        });
      });
    }
    visitCodes(target.type, [&](auto codes) {
      using Codes = decltype(codes);
      unsigned coded[kRun];
      for (int i = 0; i < kRun; ++i) coded[i] = Codes::code(values[i]);
      forEachByte<Codes>(target, batch, line, first, count,
                         [&](std::uint8_t& byte, int low, int high) {
                           byte = Codes::kBits == 8 ? coded[low] : coded[low] | coded[high] << 4;
                         });
    });
  }
};

}  // namespace weftlt
