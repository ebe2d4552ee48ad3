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
// The compiler is to use about this many registers for each thread, where its own choice is slower.
#define KERNEL_IN(registers) extern "C" __global__ void \
    __launch_bounds__(WORK_GROUP_SIZE, 65536 / (registers) / (WORK_GROUP_SIZE < 32 ? 32 : WORK_GROUP_SIZE))
#define FUNCTION __device__ __forceinline__
#define GLOBAL
#define LOCAL
#define CONSTANT const
#define COEFFICIENTS __device__ const scalar
#define LOCAL_ARRAY __shared__
#define RESTRICT __restrict__
#define UNROLL_ITEMS _Pragma("unroll")
#define HAS_PTX 1

#define group_index() blockIdx.x
#define thread_index() threadIdx.x
#define group_barrier() __syncthreads()

#define to_real(x) ((real)(x))
#define to_code(x) ((code)to_signed_word(x))
#define to_signed_word(x) ((signed_word)(x))
#define as_signed_word(x) ((signed_word)(x))

FUNCTION word lane_indices(void) { return 0; }
FUNCTION scalar sum_lanes(real x) { return x; }
FUNCTION word carry(word sum, word addend) { return sum < addend; }
