// weftLtRepack of an M x K weight, beside a copy of the same bytes.
#include "bench/contest.h"
#include "bench/modes.h"
#include "bench/report.h"
#include "bench/spellings.h"

namespace weftlt::bench {
namespace {

using client::Matrix;

bool isPackedRight(const client::Device& device, const Matrix& source, const Matrix& packed) {
  const client::Buffer expected = client::Buffer::onHost(packed.buffer.size());
  source.forEach([&](std::int64_t row, std::int64_t col, std::int64_t batch) {
    reference::encode(packed.shape.type, source.get(row, col, batch),
                      expected.data() + packed.shape.byteOffset(row, col, batch));
  });
  device.synchronize();
  return std::ranges::equal(expected, packed.buffer);
}

}  // namespace

bool runPack(const client::Device& device, const Options& options) {
  // With transA = N the weight is M x K column-major, which is K x M row-major.
  client::GemmSpec spec = options.spec;
  if (!spec.transA) spec.a.order = WEFTLT_ORDER_ROW;
  spec.transA = true;
  const Matrix source(device, spec.shapeA());
  fill(source, spec.fill, 1);
  reference::Shape shape = source.shape;
  shape.type = spec.d.type;
  const Matrix packed(device, shape.packedAs(spec.a.type));

  Rotation from(device, source.buffer, 1);
  Rotation to(device, packed.buffer, 1);
  const client::Layout fromLayout = source.layout();
  const client::Layout toLayout = packed.layout();

  Row row{{"function", "pack"},
          {"transA", spell(kTransposes, options.spec.transA)},
          {"m", spec.m},
          {"k", spec.k},
          {"a_type", spell(types(), spec.a.type)},
          {"d_type", spell(types(), spec.d.type)}};
  row.update(
      timeBesideCopy(device, source.buffer.size() + packed.buffer.size(), options.rounds, [&] {
        client::check(
            weftLtRepack(device, fromLayout, from.next(), toLayout, to.next(), device.stream()));
      }));
  if (!device.isCpu()) device.copy(packed.data, to.next(), packed.buffer.size());
  if (options.verify) row["verified"] = isPackedRight(device, source, packed);
  Report report(options.json);
  report.add(row);
  report.finish();
  return row.value("verified", true);
}

}  // namespace weftlt::bench
