// One matmul to time or tune, of the several that a log or a model has.
#pragma once

#include <string>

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

  template <class Function>
  bool run(const Function& function) const {
    const auto call = [&] { return function(openDevice(options)); };
    return origin.empty() ? call() : client::about(origin, call);
  }
};

}  // namespace weftlt::bench
