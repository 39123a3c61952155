// The working memory of a call.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>

#include "numeric/integer.h"

namespace weftlt::cpu {

/// A loan of the calling thread's scratch buffer, which grows to the largest request and is freed
/// when the thread ends. The caller takes all that its workers need, so that running out of memory
/// happens before anything is written.
///
/// The buffer is moved out while on loan: a work-stealing parallel-for may start another matmul on
/// this thread in the middle of ours.
class Scratch {
 public:
  explicit Scratch(Index bytes);
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  /// Aligned to a page.
  std::byte* data() const { return buffer_.data.get(); }

 private:
  struct Free {
    void operator()(std::byte* data) const { std::free(data); }
  };
  struct Buffer {
    std::unique_ptr<std::byte, Free> data;
    Index bytes = 0;
  };

  /// Null in a call from an exit handler, when the thread's own objects are gone.
  static Buffer* threadBuffer();

  Buffer buffer_;
};

}  // namespace weftlt::cpu
