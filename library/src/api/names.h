// The values of each public enum, with their names for messages.
#pragma once

#include <weftlt/weftlt.h>

#include <algorithm>
#include <array>
#include <span>

#include "format/blocks.h"

namespace weftlt::api {

struct Named {
  int value;
  const char* name;
};

using Names = std::span<const Named>;

#define WEFTLT_NAMED(value) \
  Named { value, #value }

template <class... Blocks>
constexpr auto dataTypes(blocks::List<Blocks...> /*all*/) {
  return std::array{WEFTLT_NAMED(WEFTLT_R_32F),
                    WEFTLT_NAMED(WEFTLT_R_64F),
                    WEFTLT_NAMED(WEFTLT_R_16F),
                    WEFTLT_NAMED(WEFTLT_R_16BF),
                    WEFTLT_NAMED(WEFTLT_R_8I),
                    WEFTLT_NAMED(WEFTLT_R_8U),
                    WEFTLT_NAMED(WEFTLT_R_8F_E4M3),
                    WEFTLT_NAMED(WEFTLT_R_8F_E5M2),
                    WEFTLT_NAMED(WEFTLT_R_8F_UE8M0),
                    WEFTLT_NAMED(WEFTLT_R_32I),
                    WEFTLT_NAMED(WEFTLT_R_4I),
                    WEFTLT_NAMED(WEFTLT_R_4U),
                    WEFTLT_NAMED(WEFTLT_R_4F_E2M1),
                    WEFTLT_NAMED(WEFTLT_R_16BF_LOSSLESS),
                    Named{Blocks::kRow.type, Blocks::kRow.typeName}...};
}

inline constexpr std::array kDataTypes = dataTypes(blocks::All{});

/// They come first.
inline constexpr Names kWholeByteTypes =
    Names(kDataTypes).first(std::ranges::count_if(kDataTypes, [](const Named& type) {
      return elementBytes(static_cast<DataType>(type.value)) != 0;
    }));

inline constexpr std::array kComputeTypes{
    WEFTLT_NAMED(WEFTLT_COMPUTE_32F),           WEFTLT_NAMED(WEFTLT_COMPUTE_32F_PEDANTIC),
    WEFTLT_NAMED(WEFTLT_COMPUTE_32F_FAST_16F),  WEFTLT_NAMED(WEFTLT_COMPUTE_32F_FAST_16BF),
    WEFTLT_NAMED(WEFTLT_COMPUTE_32F_FAST_TF32), WEFTLT_NAMED(WEFTLT_COMPUTE_16F),
    WEFTLT_NAMED(WEFTLT_COMPUTE_16F_PEDANTIC),  WEFTLT_NAMED(WEFTLT_COMPUTE_64F),
    WEFTLT_NAMED(WEFTLT_COMPUTE_64F_PEDANTIC),  WEFTLT_NAMED(WEFTLT_COMPUTE_32I),
    WEFTLT_NAMED(WEFTLT_COMPUTE_32I_PEDANTIC),  WEFTLT_NAMED(WEFTLT_COMPUTE_32F_FAST_8I)};

inline constexpr std::array kOrders{
    WEFTLT_NAMED(WEFTLT_ORDER_COL),        WEFTLT_NAMED(WEFTLT_ORDER_ROW),
    WEFTLT_NAMED(WEFTLT_ORDER_COL16_4R32), WEFTLT_NAMED(WEFTLT_ORDER_COL16_4R16),
    WEFTLT_NAMED(WEFTLT_ORDER_COL16_4R8),  WEFTLT_NAMED(WEFTLT_ORDER_COL16_4R4),
    WEFTLT_NAMED(WEFTLT_ORDER_COL16_4R2),  WEFTLT_NAMED(WEFTLT_ORDER_COL16_BLOCKS)};

inline constexpr std::array kOperations{WEFTLT_NAMED(WEFTLT_OP_N), WEFTLT_NAMED(WEFTLT_OP_T),
                                        WEFTLT_NAMED(WEFTLT_OP_C)};

inline constexpr std::array kEpilogues{
    WEFTLT_NAMED(WEFTLT_EPILOGUE_DEFAULT),       WEFTLT_NAMED(WEFTLT_EPILOGUE_BIAS),
    WEFTLT_NAMED(WEFTLT_EPILOGUE_RELU),          WEFTLT_NAMED(WEFTLT_EPILOGUE_RELU_BIAS),
    WEFTLT_NAMED(WEFTLT_EPILOGUE_GELU),          WEFTLT_NAMED(WEFTLT_EPILOGUE_GELU_BIAS),
    WEFTLT_NAMED(WEFTLT_EPILOGUE_SWISH_EXT),     WEFTLT_NAMED(WEFTLT_EPILOGUE_SWISH_BIAS_EXT),
    WEFTLT_NAMED(WEFTLT_EPILOGUE_CLAMP_EXT),     WEFTLT_NAMED(WEFTLT_EPILOGUE_CLAMP_BIAS_EXT),
    WEFTLT_NAMED(WEFTLT_EPILOGUE_RELU_AUX),      WEFTLT_NAMED(WEFTLT_EPILOGUE_RELU_AUX_BIAS),
    WEFTLT_NAMED(WEFTLT_EPILOGUE_GELU_AUX),      WEFTLT_NAMED(WEFTLT_EPILOGUE_GELU_AUX_BIAS),
    WEFTLT_NAMED(WEFTLT_EPILOGUE_CLAMP_AUX_EXT), WEFTLT_NAMED(WEFTLT_EPILOGUE_CLAMP_AUX_BIAS_EXT),
    WEFTLT_NAMED(WEFTLT_EPILOGUE_SWIGLU),        WEFTLT_NAMED(WEFTLT_EPILOGUE_SWIGLU_BIAS),
    WEFTLT_NAMED(WEFTLT_EPILOGUE_GEGLU),         WEFTLT_NAMED(WEFTLT_EPILOGUE_GEGLU_BIAS),
    WEFTLT_NAMED(WEFTLT_EPILOGUE_REGLU),         WEFTLT_NAMED(WEFTLT_EPILOGUE_REGLU_BIAS)};

inline constexpr std::array kGateLayouts{WEFTLT_NAMED(WEFTLT_GATE_LAYOUT_GATE_UP),
                                         WEFTLT_NAMED(WEFTLT_GATE_LAYOUT_UP_GATE),
                                         WEFTLT_NAMED(WEFTLT_GATE_LAYOUT_INTERLEAVED)};

inline constexpr std::array kPointerModes{
    WEFTLT_NAMED(WEFTLT_POINTER_MODE_HOST), WEFTLT_NAMED(WEFTLT_POINTER_MODE_DEVICE),
    WEFTLT_NAMED(WEFTLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_ZERO),
    WEFTLT_NAMED(WEFTLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST)};

inline constexpr std::array kScaleModes{
    WEFTLT_NAMED(WEFTLT_MATMUL_MATRIX_SCALE_SCALAR_32F),
    WEFTLT_NAMED(WEFTLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0),
    WEFTLT_NAMED(WEFTLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F),
    WEFTLT_NAMED(WEFTLT_MATMUL_MATRIX_SCALE_VEC128_32F),
    WEFTLT_NAMED(WEFTLT_MATMUL_MATRIX_SCALE_BLK128x128_32F),
    WEFTLT_NAMED(WEFTLT_MATMUL_MATRIX_SCALE_PER_BATCH_SCALAR_32F),
    WEFTLT_NAMED(WEFTLT_MATMUL_MATRIX_SCALE_GROUP_PANELS),
    WEFTLT_NAMED(WEFTLT_MATMUL_MATRIX_SCALE_GROUP_BY_LINE),
    WEFTLT_NAMED(WEFTLT_MATMUL_MATRIX_SCALE_GROUP_BY_GROUP)};

inline constexpr std::array kGroupModes{
    WEFTLT_NAMED(WEFTLT_GROUP_MODE_NONE), WEFTLT_NAMED(WEFTLT_GROUP_MODE_COUNTS),
    WEFTLT_NAMED(WEFTLT_GROUP_MODE_END_OFFSETS), WEFTLT_NAMED(WEFTLT_GROUP_MODE_SLOT_COUNTS)};

/// The name of a value, or "unknown".
const char* nameOf(Names names, int value);

/// Refuses a value that is not among the names, and lists them.
void requireOneOf(Names names, int value, const char* what);

}  // namespace weftlt::api
