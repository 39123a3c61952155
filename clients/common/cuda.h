// The CUDA runtime with exceptions and destructors.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <stdexcept>
#include <string>

namespace weftlt::client {

inline void check(cudaError_t error) {
  if (error != cudaSuccess)
    throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(error));
}

/// The work that a function puts on a stream, captured to be launched later.
class Graph {
 public:
  template <class Function>
  Graph(cudaStream_t stream, const Function& enqueue) : stream_(stream) {
    cudaGraph_t graph = nullptr;
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    try {
      enqueue();
    } catch (...) {
      cudaStreamEndCapture(stream, &graph);
      throw;
    }
    check(cudaStreamEndCapture(stream, &graph));
    const std::shared_ptr<CUgraph_st> owner(graph, cudaGraphDestroy);
    cudaGraphExec_t executable = nullptr;
    check(cudaGraphInstantiate(&executable, graph, 0));
    executable_.reset(executable, cudaGraphExecDestroy);
  }

  void launch() const { check(cudaGraphLaunch(executable_.get(), stream_)); }

 private:
  cudaStream_t stream_;
  std::shared_ptr<CUgraphExec_st> executable_;
};

}  // namespace weftlt::client
