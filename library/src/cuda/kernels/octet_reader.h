#pragma once

#include <cstdint>

#include "cuda/kernels/piece_reader.h"
#include "cuda/kernels/widening.h"

namespace weftlt::cuda {

/// As PieceReader, for a quantised matrix. Eight 4-bit codes fill only the first word.
class OctetReader {
 public:
  explicit OctetReader(const Matrix& matrix)
      : strides_{byteCount(matrix.type, matrix.offset(0, kOctet)),
                 byteCount(matrix.type, matrix.offset(0, 2 * kOctet))},
        elementStride_(matrix.innerStride),
        length_(static_cast<int>(matrix.withPadding().inner)),
        nibbles_(isNibble(matrix.type)) {}

  WEFTLT_DEVICE static const std::uint8_t* line(const Matrix& matrix, Index index, Index batch) {
    return reinterpret_cast<const std::uint8_t*>(matrix.batch(batch).at(index, 0));
  }

  WEFTLT_DEVICE Octet read(const std::uint8_t* line, int octet) const {
    const std::uint8_t* bytes = line + octet / 2 * strides_[1] + octet % 2 * strides_[0];
    const int count = nibbles_ ? kOctet / 2 : length_ - octet * kOctet;
    if (nibbles_ && isAligned(bytes, 4))
      return {{*reinterpret_cast<const std::uint32_t*>(bytes), 0}};
    if (count >= kOctet && elementStride_ == 1 && isAligned(bytes, kOctet))
      return *reinterpret_cast<const Octet*>(bytes);
    std::uint64_t gathered = 0;
    WEFTLT_ROLLED
    for (int i = 0; i < kOctet && i < count; ++i)
      gathered |= std::uint64_t{bytes[i * elementStride_]} << 8 * i;
    return bitCast<Octet>(gathered);
  }

 private:
  Index strides_[2];  // in bytes, to the next octet and to the one after
  Index elementStride_;
  int length_;
  bool nibbles_;
};

}  // namespace weftlt::cuda
