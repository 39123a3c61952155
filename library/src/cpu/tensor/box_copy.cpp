#include "cpu/tensor/box_copy.h"

#include <cstdint>
#include <cstring>
#include <utility>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

#include "core/machine.h"
#include "cpu/tensor/transpose.h"

namespace weftlt::cpu {
namespace {

template <class Word>
void copyStrided(const Word* from, Index fromStride, Word* to, Index toStride, Index count) {
  if (fromStride == 0 && toStride == 1) {
    const auto value = load<Word>(from);
    for (Index i = 0; i < count; ++i) store(to + i, value);
  } else {
    for (Index i = 0; i < count; ++i) store(to + i * toStride, load<Word>(from + i * fromStride));
  }
}

/// to[j * toStride + i] = from[i * fromStride + j].
template <class Word>
void transposePlane(const Word* from, Index fromStride, Word* to, Index toStride, Index lines,
                    Index length) {
  constexpr Index kSide = kPieceBytes / sizeof(Word);
  constexpr Index kBytes = sizeof(Word);
  Index i = 0;
  for (; i + kSide <= lines; i += kSide) {
    Index j = 0;
    for (; j + kSide <= length; j += kSide) {
      transposeSquare<Word>(reinterpret_cast<const std::byte*>(from + i * fromStride + j),
                            fromStride * kBytes,
                            reinterpret_cast<std::byte*>(to + j * toStride + i), toStride * kBytes);
    }
    for (; j < length; ++j)
      copyStrided(from + i * fromStride + j, fromStride, to + j * toStride + i, 1, kSide);
  }
  for (; i < lines; ++i) copyStrided(from + i * fromStride, 1, to + i, toStride, length);
}

template <class Word>
void copyWords(Box box, const Strided& source, const Strided& target) {
  const auto* from = reinterpret_cast<const Word*>(source.data);
  auto* to = reinterpret_cast<Word*>(target.data);
  const Dims& in = source.strides;
  const Dims& out = target.strides;
  const Index length = std::exchange(box.extents[0], 1);
  int across = 1;
  while (across < box.rank && (in[across] != 1 || box.extents[across] == 1)) ++across;

  if (in[0] == 1 && out[0] == 1) {
    forEachPosition(box, in, out, [&](Index a, Index b) {
      std::memcpy(to + b, from + a, length * sizeof(Word));
    });
  } else if (out[0] == 1 && in[0] != 0 && across < box.rank) {
    const Index width = std::exchange(box.extents[across], 1);
    forEachPosition(box, in, out, [&](Index a, Index b) {
      transposePlane(from + a, in[0], to + b, out[across], length, width);
    });
  } else {
    forEachPosition(box, in, out, [&](Index a, Index b) {
      copyStrided(from + a, in[0], to + b, out[0], length);
    });
  }
}

}  // namespace

Dims denseStrides(const Box& box) {
  Dims strides{{1}};
  for (int dim = 1; dim < box.rank; ++dim) strides[dim] = strides[dim - 1] * box.extents[dim - 1];
  return strides;
}

Index takeRun(Box& box, const Dims& strides, bool inOrder) {
  Index run = 1;
  for (int dim = 0; dim < box.rank; ++dim) {
    if (box.extents[dim] == 1) continue;
    if (strides[dim] == run) {
      run *= std::exchange(box.extents[dim], 1);
      dim = -1;
    } else if (inOrder) {
      break;
    }
  }
  return run;
}

void copyBox(Box box, const Strided& source, const Strided& target) {
  switch (elementBytes(source.type)) {
    case 1: return copyWords<std::uint8_t>(box, source, target);
    case 2: return copyWords<std::uint16_t>(box, source, target);
    case 4: return copyWords<std::uint32_t>(box, source, target);
    default: return copyWords<std::uint64_t>(box, source, target);
  }
}

void streamBytes(std::byte* target, const std::byte* source, Index bytes) {
  Index done = 0;
#ifdef __x86_64__
  done = lesser(
      static_cast<Index>((0 - reinterpret_cast<std::uintptr_t>(target)) % kCacheLineBytes), bytes);
  if (done > 0) std::memcpy(target, source, done);
  for (; done + kCacheLineBytes <= bytes; done += kCacheLineBytes) {
    WEFTLT_UNROLL
    for (Index i = 0; i < kCacheLineBytes; i += kPieceBytes) {
      _mm_stream_si128(reinterpret_cast<__m128i*>(target + done + i),
                       load<__m128i>(source + done + i));
    }
  }
#endif
  if (done < bytes) std::memcpy(target + done, source + done, bytes - done);
}

void finishStreaming() {
#ifdef __x86_64__
  _mm_sfence();
#endif
}

}  // namespace weftlt::cpu
