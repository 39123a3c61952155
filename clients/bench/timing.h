// How things are timed. docs/performance.md gives the reasons.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "common/device.h"

namespace weftlt::bench {

/// A contender that takes this many times as long as another is not worth timing again.
inline constexpr double kHopeless = 1.6;

/// Something to time. Each call does the work once, on the next copy of its data.
struct Contender {
  std::string name;
  std::function<void()> call;
};

/// Copies of a weight to cycle through, so that each has left the cache before its next turn.
class Rotation {
 public:
  Rotation(const client::Device& device, const client::Buffer& original, std::size_t copies);

  /// How many sets of `setBytes` fill `rotatingBytes`.
  static std::size_t copiesFor(std::size_t rotatingBytes, std::size_t setBytes);

  std::byte* next();

 private:
  client::Buffer memory_;
  std::size_t stride_;
  std::size_t copies_;
  std::size_t turn_ = 0;
};

/// Mean seconds per call.
double timeCalls(const client::Device& device, const Contender& contender, int coldCalls,
                 int calls);

/// The same from the host, which on a GPU counts the launches too.
double timeByTheClock(const client::Device& device, const Contender& contender, int calls);

/// How many calls take long enough to time well.
int callsToTime(const client::Device& device, const Contender& contender);

/// As timeCalls, after a pause in which another library's threads stop spinning.
double timeTurn(const client::Device& device, const Contender& contender, int calls);

/// The winner of a short trial.
Contender fastestOf(const client::Device& device, const std::vector<Contender>& contenders);

double median(std::vector<double> values);

}  // namespace weftlt::bench
