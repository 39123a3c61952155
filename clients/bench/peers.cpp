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
  const Contender contender =
      OurContenders(*variant, rotatingBytes).with(variant->algos(128 << 20)[0]);
  return {contender.name, [variant, call = contender.call] { call(); }};
}

void dropEpilogue(GemmSpec& spec) {
  spec.activation = reference::Activation::none;
  spec.bias = spec.tree = spec.residual = spec.alphaVector = false;
}

void padSizes(GemmSpec& spec) {
  const std::int64_t rows = spec.gated() ? 32 : 16;
  spec.m = (spec.m + rows - 1) / rows * rows;
  spec.k = reference::Shape{spec.a.type, spec.k, 16}.packed().matrixElements() / 16;
}

void leaveUnpacked(GemmSpec& spec) { spec.a.swizzle = spec.b.swizzle = false; }

void dequantise(GemmSpec& spec) {
  if (reference::bitsIn(spec.b.type) <= 8) spec.b.type = WEFTLT_R_16BF;
  if (spec.d.type == WEFTLT_R_32I) spec.c.type = spec.d.type = WEFTLT_R_32F;
  spec.a.type = spec.b.type;
  spec.a.scales = spec.b.scales = std::nullopt;
  spec.computeType = WEFTLT_COMPUTE_32F;
  spec.scaleType = WEFTLT_R_32F;
}

struct Peer {
  PeerMaker make;
  const char* help;
};

#ifdef WEFTLT_HAVE_ONEDNN
constexpr PeerMaker kOnednn = onednnPeer;
#else
constexpr PeerMaker kOnednn = nullptr;
#endif

#ifdef WEFTLT_HAVE_GGML
constexpr PeerMaker kGgml = ggmlPeer;
#else
constexpr PeerMaker kGgml = nullptr;
#endif

#ifdef WEFTLT_OPENBLAS_LIBRARY
constexpr PeerMaker kOpenBlas = [](const Gemm& gemm, std::size_t rotatingBytes) {
  return openBlasPeer(WEFTLT_OPENBLAS_LIBRARY, gemm, rotatingBytes);
};
#else
constexpr PeerMaker kOpenBlas = nullptr;
#endif

#ifdef WEFTLT_MKL_LIBRARY
constexpr PeerMaker kMkl = [](const Gemm& gemm, std::size_t rotatingBytes) {
  return mklPeer(WEFTLT_MKL_LIBRARY, gemm, rotatingBytes);
};
#else
constexpr PeerMaker kMkl = nullptr;
#endif

#ifdef WEFTLT_HAVE_CUDA
constexpr PeerMaker kCublasLt = cublasLtPeer;
#else
constexpr PeerMaker kCublasLt = nullptr;
#endif

constexpr auto kPeers = std::to_array<Spelling<Peer>>({
    {"onednn", {kOnednn, "oneDNN"}},
    {"ggml", {kGgml, "ggml"}},
    {"openblas", {kOpenBlas, "OpenBLAS"}},
    {"mkl", {kMkl, "MKL"}},
    {"unquantised", {variantPeer<dequantise>, "weftLt with A in B's type, or both in bf16"}},
    {"cublaslt", {kCublasLt, "cuBLASLt"}},
    {"no_epilogue", {variantPeer<dropEpilogue>, "weftLt without the epilogue"}},
    {"padded", {variantPeer<padSizes>, "weftLt with M and K rounded up to whole tiles"}},
    {"unpacked", {variantPeer<leaveUnpacked>, "weftLt on plain weights"}},
});

}  // namespace

bool isBareProduct(const Gemm& gemm) {
  const GemmSpec& spec = gemm.spec();
  return gemm.device().isCpu() && !spec.grouped() && spec.alpha == 1 && spec.beta == 0 &&
         !spec.bias && !spec.alphaVector && !spec.tree &&
         spec.activation == reference::Activation::none && spec.flops() > 0;
}

void requireLinearLayer(const Gemm& gemm, const char* peer) {
  const GemmSpec& spec = gemm.spec();
  const bool interleaved = spec.gated() && spec.gateLayout == WEFTLT_GATE_LAYOUT_INTERLEAVED;
  if (!gemm.device().isCpu() || !spec.transA || spec.transB ||
      (spec.batches != 1 && spec.groupMode != WEFTLT_GROUP_MODE_COUNTS) || spec.alpha != 1 ||
      spec.beta != 0 || spec.residual || spec.alphaVector || interleaved || spec.flops() == 0) {
    throw Unsuitable(
        fmt::format("--peer {} times a linear layer on the CPU: --transA T, --transB N, one batch "
                    "or counted groups, "
                    "alpha 1, beta 0, no size of 0, no residual and no interleaved gate; oneDNN "
                    "and the BLAS also time a product with no epilogue, in any order",
                    peer));
  }
}

PeerMaker findPeer(const std::string& name) {
  const Peer peer = parse(kPeers, "peer", name);
  if (peer.make != nullptr) return peer.make;
  throw std::runtime_error(fmt::format(
      "this weftlt-bench was built without {}; ./dev bench --peer {} builds one with it", peer.help,
      name));
}

bool hasPeer(const std::string& name) { return parse(kPeers, "peer", name).make != nullptr; }

std::string describePeers() {
  std::string text;
  for (const auto& [name, peer] : kPeers) text += fmt::format("\n  {}: {}", name, peer.help);
  return text;
}

}  // namespace weftlt::bench
