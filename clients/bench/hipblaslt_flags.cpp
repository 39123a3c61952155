#include "bench/hipblaslt_flags.h"

#include <array>
#include <boost/lexical_cast/try_lexical_convert.hpp>
#include <cmath>
#include <optional>

#include "common/require.h"

namespace weftlt::bench {
namespace {

constexpr const char* kTunesAmd = "it tunes only AMD's kernels";
constexpr const char* kOneApi = "weftLt is always called through its C API";
constexpr const char* kNoComplex = "weftLt's types are real";
constexpr const char* kScaleValue = "it changes only the value of a scale, before the timing";

constexpr auto kIgnored = std::to_array<IgnoredFlag>({
    {"splitk", "", kTunesAmd},
    {"wgm", "", kTunesAmd},
    {"streamk_tile_scheduling", "off", kTunesAmd},
    {"hybrid_assignment_policy", "Default", kTunesAmd},
    {"uniform_summation_order", "off", kTunesAmd},
    {"cotenant-cus", "", "nothing else is run beside the matmul"},
    {"cotenant-max-occupancy", "1", "nothing else is run beside the matmul"},
    {"flush", nullptr, "it clears only an AMD GPU's instruction cache"},
    {"HMM", nullptr, "it chooses only among HIP's kinds of memory"},
    {"use_gpu_timer", nullptr, "a GPU is always timed by its events, and a CPU by the clock"},
    {"api_method", "c", kOneApi},
    {"use_user_args", nullptr, kOneApi},
    {"device_scalar_alpha", nullptr, "alpha is passed from the host"},
    {"alphai", "", kNoComplex},
    {"betai", "", kNoComplex},
    {"amaxScaleA", nullptr, kScaleValue},
    {"amaxScaleB", nullptr, kScaleValue},
    {"bias_source", "d", "it is for --gradient"},
    {"dump_matrix", nullptr, "the matrices are not written to files"},
});

enum class Meaning : std::uint8_t { same, standIn, lacking };

/// `flags` and `values` are lists.
struct TheirValue {
  const char* flags;
  const char* values;
  Meaning meaning;
  const char* ours;
  const char* why = "";
};

constexpr const char* kTypeFlags = "precision a_type b_type c_type d_type aux_type";
constexpr const char* kScaleFlags = "scaleA scaleB";
constexpr const char* kNoFnuz = "weftLt has only OCP's FP8, which is as wide";
constexpr const char* kNoSuchData = "weftLt does not make that data";

constexpr auto kTheirValues = std::to_array<TheirValue>({
    {kScaleFlags, "none", Meaning::same, "0"},
    {kScaleFlags, "s Scalar", Meaning::same, "1"},
    {kScaleFlags, "v Vector", Meaning::same, "2"},
    {kScaleFlags, "1001", Meaning::standIn, "3", "they differ only in an order for AMD's kernels"},
    {kScaleFlags, "4 5 6 7 8", Meaning::lacking, "",
     "of hipBLASLt's block scales, weftLt has only E8M0 for 32 values, which is 3"},
    {"algo_method", "0", Meaning::same, "heuristic"},
    {"algo_method", "1", Meaning::same, "all"},
    {"algo_method", "2", Meaning::same, "index"},
    {"compute_type", "c_f32_fast_f16_r", Meaning::same, "f32_f16_r"},
    {"compute_type", "c_f32_fast_bf16_r", Meaning::same, "f32_bf16_r"},
    {kTypeFlags, "f8_ocp_r", Meaning::same, "f8_r"},
    {kTypeFlags, "bf8_ocp_r", Meaning::same, "bf8_r"},
    {kTypeFlags, "f8_fnuz_r", Meaning::standIn, "f8_r", kNoFnuz},
    {kTypeFlags, "bf8_fnuz_r", Meaning::standIn, "bf8_r", kNoFnuz},
    {kTypeFlags, "f32_c f64_c c z", Meaning::lacking, "", kNoComplex},
    {kTypeFlags, "f6_r bf6_r e5m3_r", Meaning::lacking, "", "weftLt has no such type"},
    {"initialization", "integer_exact", Meaning::standIn, "rand_int", kNoSuchData},
    {"initialization",
     "uniform_low_precision fp16_accumulator_probe maf2_0 maf2_0_unit_scale maf1_0 inf neg_inf "
     "neg_zero nan norm_dist_one_special",
     Meaning::standIn, "hpl", kNoSuchData},
    {"iters", "0", Meaning::standIn, "1", "a time needs a call"},
});

std::optional<double> numberIn(const std::string& text) {
  double number = 0;
  return boost::conversion::try_lexical_convert(text, number) ? std::optional(number)
                                                              : std::nullopt;
}

std::string valueOf(const FlagList& flags, std::string_view name, const std::string& fallback) {
  const Flag* flag = findFlag(flags, name);
  return flag != nullptr ? flag->value : fallback;
}

bool dropIfIgnored(const Flag& flag, const Note& note) {
  const auto* ignored = std::ranges::find(kIgnored, flag.name, &IgnoredFlag::name);
  if (ignored == kIgnored.end()) return false;
  if (ignored->idle == nullptr || (flag.value != ignored->idle && numberIn(flag.value) != 0))
    note(fmt::format("--{} is ignored: {}", flag.name, ignored->why));
  return true;
}

Flag respelled(Flag flag, const Note& note) {
  if (flag.name == "batch") flag.name = "batch_count";
  for (const TheirValue& rule : kTheirValues) {
    if (!isAmong(flag.value, rule.values) || !isAmong(flag.name, rule.flags)) continue;
    client::require(rule.meaning != Meaning::lacking, "--{} {} cannot run: {}", flag.name,
                    flag.value, rule.why);
    if (rule.meaning == Meaning::standIn)
      note(fmt::format("--{} {} is run as {}: {}", flag.name, flag.value, rule.ours, rule.why));
    return {flag.name, rule.ours};
  }
  if (flag.name == "compute_type" && flag.value.starts_with("c_")) flag.value.erase(0, 2);
  if (isAmong(flag.name, "alpha beta") && std::isnan(numberIn(flag.value).value_or(0))) {
    note(fmt::format("--{} NaN is run as 0, as hipblaslt-bench runs it", flag.name));
    flag.value = "0";
  }
  return flag;
}

void refuseWhatIsLacking(const FlagList& flags) {
  client::require(findFlag(flags, "gradient") == nullptr,
                  "--gradient cannot run: weftLt is for inference");
  client::require(findFlag(flags, "data") == nullptr,
                  "--data holds the structs of one build of hipblaslt-bench; give --yaml the file "
                  "that it was made from");
  for (const auto& [input, matrix] :
       {std::pair{"compute_input_typeA", "a_type"}, {"compute_input_typeB", "b_type"}}) {
    const std::string stored = valueOf(flags, matrix, valueOf(flags, "precision", "f16_r"));
    client::require(valueOf(flags, input, stored) == stored,
                    "--{} cannot run unless it is --{}: weftLt multiplies what is stored", input,
                    matrix);
  }
}

/// hipBLASLt has thousands of kernels, and its logs always name the API.
void dropTheirKernel(const FlagList& given, FlagList& flags, const Note& note) {
  constexpr int kPastOurIds = 1000;
  const double index = numberIn(valueOf(flags, "solution_index", "")).value_or(-1);
  if (index < (findFlag(given, "api_method") != nullptr ? 0 : kPastOurIds)) return;
  note(
      "--solution_index is ignored: from 1000 up, or beside --api_method, it is a kernel of AMD's");
  std::erase_if(flags, [](const Flag& flag) { return flag.name == "solution_index"; });
}

/// --scaleA 1006 to 1017 count through groups of 32, 64 and 128, then zero points, then f16.
void spellOutInt4(FlagList& flags) {
  const std::string encoding = valueOf(flags, "int4_encoding", "signed");
  const bool biased = isAmong(encoding, "unsigned_bias8 1");
  client::require(biased || isAmong(encoding, "signed 0"),
                  "--int4_encoding is \"{}\"; it must be signed or unsigned_bias8", encoding);
  if (biased && valueOf(flags, "a_type", "") == "i4_r")
    flags.insert(flags.end(), {{"a_type", "u4_r"}, {"zero_points"}});

  int mode = 0;
  if (!boost::conversion::try_lexical_convert(valueOf(flags, "scaleA", ""), mode) || mode < 1006 ||
      mode > 1017)
    return;
  mode -= 1006;
  flags.insert(flags.end(), {{"scaleA", "3"},
                             {"scaleABlockRowSize", std::to_string(32 << mode % 3)},
                             {"scaleABlockType", mode < 6 ? "bf16_r" : "f16_r"}});
  if (mode % 6 >= 3) flags.push_back({"zero_points"});
}

}  // namespace

std::span<const IgnoredFlag> ignoredFlags() { return kIgnored; }

FlagList inOwnTerms(const FlagList& flags, const Note& note) {
  refuseWhatIsLacking(flags);
  FlagList own;
  for (const Flag& flag : flags) {
    if (!dropIfIgnored(flag, note)) own.push_back(respelled(flag, note));
  }
  dropTheirKernel(flags, own, note);
  spellOutInt4(own);
  return own;
}

}  // namespace weftlt::bench
