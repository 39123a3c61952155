// The yardstick: types, layers and N, beside every CPU peer. suite_report.py makes tables of its
// JSON.
#include <fstream>

#include "bench/cell.h"
#include "bench/modes.h"
#include "bench/peers.h"
#include "bench/shapes.h"
#include "bench/spellings.h"
#include "bench/tiny_call.h"

namespace weftlt::bench {
namespace {

using client::Gemm;
using client::GemmSpec;
using Counts = std::vector<std::int64_t>;

Layer layerOf(const char* model, const char* name) { return layersOf({model}, {name})[0]; }

/// Small, odd, tall, deep and grouped ones. The larger models only repeat these.
std::vector<Layer> usualLayers(Suite suite) {
  if (suite == Suite::quick)
    return {layerOf("qwen2.5-0.5b", "o"), layerOf("qwen2.5-vl-vision", "down"),
            layerOf("llama-3-8b", "o")};
  return {layerOf("qwen2.5-0.5b", "o"),
          layerOf("smollm2-135m", "gate_up"),
          layerOf("gpt-2", "down"),
          layerOf("qwen2.5-vl-vision", "down"),
          layerOf("odd", "o"),
          layerOf("llama-3-8b", "o"),
          layerOf("gpt-2", "head"),
          layerOf("llama-2-7b", "down"),
          layerOf("qwen3-30b-a3b", "down")};
}

GemmSpec floats(weftLtDataType_t type) { return GemmSpec::linear(type, 0, 0, 0); }

/// As ggml's Q8_0 and Q4_0.
GemmSpec inBlocksOf32(weftLtDataType_t codes) {
  GemmSpec spec = floats(WEFTLT_R_32F);
  spec.a.type = codes;
  spec.a.scales = {WEFTLT_MATMUL_MATRIX_SCALE_GROUP_PANELS, WEFTLT_R_16F, 32};
  spec.computeType = WEFTLT_COMPUTE_32F_FAST_8I;
  return spec;
}

std::string cpuName() {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("model name"))
      return line.substr(std::min(line.find(':') + 2, line.size()));
  }
  return "an unnamed CPU";
}

/// The sections, at one count of threads.
class SuiteRun {
 public:
  SuiteRun(const client::Device& device, const Options& options, std::vector<Row>& rows)
      : device_(device), options_(options), timer_(device, options), rows_(rows) {}

  void run(const std::string& section) {
    section_ = section;
    const auto sections = std::to_array<Spelling<std::function<void()>>>(
        {{"f32", [&] { sweep(floats(WEFTLT_R_32F), allCounts()); }},
         {"bf16", [&] { sweep(floats(WEFTLT_R_16BF), allCounts()); }},
         {"f16", [&] { sweep(floats(WEFTLT_R_16F), fewCounts()); }},
         {"int8", [&] { sweep(inBlocksOf32(WEFTLT_R_8I), fewCounts()); }},
         {"int4", [&] { sweep(inBlocksOf32(WEFTLT_R_4I), fewCounts()); }},
         {"lossless", [&] { lossless(); }},
         {"block", [&] { blocks(); }},
         {"unpacked", [&] { unpacked(); }},
         {"shapes", [&] { shapes(awkwardShapes()); }},
         {"random", [&] { shapes(randomShapes(quick() ? 150 : 2000)); }},
         {"sizes", [&] { sizes(); }},
         {"tiny", [&] { tiny(); }}});
    parse(sections, "sections", section)();
  }

  Row roofs() const {
    Row row{{"threads", device_.threads()}};
    const auto& roof = timer_.roof();
    if (!roof) return row;
    const auto probe = [](const auto& measure) {
      return median({measure(), measure(), measure(), measure(), measure()}) / 1e9;
    };
    row["gb_per_s"] = probe([&] { return roof->readBandwidth(); });
    for (const Row& cell : rows_) {
      const std::string kernel = cell.value("kernel", "");
      if (kernel.empty() || row["gflops"].contains(kernel)) continue;
      row["gflops"][kernel] = probe([&] { return roof->peakFlops(kernel); });
    }
    return row;
  }

 private:
  bool quick() const { return options_.suite == Suite::quick; }

  Counts fewCounts() const {
    return options_.tokenCounts.empty() ? Counts{1, 4, 16, 64, 512} : options_.tokenCounts;
  }

  Counts allCounts() const {
    const bool few = quick() || !options_.tokenCounts.empty();
    return few ? fewCounts() : Counts{1, 2, 4, 8, 13, 16, 32, 64, 100, 128, 512, 2048};
  }

  /// On one core of several, the quick form's layers stand for the rest.
  std::vector<Layer> layers(bool few) const {
    if (!options_.models.empty()) return layersOf(options_.models, options_.layers);
    return usualLayers(few || quick() ? Suite::quick : Suite::full);
  }

  void sweep(const GemmSpec& types, const Counts& counts, bool swizzle = true) {
    const bool main =
        (section_ == "f32" || section_ == "bf16") && (device_.threads() > 1 || options_.threads);
    for (const Layer& layer : layers(!main)) {
      const auto specAt = [&](std::int64_t tokens) {
        GemmSpec spec = specOf(types, layer, tokens);
        spec.a.swizzle = swizzle;
        return spec;
      };
      const Gemm weight(device_, specAt(1));
      for (const std::int64_t tokens : counts) {
        // One such call takes a second, and shows nothing that the N before it did not.
        constexpr double kMostFlopsPerThread = 4e10;
        if (options_.tokenCounts.empty() &&
            specAt(tokens).flops() > kMostFlopsPerThread * device_.threads())
          continue;
        Gemm gemm(device_, specAt(tokens), &weight);
        measure(layer, gemm,
                swizzle ? std::vector<std::string>{"onednn", "openblas", "mkl", "ggml"}
                        : std::vector<std::string>{"onednn"});
      }
    }
  }

  void measure(const Layer& layer, Gemm& gemm, const std::vector<std::string>& wanted) {
    // These operands are small, or have just been written, so they would be in cache.
    const bool warm = section_ == "shapes" || section_ == "random";
    const std::size_t rotatingBytes = warm ? 0 : rotationFor(gemm, options_);
    const auto algo = gemm.algos()[0];
    Contest contest{OurContenders(gemm, rotatingBytes).with(algo)};
    std::vector<std::string> peers;
    for (const std::string& peer : wanted) {
      if (auto rival = rivalFor(peer, gemm, rotatingBytes)) {
        contest.rivals.push_back(std::move(*rival));
        peers.push_back(peer);
      }
    }

    add(timer_.measure(layer, gemm, algo, contest, peers), gemm);
  }

  static std::optional<Contender> rivalFor(const std::string& peer, const Gemm& gemm,
                                           std::size_t rotatingBytes) {
    try {
      return hasPeer(peer) ? std::optional(findPeer(peer)(gemm, rotatingBytes)) : std::nullopt;
    } catch (const Unsuitable&) {
      return std::nullopt;
    }
  }

  /// Its rival is the same weight in bf16.
  void lossless() {
    for (const Layer& layer : layers(true)) {
      for (const std::int64_t tokens : fewCounts()) {
        GemmSpec spec = specOf(floats(WEFTLT_R_16BF), layer, tokens);
        spec.fill = client::Fill::normDist;
        const Gemm whole(device_, spec);
        spec.a.type = WEFTLT_R_16BF_LOSSLESS;
        Gemm gemm(device_, spec);
        const auto ours = [&](const Gemm& either) {
          return OurContenders(either, rotationFor(either, options_)).with(either.algos()[0]);
        };
        Contest contest{ours(gemm), {ours(whole)}};
        add(timer_.measure(layer, gemm, gemm.algos()[0], contest, {"bf16"}), gemm);
      }
    }
  }

  /// A gated feed-forward block: both of its matmuls in each call.
  void blocks() {
    for (const auto type : {WEFTLT_R_32F, WEFTLT_R_16BF}) {
      for (const char* model : {"smollm2-135m", "qwen2.5-0.5b"}) {
        for (const std::int64_t tokens : fewCounts()) block(type, model, tokens);
      }
    }
  }

  void block(weftLtDataType_t type, const char* model, std::int64_t tokens) {
    GemmSpec types = floats(type);
    types.activation = reference::Activation::swiglu;
    const Gemm up(device_, specOf(types, layerOf(model, "gate_up"), tokens));
    const Gemm down(device_, specOf(types, layerOf(model, "down"), tokens));
    const std::size_t rotatingBytes = rotationFor(up, options_);
    const auto both = [](const Contender& first, const Contender& second) {
      return Contender{first.name, [=] { first.call(), second.call(); }};
    };
    const auto ours = [&](const Gemm& gemm) {
      return OurContenders(gemm, rotatingBytes).with(gemm.algos()[0]);
    };
    const auto theirUp = rivalFor("onednn", up, rotatingBytes);
    const auto theirDown = rivalFor("onednn", down, rotatingBytes);
    if (!theirUp || !theirDown) return;
    const Outcome outcome =
        hold(device_, {both(ours(up), ours(down)), {both(*theirUp, *theirDown)}}, options_.rounds);
    add({{"model", model},
         {"layer", "block"},
         {"n", tokens},
         {"us", outcome.seconds * 1e6},
         {"peer", "onednn"},
         {"speedup", outcome.rivals[0].speedup}},
        up);
  }

  void unpacked() {
    for (const auto type : {WEFTLT_R_32F, WEFTLT_R_16BF}) sweep(floats(type), fewCounts(), false);
  }

  void shapes(const std::vector<NamedShape>& all) {
    for (const auto& [kind, spec] : all) {
      Gemm gemm(device_, spec);
      measure({kind, describeShape(spec), spec.m, spec.k}, gemm, {"onednn", "mkl"});
    }
  }

  /// Each size around a power of two, and at ten times that.
  void sizes() {
    const std::array<std::int64_t, 3> usual{4096, 128, 4096};
    for (std::size_t axis = 0; axis < usual.size(); ++axis) {
      for (const std::int64_t size :
           {usual[axis] - 16, usual[axis], usual[axis] + 16, 2 * usual[axis], 10 * usual[axis]}) {
        auto [m, n, k] = usual;
        (axis == 0 ? m : axis == 1 ? n : k) = size;
        Gemm gemm(device_, GemmSpec::linear(WEFTLT_R_16BF, m, n, k));
        measure({"-", std::string(1, "mnk"[axis]), m, k}, gemm, {});
      }
    }
  }

  void tiny() {
    GemmSpec spec = GemmSpec::linear(WEFTLT_R_32F, 16, 1, 16);
    spec.bias = true;
    Gemm gemm(device_, spec);
    const Outcome outcome =
        hold(device_, {{"", [&] { callAsPyTorchDoes(gemm); }}}, options_.rounds);
    const Outcome planned = hold(device_, {{"", plannedCall(gemm)}}, options_.rounds);
    add({{"model", "-"},
         {"layer", "tiny"},
         {"m", spec.m},
         {"k", spec.k},
         {"n", spec.n},
         {"us", outcome.seconds * 1e6},
         {"planned_us", planned.seconds * 1e6},
         {"verified", gemm.judge().passed()}},
        gemm);
  }

  void add(Row row, const Gemm& gemm) {
    row.update({{"section", section_},
                {"type", spell(types(), gemm.spec().a.type)},
                {"threads", device_.threads()}});
    fmt::print(
        stderr,
        "{:8} {:6} {:2} threads  {:18} {:7} N = {:<5} {:10.2f} us  {:4.0f}% of roof  {:5.2f}x {}\n",
        section_, row.value("type", ""), device_.threads(), row.value("model", ""),
        row.value("layer", ""), row.value("n", 0), row.value("us", 0.0),
        100 * row.value("of_roof", 0.0), row.value("speedup", 1.0), row.value("peer", ""));
    rows_.push_back(std::move(row));
  }

  const client::Device& device_;
  const Options& options_;
  CellTimer timer_;
  std::vector<Row>& rows_;
  std::string section_;
};

}  // namespace

bool runSuite(const client::Device& device, const Options& options) {
  using Names = std::vector<std::string>;
  const bool quick = options.suite == Suite::quick;
  const int threads = device.threads();
  std::vector<Row> rows, roofs;
  const auto runOn = [&](int count, const Names& usual) {
    client::check(weftLtSetThreadCount(device, count));
    SuiteRun run(device, options, rows);
    for (const std::string& section : options.sections.empty() ? usual : options.sections)
      run.run(section);
    roofs.push_back(run.roofs());
  };
  runOn(threads, quick ? Names{"f32", "bf16", "int4", "tiny"}
                       : Names{"f32", "bf16", "f16", "int8", "int4", "lossless", "block",
                               "unpacked", "shapes", "sizes", "tiny"});
  if (!quick && threads > 1 && !options.threads) runOn(1, {"f32", "bf16", "f16"});

  printJson({{"cpu", cpuName()}, {"rounds", options.rounds}, {"roofs", roofs}, {"results", rows}});
  return std::ranges::all_of(rows, [](const Row& row) { return row.value("verified", true); });
}

}  // namespace weftlt::bench
