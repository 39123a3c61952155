// Reads the scales along K of a few lines, in any layout, ahead of their use.
#pragma once

#include <cstdint>

#include "cuda/kernels/scalar_math.h"
#include "layout/scales.h"

namespace weftlt::cuda {

/// Scales, with what lets a kernel find them in 32-bit arithmetic.
struct ScaleSource {
  ScaleSource(const Scales& given, Index depth)
      : scales(given),
        shift(static_cast<int>(lesser(given.depthShift, 30))),
        lastGroup(static_cast<unsigned>((depth - 1) >> shift)),
        hasZeros(given.zeros != nullptr),
        bytes(given.present ? static_cast<int>(elementBytes(given.type)) : 0) {
    if (given.depthShift > shift) return;
    strideOfOne = static_cast<unsigned>(given.groupOffset(given.groupDepth()));
    strideOfFour = static_cast<unsigned>(given.groupOffset(4 * given.groupDepth()));
  }

  Scales scales;
  int shift;
  unsigned lastGroup;
  bool hasZeros;
  int bytes;                 // of a scale, or 0 if there are none
  unsigned strideOfOne = 0;  // group
  unsigned strideOfFour = 0;
};

template <int kLines>
class ScaleReader {
 public:
  /// Loads that may still be in flight. Nothing waits for them before scalesOf or zerosOf.
  struct Fetched {
    WEFTLT_DEVICE Fetched() {
      WEFTLT_UNROLLED
      for (std::uint32_t& scale : scales) scale = bitCast<std::uint32_t>(1.F);
    }

    std::uint32_t scales[kLines];  // where there are none, they stay 1 in f32
    std::uint32_t zeros[kLines] = {};
  };

  template <class LineOf>
  WEFTLT_DEVICE ScaleReader(const ScaleSource& source, Index batch, const LineOf& lineOf)
      : source_(source), ofBatch_(source.scales.batch(batch)) {
    WEFTLT_UNROLLED
    for (int i = 0; i < kLines; ++i)
      lines_[i] = static_cast<unsigned>(source.scales.lineOffset(lineOf(i), 0));
  }

  /// Past the end of K the products are 0, and the last group stands in.
  WEFTLT_DEVICE void fetch(unsigned k, Fetched& fetched) const {
    const unsigned group =
        k >> source_.shift < source_.lastGroup ? k >> source_.shift : source_.lastGroup;
    const unsigned offset = group / 4 * source_.strideOfFour + group % 4 * source_.strideOfOne;
    const auto load = [&](const auto* values, std::uint32_t (&bits)[kLines]) {
      WEFTLT_UNROLLED
      for (int i = 0; i < kLines; ++i) bits[i] = values[lines_[i] + offset];
    };
    if (source_.bytes == 2) {
      load(reinterpret_cast<const std::uint16_t*>(ofBatch_.data), fetched.scales);
    } else if (source_.bytes == 4) {
      load(reinterpret_cast<const std::uint32_t*>(ofBatch_.data), fetched.scales);
    } else if (source_.bytes == 1) {
      load(reinterpret_cast<const std::uint8_t*>(ofBatch_.data), fetched.scales);
    }
    if (source_.hasZeros) load(ofBatch_.zeros, fetched.zeros);
  }

  WEFTLT_DEVICE Pack<float, kLines> scalesOf(const Fetched& fetched) const {
    Pack<float, kLines> scales;
    visitScale(source_.scales.type, [&]<class T>(T) {
      WEFTLT_UNROLLED
      for (int i = 0; i < kLines; ++i)
        scales.at[i] = widenOnDevice(bitCast<T>(static_cast<Bits<T>>(fetched.scales[i])));
    });
    return scales;
  }

  /// One in each byte.
  WEFTLT_DEVICE static std::uint32_t zerosOf(const Fetched& fetched) {
    static_assert(kLines <= 4);
    std::uint32_t zeros = 0;
    WEFTLT_UNROLLED
    for (int i = 0; i < kLines; ++i)
      zeros |= (fetched.zeros[i] < kMostZeroPoint ? fetched.zeros[i] : kMostZeroPoint) << 8 * i;
    return zeros;
  }

 private:
  template <class T>
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t,
                                  std::conditional_t<sizeof(T) == 2, std::uint16_t, std::uint8_t>>;

  const ScaleSource& source_;
  Scales ofBatch_;
  unsigned lines_[kLines];
};

}  // namespace weftlt::cuda
