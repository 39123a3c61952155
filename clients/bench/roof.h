// Probes of what the CPU can do at best.
#pragma once

#include <cstddef>
#include <string_view>

#include "common/buffer.h"

namespace weftlt::bench {

class CpuRoof {
 public:
  explicit CpuRoof(int threads);

  /// Bytes per second from DRAM, with the number of streams that did best in a trial.
  double readBandwidth() const;

  /// Flops per second of the multiply-add instruction that the named kernel uses, in f32.
  double peakFlops(std::string_view kernel) const;

 private:
  double readBandwidth(std::size_t streams) const;

  int threads_;
  std::size_t bestStreams_ = 1;
  client::Buffer memory_;
};

/// A memcpy that `threads` threads share. Returns its seconds.
double timeThreadedCopy(int threads, std::byte* target, const std::byte* source, std::size_t size);

}  // namespace weftlt::bench
