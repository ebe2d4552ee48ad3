// A Bermudan option under geometric Brownian motion: store the paths, then walk back with lib/regression.h.
#include "lib/one_asset.h"
#include "lib/regression.h"

// `side` is 1 for a call and -1 for a put. The drifts are multiplied out, as in monte_carlo.h.
KERNEL simulate(uint64 seed, uint32 steps, uint32 row, scalar side, scalar spot, scalar strike, scalar expiry,
                scalar rate, scalar dividend, scalar volatility, OUTPUT(real) values) {
    scalar dt = expiry / steps, moneyness = spot / strike;
    scalar drift = (rate - dividend - REAL(0.5) * volatility * volatility) * dt, diffusion = volatility * sqrt(dt);
    real draws[WALKERS];
    for (uint32 n = 0; n < WALKERS; n++) draws[n] = 0;
    for (uint32 done = 0; done < steps; done += 4) {
        for (uint32 n = 0; n < WALKERS; n++) {
            uint32 i = walker_index(group_index(), n);
            Normals z = draw_from_stream(seed, 0, item_position(i), done / 4, 0);
            real four[4] = {z.z0, z.z1, z.z2, z.z3};
#pragma unroll
            for (uint32 k = 0; k < 4; k++) {
                draws[n] += four[k];
                real growth = exp_of_product(drift * (done + k + 1) + diffusion * draws[n], (real)1);
                if (done + k < steps) values[(uint64)(done + k) * row + i] = side * (moneyness * growth - 1);
            }
        }
    }
}

// So many threads share the adding up of each sum.
#define ADDERS (WORK_GROUP_SIZE < 16 ? 1 : WORK_GROUP_SIZE / 16)

// Adds each of the sums over the work-group, in a fixed order. Thread k leaves total number k in `totals`.
FUNCTION void add_over_group(const scalar *sums, LOCAL scalar *scratch, LOCAL scalar *totals) {
#pragma unroll
    for (int k = 0; k < SUMS; k++) scratch[k * WORK_GROUP_SIZE + thread_index()] = sums[k];
    local_barrier();
    for (uint32 job = thread_index(); job < SUMS * ADDERS; job += WORK_GROUP_SIZE) {
        uint32 k = job / ADDERS, adder = job % ADDERS;
        scalar part = 0;
#pragma unroll
        for (uint32 n = 0; n < WORK_GROUP_SIZE; n += ADDERS) part += scratch[k * WORK_GROUP_SIZE + n + adder];
        totals[adder * SUMS + k] = part;
    }
    local_barrier();
    for (uint32 k = thread_index(); k < SUMS; k += WORK_GROUP_SIZE) {
        scalar total = 0;
#pragma unroll
        for (uint32 adder = 0; adder < ADDERS; adder++) total += totals[adder * SUMS + k];
        totals[k] = total;
    }
}

// solve() and step_back() in one, for no more tiles than a work-group has threads. Kernels this short are mostly the gap
// between them, so every work-group finds the fit for itself, while its paths are on their way from memory.
KERNEL_IN(128)
solve_and_step_back(WALK, MODEL, uint32 date, uint32 tiles, INPUT(scalar) windows, GLOBAL scalar *fits,
                    GLOBAL real *RESTRICT payoffs, INPUT(scalar) tile_sums, OUTPUT(scalar) earlier_sums) {
    LOCAL_ARRAY scalar scratch[SUMS * WORK_GROUP_SIZE], totals[SUMS * ADDERS];
    uint32 first = path_index(group_index(), 0), date_before = max(date - 1, first_date);
    Date now = ON_DATE(0, date, first), before = ON_DATE(0, date_before, first);
    State states[ITEMS_PER_THREAD], earlier[ITEMS_PER_THREAD];
    real paid[ITEMS_PER_THREAD], own_sums[V_FLOW + 1];
    UNROLL_ITEMS
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) {
        uint32 i = turn * WORK_GROUP_SIZE;
        states[turn] = state_of(now, i), earlier[turn] = state_of(before, i), paid[turn] = payoffs[first + i];
    }
    scalar fit[FIT_LENGTH] = {FIT_OF(0, date)[0]}, earlier_centre = FIT_OF(0, date_before)[0];
    scalar low = windows[0], high = windows[1], sums[SUMS];

#pragma unroll
    for (int k = 0; k < SUMS; k++) sums[k] = thread_index() < tiles ? tile_sums[k * tiles + thread_index()] : 0;
    add_over_group(sums, scratch, totals);
    local_barrier();
#pragma unroll
    for (int k = 0; k < SUMS; k++) sums[k] = totals[k], own_sums[k] = 0;
    fit_coefficients(sums, now.worth, fit + VARIABLES);
    for (int k = VARIABLES; k < FIT_LENGTH && first == 0; k++) FIT_OF(0, date)[k] = fit[k];

    UNROLL_ITEMS
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) {
        uint32 i = first + turn * WORK_GROUP_SIZE;
        payoffs[i] = paid[turn] = after_exercise(fit, states[turn], low, high, now.worth, paid[turn]);
        add_path(own_sums, &earlier_centre, earlier[turn], paid[turn], counts(earlier[turn], i, count));
    }
#pragma unroll
    for (int k = 0; k < SUMS; k++) sums[k] = sum_lanes(own_sums[k]);
    add_over_group(sums, scratch, totals);
    for (uint32 k = thread_index(); k < SUMS; k += WORK_GROUP_SIZE) earlier_sums[k * tiles + group_index()] = totals[k];
}

KERNEL average(uint32 count, scalar strike, INPUT(real) payoff, OUTPUT(scalar) moments) {
    LOCAL_ARRAY scalar scratch[MOMENTS_SCRATCH];
    real values[ITEMS_PER_THREAD];
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) values[turn] = payoff[item_index(turn)];
    store_moments(values, count, strike, scratch, moments);
}
