// The features of AMD's GPUs, in Clang's built-in functions. Each is one instruction: unlike native_*, none is wrapped
// in scaling for subnormal numbers.
#define FROM_AMD 3

#if HAS_EXP2 == FROM_AMD
FUNCTION real hardware_exp2(real x) { return __builtin_amdgcn_exp2f(x); }
#endif

#if HAS_LOG2 == FROM_AMD
FUNCTION real hardware_log2(real x) { return __builtin_amdgcn_logf(x); }
#endif

// These instructions take their angle in turns.
#if HAS_SINCOS == FROM_AMD
FUNCTION real hardware_sin(real x) { return __builtin_amdgcn_sinf(x * 0.15915494309189535f); }
FUNCTION real hardware_cos(real x) { return __builtin_amdgcn_cosf(x * 0.15915494309189535f); }
#endif

#if HAS_ROOTS == FROM_AMD && FP64
FUNCTION real rough_reciprocal(real x) { return __builtin_amdgcn_rcp(x); }
FUNCTION real rough_inverse_root(real x) { return __builtin_amdgcn_rsq(x); }
#elif HAS_ROOTS == FROM_AMD
FUNCTION real hardware_reciprocal(real x) { return __builtin_amdgcn_rcpf(x); }
FUNCTION real hardware_inverse_root(real x) { return __builtin_amdgcn_rsqf(x); }
FUNCTION real hardware_root(real x) { return __builtin_amdgcn_sqrtf(x); }
#endif

#if HAS_MAXIMUM == FROM_AMD
FUNCTION real hardware_maximum(real a, real b) { return __builtin_fmax(a, b); }
#endif

// The work-group is one wave, of 32 threads or 64. The instruction moves 32 bits, and counts its lanes in bytes.
#if HAS_SHUFFLE == FROM_AMD
#define is_one_wave() 1
FUNCTION real shuffle_from(real x, uint32 thread) {
    int address = (int)(thread % WORK_GROUP_SIZE) * 4;
    real_bits bits = (uint32)__builtin_amdgcn_ds_bpermute(address, (int)as_real_bits(x));
#if FP64
    bits |= (uint64)__builtin_amdgcn_ds_bpermute(address, (int)(as_real_bits(x) >> 32)) << 32;
#endif
    return as_real(bits);
}
#endif
