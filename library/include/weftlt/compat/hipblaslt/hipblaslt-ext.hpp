// hipBLASLt's C++ API, over its C API. It needs C++17.
#pragma once

#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

#include "weftlt-ext-problem.hpp"

namespace hipblaslt_ext {

using Results = std::vector<hipblasLtMatmulHeuristicResult_t>;

#ifdef WEFTLT_COMPAT_HAS_HIP
using HipBufferDeleter = hipError_t (*)(void*);
using HipBufferPtr = std::unique_ptr<void, HipBufferDeleter>;
#endif

inline int getIndexFromAlgo(const hipblasLtMatmulAlgo_t& algo) {
  int index = 0;
  std::memcpy(&index, algo.data, sizeof index);
  return index;
}

inline std::string getKernelNameFromAlgo(hipblasLtHandle_t /*handle*/,
                                         const hipblasLtMatmulAlgo_t& algo) {
  const char* name = weftLtHipblasGetAlgoName(getIndexFromAlgo(algo));
  return name != nullptr ? name : "";
}

inline std::string getSolutionNameFromAlgo(hipblasLtHandle_t handle,
                                           const hipblasLtMatmulAlgo_t& algo) {
  return getKernelNameFromAlgo(handle, algo);
}

/// Indices that no algo has are left out. It fails if that is all of them.
inline hipblasStatus_t getAlgosFromIndex(hipblasLtHandle_t /*handle*/,
                                         const std::vector<int>& indices, Results& results) {
  results.clear();
  for (const int index : indices) {
    if (weftLtHipblasGetAlgoName(index) == nullptr) continue;
    results.push_back({{}, 0, HIPBLAS_STATUS_SUCCESS, 1, {}});
    std::memcpy(results.back().algo.data, &index, sizeof index);
  }
  if (!results.empty()) return HIPBLAS_STATUS_SUCCESS;
  return weftLtHipblasRefuse(HIPBLAS_STATUS_INVALID_VALUE, __func__,
                             "no algo has any of these indices; getAllAlgos lists weftLt's own");
}

inline hipblasStatus_t getAllAlgos(hipblasLtHandle_t handle, GemmType /*type*/,
                                   hipblasOperation_t opA, hipblasOperation_t opB,
                                   hipDataType typeA, hipDataType typeB, hipDataType typeC,
                                   hipDataType typeD, hipblasComputeType_t typeCompute,
                                   Results& results) {
  const GemmProblemType type(opA, opB, typeA, typeB, typeC, typeD, typeCompute);
  const weftlt::hip::Problem problem(type, weftlt::hip::denseShape(type, 1, 1, 1, 1), {}, {});
  const weftLtHipblasCall_t call = problem.call();
  std::vector<int> indices(weftlt::hip::Problem::kMostAlgos);
  int count = 0;
  const hipblasStatus_t status = weftLtHipblasListAlgos(
      handle, &call, static_cast<int>(indices.size()), indices.data(), &count);
  indices.resize(count);
  results.clear();
  return count > 0 ? getAlgosFromIndex(handle, indices, results) : status;
}

inline hipblasStatus_t matmulIsAlgoSupported(hipblasLtHandle_t handle, hipblasLtMatmulDesc_t desc,
                                             const void* /*alpha*/, hipblasLtMatrixLayout_t Adesc,
                                             hipblasLtMatrixLayout_t Bdesc, const void* /*beta*/,
                                             hipblasLtMatrixLayout_t Cdesc,
                                             hipblasLtMatrixLayout_t Ddesc,
                                             hipblasLtMatmulAlgo_t& algo, size_t& workspaceBytes) {
  const weftLtHipblasCall_t call = weftlt::hip::callOf(desc, Adesc, Bdesc, Cdesc, Ddesc);
  return weftLtHipblasCheckAlgo(handle, &call, &algo, &workspaceBytes);
}

/// Whether the library came with a kernel that was tuned for just these sizes. weftLt has none.
inline int matmulIsTuned(hipblasLtHandle_t handle, hipblasLtMatmulDesc_t desc,
                         hipblasLtMatrixLayout_t Adesc, hipblasLtMatrixLayout_t Bdesc,
                         hipblasLtMatrixLayout_t Cdesc, hipblasLtMatrixLayout_t Ddesc) {
  return handle && desc && Adesc && Bdesc && Cdesc && Ddesc ? 0 : -1;
}

inline hipblasStatus_t copyMatmul(hipblasLtMatmulDesc_t source, hipblasLtMatmulDesc_t target) {
  if (source == nullptr || target == nullptr)
    return weftLtHipblasRefuse(HIPBLAS_STATUS_NOT_INITIALIZED, __func__, "a descriptor is NULL");
  *target = *source;
  return HIPBLAS_STATUS_SUCCESS;
}

inline std::string gemmType2String(GemmType type) {
  return type == GemmType::HIPBLASLT_GEMM ? "gemm" : "grouped gemm";
}

/// Problems, and the algo that they run on.
class GemmInstance {
 public:
  GemmInstance(GemmInstance&&) noexcept = default;
  GemmInstance& operator=(GemmInstance&&) noexcept = default;
  virtual ~GemmInstance() = default;

  /// Several problems get the one algo that leaves each its own best kernel.
  hipblasStatus_t algoGetHeuristic(int requested, const GemmPreference& preference,
                                   Results& results) {
    results.clear();
    if (problems_.empty()) return refuseEmpty(__func__);
    if (problems_.size() == 1) return problems_[0].rank(handle_, requested, preference, results);
    hipblasLtMatmulAlgo_t any{};
    size_t bytes = 0;
    const hipblasStatus_t status = isAlgoSupported(any, bytes);
    if (status == HIPBLAS_STATUS_SUCCESS) results.push_back({any, bytes, status, 1, {}});
    return status == HIPBLAS_STATUS_NOT_SUPPORTED ? HIPBLAS_STATUS_SUCCESS : status;
  }

  hipblasStatus_t isAlgoSupported(hipblasLtMatmulAlgo_t& algo, size_t& workspaceBytes) {
    const hipblasStatus_t status = check(problems_, algo, workspaceBytes);
    if (status == HIPBLAS_STATUS_SUCCESS) algo.max_workspace_bytes = workspaceBytes;
    return status;
  }

  hipblasStatus_t isAlgoSupported(hipblasLtMatmulAlgo_t& algo, const GemmTuning& /*tuning*/,
                                  size_t& workspaceBytes) {
    return isAlgoSupported(algo, workspaceBytes);
  }

  /// `workspace` has the bytes that the heuristic or isAlgoSupported asked for.
  hipblasStatus_t initialize(const hipblasLtMatmulAlgo_t& algo, void* workspace,
                             bool /*useUserArgs*/ = true, hipStream_t /*stream*/ = nullptr) {
    size_t bytes = 0;
    const hipblasStatus_t status = check(problems_, algo, bytes);
    if (status != HIPBLAS_STATUS_SUCCESS) return status;
    algo_ = algo;
    workspace_ = workspace;
    return status;
  }

  hipblasStatus_t initialize(const hipblasLtMatmulAlgo_t& algo, const GemmTuning& /*tuning*/,
                             void* workspace, bool useUserArgs = true,
                             hipStream_t stream = nullptr) {
    return initialize(algo, workspace, useUserArgs, stream);
  }

  hipblasStatus_t run(hipStream_t stream, hipEvent_t start = nullptr, hipEvent_t stop = nullptr) {
    if (!record(start, stream)) return HIPBLAS_STATUS_INVALID_VALUE;
    const hipblasStatus_t status = launch(problems_, stream);
    return record(stop, stream) ? status : HIPBLAS_STATUS_INVALID_VALUE;
  }

  void setMaxWorkspaceBytes(size_t bytes) { maxWorkspaceBytes_ = bytes; }
  size_t getMaxWorkspaceBytes() const {
    return std::min(maxWorkspaceBytes_, algo_.max_workspace_bytes);
  }
  GemmType getGemmType() const { return kind_; }
  size_t getGemmCount() const { return problems_.size(); }
  std::string getSolutionName() const { return getSolutionNameFromAlgo(handle_, algo_); }
  std::string getKernelName() const { return getKernelNameFromAlgo(handle_, algo_); }

 protected:
  using Problems = std::vector<weftlt::hip::Problem>;

  GemmInstance(hipblasLtHandle_t handle, GemmType kind, const GemmProblemType& type)
      : handle_(handle), type_(type), kind_(kind) {}

  /// A problem that is well formed but not supported is kept, and then has no algos.
  hipblasStatus_t adopt(Problems problems) {
    size_t bytes = 0;
    const hipblasStatus_t status = check(problems, {}, bytes);
    const bool kept = status == HIPBLAS_STATUS_SUCCESS || status == HIPBLAS_STATUS_NOT_SUPPORTED;
    problems_ = kept ? std::move(problems) : Problems();
    if (kept) type_ = problems_[0].type();
    return kept ? HIPBLAS_STATUS_SUCCESS : status;
  }

  hipblasStatus_t check(const Problems& problems, const hipblasLtMatmulAlgo_t& algo,
                        size_t& mostBytes) const {
    if (problems.empty()) return refuseEmpty("hipblaslt_ext");
    mostBytes = 0;
    for (const auto& problem : problems) {
      const weftLtHipblasCall_t call = problem.call();
      size_t bytes = 0;
      const hipblasStatus_t status = weftLtHipblasCheckAlgo(handle_, &call, &algo, &bytes);
      if (status != HIPBLAS_STATUS_SUCCESS) return status;
      mostBytes = std::max(mostBytes, bytes);
    }
    return HIPBLAS_STATUS_SUCCESS;
  }

  hipblasStatus_t launch(const Problems& problems, hipStream_t stream) const {
    if (problems.empty()) return refuseEmpty("run");
    std::vector<weftLtHipblasCall_t> calls;
    calls.reserve(problems.size());
    for (const auto& problem : problems) calls.push_back(problem.call());
    return weftLtHipblasMatmuls(handle_, calls.size(), calls.data(), &algo_, workspace_,
                                getMaxWorkspaceBytes(), stream);
  }

  hipblasLtHandle_t handle_;
  GemmProblemType type_;
  Problems problems_;

 private:
  static hipblasStatus_t refuseEmpty(const char* function) {
    return weftLtHipblasRefuse(
        HIPBLAS_STATUS_INVALID_VALUE, function,
        "there is no problem; setProblem has not been called, or has failed");
  }

  static bool record(hipEvent_t event, [[maybe_unused]] hipStream_t stream) {
    if (event == nullptr) return true;
#ifdef WEFTLT_COMPAT_HAS_HIP
    if (hipEventRecord(event, stream) == hipSuccess) return true;
#endif
    weftLtHipblasRefuse(HIPBLAS_STATUS_INVALID_VALUE, "run", "HIP cannot record the event");
    return false;
  }

  GemmType kind_;
  hipblasLtMatmulAlgo_t algo_{};
  void* workspace_ = nullptr;
  size_t maxWorkspaceBytes_ = SIZE_MAX;
};

class Gemm : public GemmInstance {
 public:
  Gemm(hipblasLtHandle_t handle, hipblasOperation_t opA, hipblasOperation_t opB, hipDataType typeA,
       hipDataType typeB, hipDataType typeC, hipDataType typeD, hipblasComputeType_t typeCompute)
      : GemmInstance(handle, GemmType::HIPBLASLT_GEMM,
                     {opA, opB, typeA, typeB, typeC, typeD, typeCompute}) {}

  Gemm(hipblasLtHandle_t handle, hipblasLtMatmulDesc_t desc, const void* alpha, const void* A,
       hipblasLtMatrixLayout_t Adesc, const void* B, hipblasLtMatrixLayout_t Bdesc,
       const void* beta, const void* C, hipblasLtMatrixLayout_t Cdesc, void* D,
       hipblasLtMatrixLayout_t Ddesc)
      : GemmInstance(handle, GemmType::HIPBLASLT_GEMM, {}) {
    setProblem(desc, alpha, A, Adesc, B, Bdesc, beta, C, Cdesc, D, Ddesc);
  }

  hipblasStatus_t setProblem(int64_t m, int64_t n, int64_t k, int64_t batches,
                             const GemmEpilogue& epilogue, const GemmInputs& inputs) {
    return adopt({{type_, weftlt::hip::denseShape(type_, m, n, k, batches), epilogue, inputs}});
  }

  hipblasStatus_t setProblem(int64_t m, int64_t n, int64_t k, int64_t batches, int64_t lda,
                             int64_t ldb, int64_t ldc, int64_t ldd, int64_t strideA,
                             int64_t strideB, int64_t strideC, int64_t strideD,
                             const GemmEpilogue& epilogue, const GemmInputs& inputs,
                             const GemmProblemType& type) {
    return adopt({{type,
                   {m, n, k, batches, {lda, ldb, ldc, ldd}, {strideA, strideB, strideC, strideD}},
                   epilogue,
                   inputs}});
  }

  hipblasStatus_t setProblem(hipblasLtMatmulDesc_t desc, const void* alpha, const void* A,
                             hipblasLtMatrixLayout_t Adesc, const void* B,
                             hipblasLtMatrixLayout_t Bdesc, const void* beta, const void* C,
                             hipblasLtMatrixLayout_t Cdesc, void* D,
                             hipblasLtMatrixLayout_t Ddesc) {
    return adopt(
        {{weftlt::hip::callOf(desc, Adesc, Bdesc, Cdesc, Ddesc), alpha, A, B, beta, C, D}});
  }

  GemmProblemType getProblemTypes() const { return type_; }
  GemmProblemType getProblemTypesV2() const { return type_; }
};

class GroupedGemm : public GemmInstance {
  using Sizes = std::vector<int64_t>;
  using Pointers = std::vector<void*>;
  using Layouts = std::vector<hipblasLtMatrixLayout_t>;

 public:
  GroupedGemm(hipblasLtHandle_t handle, hipblasOperation_t opA, hipblasOperation_t opB,
              hipDataType typeA, hipDataType typeB, hipDataType typeC, hipDataType typeD,
              hipblasComputeType_t typeCompute)
      : GemmInstance(handle, GemmType::HIPBLASLT_GROUPED_GEMM,
                     {opA, opB, typeA, typeB, typeC, typeD, typeCompute}) {}

  GroupedGemm(hipblasLtHandle_t handle, const std::vector<hipblasLtMatmulDesc_t>& descs,
              const Pointers& alpha, const Pointers& A, const Layouts& Adescs, const Pointers& B,
              const Layouts& Bdescs, const Pointers& beta, const Pointers& C, const Layouts& Cdescs,
              const Pointers& D, const Layouts& Ddescs)
      : GemmInstance(handle, GemmType::HIPBLASLT_GROUPED_GEMM, {}) {
    setProblem(descs, alpha, A, Adescs, B, Bdescs, beta, C, Cdescs, D, Ddescs);
  }

  hipblasStatus_t setProblem(const Sizes& m, const Sizes& n, const Sizes& k, const Sizes& batches,
                             const std::vector<GemmEpilogue>& epilogues,
                             const std::vector<GemmInputs>& inputs) {
    if (epilogues.empty() || !haveOneLength(m, n, k, batches, inputs)) return refuseLengths();
    Problems problems;
    for (size_t i = 0; i < m.size(); ++i)
      problems.emplace_back(type_, weftlt::hip::denseShape(type_, m[i], n[i], k[i], batches[i]),
                            epilogueOf(epilogues, i), inputs[i]);
    return adopt(std::move(problems));
  }

  hipblasStatus_t setProblem(const Sizes& m, const Sizes& n, const Sizes& k, const Sizes& batches,
                             const Sizes& lda, const Sizes& ldb, const Sizes& ldc, const Sizes& ldd,
                             const Sizes& strideA, const Sizes& strideB, const Sizes& strideC,
                             const Sizes& strideD, const std::vector<GemmEpilogue>& epilogues,
                             const std::vector<GemmInputs>& inputs, const GemmProblemType& type) {
    if (epilogues.empty() || !haveOneLength(m, n, k, batches, lda, ldb, ldc, ldd, strideA, strideB,
                                            strideC, strideD, inputs))
      return refuseLengths();
    Problems problems;
    for (size_t i = 0; i < m.size(); ++i) {
      const weftlt::hip::Shape shape{m[i],
                                     n[i],
                                     k[i],
                                     batches[i],
                                     {lda[i], ldb[i], ldc[i], ldd[i]},
                                     {strideA[i], strideB[i], strideC[i], strideD[i]}};
      problems.emplace_back(type, shape, epilogueOf(epilogues, i), inputs[i]);
    }
    return adopt(std::move(problems));
  }

  hipblasStatus_t setProblem(const std::vector<hipblasLtMatmulDesc_t>& descs, const Pointers& alpha,
                             const Pointers& A, const Layouts& Adescs, const Pointers& B,
                             const Layouts& Bdescs, const Pointers& beta, const Pointers& C,
                             const Layouts& Cdescs, const Pointers& D, const Layouts& Ddescs) {
    if (!haveOneLength(descs, alpha, A, Adescs, B, Bdescs, beta, C, Cdescs, D, Ddescs))
      return refuseLengths();
    Problems problems;
    for (size_t i = 0; i < descs.size(); ++i)
      problems.emplace_back(
          weftlt::hip::callOf(descs[i], Adescs[i], Bdescs[i], Cdescs[i], Ddescs[i]), alpha[i], A[i],
          B[i], beta[i], C[i], D[i]);
    return adopt(std::move(problems));
  }

  std::vector<GemmProblemType> getProblemTypes() const { return {type_}; }
  std::vector<GemmProblemType> getProblemTypesV2() const { return {type_}; }

  hipblasStatus_t getDefaultValueForDeviceUserArguments(void* hostArguments) const {
    if (hostArguments == nullptr || problems_.empty())
      return weftLtHipblasRefuse(HIPBLAS_STATUS_INVALID_VALUE, __func__,
                                 "the pointer is NULL, or there is no problem");
    auto* arguments = static_cast<UserArguments*>(hostArguments);
    for (const auto& problem : problems_)
      if (!problem.describe(*arguments++))
        return weftLtHipblasRefuse(
            HIPBLAS_STATUS_NOT_SUPPORTED, __func__,
            "UserArguments need sizes and strides of 32 bits, and a beta on the host");
    return HIPBLAS_STATUS_SUCCESS;
  }

  using GemmInstance::run;

  hipblasStatus_t run(void* deviceArguments, hipStream_t stream) {
    weftLtDeviceKind_t device = WEFTLT_DEVICE_CUDA;
    weftLtGetDevice(static_cast<weftLtHandle_t>(handle_), &device, nullptr);
    if (device != WEFTLT_DEVICE_CPU)
      return weftLtHipblasRefuse(HIPBLAS_STATUS_NOT_SUPPORTED, __func__,
                                 "weftLt supports UserArguments only on a CPU");
    if (deviceArguments == nullptr)
      return weftLtHipblasRefuse(HIPBLAS_STATUS_INVALID_VALUE, __func__,
                                 "the UserArguments are NULL");
    Problems problems = problems_;
    const auto* arguments = static_cast<const UserArguments*>(deviceArguments);
    for (auto& problem : problems)
      if (!problem.change(*arguments++))
        return weftLtHipblasRefuse(
            HIPBLAS_STATUS_NOT_SUPPORTED, __func__,
            "biasType or activationType has changed, or alpha is not 1 beside a scaleAlphaVec");
    return launch(problems, stream);
  }

 private:
  /// The last epilogue serves the rest of the problems.
  static const GemmEpilogue& epilogueOf(const std::vector<GemmEpilogue>& epilogues, size_t index) {
    return epilogues[std::min(index, epilogues.size() - 1)];
  }

  template <class First, class... Rest>
  static bool haveOneLength(const First& first, const Rest&... rest) {
    return ((rest.size() == first.size()) && ...);
  }

  hipblasStatus_t refuseLengths() {
    problems_.clear();
    return weftLtHipblasRefuse(HIPBLAS_STATUS_INVALID_VALUE, "setProblem",
                               "the vectors differ in length, or there is no epilogue");
  }
};

}  // namespace hipblaslt_ext
