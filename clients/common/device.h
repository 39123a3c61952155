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

  bool isCpu() const;
  int threads() const;

  /// Memory that both the host and the device can use.
  Buffer allocate(std::size_t size, Placement placement = Placement::aligned) const;

  /// Waits until the host may look at what the device wrote.
  void synchronize() const;

 private:
  std::shared_ptr<weftLtContext> handle_;
};

}  // namespace weftlt::client
