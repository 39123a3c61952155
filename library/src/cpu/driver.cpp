#include "cpu/driver.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "core/log.h"
#include "cpu/parallel.h"
#include "cpu/product.h"
#include "cpu/scratch.h"

namespace weftlt::cpu {
namespace {

/// Each worker's scratch, and then what they share. Nothing can fail once it is there, so that is
/// when the amaxes are cleared.
class Workplace {
 public:
  Workplace(const Problem& problem, int workers, Index workerBytes, Index sharedBytes)
      : workers_(workers),
        workerBytes_(workerBytes),
        scratch_(workers * workerBytes + sharedBytes) {
    for (int worker = 0; worker < workers; ++worker) Product::startWorker(of(worker));
    problem.forEachAmax([](std::byte* amax, Index bytes) { std::memset(amax, 0, bytes); });
  }

  std::byte* of(int worker) const { return scratch_.data() + worker * workerBytes_; }
  std::byte* shared() const { return of(workers_); }

 private:
  int workers_;
  Index workerBytes_;
  Scratch scratch_;
};

template <class Function>
void forEachBusyExpert(const Problem& problem, const Function& function) {
  Range tokens;
  for (Index expert = 0; expert < problem.batches; ++expert) {
    tokens = problem.groups.tokens(expert, tokens.end, problem.n());
    if (!tokens.empty()) function(expert, tokens);
  }
}

}  // namespace

void multiply(const Context& context, const Problem& problem, Isa isa, Form form) {
  const int workers = workersFor(context, workOf(problem, problem.n(), problem.batches));
  const Product product(problem, {0, problem.batches}, {0, problem.n()}, isa, form, workers);
  const Blocking& plan = product.plan();
  logging::write(logging::Level::info, "weftLtMatmul", "workers=", workers,
                 " items=", product.items(), " rows=", plan.blockRows,
                 " tokens=", plan.blockTokens);
  const Workplace place(problem, workers, product.workerBytes(),
                        plan.sharedColumns * plan.columnBytes());

  const Index slabColumns = plan.sharedColumns > 0 ? plan.sharedColumns : product.columns();
  for (Index slab = 0; slab * slabColumns < product.columns(); ++slab) {
    const Range columns = piece(slab, slabColumns, product.columns());
    if (plan.sharedColumns > 0) {
      const Index blocks = product.depthBlocks();
      forEachItem(context, workers, columns.size() * blocks, [&](int /*worker*/, Index item) {
        product.packShared(columns.begin + item / blocks, item % blocks, place.shared());
      });
    }
    forEachItem(context, workers, columns.size() * plan.rowBlocks, [&](int worker, Index item) {
      product.multiply(columns.begin * plan.rowBlocks + item, place.of(worker), place.shared());
    });
  }
}

void multiplyGroups(const Context& context, const Problem& problem, Isa isa,
                    Index mostDecodeTokens) {
  double work = 0;
  std::size_t busy = 0;
  forEachBusyExpert(problem, [&](Index /*expert*/, Range tokens) {
    work += workOf(problem, tokens.size(), 1);
    ++busy;
  });
  const int workers = workersFor(context, work);

  std::vector<Product> products;
  std::vector<Index> firstItems{0};
  products.reserve(busy);
  firstItems.reserve(busy + 1);
  Index workerBytes = kCacheLineBytes;
  forEachBusyExpert(problem, [&](Index expert, Range tokens) {
    // An expert is cut up for several times its share of the workers, so that no item is a large
    // part of one worker's load.
    constexpr double kFineness = 4;
    const double cutFor = std::ceil(kFineness * workers * workOf(problem, tokens.size(), 1) / work);
    const Product& product =
        products.emplace_back(problem, Range{expert, expert + 1}, tokens, isa,
                              tokens.size() <= mostDecodeTokens ? Form::decode : Form::prefill,
                              std::min(workers, static_cast<int>(cutFor)));
    firstItems.push_back(firstItems.back() + product.items());
    workerBytes = greater(workerBytes, product.workerBytes());
  });

  const Workplace place(problem, workers, workerBytes, 0);
  forEachItem(context, workers, firstItems.back(), [&](int worker, Index item) {
    const auto index = std::ranges::upper_bound(firstItems, item) - firstItems.begin() - 1;
    products[index].multiply(item - firstItems[index], place.of(worker), nullptr);
  });
}

}  // namespace weftlt::cpu
