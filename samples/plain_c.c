/* D = A * B in C99, step by step as a cuBLASLt program does it. */
#include "sample.h"

int main(int argc, char** argv) {
  weftLtHandle_t handle = handleFromArguments(argc, argv);

  /* Column-major: A is 2 x 3, B is 3 x 2. */
  const float values[] = {1, 2, 3, 4, 5, 6};
  float* a = allocate(handle, sizeof values);
  float* b = allocate(handle, sizeof values);
  float* d = allocate(handle, 4 * sizeof(float));
  memcpy(a, values, sizeof values);
  memcpy(b, values, sizeof values);

  weftLtMatrixLayout_t aLayout, bLayout, dLayout;
  check(weftLtMatrixLayoutCreate(&aLayout, WEFTLT_R_32F, 2, 3, 2));
  check(weftLtMatrixLayoutCreate(&bLayout, WEFTLT_R_32F, 3, 2, 3));
  check(weftLtMatrixLayoutCreate(&dLayout, WEFTLT_R_32F, 2, 2, 2));
  weftLtMatmulDesc_t desc;
  check(weftLtMatmulDescCreate(&desc, WEFTLT_COMPUTE_32F, WEFTLT_R_32F));

  weftLtMatmulPreference_t preference;
  weftLtMatmulHeuristicResult_t best;
  int found = 0;
  check(weftLtMatmulPreferenceCreate(&preference));
  check(weftLtMatmulAlgoGetHeuristic(handle, desc, aLayout, bLayout, dLayout, dLayout, preference,
                                     1, &best, &found));

  const float alpha = 1, beta = 0;
  check(weftLtMatmul(handle, desc, &alpha, a, aLayout, b, bLayout, &beta, d, dLayout, d, dLayout,
                     &best.algo, NULL, 0, NULL));
  synchronize(handle);
  printf("%s: D = [%g %g; %g %g]\n", weftLtMatmulAlgoGetName(&best.algo), d[0], d[2], d[1], d[3]);
  const int right = d[0] == 22 && d[1] == 28 && d[2] == 49 && d[3] == 64;

  check(weftLtMatmulPreferenceDestroy(preference));
  check(weftLtMatmulDescDestroy(desc));
  check(weftLtMatrixLayoutDestroy(aLayout));
  check(weftLtMatrixLayoutDestroy(bLayout));
  check(weftLtMatrixLayoutDestroy(dLayout));
  release(handle, a);
  release(handle, b);
  release(handle, d);
  check(weftLtDestroy(handle));
  return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
