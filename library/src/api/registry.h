// Owns the objects behind opaque pointers, and tells any other pointer from those without
// following it.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

namespace weftlt::api {

/// The caller holds the address of a slot. Slots are never freed, so nothing takes a lock.
template <class Object, class Opaque>
class Registry {
 public:
  Opaque* add(std::unique_ptr<Object> object) {
    // Slots are taken in turn, so that a destroyed object's pointer stays invalid for long.
    const std::size_t start = added_++;
    for (Block* block = &first_;; block = block->nextOrNew()) {
      for (std::size_t i = 0; i < kSlots; ++i) {
        Slot& slot = block->slots[(start + i) % kSlots];
        Object* vacant = nullptr;
        if (slot.load() == nullptr && slot.compare_exchange_strong(vacant, object.get())) {
          object.release();  // NOLINT(bugprone-unused-return-value): the slot has it
          return reinterpret_cast<Opaque*>(&slot);
        }
      }
    }
  }

  /// Null unless `opaque` came from add(), and has not been removed.
  Object* find(const Opaque* opaque) {
    const Slot* slot = slotAt(opaque);
    return slot != nullptr ? slot->load(std::memory_order_acquire) : nullptr;
  }

  /// Whether `opaque` came from add(), even if it has been removed since.
  bool issued(const Opaque* opaque) { return slotAt(opaque) != nullptr; }

  /// Null where find() would be.
  std::unique_ptr<Object> remove(const Opaque* opaque) {
    Slot* slot = slotAt(opaque);
    return std::unique_ptr<Object>(slot != nullptr ? slot->exchange(nullptr) : nullptr);
  }

 private:
  using Slot = std::atomic<Object*>;
  static constexpr std::size_t kSlots = 4096;

  struct Block {
    std::array<Slot, kSlots> slots{};
    std::atomic<Block*> next = nullptr;

    Block* nextOrNew() {
      Block* found = next.load();
      if (found != nullptr) return found;
      auto made = std::make_unique<Block>();
      return next.compare_exchange_strong(found, made.get()) ? made.release() : found;
    }
  };

  Slot* slotAt(const Opaque* opaque) {
    for (Block* block = &first_; block != nullptr; block = block->next.load()) {
      const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(opaque) -
                                    reinterpret_cast<std::uintptr_t>(block->slots.data());
      if (offset < sizeof block->slots && offset % sizeof(Slot) == 0)
        return &block->slots[offset / sizeof(Slot)];
    }
    return nullptr;
  }

  Block first_;
  std::atomic<std::size_t> added_ = 0;
};

}  // namespace weftlt::api
