// CUDA C++, under the names that the OpenCL dialect defines. Every type holds one item.
#if FP64
typedef double scalar;
typedef long long scalar_bits;
#define REAL(literal) literal
#define as_real(x) __longlong_as_double(x)
#define as_real_bits(x) __double_as_longlong(x)
#else
typedef float scalar;
typedef int scalar_bits;
#define REAL(literal) literal##f
#define as_real(x) __int_as_float(x)
#define as_real_bits(x) __float_as_int(x)
#endif

typedef unsigned int uint32;
typedef unsigned long long uint64;
typedef scalar real;
typedef scalar_bits real_bits;
typedef uint32 word;
typedef int signed_word;
typedef unsigned char code;

// Work-groups that share their items are few and long, so each may have all the registers that it can use.
#define KERNEL extern "C" __global__ void __launch_bounds__(WORK_GROUP_SIZE, SHARED_ITEMS)
// KERNEL_IN(registers) asks for about that many registers for each thread, where the compiler's own choice is slower.
// CUDA takes that as a number of blocks for each SM, and ignores a number that is too high. So SM_HOLDS gives the most
// blocks that this architecture's SM holds. Every SM holds at least 16 blocks and 1,024 threads.
#if __CUDA_ARCH__ < 750 || __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000 || __CUDA_ARCH__ == 1030
#define SM_HOLDS(threads) LESSER(32, 2048 / (threads))
#elif __CUDA_ARCH__ == 890 || (__CUDA_ARCH__ >= 1100 && __CUDA_ARCH__ <= 1210)
#define SM_HOLDS(threads) LESSER(24, 1536 / (threads))
#else
#define SM_HOLDS(threads) LESSER(16, 1024 / (threads))
#endif
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define BLOCK_THREADS (WORK_GROUP_SIZE < 32 ? 32 : WORK_GROUP_SIZE)
#define KERNEL_IN(registers) extern "C" __global__ void \
    __launch_bounds__(WORK_GROUP_SIZE, LESSER(65536 / (registers) / BLOCK_THREADS, SM_HOLDS(BLOCK_THREADS)))
#define FUNCTION __device__ __forceinline__
#define GLOBAL
#define LOCAL
#define CONSTANT const
#define COEFFICIENTS __device__ const scalar
// A 64-bit constant doesn't fit in an instruction. COEFFICIENTS take two instructions to build, and these take a load.
#define LOADED_COEFFICIENTS __constant__ scalar
#define LOCAL_ARRAY __shared__
#define RESTRICT __restrict__
#define UNROLL_ITEMS _Pragma("unroll")
#define ON_GPU 1

#define group_index() blockIdx.x
#define thread_index() threadIdx.x
#define group_barrier() __syncthreads()
#define local_barrier() __syncthreads()

#define splat(x) ((real)(x))
#define splat_word(x) ((word)(x))
#define splat_bits(x) ((real_bits)(x))
#define to_real(x) ((real)(x))
#define to_code(x) ((code)to_signed_word(x))
#define to_signed_word(x) ((signed_word)(x))
#define as_signed_word(x) ((signed_word)(x))
#define as_float(x) __uint_as_float(x)
#define as_uint(x) __float_as_uint(x)
#define as_uint2(x) make_uint2((uint32)(x), (uint32)((x) >> 32))

#define native_exp2(x) exp2f(x)
#define native_log2(x) __log2f(x)
#define native_sin(x) __sinf(x)
#define native_cos(x) __cosf(x)
#define native_recip(x) __fdividef(1, x)
#define native_rsqrt(x) rsqrtf(x)
#define native_sqrt(x) sqrtf(x)

FUNCTION real fused(real a, real b, real c) { return fma(a, b, c); }
FUNCTION word lane_indices(void) { return 0; }
FUNCTION scalar sum_lanes(real x) { return x; }
FUNCTION word carry(word sum, word addend) { return sum < addend; }
