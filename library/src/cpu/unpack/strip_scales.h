// Brings one strip's scales, from any layout and type, into the form that the kernels read.
#pragma once

#include "cpu/simd/elements.h"
#include "cpu/simd/prefetcher.h"
#include "layout/scales.h"

namespace weftlt::cpu::WEFTLT_ISA {

/// Both as [run][row], with `stride` from run to run.
struct StripScales {
  float* scales;
  std::uint8_t* zeros;
  Index stride;
  Range depth;
  Index runDepth;

  void stage(const Scales& source, Range rows) const {
    for (Index row = 0; row < stride; row += kLanes<float>) {
      const Index count = lesser(rows.size() - row, kLanes<float>);
      if (!source.present || count <= 0) {
        forEachRun(row, [&](Index to, Index /*k*/) { store(scales + to, broadcast(1.F)); });
      } else if (rows.begin % kLanes<float> == 0) {
        visitScale(source.type,
                   [&]<class T>(T) { stageVectors<T>(source, rows.begin + row, row, count); });
      } else {
        stageSingly(source, rows.begin + row, row, count);
      }
    }
  }

 private:
  template <class Function>
  WEFTLT_INLINE void forEachRun(Index to, const Function& function) const {
    const StripScales own = *this;  // the stores could otherwise be to these
    for (Index k = own.depth.begin; k < own.depth.end; k += own.runDepth, to += own.stride)
      function(to, k);
  }

  /// The rows lie in one panel, and so evenly apart.
  template <class T>
  void stageVectors(const Scales source, Index line, Index row, Index count) const {
    const Index first = source.lineOffset(line, 0);
    const Index apart = source.lineOffset(line + 1, 0) - first;
    const T* from = reinterpret_cast<const T*>(source.data) + first;
    const auto stageOne = [&, target = scales](Index to, const T* elements, Index step,
                                               Index lanes) WEFTLT_INLINE_LAMBDA {
      prefetch(reinterpret_cast<std::uintptr_t>(elements) + source.panelStride * sizeof(T));
      store(target + to, loadElements(elements, step, lanes));
    };
    // The usual case has a loop with no branch in it, since a run of 32 is over in a few cycles.
    if (apart == 1 && count == kLanes<float> && source.groupDepth() == runDepth && !source.tiled) {
      const T* elements = from + source.groupOffset(depth.begin);
      forEachRun(row, [&](Index to, Index /*k*/) {
        stageOne(to, elements, 1, kLanes<float>);
        elements += source.groupStride;
      });
    } else {
      forEachRun(row, [&](Index to, Index k) {
        stageOne(to, from + source.groupOffset(k), apart, count);
      });
    }
    if (source.zeros == nullptr) return;
    forEachRun(row, [&, target = zeros](Index to, Index k) {
      const std::uint8_t* points = source.zeros + first + source.groupOffset(k);
      prefetch(reinterpret_cast<std::uintptr_t>(points) + source.panelStride);
      const auto given = gather<VectorOf<std::uint8_t, kLanes<float>>>(points, apart, count);
      store(target + to, given < kMostZeroPoint ? given : kMostZeroPoint);
    });
  }

  void stageSingly(const Scales& source, Index line, Index row, Index count) const {
    forEachRun(row, [&](Index to, Index k) {
      for (Index i = 0; i < count; ++i) scales[to + i] = source.scale(source.offset(line + i, k));
    });
  }
};

}  // namespace weftlt::cpu::WEFTLT_ISA
