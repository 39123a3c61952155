// hipblaslt-bench's problem files.
#pragma once

#include <vector>

#include "bench/job.h"

namespace weftlt::bench {

/// The distinct problems of the file that --yaml names. One that cannot be read is left out, as a
/// failure in `remarks`.
std::vector<Job> readYamlFile(const Options& options, Remarks& remarks,
                              std::size_t mostProblems = 100'000);

/// For a line of hipBLASLt's profile log, which is a file of one problem.
FlagList flagsOfYamlLine(const std::string& line, const Note& note);

}  // namespace weftlt::bench
