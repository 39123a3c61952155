#include "cpu/schedule/driver.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "core/log.h"
#include "cpu/threads/parallel.h"
#include "cpu/threads/scratch.h"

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
    for (int worker = 0; worker < workers; ++worker) Schedule::startWorker(of(worker));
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

int workersOf(const Context& context, const Problem& problem) {
  return workersFor(context, workOf(problem, problem.n(), problem.batches));
}

void follow(const Context& context, const Problem& problem, const Schedule& schedule) {
  const Partition& cut = schedule.partition();
  logging::write(logging::Level::info, "weftLtMatmul", "workers=", cut.workers,
                 " items=", schedule.items(), " rows=", cut.taskRows, " tokens=", cut.columnTokens,
                 " slices=", cut.slices);
  const Workplace place(problem, cut.workers, schedule.ownBytes(), schedule.sharedBytes());
  const auto phase = [&](Index items, const auto& function) {
    forEachItem(context, cut.workers, items, function);
  };

  const Index slabColumns = cut.sharedColumns > 0 ? cut.sharedColumns : schedule.columns();
  for (Index slab = 0; slab * slabColumns < schedule.columns(); ++slab) {
    const Range columns = piece(slab, slabColumns, schedule.columns());
    if (cut.sharedColumns > 0) {
      const Index spans = schedule.spans();
      phase(columns.size() * spans, [&](int /*worker*/, Index item) {
        schedule.packShared(problem, columns.begin + item / spans, item % spans, place.shared());
      });
    }
    phase(columns.size() * schedule.columnItems(), [&](int worker, Index item) {
      schedule.multiply(problem, columns.begin * schedule.columnItems() + item,
                        {place.of(worker), place.shared()});
    });
  }
  if (!cut.spreadsSlices) return;
  phase(schedule.columns(),
        [&](int /*worker*/, Index column) { schedule.addSlices(problem, column, place.shared()); });
}

}  // namespace

Schedule scheduleOf(const Context& context, const Problem& problem, Isa isa, Form form) {
  return {context.machine,
          problem,
          {0, problem.batches},
          {0, problem.n()},
          isa,
          form,
          workersOf(context, problem)};
}

void multiply(const Context& context, const Problem& problem, Isa isa, Form form,
              const Schedule* kept) {
  if (kept != nullptr && kept->suits(problem, workersOf(context, problem)))
    return follow(context, problem, *kept);
  follow(context, problem, scheduleOf(context, problem, isa, form));
}

void multiplyGroups(const Context& context, const Problem& problem, Isa isa, Isa decoder,
                    Index mostDecodeTokens) {
  double work = 0;
  std::size_t busy = 0;
  forEachBusyExpert(problem, [&](Index /*expert*/, Range tokens) {
    work += workOf(problem, tokens.size(), 1);
    ++busy;
  });
  const int workers = workersFor(context, work);

  std::vector<Schedule> schedules;
  std::vector<Index> firstItems{0};
  schedules.reserve(busy);
  firstItems.reserve(busy + 1);
  Index workerBytes = kCacheLineBytes;
  forEachBusyExpert(problem, [&](Index expert, Range tokens) {
    // An expert is cut up for several times its share of the workers, so that no item is a large
    // part of one worker's load.
    constexpr double kFineness = 4;
    const double cutFor = std::ceil(kFineness * workers * workOf(problem, tokens.size(), 1) / work);
    const bool decodes = tokens.size() <= mostDecodeTokens;
    const Schedule& schedule = schedules.emplace_back(
        context.machine, problem, Range{expert, expert + 1}, tokens, decodes ? decoder : isa,
        decodes ? Form::decode : Form::prefill, std::min(workers, static_cast<int>(cutFor)));
    firstItems.push_back(firstItems.back() + schedule.items());
    workerBytes = greater(workerBytes, schedule.ownBytes());
  });

  const Workplace place(problem, workers, workerBytes, 0);
  forEachItem(context, workers, firstItems.back(), [&](int worker, Index item) {
    const auto index = std::ranges::upper_bound(firstItems, item) - firstItems.begin() - 1;
    schedules[index].multiply(problem, item - firstItems[index], {place.of(worker), nullptr});
  });
}

}  // namespace weftlt::cpu
