// A GemmSpec with its memory and descriptors, ready to run and to be judged.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "common/device.h"
#include "common/gemm_spec.h"
#include "common/tensor.h"

namespace weftlt::client {

/// The arguments of weftLtMatmul that point to matrices.
struct GemmPointers {
  const void* a;
  const void* b;
  const void* c;
  void* d;
  /// If set, these take the place of the descriptor's.
  const weftLtScales_t* scalesA = nullptr;
  const void* groups = nullptr;
};

/// The descriptors alone, which are enough to ask about kernels.
class GemmProblem {
 public:
  /// Throws what the library would refuse.
  GemmProblem(Device device, const GemmSpec& spec);

  const GemmSpec& spec() const { return spec_; }
  const Device& device() const { return device_; }
  MatmulDesc& desc() { return desc_; }

  /// Every algo that can run this, best first.
  std::vector<weftLtMatmulHeuristicResult_t> algos(std::size_t workspaceBytes = 0) const;

  /// Throws if there is no such kernel, or if it cannot run this.
  weftLtMatmulHeuristicResult_t algoById(int id) const;

  /// The line of a tuning file that chooses `algo` for this.
  std::string tuningEntry(const weftLtMatmulAlgo_t& algo) const;

 protected:
  Device device_;
  Expr tree_;
  GemmSpec spec_;
  MatmulDesc desc_;
  Layout layoutA_, layoutB_, layoutC_, layoutD_;
};

class Gemm : public GemmProblem {
 public:
  /// A `lender`, whose A is stored in the same way, saves making one.
  Gemm(Device device, const GemmSpec& spec, const Gemm* lender = nullptr);
  Gemm(Gemm&&) = default;

  /// The inputs, before any swizzling. After changing A or B, call pack().
  Matrix a, b, c, bias, rowAlpha, rowScale, residual;
  Matrix d, aux;
  /// A and B as the library gets them.
  Matrix packedA, packedB;
  Scales scalesA, scalesB;

  /// A, unless B alone is swizzled.
  const Matrix& weight() const { return spec_.b.swizzle && !spec_.a.swizzle ? packedB : packedA; }

  void pack();

  /// What the last run gave, if the spec asks for it.
  double amax() const { return scalars_.get(kAmax, 0); }

  /// Resets D, runs, and waits. A null algo leaves the choice to the library.
  void run(const weftLtMatmulAlgo_t* algo = nullptr, const Buffer& workspace = {});

  GemmPointers pointers() const;

  /// Only the call, on these or on other copies of the matrices.
  weftLtStatus_t launch(const GemmPointers& pointers, const weftLtMatmulAlgo_t* algo,
                        const Buffer& workspace = {}, weftLtStream_t stream = nullptr) const;

  reference::Verdict judge(reference::Sample sample = {}) const;

  /// A loose check that another library's result, however it rounds, is of this problem.
  bool resembles(const reference::View& result) const;

 private:
  enum Scalar : std::uint8_t { kScaleC, kScaleD, kAmax, kScalarCount };

  void bindResidual();
  void bindScales();
  reference::Operands operandsWith(const reference::View& result) const;

  std::vector<Tensor> treeTensors_;
  std::vector<weftLtTensor_t> treeOperands_;
  Matrix scalars_;
  Buffer groups_;
  std::array<Buffer, 4> pointerArrays_;
  std::string_view lastKernel_;
  alignas(double) std::array<std::byte, sizeof(double)> alpha_{}, beta_{};
};

}  // namespace weftlt::client
