/* What the samples share: error checks, the choice of device, and memory that it can use. */
#ifndef WEFTLT_SAMPLE_H
#define WEFTLT_SAMPLE_H

#ifndef _POSIX_C_SOURCE
#define _POSIX_C_SOURCE 200112L /* NOLINT(bugprone-reserved-identifier): for posix_memalign */
#endif

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weftlt/weftlt.h>

#ifdef WEFTLT_HAVE_CUDA
#include <cuda_runtime_api.h>
#endif

/* NOLINTBEGIN(modernize-use-nullptr): this is C too. */

static inline void quit(const char* message) {
  fprintf(stderr, "%s\n", message);
  exit(EXIT_FAILURE);
}

static inline void check(weftLtStatus_t status) {
  if (status != WEFTLT_STATUS_SUCCESS) quit(weftLtGetLastErrorMessage());
}

static inline weftLtHandle_t createHandle(const char* backend) {
  weftLtHandle_t handle;
  if (strcmp(backend, "auto") == 0) {
    check(weftLtCreate(&handle));
  } else {
    const int cuda = strcmp(backend, "cuda") == 0;
    if (!cuda && strcmp(backend, "cpu") != 0) quit("--backend must be auto, cpu or cuda");
    check(weftLtCreateOn(&handle, cuda ? WEFTLT_DEVICE_CUDA : WEFTLT_DEVICE_CPU, 0));
  }
  return handle;
}

/* For a sample whose only flag is --backend. */
static inline weftLtHandle_t handleFromArguments(int argc, char** argv) {
  if (argc != 1 && (argc != 3 || strcmp(argv[1], "--backend") != 0)) {
    quit("the only flag is --backend auto|cpu|cuda");
  }
  return createHandle(argc == 3 ? argv[2] : "cpu");
}

static inline int isOnGpu(weftLtHandle_t handle) {
  weftLtDeviceKind_t kind;
  check(weftLtGetDevice(handle, &kind, NULL));
  return kind == WEFTLT_DEVICE_CUDA;
}

#ifdef WEFTLT_HAVE_CUDA
#define ON_GPU(call) checkCuda(call)
static inline void checkCuda(cudaError_t error) {
  if (error != cudaSuccess) quit(cudaGetErrorString(error));
}
#else
#define ON_GPU(call) quit("this sample was built without CUDA")
#endif

/* Memory that both the host and the handle's device can use. Any alignment would work, but a packed
 * weight is read fastest from the start of a cache line. */
static inline void* allocate(weftLtHandle_t handle, size_t bytes) {
  void* memory = NULL;
  if (isOnGpu(handle)) {
    ON_GPU(cudaMallocManaged(&memory, bytes, cudaMemAttachGlobal));
  } else if (posix_memalign(&memory, 256, bytes) != 0) {
    quit("out of memory");
  }
  return memory;
}

static inline void release(weftLtHandle_t handle, void* memory) {
  if (isOnGpu(handle)) {
    ON_GPU(cudaFree(memory));
  } else {
    free(memory);
  }
}

/* Waits until the host may touch memory that the device has used. */
static inline void synchronize(weftLtHandle_t handle) {
  if (isOnGpu(handle)) ON_GPU(cudaDeviceSynchronize());
}

/* NOLINTEND(modernize-use-nullptr) */

#endif /* WEFTLT_SAMPLE_H */
