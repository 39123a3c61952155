// A handle, with the memory and the waiting that go with its device.
#pragma once

#include <weftlt/weftlt.h>

#include <cstdint>
#include <memory>
#include <string>

#include "common/buffer.h"

namespace weftlt::client {

enum class Backend : std::uint8_t { automatic, cpu, cuda };

/// From "auto", "cpu" or "cuda".
Backend parseBackend(const std::string& name);

class Device {
 public:
  explicit Device(Backend backend, int index = 0);

  operator weftLtHandle_t() const { return handle_.get(); }

  bool isCpu() const { return stream_ == nullptr; }
  int index() const { return index_; }
  int threads() const;
  /// A stream of this object's own. Null on the CPU.
  weftLtStream_t stream() const { return stream_.get(); }

  /// Memory that both the host and the device can use.
  Buffer allocate(std::size_t size, Placement placement = Placement::aligned) const;

  /// The device's own memory, which the host must not touch.
  Buffer allocateResident(std::size_t size) const;

  /// Resident copies of a buffer, `stride` bytes apart, or adjacent if that is 0.
  Buffer replicate(const Buffer& original, std::size_t copies = 1, std::size_t stride = 0) const;

  /// Between any two kinds of memory. It waits for the device first.
  void copy(std::byte* target, const std::byte* source, std::size_t size) const;

  /// Waits until the host may look at what the device wrote.
  void synchronize() const;

 private:
  std::shared_ptr<weftLtContext> handle_;
  std::shared_ptr<CUstream_st> stream_;
  int index_ = 0;
};

}  // namespace weftlt::client
