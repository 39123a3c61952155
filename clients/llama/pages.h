// Memory by the page, which costs nothing until it is written.
#pragma once

#include <cstddef>
#include <span>

namespace weftlt::llama {

/// Zeros at first.
class Pages {
 public:
  enum class Use { maybeNever, streamed };

  /// Throws std::bad_alloc.
  Pages(std::size_t bytes, Use use);
  ~Pages();
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;

  std::byte* data() const { return data_; }

 private:
  std::byte* data_;
  std::size_t bytes_;
};

/// Whether the bytes lie in a shared, read-only mapping of a file, which can give them again.
bool isMappedFile(std::span<const std::byte> bytes);

/// Takes the whole pages among such bytes out of the process's memory.
void release(std::span<const std::byte> bytes);

}  // namespace weftlt::llama
