// The OpenCL built-ins that the kernels call, written with Clang's own operations. This goes ahead of a kernel's text
// on a runtime whose library of built-ins was made for another CPU. finbench adds a line for each convert_TYPE, vloadN
// and vstoreN, since a macro can't define those names.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define OWN static inline __attribute__((overloadable, always_inline))

OWN float own_sqrt(float x) { return __builtin_sqrtf(x); }
OWN double own_sqrt(double x) { return __builtin_sqrt(x); }

#define OWN_ROOT(real, lanes) \
    OWN real own_sqrt(real x) { \
        _Pragma("unroll") for (int lane = 0; lane < lanes; lane++) x[lane] = own_sqrt(x[lane]); \
        return x; \
    }
#define OWN_SIGNS(real, bits, sign) \
    OWN real own_fabs(real x) { return __builtin_astype(__builtin_astype(x, bits) & ~sign, real); } \
    OWN real own_copysign(real x, real y) { \
        return __builtin_astype(__builtin_astype(own_fabs(x), bits) | (__builtin_astype(y, bits) & sign), real); \
    }
#define OWN_WIDTH(n) OWN_SIGNS(float##n, uint##n, (1u << 31)) OWN_SIGNS(double##n, ulong##n, (1ul << 63))
#define OWN_VECTORS(n) OWN_WIDTH(n) OWN_ROOT(float##n, n) OWN_ROOT(double##n, n)
OWN_WIDTH() OWN_VECTORS(2) OWN_VECTORS(3) OWN_VECTORS(4) OWN_VECTORS(8) OWN_VECTORS(16)

#define OWN_LOAD(n, offset, p) ({ \
        typedef __typeof__(((void)0, *(p))) own_vector __attribute__((ext_vector_type(n))); \
        own_vector own_v; \
        for (int own_lane = 0; own_lane < n; own_lane++) own_v[own_lane] = (p)[(offset) * n + own_lane]; \
        own_v; \
    })
#define OWN_STORE(n, x, offset, p) ({ \
        __typeof__(x) own_v = (x); \
        for (int own_lane = 0; own_lane < n; own_lane++) (p)[(offset) * n + own_lane] = own_v[own_lane]; \
    })
#define OWN_EITHER(a, b, takes_b) ({ __typeof__((a) + (b)) own_a = (a), own_b = (b); takes_b ? own_b : own_a; })

#undef sqrt
#undef rsqrt
#undef fabs
#undef copysign
#undef isfinite
#undef min
#undef max
#undef fmax
#undef vload
#undef vstore
#define sqrt own_sqrt
#define rsqrt(x) (1 / own_sqrt(x))
#define fabs own_fabs
#define copysign own_copysign
#define isfinite(x) (own_fabs(x) < INFINITY)
#define min(a, b) OWN_EITHER(a, b, own_b < own_a)
#define max(a, b) OWN_EITHER(a, b, own_a < own_b)
#define fmax(a, b) OWN_EITHER(a, b, own_a < own_b || own_a != own_a)
