// The one table of weight formats, which weftLtGetFormat shows to every client.
#pragma once

#include <array>

#include "format/blocks.h"
#include "format/lossless.h"

namespace weftlt {

namespace formats {

constexpr weftLtOrder_t swizzledOrderOf(DataType type) {
  if (liesInBlocks(type)) return WEFTLT_ORDER_COL16_BLOCKS;
  switch (elementBytes(type)) {
    case 1: return WEFTLT_ORDER_COL16_4R16;
    case 2: return WEFTLT_ORDER_COL16_4R8;
    case 4: return WEFTLT_ORDER_COL16_4R4;
    case 8: return WEFTLT_ORDER_COL16_4R2;
    default: return WEFTLT_ORDER_COL16_4R32;  // what is left has no whole bytes
  }
}

constexpr weftLtFormat_t elements(const char* name, DataType type,
                                  DataType scaleType = WEFTLT_R_32F, Index groupSize = 0) {
  return {.name = name,
          .type = type,
          .order = swizzledOrderOf(type),
          .blockLength = isNibble(type) ? 2 : 1,
          .blockBytes = static_cast<std::int32_t>(greater(elementBytes(type), 1)),
          .scaleType = scaleType,
          .groupSize = groupSize};
}

constexpr weftLtFormat_t inBlocks(const blocks::BlockRow& row) {
  return {row.name, row.type, swizzledOrderOf(row.type), row.length, row.bytes, WEFTLT_R_32F, 0};
}

template <class... Blocks>
constexpr auto table(blocks::List<Blocks...> /*all*/) {
  return std::array{
      elements("float64", WEFTLT_R_64F),
      elements("float32", WEFTLT_R_32F),
      elements("float16", WEFTLT_R_16F),
      elements("bfloat16", WEFTLT_R_16BF),
      elements("fp8_e4m3", WEFTLT_R_8F_E4M3),
      elements("fp8_e5m2", WEFTLT_R_8F_E5M2),
      elements("int8", WEFTLT_R_8I),
      elements("int4", WEFTLT_R_4I, WEFTLT_R_16F, 32),
      elements("uint4", WEFTLT_R_4U, WEFTLT_R_16F, 32),
      elements("mxfp4", WEFTLT_R_4F_E2M1, WEFTLT_R_8F_UE8M0, 32),
      elements("mxfp8", WEFTLT_R_8F_E4M3, WEFTLT_R_8F_UE8M0, 32),
      inBlocks(Blocks::kRow)...,
      weftLtFormat_t{"bf16_lossless", WEFTLT_R_16BF_LOSSLESS, WEFTLT_ORDER_COL16_BLOCKS,
                     lossless::kDepth, lossless::kRowBytes, WEFTLT_R_32F, 0}};
}

}  // namespace formats

inline constexpr auto kFormats = formats::table(blocks::All{});

/// The first row of a type that the table has.
constexpr const weftLtFormat_t& formatOf(DataType type) {
  const weftLtFormat_t* row = kFormats.data();
  while (row->type != type) ++row;
  return *row;
}

}  // namespace weftlt
