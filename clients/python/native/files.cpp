#include "files.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <weftlt/packed_file.hpp>

#include "model/architecture.h"

namespace weftlt::python {

namespace nb = nanobind;

namespace {

using file::PackedEntry;
using file::PackedFile;
using file::TensorInfo;

void defineReader(nb::module_& module) {
  nb::class_<TensorInfo>(module, "TensorInfo")
      .def_ro("name", &TensorInfo::name)
      .def_ro("dtype", &TensorInfo::dtype)
      .def_ro("shape", &TensorInfo::shape);
  nb::class_<PackedEntry>(module, "PackedEntry")
      .def_ro("gate", &PackedEntry::gate)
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
      .def("is_head", has(model::Role::head))
      .def("is_router", has(model::Role::router));
  nb::list pairs;
  for (const auto& [gate, up, joined] : model::kPairs)
    pairs.append(nb::make_tuple(gate, up, joined));
  module.attr("GATED_PAIRS") = pairs;
  module.attr("TYPES_THAT_ARE_CUT") = model::wordsOf(model::kTypesThatAreCut);
}

}  // namespace

void defineFiles(nb::module_& module) {
  defineReader(module);
  defineTable(module);
}

}  // namespace weftlt::python
