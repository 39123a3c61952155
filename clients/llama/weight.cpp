#include "llama/weight.h"

#include <algorithm>
#include <cstring>

#include "llama/host.h"
#include "llama/pages.h"

namespace weftlt::llama {
namespace {

/// A mapped file is released a slab at a time, so that little is ever in memory twice.
constexpr std::int64_t kSlabBytes = 8 << 20;
constexpr std::int64_t kPanelRows = 16;

}  // namespace

const Handle& cpu() {
  // Never freed, since a program may free its models as it exits.
  static const Handle& handle = *new Handle(WEFTLT_DEVICE_CPU);
  return handle;
}

const weftLtFormat_t* formatOf(ggml_type type) {
  switch (type) {
    case GGML_TYPE_F32: return Format::rowOf(WEFTLT_R_32F);
    case GGML_TYPE_F16: return Format::rowOf(WEFTLT_R_16F);
    case GGML_TYPE_BF16: return Format::rowOf(WEFTLT_R_16BF);
    default: return Format::rowOf(static_cast<weftLtDataType_t>(WEFTLT_GGUF_TYPES + type));
  }
}

std::optional<WeightShape> packedShapeOf(const ggml_tensor& tensor) {
  const weftLtFormat_t* row = formatOf(tensor.type);
  const std::int64_t matrices = tensor.ne[2] * tensor.ne[3];
  if (row == nullptr || std::cmp_not_equal(tensor.nb[0], row->blockBytes) ||
      tensor.view_src != nullptr || !host().isContiguous(&tensor) || tensor.ne[0] == 0 ||
      tensor.ne[1] == 0 || matrices == 0 || !std::in_range<std::int32_t>(matrices))
    return {};
  return WeightShape{{row->type}, tensor.ne[1], tensor.ne[0], static_cast<std::int32_t>(matrices)};
}

Weight::Weight(const WeightShape& shape, bool shrinks, std::span<std::byte> plain,
               std::byte* packed)
    : shape_(shape), plain_(plain), packed_(packed), shrinks_(shrinks) {}

template <class Function>
void Weight::forEachSlab(const Function& function) const {
  const std::size_t rowBytes = plain_.size() / shape_.experts / shape_.m;
  const std::int64_t step = (kSlabBytes / (kPanelRows * rowBytes) + 1) * kPanelRows;
  std::size_t plainOffset = 0;
  std::byte* packed = packed_;
  for (int expert = 0; expert < shape_.experts; ++expert) {
    for (std::int64_t row = 0; row < shape_.m; row += step) {
      const std::int64_t rows = std::min(step, shape_.m - row);
      const Slab slab{
          plainOffset, rows * rowBytes, rows, {{{packedType_}, rows, shape_.k}, packed}};
      function(slab);
      plainOffset += slab.plainBytes;
      packed += slab.packed.layout().bytes();
    }
  }
}

bool Weight::packAs(weftLtDataType_t type, const std::byte* source) {
  packedType_ = type;
  panelBytes_ = WeightShape{{type}, kPanelRows, shape_.k}.layout().bytes();
  const bool mapped = isMappedFile({source, plain_.size()});
  bool fits = true;
  forEachSlab([&](const Slab& slab) {
    const std::span bytes(source + slab.plainOffset, slab.plainBytes);
    fits = fits &&
           slab.packed.loadIfItFits(cpu(), {bytes.data(), shape_.format.type, slab.rows, shape_.k});
    if (mapped) release(bytes);
  });
  return fits;
}

void Weight::pack(const std::byte* source) {
  if (!shrinks_ || !packAs(WEFTLT_R_16BF_LOSSLESS, source)) packAs(shape_.format.type, source);
  hasPacked_ = true;
}

void Weight::unpack(std::byte* target) const {
  forEachSlab([&](const Slab& slab) {
    slab.packed.unpack(cpu(), {target + slab.plainOffset, shape_.format.type, slab.rows, shape_.k});
  });
}

void Weight::set(const std::byte* source) {
  if (!hasPlain_) return pack(source);
  std::memmove(plain_.data(), source, plain_.size());
  hasPacked_ = false;
}

void Weight::get(std::byte* target) {
  if (!hasPlain_ && hasPacked_) return unpack(target);
  std::memmove(target, plain_.data(), plain_.size());
}

Weight::Packed Weight::packed(std::int64_t row) {
  if (!hasPacked_) {
    const std::scoped_lock lock(converting_);
    if (!hasPacked_) pack(plain_.data());
  }
  return {packedType_, packed_ + row / kPanelRows * panelBytes_};
}

void Weight::willBeRead() {
  if (hasPlain_) return;
  const std::scoped_lock lock(converting_);
  if (!hasPlain_ && hasPacked_) unpack(plain_.data());
  hasPlain_ = true;
}

void Weight::willBeWritten() {
  willBeRead();
  hasPacked_ = false;
}

}  // namespace weftlt::llama
