// What CUDA's compiler knows without a header.

#include <ucontext.h>

#include <cmath>
#include <cstring>
#include <deque>
#include <functional>
#include <tuple>
#include <vector>

#define __device__
#define __global__
#define __forceinline__ inline
#define __shared__ static
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(threads)

static struct { unsigned x; } threadIdx, blockIdx, blockDim;

void __syncthreads();
inline int min(int a, int b) { return a < b ? a : b; }
inline float rsqrtf(float a) { return 1 / sqrtf(a); }
inline void atomicMax(int *place, int value) { *place = *place > value ? *place : value; }
