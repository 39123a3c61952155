#include "files.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <weftlt/packed_file.hpp>

#include "file/description.h"
#include "model/architecture.h"

namespace weftlt::python {

namespace nb = nanobind;

namespace {

using file::PackedEntry;
using file::PackedFile;
using file::TensorInfo;

/// Where a packed tensor has the weight of one of the checkpoint's modules.
struct Piece {
  std::string entry;
  file::Source source;
  file::Index expert;
  file::Range rows;  // of the packed tensor
  bool isCopy;
};

std::vector<Piece> piecesOf(const PackedFile& packed) {
  std::vector<Piece> pieces;
  for (const file::Recipe& recipe : file::Description::of(packed.file()).recipes) {
    for (const file::Part& part : recipe.parts) {
      if (part.row == 0 || pieces.back().source.weight.name != part.source.weight.name)
        pieces.push_back(
            {recipe.name, part.source, part.expert, {part.row, part.row}, recipe.isCopy});
      pieces.back().rows.end += part.rows.size();
    }
  }
  return pieces;
}

void definePieces(nb::module_& module) {
  nb::class_<Piece>(module, "Piece")
      .def_ro("entry", &Piece::entry)
      .def_ro("expert", &Piece::expert)
      .def_ro("is_copy", &Piece::isCopy)
      .def_prop_ro("name", [](const Piece& self) { return self.source.weight.name; })
      .def_prop_ro("bias",
                   [](const Piece& self) { return self.source.bias ? self.source.bias->name : ""; })
      .def_prop_ro("first", [](const Piece& self) { return self.rows.begin; })
      .def_prop_ro("count", [](const Piece& self) { return self.rows.size(); })
      .def_prop_ro("transposed", [](const Piece& self) { return self.source.transposed; })
      .def_prop_ro("is_stack", [](const Piece& self) { return self.source.isStack(); });
}

void defineReader(nb::module_& module) {
  nb::class_<TensorInfo>(module, "TensorInfo")
      .def(nb::init<std::string, std::string, std::vector<std::uint64_t>>())
      .def_ro("name", &TensorInfo::name)
      .def_ro("dtype", &TensorInfo::dtype)
      .def_ro("shape", &TensorInfo::shape);
  nb::class_<PackedEntry>(module, "PackedEntry")
      .def_ro("gate", &PackedEntry::gate)
      .def_ro("bias", &PackedEntry::bias)
      .def_ro("source_dtype", &PackedEntry::sourceDtype)
      .def_prop_ro("tensors", &PackedEntry::tensors)
      .def_prop_ro("dtype",
                   [](const PackedEntry& entry) { return Format::nameOf(entry.shape.format.type); })
      .def_prop_ro("group_size",
                   [](const PackedEntry& entry) { return entry.shape.format.groupSize; })
      .def_prop_ro("shape", [](const PackedEntry& entry) {
        const auto& [format, m, k, experts] = entry.shape;
        return entry.stacked ? nb::make_tuple(experts, m, k) : nb::make_tuple(m, k);
      });
  nb::class_<PackedFile>(module, "PackedFile")
      .def("__init__",
           [](PackedFile* self, const std::filesystem::path& path, bool copy) {
             const nb::gil_scoped_release released;
             new (self)
                 PackedFile(path, copy ? file::Storage::copied : file::Storage::mappedWritable);
           })
      .def("entries", &PackedFile::entries)
      .def("pieces", &piecesOf)
      .def_prop_ro("rank", &PackedFile::rank)
      .def_prop_ro("ranks", &PackedFile::ranks)
      .def("metadata", [](const PackedFile& self) { return self.file().metadata(); })
      .def("tensors",
           [](const PackedFile& self) {
             std::vector<TensorInfo> all;
             for (const auto& [name, tensor] : self.file().tensors()) all.push_back(tensor);
             return all;
           })
      .def(
          "bytes",
          [](const PackedFile& self, const std::string& name) {
            const auto bytes = self.file().at(name).bytes;
            return nb::ndarray<nb::numpy, std::uint8_t>(const_cast<std::byte*>(bytes.data()),
                                                        {bytes.size()});
          },
          nb::rv_policy::reference_internal);
}

void defineTable(nb::module_& module) {
  using model::Architecture;
  const auto has = [](model::Role role) {
    return [role](const Architecture& self, std::string_view name) {
      return self.kindOf(name).role == role;
    };
  };
  nb::class_<Architecture>(module, "Architecture")
      .def(nb::init<std::string, std::vector<std::string>>())
      .def("is_adapter", has(model::Role::adapter))
      .def("is_head", has(model::Role::head))
      .def("is_router", has(model::Role::router));
  nb::list pairs;
  for (const auto& [gate, up, joined] : model::kPairs) pairs.append(nb::make_tuple(gate, up));
  module.attr("GATED_PAIRS") = pairs;
  nb::list triples;
  for (const auto& [query, key, value, joined] : model::kTriples)
    triples.append(nb::make_tuple(query, key, value));
  module.attr("ATTENTION_TRIPLES") = triples;
  module.attr("TYPES_THAT_ARE_CUT") = model::wordsOf(model::kTypesThatAreCut);
}

}  // namespace

void defineFiles(nb::module_& module) {
  definePieces(module);
  defineReader(module);
  defineTable(module);
}

}  // namespace weftlt::python
