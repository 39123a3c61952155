// Which files a run writes, and whether it may. It never replaces its input, and without --force
// it replaces only what an earlier run made.
#pragma once

#include "pack/checkpoint.h"
#include "pack/staging.h"

namespace weftlt::pack {

/// The contents of small files, by their names.
using SideFiles = std::map<std::string, std::string>;

/// What a folder gets from its input, besides the config and the tensors.
inline constexpr std::string_view kSideFiles =
    "generation_config.json *processor_config.json tokenizer*.json special_tokens_map.json "
    "added_tokens.json normalizer.json vocab.* merges.txt chat_template.* *.model "
    "tokenizer.model.* tekken.json *.codes *.spm *.tiktoken *.py LICENSE*";

class Destination {
 public:
  /// A folder also gets the input's config and tokenizer, with the config as `packed` needs it.
  Destination(const Checkpoint& input, const Options& options, bool packed);

  /// For a packed file's description, so that a later run knows these files for its own.
  Metadata checksums() const;

  /// The tensor file of a rank.
  StagedFile& stage(int rank, std::uint64_t size);
  void commit();

 private:
  std::filesystem::path pathOf(int rank) const;
  bool isInput(const std::filesystem::path& path) const;
  bool isOwn(const std::filesystem::path& path) const;
  void requireReplaceable(const std::filesystem::path& path) const;
  void findEarlierRun();

  const Options& options_;
  std::vector<std::filesystem::path> inputs_;
  SideFiles sideFiles_;
  /// What an earlier run left in the folder: its packed files, and checksums of the others.
  std::vector<std::filesystem::path> earlierFiles_;
  Metadata earlierChecksums_;
  std::vector<std::filesystem::path> written_;
  Staging staging_;
};

}  // namespace weftlt::pack
