#include "packer.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "pack/destination.h"
#include "pack/program.h"
#include "pack/save.h"

namespace weftlt::python {
namespace {

using file::TensorInfo;
using Bytes = nb::ndarray<const std::uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

/// A weight as it is to be unpacked, and whether that is as [K, M].
using Parameter = std::tuple<TensorInfo, bool>;
/// A name, a shape, the bytes of its parts, and the parameters whose rows it has in turn.
using Entry = std::tuple<std::string, WeightShape, std::vector<Bytes>, std::vector<Parameter>>;

file::StoredTensor storedOf(const TensorInfo& info, const Bytes& bytes) {
  return {info, std::as_bytes(std::span(bytes.data(), bytes.size()))};
}

file::Recipe recipeOf(const Entry& entry) {
  const auto& [name, shape, parts, parameters] = entry;
  file::Recipe recipe{{name, shape}, {}, {0, shape.k}};
  file::Index row = 0;
  for (const auto& [tensor, transposed] : parameters) {
    const auto m =
        static_cast<file::Index>(tensor.shape.at(tensor.shape.size() - (transposed ? 1 : 2)));
    const file::Source source{
        .transposed = transposed, .experts = shape.experts, .m = m, .k = shape.k, .weight = tensor};
    source.validate();
    recipe.parts.push_back({source, {0, m}, row});
    row += m;
  }
  file::require(row == shape.m, file::Quoted{name}, " has rows of no parameter");
  return recipe;
}

void save(const std::filesystem::path& path, const std::vector<Entry>& entries,
          const std::vector<std::tuple<TensorInfo, Bytes>>& others,
          const pack::Metadata& metadata) {
  std::vector<file::Recipe> recipes;
  std::vector<file::StoredTensor> tensors;
  for (const Entry& entry : entries) {
    const std::vector<TensorInfo> infos = recipes.emplace_back(recipeOf(entry)).tensors();
    for (std::size_t i = 0; i < infos.size(); ++i)
      tensors.push_back(storedOf(infos[i], std::get<2>(entry).at(i)));
  }
  for (const auto& [info, bytes] : others) tensors.push_back(storedOf(info, bytes));
  const nb::gil_scoped_release released;
  pack::save(path, std::move(recipes), tensors, metadata);
}

/// Bytes, since an argument need not be UTF-8.
int runPacker(const std::vector<nb::bytes>& given, const pack::Fetcher& fetch) {
  std::vector<std::string> arguments;
  arguments.reserve(given.size());
  for (const nb::bytes& argument : given) arguments.emplace_back(argument.c_str(), argument.size());
  return pack::runProgram(arguments, fetch);
}

}  // namespace

void definePacker(nb::module_& module) {
  module.def("save", &save);
  module.def("run_packer", &runPacker);
  module.attr("SIDE_FILES") =
      model::wordsOf(file::text("config.json ", pack::kSideFiles, " ", pack::kQuantisersFiles));
  module.attr("MODEL_INT8") = WeightShape{pack::kModelInt8, 1, 1};
  module.attr("PANEL_ROWS") = pack::kPanelRows;
}

}  // namespace weftlt::python
