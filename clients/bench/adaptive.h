// hipblaslt-bench's --adaptive: samples of several calls each, until their mean has settled.
#pragma once

#include <functional>

#include "bench/report.h"

namespace weftlt::bench {

/// Times are in seconds. A ceiling or a threshold of 0 is none.
struct AdaptiveTiming {
  double warmUp = 0;
  double sample = 0;
  double leastTime = 0;
  double mostTime = 0;
  int leastCalls = 0;
  int mostCalls = 0;
  double noise = 0;
  double stability = 0;
  int window = 0;
  int interval = 0;
};

struct Distribution {
  double median;
  Row columns;
};

/// `timeCalls(count)` gives the mean seconds of that many calls.
Distribution timeAdaptively(const AdaptiveTiming& timing,
                            const std::function<double(int)>& timeCalls);

}  // namespace weftlt::bench
