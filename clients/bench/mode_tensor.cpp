// Permutations and elementwise operations, beside a copy of as many bytes.
#include <cmath>
#include <numeric>
#include <random>

#include "bench/contest.h"
#include "bench/modes.h"
#include "bench/report.h"
#include "bench/spellings.h"
#include "common/tensor.h"

namespace weftlt::bench {
namespace {

using client::check;
using client::Device;
using client::Placement;
using client::Position;
using client::Tensor;

constexpr int kVerifiedPositions = 200'000;

struct Permutation {
  Position extents;
  Position order;
};

/// About 50 million elements each. In most, the innermost dimension moves.
std::vector<Permutation> usualPermutations() {
  return {{{7168, 7168}, {1, 0}},
          {{4099, 12001}, {1, 0}},
          {{384, 384, 384}, {0, 2, 1}},
          {{384, 384, 384}, {2, 1, 0}},
          {{12, 1024, 32, 128}, {0, 2, 1, 3}},
          {{64, 256, 56, 56}, {0, 2, 3, 1}},
          {{96, 75, 96, 80}, {3, 2, 1, 0}},
          {{48, 28, 28, 48, 32}, {4, 2, 0, 3, 1}},
          {{32, 48, 32, 64, 16}, {3, 1, 0, 2, 4}},
          {{16, 32, 15, 32, 15, 16}, {5, 4, 3, 2, 1, 0}},
          {{15, 15, 32, 15, 32, 16}, {1, 4, 0, 5, 3, 2}}};
}

bool holdsAtRandomPositions(const Position& extents,
                            const std::function<bool(const Position&)>& holds) {
  if (std::ranges::count(extents, 0) > 0) return true;
  std::mt19937_64 random(1);
  Position position(extents.size());
  for (int i = 0; i < kVerifiedPositions; ++i) {
    std::ranges::transform(extents, position.begin(),
                           [&](std::int64_t extent) { return random() % extent; });
    if (!holds(position)) return false;
  }
  return true;
}

/// A tensor, and its copy in the device's own memory.
struct Resident : Tensor {
  Resident(const Device& device, weftLtDataType_t elementType, const Position& sizes,
           const Options& options, std::uint64_t seed)
      : Tensor(device, elementType, sizes, std::nullopt, Placement::aligned),
        onDevice(device, fill(options.spec.fill, seed).buffer, 1) {}

  void fetch(const Device& device) {
    if (!device.isCpu()) device.copy(data, onDevice.next(), buffer.size());
  }

  Rotation onDevice;
};

Row runOne(const Device& device, const Options& options, const Permutation& permutation) {
  const Position& order = permutation.order;
  std::vector<std::int32_t> modeA(permutation.extents.size());
  std::iota(modeA.begin(), modeA.end(), 0);
  if (!std::ranges::is_permutation(order, modeA)) {
    throw std::invalid_argument(
        fmt::format("--permutation must list each of {} once", fmt::join(modeA, ",")));
  }
  const std::vector<std::int32_t> modeB(order.begin(), order.end());
  Position extents;
  for (const std::int64_t dim : order) extents.push_back(permutation.extents[dim]);
  Resident a(device, options.spec.a.type, permutation.extents, options, 1);
  Resident b(device, options.spec.d.type, extents, options, 2);

  const double alpha = static_cast<float>(options.spec.alpha);
  Row row{{"function", "permute"},
          {"extents", fmt::format("{}", fmt::join(a.extents, "x"))},
          {"permutation", fmt::format("{}", fmt::join(order, " "))},
          {"a_type", spell(types(), a.type)},
          {"d_type", spell(types(), b.type)}};
  row.update(timeBesideCopy(device, a.buffer.size() + b.buffer.size(), options.rounds, [&] {
    check(weftLtPermute(device, &alpha, WEFTLT_R_64F, a.onDevice.next(), a.desc(), modeA.data(),
                        WEFTLT_ELEMENTWISE_IDENTITY, b.onDevice.next(), b.desc(), modeB.data(),
                        WEFTLT_ELEMENTWISE_IDENTITY, device.stream()));
  }));
  if (!options.verify) return row;

  b.fetch(device);
  Position strides;
  for (const std::int64_t dim : order) strides.push_back(a.strides[dim]);
  const Tensor expected = a.view(extents, strides);
  row["verified"] = holdsAtRandomPositions(extents, [&](const Position& at) {
    return reference::isRight(WEFTLT_ELEMENTWISE_MUL, std::array{alpha, expected.get(at)},
                              WEFTLT_R_32F, b.type, b.get(at));
  });
  return row;
}

weftLtElementwiseOp_t parseOp(const std::string& name) {
  std::vector<Spelling<weftLtElementwiseOp_t>> spellings;
  for (auto op = WEFTLT_ELEMENTWISE_IDENTITY; weftLtGetElementwiseOpName(op) != nullptr;
       op = static_cast<weftLtElementwiseOp_t>(op + 1)) {
    spellings.push_back({weftLtGetElementwiseOpName(op), op});
  }
  return parse(spellings, "op", name);
}

}  // namespace

bool runPermute(const Device& device, const Options& options) {
  if (options.extents.empty() != options.permutation.empty()) {
    throw std::invalid_argument(
        "--extents and --permutation go together; leave both out for a usual set");
  }
  Report report(options.json);
  bool right = true;
  std::vector<Permutation> permutations = usualPermutations();
  if (!options.extents.empty()) permutations.assign(1, {options.extents, options.permutation});
  for (const Permutation& permutation : permutations) {
    const Row row = runOne(device, options, permutation);
    right &= row.value("verified", true);
    report.add(row);
  }
  report.finish();
  return right;
}

bool runElementwise(const Device& device, const Options& options) {
  const weftLtElementwiseOp_t op = parseOp(options.op);
  const Position extents = options.extents.empty() ? Position{4096, 14336} : options.extents;
  Resident output(device, options.spec.d.type, extents, options, 0);
  std::size_t bytes = output.buffer.size();
  std::vector<Resident> inputs;
  std::vector<weftLtTensor_t> passed;
  for (int i = 0; i < reference::arityOf(op); ++i) {
    inputs.emplace_back(device, i == 0 ? options.spec.a.type : options.spec.b.type, extents,
                        options, i + 1);
    passed.push_back({inputs.back().desc(), inputs.back().onDevice.next()});
    bytes += inputs.back().buffer.size();
  }

  Row row{{"function", "elementwise"},
          {"op", weftLtGetElementwiseOpName(op)},
          {"extents", fmt::format("{}", fmt::join(extents, "x"))},
          {"a_type", spell(types(), inputs[0].type)},
          {"d_type", spell(types(), output.type)}};
  row.update(timeBesideCopy(device, bytes, options.rounds, [&] {
    check(weftLtElementwise(device, op, static_cast<int>(passed.size()), passed.data(),
                            output.desc(), output.onDevice.next(), device.stream()));
  }));
  if (options.verify) {
    output.fetch(device);
    row["verified"] = holdsAtRandomPositions(extents, [&](const Position& at) {
      std::vector<double> arguments(inputs.size());
      std::ranges::transform(inputs, arguments.begin(),
                             [&](const Tensor& input) { return input.get(at); });
      return reference::isRight(op, arguments, WEFTLT_R_32F, output.type, output.get(at));
    });
  }
  Report report(options.json);
  report.add(row);
  report.finish();
  return row.value("verified", true);
}

}  // namespace weftlt::bench
