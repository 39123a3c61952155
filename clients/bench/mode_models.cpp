// The layers of models over a range of N, as a table.
#include <cmath>
#include <cstdio>

#include "bench/cell.h"
#include "bench/modes.h"
#include "bench/peers.h"
#include "bench/spellings.h"

namespace weftlt::bench {
namespace {

void printHeading(const client::Device& device, const Options& options) {
  fmt::print("{} weights, {} tokens, {}, median of {} rounds\n",
             spell(types(), options.spec.a.type), spell(types(), options.spec.b.type),
             device.isCpu() ? fmt::format("{} threads", device.threads())
                            : fmt::format("CUDA device {}", device.index()),
             options.rounds);
  fmt::print("{:16} {:7} {:>6} {:>6} {:>5}  {:20} {:>10} {:>9} {:>6} {:>9}", "model", "layer", "M",
             "K", "N", "kernel", "us", "GFLOP/s", "GB/s", "of roof");
  if (!device.isCpu()) fmt::print(" {:>9} {:>9}", "eager us", "peer's");
  if (options.verify) fmt::print(" {:>14}", "error");
  if (!options.peer.empty()) fmt::print(" {:>7}  over {}", "speedup", options.peer);
  fmt::print("\n");
}

void printLine(const Row& row) {
  const auto text = [&](const char* name) { return row[name].get<std::string>(); };
  const auto number = [&](const char* name) { return row[name].get<double>(); };
  fmt::print("{:16} {:7} {:6.0f} {:6.0f} {:5.0f}  {:20} {:10.1f} {:9.1f} {:6.1f} {:3.0f}% {:4}",
             text("model"), text("layer"), number("m"), number("k"), number("n"), text("kernel"),
             number("us"), number("gflops"), number("gb_per_s"), 100 * number("of_roof"),
             text("roof"));
  if (row.contains("eager_us"))
    fmt::print(" {:9.1f} {:9.1f}", number("eager_us"), row.value("peer_eager_us", std::nan("")));
  if (row.contains("verified")) {
    fmt::print(" {:8.1e} {:5}", number("norm_error"), row["verified"] ? "ok" : "WRONG");
  }
  if (row.contains("speedup")) fmt::print(" {:6.2f}x  {}", number("speedup"), text("peer_kernel"));
  fmt::print("\n");
  std::fflush(stdout);
}

/// Of the heuristic's choices.
double geometricMeanSpeedup(std::vector<Row> rows) {
  std::erase_if(rows, [](const Row& row) { return row["rank"] != 0; });
  return geometricMean(rows, "speedup");
}

/// One row for each algo that the options ask for, the heuristic's choice first.
std::vector<Row> measure(const CellTimer& timer, const Layer& layer, client::Gemm& gemm,
                         const Options& options) {
  const std::size_t rotatingBytes = rotationFor(gemm, options);
  Contest contest;
  std::vector<std::string> peers;
  if (!options.peer.empty()) {
    contest.rivals = {findPeer(options.peer)(gemm, rotatingBytes)};
    peers = {options.peer};
  }
  const OurContenders ours(gemm, rotatingBytes);
  std::vector<Row> rows;
  for (const auto& algo : chooseAlgos(gemm, options)) {
    contest.ours = ours.with(algo);
    rows.push_back(timer.measure(layer, gemm, algo, contest, peers));
    rows.back()["rank"] = rows.size() - 1;
  }
  return rows;
}

}  // namespace

bool runModels(const client::Device& device, const Options& options) {
  const std::vector<Layer> layers = layersOf(options.models, options.layers);
  const CellTimer timer(device, options);

  std::vector<Row> rows;
  for (const Layer& layer : layers) {
    const client::Gemm weight(device, specOf(options.spec, layer, 1));
    for (const std::int64_t tokens : options.tokenCounts) {
      client::Gemm gemm(device, specOf(options.spec, layer, tokens), &weight);
      for (const Row& row : measure(timer, layer, gemm, options)) {
        if (!options.json && rows.empty()) printHeading(device, options);
        if (!options.json) printLine(row);
        rows.push_back(row);
      }
    }
  }

  if (options.json) {
    Row summary{{"a_type", spell(types(), options.spec.a.type)},
                {"b_type", spell(types(), options.spec.b.type)},
                {"backend", device.isCpu() ? "cpu" : "cuda"},
                {"threads", device.threads()},
                {"results", rows}};
    if (!options.peer.empty()) {
      summary["peer"] = options.peer;
      summary["geometric_mean_speedup"] = geometricMeanSpeedup(rows);
    }
    printJson(summary);
  } else if (!options.peer.empty()) {
    fmt::print("geometric mean: {:.2f}x {}\n", geometricMeanSpeedup(rows), options.peer);
  }
  return std::ranges::all_of(rows, [](const Row& row) { return row.value("verified", true); });
}

}  // namespace weftlt::bench
