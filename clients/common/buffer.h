#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace weftlt::client {

/// Where in its pages a host buffer lies. The pages on either side fault when touched.
enum class Placement : std::uint8_t {
  aligned,  // at the start, on huge pages if it is large
  atEnd,    // so that one byte too far faults
};

/// Memory that frees itself. An empty buffer's address is null.
class Buffer {
 public:
  Buffer() = default;
  Buffer(std::shared_ptr<std::byte> data, std::size_t size) : data_(std::move(data)), size_(size) {}

  /// Zeroed host memory between guard pages.
  static Buffer onHost(std::size_t size, Placement placement = Placement::aligned);

  std::byte* data() const { return data_.get(); }
  std::size_t size() const { return size_; }
  std::byte* begin() const { return data(); }
  std::byte* end() const { return data() + size_; }

 private:
  std::shared_ptr<std::byte> data_;
  std::size_t size_ = 0;
};

}  // namespace weftlt::client
