// SetAttribute and GetAttribute for any descriptor, from a table of its fields.
#pragma once

#include <cstddef>
#include <span>

#include "api/names.h"

namespace weftlt::api {

struct Attribute {
  int id;
  const char* name;
  std::size_t offset;
  std::size_t size;
  /// The values that a 32-bit attribute may take. Empty if it may take any.
  Names values = {};
};

#define WEFTLT_ATTRIBUTE(id, Object, field, ...) \
  Attribute { id, #id, offsetof(Object, field), sizeof(Object::field), __VA_ARGS__ }

using Attributes = std::span<const Attribute>;

void setAttribute(Attributes attributes, void* object, int id, const void* buffer,
                  std::size_t size);

void getAttribute(Attributes attributes, const void* object, int id, void* buffer, std::size_t size,
                  std::size_t* sizeWritten);

}  // namespace weftlt::api
