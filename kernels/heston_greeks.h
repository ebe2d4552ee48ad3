// The price and Greeks of a Bermudan option on the best of several assets under Heston's model. The kernels draw the
// random numbers, simulate the variances and then the spots, run lib/regression.h's backward induction in every
// scenario, and take each path's differences between scenarios. lib/best_asset.h says what a track is, and how tracks
// are stored.
#include "lib/normal.h"
#include "lib/best_asset.h"
#include "lib/regression.h"

// Asset j's variance takes stream 2 j, and its spot's independent draws take stream 2 j + 1. `first_step` is a multiple
// of 4.
KERNEL draw(uint64 seed, uint32 first_step, uint32 steps, uint32 rows, uint32 stride, OUTPUT(real) variance_draws,
            OUTPUT(real) spot_draws) {
    uint32 stream = group_index() % (2 * ASSETS);
    GLOBAL real *plane = (stream % 2 ? spot_draws : variance_draws) + (uint64)(stream / 2) * rows * stride;
    for (uint32 done = 0; done < steps; done += 4) {
        for (uint32 n = 0; n < PATHS_PER_THREAD; n++) {
            uint32 i = path_index(group_index() / (2 * ASSETS), n);
            Normals z = draw_from_stream(seed, 0, item_position(i), (first_step + done) / 4, stream);
            real four[4] = {z.z0, z.z1, z.z2, z.z3};
#pragma unroll
            for (uint32 k = 0; k < 4; k++) {
                if (done + k < steps) plane[(uint64)(done + k) * stride + i] = four[k];
            }
        }
    }
}

// After a step from v, the next variance has the mean v + (long_run - v) reversion, and the variance
// slope v + intercept.
typedef struct { scalar first, long_run, reversion, slope, intercept; } VarianceTrack;

// One step of Andersen's QE scheme. His a (b + z)^2 is expanded about its mean, so that a small step keeps its digits.
FUNCTION real next_variance(VarianceTrack t, real v, real z) {
    real mean = v + (t.long_run - v) * t.reversion, per_mean = reciprocal(mean);
    real psi = (t.slope * v + t.intercept) * per_mean * per_mean;
    real half_psi = REAL(0.5) * smaller(psi, splat(REAL(1.5)));
    real rest = root(1 - half_psi), share = half_psi * reciprocal(1 + rest);
    real next = mean + mean * (2 * root(rest * share) * z + share * (z * z - 1));
    // The exponential branch is rare, so it is skipped unless some lane needs it.
    if (sum_lanes(psi > REAL(1.5) ? splat(1) : splat(0)) > 0) {
        real scale = REAL(0.5) * (psi + 1), above = times_normal_cdf(splat(1), gaussian(z), -z);
        next = psi > REAL(1.5) ? -mean * scale * log_of_ratio(above * scale, splat(1)) : next;
    }
    return larger(next, splat(0));
}

// Where this thread's n-th path is in a row of a plane, when a launch simulates so many tracks.
FUNCTION uint64 place(uint32 row, uint32 stride, uint32 tracks, uint32 n) {
    return (uint64)row * stride + path_index(group_index() / tracks, n);
}

// step_variances() and step_spots() simulate `tracks` tracks at once. Adjacent work-groups take the same paths of
// different tracks, so the draws that one of them reads are in the cache for the others. They start from the
// checkpoint in `resume_row`, and leave one in `save_row`. For either, 0 means none.
KERNEL step_variances(uint32 first_track, uint32 tracks, uint32 steps, uint32 resume_row, uint32 save_row, uint32 rows,
                      uint32 stride, uint32 kept, uint32 variance_shift, INPUT(VarianceTrack) variance_tracks,
                      INPUT(uint32) variance_assets, INPUT(real) variance_draws, GLOBAL real *RESTRICT variances) {
    Layout layout = {rows, stride, kept, variance_shift};
    uint32 track = first_track + group_index() % tracks;
    VarianceTrack t = variance_tracks[track];
    variance_draws += (uint64)variance_assets[track] * rows * stride;
    variances += track_offset(layout, track);
    real v[PATHS_PER_THREAD];
    for (uint32 n = 0; n < PATHS_PER_THREAD; n++) {
        v[n] = resume_row ? variances[place(resume_row, stride, tracks, n)] : splat(t.first);
    }
    UNROLL_PATHS
    for (uint32 step = 0; step < steps; step++) {
        for (uint32 n = 0; n < PATHS_PER_THREAD; n++) {
            uint64 at = place(step, stride, tracks, n);
            variances[at] = v[n] = next_variance(t, v[n], variance_draws[at]);
        }
    }
    for (uint32 n = 0; n < PATHS_PER_THREAD && save_row; n++) variances[place(save_row, stride, tracks, n)] = v[n];
}

// Let v and v' be the variances before and after a step, and m the mean of v'. The step adds to the log of the spot
//     drift + leverage (v' - m) + convexity (v + v') + sqrt(slope (v + v') + intercept) z,
// where z is the assets' independent draws, weighted by this asset's row of the Cholesky factor.
typedef struct {
    scalar first_variance, long_run, reversion, drift, leverage, convexity, slope, intercept, cholesky[ASSETS];
} SpotTrack;
// What a spot track is simulated from.
typedef struct { uint32 asset, variance_track; } SpotSource;

KERNEL_IN(128)
step_spots(uint32 first_track, uint32 tracks, uint32 steps, uint32 resume_row, uint32 save_row, uint32 rows,
           uint32 stride, uint32 kept, uint32 variance_shift, uint32 spot_shift, INPUT(SpotTrack) spot_tracks,
           INPUT(SpotSource) spot_sources, INPUT(real) spot_draws, INPUT(real) variances, GLOBAL real *RESTRICT spots) {
    Layout variance_layout = {rows, stride, kept, variance_shift}, spot_layout = {rows, stride, kept, spot_shift};
    uint32 track = first_track + group_index() % tracks;
    SpotTrack t = spot_tracks[track];
    SpotSource source = spot_sources[track];
    variances += track_offset(variance_layout, source.variance_track);
    spots += track_offset(spot_layout, track);
    scalar intercept = t.intercept + TINY;
    real v[PATHS_PER_THREAD], log_return[PATHS_PER_THREAD];
    for (uint32 n = 0; n < PATHS_PER_THREAD; n++) {
        uint64 at = place(resume_row, stride, tracks, n);
        v[n] = resume_row ? variances[at] : splat(t.first_variance), log_return[n] = resume_row ? spots[at] : splat(0);
    }
    UNROLL_PATHS
    for (uint32 step = 0; step < steps; step++) {
        for (uint32 n = 0; n < PATHS_PER_THREAD; n++) {
            uint64 at = place(step, stride, tracks, n);
            real next = variances[at], mean = v[n] + (t.long_run - v[n]) * t.reversion, both = v[n] + next, z = splat(0);
#pragma unroll
            for (uint32 j = 0; j < ASSETS; j++) {
                if (j <= source.asset) z += t.cholesky[j] * spot_draws[(uint64)j * rows * stride + at];
            }
            log_return[n] +=
                t.drift + t.leverage * (next - mean) + t.convexity * both + root(t.slope * both + intercept) * z;
            spots[at] = exp_of_product(log_return[n], splat(1));
            v[n] = next;
        }
    }
    for (uint32 n = 0; n < PATHS_PER_THREAD && save_row; n++) spots[place(save_row, stride, tracks, n)] = log_return[n];
}

// There is a work-group for each scenario of the batch, and each of so many `dates` from `lowest_date` on.
KERNEL find_centres(uint32 steps, uint32 first_date, uint32 first_scenario, uint32 batch, uint32 count,
                    uint32 first_step, uint32 rows, uint32 stride, uint32 kept, uint32 variance_shift,
                    uint32 spot_shift, scalar side, INPUT(Scenario) scenarios, INPUT(Tracks) scenario_tracks,
                    INPUT(real) variances, INPUT(real) spots, uint32 lowest_date, uint32 dates, GLOBAL scalar *fits) {
    LOCAL_ARRAY scalar scratch[CENTRES_SCRATCH];
    Induction induction = {steps, first_date, first_scenario, batch};
    Layout variance_layout = {rows, stride, kept, variance_shift}, spot_layout = {rows, stride, kept, spot_shift};
    Paths paths = {count, first_step, variance_layout, spot_layout, side, scenarios, scenario_tracks, variances, spots};
    uint32 scenario = first_scenario + group_index() / dates, date = lowest_date + group_index() % dates;
    store_centres(induction, paths, scenario, date, scratch, fits);
}

KERNEL_IN(168)
solve(uint32 steps, uint32 first_date, uint32 first_scenario, uint32 batch, uint32 date, uint32 tiles,
      scalar strike, INPUT(Scenario) scenarios, INPUT(scalar) tile_sums, GLOBAL scalar *RESTRICT fits) {
    LOCAL_ARRAY scalar scratch[SUMS_SCRATCH];
    Induction induction = {steps, first_date, first_scenario, batch};
    Discounting discounting = {strike, scenarios};
    uint32 scenario = first_scenario + group_index();
    GLOBAL scalar *fit = fits + fit_offset(induction, scenario, date);
    store_coefficients(discounted_strike(discounting, scenario, date), tiles, tile_sums, scratch, fit);
}

// Keeps a date's sums as evidence for the checks, added up over each block of so many tiles. `block_sums` is by
// scenario, then by each of the `regressions`, by sum and by block. Each scenario of the batch has a work-group.
KERNEL keep_sums(uint32 first_scenario, uint32 batch, uint32 regression, uint32 regressions, uint32 tiles,
                 uint32 tiles_per_block, INPUT(scalar) tile_sums, OUTPUT(scalar) block_sums) {
    uint32 blocks = (tiles + tiles_per_block - 1) / tiles_per_block;
    tile_sums += (uint64)group_index() * SUMS * tiles;
    block_sums += ((uint64)(first_scenario + group_index()) * regressions + regression) * SUMS * blocks;
    for (uint32 job = thread_index(); job < SUMS * blocks; job += WORK_GROUP_SIZE) {
        uint32 first = job % blocks * tiles_per_block, end = min(first + tiles_per_block, tiles);
        scalar sum = 0;
        for (uint32 tile = first; tile < end; tile++) sum += tile_sums[job / blocks * tiles + tile];
        block_sums[job] = sum;
    }
}

KERNEL_IN(FP64 ? 168 : ASSETS > 5 ? 255 : 96)
step_back(uint32 steps, uint32 first_date, uint32 first_scenario, uint32 batch, uint32 count, uint32 first_step,
          uint32 rows, uint32 stride, uint32 kept, uint32 variance_shift, uint32 spot_shift, scalar side,
          INPUT(Scenario) scenarios, INPUT(Tracks) scenario_tracks, INPUT(real) variances, INPUT(real) spots,
          uint32 date, uint32 tiles, scalar strike, INPUT(scalar) windows, INPUT(scalar) fits,
          GLOBAL real *RESTRICT payoffs, OUTPUT(scalar) tile_sums) {
    LOCAL_ARRAY scalar scratch[SUMS_SCRATCH];
    Induction induction = {steps, first_date, first_scenario, batch};
    Layout variance_layout = {rows, stride, kept, variance_shift}, spot_layout = {rows, stride, kept, spot_shift};
    Paths paths = {count, first_step, variance_layout, spot_layout, side, scenarios, scenario_tracks, variances, spots};
    Discounting discounting = {strike, scenarios};
    exercise_and_sum(induction, paths, discounting, date, tiles, windows, fits, scratch, payoffs, tile_sums);
}

// An estimate is a weighted sum of the payoffs in this many scenarios. One that needs fewer has weights of 0.
#define DIFFERENCE_TERMS 4

// Writes each path's effect on each estimate, and their moments. There is a work-group for each estimate and tile.
// They also share the work of transposing `payoffs`, which is by scenario, into the output `payoff`, which is by path.
KERNEL take_differences(uint32 count, uint32 stride, uint32 scenarios, uint32 estimates, scalar strike,
                        INPUT(uint32) difference_scenarios, INPUT(scalar) difference_weights, INPUT(real) payoffs,
                        OUTPUT(scalar) payoff, OUTPUT(scalar) effect, OUTPUT(scalar) moments) {
    LOCAL_ARRAY scalar scratch[MOMENTS_SCRATCH];
    uint32 tiles = stride / (ITEMS_PER_THREAD * WORK_GROUP_SIZE);
    uint32 tile = group_index() % tiles, k = group_index() / tiles;
    GLOBAL const uint32 *sources = difference_scenarios + DIFFERENCE_TERMS * k;
    GLOBAL const scalar *weights = difference_weights + DIFFERENCE_TERMS * k;
    real values[ITEMS_PER_THREAD];
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) {
        uint32 i = tile_item_index(tile, turn);
        real value = splat(0);
        for (int n = 0; n < DIFFERENCE_TERMS; n++) value += weights[n] * payoffs[(uint64)sources[n] * stride + i];
        values[turn] = value;
        for (uint32 lane = 0; lane < VECTOR_WIDTH; lane++) {
            uint64 path = (uint64)i * VECTOR_WIDTH + lane;
            effect[path * estimates + k] = LANE(value, lane);
            for (uint32 s = k; s < scenarios; s += estimates) {
                payoff[path * scenarios + s] =
                    ((GLOBAL const scalar *)payoffs)[(uint64)s * stride * VECTOR_WIDTH + path];
            }
        }
    }
    store_tile_moments(values, tile, count, strike * fabs(weights[0]), scratch, moments, tile * estimates + k);
}
