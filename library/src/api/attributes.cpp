#include "api/attributes.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "core/error.h"

namespace weftlt::api {
namespace {

const Attribute& find(Attributes attributes, int id) {
  const auto found = std::ranges::find(attributes, id, &Attribute::id);
  require(found != attributes.end(), "attr is ", id,
          ", which is not one of this descriptor's attributes in weftlt_types.h");
  return *found;
}

void checkBuffer(const Attribute& attribute, const void* buffer, std::size_t size) {
  require(size == attribute.size, "sizeInBytes is ", size, ", but ", attribute.name, " takes ",
          attribute.size, " bytes");
  require(buffer != nullptr, "buf is NULL");
}

}  // namespace

void setAttribute(Attributes attributes, void* object, int id, const void* buffer,
                  std::size_t size) {
  const Attribute& attribute = find(attributes, id);
  checkBuffer(attribute, buffer, size);
  if (!attribute.values.empty()) {
    std::int32_t value = 0;
    std::memcpy(&value, buffer, sizeof value);
    requireOneOf(attribute.values, value, attribute.name);
  }
  std::memcpy(static_cast<std::byte*>(object) + attribute.offset, buffer, size);
}

void getAttribute(Attributes attributes, const void* object, int id, void* buffer, std::size_t size,
                  std::size_t* sizeWritten) {
  const Attribute& attribute = find(attributes, id);
  if (size == 0) {
    require(sizeWritten != nullptr, "sizeInBytes is 0 and sizeWritten is NULL; ", attribute.name,
            " takes ", attribute.size, " bytes");
  } else {
    checkBuffer(attribute, buffer, size);
    std::memcpy(buffer, static_cast<const std::byte*>(object) + attribute.offset, size);
  }
  if (sizeWritten != nullptr) *sizeWritten = attribute.size;
}

}  // namespace weftlt::api
