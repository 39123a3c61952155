// The things that the bench can run. Each returns whether every result that it verified was right.
#pragma once

#include "bench/job.h"

namespace weftlt::bench {

bool runMatmuls(const std::vector<Job>& jobs, bool json, Remarks& remarks);
bool runTuning(const std::vector<Job>& jobs, const Options& options, Remarks& remarks);
bool runSelfTest(const Options& options);

bool runSuite(const client::Device& device, const Options& options);
bool runModels(const client::Device& device, const Options& options);
bool runPack(const client::Device& device, const Options& options);

bool runPermute(const client::Device& device, const Options& options);
bool runElementwise(const client::Device& device, const Options& options);

}  // namespace weftlt::bench
