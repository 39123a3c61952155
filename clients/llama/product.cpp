#include "llama/product.h"

#include <ggml-impl.h>

#include <algorithm>
#include <cstring>

#include "llama/host.h"
#include "llama/plans.h"
#include "llama/routing.h"
#include "llama/weight.h"

namespace weftlt::llama {
namespace {

constexpr std::size_t kLineBytes = 64;

/// Up to this many values are gathered by one thread, which is sooner than another barrier.
constexpr std::int64_t kFewValues = 32 << 10;

/// With few tokens, a share of the weight up to this size is done so soon that threads lose more by
/// hearing from each other than they gain by helping.
constexpr std::int64_t kSmallShareBytes = 2 << 20;
constexpr std::int64_t kFewTokens = 16;
/// No kernel for few tokens takes more rows at once.
constexpr std::int64_t kShareRows = 32;

bool allows(const ggml_tensor& op, ggml_prec rounding) {
  const ggml_prec least = host().precisionOf(&op, 1);
  return least == GGML_PREC_UNDEFINED || least >= rounding;
}

bool areEvenlySpaced(const ggml_tensor& tokens) {
  return tokens.nb[1] % sizeof(float) == 0 && tokens.nb[1] >= tokens.ne[0] * sizeof(float) &&
         (tokens.ne[2] == 1 || tokens.nb[2] == tokens.ne[1] * tokens.nb[1]) &&
         (tokens.ne[3] == 1 || tokens.nb[3] == tokens.ne[2] * tokens.ne[1] * tokens.nb[1]);
}

/// One thread's view of one operation. A grouped one sorts its tokens by expert into ggml's work
/// buffer, multiplies there, and moves each result to its place.
class Product {
 public:
  Product(const ggml_tensor& op, int threads) : op_(op), weight_(*Weight::under(*op.src[0])) {
    const WeightShape& shape = weight_.shape();
    const bool grouped = op.op == GGML_OP_MUL_MAT_ID || shape.experts > 1;
    // Tokens are rounded where ggml would round them too.
    const bool halved = shape.format.type == WEFTLT_R_16BF && allows(op, GGML_PREC_BF16);
    gathers_ = grouped || halved || !areEvenlySpaced(*op.src[1]);
    problem_ = {
        .weightType = {},  // which is known once the weight is packed
        .m = shape.m,
        .k = shape.k,
        .experts = shape.experts,
        .grouped = grouped,
        .tokenType = halved ? WEFTLT_R_16BF : WEFTLT_R_32F,
        .n = rowCountOf(op),
        .tokenStride =
            gathers_ ? shape.k : static_cast<std::int64_t>(op.src[1]->nb[1] / sizeof(float)),
        .resultStride = shape.m,
        .mayRoundTokens = shape.format.inBlocks() && allows(op, GGML_PREC_Q8),
        .threads = threads,
    };
    tokenBytes_ = shape.k * bitsOf(problem_.tokenType) / 8;
    worksAlone_ = !grouped && problem_.n <= kFewTokens && shape.m >= kShareRows * threads &&
                  std::ssize(weight_.room()) <= kSmallShareBytes * threads;
  }

  std::size_t workBytes() {
    return kLineBytes + forEachPart([](auto*& /*part*/, std::size_t /*offset*/) {});
  }

  void run(const ggml_compute_params& thread) {
    std::byte* work = static_cast<std::byte*>(thread.wdata) +
                      -reinterpret_cast<std::uintptr_t>(thread.wdata) % kLineBytes;
    forEachPart(
        [&]<class T>(T*& part, std::size_t offset) { part = reinterpret_cast<T*>(work + offset); });

    if (worksAlone_) return runOwnRows(thread.ith);

    const bool few = problem_.n * problem_.k <= kFewValues;
    if (thread.ith == 0) prepare();
    if (gathers_ && few && thread.ith == 0) gather(0, 1);
    if (gathers_ && !few) {
      if (problem_.grouped) host().barrier(thread.threadpool);
      gather(thread.ith, thread.nth);
    }
    host().barrier(thread.threadpool);

    shared_->plan->runAs(thread.ith, shared_->weight, gathers_ ? tokens_ : op_.src[1]->data,
                         problem_.grouped ? results_ : op_.data);
    if (problem_.grouped) scatter(thread.ith, thread.nth);
  }

 private:
  /// What thread 0 tells the others.
  struct Shared {
    Plan* plan;
    const void* weight;
    std::int64_t routedRows;
  };

  /// Lays out the work buffer, and returns its size.
  template <class Function>
  std::size_t forEachPart(const Function& function) {
    std::size_t offset = 0;
    const auto add = [&](auto*& part, std::size_t bytes) {
      function(part, offset);
      offset += GGML_PAD(bytes, kLineBytes);
    };
    add(shared_, sizeof(Shared));
    if (gathers_) add(tokens_, problem_.n * tokenBytes_ * (worksAlone_ ? problem_.threads : 1));
    if (problem_.grouped) {
      add(order_, problem_.n * sizeof(std::int32_t));
      add(results_, problem_.n * problem_.m * sizeof(float));
    }
    return offset;
  }

  void runOwnRows(int thread) {
    // Other cores have just written the token, and reading it would wait for each line in turn.
    const float* token = tokenOf(op_, 0);
    for (std::int64_t k = 0; k < problem_.k; k += kLineBytes / sizeof(float))
      __builtin_prefetch(token + k);
    const std::int64_t shares = (problem_.m + kShareRows - 1) / kShareRows;
    const auto firstRowOf = [&](int index) {
      return std::min(shares * index / problem_.threads * kShareRows, problem_.m);
    };
    const std::int64_t first = firstRowOf(thread);
    const Weight::Packed packed = weight_.packed(first);
    Problem own = problem_;
    own.weightType = packed.type;
    own.m = firstRowOf(thread + 1) - first;
    own.threads = 1;
    if (gathers_) {
      tokens_ += thread * problem_.n * tokenBytes_;
      gather(0, 1);
    }
    Plan::of(own).runAs(0, packed.data, gathers_ ? tokens_ : op_.src[1]->data,
                        static_cast<float*>(op_.data) + first);
  }

  void prepare() {
    const Weight::Packed packed = weight_.packed(0);
    problem_.weightType = packed.type;
    Plan& plan = Plan::of(problem_);
    *shared_ = {&plan, packed.data,
                problem_.grouped ? sortRows(op_, plan.counts(), order_) : problem_.n};
  }

  auto shareOf(int thread, int threads) const {
    return std::views::iota(problem_.n * thread / threads, problem_.n * (thread + 1) / threads);
  }

  void gather(int thread, int threads) const {
    for (const std::int64_t place : shareOf(thread, threads)) {
      const float* token = tokenOf(op_, problem_.grouped ? order_[place] : place);
      std::byte* target = tokens_ + place * tokenBytes_;
      if (problem_.tokenType == WEFTLT_R_16BF) {
        host().roundToBf16(token, reinterpret_cast<ggml_bf16_t*>(target), problem_.k);
      } else {
        std::memcpy(target, token, tokenBytes_);
      }
    }
  }

  void scatter(int thread, int threads) const {
    for (const std::int64_t place : shareOf(thread, threads)) {
      float* target = static_cast<float*>(op_.data) + order_[place] * problem_.m;
      if (place < shared_->routedRows) {
        std::copy_n(results_ + place * problem_.m, problem_.m, target);
      } else {
        std::fill_n(target, problem_.m, 0.0F);
      }
    }
  }

  const ggml_tensor& op_;
  Weight& weight_;
  Problem problem_{};
  bool gathers_;
  bool worksAlone_;
  std::size_t tokenBytes_;

  Shared* shared_ = nullptr;
  std::byte* tokens_ = nullptr;
  std::int32_t* order_ = nullptr;
  float* results_ = nullptr;
};

struct Products : ggml::cpu::tensor_traits {
  bool work_size(int threads, const ggml_tensor* op, std::size_t& size) override {
    size = Product(*op, threads).workBytes();
    return true;
  }

  bool compute_forward(ggml_compute_params* thread, ggml_tensor* op) override {
    orAbort([&] { Product(*op, thread->nth).run(*thread); });
    return true;
  }
};

}  // namespace

bool isProduct(const ggml_tensor& op) {
  const bool plainProduct =
      op.op == GGML_OP_MUL_MAT && ggml_get_op_params_i32(&op, 1) == GGML_HINT_NONE;
  if (!plainProduct && op.op != GGML_OP_MUL_MAT_ID) return false;
  const ggml_tensor& tokens = *op.src[1];
  return tokens.type == GGML_TYPE_F32 && tokens.nb[0] == sizeof(float) &&
         op.type == GGML_TYPE_F32 && host().isContiguous(&op) &&
         std::in_range<std::int32_t>(rowCountOf(op));
}

ggml::cpu::tensor_traits& products() {
  static auto& traits = *new Products;
  return traits;
}

}  // namespace weftlt::llama
