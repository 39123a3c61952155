// The JSON files of a model folder, as people and Python write them.
#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>

#include "pack/options.h"

namespace weftlt::pack {

using nlohmann::json;

/// Also a link that leads nowhere, which must not pass for a file that was never there.
bool isListed(const std::filesystem::path& path);

/// Of a file that is not a tensor file, and so is small.
std::string contentsOf(const std::filesystem::path& path);

json readJson(const std::filesystem::path& path);
std::string dumpJson(const json& value, int indent);

/// For a message.
inline std::string shown(const json& value) { return printable(dumpJson(value, -1)); }

/// Null if there is none.
const json& member(const json& object, const std::string& key);

/// Empty for null. 2.0 is 2, and all else that is no whole number is refused, as `key`.
std::optional<Index> wholeNumber(const json& value, const std::string& key);

}  // namespace weftlt::pack
