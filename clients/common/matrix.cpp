#include "common/matrix.h"

#include <algorithm>

namespace weftlt::client {

Matrix::Matrix(const Device& device, const reference::Shape& matrixShape, Placement placement)
    : View{matrixShape}, buffer(device.allocate(matrixShape.bytes(), placement)) {
  data = buffer.data();
  poison();
}

void Matrix::poison() const { std::ranges::fill(buffer, std::byte{0xFF}); }

Buffer Matrix::pointerArray(const Device& device) const {
  Buffer array = device.allocate(shape.batches * sizeof(std::byte*), Placement::atEnd);
  for (int batch = 0; batch < shape.batches; ++batch)
    reinterpret_cast<std::byte**>(array.data())[batch] =
        data != nullptr ? at(0, 0, batch) : nullptr;
  return array;
}

reference::ScaleView ScaleFormat::viewFor(const reference::Shape& shape, bool transposed) const {
  const bool grouped = mode >= WEFTLT_MATMUL_MATRIX_SCALE_GROUP_PANELS;
  return {.given = {nullptr, nullptr, mode, grouped ? type : WEFTLT_R_32F, grouped ? groupSize : 0},
          .lines = transposed ? shape.rows : shape.cols,
          .depth = transposed ? shape.cols : shape.rows,
          .batches = shape.batches,
          .sharedMatrix = shape.batchStride == 0};
}

Scales::Scales(const Device& device, const ScaleFormat& format, const reference::Shape& shape,
               bool transposed, Placement placement)
    : ScaleView(format.viewFor(shape, transposed)),
      buffer(device.allocate(count() * reference::sizeOf(type()), placement)),
      zeroBuffer(device.allocate(format.zeroPoints ? count() : 0, placement)) {
  given.scales = buffer.data();
  given.zeroPoints = reinterpret_cast<std::uint8_t*>(zeroBuffer.data());
  std::ranges::fill(buffer, std::byte{0xFF});
  std::ranges::fill(zeroBuffer, std::byte{0xFF});
}

}  // namespace weftlt::client
