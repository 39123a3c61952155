#include "compat/hipblas/call.h"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "compat/codes.h"
#include "compat/groups.h"

namespace weftlt::compat::hipblas {
namespace {

weftLtComputeType_t computeTypeOf(std::int32_t type) {
  constexpr std::array kInTheirOrder{
      WEFTLT_COMPUTE_16F,           WEFTLT_COMPUTE_16F_PEDANTIC, WEFTLT_COMPUTE_32F,
      WEFTLT_COMPUTE_32F_PEDANTIC,  WEFTLT_COMPUTE_32F_FAST_16F, WEFTLT_COMPUTE_32F_FAST_16BF,
      WEFTLT_COMPUTE_32F_FAST_TF32, WEFTLT_COMPUTE_64F,          WEFTLT_COMPUTE_64F_PEDANTIC,
      WEFTLT_COMPUTE_32I,           WEFTLT_COMPUTE_32I_PEDANTIC};
  supported(type >= 0 && type < std::ssize(kInTheirOrder), "the compute type is ", type,
            ", which weftLt does not support");
  return kInTheirOrder[type];
}

struct BlockMode {
  std::int32_t mode;
  std::int16_t type;
  std::int16_t length;
};

#define WEFTLT_BLOCKS(name, ...) \
  BlockMode { HIPBLASLT_MATMUL_MATRIX_SCALE_##name, __VA_ARGS__ }
constexpr std::array kBlockModes{WEFTLT_BLOCKS(VEC16_UE8M0_EXT, WEFTLT_R_8F_UE8M0, 16),
                                 WEFTLT_BLOCKS(VEC32_UE8M0, WEFTLT_R_8F_UE8M0, 32),
                                 WEFTLT_BLOCKS(VEC16_UE4M3, WEFTLT_R_8F_E4M3, 16),
                                 WEFTLT_BLOCKS(VEC32_UE4M3_EXT, WEFTLT_R_8F_E4M3, 32),
                                 WEFTLT_BLOCKS(VEC16_UE5M3_EXT, kUe5m3, 16),
                                 WEFTLT_BLOCKS(VEC32_UE5M3_EXT, kUe5m3, 32)};

/// `alongK` is whether the operand's columns run along K. Blocks always do, and their scales lie in
/// the operand's own order.
void translateScale(Scale& scale, const Layout& layout, bool alongK, std::int32_t inputType,
                    const char* name) {
  supported(!isSmallFloat(inputType) || inputType == layout.type, name,
            " is to be rounded to the compute input type ", inputType,
            ", which weftLt does not do");
  if (scale.mode == HIPBLASLT_MATMUL_MATRIX_SCALE_SCALAR_32F) return;
  if (scale.mode == HIPBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F) {
    if (scale.data == nullptr) scale = {};
    return supported(layout.batchCount <= 1, name,
                     " has a vector of scales, so it cannot be a batch");
  }
  const auto* blocks = std::ranges::find(kBlockModes, scale.mode, &BlockMode::mode);
  supported(blocks != kBlockModes.end() && isSmallFloat(layout.type), name, "'s scale mode is ",
            scale.mode, ", which weftLt does not support for its type, ", layout.type);
  supported(layout.order != HIPBLASLT_ORDER_ROW && layout.batchCount <= 1, name,
            " has scales for blocks, so it must be one matrix that is not row-major");
  scale = {
      scale.data,
      alongK ? WEFTLT_MATMUL_MATRIX_SCALE_GROUP_BY_LINE : WEFTLT_MATMUL_MATRIX_SCALE_GROUP_BY_GROUP,
      blocks->type, blocks->length};
}

/// Returns whether A has one of int4's twelve modes of scales, which it then translates.
bool translateInt4(Call& call) {
  Desc& desc = call.desc;
  supported(call.a.type != HIP_R_4U, "A is HIP_R_4U; give HIP_R_4I, and set A_INT4_ENCODING_EXT");
  if (call.a.type != HIP_R_4I) return false;
  require(desc.int4Encoding >= 0 && desc.int4Encoding < HIPBLASLT_INT4_ENCODING_END_EXT,
          "A_INT4_ENCODING_EXT is ", desc.int4Encoding, "; it must be a hipblasLtInt4Encoding_t");
  if (desc.int4Encoding == HIPBLASLT_INT4_ENCODING_UNSIGNED_BIAS8_EXT) call.a.type = WEFTLT_R_4U;
  if (desc.scaleA.mode < HIPBLASLT_MATMUL_MATRIX_SCALE_VEC32_16BF_EXT ||
      desc.scaleA.mode > HIPBLASLT_MATMUL_MATRIX_SCALE_VEC128_16F_ZP_EXT)
    return false;
  supported(desc.transA != WEFTLT_OP_N && call.a.order != HIPBLASLT_ORDER_ROW &&
                call.a.batchCount <= 1 && desc.inputTypeA == kUnsetType,
            "A is int4 with scales for groups, so it must be one matrix that is not row-major, "
            "with TRANSA = T and no compute input type");
  // They count through three sizes of group, without and with zero points, in bf16 and in f16.
  const int place = desc.scaleA.mode - HIPBLASLT_MATMUL_MATRIX_SCALE_VEC32_16BF_EXT;
  call.hasZeroPoints = place / 3 % 2 != 0;
  desc.scaleA = {desc.scaleA.data, WEFTLT_MATMUL_MATRIX_SCALE_GROUP_BY_LINE,
                 static_cast<std::int16_t>(place < 6 ? WEFTLT_R_16BF : WEFTLT_R_16F),
                 static_cast<std::int16_t>(32 << place % 3)};
  return true;
}

/// hipBLASLt takes K from A and N from D, and a sample of AMD's gives B's sizes the wrong way
/// round. That is forgiven where the ld shows it.
void straightenB(Call& call) {
  const std::uint64_t k = call.desc.transA == WEFTLT_OP_N ? call.a.cols : call.a.rows;
  const std::uint64_t n = call.d.cols;
  const auto [rows, cols] = call.desc.transB == WEFTLT_OP_N ? std::pair{k, n} : std::pair{n, k};
  Layout& b = call.b;
  if (!isGrouped(call) && b.order == HIPBLASLT_ORDER_COL && b.rows == cols && b.cols == rows &&
      std::cmp_equal(b.ld, rows))
    std::swap(b.rows, b.cols);
}

/// hipBLASLt gives these the compute type, and weftLt has them in f32 alone.
void checkScaleTypes(const Desc& desc) {
  constexpr std::array kSingle{WEFTLT_COMPUTE_32F, WEFTLT_COMPUTE_32F_PEDANTIC,
                               WEFTLT_COMPUTE_32F_FAST_16F, WEFTLT_COMPUTE_32F_FAST_16BF,
                               WEFTLT_COMPUTE_32F_FAST_TF32};
  if (std::ranges::count(kSingle, desc.computeType) != 0) return;
  for (const Scale& scale : {desc.scaleA, desc.scaleB, desc.scaleC, desc.scaleD})
    supported(scale.data == nullptr, "a matrix has a scale, which needs a compute type of 32F");
  supported(desc.amaxD == nullptr, "D has an amax, which needs a compute type of 32F");
}

std::int32_t defaultBiasType(const Call& call) {
  if (call.desc.computeType == WEFTLT_COMPUTE_32I) return HIP_R_32I;
  if (!isByteFloat(call.a.type) || !isByteFloat(call.b.type)) return call.d.type;
  return call.d.type == HIP_R_32F || call.d.type == HIP_R_16BF ? HIP_R_16BF : HIP_R_16F;
}

void translateAux(Desc& desc, const Layout& d) {
  if (desc.auxType == kUnsetType) desc.auxType = d.type;
  if (desc.auxLd <= 0) desc.auxLd = static_cast<std::int64_t>(d.rows);
  if (desc.auxBatchStride <= 0)
    desc.auxBatchStride = static_cast<std::int64_t>(desc.auxLd * d.cols);
  // ReLU's AUX has the values, as a clamp's does, and not cuBLASLt's mask.
  if (hasAux(desc) && hasEpilogue(desc, WEFTLT_EPILOGUE_RELU)) {
    desc.epilogue += WEFTLT_EPILOGUE_CLAMP_EXT - WEFTLT_EPILOGUE_RELU;
    desc.activationArg0 = 0;
    desc.activationArg1 = std::numeric_limits<float>::infinity();
  }
}

/// hipBLASLt does not say whether the other pointers of groups are to arrays too.
void checkGroupPointers(const Desc& desc) {
  bool plain = !hasEpilogue(desc, WEFTLT_EPILOGUE_BIAS);
  for (const Scale& scale : {desc.scaleA, desc.scaleB, desc.scaleC, desc.scaleD})
    plain =
        plain && scale.data == nullptr && scale.mode == HIPBLASLT_MATMUL_MATRIX_SCALE_SCALAR_32F;
  supported(plain, "grouped layouts take no bias and no scales");
  require(desc.pointerMode == HIPBLASLT_POINTER_MODE_DEVICE ||
              (desc.alphaBatchStride == 0 && desc.betaBatchStride == 0),
          "alpha or beta has a batch stride, which needs HIPBLASLT_POINTER_MODE_DEVICE");
}

}  // namespace

weftLtOperation_t operationOf(std::int32_t operation) {
  require(operation >= HIPBLAS_OP_N && operation <= HIPBLAS_OP_C, "an operation is ", operation,
          "; it must be HIPBLAS_OP_N, HIPBLAS_OP_T or HIPBLAS_OP_C");
  return static_cast<weftLtOperation_t>(operation - HIPBLAS_OP_N);
}

Call translate(Call call) {
  Desc& desc = call.desc;
  desc.computeType = computeTypeOf(desc.computeType);
  checkScaleTypes(desc);
  supported(desc.uniformSummation <= 0,
            "UNIFORM_SUMMATION_ORDER_EXT is set; weftLt does not promise one order for every row");
  desc.transA = operationOf(desc.transA);
  desc.transB = operationOf(desc.transB);
  desc.biasBatchStride = desc.narrowBiasBatchStride;
  checkGroups(call);
  if (isGrouped(call)) checkGroupPointers(desc);
  if (desc.biasType == kUnsetType) desc.biasType = defaultBiasType(call);
  straightenB(call);
  translateAux(desc, call.d);
  if (!translateInt4(call))
    translateScale(desc.scaleA, call.a, desc.transA != WEFTLT_OP_N, desc.inputTypeA, "A");
  translateScale(desc.scaleB, call.b, desc.transB == WEFTLT_OP_N, desc.inputTypeB, "B");
  return call;
}

}  // namespace weftlt::compat::hipblas
