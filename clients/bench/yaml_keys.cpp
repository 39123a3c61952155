#include "bench/yaml_keys.h"

#include <array>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/lexical_cast/try_lexical_convert.hpp>

#include "bench/flags.h"
#include "bench/options.h"
#include "common/require.h"

namespace weftlt::bench {
namespace {

using client::require;

/// Any other key that is the name of a flag of the problem is that flag.
constexpr auto kKeyFlags = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"M", "sizem"},
    {"N", "sizen"},
    {"K", "sizek"},
    {"swizzle_a", "swizzleA"},
    {"swizzle_b", "swizzleB"},
    {"gsu_vector", "splitk"},
    {"wgm_vector", "wgm"},
    {"user_allocated_workspace", "workspace"},
    {"requested_solution_num", "requested_solution"},
    {"norm_check", "verify"},
    {"allclose_check", "verify"},
    {"ulp_check", "ulp"},
    {"warmup_time", "adaptive_warmup_time"},
    {"sample_time", "adaptive_sample_time"},
    {"measure_time", "adaptive_measure_time"},
    {"max_measure_time", "adaptive_max_measure_time"},
    {"min_iters", "adaptive_min_iters"},
    {"max_iters", "adaptive_max_iters"},
    {"noise_threshold", "adaptive_noise_threshold"},
    {"stability_threshold", "adaptive_stability_threshold"},
    {"stability_window", "adaptive_stability_window"},
    {"stability_interval", "adaptive_stability_interval"},
});

constexpr const char* kRunKeys =
    "function iters cold_iters rotating adaptive algo_method skip_slow_solution_ratio "
    "print_kernel_info";

/// These label a problem, or are for hipBLASLt's tests. hipblaslt-bench passes over them too.
constexpr const char* kLabelKeys =
    "name category call_count kernel_name solution_Name known_bug_platforms gpu_arch "
    "gpu_arch_exclude unit_check norm_check_assert timing threads streams pad a2a_world "
    "fast_check_repeat print_solution_found";

constexpr const char* kLackingKeys =
    "scaleE a2a_extent batch_offset_a batch_offset_b batch_offset_c batch_offset_d";

/// Empty if the key has none.
std::string_view flagOf(std::string_view key) {
  for (const auto& [theirs, flag] : kKeyFlags) {
    if (theirs == key) return flag;
  }
  const FlagTraits* traits = traitsOf(key);
  return traits != nullptr && (traits->ofProblem || isAmong(key, kRunKeys)) ? key : "";
}

void passOver(std::string_view key, const std::string& value, const Note& note) {
  for (const std::string& meant :
       {boost::to_upper_copy(std::string(key)), boost::to_lower_copy(std::string(key))})
    require(flagOf(meant).empty(), "\"{}\" is no key; the key is {}", key, meant);
  if (value.empty() || isAmong(value, "0 -1")) return;
  require(!isAmong(key, kLackingKeys), "{} cannot run: weftLt has nothing like it", key);
  note(fmt::format("the key {} is ignored", key));
}

std::string valueOf(std::string_view key, const YamlNode& node) {
  constexpr std::size_t kMostBytes = 64;
  require(
      node.kind == YamlNode::Kind::scalar && !node.text.empty() && node.text.size() <= kMostBytes,
      "{} needs a word or a number", key);
  return plainValue(node);
}

void addFlag(std::string_view key, const YamlNode& node, FlagList& flags, const Note& note) {
  if (isAmong(key, kLabelKeys)) return;
  const std::string name(flagOf(key));
  if (name.empty()) {
    const bool isScalar = node.kind == YamlNode::Kind::scalar;
    return passOver(key, isScalar ? plainValue(node) : "a mapping", note);
  }
  const std::string value = valueOf(key, node);
  if (value == "hipblaslt_datatype_invalid") return;
  if (traitsOf(name)->takesValue) {
    // The enum of types has default as a name for f32.
    flags.push_back({name, value == "default" && name.ends_with("_type") ? "f32_r" : value});
    return;
  }
  require(isAmong(value, "0 1"), "{} is \"{}\"; it must be true or false", key, value);
  if (value == "1") flags.push_back({name});
}

using MemberSizes = std::array<std::string, 3>;
constexpr std::array<std::string_view, 3> kSizeKeys{"M", "N", "K"};

/// Member `index` of matrix_size, or else of every combination of M, N and K. Past those, a member
/// is empty.
MemberSizes sizesOfMember(const YamlCase& keys, std::size_t index) {
  MemberSizes sizes;
  if (const auto listed = keys.find("matrix_size"); listed != keys.end()) {
    require(listed->second->kind == YamlNode::Kind::list, "a group's matrix_size must be a list");
    if (index >= listed->second->items.size()) return {"0", "0", "0"};
    YamlCase member;
    overlay(member, *listed->second->items[index]);
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      require(member.contains(kSizeKeys[i]), "a group's matrix_size has no {}", kSizeKeys[i]);
      sizes[i] = valueOf(kSizeKeys[i], *member.at(kSizeKeys[i]));
    }
    return sizes;
  }
  for (std::size_t i = sizes.size(); i-- > 0;) {
    const auto found = keys.find(kSizeKeys[i]);
    const YamlNode usual{.text = traitsOf("sizem")->fallback};
    const YamlNode* size = found != keys.end() ? found->second : &usual;
    if (const std::size_t count = size->items.size(); count > 0) {
      size = size->items[index % count];
      index /= count;
    }
    sizes[i] = valueOf(kSizeKeys[i], *size);
  }
  return index == 0 ? sizes : MemberSizes{"0", "0", "0"};
}

/// An ld or a stride is the first member's alone.
void addMembers(const YamlCase& keys, FlagList& flags) {
  const std::string text = valueOf("grouped_gemm", *keys.at("grouped_gemm"));
  std::size_t count = 0;
  require(boost::conversion::try_lexical_convert(text, count) && count <= kMostGroupMembers,
          "grouped_gemm is \"{}\"; it must be from 0 to {}", text, kMostGroupMembers);
  FlagList unset;
  for (const Flag& flag : flags) {
    if (isAmong(flag.name, kFlagsOfMember)) unset.push_back({flag.name, "0"});
  }
  flags.push_back({"grouped_gemm"});
  for (std::size_t index = 0; index < count; ++index) {
    const auto [m, n, k] = sizesOfMember(keys, index);
    flags.insert(flags.end(), {{"sizem", m}, {"sizen", n}, {"sizek", k}});
    if (index > 0) flags.insert(flags.end(), unset.begin(), unset.end());
  }
}

}  // namespace

FlagList flagsOf(const YamlCase& keys, const Note& note) {
  // Where a file's defaults are not those of the flags.
  FlagList flags{{"initialization", "rand_int"}, {"activation_arg2", "0"}, {"bias_type", "f32_r"}};
  const bool group = isGroup(keys);
  for (const auto& [key, value] : keys) {
    if (!group || !isAmong(key, "grouped_gemm matrix_size M N K"))
      addFlag(key, *value, flags, note);
  }
  if (group) addMembers(keys, flags);

  // hipblaslt_common.yaml gives every case the keys of both ways to time it.
  const bool adaptive = findFlag(flags, "adaptive") != nullptr;
  std::erase_if(flags, [&](const Flag& flag) {
    return adaptive ? isAmong(flag.name, "iters cold_iters") : flag.name.starts_with("adaptive_");
  });
  return flags;
}

}  // namespace weftlt::bench
