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

// CDNA's matrix cores take fp32 and fp64, and the first generation's only fp32. RDNA's take neither.
#if HAS_MATRIX == FROM_AMD && !(defined(__gfx90a__) || defined(__gfx940__) || defined(__gfx941__) || \
                                defined(__gfx942__) || defined(__gfx950__) || (defined(__gfx908__) && !FP64))
#undef HAS_MATRIX
#define HAS_MATRIX 0
#endif

// The instruction leaves each thread four results for its own line of the second operand, so that is given the rows.
#if HAS_MATRIX == FROM_AMD
#define MATRIX_LINES 16
#define MATRIX_DEPTHS 1
#define matrix_line() (thread_index() % 16)
#define matrix_depth() (thread_index() % 64 / 16)
#define matrix_result_line(n) (FP64 ? matrix_depth() + 4 * (n) : 4 * matrix_depth() + (n))
typedef scalar four_scalars __attribute__((ext_vector_type(4)));
FUNCTION void add_matrix_row(real row, real column, real *sums) {
    four_scalars four = {sums[0], sums[1], sums[2], sums[3]};
#if FP64
    four = __builtin_amdgcn_mfma_f64_16x16x4f64(column, row, four, 0, 0, 0);
#else
    four = __builtin_amdgcn_mfma_f32_16x16x4f32(column, row, four, 0, 0, 0);
#endif
    sums[0] = four.x, sums[1] = four.y, sums[2] = four.z, sums[3] = four.w;
}
FUNCTION void hardware_matrix_product(const real *a, const real *b, const real *column, real *a_sums, real *b_sums) {
    add_matrix_row(a[0], column[0], a_sums);
    add_matrix_row(b[0], column[0], b_sums);
}
#endif
