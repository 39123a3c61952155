// The flags, with their help.
#pragma once

#include <boost/program_options/options_description.hpp>

namespace weftlt::bench {

boost::program_options::options_description listedFlags();

/// hipblaslt-bench's flags that are accepted and change nothing here.
boost::program_options::options_description ignoredFlags();

/// hipblaslt-bench's flags for what weftLt lacks. They are accepted only as 0 or when absent.
boost::program_options::options_description unsupportedFlags();

}  // namespace weftlt::bench
