// A swaption portfolio in the LIBOR market model, and its deltas by the adjoint method (Giles and Glasserman, 2006).
//
// A rate depends only on those before it, so each is taken through all its resets in turn, and a reset's sum over the
// rates so far stays in a register. On the way back each step is undone, so only the rates' last values are stored.
// A rate is held as its accrual, u = TENOR L, and its adjoint is the value's change per unit of ln u.
#include "lib/column_moments.h"
#include "lib/lanes.h"
#include "lib/moments.h"
#include "lib/quick_exp.h"
#include "lib/random.h"

#define RATES 80
#define RESETS 40
#define TENOR REAL(0.25)
#define NOTIONAL REAL(100.0)
// Resets are skipped in blocks of this many. Within a block, a rate that is already fixed has a volatility of 0.
#define BLOCK 4
// Unrolling keeps the sums in a GPU's registers. For a CPU, PoCL would take minutes to compile it.
#if ON_GPU
#define UNROLL_RESETS _Pragma("unroll")
#else
#define UNROLL_RESETS
#endif

// The volatility of rate i during reset n.
FUNCTION scalar volatility_of(INPUT(scalar) volatilities, int i, int n) { return n < i ? volatilities[i - n - 1] : 0; }

// Takes rate i through its resets, and adds its term of the drift to each reset's sum.
// `sums` starts as the draws divided by the root of the tenor, so that a step's exponent is TENOR vol (sum - vol / 2).
FUNCTION real through_resets(int i, real u, real *sums, INPUT(scalar) volatilities) {
    UNROLL_RESETS
    for (int n = 0; n < RESETS; n++) {
        if (n % BLOCK == 0 && n >= i) break;
        scalar vol = volatility_of(volatilities, i, n);
        sums[n] += vol * u * reciprocal(1 + u);
        u *= quick_exp(splat(TENOR * vol), sums[n] - REAL(0.5) * vol);
    }
    return u;
}

// Undoes through_resets() for rate i, and carries its adjoint back to time 0.
FUNCTION real back_through_resets(int i, real u, real adjoint, real *sums, real *sum_adjoints,
                                  INPUT(scalar) volatilities) {
    UNROLL_RESETS
    for (int block = RESETS - BLOCK; block >= 0; block -= BLOCK) {
        if (block >= i) continue;
        UNROLL_RESETS
        for (int n = block + BLOCK - 1; n >= block; n--) {
            scalar vol = volatility_of(volatilities, i, n);
            u *= quick_exp(splat(TENOR * vol), REAL(0.5) * vol - sums[n]);
            real discount = reciprocal(1 + u), term = vol * u * discount;
            sums[n] -= term;
            sum_adjoints[n] += TENOR * vol * adjoint;
            adjoint += sum_adjoints[n] * (term * discount);
        }
    }
    return adjoint;
}

// Counts the swaptions that end after m periods and are in the money, and adds up their `strikes`.
FUNCTION real count_paying(int m, real bond, real annuity, real *strikes) {
    real number = splat(0);
    *strikes = splat(0);
    if (m != 4 && m != 8 && m != 20 && m != 28 && m != 40) return number;
    for (int k = 0; k < 3; k++) {
        scalar strike = k == 0 ? REAL(0.045) : k == 1 ? REAL(0.05) : REAL(0.055);
        real pays = 1 - bond - strike * annuity > 0 ? splat(1) : splat(0);
        number += pays, *strikes += pays * strike;
    }
    return number;
}

KERNEL libor(uint64 first, uint32 count, uint64 seed, scalar forward, INPUT(scalar) volatilities, OUTPUT(real) value,
             GLOBAL scalar *delta, OUTPUT(scalar) value_moments, OUTPUT(scalar) delta_moments) {
    LOCAL_ARRAY scalar scratch[MOMENTS_SCRATCH];
    real values[ITEMS_PER_THREAD];
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) {
        uint32 index = item_index(turn);
        real sums[RESETS], last[RATES], bonds[RATES - RESETS], annuities[RATES - RESETS];
        UNROLL_RESETS
        for (int n = 0; n < RESETS; n += 4) {
            Normals z = draw_normals(seed, first, item_position(index), n / 4);
            sums[n] = 2 * z.z0, sums[n + 1] = 2 * z.z1, sums[n + 2] = 2 * z.z2, sums[n + 3] = 2 * z.z3;
        }

        real discounted = splat(NOTIONAL), bond = splat(1), annuity = splat(0), payoff = splat(0), strikes;
#pragma unroll 1
        for (int i = 0; i < RATES; i++) {
            real u = last[i] = through_resets(i, splat(TENOR * forward), sums, volatilities);
            if (i < RESETS) {
                discounted *= reciprocal(1 + u);
                continue;
            }
            bonds[i - RESETS] = bond *= reciprocal(1 + u);
            annuities[i - RESETS] = annuity += TENOR * bond;
            real number = count_paying(i - RESETS + 1, bond, annuity, &strikes);
            payoff += number * (1 - bond) - strikes * annuity;
        }
        value[index] = values[turn] = discounted * larger(payoff, splat(0));

#if GREEKS
        // `later_bonds` is what the payoff loses on the bonds that mature after rate i, all of which it discounts.
        real sum_adjoints[RESETS], later_bonds = splat(0), later_strikes = splat(0);
        UNROLL_RESETS
        for (int n = 0; n < RESETS; n++) sum_adjoints[n] = splat(0);
#pragma unroll 1
        for (int i = RATES - 1; i >= 0; i--) {
            if (i >= RESETS) {
                real number = count_paying(i - RESETS + 1, bonds[i - RESETS], annuities[i - RESETS], &strikes);
                later_strikes += strikes;
                later_bonds += bonds[i - RESETS] * (number + TENOR * later_strikes);
            }
            real u = last[i], adjoint = u * reciprocal(1 + u) * (i < RESETS ? -values[turn] : discounted * later_bonds);
            adjoint = back_through_resets(i, u, adjoint, sums, sum_adjoints, volatilities);
            store_value(delta, RATES, index, i, adjoint * (1 / forward));
        }
#endif
    }
    store_moments(values, count, NOTIONAL, scratch, value_moments);
    if (GREEKS) store_column_moments(delta, RATES, count, NOTIONAL, delta_moments);
}
