#include "common/fill.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

namespace weftlt::client {
namespace {

double draw(Fill kind, std::mt19937_64& random, std::uint64_t seed) {
  switch (kind) {
    case Fill::hpl: return std::uniform_real_distribution(-0.5, 0.5)(random);
    case Fill::randInt: return std::uniform_int_distribution(-2, 2)(random);
    case Fill::trigFloat: return std::sin(static_cast<double>(random() >> 40));
    case Fill::normDist: return std::normal_distribution()(random);
    case Fill::special: return seed % 2 == 1 ? 65280.0 : 0x1p-14;
    case Fill::zero: return 0;
    case Fill::ones: return 1;
    case Fill::uniform01: return std::uniform_real_distribution(0.0, 1.0)(random);
  }
  return 0;
}

/// Spreads a draw over a type that has no fractions, or few.
double fitted(weftLtDataType_t type, Fill kind, double value) {
  if (kind == Fill::ones || (!reference::isInteger(type) && type != WEFTLT_R_4F_E2M1)) return value;
  const bool isUnsigned = reference::rounded(type, -1) == 0;
  if (kind == Fill::randInt) return isUnsigned ? value + 2 : value;
  const double reach = std::min(reference::largest(type), 1e4);
  if (kind == Fill::uniform01) return reach * value;
  return isUnsigned ? reach * (value + 0.5) : 2 * reach * value;
}

/// Random bits, under scales that keep the values about as large as other types' draws.
void fillBlocks(const reference::View& matrix, const reference::BlockFormat& format, Fill kind,
                std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<std::uint16_t> scales(64);
  for (std::uint16_t& bits : scales) {
    const double size = std::uniform_real_distribution(0.25, 1.0)(random) / format.reach;
    const double sign = format.scaleType == WEFTLT_R_16F && random() % 2 == 0 ? -1 : 1;
    const bool whole = kind == Fill::randInt || kind == Fill::ones;
    reference::encode(format.scaleType, kind == Fill::zero ? 0 : sign * (whole ? 1 : size), &bits);
  }
  const reference::Shape& shape = matrix.shape;
  const std::size_t scaleBytes = reference::sizeOf(format.scaleType);
  for (std::int64_t line = 0; line < shape.batches * shape.cols; ++line) {
    for (std::int64_t row = 0; row < shape.rows; row += format.length) {
      std::byte* block = matrix.at(row, line % shape.cols, line / shape.cols);
      for (int at = 0; at < format.bytes; at += sizeof(std::uint64_t)) {
        const std::uint64_t bits = random();
        std::memcpy(block + at, &bits, std::min<std::size_t>(sizeof bits, format.bytes - at));
      }
      for (int i = 0; i < format.scaleCount; ++i)
        std::memcpy(block + format.scaleOffset + i * scaleBytes, &scales[random() % scales.size()],
                    scaleBytes);
    }
  }
}

}  // namespace

void fill(const reference::View& matrix, Fill kind, std::uint64_t seed) {
  if (const auto* format = reference::blockFormatOf(matrix.shape.type))
    return fillBlocks(matrix, *format, kind, seed);
  // Encoding is slow, so a large matrix draws from a pool of encoded values.
  const reference::Shape& shape = matrix.shape;
  std::vector<std::uint64_t> pool(std::clamp<std::int64_t>(2 * shape.rows * shape.cols, 64, 4096));
  std::mt19937_64 random(seed);
  for (std::uint64_t& bits : pool)
    reference::encode(shape.type, fitted(shape.type, kind, draw(kind, random, seed)), &bits);

  std::uint64_t state = random();
  matrix.forEach([&](std::int64_t row, std::int64_t col, std::int64_t batch) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    matrix.setBits(row, col, batch, pool[((state >> 32) * pool.size()) >> 32]);
  });
}

void fill(const reference::ScaleView& scales, weftLtDataType_t codes, Fill kind,
          std::uint64_t seed) {
  std::mt19937_64 random(seed);
  const bool whole = kind == Fill::randInt || kind == Fill::ones;
  const double typical = whole ? 1 : 0.5 / fitted(codes, Fill::hpl, 0.5);
  const std::size_t size = reference::sizeOf(scales.type());
  for (std::int64_t i = 0; i < scales.count(); ++i) {
    const double spread = whole
                              ? std::uniform_int_distribution(1, kind == Fill::ones ? 1 : 2)(random)
                              : std::uniform_real_distribution(0.5, 2.0)(random);
    reference::encode(scales.type(), typical * spread,
                      static_cast<std::byte*>(scales.given.scales) + i * size);
    if (scales.given.zeroPoints != nullptr)
      scales.given.zeroPoints[i] = random() % (whole ? 5 : 16);
  }
}

}  // namespace weftlt::client
