// The features that any OpenCL device may have: the native_* functions, and the sub-groups of two extensions.
#define FROM_STANDARD 1

#if HAS_EXP2 == FROM_STANDARD
FUNCTION real hardware_exp2(real x) { return native_exp2(x); }
#endif

#if HAS_LOG2 == FROM_STANDARD
FUNCTION real hardware_log2(real x) { return native_log2(x); }
#endif

#if HAS_SINCOS == FROM_STANDARD
FUNCTION real hardware_sin(real x) { return native_sin(x); }
FUNCTION real hardware_cos(real x) { return native_cos(x); }
#endif

#if HAS_ROOTS == FROM_STANDARD && FP64
// There are native functions only for fp32, whose range is too small. So they get only a number's first 20 bits of
// fraction, and integer arithmetic handles its exponent. A double's high word, minus REBIAS, is a float's bits shifted
// right by 3.
#define REBIAS ((1023u - 127) << 20)
FUNCTION uint32 high_word(real x) { return (uint32)(as_real_bits(x) >> 32); }
FUNCTION real widen(float x, uint32 exponent) {
    return as_real((real_bits)((uint64)((as_uint(x) >> 3) + REBIAS + exponent) << 32));
}
FUNCTION real rough_reciprocal(real x) {
    uint32 high = high_word(x), exponent = (high & 0xFFF00000u) - 0x3FF00000u;
    return widen(native_recip(as_float((high - exponent - REBIAS) << 3)), -exponent);
}
FUNCTION real rough_inverse_root(real x) {
    uint32 high = high_word(x), even_exponent = (high & 0x7FE00000u) - 0x40000000u;
    return widen(native_rsqrt(as_float((high - even_exponent - REBIAS) << 3)), -((int)even_exponent >> 1));
}
#elif HAS_ROOTS == FROM_STANDARD
FUNCTION real hardware_reciprocal(real x) { return native_recip(x); }
FUNCTION real hardware_inverse_root(real x) { return native_rsqrt(x); }
FUNCTION real hardware_root(real x) { return native_sqrt(x); }
#endif

#if HAS_SHUFFLE == FROM_STANDARD
#ifdef cl_intel_required_subgroup_size
#undef KERNEL_ATTRIBUTES
#define KERNEL_ATTRIBUTES __attribute__((intel_reqd_sub_group_size(WORK_GROUP_SIZE)))
#endif
// Other compilers choose each kernel's sub-group size for themselves.
#define is_one_wave() (get_max_sub_group_size() >= WORK_GROUP_SIZE)
#ifdef cl_intel_subgroups
FUNCTION real shuffle_from(real x, uint32 thread) { return intel_sub_group_shuffle(x, thread % WORK_GROUP_SIZE); }
#else
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
FUNCTION real shuffle_from(real x, uint32 thread) { return sub_group_shuffle(x, thread % WORK_GROUP_SIZE); }
#endif
#endif
