#include "bench/job.h"

#include <map>

namespace weftlt::bench {
namespace {

using client::GemmSpec;

/// Members of a group differ only in their sizes, lds and strides.
bool areExperts(const std::vector<GemmSpec>& group) {
  const GemmSpec& first = group[0];
  const auto hasOneScale = [](const client::Storage& storage) {
    return !storage.scales || storage.scales->mode == WEFTLT_MATMUL_MATRIX_SCALE_SCALAR_32F;
  };
  const auto fits = [&](const GemmSpec& spec) {
    return spec.m == first.m && spec.k == first.k && spec.n <= INT32_MAX &&
           spec.shapeA().ld == first.shapeA().ld && spec.shapeB().ld == first.shapeB().ld &&
           spec.shapeC().ld == first.shapeC().ld && spec.shapeD().ld == first.shapeD().ld;
  };
  const auto tokensFollowOn = [](const client::Storage& storage) {
    return storage.order == WEFTLT_ORDER_COL && !storage.swizzle && !storage.pointerArray;
  };
  return group.size() > 1 && first.batches == 1 && !first.transB && !first.amaxD && !first.aux &&
         hasOneScale(first.a) && hasOneScale(first.b) && tokensFollowOn(first.b) &&
         tokensFollowOn(first.c) && tokensFollowOn(first.d) && std::ranges::all_of(group, fits);
}

GemmSpec asExperts(const std::vector<GemmSpec>& group) {
  GemmSpec spec = group[0];
  spec.groupMode = WEFTLT_GROUP_MODE_COUNTS;
  spec.batches = static_cast<std::int32_t>(group.size());
  spec.biasBatchStride = spec.m;
  spec.n = 0;
  for (const GemmSpec& member : group) {
    spec.groupCounts.push_back(static_cast<std::int32_t>(member.n));
    spec.n += member.n;
  }
  for (client::Storage* storage : {&spec.a, &spec.b, &spec.c, &spec.d}) {
    storage->batchStride.reset();
    if (storage->scales) storage->scales->mode = WEFTLT_MATMUL_MATRIX_SCALE_PER_BATCH_SCALAR_32F;
  }
  return spec;
}

}  // namespace

std::vector<GemmSpec> callsOf(const Options& options) {
  if (options.group.empty()) return {options.spec};
  return areExperts(options.group) ? std::vector{asExperts(options.group)} : options.group;
}

bool runEach(const std::vector<Job>& jobs, Remarks& remarks, const JobRunner& run) {
  struct Opened {
    explicit Opened(const Options& options) : device(options.backend, options.device) {}
    client::Device device;
    int usualThreads = device.threads();
  };
  std::map<std::pair<client::Backend, int>, Opened> devices;
  bool right = true;
  for (const auto& [options, place] : jobs) {
    try {
      const Opened& opened =
          devices.try_emplace({options.backend, options.device}, options).first->second;
      client::check(
          weftLtSetThreadCount(opened.device, options.threads.value_or(opened.usualThreads)));
      if (run(opened.device, options)) continue;
      right = false;
      if (!place.empty()) tell(place + ": its result is wrong");
    } catch (const std::exception& error) {
      if (place.empty()) throw;
      remarks.fail(place, error.what());
    }
  }
  return right;
}

}  // namespace weftlt::bench
