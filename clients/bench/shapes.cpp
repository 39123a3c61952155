#include "bench/shapes.h"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <random>
#include <span>

namespace weftlt::bench {
namespace {

/// "packed" is a swizzled A.
constexpr std::array<std::string_view, 5> kOrders{"packed", "TN", "NN", "NT", "TT"};

client::GemmSpec productOf(std::string_view order, std::int64_t m, std::int64_t n, std::int64_t k,
                           int batches = 1) {
  auto spec = client::GemmSpec::linear(WEFTLT_R_32F, m, n, k);
  spec.a.swizzle = order == "packed";
  spec.transA = order[0] != 'N';
  spec.transB = order[1] == 'T';
  spec.batches = batches;
  return spec;
}

}  // namespace

std::vector<NamedShape> awkwardShapes() {
  std::vector<NamedShape> all;
  const auto add = [&](const char* kind, auto... sizes) {
    all.push_back({kind, productOf(sizes...)});
  };
  for (const int m : {1, 4, 16, 64}) {
    for (const int n : {1, 16, 512}) add("Narrow weights", "packed", m, n, 4096);
  }
  for (const int n : {1, 128}) add("A long K", "packed", 16, n, 65536);
  for (const int k : {384, 1536}) add("Many tokens", "packed", 384, 1216, k);
  for (const std::string_view order : std::span(kOrders).subspan(1)) {
    for (const auto& [side, count] : {std::pair{4, 4096}, {16, 1024}, {64, 96}})
      add("Small batches", order, side, side, side, count);
  }
  for (const int n : {1, 128}) {
    add("Attention", "TN", 2048, n, 128, 32);
    add("Attention", "NN", 128, n, 2048, 32);
  }
  for (const char* order : {"TN", "NN"}) {
    for (const int n : {1, 4, 16}) add("Plain weights", order, 4096, n, 4096);
  }
  return all;
}

std::vector<NamedShape> randomShapes(int count) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): runs must be comparable
  const auto upTo = [&](double most) {
    return std::llround(std::pow(most, static_cast<double>(random()) / std::mt19937::max()));
  };
  std::vector<NamedShape> all;
  while (std::ssize(all) < count) {
    const std::string_view order = kOrders[random() % kOrders.size()];
    const int batches = order != "packed" && random() % 4 == 0 ? static_cast<int>(upTo(512)) : 1;
    const std::array sizes{upTo(8192), upTo(2048), upTo(16384)};
    const client::GemmSpec spec = productOf(order, sizes[0], sizes[1], sizes[2], batches);
    // Less is over in a microsecond, and more takes long and is like a layer.
    if (spec.flops() > 2e4 && spec.flops() < 2e9 && spec.bytes() < 1e8)
      all.push_back({"Random", spec});
  }
  return all;
}

std::string describeShape(const client::GemmSpec& spec) {
  const std::string order =
      spec.a.swizzle ? "packed" : fmt::format("{}{}", "NT"[spec.transA], "NT"[spec.transB]);
  return fmt::format("{}{} x {} x {}, {}",
                     spec.batches > 1 ? fmt::format("{} of ", spec.batches) : "", spec.m, spec.n,
                     spec.k, order);
}

}  // namespace weftlt::bench
