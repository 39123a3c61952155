// Finds the scale, and the zero point, under which one group of integer codes loses least.
#pragma once

#include "numeric/convert.h"

namespace weftlt {

/// Each trial rounds the values on a grid of its own, and then fits the scale to those codes by
/// least squares. Values are counted in units of the group's largest magnitude.
class ScaleSearch {
 public:
  struct Choice {
    float scale = 0;  // 0 if no trial gave one
    unsigned zero = 0;
  };

  /// For signed codes, which reach one further down than up. So the value of the largest magnitude,
  /// whose `sign` this is, goes to the negative end, under a negative scale if need be.
  WEFTLT_INLINE static ScaleSearch ofSigned(int bits, float sign) {
    const auto reach = static_cast<float>(1 << (bits - 1));
    // Four bits gain from clipping. Eight gain only from a grid that happens to fit.
    const float first = bits == 4 ? 6.6F : reach - 7.5F;
    const float step = bits == 4 ? 0.2F : 0.5F;
    ScaleSearch search;
    for (int i = 0; i < kTrials; ++i) search.set(i, -sign * (first + step * i), -reach, reach - 1);
    return search;
  }

  /// For codes from 0 to 15, and values from -`below` to `above`. Each of eight widths of grid is
  /// tried with the two zero points that centre it best.
  WEFTLT_INLINE static ScaleSearch ofUnsigned(float below, float above) {
    ScaleSearch search;
    for (int i = 0; i < kTrials; ++i) {
      const int width = i / 2;
      const float inverse = (14.F + 0.5F * width) / (below + above);
      const float centred = 7.5F + (below - above) / 2 * inverse;
      const float zero = roundWithin(centred + (i % 2 == 0 ? -0.5F : 0.5F), 0.F, 15.F);
      search.set(i, inverse, -zero, 15 - zero);
    }
    return search;
  }

  WEFTLT_INLINE void add(float value, float importance) {
    constexpr float kRounder = 0x1.8p23;
    for (int i = 0; i < kTrials; ++i) {
      const float exact = value * inverses_[i];
      const float capped = exact < most_[i] ? exact : most_[i];
      const float code = (capped > least_[i] ? capped : least_[i]) + kRounder - kRounder;
      const float weighted = importance * code;
      products_[i] += weighted * value;
      squares_[i] += weighted * code;
    }
  }

  /// A fitted scale takes products^2 / squares off the squared error.
  WEFTLT_INLINE Choice best() const {
    Choice choice;
    float mostGain = 0;
    for (int i = 0; i < kTrials; ++i) {
      const float scale = products_[i] / squares_[i];
      if (!(scale * products_[i] > mostGain)) continue;
      mostGain = scale * products_[i];
      choice = {scale, static_cast<unsigned>(-least_[i])};
    }
    return choice;
  }

 private:
  static constexpr int kTrials = 16;

  WEFTLT_INLINE void set(int trial, float inverse, float least, float most) {
    inverses_[trial] = inverse;
    least_[trial] = least;
    most_[trial] = most;
  }

  float inverses_[kTrials] = {};
  float least_[kTrials] = {};
  float most_[kTrials] = {};
  float products_[kTrials] = {};
  float squares_[kTrials] = {};
};

}  // namespace weftlt
