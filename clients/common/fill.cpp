#include "common/fill.h"

#include <algorithm>
#include <cmath>
#include <cstring>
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
  }
  return 0;
}

template <class Bits>
void fillWith(const reference::View& matrix, Fill kind, std::uint64_t seed) {
  // Encoding is slow, so a large matrix draws from a pool of encoded values.
  const reference::Shape& shape = matrix.shape;
  std::vector<Bits> pool(std::clamp<std::int64_t>(2 * shape.rows * shape.cols, 64, 8192));
  std::mt19937_64 random(seed);
  for (Bits& bits : pool) reference::encode(shape.type, draw(kind, random, seed), &bits);

  std::uint64_t state = random();
  matrix.forEach([&](std::int64_t row, std::int64_t col, std::int64_t batch) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    std::memcpy(matrix.at(row, col, batch), &pool[((state >> 32) * pool.size()) >> 32],
                sizeof(Bits));
  });
}

}  // namespace

void fill(const reference::View& matrix, Fill kind, std::uint64_t seed) {
  switch (reference::sizeOf(matrix.shape.type)) {
    case 2: return fillWith<std::uint16_t>(matrix, kind, seed);
    case 4: return fillWith<std::uint32_t>(matrix, kind, seed);
    default: return fillWith<std::uint64_t>(matrix, kind, seed);
  }
}

}  // namespace weftlt::client
