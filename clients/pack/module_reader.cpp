#include "pack/module_reader.h"

#include <bit>
#include <cstring>

#include "pack/names.h"

namespace weftlt::pack {
namespace {

/// Tensors of a module that are about its input, its output or the cache, and not its weight.
const Patterns kInert{{
    "bias", "input_scale", "input_global_scale", "input_scale_ub", "input_zero_point", "act_scale",
    "activation_scale", "output_scale", "output_zero_point", "[qkv]_scale", "kv_scale",
    "[kv]_zero_point",
    "weight_integer"  // I-BERT's cache of its floating weight
}};
/// Beside a floating weight, only these show that it is not what it seems.
const Patterns kQuantiserMarks{
    {"weight", "weight_*", "*scale_weight", "scale", "scales", "*quant*", "*zero*", "SCB"}};

void requireShape(const TensorInfo& tensor, std::initializer_list<Index> extents,
                  std::string_view dtypes = "*") {
  const std::vector<std::uint64_t> shape(extents.begin(), extents.end());
  require(tensor.shape == shape, Quoted{tensor.name}, " has the shape ", tensor.shape, ", where ",
          shape, " is needed");
  require(model::matches(dtypes, tensor.dtype), Quoted{tensor.name}, " is ", tensor.dtype,
          ", where ", dtypes, " is needed");
}

bool isAll(const StoredTensor& tensor, std::uint8_t value) {
  return std::ranges::count(tensor.bytes, std::byte{value}) == std::ssize(tensor.bytes);
}

Index wordAt(const StoredTensor& tensor, Index index) {
  Index value = 0;
  std::memcpy(&value, &tensor.bytes[index * tensor.bits() / 8], tensor.bits() / 8);
  return value;
}

Index countOf(Index extent, Index size) { return size > 0 ? ceilDiv(extent, size) : 1; }

/// With no config, groups are a power of two, unless another size divides the values evenly.
Index onlySizeOf(Index extent, Index count) {
  if (count == 1) return 0;
  const auto size =
      static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(ceilDiv(extent, count))));
  require(ceilDiv(extent, size) == count && (extent == size * count || extent % count != 0),
          "it has ", count, " scales along ", extent,
          " values, and no config says how many share each");
  return size;
}

/// That of the first group, or 0 if there is only one.
Index firstGroupOf(const StoredTensor& indices, Index k) {
  Index size = 1;
  while (size < k && wordAt(indices, size) == 0) ++size;
  return size % k;
}

}  // namespace

Index extent(const TensorInfo& tensor, int fromLast) {
  require(std::ssize(tensor.shape) > fromLast && tensor.size() > 0, Quoted{tensor.name},
          " has the shape ", tensor.shape, ", which is empty or has too few dimensions");
  return static_cast<Index>(tensor.shape.rbegin()[fromLast]);
}

ModuleReader::ModuleReader(const Checkpoint& checkpoint, const Quantisation& quantisation,
                           std::string module, const StoredTensor& weight)
    : checkpoint_(checkpoint),
      quantisation_(quantisation),
      module_(std::move(module)),
      weight_(weight),
      taken_{weight.name} {}

const StoredTensor* ModuleReader::take(const std::string& suffix) {
  const StoredTensor* tensor =
      checkpoint_.find(module_.empty() ? suffix.substr(1) : module_ + suffix);
  if (tensor != nullptr) taken_.insert(tensor->name);
  return tensor;
}

const StoredTensor& ModuleReader::need(const std::string& suffix) {
  const StoredTensor* tensor = take(suffix);
  if (tensor == nullptr) refuse("it needs ", quote(module_ + suffix), ", which is missing");
  return *tensor;
}

Source ModuleReader::finish(Source source) {
  const std::string stem =
      module_.ends_with("_weight") ? module_.substr(0, module_.size() - 7) : module_;
  for (const std::string& name : {childOf(stem, "bias"), stem + "_bias"}) {
    const StoredTensor* bias = checkpoint_.find(name);
    if (bias == nullptr || source.bias) continue;
    if (isBiasOf(*bias, source.experts * source.m)) source.bias = *bias;
    require(source.bias || name.ends_with("_bias"), Quoted{name}, " is ", bias->dtype, " ",
            bias->shape, ", and not one floating value for each of its ", source.m,
            " rows; see --transposed and --exclude");
    taken_.insert(name);
  }
  requireAllKnown(source);
  source.validate();
  return source;
}

void ModuleReader::requireAllKnown(const Source& source) const {
  // A stack of experts is a tensor and no module, so its companions follow an underscore.
  const std::string prefix = weight_.name.starts_with(module_ + ".") ? module_ + "."
                             : module_.empty()                       ? ""
                                                                     : module_ + "_";
  const bool hasCodes = !source.weight.isFloat();
  for (const StoredTensor* tensor : checkpoint_.startingWith(prefix)) {
    const std::string rest = tensor->name.substr(prefix.size());
    if (taken_.contains(tensor->name) || kInert.match(rest) || rest.starts_with("lora_") ||
        (!hasCodes && !kQuantiserMarks.match(rest.substr(0, rest.find('.')))))
      continue;
    const char* maker =
        model::matches("absmax quant_map SCB bitsandbytes*", rest) ? ", as bitsandbytes has" : "";
    refuse("its module also has ", Quoted{tensor->name}, maker,
           ", and weftLt does not know what that does to its values");
  }
}

Block ModuleReader::statedBlock(const Source& source, Index rows, Index columns,
                                bool hasIndices) const {
  const auto reduced = [&](Block block) {
    return Block{block.rows > 1 && block.rows >= source.m ? 0 : block.rows,
                 block.columns >= source.k ? 0 : block.columns};
  };
  std::optional<Block> found;
  std::string obstacle = "it stores no weight in such tensors";
  for (const Scheme& scheme : quantisation_.schemes) {
    if (scheme.encoding != source.encoding) continue;
    const bool inBytes = source.encoding == Encoding::dense;
    const Block block =
        reduced(scheme.block ? *scheme.block : Block{1, onlySizeOf(source.k, columns)});
    if (inBytes ? scheme.bits > 8 : scheme.bits != 4) {
      obstacle = text("it gives ", scheme.bits, " bits, which weftLt cannot read in such tensors");
    } else if (inBytes && scheme.isFloat == (weight_.dtype == "I8")) {
      obstacle = text("its type is not ", weight_.dtype);
    } else if (countOf(source.m, block.rows) != rows ||
               countOf(source.k, block.columns) != columns) {
      obstacle =
          text("its group_size or blocks need ", countOf(source.m, block.rows), " x ",
               countOf(source.k, block.columns), " scales, and there are ", rows, " x ", columns);
    } else if (scheme.hasZeros == !source.zeros) {
      obstacle = source.zeros
                     ? "it is symmetric, and there are zero points"
                     : "it is not symmetric, and there are no zero points that weftLt can read";
    } else if (scheme.mayBeReordered && !hasIndices) {
      obstacle = "it has act-order (desc_act), and there is no g_idx";
    } else {
      require(!found || found == block || (rows == 1 && found->columns == block.columns),
              "the quantization_config has two sizes of group that both fit its scales");
      found = block;
    }
  }
  if (!found)
    refuse("it does not fit the quantization_config (", quantisation_.method, "): ", obstacle);
  return *found;
}

void ModuleReader::findBlock(Source& source, Index rows, Index columns,
                             const StoredTensor* groupIndices) const {
  const bool hasIndices = groupIndices != nullptr && !groupIndices->bytes.empty();
  if (hasIndices) requireShape(*groupIndices, {source.k}, "I32 I64");
  const Block block = !quantisation_.method.empty()
                          ? statedBlock(source, rows, columns, hasIndices)
                          : Block{rows == source.m ? 1 : onlySizeOf(source.m, rows),
                                  hasIndices ? firstGroupOf(*groupIndices, source.k)
                                             : onlySizeOf(source.k, columns)};
  source.groupRows = block.rows;
  source.groupSize = block.columns;
  for (Index k = 0; hasIndices && k < source.k; ++k) {
    require(wordAt(*groupIndices, k) == countOf(k + 1, block.columns) - 1,
            Quoted{groupIndices->name},
            " has its groups out of order (act-order, desc_act), which weftLt cannot represent");
  }
}

/// GPTQ's two versions have the same tensors, and differ by one in each zero point.
Encoding ModuleReader::versionOf(const StoredTensor& zeros, std::optional<Encoding> given) const {
  // Symmetric weights have the zero point 8, which the first version stores as 7.
  if (!quantisation_.schemes.empty()) {
    if (quantisation_.schemes.front().encoding == Encoding::gptqV2) return Encoding::gptqV2;
    require(given || !quantisation_.schemes.front().centred || !isAll(zeros, 0x88),
            "the config has sym and GPTQ's first format, but its zero points are those of gptq_v2");
    return Encoding::gptq;
  }

  require(
      given || isAll(zeros, 0x77),
      "no config says which version of GPTQ's zero points it has; put its config.json beside it, "
      "or pass --gptq-v1 or --gptq-v2");
  return given.value_or(Encoding::gptq);
}

Source ModuleReader::gptqOrAwq(std::optional<Encoding> gptqVersion) {
  const StoredTensor& scales = need(".scales");
  const StoredTensor& zeros = need(".qzeros");
  const Index m = extent(scales, 0);
  const Index groups = extent(scales, 1);
  const Index bits = extent(zeros, 0) * static_cast<Index>(zeros.bits()) / m;
  require(bits == 4, "it has ", bits,
          "-bit codes, and weftLt takes GPTQ and AWQ (GEMM) in 4 bits only");
  requireShape(scales, {groups, m}, "F16 BF16 F32");
  requireShape(zeros, {groups, m / 8}, "I32");

  // GPTQ packs its words along K, and AWQ along M.
  const bool awq = extent(weight_, 0) != m;
  requireShape(weight_, {extent(weight_, 1), awq ? m / 8 : m}, "I32");
  Source source{.encoding = awq ? Encoding::awq : versionOf(zeros, gptqVersion),
                .m = m,
                .k = extent(weight_, 1) * (awq ? 1 : 8),
                .weight = weight_,
                .scales = scales,
                .zeros = zeros};
  findBlock(source, m, groups, take(".g_idx"));
  return finish(source);
}

Source ModuleReader::packQuantized() {
  const StoredTensor& scales = need(".weight_scale");
  const StoredTensor& shape = need(".weight_shape");
  requireShape(shape, {2}, "I32 I64");
  const Index m = wordAt(shape, 0);
  const Index k = wordAt(shape, 1);
  require(k > 0 && k <= INT32_MAX && ceilDiv(k, 8) == extent(weight_, 0),
          "its codes are not of 4 bits, and weftLt takes pack-quantized in no other width");
  requireShape(weight_, {m, ceilDiv(k, 8)}, "I32");
  const Index groups = extent(scales, 0);
  requireShape(scales, {m, groups}, "F16 BF16 F32");

  Source source{
      .encoding = Encoding::compressedTensors, .m = m, .k = k, .weight = weight_, .scales = scales};
  if (const StoredTensor* zeros = take(".weight_zero_point")) {
    requireShape(*zeros, {ceilDiv(m, 8), groups}, "I32");
    source.zeros = *zeros;
  }
  findBlock(source, m, groups, take(".weight_g_idx"));
  return finish(source);
}

Source ModuleReader::mxfp4(const std::string& scaleSuffix) {
  const StoredTensor& scales = need(scaleSuffix);
  require(scales.dtype == "U8" || scales.dtype == "F8_E8M0", "its 4-bit scales are ", scales.dtype,
          ", where MXFP4's are U8, and NVFP4's are F8_E4M3 beside one for the whole weight");
  std::vector<std::uint64_t> blocks = scales.shape;
  const Index groups = extent(scales, 0);
  if (weight_.shape.size() > blocks.size()) blocks.push_back(1);
  blocks.back() *= 16;
  require(weight_.shape == blocks && scales.shape.size() <= 3, "its shape, ", weight_.shape,
          ", is not 16 bytes for each of its scales, ", scales.shape);
  Source source{.encoding = Encoding::mxfp4,
                .experts = scales.shape.size() > 2 ? extent(scales, 2) : 1,
                .m = extent(scales, 1),
                .k = 32 * groups,
                .weight = weight_,
                .scales = scales};
  take(".weight_shape");
  findBlock(source, source.m, groups);
  source.groupSize = 32;
  return finish(source);
}

bool ModuleReader::states(Encoding encoding) const {
  return std::ranges::count(quantisation_.schemes, encoding, &Scheme::encoding) > 0;
}

/// The name of the whole weight's scale says whose it is, and so whether it divides.
Source ModuleReader::nvfp4() {
  require(quantisation_.method.empty() || states(Encoding::nvfp4),
          "it does not fit the quantization_config (", quantisation_.method,
          "): it stores no weight as NVFP4");
  const bool divides = weight_.name.ends_with("weight_packed");
  const StoredTensor& scales = need(".weight_scale");
  const Index m = extent(weight_, 1);
  const Index k = 2 * extent(weight_, 0);
  requireShape(weight_, {m, k / 2}, "U8");
  requireShape(scales, {m, k / kNvfp4Group}, "F8_E4M3");
  take(".weight_shape");
  return finish({.encoding = Encoding::nvfp4,
                 .m = m,
                 .k = k,
                 .weight = weight_,
                 .scales = scales,
                 .factor = need(divides ? ".weight_global_scale" : ".weight_scale_2"),
                 .dividesByFactor = divides});
}

Source ModuleReader::gguf(weftLtDataType_t type) {
  const weftLtFormat_t& format = Format{type}.row();
  require(weight_.shape.size() <= 3, "it has four dimensions, where a weight has two or three");
  Source source{.encoding = Encoding::gguf,
                .experts = weight_.shape.size() == 3 ? extent(weight_, 2) : 1,
                .m = extent(weight_, 1),
                .k = extent(weight_, 0) / format.blockBytes * format.blockLength,
                .weight = weight_,
                .blockType = type};
  if (const StoredTensor* factor = take(".scale")) source.factor = *factor;
  return finish(source);
}

std::optional<Source> ModuleReader::dense(bool transposed) {
  require(!weight_.dtype.ends_with("FNUZ"), "it is ", weight_.dtype,
          ", which weftLt cannot represent");
  Source source{.transposed = transposed,
                .experts = weight_.shape.size() == 3 ? extent(weight_, 2) : 1,
                .m = extent(weight_, transposed ? 0 : 1),
                .k = extent(weight_, transposed ? 1 : 0),
                .weight = weight_};
  const bool isFp8 = weight_.dtype == "F8_E4M3" || weight_.dtype == "F8_E5M2";
  if (isFp8 || weight_.dtype == "I8") readScales(source);
  if (weight_.isFloat() || isFp8 || source.scales) return finish(source);
  requireAllKnown(source);
  return std::nullopt;
}

void ModuleReader::readScales(Source& source) {
  const std::string stem = weight_.name == module_ ? "" : ".weight";
  const StoredTensor* scales = take(stem + "_scale_inv");
  const bool namedInverse = scales != nullptr;
  if (scales == nullptr) scales = take(stem + "_scale");
  if (scales == nullptr) scales = take(".scale");
  if (scales == nullptr) {
    requireAllKnown(source);
    require(quantisation_.method.empty(),
            "the config says that it is quantised, but it has no weight_scale");
    return;
  }
  const StoredTensor* zeros = take(stem + "_zero_point");
  require(zeros == nullptr || isAll(*zeros, 0),
          "it has 8-bit codes with zero points, which weftLt cannot represent");
  const bool areExponents = scales->dtype == "U8" && weight_.dtype != "I8" &&
                            std::ranges::any_of(quantisation_.schemes, &Scheme::hasExponents);
  require(areExponents ||
              model::matches(weight_.dtype == "I8" ? "F32 F16 BF16" : "F32 F16 BF16 F8_E8M0",
                             scales->dtype),
          Quoted{scales->name}, " is ", scales->dtype, ", which weftLt does not take as scales of ",
          weight_.dtype, scales->dtype == "U8" ? " unless the config says MXFP8" : "");
  source.scales = *scales;

  // The scales of one expert, as [rows, columns].
  std::vector<std::uint64_t> shape = scales->shape;
  const auto experts = static_cast<std::uint64_t>(source.experts);
  if (source.isStack() && !shape.empty() && shape.front() == experts) shape.erase(shape.begin());
  require(scales->size() > 0 &&
              (shape.size() == 2 || shape.empty() ||
               (shape.size() == 1 && (shape[0] == 1 || std::cmp_equal(shape[0], source.m)))),
          Quoted{scales->name}, " has the shape ", scales->shape, ", which weftLt cannot place");
  const bool isRow = shape.size() == 2 && shape[0] == 1 && std::cmp_equal(shape[1], source.m) &&
                     source.m != source.k;
  if (isRow || (source.transposed && shape.size() == 2)) std::swap(shape[0], shape[1]);
  shape.resize(2, 1);
  const auto [rows, columns] = std::pair<Index, Index>(shape[0], shape[1]);
  if (!namedInverse || !quantisation_.method.empty())
    return findBlock(source, rows, columns, take(stem + "_g_idx"));

  // DeepSeek's blocks are multiplied by it, but GPTQModel's rows are divided.
  constexpr Index kBlock = 128;
  require(scales->shape.size() >= 2 && rows == ceilDiv(source.m, kBlock) &&
              columns == ceilDiv(source.k, kBlock),
          "no config says whether ", Quoted{scales->name},
          " multiplies or divides; put its config.json beside it");
  source.groupRows = kBlock;
  source.groupSize = columns > 1 ? kBlock : 0;
}

}  // namespace weftlt::pack
