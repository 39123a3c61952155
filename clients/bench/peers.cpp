#include "bench/peers.h"

#include <memory>

#include "bench/contest.h"
#include "bench/gpu.h"
#include "bench/spellings.h"

namespace weftlt::bench {
namespace {

using client::Gemm;
using client::GemmSpec;

/// weftLt itself, on a changed problem.
template <void (*kChange)(GemmSpec&)>
Contender variantPeer(const Gemm& gemm, std::size_t rotatingBytes) {
  GemmSpec spec = gemm.spec();
  for (client::Storage* storage : {&spec.a, &spec.b, &spec.c, &spec.d}) {
    storage->ld.reset();
    if (storage->batchStride != 0) storage->batchStride.reset();
  }
  kChange(spec);
  const auto variant = std::make_shared<Gemm>(gemm.device(), spec);
  const Contender contender = ourContender(*variant, variant->algos(128 << 20)[0], rotatingBytes);
  return {contender.name, [variant, call = contender.call] { call(); }};
}

void dropEpilogue(GemmSpec& spec) {
  spec.activation = reference::Activation::none;
  spec.bias = spec.tree = spec.residual = spec.alphaVector = false;
}

void padSizes(GemmSpec& spec) {
  const auto roundUp = [](std::int64_t size, std::int64_t step) {
    return (size + step - 1) / step * step;
  };
  spec.m = roundUp(spec.m, spec.gated() ? 32 : 16);
  spec.k = roundUp(spec.k, 64 / static_cast<std::int64_t>(reference::sizeOf(spec.a.type)));
}

void leaveUnpacked(GemmSpec& spec) { spec.a.swizzle = spec.b.swizzle = false; }

struct Peer {
  PeerMaker make;
  const char* help;
};

#ifdef WEFTLT_HAVE_ONEDNN
constexpr PeerMaker kOnednn = onednnPeer;
#else
constexpr PeerMaker kOnednn = nullptr;
#endif

#ifdef WEFTLT_HAVE_CUDA
constexpr PeerMaker kCublasLt = cublasLtPeer;
#else
constexpr PeerMaker kCublasLt = nullptr;
#endif

constexpr auto kPeers = std::to_array<Spelling<Peer>>({
    {"onednn", {kOnednn, "oneDNN"}},
    {"cublaslt", {kCublasLt, "cuBLASLt"}},
    {"no_epilogue", {variantPeer<dropEpilogue>, "weftLt without the epilogue"}},
    {"padded", {variantPeer<padSizes>, "weftLt with M and K rounded up to whole tiles"}},
    {"unpacked", {variantPeer<leaveUnpacked>, "weftLt on plain weights"}},
});

}  // namespace

PeerMaker findPeer(const std::string& name) {
  const Peer peer = parse(kPeers, "peer", name);
  if (peer.make != nullptr) return peer.make;
  throw std::runtime_error(fmt::format(
      "this weftlt-bench was built without {}; ./dev bench --peer {} builds one with it", peer.help,
      name));
}

std::string describePeers() {
  std::string text;
  for (const auto& [name, peer] : kPeers) text += fmt::format("\n  {}: {}", name, peer.help);
  return text;
}

}  // namespace weftlt::bench
