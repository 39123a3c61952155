#include "pack/output.h"

#include <bit>

namespace weftlt::pack {

Output::Output(const Stage& stage, const std::vector<TensorInfo>& made,
               std::vector<const StoredTensor*> copied, const Metadata& metadata)
    : copied_(std::move(copied)) {
  const std::string header = layOut(made, metadata);
  file_ = stage(headerBytes_ + dataBytes_);
  const std::uint64_t length = header.size();
  file_->write(0, std::as_bytes(std::span(&length, 1)));
  file_->write(sizeof length, std::as_bytes(std::span(header)));
}

std::string Output::layOut(std::vector<TensorInfo> tensors, const Metadata& metadata) {
  constexpr std::uint64_t kPage = 4096;
  for (const StoredTensor* tensor : copied_) tensors.push_back(*tensor);
  std::multimap<int, TensorInfo, std::greater<>> byAlignment;
  for (const TensorInfo& tensor : tensors)
    byAlignment.emplace(std::countr_zero(tensor.size() | 1024U), tensor);
  json header = json::object();
  if (!metadata.empty()) header["__metadata__"] = metadata;
  for (const auto& [alignment, tensor] : byAlignment) {
    require(offsets_.emplace(tensor.name, dataBytes_).second && tensor.name != "__metadata__",
            "two tensors would be named ", Quoted{tensor.name});
    header[tensor.name] = {{"dtype", tensor.dtype},
                           {"shape", tensor.shape},
                           {"data_offsets", {dataBytes_, dataBytes_ + tensor.size()}}};
    dataBytes_ += tensor.size();
  }
  std::string dumped = header.dump();
  headerBytes_ = (sizeof headerBytes_ + dumped.size() + kPage - 1) / kPage * kPage;
  dumped.resize(headerBytes_ - sizeof headerBytes_, ' ');
  require(dumped.size() <= kMaxHeaderBytes, "the header would have ", dumped.size(),
          " bytes, and the format's limit is ", kMaxHeaderBytes);
  return dumped;
}

void Output::write(const std::string& name, std::uint64_t offset,
                   std::span<const std::byte> bytes) const {
  file_->write(headerBytes_ + offsets_.at(name) + offset, bytes);
}

void Output::writeCopied(const Checkpoint& checkpoint, Progress& progress) const {
  constexpr std::size_t kStep = 8 << 20;
  for (const StoredTensor* tensor : copied_) {
    for (std::size_t done = 0; done < tensor->bytes.size(); done += kStep) {
      const auto step = tensor->bytes.subspan(done, std::min(kStep, tensor->bytes.size() - done));
      write(tensor->name, done, step);
      progress.advance(step.size());
      checkpoint.fileOf(tensor->name).release();
    }
  }
}

std::vector<const StoredTensor*> tensorsBut(const Checkpoint& checkpoint,
                                            const std::set<std::string>& names) {
  std::vector<const StoredTensor*> others;
  for (const auto& [name, tensor] : checkpoint.tensors()) {
    if (!names.contains(name)) others.push_back(tensor);
  }
  return others;
}

}  // namespace weftlt::pack
