// Tokens whose lines are not aligned, as with K = 4001, cannot be copied asynchronously. A
// kernel reads each token many times, so it pays to copy them into the workspace first.
#pragma once

#include "core/kernel.h"
#include "cuda/copy.h"
#include "cuda/kernels/piece_reader.h"

namespace weftlt::cuda {

inline bool tokensAreAligned(const Problem& problem) {
  return !problem.tokens.swizzled && hasAlignedPieces(problem.tokens);
}

/// The copy that aligns the tokens, but for the target's address.
inline Copy aligningCopy(const Problem& problem) {
  constexpr Index kLineAlignment = 64;  // elements, so that a line starts a cache line
  const Matrix& tokens = problem.tokens;
  Matrix aligned = Matrix::dense(nullptr, tokens.type, tokens.outer, tokens.inner);
  aligned.outerStride = roundUp(tokens.inner, kLineAlignment);
  aligned.batchStride = tokens.batchStride != 0 ? aligned.outer * aligned.outerStride : 0;
  return {tokens, aligned, tokens.batchStride != 0 ? problem.batches : 1};
}

/// 0 if the tokens need no copy, or if it would not fit.
inline Index alignedTokenBytes(const Problem& problem) {
  if (tokensAreAligned(problem) || problem.tokens.indirect) return 0;
  const Copy copy = aligningCopy(problem);
  const Index lineBytes = copy.target.outerStride * elementBytes(copy.target.type);
  const Index lines = copy.target.outer * copy.batches;
  return lines <= roundDown(problem.workspaceBytes, kWorkspaceAlignment) / lineBytes
             ? roundUp(lines * lineBytes, kWorkspaceAlignment)
             : 0;
}

inline Index workspaceAfterTokens(const Problem& problem) {
  return problem.workspaceBytes - alignedTokenBytes(problem);
}

/// The problem with its tokens aligned, if the workspace allows. `launch` keeps the rest of that.
inline Problem alignTokens(Problem problem, Launch& launch) {
  const Index bytes = alignedTokenBytes(problem);
  if (bytes == 0) return problem;
  Copy copy = aligningCopy(problem);
  copy.target.data = launch.workspace;
  launchCopy(copy, launch.stream);
  problem.tokens = copy.target;
  launch.workspace += bytes;
  return problem;
}

}  // namespace weftlt::cuda
