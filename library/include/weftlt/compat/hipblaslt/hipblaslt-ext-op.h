/* hipBLASLt's operations other than the matmul. Only the amax runs, on a CPU; the rest refuse. */
#ifndef WEFTLT_COMPAT_HIPBLASLT_EXT_OP_H
#define WEFTLT_COMPAT_HIPBLASLT_EXT_OP_H

#include "hipblaslt.h"

#define hipblasltExtAMax weftLtHipblasExtAMax
#define hipblasltExtAMaxWithScale weftLtHipblasExtAMaxWithScale
#define hipblasltExtLayerNorm weftLtHipblasExtLayerNorm
#define hipblasltExtSoftmax weftLtHipblasExtSoftmax

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

hipblasStatus_t hipblasltExtAMax(hipDataType type, hipDataType outputType, void* output,
                                 void* input, uint32_t m, uint32_t n, hipStream_t stream);
hipblasStatus_t hipblasltExtAMaxWithScale(hipDataType, hipDataType, hipDataType, void*, void*,
                                          void*, void*, uint32_t, uint32_t, hipStream_t);
hipblasStatus_t hipblasltExtLayerNorm(hipDataType, void*, void*, void*, void*, uint32_t, uint32_t,
                                      float, void*, void*, hipStream_t);
hipblasStatus_t hipblasltExtSoftmax(hipDataType, uint32_t, uint32_t, uint32_t, void*, void*,
                                    hipStream_t);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
