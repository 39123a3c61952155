// The keys of a hipBLASLt problem file, as flags.
#pragma once

#include "bench/flag_list.h"
#include "bench/remarks.h"
#include "bench/yaml_cases.h"

namespace weftlt::bench {

FlagList flagsOf(const YamlCase& keys, const Note& note);

}  // namespace weftlt::bench
