// black-scholes, for opencl in fp32. `finbench run --kernel` runs an edited copy.
#define FP64 0
#ifndef WORK_GROUP_SIZE
#define WORK_GROUP_SIZE 512
#endif
#ifndef ITEMS_PER_THREAD
#define ITEMS_PER_THREAD 1
#endif
#ifndef VECTOR_WIDTH
#define VECTOR_WIDTH 1
#endif
#ifndef SHARED_ITEMS
#define SHARED_ITEMS 0
#endif

// ---- dialect/opencl.h ----
// OpenCL C 1.2. `real`, `word` and `code` hold VECTOR_WIDTH items: one on a GPU, a SIMD register's worth on a CPU.
// `condition ? a : b` works on either, so kernels select where plain C would branch.
#pragma OPENCL FP_CONTRACT ON

#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)

#if FP64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define SCALAR double
#define SCALAR_BITS long
#define REAL(literal) literal
#else
#define SCALAR float
#define SCALAR_BITS int
#define REAL(literal) literal##f
#endif

#if VECTOR_WIDTH == 1
#define LANES(type) type
#else
#define LANES(type) JOIN(type, VECTOR_WIDTH)
#endif

typedef uint uint32;
typedef ulong uint64;
typedef SCALAR scalar;
typedef SCALAR_BITS scalar_bits;
typedef LANES(SCALAR) real;
typedef LANES(SCALAR_BITS) real_bits;
typedef LANES(uint) word;
typedef LANES(int) signed_word;
typedef LANES(ulong) long_word;
typedef LANES(uchar) code;

#define KERNEL __kernel __attribute__((reqd_work_group_size(WORK_GROUP_SIZE, 1, 1))) void
#define FUNCTION static inline __attribute__((always_inline))
#define GLOBAL __global
#define LOCAL __local
#define LOCAL_ARRAY __local
#define RESTRICT restrict

#define group_index() ((uint32)get_group_id(0))
#define thread_index() ((uint32)get_local_id(0))
#define group_barrier() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

#define to_real(x) JOIN(convert_, LANES(SCALAR))(x)
#define to_code(x) JOIN(convert_, LANES(uchar))(to_signed_word(x))
#define to_word(x) JOIN(convert_, LANES(uint))(x)
#define to_long_word(x) JOIN(convert_, LANES(ulong))(x)
#define to_signed_word(x) JOIN(convert_, LANES(int))(x)
#define as_signed_word(x) JOIN(as_, LANES(int))(x)
#define as_real(x) JOIN(as_, LANES(SCALAR))(x)
#define as_real_bits(x) JOIN(as_, LANES(SCALAR_BITS))(x)

// Only NVIDIA's own compiler defines this, and it accepts inline PTX, which takes no vectors.
#if defined(cl_nv_pragma_unroll) && VECTOR_WIDTH == 1
#define HAS_PTX 1
#else
#define HAS_PTX 0
#endif

#if VECTOR_WIDTH == 1
#define UNROLL_ITEMS _Pragma("unroll")
FUNCTION word lane_indices(void) { return 0; }
FUNCTION scalar sum_lanes(real x) { return x; }
FUNCTION word carry(word sum, word addend) { return sum < addend; }
#else
#define UNROLL_ITEMS
__constant uint lane_numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
FUNCTION word lane_indices(void) { return JOIN(vload, VECTOR_WIDTH)(0, lane_numbers); }
FUNCTION scalar sum_lanes(real x) {
    scalar lanes[VECTOR_WIDTH], sum = 0;
    JOIN(vstore, VECTOR_WIDTH)(x, 0, lanes);
    for (int lane = 0; lane < VECTOR_WIDTH; lane++) sum += lanes[lane];
    return sum;
}
// A true comparison is -1 in a vector.
FUNCTION word carry(word sum, word addend) { return JOIN(as_, LANES(uint))(-(sum < addend)); }
#endif

// ---- lib/items.h ----
// How a kernel meets its items. A work-group owns one tile of WORK_GROUP_SIZE * ITEMS_PER_THREAD * VECTOR_WIDTH
// items. The harness pads every column to whole tiles, so no load or store needs a bounds check.
// With SHARED_ITEMS, a work-group's threads all work on the same items, and its tile is that much smaller.
#define INPUT(type) GLOBAL const type *RESTRICT
#define OUTPUT(type) GLOBAL type *RESTRICT

// The index, in a column of `real`, of this thread's item number `turn`. Neighbouring threads get neighbours.
FUNCTION uint32 item_index(uint32 turn) {
    uint32 row = group_index() * ITEMS_PER_THREAD + turn;
    return SHARED_ITEMS ? row : row * WORK_GROUP_SIZE + thread_index();
}

// Each lane's position in the launch. Positions of `count` and more are padding.
FUNCTION word item_position(uint32 index) { return index * VECTOR_WIDTH + lane_indices(); }

// ---- lib/arithmetic.h ----
// Arithmetic whose fastest form depends on the device.

#if HAS_PTX
FUNCTION real fused(real a, real b, real c) { return fma(a, b, c); }

// The 64-bit product's low word, and its high word. Written in C, NVRTC adds a zero to each high word.
FUNCTION word multiply_wide(uint32 a, word b, word *high) {
    word low, upper;
    asm("{ .reg .u64 p; mul.wide.u32 p, %2, %3; mov.b64 {%0, %1}, p; }" : "=r"(low), "=r"(upper) : "r"(b), "r"(a));
    *high = upper;
    return low;
}
#else
// Fused where the device can do so quickly. OpenCL's fma() is emulated on the others.
FUNCTION real fused(real a, real b, real c) { return a * b + c; }

FUNCTION word multiply_wide(uint32 a, word b, word *high) {
    long_word product = to_long_word(b) * (uint64)a;
    *high = to_word(product >> 32);
    return to_word(product);
}
#endif

// The larger of two numbers. fmax's rule for NaN is free only in a GPU's fp32.
#if VECTOR_WIDTH == 1 && !FP64
FUNCTION real larger(real a, real b) { return fmax(a, b); }
#else
FUNCTION real larger(real a, real b) { return a > b ? a : b; }
#endif
FUNCTION real smaller(real a, real b) { return a < b ? a : b; }

// total + addend. Kahan's method: the caller adds what rounding `lost` to its next addend.
FUNCTION real add_keeping(real total, real addend, real *lost) {
    real sum = total + addend;
    *lost = addend - (sum - total);
    return sum;
}

// Reciprocal, square root and inverse square root of positive, normal numbers.
// NVIDIA's IEEE versions branch to a slow path for other inputs, which stops loads being issued ahead of them.
#if HAS_PTX && FP64
// The hardware gives about 20 bits, and one third-order step triples that.
FUNCTION real reciprocal(real x) {
    real y;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(y) : "d"(x));
    real error = 1 - x * y;
    return y + y * (error + error * error);
}
FUNCTION real inverse_root(real x) {
    real y;
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(y) : "d"(x));
    real error = 1 - x * y * y;
    return y + y * error * (REAL(0.5) + REAL(0.375) * error);
}
FUNCTION real root(real x) { return x * inverse_root(x); }
#elif HAS_PTX
// Each is within two units in the last place.
FUNCTION real reciprocal(real x) { real y; asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x)); return y; }
FUNCTION real inverse_root(real x) { real y; asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x)); return y; }
FUNCTION real root(real x) { real y; asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x)); return y; }
#else
FUNCTION real reciprocal(real x) { return 1 / x; }
FUNCTION real inverse_root(real x) { return rsqrt(x); }
FUNCTION real root(real x) { return sqrt(x); }
#endif

// ---- lib/polynomials.h ----
// Written by tools/fit_polynomials.py: edit that script, not this file.
#if FP64
// (e^x - 1) / x, for x in [-0.35, 0.35]; absolute error 3.6e-17
FUNCTION real exp_polynomial(real x) {
    real p = 2.5106262550879078e-08;
    p = p * x + 2.762773069846965e-07;
    p = p * x + 2.755725286336732e-06;
    p = p * x + 2.4801501014878055e-05;
    p = p * x + 1.9841269876840357e-04;
    p = p * x + 1.388888893514123e-03;
    p = p * x + 8.333333333325551e-03;
    p = p * x + 4.166666666656548e-02;
    p = p * x + 1.666666666666667e-01;
    p = p * x + 5.000000000000007e-01;
    p = p * x + 1.0e+00;
    return p;
}
// ln((1 + s) / (1 - s)) / s, with x = s^2, for x in [0, 0.0405]; absolute error 6.1e-17
FUNCTION real log_polynomial(real x) {
    real p = 1.5414996019010888e-01;
    p = p * x + 1.5243693657565766e-01;
    p = p * x + 1.8186713855809228e-01;
    p = p * x + 2.222212855686877e-01;
    p = p * x + 2.857142954158218e-01;
    p = p * x + 3.9999999995074775e-01;
    p = p * x + 6.666666666667618e-01;
    p = p * x + 2.0e+00;
    return p;
}
// sin(2 pi t) / t, with x = t^2, for x in [0, 0.0625]; absolute error 1.1e-15
FUNCTION real sine_polynomial(real x) {
    real p = -6.925067010720717e-01;
    p = p * x + 3.817365633469135e+00;
    p = p * x - 1.509450614073429e+01;
    p = p * x + 4.205868995395094e+01;
    p = p * x - 7.670585968962867e+01;
    p = p * x + 8.160524927557977e+01;
    p = p * x - 4.1341702240398284e+01;
    p = p * x + 6.283185307179585e+00;
    return p;
}
// cos(2 pi t), with x = t^2, for x in [0, 0.0625]; absolute error 9.8e-17
FUNCTION real cosine_polynomial(real x) {
    real p = 2.719458494999813e-01;
    p = p * x - 1.7132184107005932e+00;
    p = p * x + 7.903462492085097e+00;
    p = p * x - 2.6426254066690255e+01;
    p = p * x + 6.024464131316041e+01;
    p = p * x - 8.545681720598061e+01;
    p = p * x + 6.493939402266395e+01;
    p = p * x - 1.9739208802178705e+01;
    p = p * x + 1.0e+00;
    return p;
}
// N(-d) e^(d^2/2) (4 + d), with x = (4 - d) / (4 + d), for x in [-0.82, 1]; absolute error 1.1e-16
FUNCTION real tail_polynomial(real x) {
    real p = -2.1109251171464097e-09;
    p = p * x + 1.1562997972745353e-08;
    p = p * x - 7.387611153180709e-09;
    p = p * x - 7.484346352292081e-08;
    p = p * x + 1.4337341225864483e-07;
    p = p * x + 2.6463915919518295e-07;
    p = p * x - 1.0105531916209806e-06;
    p = p * x - 6.272046695935478e-07;
    p = p * x + 5.914056870622099e-06;
    p = p * x + 7.164022028512249e-07;
    p = p * x - 3.514257718421017e-05;
    p = p * x - 1.9083672241279354e-06;
    p = p * x + 2.3109448260711144e-04;
    p = p * x + 1.3334435663403744e-04;
    p = p * x - 1.6308183992745414e-03;
    p = p * x - 3.4796923739264084e-03;
    p = p * x + 7.54018896258533e-03;
    p = p * x + 6.039657489136119e-02;
    p = p * x + 1.8652185795979287e-01;
    p = p * x + 3.8713740074220454e-01;
    p = p * x + 6.078966419718907e-01;
    p = p * x + 7.552851304157515e-01;
    return p;
}
#else
// (e^x - 1) / x, for x in [-0.35, 0.35]; absolute error 2.4e-08
FUNCTION real exp_polynomial(real x) {
    real p = 1.3934532e-03f;
    p = p * x + 8.369861e-03f;
    p = p * x + 4.1666456e-02f;
    p = p * x + 1.6666499e-01f;
    p = p * x + 5.0e-01f;
    p = p * x + 1.0e+00f;
    return p;
}
// ln((1 + s) / (1 - s)) / s, with x = s^2, for x in [0, 0.0405]; absolute error 1.1e-08
FUNCTION real log_polynomial(real x) {
    real p = 3.0456895e-01f;
    p = p * x + 3.9951593e-01f;
    p = p * x + 6.666706e-01f;
    p = p * x + 2.0e+00f;
    return p;
}
// sin(2 pi t) / t, with x = t^2, for x in [0, 0.0625]; absolute error 2.2e-07
FUNCTION real sine_polynomial(real x) {
    real p = 3.9759827e+01f;
    p = p * x - 7.658117e+01f;
    p = p * x + 8.160248e+01f;
    p = p * x - 4.1341682e+01f;
    p = p * x + 6.2831855e+00f;
    return p;
}
// cos(2 pi t), with x = t^2, for x in [0, 0.0625]; absolute error 1.1e-07
FUNCTION real cosine_polynomial(real x) {
    real p = 5.62387e+01f;
    p = p * x - 8.523987e+01f;
    p = p * x + 6.493457e+01f;
    p = p * x - 1.9739172e+01f;
    p = p * x + 9.9999994e-01f;
    return p;
}
// N(-d) e^(d^2/2) (4 + d), with x = (4 - d) / (4 + d), for x in [-0.56, 1]; absolute error 1.7e-08
FUNCTION real tail_polynomial(real x) {
    real p = 1.2122947e-04f;
    p = p * x + 1.9883156e-04f;
    p = p * x - 1.5711525e-03f;
    p = p * x - 3.5252364e-03f;
    p = p * x + 7.528482e-03f;
    p = p * x + 6.0406618e-02f;
    p = p * x + 1.865228e-01f;
    p = p * x + 3.8713667e-01f;
    p = p * x + 6.078966e-01f;
    p = p * x + 7.5528514e-01f;
    return p;
}
#endif

// ---- lib/elementary.h ----
// Exponential, logarithm, sine and cosine in plain arithmetic, with no branch.
// A driver's own versions may not vectorise, and its native_* ones may have any accuracy.

#if FP64
#define FRACTION_BITS 52
#define EXPONENT_BIAS 1023
#define ROUNDER 6755399441055744.0
#define LN2_HIGH 6.93147180369123816490e-01
#define LN2_LOW 1.90821492927058770002e-10
#define EXP_LOWEST -708.0
#define EXP_HIGHEST 709.0
#define TINY 1e-280
#define EPSILON 2.220446049250313e-16
#else
#define FRACTION_BITS 23
#define EXPONENT_BIAS 127
#define ROUNDER 12582912.0f
#define LN2_HIGH 0.693359375f
#define LN2_LOW -2.12194440e-4f
#define EXP_LOWEST -87.0f
#define EXP_HIGHEST 88.0f
#define TINY 1e-30f
#define EPSILON 1.1920929e-7f
#endif
#define EXPONENT_ONE ((scalar_bits)1 << FRACTION_BITS)
#define NOT_A_NUMBER as_real((real_bits)(EXPONENT_ONE * (2 * EXPONENT_BIAS + 1) + EXPONENT_ONE / 2))

// e^(a b): 0 below EXP_LOWEST and infinite above EXP_HIGHEST.
// Taking the factors apart lets a fused multiply-add keep the digits that rounding a b would lose.
FUNCTION real exp_of_product(real a, real b) {
    real x = a * b;
    // Adding ROUNDER, 1.5 * 2^FRACTION_BITS, leaves the nearest integer in the low bits.
    real shifted = x * REAL(1.4426950408889634) + (ROUNDER + EXPONENT_BIAS);
    real doublings = shifted - (ROUNDER + EXPONENT_BIAS);
    real whole = doublings * -LN2_HIGH;
    real rest = fused(a, b, whole) - doublings * LN2_LOW;
    real power = as_real(as_real_bits(shifted) << FRACTION_BITS);
    real value = (1 + rest * exp_polynomial(rest)) * power;
    value = x > EXP_HIGHEST ? as_real((real_bits)(EXPONENT_ONE * (2 * EXPONENT_BIAS + 1))) : value;
    return x < EXP_LOWEST ? (real)0 : value;
}

// e^x - 1, with all its digits near 0.
FUNCTION real exp_less_one(real x) {
    return fabs(x) < REAL(0.35) ? x * exp_polynomial(x) : exp_of_product(x, (real)1) - 1;
}

// ln(a / b), for positive, normal a and b. The quotient is never formed, so a near b loses no digits.
FUNCTION real log_of_ratio(real a, real b) {
    // Bit patterns are logarithms to within 0.09 of a doubling, so `near` is within a factor 1.51 of a.
    real_bits gap = (as_real_bits(a) - as_real_bits(b) + EXPONENT_ONE / 2) & -EXPONENT_ONE;
    real near = as_real(as_real_bits(b) + gap);
    real doublings = to_real(to_signed_word(gap >> FRACTION_BITS));
    real s = (a - near) * reciprocal(a + near);
    return doublings * REAL(0.6931471805599453) + s * log_polynomial(s * s);
}

// The cosine and sine of 2 pi turns, for turns in [-1/2, 1/2].
FUNCTION real cos_sin_of_turns(real turns, real *sine) {
    real complement = REAL(0.25) - fabs(turns);
    real square = complement * complement;
    *sine = copysign(cosine_polynomial(square), turns);
    return complement * sine_polynomial(square);
}

// ---- lib/normal.h ----
// The standard normal distribution N, as N(-|d|) = gaussian(d) * tail_ratio(d).
// The product keeps its relative accuracy far into the tail.

FUNCTION real gaussian(real d) { return exp_of_product(d, REAL(-0.5) * d); }

FUNCTION real tail_ratio(real d) {
    real t = reciprocal(4 + fabs(d));
    return t * tail_polynomial(8 * t - 1);
}

// amount * N(d), given density = amount * gaussian(d).
FUNCTION real times_normal_cdf(real amount, real density, real d) {
    real tail = density * tail_ratio(d);
    return d > 0 ? amount - tail : tail;
}

// ---- lib/option.h ----
// The terms that every Black-Scholes-Merton formula starts from.

// 1 for a call and -1 for a put.
FUNCTION real side_of(code type) { return 1 - 2 * to_real(to_signed_word(type)); }

// Today's values of the asset and of the strike at expiry, the option's value with no volatility, and ln(asset / cash).
typedef struct { real dividend_discount, asset, cash, intrinsic, moneyness; } Forward;

FUNCTION Forward forward_of(real side, real spot, real strike, real expiry, real rate, real dividend) {
    Forward f;
    f.dividend_discount = exp_of_product(-dividend, expiry);
    f.asset = spot * f.dividend_discount;
    f.cash = strike * exp_of_product(-rate, expiry);
    f.intrinsic = larger(side * (f.asset - f.cash), (real)0);
    f.moneyness = log_of_ratio(spot, strike) + (rate - dividend) * expiry;
    return f;
}

// A variance of TINY stands for none.
typedef struct { real variance, per_deviation, d1, d2; } Spread;

FUNCTION Spread spread_of(real moneyness, real variance) {
    Spread s;
    s.variance = larger(variance, (real)TINY);
    s.per_deviation = inverse_root(s.variance);
    s.d1 = (moneyness + REAL(0.5) * s.variance) * s.per_deviation;
    s.d2 = (moneyness - REAL(0.5) * s.variance) * s.per_deviation;
    return s;
}

// ---- black_scholes.h ----
// Black-Scholes-Merton prices of European options.

// `side` is 1 for a call and -1 for a put.
FUNCTION real option_price(real side, real spot, real strike, real expiry, real rate, real dividend, real volatility) {
    Forward f = forward_of(side, spot, strike, expiry, rate, dividend);
    Spread s = spread_of(f.moneyness, volatility * volatility * expiry);

    // asset * gaussian(d1) equals cash * gaussian(d2), so one exponential serves both terms.
    real density = f.asset * gaussian(s.d1);
    real asset_term = times_normal_cdf(f.asset, density, side * s.d1);
    real cash_term = times_normal_cdf(f.cash, density, side * s.d2);
    return s.variance > TINY ? larger(side * (asset_term - cash_term), f.intrinsic) : f.intrinsic;
}

KERNEL black_scholes(uint64 first, uint32 count, INPUT(code) type, INPUT(real) spot, INPUT(real) strike,
                     INPUT(real) expiry, INPUT(real) rate, INPUT(real) dividend, INPUT(real) volatility,
                     OUTPUT(real) price) {
    UNROLL_ITEMS
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) {
        uint32 i = item_index(turn);
        real side = side_of(type[i]);
        price[i] = option_price(side, spot[i], strike[i], expiry[i], rate[i], dividend[i], volatility[i]);
    }
}
