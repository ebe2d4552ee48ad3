// A Bermudan option under geometric Brownian motion: store the paths, then run lib/regression.h's backward induction.
#include "lib/one_asset.h"
#include "lib/regression.h"

// Stores each path's x on every date. `side` is 1 for a call and -1 for a put. The drift is multiplied by the step's
// number, because adding it step by step would accumulate rounding errors of one sign.
KERNEL simulate(uint64 seed, uint32 steps, uint32 stride, scalar side, scalar spot, scalar strike, scalar expiry,
                scalar rate, scalar dividend, scalar volatility, OUTPUT(real) values) {
    scalar dt = expiry / steps, moneyness = spot / strike;
    scalar drift = (rate - dividend - REAL(0.5) * volatility * volatility) * dt, diffusion = volatility * sqrt(dt);
    real draws[PATHS_PER_THREAD];
    for (uint32 n = 0; n < PATHS_PER_THREAD; n++) draws[n] = splat(0);
    for (uint32 done = 0; done < steps; done += 4) {
        for (uint32 n = 0; n < PATHS_PER_THREAD; n++) {
            uint32 i = path_index(group_index(), n);
            Normals z = draw_from_stream(seed, 0, item_position(i), done / 4, 0);
            real four[4] = {z.z0, z.z1, z.z2, z.z3};
#pragma unroll
            for (uint32 k = 0; k < 4; k++) {
                draws[n] += four[k];
                real growth = exp_of_product(drift * (done + k + 1) + diffusion * draws[n], splat(1));
                if (done + k < steps) values[(uint64)(done + k) * stride + i] = side * (moneyness * growth - 1);
            }
        }
    }
}

// There is one scenario, and every date allows exercise.
FUNCTION Induction all_dates(uint32 steps) {
    Induction induction = {steps, 1, 0, 1};
    return induction;
}

FUNCTION GLOBAL scalar *fit_on(GLOBAL scalar *fits, uint32 date) { return fits + (uint64)(date - 1) * FIT_LENGTH; }

// Every date's sums are kept, as evidence for the checks. Those that step_back() leaves for date 0 are never used.
FUNCTION uint64 sums_offset(uint32 date, uint32 tiles) { return (uint64)date * SUMS * tiles; }

KERNEL find_centres(uint32 steps, uint32 count, uint32 stride, INPUT(real) values, GLOBAL scalar *fits) {
    LOCAL_ARRAY scalar scratch[CENTRES_SCRATCH];
    Paths paths = {count, stride, values};
    store_centres(all_dates(steps), paths, 0, group_index() + 1, scratch, fits);
}

KERNEL_IN(128)
solve(uint32 date, uint32 tiles, scalar strike, scalar log_discount, INPUT(scalar) tile_sums,
      GLOBAL scalar *RESTRICT fits) {
    LOCAL_ARRAY scalar scratch[SUMS_SCRATCH];
    Discounting discounting = {strike, log_discount};
    tile_sums += sums_offset(date, tiles);
    store_coefficients(discounted_strike(discounting, 0, date), tiles, tile_sums, scratch, fit_on(fits, date));
}

KERNEL_IN(128)
step_back(uint32 steps, uint32 count, uint32 stride, INPUT(real) values, uint32 date, uint32 tiles, scalar strike,
          scalar log_discount, INPUT(scalar) windows, INPUT(scalar) fits, GLOBAL real *RESTRICT payoffs,
          OUTPUT(scalar) tile_sums) {
    LOCAL_ARRAY scalar scratch[SUMS_SCRATCH];
    Paths paths = {count, stride, values};
    Discounting discounting = {strike, log_discount};
    tile_sums += sums_offset(date - 1, tiles);
    exercise_and_sum(all_dates(steps), paths, discounting, date, tiles, windows, fits, scratch, payoffs, tile_sums);
}

// A sum over a work-group is shared among ADDERS threads, which each add up to SHARE numbers. That makes a job for each
// sum and adder, and a thread has JOBS of them.
#define SHARE (WORK_GROUP_SIZE < 16 ? WORK_GROUP_SIZE : 16)
#define ADDERS (WORK_GROUP_SIZE / SHARE)
#define JOBS ((SUMS * ADDERS + WORK_GROUP_SIZE - 1) / WORK_GROUP_SIZE)

FUNCTION uint32 job_number(uint32 n) { return n * WORK_GROUP_SIZE + thread_index(); }

// Adds each sum's shares, in a fixed order. Thread k leaves total number k in `totals`. Each addition waits for the one
// before it, so there are two chains of them.
FUNCTION void add_shares(scalar shares[JOBS][SHARE], LOCAL scalar *totals) {
#pragma unroll
    for (uint32 n = 0; n < JOBS; n++) {
        uint32 job = job_number(n);
        scalar chains[2] = {0, 0};
#pragma unroll
        for (uint32 m = 0; m < SHARE; m++) chains[m % 2] += shares[n][m];
        if (job < SUMS * ADDERS) totals[job % ADDERS * SUMS + job / ADDERS] = chains[0] + chains[1];
    }
    local_barrier();
#pragma unroll
    for (uint32 n = 0; n * WORK_GROUP_SIZE < SUMS; n++) {
        uint32 k = job_number(n);
        if (k >= SUMS) continue;
        scalar chains[2] = {0, 0};
#pragma unroll
        for (uint32 adder = 0; adder < ADDERS; adder++) chains[adder % 2] += totals[adder * SUMS + k];
        totals[k] = chains[0] + chains[1];
    }
}

// solve() and step_back() in one kernel, for when there are no more tiles than a work-group has threads. Launch
// overhead dominates kernels this short, so every work-group solves the regression itself while it waits for its paths
// to load.
KERNEL_IN(128)
solve_and_step_back(uint32 count, uint32 stride, INPUT(real) values, uint32 date, uint32 tiles, scalar strike,
                    scalar log_discount, INPUT(scalar) windows, GLOBAL scalar *fits, GLOBAL real *RESTRICT payoffs,
                    GLOBAL scalar *RESTRICT tile_sums) {
    LOCAL_ARRAY scalar scratch[SUMS * WORK_GROUP_SIZE], totals[SUMS * ADDERS];
    Paths paths = {count, stride, values};
    Discounting discounting = {strike, log_discount};
    uint32 first = item_index(0), date_before = max(date - 1, 1u);
    scalar strike_today = discounted_strike(discounting, 0, date);
    Date now = date_at(paths, 0, date, first), before = date_at(paths, 0, date_before, first);
    // The sums are needed first, so they are loaded ahead of the paths.
    scalar sums[SUMS], shares[JOBS][SHARE];
#pragma unroll
    for (uint32 n = 0; n < JOBS; n++) {
        uint32 job = job_number(n);
        GLOBAL const scalar *row = tile_sums + sums_offset(date, tiles) + job / ADDERS * tiles;
#pragma unroll
        for (uint32 m = 0; m < SHARE; m++) {
            uint32 tile = m * ADDERS + job % ADDERS;
            shares[n][m] = job < SUMS * ADDERS && tile < tiles ? row[tile] : 0;
        }
    }
    State states[ITEMS_PER_THREAD], earlier[ITEMS_PER_THREAD];
    real paid[ITEMS_PER_THREAD], path_sums[V_FLOW + 1];
    UNROLL_ITEMS
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) {
        uint32 i = turn * WORK_GROUP_SIZE;
        states[turn] = state_of(now, i), earlier[turn] = state_of(before, i), paid[turn] = payoffs[first + i];
    }
    scalar fit[FIT_LENGTH] = {fit_on(fits, date)[0]}, earlier_centre = fit_on(fits, date_before)[0];
    scalar low = windows[0], high = windows[1];

    add_shares(shares, totals);
    local_barrier();
#pragma unroll
    for (int k = 0; k < SUMS; k++) sums[k] = totals[k], path_sums[k] = splat(0);
    fit_coefficients(sums, strike_today, fit + VARIABLES);
    for (int k = VARIABLES; k < FIT_LENGTH && first == 0; k++) fit_on(fits, date)[k] = fit[k];

    UNROLL_ITEMS
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) {
        uint32 i = first + turn * WORK_GROUP_SIZE;
        payoffs[i] = paid[turn] = after_exercise(fit, states[turn], low, high, strike_today, paid[turn]);
        add_path(path_sums, &earlier_centre, earlier[turn], paid[turn], in_the_money(earlier[turn], i, count));
    }
#pragma unroll
    for (int k = 0; k < SUMS; k++) scratch[k * WORK_GROUP_SIZE + thread_index()] = sum_lanes(path_sums[k]);
    local_barrier();
#pragma unroll
    for (uint32 n = 0; n < JOBS; n++) {
        uint32 job = min(job_number(n), (uint32)(SUMS * ADDERS - 1));
        LOCAL const scalar *row = scratch + job / ADDERS * WORK_GROUP_SIZE;
#pragma unroll
        for (uint32 m = 0; m < SHARE; m++) shares[n][m] = row[m * ADDERS + job % ADDERS];
    }
    add_shares(shares, totals);
#pragma unroll
    for (uint32 n = 0; n * WORK_GROUP_SIZE < SUMS; n++) {
        uint32 k = job_number(n);
        if (k < SUMS) tile_sums[sums_offset(date - 1, tiles) + k * tiles + group_index()] = totals[k];
    }
}

// Writes the moments from which the host finds the price and its standard error.
KERNEL average(uint32 count, scalar strike, INPUT(real) payoff, OUTPUT(scalar) moments) {
    LOCAL_ARRAY scalar scratch[MOMENTS_SCRATCH];
    real values[ITEMS_PER_THREAD];
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) values[turn] = payoff[item_index(turn)];
    store_moments(values, count, strike, scratch, moments);
}
