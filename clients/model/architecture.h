// Says what each module of a model is, from its name and the rows of model/table.h.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/table.h"

namespace weftlt::model {

class Architecture {
 public:
  /// The config's model_type, which may be empty, and those of the configs inside it.
  Architecture(std::string type, std::vector<std::string> innerTypes);

  const std::string& type() const { return type_; }

  /// A module has its name in the checkpoint or in PyTorch, without ".weight".
  Kind kindOf(std::string_view module) const;
  const Head& head() const { return *head_; }

  /// Whether tensor parallelism is proved for it, and how it treats a module.
  bool canBeCut() const;
  Cut cutOf(std::string_view module) const;

 private:
  std::string type_;
  std::vector<const Module*> modules_;
  const Head* head_;
};

/// The words of a cell of the table.
std::vector<std::string> wordsOf(std::string_view cell);

/// Whether a cell has a pattern for the last parts of `name`. A * stays within one part.
bool matches(std::string_view cell, std::string_view name);

}  // namespace weftlt::model
