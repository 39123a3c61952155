// OpenBLAS and MKL as peers, in f32. Both export the same names, so each is opened by itself.
#include <dlfcn.h>
#include <fmt/format.h>

#include <cstdlib>
#include <memory>

#include "bench/peers.h"
#include "common/require.h"

namespace weftlt::bench {
namespace {

using client::Gemm;

// CBLAS's constants, and MKL's for a packed A.
constexpr int kColumnMajor = 102, kNoTranspose = 111, kTranspose = 112, kPacked = 151,
              kMatrixA = 161;

class Library {
 public:
  explicit Library(const char* path) : handle_(dlopen(path, RTLD_NOW | RTLD_LOCAL)) {
    client::require(handle_ != nullptr, "{} cannot be opened", path);
  }

  /// The arguments must have the very types of the parameters.
  template <class Result = void, class... Arguments>
  Result call(const char* name, Arguments... arguments) const {
    return find<Result(Arguments...)>(name)(arguments...);
  }

  template <class Function>
  Function* find(const char* name) const {
    void* address = dlsym(handle_, name);
    client::require(address != nullptr, "the peer has no {}", name);
    return reinterpret_cast<Function*>(address);
  }

 private:
  void* handle_;
};

/// The ways to run one layer.
class Trial {
 public:
  Trial(const Library& library, const char* name, const Gemm& gemm, std::size_t rotatingBytes)
      : library_(library),
        gemm_(gemm),
        copies_(Rotation::copiesFor(rotatingBytes, gemm.weight().buffer.size())) {
    if (!isBareProduct(gemm)) requireLinearLayer(gemm, name);
    const client::GemmSpec& spec = gemm.spec();
    if (spec.a.type != WEFTLT_R_32F || spec.b.type != WEFTLT_R_32F || spec.d.type != WEFTLT_R_32F ||
        spec.grouped() || spec.bias || spec.activation != reference::Activation::none) {
      throw Unsuitable(fmt::format("--peer {} needs f32_r, and no groups or epilogue", name));
    }
  }

  /// OpenBLAS has no such call, and is no peer for a batch.
  void addBatched() {
    auto* batched =
        library_.find<void(int, int, int, int, int, int, float, const void*, int, int, const void*,
                           int, int, float, void*, int, int, int)>("cblas_sgemm_batch_strided");
    const auto strideOf = [](const client::Matrix& matrix) {
      return static_cast<int>(matrix.shape.batchStride);
    };
    add("sgemm_batch_strided", Rotation(gemm_.device(), gemm_.a.buffer, copies_),
        [batched, s = sizes_, ofA = strideOf(gemm_.a), ofB = strideOf(gemm_.b),
         ofD = strideOf(gemm_.d),
         count = gemm_.spec().batches](const void* a, const void* b, void* d) {
          batched(kColumnMajor, s.transA, s.transB, s.m, s.n, s.k, 1, a, s.lda, ofA, b, s.ldb, ofB,
                  0, d, s.ldd, ofD, count);
        });
  }

  void addPlain() {
    if (gemm_.spec().batches > 1) return;
    const Rotation weights(gemm_.device(), gemm_.a.buffer, copies_);
    auto* sgemm = library_.find<void(int, int, int, int, int, int, float, const void*, int,
                                     const void*, int, float, void*, int)>("cblas_sgemm");
    auto* sgemv = library_.find<void(int, int, int, int, float, const void*, int, const void*, int,
                                     float, void*, int)>("cblas_sgemv");
    add("sgemm", weights, [sgemm, s = sizes_](const void* a, const void* b, void* d) {
      sgemm(kColumnMajor, s.transA, s.transB, s.m, s.n, s.k, 1, a, s.lda, b, s.ldb, 0, d, s.ldd);
    });
    if (sizes_.n != 1 || gemm_.spec().transB) return;
    add("sgemv", weights, [sgemv, s = sizes_](const void* a, const void* b, void* d) {
      const bool transposes = s.transA == kTranspose;
      sgemv(kColumnMajor, s.transA, transposes ? s.k : s.m, transposes ? s.m : s.k, 1, a, s.lda, b,
            1, 0, d, 1);
    });
  }

  void addPacked() {
    const Sizes s = sizes_;
    const auto packed = client::Buffer::onHost(
        library_.call<std::size_t>("cblas_sgemm_pack_get_size", kMatrixA, s.m, s.n, s.k));
    library_.call("cblas_sgemm_pack", kColumnMajor, kMatrixA, kTranspose, s.m, s.n, s.k, 1.F,
                  gemm_.a.data, s.lda, packed.data());
    auto* compute = library_.find<void(int, int, int, int, int, int, const void*, int, const void*,
                                       int, float, void*, int)>("cblas_sgemm_compute");
    add("sgemm_compute", Rotation(gemm_.device(), packed, copies_),
        [compute, s](const void* a, const void* b, void* d) {
          compute(kColumnMajor, kPacked, s.transB, s.m, s.n, s.k, a, s.lda, b, s.ldb, 0, d, s.ldd);
        });
  }

  Contender fastest() const {
    if (candidates_.empty()) throw Unsuitable("the peer has no right result for this problem");
    return fastestOf(gemm_.device(), candidates_);
  }

 private:
  struct Sizes {
    int m, n, k, lda, ldb, ldd, transA, transB;
  };

  template <class Multiply>
  void add(const char* name, Rotation weights, const Multiply& multiply) {
    const client::Matrix output(gemm_.device(), gemm_.d.shape);
    const Contender contender{
        name, [=, b = gemm_.b]() mutable { multiply(weights.next(), b.data, output.data); }};
    contender.call();
    if (gemm_.resembles(output)) candidates_.push_back(contender);
  }

  const Library& library_;
  const Gemm& gemm_;
  std::size_t copies_;
  Sizes sizes_{static_cast<int>(gemm_.spec().m),
               static_cast<int>(gemm_.spec().n),
               static_cast<int>(gemm_.spec().k),
               static_cast<int>(gemm_.a.shape.ld),
               static_cast<int>(gemm_.b.shape.ld),
               static_cast<int>(gemm_.d.shape.ld),
               gemm_.spec().transA ? kTranspose : kNoTranspose,
               gemm_.spec().transB ? kTranspose : kNoTranspose};
  std::vector<Contender> candidates_;
};

}  // namespace

Contender openBlasPeer(const char* library, const Gemm& gemm, std::size_t rotatingBytes) {
  // 2^22 cycles: its threads spin between calls, but not into the next contender's turn.
  setenv("OPENBLAS_THREAD_TIMEOUT", "22", 0);
  static const Library kLibrary(library);
  Trial trial(kLibrary, "openblas", gemm, rotatingBytes);
  kLibrary.call("openblas_set_num_threads", gemm.device().threads());
  trial.addPlain();
  return trial.fastest();
}

Contender mklPeer(const char* library, const Gemm& gemm, std::size_t rotatingBytes) {
  setenv("MKL_THREADING_LAYER", "GNU", 0);  // the OpenMP that oneDNN has loaded
  static const Library kLibrary(library);
  Trial trial(kLibrary, "mkl", gemm, rotatingBytes);
  kLibrary.call("MKL_Set_Num_Threads", gemm.device().threads());
  if (gemm.spec().batches > 1) trial.addBatched();
  trial.addPlain();
  if (gemm.spec().a.swizzle && gemm.spec().batches == 1) trial.addPacked();
  return trial.fastest();
}

}  // namespace weftlt::bench
