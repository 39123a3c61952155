#include "file/message.h"
#include "pack/program.h"

namespace {

std::filesystem::path cannotFetch(const std::filesystem::path& input) {
  const bool mayNameAModel = input.has_parent_path() && !exists(*input.begin());
  weftlt::file::require(!mayNameAModel, input.string(),
                        ": there is no such file, and only the weftlt-pack that pip installs "
                        "downloads from the Hugging Face hub");
  return input;
}

}  // namespace

int main(int argc, char** argv) {
  return weftlt::pack::runProgram({argv + 1, argv + argc}, cannotFetch);
}
