// Elementwise work and permutations. One operation on contiguous lines has a kernel of its own,
// with 16-byte accesses. All else goes in tiles of two dimensions, and an input that lies across
// the output passes through shared memory, so that both its reads and the writes are coalesced.
#include "cuda/elementwise.h"

#include <bit>
#include <limits>

#include "cuda/kernels/launch.h"
#include "cuda/kernels/scalar_math.h"
#include "layout/swizzle.h"

namespace weftlt::cuda {
namespace {

constexpr int kThreads = 256;
constexpr Index kMostBlocks = 1 << 20;

// ---- Tiles ----

constexpr int kTileBits = 12;
constexpr int kTileSize = 1 << kTileBits;
constexpr int kWidth = 4;  // elements that a thread takes through the program together

struct TiledParameters {
  Elementwise work;
  int secondDim;
  int widthBits;  // the tile has 2^widthBits along dimension 0, and the rest along secondDim
  Box tiles;
};

/// One tile, whose elements are numbered along dimension 0 first.
class Window {
 public:
  WEFTLT_DEVICE Window(const TiledParameters& parameters, Index index, Index* origins)
      : work_(parameters.work),
        second_(parameters.secondDim),
        widthBits_(parameters.widthBits),
        origins_(origins) {
    const int slot = threadIndex();
    Index origin = 0;
    for (int dim = 0; dim < work_.box.rank; ++dim) {
      const int bits = dim == 0 ? widthBits_ : dim == second_ ? kTileBits - widthBits_ : 0;
      const Index corner = index % parameters.tiles.extents[dim] << bits;
      index /= parameters.tiles.extents[dim];
      const auto extent = static_cast<int>(lesser(work_.box.extents[dim] - corner, 1 << bits));
      if (dim == 0) width_ = extent;
      if (dim == second_) height_ = extent;
      if (slot < kSlotCount) origin += corner * work_.tensors[slot].strides[dim];
    }
    if (slot < kSlotCount) origins[slot] = origin;
  }

  WEFTLT_DEVICE int x(int element) const { return element & ((1 << widthBits_) - 1); }
  WEFTLT_DEVICE int y(int element) const { return element >> widthBits_; }
  WEFTLT_DEVICE bool has(int element) const { return x(element) < width_ && y(element) < height_; }

  /// The element that is the `count`-th when they are numbered along the second dimension first.
  WEFTLT_DEVICE int across(int count) const {
    const int heightBits = kTileBits - widthBits_;
    return (count & ((1 << heightBits) - 1)) << widthBits_ | count >> heightBits;
  }

  /// An index into shared memory, skewed so that neither order has all its lanes in one bank.
  WEFTLT_DEVICE int staged(int element) const {
    return element + (element >> (widthBits_ > 5 ? widthBits_ : 5));
  }

  template <class T>
  WEFTLT_DEVICE T* at(int slot, int element) const {
    const Strided& tensor = work_.tensors[slot];
    return reinterpret_cast<T*>(tensor.data) + origins_[slot] + x(element) * tensor.strides[0] +
           y(element) * tensor.strides[second_];
  }

 private:
  const Elementwise& work_;
  int second_;
  int widthBits_;
  int width_ = 0;
  int height_ = 0;
  const Index* origins_;
};

template <class Value>
struct Shared {
  Index origins[kSlotCount];
  Value staged[kTileSize + kTileSize / kWarpSize];
};

/// A thread's kWidth elements, from `first` on. `Value` is a Real, or a word that is only copied.
template <class Value>
struct WindowIo {
  static constexpr bool kComputes = std::is_floating_point_v<Value>;

  const Elementwise& work;
  const Window& window;
  const Value* staged;
  int first;

  /// Calls `function(i, address)` for each of the elements that the tile has.
  template <class Function>
  WEFTLT_DEVICE void forEach(int slot, bool across, const Function& function) const {
    const auto visit = [&](auto type) {
      WEFTLT_UNROLLED
      for (int i = 0; i < kWidth; ++i) {
        const int element = across ? window.across(first + i * kThreads) : first + i * kThreads;
        if (window.has(element)) function(i, window.at<decltype(type)>(slot, element));
      }
    };
    if constexpr (!kComputes) {
      visit(Value{});
    } else if constexpr (sizeof(Value) == sizeof(float)) {
      visitElement<float>(work.tensors[slot].type, visit);
    } else {
      visitArithmetic(work.tensors[slot].type, visit);
    }
  }

  WEFTLT_DEVICE void read(int slot, bool across, Value* values) const {
    WEFTLT_UNROLLED
    for (int i = 0; i < kWidth; ++i) values[i] = 0;
    forEach(slot, across, [&](int i, const auto* element) {
      if constexpr (kComputes) {
        values[i] = widen(*element);
      } else {
        values[i] = *element;
      }
    });
  }

  WEFTLT_DEVICE void load(int slot, Value* values) const {
    if (slot != work.crossingSlot) return read(slot, false, values);
    WEFTLT_UNROLLED
    for (int i = 0; i < kWidth; ++i) values[i] = staged[window.staged(first + i * kThreads)];
  }

  WEFTLT_DEVICE void store(int slot, const Value* values) const {
    forEach(slot, false, [&](int i, auto* element) {
      using T = std::remove_pointer_t<decltype(element)>;
      if constexpr (std::is_same_v<Value, double>) {
        *element = narrow<T>(values[i]);
      } else {
        *element = roundTo<T>(values[i]);
      }
    });
  }

  WEFTLT_DEVICE void amax(int slot, const Value* values) const {
    AmaxBits<Value> known = 0;
    for (int i = 0; i < kWidth; ++i) {
      if (window.has(first + i * kThreads))
        raiseAmax(work.tensors[slot].data, values + i, 1, known);
    }
  }

  WEFTLT_DEVICE void storeMask(int /*slot*/, const Value* /*values*/) const {}  // a matmul's alone
};

template <class Value>
WEFTLT_KERNEL(kThreads, 2)
void tiledKernel(WEFTLT_PARAMETER TiledParameters parameters) {
  const Elementwise& work = parameters.work;
  auto& shared = *reinterpret_cast<Shared<Value>*>(sharedMemory());
  for (Index index = blockIndex(); index < parameters.tiles.volume(); index += blockCount()) {
    const Window window(parameters, index, shared.origins);
    syncBlock();
    if (work.crossingSlot >= 0) {
      WEFTLT_UNROLLED
      for (int round = 0; round < kTileSize; round += kWidth * kThreads) {
        const int first = round + threadIndex();
        Value values[kWidth];
        WindowIo<Value>{work, window, nullptr, first}.read(work.crossingSlot, true, values);
        WEFTLT_UNROLLED
        for (int i = 0; i < kWidth; ++i)
          shared.staged[window.staged(window.across(first + i * kThreads))] = values[i];
      }
      syncBlock();
    }

    for (int first = threadIndex(); first < kTileSize; first += kWidth * kThreads) {
      const WindowIo<Value> io{work, window, shared.staged, first};
      if constexpr (WindowIo<Value>::kComputes) {
        interpret<ScalarMath<Value>, Value, kWidth>(work.program, kWidth, io);
      } else {
        Value values[kWidth];
        io.load(0, values);
        io.store(kOutputSlot, values);
      }
    }
    syncBlock();
  }
}

template <class Value>
void launchTiled(const Elementwise& work, weftLtStream_t stream) {
  const auto bitsFor = [](Index extent) {
    return std::bit_width(static_cast<std::uint64_t>(extent - 1));
  };
  const int second = work.crossingSlot >= 0 ? work.crossingDim : 1;
  const Index heightBits =
      work.crossingSlot >= 0 ? lesser(bitsFor(work.box.extents[second]), kTileBits / 2) : 0;
  const auto widthBits =
      static_cast<int>(lesser(bitsFor(work.box.extents[0]), kTileBits - heightBits));

  TiledParameters parameters{work, second, widthBits, work.box};
  parameters.tiles.extents[0] = ceilDiv(work.box.extents[0], 1 << widthBits);
  parameters.tiles.extents[second] = ceilDiv(work.box.extents[second], kTileSize >> widthBits);
  launchKernel(tiledKernel<Value>,
               {lesser(parameters.tiles.volume(), kMostBlocks), kThreads, sizeof(Shared<Value>)},
               stream, parameters);
}

// ---- One operation on contiguous lines ----

struct LineParameters {
  weftLtElementwiseOp_t op;
  unsigned piecesPerLine;
  unsigned pieces;
  /// The three arguments, and then the output.
  Piece* data[kMostArguments + 1];
  Index lineStrides[kMostArguments + 1];  // in pieces
};

template <class T>
WEFTLT_KERNEL(kThreads, 4)
void lineKernel(WEFTLT_PARAMETER LineParameters parameters) {
  using Elements = Pack<T, kPieceBytes / sizeof(T)>;
  const unsigned index = blockIndex() * kThreads + threadIndex();
  if (index >= parameters.pieces) return;
  const auto at = [&](int i) {
    return parameters.data[i] + index / parameters.piecesPerLine * parameters.lineStrides[i] +
           index % parameters.piecesPerLine;
  };
  visitOperation(parameters.op, [&](auto functor) {
    using Functor = decltype(functor);
    const auto a = bitCast<Elements>(*at(0));
    const auto b = Functor::kArity > 1 ? bitCast<Elements>(*at(1)) : a;
    const auto c = Functor::kArity > 2 ? bitCast<Elements>(*at(2)) : a;
    Elements result;
    WEFTLT_UNROLLED
    for (int i = 0; i < int{kPieceBytes / sizeof(T)}; ++i) {
      result.at[i] = roundTo<T>(Functor::template apply<ScalarMath<float>>(
          widen(a.at[i]), widen(b.at[i]), widen(c.at[i])));
    }
    *at(kMostArguments) = bitCast<Piece>(result);
  });
}

/// Returns false, and launches nothing, unless the work is of that kind.
bool launchOnLines(const Elementwise& work, weftLtStream_t stream) {
  const DataType type = work.output().type;
  const Index length = kPieceBytes / elementBytes(type);
  if (!work.hasSoleStep || work.box.rank != 2 || work.box.extents[0] % length != 0 ||
      work.box.volume() / length > std::numeric_limits<std::int32_t>::max()) {
    return false;
  }

  const Step& operation = work.soleStep;
  LineParameters parameters{static_cast<weftLtElementwiseOp_t>(operation.detail),
                            static_cast<unsigned>(work.box.extents[0] / length),
                            static_cast<unsigned>(work.box.volume() / length),
                            {},
                            {}};
  for (int i = 0; i <= kMostArguments; ++i) {
    const Strided& tensor =
        i < kMostArguments ? work.tensors[operation.arguments[i]] : work.output();
    if (tensor.strides[0] != 1 || tensor.strides[1] % length != 0 ||
        reinterpret_cast<std::uintptr_t>(tensor.data) % kPieceBytes != 0) {
      return false;
    }
    parameters.data[i] = reinterpret_cast<Piece*>(tensor.data);
    parameters.lineStrides[i] = tensor.strides[1] / length;
  }
  launchKernel(type == WEFTLT_R_16F    ? lineKernel<Half>
               : type == WEFTLT_R_16BF ? lineKernel<BFloat16>
                                       : lineKernel<float>,
               {ceilDiv(parameters.pieces, kThreads), kThreads}, stream, parameters);
  return true;
}

}  // namespace

void run(const Context& context, const Elementwise& work, weftLtStream_t stream) {
  const DeviceScope scope(context, stream);
  for (int slot = 0; slot < kSlotCount; ++slot) {
    scope.requireReachable(work.tensors[slot].data,
                           slot == kOutputSlot ? "the output" : "an operand");
  }
  for (int slot = 0; slot < kSlotCount; ++slot) {
    if (work.program.reduces(slot))
      clear(work.tensors[slot].data, elementBytes(work.tensors[slot].type), stream);
  }

  if (!work.copiesBits) {
    if (!launchOnLines(work, stream))
      (work.inDouble ? launchTiled<double> : launchTiled<float>)(work, stream);
    return;
  }
  switch (elementBytes(work.output().type)) {
    case 1: return launchTiled<std::uint8_t>(work, stream);
    case 2: return launchTiled<std::uint16_t>(work, stream);
    case 4: return launchTiled<std::uint32_t>(work, stream);
    default: return launchTiled<std::uint64_t>(work, stream);
  }
}

}  // namespace weftlt::cuda
