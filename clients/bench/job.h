// One matmul to time or tune, of the several that a log or a model has.
#pragma once

#include <functional>
#include <string>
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
  std::string place = {};  // for messages; empty for the command line
};

/// The calls that a job takes. A group is one where its members differ only in N, as experts do,
/// and otherwise one for each member.
std::vector<client::GemmSpec> callsOf(const Options& options);

/// Returns whether every result that it verified was right.
using JobRunner = std::function<bool(const client::Device&, const Options&)>;

/// Goes on past a job of a file that cannot run. Each device is opened once, since that reads the
/// tuning file.
bool runEach(const std::vector<Job>& jobs, Remarks& remarks, const JobRunner& run);

}  // namespace weftlt::bench
