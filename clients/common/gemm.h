// A GemmSpec with its memory and descriptors, ready to run and to be judged.
#pragma once

#include <array>
#include <limits>
#include <vector>

#include "common/device.h"
#include "common/gemm_spec.h"
#include "common/tensor.h"

namespace weftlt::client {

/// A matrix and its memory, which starts as 0xFF bytes: NaN in every floating type. So a gap or a
/// padding byte that reaches a result spoils it.
struct Matrix : reference::View {
  Buffer buffer;

  Matrix() = default;
  Matrix(const Device& device, const reference::Shape& shape,
         Placement placement = Placement::aligned);

  Layout layout() const { return Layout(shape); }
};

/// The arguments of weftLtMatmul that point to matrices.
struct GemmPointers {
  const void* a;
  const void* b;
  const void* c;
  void* d;
};

class Gemm {
 public:
  /// Throws what the library would refuse before it allocates anything.
  Gemm(Device device, const GemmSpec& spec);
  Gemm(Gemm&&) = default;

  /// The inputs, before any swizzling. After changing A or B, call pack().
  Matrix a, b, c, bias, rowAlpha, rowScale, residual;
  Matrix d;
  /// A and B as the library gets them.
  Matrix packedA, packedB;

  const GemmSpec& spec() const { return spec_; }
  const Device& device() const { return device_; }
  MatmulDesc& desc() { return desc_; }

  /// A, unless B alone is swizzled.
  const Matrix& weight() const { return spec_.b.swizzle && !spec_.a.swizzle ? packedB : packedA; }

  void pack();

  /// Every algo that can run this, best first.
  std::vector<weftLtMatmulHeuristicResult_t> algos(std::size_t workspaceBytes = 0) const;

  /// Throws if there is no such kernel, or if it cannot run this.
  weftLtMatmulHeuristicResult_t algoById(int id) const;

  /// Resets D, runs, and waits. A null algo leaves the choice to the library.
  void run(const weftLtMatmulAlgo_t* algo = nullptr, const Buffer& workspace = {});

  GemmPointers pointers() const;

  /// Only the call, on these or on other copies of the matrices.
  weftLtStatus_t launch(const GemmPointers& pointers, const weftLtMatmulAlgo_t* algo,
                        const Buffer& workspace = {}, weftLtStream_t stream = nullptr) const;

  reference::Verdict judge(
      std::int64_t mostColumns = std::numeric_limits<std::int64_t>::max()) const;

  /// A loose check that another library's result, however it rounds, is of this problem.
  bool resembles(const reference::View& result) const;

 private:
  void bindResidual();

  Device device_;
  Expr tree_;
  std::vector<Tensor> treeTensors_;
  std::vector<weftLtTensor_t> treeOperands_;
  GemmSpec spec_;
  MatmulDesc desc_;
  Layout layoutA_, layoutB_, layoutC_, layoutD_;
  alignas(double) std::array<std::byte, sizeof(double)> alpha_{}, beta_{};
};

}  // namespace weftlt::client
