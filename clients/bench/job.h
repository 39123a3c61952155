// One matmul to time or tune, of the several that a log or a model has.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "bench/options.h"
#include "common/require.h"

namespace weftlt::bench {

inline client::Device openDevice(const Options& options) {
  client::Device device(options.backend, options.device);
  if (options.threads) client::check(weftLtSetThreadCount(device, *options.threads));
  return device;
}

struct Job {
  Options options;
  std::string origin = {};  // for messages; empty for the command line
};

/// Calls `function(device, options)` for each job, and returns whether all gave true. Each device
/// is opened once, since that reads the tuning file.
template <class Function>
bool runEach(const std::vector<Job>& jobs, const Function& function) {
  struct Opened {
    explicit Opened(const Options& options) : device(options.backend, options.device) {}
    client::Device device;
    int usualThreads = device.threads();
  };
  std::map<std::pair<client::Backend, int>, Opened> devices;
  bool right = true;
  for (const Job& job : jobs) {
    const Options& options = job.options;
    const auto run = [&] {
      const Opened& opened =
          devices.try_emplace({options.backend, options.device}, options).first->second;
      client::check(
          weftLtSetThreadCount(opened.device, options.threads.value_or(opened.usualThreads)));
      return function(opened.device, options);
    };
    right &= job.origin.empty() ? run() : client::about(job.origin, run);
  }
  return right;
}

}  // namespace weftlt::bench
