#include "pack/save.h"

#include "file/description.h"
#include "pack/output.h"

namespace weftlt::pack {

void save(const std::filesystem::path& path, std::vector<Recipe> recipes,
          const std::vector<StoredTensor>& tensors, Metadata metadata) {
  metadata[kPackedKey] = Description{std::move(recipes)}.dump();
  Staging staging;
  const Output output([&](std::uint64_t size) { return &staging.add(path, size); },
                      {tensors.begin(), tensors.end()}, {}, metadata);
  for (const StoredTensor& tensor : tensors) {
    require(tensor.bytes.size() == tensor.size(), Quoted{tensor.name}, " has ", tensor.bytes.size(),
            " bytes, and its shape needs ", tensor.size());
    output.write(tensor.name, 0, tensor.bytes);
  }
  staging.flush();
  staging.commit();
}

}  // namespace weftlt::pack
