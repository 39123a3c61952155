#include "pack/program.h"

#include <malloc.h>

#include <csignal>
#include <cstdio>

#include "pack/commands.h"
#include "pack/flags.h"
#include "pack/staging.h"

namespace weftlt::pack {
namespace {

void prepareProcess() {
  std::signal(SIGXFSZ, SIG_IGN);  // so that a limit on a file's size is an error like a full disk
  discardStagedFilesOnSignals();
#ifdef __GLIBC__
  // Each tensor's slab then takes the last one's pages, where new ones would cost a fifth of the
  // time.
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
#endif
}

void run(const Flags& flags, const Fetcher& fetch) {
  if (flags.has("help")) {
    std::fputs(usage().c_str(), stdout);
    return;
  }
  if (flags.has("version")) {
    std::printf("weftLt %d.%d.%d\n", WEFTLT_VER_MAJOR, WEFTLT_VER_MINOR, WEFTLT_VER_PATCH);
    return;
  }
  Options options = flags.options();
  if (!exists(options.input)) options.input = fetch(options.input);
  prepareProcess();

  const Handle cpu(WEFTLT_DEVICE_CPU);
  if (flags.has("threads")) check(weftLtSetThreadCount(cpu, flags.number("threads")));
  if (flags.has("list")) return list(cpu, options);
  if (flags.has("unpack")) return unpack(cpu, options);

  int threads = 0;
  check(weftLtGetThreadCount(cpu, &threads));
  options.twoAtOnce = threads > 1;
  if (options.twoAtOnce) check(weftLtSetThreadCount(cpu, threads - 1));
  pack(cpu, options);
}

}  // namespace

int runProgram(const std::vector<std::string>& arguments, const Fetcher& fetch) {
  try {
    run(Flags(arguments), fetch);
    require(std::fflush(stdout) == 0, "standard output cannot be written");
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "weftlt-pack: %s\n", printable(error.what(), 2000).c_str());
    return 1;
  }
}

}  // namespace weftlt::pack
