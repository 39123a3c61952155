// Pads, swizzles and converts. Each thread writes one piece of the target, and a warp takes four
// pieces of eight lines, which is whole sectors in a plain order and in a swizzled one.
#include "cuda/copy.h"

#include <type_traits>

#include "cuda/kernels/launch.h"
#include "cuda/kernels/piece_reader.h"
#include "numeric/convert.h"

namespace weftlt::cuda {
namespace {

constexpr int kBlockLines = 8;
constexpr int kBlockPieces = 32;
constexpr int kThreads = kBlockLines * kBlockPieces;
constexpr Index kMostBlocks = 1 << 20;

struct Parameters {
  Copy copy;
  Index blocksAcross;
  Index blocksDown;
  bool sourceAligned;
  bool targetAligned;
};

template <class From, class To>
WEFTLT_DEVICE void copyPiece(const Parameters& parameters, Index batch, Index line, Index first) {
  constexpr int kLength = kPieceBytes / sizeof(To);
  constexpr bool kSameType = std::is_same_v<From, To>;
  using Elements = Pack<To, kLength>;
  const Matrix& source = parameters.copy.source;
  const Matrix& target = parameters.copy.target;

  Elements piece{};
  const Index available = line < source.outer ? source.inner - first : 0;
  if (kSameType && parameters.sourceAligned && available >= kLength) {
    piece = *reinterpret_cast<const Elements*>(source.element<From>(line, first, batch));
  } else {
    WEFTLT_UNROLLED
    for (int i = 0; i < kLength; ++i) {
      if (i >= available) continue;
      const From element = *source.element<From>(line, first + i, batch);
      if constexpr (kSameType) {
        piece.at[i] = element;
      } else {
        piece.at[i] = convertElement<To>(element);
      }
    }
  }

  To* elements = target.element<To>(line, first, batch);
  if (parameters.targetAligned && first + kLength <= target.inner) {
    *reinterpret_cast<Elements*>(elements) = piece;
    return;
  }
  WEFTLT_UNROLLED
  for (int i = 0; i < kLength; ++i) {
    if (first + i < target.inner) elements[i * target.innerStride] = piece.at[i];
  }
}

template <class From, class To>
WEFTLT_KERNEL(kThreads, 1)
void copyKernel(WEFTLT_PARAMETER Parameters parameters) {
  const Matrix& target = parameters.copy.target;
  const Index blocks = parameters.blocksAcross * parameters.blocksDown * parameters.copy.batches;
  for (Index block = blockIndex(); block < blocks; block += blockCount()) {
    const Index down = block / parameters.blocksAcross;
    const Index piece =
        block % parameters.blocksAcross * kBlockPieces + threadIndex() / kBlockLines;
    const Index line = down % parameters.blocksDown * kBlockLines + threadIndex() % kBlockLines;
    const Index first = piece * Index{kPieceBytes / sizeof(To)};
    if (line < target.outer && first < target.inner)
      copyPiece<From, To>(parameters, down / parameters.blocksDown, line, first);
  }
}

using CopyKernel = void (*)(Parameters);

CopyKernel rawKernel(Index bytes) {
  switch (bytes) {
    case 1: return copyKernel<std::uint8_t, std::uint8_t>;
    case 2: return copyKernel<std::uint16_t, std::uint16_t>;
    case 4: return copyKernel<std::uint32_t, std::uint32_t>;
    default: return copyKernel<std::uint64_t, std::uint64_t>;
  }
}

template <class From>
CopyKernel convertingKernel(DataType to) {
  switch (to) {
    case WEFTLT_R_16F: return copyKernel<From, Half>;
    case WEFTLT_R_16BF: return copyKernel<From, BFloat16>;
    case WEFTLT_R_32F: return copyKernel<From, float>;
    default: return copyKernel<From, double>;
  }
}

CopyKernel kernelFor(DataType from, DataType to) {
  if (from == to) return rawKernel(elementBytes(from));
  switch (from) {
    case WEFTLT_R_16F: return convertingKernel<Half>(to);
    case WEFTLT_R_16BF: return convertingKernel<BFloat16>(to);
    case WEFTLT_R_32F: return convertingKernel<float>(to);
    default: return convertingKernel<double>(to);
  }
}

}  // namespace

void launchCopy(const Copy& given, weftLtStream_t stream) {
  const Copy copy = given.alongTargetLines();
  const Parameters parameters{copy,
                              ceilDiv(copy.target.inner, kBlockPieces * copy.target.pieceLength()),
                              ceilDiv(copy.target.outer, kBlockLines),
                              hasAlignedPieces(copy.source), hasAlignedPieces(copy.target)};
  const Index blocks = parameters.blocksAcross * parameters.blocksDown * copy.batches;
  launchKernel(kernelFor(copy.source.type, copy.target.type),
               {lesser(blocks, kMostBlocks), kThreads}, stream, parameters);
}

void copy(const Context& context, const Copy& copy, weftLtStream_t stream) {
  const DeviceScope scope(context, stream);
  scope.requireReachable(copy.source.data, "src");
  scope.requireReachable(copy.target.data, "dst");
  launchCopy(copy, stream);
}

}  // namespace weftlt::cuda
