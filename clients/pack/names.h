// The parts of a tensor's name, which dots divide.
#pragma once

#include <string>

namespace weftlt::pack {

inline std::string leafOf(const std::string& name) { return name.substr(name.rfind('.') + 1); }

/// With its last dot. Empty for a name of one part.
inline std::string prefixOf(const std::string& name) { return name.substr(0, name.rfind('.') + 1); }

inline std::string parentOf(const std::string& name) {
  const std::string prefix = prefixOf(name);
  return prefix.empty() ? prefix : prefix.substr(0, prefix.size() - 1);
}

inline std::string childOf(const std::string& module, const std::string& leaf) {
  return module.empty() ? leaf : module + "." + leaf;
}

}  // namespace weftlt::pack
