/* weftLt: matrix multiplication for inference, on weights that are padded and swizzled once.
 *
 *     D (M x N) = epilogue(alpha * op(A) * op(B) + beta * C)
 *
 * Matrices are column-major unless their layout says otherwise. In inference A is the weight and N
 * is the number of tokens: a row-major [M, K] weight is a K x M matrix A with TRANSA = T, and a
 * row-major [N, K] activation is a K x N matrix B with TRANSB = N.
 *
 * A cuBLASLt program ports by renaming. A call that fails writes nothing, and
 * weftLtGetLastErrorMessage() says why. This header is C99; types and attributes are documented in
 * weftlt_types.h, and the operations around the matmul in weftlt_tensor.h.
 */
#ifndef WEFTLT_WEFTLT_H
#define WEFTLT_WEFTLT_H

#include <stdio.h>

#include "weftlt_tensor.h"
#include "weftlt_types.h"

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* ---- Version and errors ---- */

/** The loaded library's WEFTLT_VERSION. */
size_t weftLtGetVersion(void);

/** One part of the loaded library's version. */
weftLtStatus_t weftLtGetProperty(weftLtLibraryPropertyType_t type, int* value);

/** A status as it is spelled in C, such as "WEFTLT_STATUS_INVALID_VALUE". Never NULL. */
const char* weftLtGetStatusName(weftLtStatus_t status);

/** A status in a few words. Never NULL. */
const char* weftLtGetStatusString(weftLtStatus_t status);

/** This thread's last failure: the argument, its value and what would be right. Empty if there has
 * been none. The text stays until the thread's next failure. */
const char* weftLtGetLastErrorMessage(void);

/* ---- Handles ---- */

/** Makes a handle on the current CUDA device if one is usable, else on the CPU. */
weftLtStatus_t weftLtCreate(weftLtHandle_t* handle);

/** Makes a handle on one device; the CPU's index is 0. It starts no thread. It reads the tuning
 * file that WEFTLT_TUNING_FILE names, if any, and fails if that is missing or malformed.
 *
 * A CUDA handle needs sm_80 or later. It opens cuBLASLt when a plain matmul first needs it, from
 * WEFTLT_CUBLASLT_LIBRARY if that is set.
 *
 * A CPU handle reads two environment variables here. WEFTLT_NUM_THREADS is the first thread count.
 * WEFTLT_MAX_ISA rules out the kernels above scalar, avx2, avxvnni, avx512, avx512vnni, avx512bf16
 * or amx; or on Arm, above neon, neondot, neoni8mm or neonbf16. Unless that rules AMX out, a CPU
 * handle asks Linux to let the process use it, after which a signal stack needs
 * sysconf(_SC_MINSIGSTKSZ) bytes.
 */
weftLtStatus_t weftLtCreateOn(weftLtHandle_t* handle, weftLtDeviceKind_t kind, int index);

/** Frees a handle. NULL is allowed. Every call answers a handle that has been freed, or that is not
 * this library's, with WEFTLT_STATUS_NOT_INITIALIZED. */
weftLtStatus_t weftLtDestroy(weftLtHandle_t handle);

/** The device that a handle computes on. Either output may be NULL. */
weftLtStatus_t weftLtGetDevice(weftLtHandle_t handle, weftLtDeviceKind_t* kind, int* index);

/** Sets the most threads that a CPU call uses, the caller's included: 1 to 1024, or 0 for the
 * physical cores that this process may use, by its affinity and its control groups' quotas. Results
 * have the same bits at every count. */
weftLtStatus_t weftLtSetThreadCount(weftLtHandle_t handle, int threads);

/** The most threads that a CPU call uses. */
weftLtStatus_t weftLtGetThreadCount(weftLtHandle_t handle, int* threads);

/** Runs the handle's CPU work on the caller's threads, in at most weftLtGetThreadCount() tasks at a
 * time. NULL returns to the library's pool. Do not call this while the handle is in use. */
weftLtStatus_t weftLtSetParallelFor(weftLtHandle_t handle, weftLtParallelFor_t parallelFor,
                                    void* userData);

/* ---- Descriptors ----
 *
 * Layouts, matmul descriptors and preferences have the same five functions.
 *
 * Create allocates one and Destroy frees it; destroying NULL is allowed. Init fills storage of the
 * caller's, which needs no Destroy.
 *
 * SetAttribute and GetAttribute need sizeInBytes to be the size of the attribute's type.
 * GetAttribute stores that size in *sizeWritten, which may be NULL; with sizeInBytes = 0 it does
 * nothing else.
 */

/** A column-major rows x cols matrix, in a batch of one. */
weftLtStatus_t weftLtMatrixLayoutCreate(weftLtMatrixLayout_t* layout, weftLtDataType_t type,
                                        uint64_t rows, uint64_t cols, int64_t ld);
weftLtStatus_t weftLtMatrixLayoutInit(weftLtMatrixLayout_t layout, weftLtDataType_t type,
                                      uint64_t rows, uint64_t cols, int64_t ld);
weftLtStatus_t weftLtMatrixLayoutDestroy(weftLtMatrixLayout_t layout);
weftLtStatus_t weftLtMatrixLayoutSetAttribute(weftLtMatrixLayout_t layout,
                                              weftLtMatrixLayoutAttribute_t attr, const void* buf,
                                              size_t sizeInBytes);
weftLtStatus_t weftLtMatrixLayoutGetAttribute(weftLtMatrixLayout_t layout,
                                              weftLtMatrixLayoutAttribute_t attr, void* buf,
                                              size_t sizeInBytes, size_t* sizeWritten);

/** Bytes that a buffer of this layout needs, padding and batches included. The limit is 2^62. */
weftLtStatus_t weftLtMatrixLayoutGetSize(weftLtMatrixLayout_t layout, size_t* bytes);

/** A matmul with no transposes and no epilogue. scaleType is the type of alpha and beta. */
weftLtStatus_t weftLtMatmulDescCreate(weftLtMatmulDesc_t* desc, weftLtComputeType_t computeType,
                                      weftLtDataType_t scaleType);
weftLtStatus_t weftLtMatmulDescInit(weftLtMatmulDesc_t desc, weftLtComputeType_t computeType,
                                    weftLtDataType_t scaleType);
weftLtStatus_t weftLtMatmulDescDestroy(weftLtMatmulDesc_t desc);
weftLtStatus_t weftLtMatmulDescSetAttribute(weftLtMatmulDesc_t desc,
                                            weftLtMatmulDescAttributes_t attr, const void* buf,
                                            size_t sizeInBytes);
weftLtStatus_t weftLtMatmulDescGetAttribute(weftLtMatmulDesc_t desc,
                                            weftLtMatmulDescAttributes_t attr, void* buf,
                                            size_t sizeInBytes, size_t* sizeWritten);

/** A preference for no workspace, with pointers aligned to 256 bytes. */
weftLtStatus_t weftLtMatmulPreferenceCreate(weftLtMatmulPreference_t* pref);
weftLtStatus_t weftLtMatmulPreferenceInit(weftLtMatmulPreference_t pref);
weftLtStatus_t weftLtMatmulPreferenceDestroy(weftLtMatmulPreference_t pref);
weftLtStatus_t weftLtMatmulPreferenceSetAttribute(weftLtMatmulPreference_t pref,
                                                  weftLtMatmulPreferenceAttributes_t attr,
                                                  const void* buf, size_t sizeInBytes);
weftLtStatus_t weftLtMatmulPreferenceGetAttribute(weftLtMatmulPreference_t pref,
                                                  weftLtMatmulPreferenceAttributes_t attr,
                                                  void* buf, size_t sizeInBytes,
                                                  size_t* sizeWritten);

/* ---- Padding and swizzling ---- */

/** The table of weight formats, from index 0 on. NULL past its end. A type may have several rows,
 * which differ in their scales, and its first has the type's own name. */
const weftLtFormat_t* weftLtGetFormat(int index);

/** Copies the same rows x cols matrix into another order or type: it pads and swizzles in one
 * pass, or goes the way back.
 *
 * Every byte of a swizzled dst is written, apart from gaps between batches. A plain dst is written
 * only inside its rows and columns. f16, bf16, f32 and f64 convert to one
 * another, rounding once, to nearest even; a copy within one type keeps every bit. To pack a
 * transposed source, give it WEFTLT_ORDER_ROW. src and dst must not overlap.
 *
 * WEFTLT_R_16BF_LOSSLESS converts as bf16 does, but not with f64, and only a CPU makes it. Values
 * of too many different sizes do not fit. The call then returns WEFTLT_STATUS_NOT_SUPPORTED and
 * leaves dst as it was, and such a weight is to be kept in bf16.
 */
weftLtStatus_t weftLtRepack(weftLtHandle_t handle, weftLtMatrixLayout_t srcLayout, const void* src,
                            weftLtMatrixLayout_t dstLayout, void* dst, weftLtStream_t stream);

/** As weftLtRepack, but dst may be larger: src goes to its top left, and the rest becomes zero. */
weftLtStatus_t weftLtPad(weftLtHandle_t handle, weftLtMatrixLayout_t srcLayout, const void* src,
                         weftLtMatrixLayout_t dstLayout, void* dst, weftLtStream_t stream);

/* ---- Quantisation ----
 *
 * The quantised matrix is K x L, as a weight is under TRANSA = T and tokens are under TRANSB = N.
 * A plain 4-bit column is written in whole bytes, so an odd K leaves a zero after it.
 */

/** Bytes of the scales of a quantised layout, batches included, and of its zero points if it is to
 * have any. Either output may be NULL. The pointers in `scales` are not looked at. */
weftLtStatus_t weftLtScalesGetSize(weftLtMatrixLayout_t layout, const weftLtScales_t* scales,
                                   size_t* scaleBytes, size_t* zeroPointBytes);

/** As weftLtRepack, from f32, f16 or bf16 to an 8-bit or 4-bit type: code = src / scale + zero
 * point, rounded to nearest even and saturated. NULL scales are 1.
 *
 * A computed scale is the least of its type under which no value is off by more than half a step;
 * docs/types.md has the formulas. Computed scales need zero points for a 4U dst, and are not for
 * 8U. A NaN or an infinity makes NaN of all that shares its scale. Values that need an f16
 * scale above 65504 are refused; on a GPU, where the host cannot see them, they become NaN too.
 */
weftLtStatus_t weftLtQuantize(weftLtHandle_t handle, weftLtMatrixLayout_t srcLayout,
                              const void* src, weftLtMatrixLayout_t dstLayout, void* dst,
                              const weftLtScales_t* scales, weftLtScaleSource_t source,
                              weftLtStream_t stream);

/** As weftLtQuantize with WEFTLT_SCALES_COMPUTE, but for 8I, 4I and 4U it tries several scales for
 * each group of a line, and takes the one with the least squared error. That scale may be negative,
 * and may clip a value.
 *
 * importance is NULL, or K floats in the handle's memory, none negative, that weigh the errors. The
 * mean square of each of the layer's inputs suits best. */
weftLtStatus_t weftLtQuantizeBySearch(weftLtHandle_t handle, weftLtMatrixLayout_t srcLayout,
                                      const void* src, weftLtMatrixLayout_t dstLayout, void* dst,
                                      const weftLtScales_t* scales, const float* importance,
                                      weftLtStream_t stream);

/** The way back: dst = (src - zero point) * scale, in f32, f16 or bf16. It takes the block types
 * too, in either order, with no scales or with those of whole lines. */
weftLtStatus_t weftLtDequantize(weftLtHandle_t handle, weftLtMatrixLayout_t srcLayout,
                                const void* src, const weftLtScales_t* scales,
                                weftLtMatrixLayout_t dstLayout, void* dst, weftLtStream_t stream);

/* ---- Matmul ---- */

/** D = epilogue(alpha * op(A) * op(B) + beta * C), for each matrix of the batch.
 *
 * - Any sizes, any ld and any alignment of the element type work. Nothing outside the true extent
 *   of a plain matrix is read or written.
 * - With beta = 0, C is never read, and may be NULL. A NULL Cdesc is Ddesc. C may be D if their
 *   layouts match; D must not overlap anything else.
 * - With alpha = 0, A, B and their scales are never read, and may be NULL.
 * - K = 0 gives epilogue(beta * C). M = 0, N = 0 or an empty batch touches nothing.
 * - A NULL algo takes the heuristic's first choice.
 * - workspace may be NULL, and may hold anything. Some GPU kernels are faster with one. CPU kernels
 *   do not use it: each calling thread keeps a scratch buffer.
 * - On a GPU the work is queued on the stream, and the call can be captured in a graph.
 * - The same call gives the same bits on every run.
 */
weftLtStatus_t weftLtMatmul(weftLtHandle_t handle, weftLtMatmulDesc_t desc, const void* alpha,
                            const void* A, weftLtMatrixLayout_t Adesc, const void* B,
                            weftLtMatrixLayout_t Bdesc, const void* beta, const void* C,
                            weftLtMatrixLayout_t Cdesc, void* D, weftLtMatrixLayout_t Ddesc,
                            const weftLtMatmulAlgo_t* algo, void* workspace,
                            size_t workspaceSizeInBytes, weftLtStream_t stream);

/* ---- Plans ---- */

/** Checks a matmul, chooses its kernel and cuts up its work, once. Cdesc and algo may be NULL.
 *
 * The plan has copies of the descriptors, with their pointers to the bias, the scales and the like.
 * What those point to, and the handle, must last as long as the plan is run.
 *
 * threads is how many will call weftLtMatmulPlanRunAs, or 0 if none will. */
weftLtStatus_t weftLtMatmulPlanCreate(weftLtHandle_t handle, weftLtMatmulDesc_t desc,
                                      weftLtMatrixLayout_t Adesc, weftLtMatrixLayout_t Bdesc,
                                      weftLtMatrixLayout_t Cdesc, weftLtMatrixLayout_t Ddesc,
                                      const weftLtMatmulAlgo_t* algo, size_t workspaceSizeInBytes,
                                      int threads, weftLtMatmulPlan_t* plan);

/** NULL is allowed. */
weftLtStatus_t weftLtMatmulPlanDestroy(weftLtMatmulPlan_t plan);

/** As weftLtMatmul, on the handle's threads. Several callers may run one plan at once. */
weftLtStatus_t weftLtMatmulPlanRun(weftLtMatmulPlan_t plan, const void* alpha, const void* A,
                                   const void* B, const void* beta, const void* C, void* D,
                                   void* workspace, size_t workspaceSizeInBytes,
                                   weftLtStream_t stream);

/** The same, with the same bits, on CPU threads that the caller is running already.
 *
 * For each run, every one of the plan's threads calls this once, with its own number from 0 and
 * otherwise the same arguments. The inputs must be ready when the first calls. Each call returns
 * when all of D is written, and none waits for a thread that has not called yet. If the run fails,
 * just one of the calls says so. */
weftLtStatus_t weftLtMatmulPlanRunAs(weftLtMatmulPlan_t plan, int thread, const void* alpha,
                                     const void* A, const void* B, const void* beta, const void* C,
                                     void* D);

/* ---- Algos ---- */

/** Lists up to requestedAlgoCount algos that can run a problem, the fastest expected first. It
 * times nothing and allocates nothing. Cdesc and preference may be NULL. */
weftLtStatus_t weftLtMatmulAlgoGetHeuristic(weftLtHandle_t handle, weftLtMatmulDesc_t desc,
                                            weftLtMatrixLayout_t Adesc, weftLtMatrixLayout_t Bdesc,
                                            weftLtMatrixLayout_t Cdesc, weftLtMatrixLayout_t Ddesc,
                                            weftLtMatmulPreference_t preference,
                                            int requestedAlgoCount,
                                            weftLtMatmulHeuristicResult_t heuristicResultsArray[],
                                            int* returnAlgoCount);

/** Lists the ids of up to requestedAlgoCount kernels that the handle can run on these types. */
weftLtStatus_t weftLtMatmulAlgoGetIds(weftLtHandle_t handle, weftLtComputeType_t computeType,
                                      weftLtDataType_t scaleType, weftLtDataType_t Atype,
                                      weftLtDataType_t Btype, weftLtDataType_t Ctype,
                                      weftLtDataType_t Dtype, int requestedAlgoCount,
                                      int algoIdsArray[], int* returnAlgoCount);

/** Makes the algo of an id that weftLtMatmulAlgoGetIds lists for these types. */
weftLtStatus_t weftLtMatmulAlgoInit(weftLtHandle_t handle, weftLtComputeType_t computeType,
                                    weftLtDataType_t scaleType, weftLtDataType_t Atype,
                                    weftLtDataType_t Btype, weftLtDataType_t Ctype,
                                    weftLtDataType_t Dtype, int algoId, weftLtMatmulAlgo_t* algo);

/** Fills *result if the algo can run the problem; else returns WEFTLT_STATUS_NOT_SUPPORTED. */
weftLtStatus_t weftLtMatmulAlgoCheck(weftLtHandle_t handle, weftLtMatmulDesc_t desc,
                                     weftLtMatrixLayout_t Adesc, weftLtMatrixLayout_t Bdesc,
                                     weftLtMatrixLayout_t Cdesc, weftLtMatrixLayout_t Ddesc,
                                     const weftLtMatmulAlgo_t* algo,
                                     weftLtMatmulHeuristicResult_t* result);

/** The first line of a tuning file. Each further line is an entry. */
#define WEFTLT_TUNING_HEADING "weftlt-tuning 1"

/** Writes the line of a tuning file that makes algo the heuristic's first choice for this problem
 * on this hardware, with a zero after it and no line end. 512 bytes are enough. */
weftLtStatus_t weftLtMatmulAlgoGetTuningEntry(
    weftLtHandle_t handle, weftLtMatmulDesc_t desc, weftLtMatrixLayout_t Adesc,
    weftLtMatrixLayout_t Bdesc, weftLtMatrixLayout_t Cdesc, weftLtMatrixLayout_t Ddesc,
    const weftLtMatmulAlgo_t* algo, char* entry, size_t sizeInBytes);

/** Reads an algo's attribute, as a descriptor's GetAttribute does. */
weftLtStatus_t weftLtMatmulAlgoConfigGetAttribute(const weftLtMatmulAlgo_t* algo,
                                                  weftLtMatmulAlgoConfigAttributes_t attr,
                                                  void* buf, size_t sizeInBytes,
                                                  size_t* sizeWritten);

/** The name of an algo's kernel, such as "avx2_decode", the same in every release. NULL if algo is
 * not valid. */
const char* weftLtMatmulAlgoGetName(const weftLtMatmulAlgo_t* algo);

/* ---- Logging ----
 *
 * The log is off until WEFTLT_LOG_LEVEL, WEFTLT_LOG_MASK or a function below turns it on.
 *
 *     level  mask  lines
 *       1      1   each failure and warning
 *       2      2   each matmul and copy, with its sizes and kernel
 *       3      4   hints on speed
 *       4      8   each new handle's device, and how a CPU matmul is split between threads
 *       5     16   each call of the API
 *             32   each matmul, as a weftlt-bench command that runs it again
 *
 * A level includes those below it; a mask picks any set. Lines go to standard output, or to
 * WEFTLT_LOG_FILE, in whose name %i stands for the process id. The log never changes what a call
 * does: a line that cannot be written is dropped, and what a callback calls is not logged.
 */

/** Sets the level, 0 to 5. */
weftLtStatus_t weftLtLoggerSetLevel(int level);

/** Sets the mask. */
weftLtStatus_t weftLtLoggerSetMask(int mask);

/** Sends lines to a callback instead of the file. NULL undoes that. */
weftLtStatus_t weftLtLoggerSetCallback(weftLtLoggerCallback_t callback);

/** Sends lines to an open file, which stays the caller's. NULL is standard output. */
weftLtStatus_t weftLtLoggerSetFile(FILE* file);

/** Appends lines to the named file. */
weftLtStatus_t weftLtLoggerOpenFile(const char* logFile);

/** Turns the log off for the rest of the process. */
weftLtStatus_t weftLtLoggerForceDisable(void);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif /* WEFTLT_WEFTLT_H */
