#include "api/matmul_types.h"

#include "api/names.h"
#include "format/table.h"

namespace weftlt::api {
namespace {

/// What one family of compute types takes.
struct Family {
  DataType scale;
  DataType otherScale;
  bool (*takesA)(DataType);
  bool (*takesB)(DataType);
  bool (*takesD)(DataType);
  const char* rule;
};

bool isDouble(DataType type) { return type == WEFTLT_R_64F; }
bool isStored(DataType type) { return isSingle(type) || isFp8(type) || type == WEFTLT_R_8I; }

Family familyOf(weftLtComputeType_t type) {
  switch (type) {
    case WEFTLT_COMPUTE_64F:
    case WEFTLT_COMPUTE_64F_PEDANTIC:
      return {WEFTLT_R_64F, WEFTLT_R_64F, isDouble, isDouble, isDouble, "WEFTLT_R_64F"};
    case WEFTLT_COMPUTE_32I:
    case WEFTLT_COMPUTE_32I_PEDANTIC:
      return {WEFTLT_R_32I,
              WEFTLT_R_32F,
              [](DataType a) { return a == WEFTLT_R_8I; },
              [](DataType b) { return isIntegerByte(b); },
              [](DataType d) { return isStored(d) || d == WEFTLT_R_32I; },
              "an 8I A, an 8I or 8U B, and a D in 32I, f32, f16, bf16, FP8 or 8I"};
    default:
      const bool half = type == WEFTLT_COMPUTE_16F || type == WEFTLT_COMPUTE_16F_PEDANTIC;
      return {WEFTLT_R_32F,
              half ? WEFTLT_R_16F : WEFTLT_R_32F,
              [](DataType a) { return isStored(a) || isNibble(a) || liesInBlocks(a); },
              [](DataType b) { return isStored(b) || b == WEFTLT_R_8U; },
              isStored,
              "f32, f16, bf16, FP8 or 8I, and also an A of 4 bits or blocks, and an 8U B"};
  }
}

/// The longest sum that int32 is certain to hold.
Index mostExactDepth(DataType tokens) {
  return ((Index{1} << 31) - 1) / (128 * (tokens == WEFTLT_R_8U ? 255 : 128));
}

void checkTypes(const MatmulDesc& desc, const Family& family, const Problem& problem) {
  if (desc.scaleType != family.scale && desc.scaleType != family.otherScale) {
    fail(WEFTLT_STATUS_NOT_SUPPORTED, "the scale type is ", nameOf(kDataTypes, desc.scaleType),
         ", but ", nameOf(kComputeTypes, desc.computeType), " takes ",
         nameOf(kDataTypes, family.scale));
  }
  const auto check = [&](bool (*takes)(DataType), DataType type, const char* name) {
    if (takes(type)) return;
    fail(WEFTLT_STATUS_NOT_SUPPORTED, name, "'s type is ", nameOf(kDataTypes, type), ", but ",
         nameOf(kComputeTypes, desc.computeType), " takes ", family.rule);
  };
  check(family.takesA, problem.weight.type, "Adesc");
  check(family.takesB, problem.tokens.type, "Bdesc");
  check(family.takesD, problem.d.type, "Ddesc");
  if (elementBytes(problem.weight.type) == 0 && !problem.weight.swizzled) {
    fail(WEFTLT_STATUS_NOT_SUPPORTED, "A has ",
         isNibble(problem.weight.type) ? "a 4-bit" : "a block",
         " type and a plain order; weftLtRepack it into ",
         nameOf(kOrders, formats::swizzledOrderOf(problem.weight.type)));
  }
}

[[noreturn]] void refuseBesideD(const Problem& problem, DataType type, const char* name) {
  fail(WEFTLT_STATUS_NOT_SUPPORTED, name, "'s type is ", nameOf(kDataTypes, type),
       ", which does not go with a D in ", nameOf(kDataTypes, problem.d.type), "; it takes ",
       problem.finishesInDouble() ? "its own type" : "WEFTLT_R_32F, WEFTLT_R_16F or WEFTLT_R_16BF");
}

}  // namespace

void describePrecision(const MatmulDesc& desc, Problem& problem) {
  const Family family = familyOf(desc.computeType);
  checkTypes(desc, family, problem);
  if (problem.scalesAlongK() && (!isQuantised(problem.weight.type) || problem.finishesInDouble())) {
    fail(WEFTLT_STATUS_NOT_SUPPORTED,
         "scales that vary along K need an 8-bit or 4-bit A, and a D "
         "that is not 32I; A is ",
         nameOf(kDataTypes, problem.weight.type));
  }
  const Index mostDepth = mostExactDepth(problem.tokens.type);
  problem.integerSums = problem.weight.type == WEFTLT_R_8I && isIntegerByte(problem.tokens.type) &&
                        !problem.scalesAlongK() && problem.k() <= mostDepth;
  if (family.scale == WEFTLT_R_32I && !problem.integerSums && !problem.scalesAlongK()) {
    fail(WEFTLT_STATUS_NOT_SUPPORTED, "K is ", problem.k(), ", and a sum of more than ", mostDepth,
         " could overflow int32; use WEFTLT_COMPUTE_32F");
  }
  problem.computeType = desc.computeType;
  problem.pedantic = desc.computeType == WEFTLT_COMPUTE_32F_PEDANTIC ||
                     desc.computeType == WEFTLT_COMPUTE_16F_PEDANTIC;
  problem.fastAccumulation = desc.fastAccum != 0;
  problem.mayRoundTokens = desc.computeType == WEFTLT_COMPUTE_32F_FAST_8I;
  problem.scaleType = desc.scaleType;
}

void requireStorable(const Problem& problem, DataType type, const char* name) {
  if (problem.finishesInDouble() ? type != problem.d.type : !isStored(type))
    refuseBesideD(problem, type, name);
}

void requireWide(const Problem& problem, DataType type, const char* name) {
  if (isQuantised(type)) refuseBesideD(problem, type, name);
  requireStorable(problem, type, name);
}

DataType biasTypeOf(const MatmulDesc& desc, const Problem& problem, weftLtMatrixLayout_t c) {
  if (desc.biasType >= 0) return static_cast<DataType>(desc.biasType);
  require(
      !isFp8(problem.weight.type) || !isFp8(problem.tokens.type) || problem.d.type != WEFTLT_R_32F,
      "WEFTLT_MATMUL_DESC_BIAS_DATA_TYPE is not set; with FP8 A and B and an f32 D it must "
      "be, since cuBLASLt reads the bias as WEFTLT_R_16BF, and weftLt 0.1 read it as WEFTLT_R_32F");
  if (!isFp8(problem.d.type)) return problem.d.type == WEFTLT_R_8I ? WEFTLT_R_32F : problem.d.type;
  return c != nullptr && read<Layout>(c, "Cdesc").type == WEFTLT_R_16F ? WEFTLT_R_16F
                                                                       : WEFTLT_R_16BF;
}

}  // namespace weftlt::api
