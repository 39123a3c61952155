// weftlt-pack, for the executable and for the command that pip installs.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace weftlt::pack {

/// Gives the place of an IN that is not on the disk, or gives it back.
using Fetcher = std::function<std::filesystem::path(const std::filesystem::path&)>;

/// Returns the exit status. It takes over the process's signals, so the process should then end.
int runProgram(const std::vector<std::string>& arguments, const Fetcher& fetch);

}  // namespace weftlt::pack
