// A kernel and the emulator could share one wrong idea of the hardware, and agree. CuTe's
// descriptions of the same instructions are an independent source, and run on the host.
#include <gtest/gtest.h>

#include <cute/tensor.hpp>
// The others need tensor.hpp first.
#include <cute/atom/copy_traits_sm75.hpp>
#include <cute/atom/copy_traits_sm90.hpp>
#include <cute/atom/mma_traits_sm80.hpp>
#include <cute/atom/mma_traits_sm89.hpp>
#include <cute/atom/mma_traits_sm90_gmma.hpp>

#include "cuda/kernels/wgmma_descriptor.h"
#include "emulator/fragments.h"

namespace weftlt::emulator {
namespace {

using cute::Int;
namespace gmma = cute::SM90::GMMA;

/// CuTe maps (thread, value) to a column-major index.
template <class Layout>
void expectSameFragments(Coordinate (*model)(int, int), int rows) {
  const Layout layout;
  for (int thread = 0; thread < cute::size<0>(layout); ++thread) {
    for (int value = 0; value < cute::size<1>(layout); ++value) {
      const auto [row, col] = model(thread, value);
      ASSERT_EQ(row + col * rows, layout(thread, value)) << thread << ", " << value;
    }
  }
}

template <class Instruction>
void expectSameMma() {
  using Traits = cute::MMA_Traits<Instruction>;
  expectSameFragments<typename Traits::ALayout>(mmaA, 16);
  expectSameFragments<typename Traits::BLayout>(mmaB, 8);
  expectSameFragments<typename Traits::CLayout>(sumOf, 16);
}

TEST(CuTe, AgreesOnMma) {
  expectSameMma<cute::SM80_16x8x16_F32F16F16F32_TN>();
  expectSameMma<cute::SM80_16x8x16_F32BF16BF16F32_TN>();
}

template <class Instruction>
void expectSameMmaOfBytes() {
  using Traits = cute::MMA_Traits<Instruction>;
  expectSameFragments<typename Traits::ALayout>(asBytes<mmaA>, 16);
  expectSameFragments<typename Traits::BLayout>(asBytes<mmaB>, 8);
  expectSameFragments<typename Traits::CLayout>(sumOf, 16);
}

TEST(CuTe, AgreesOnMmaOfIntegersAndOfFp8) {
  expectSameMmaOfBytes<cute::SM80_16x8x32_S32S8U8S32_TN>();
  expectSameMmaOfBytes<cute::SM89_16x8x32_F32E4M3E5M2F32_TN>();
}

TEST(CuTe, AgreesOnWgmmasOperandInRegisters) { expectSameFragments<gmma::ALayout_64x16>(mmaA, 64); }

TEST(CuTe, AgreesOnTransposingStmatrix) {
  using Traits = cute::Copy_Traits<cute::SM90_U16x8_STSM_T>;  // in bits
  for (int lane = 0; lane < 32; ++lane) {
    for (int value = 0; value < 8; ++value) {
      const auto [namer, element] = transposedTarget(lane, value);
      ASSERT_EQ(Traits::SrcLayout{}(lane, 16 * value), Traits::DstLayout{}(namer, 16 * element));
    }
  }
}

TEST(CuTe, AgreesOnWgmmasSums) {
  expectSameFragments<gmma::CLayout_64x16>(sumOf, 64);
  expectSameFragments<gmma::CLayout_64x32>(sumOf, 64);
  expectSameFragments<gmma::CLayout_64x64>(sumOf, 64);
  expectSameFragments<gmma::CLayout_64x128>(sumOf, 64);
  expectSameFragments<gmma::CLayout_64x256>(sumOf, 64);
}

TEST(CuTe, AgreesOnLdmatrix) {
  using Traits = cute::Copy_Traits<cute::SM75_U32x4_LDSM_N>;  // in bits
  for (int lane = 0; lane < 32; ++lane) {
    for (int reg = 0; reg < 4; ++reg) {
      const auto [namer, word] = ldmatrixSource(lane, reg);
      ASSERT_EQ(Traits::SrcLayout{}(namer, 32 * word), Traits::DstLayout{}(lane, 32 * reg));
    }
  }
}

/// For 64 lines x 16 of K. The kernel's descriptor must be CuTe's, and the model must find each
/// element through it where CuTe's layout has it.
template <class Layout>
void expectSameOperand(Layout layout, std::uint64_t (*describe)(std::uint32_t), int stepBytes) {
  alignas(1024) static std::uint16_t memory[8192];
  const auto whole = cute::make_tensor(cute::make_smem_ptr(&memory[0]), layout);
  for (int step = 0; step < 4; ++step) {
    const auto operand =
        cute::local_tile(whole, cute::Shape<Int<64>, Int<16>>{}, cute::make_coord(0, step));
    // On the host CuTe has no address in shared memory, and gives 0.
    ASSERT_EQ(describe(0), gmma::make_gmma_desc<gmma::Major::K>(operand).desc_);
    const Descriptor model{describe(step * stepBytes)};
    ASSERT_TRUE(model.modelled());
    for (int i = 0; i < 64 * 16; ++i) {
      ASSERT_EQ(model.address(i / 16, i % 16 * 2), 2 * (&operand(i / 16, i % 16) - memory));
    }
  }
}

TEST(CuTe, AgreesOnTheDescriptorOfSwizzledTokens) {
  expectSameOperand(cute::tile_to_shape(gmma::Layout_K_SW128_Atom<std::uint16_t>{},
                                        cute::Shape<Int<64>, Int<64>>{}),
                    cuda::swizzledDescriptor, 32);
}

TEST(CuTe, AgreesThatFp8HasTheSameDescriptor) {
  alignas(1024) static std::uint8_t memory[64 * 128];
  const auto whole =
      cute::make_tensor(cute::make_smem_ptr(&memory[0]),
                        cute::tile_to_shape(gmma::Layout_K_SW128_Atom<std::uint8_t>{},
                                            cute::Shape<Int<64>, Int<128>>{}));
  const auto operand =
      cute::local_tile(whole, cute::Shape<Int<64>, Int<32>>{}, cute::make_coord(0, 1));
  ASSERT_EQ(cuda::swizzledDescriptor(0), gmma::make_gmma_desc<gmma::Major::K>(operand).desc_);
  for (int i = 0; i < 64 * 32; ++i)
    ASSERT_EQ(Descriptor{cuda::swizzledDescriptor(32)}.address(i / 32, i % 32),
              &operand(i / 32, i % 32) - memory);
}

TEST(CuTe, AgreesOnTheDescriptorOfHalfPanels) {
  // The top eight rows of eight panels, each 64 deep.
  using Eights = cute::Shape<Int<8>, Int<8>>;
  using HalfPanels =
      cute::Layout<cute::Shape<Eights, Eights>,
                   cute::Stride<cute::Stride<Int<8>, Int<1024>>, cute::Stride<Int<1>, Int<128>>>>;
  expectSameOperand(
      HalfPanels{},
      [](std::uint32_t address) { return cuda::blockedDescriptor(address, 256, 2048); }, 512);
}

}  // namespace
}  // namespace weftlt::emulator
