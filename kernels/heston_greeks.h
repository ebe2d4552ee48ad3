// The price and Greeks of a Bermudan option on the best of several assets under Heston's model: draw, step the
// variances and then the spots, walk back with lib/regression.h, and take each path's differences between scenarios.
#include "lib/normal.h"
#include "lib/best_asset.h"
#include "lib/regression.h"

// The kernels that simulate have work-groups for each of `tracks` at once. Those for the same paths are neighbours, so
// that what one reads is in the cache for the others.

// Asset j's variance takes stream 2 j, and its spot's own draws stream 2 j + 1.
KERNEL draw(uint64 seed, uint32 steps, uint32 row, OUTPUT(real) variance_draws, OUTPUT(real) spot_draws) {
    uint32 stream = group_index() % (2 * ASSETS);
    GLOBAL real *plane = (stream % 2 ? spot_draws : variance_draws) + (uint64)(stream / 2) * steps * row;
    for (uint32 done = 0; done < steps; done += 4) {
        for (uint32 n = 0; n < WALKERS; n++) {
            uint32 i = walker_index(group_index() / (2 * ASSETS), n);
            Normals z = draw_from_stream(seed, 0, item_position(i), done / 4, stream);
            real four[4] = {z.z0, z.z1, z.z2, z.z3};
#pragma unroll
            for (uint32 k = 0; k < 4; k++) {
                if (done + k < steps) plane[(uint64)(done + k) * row + i] = four[k];
            }
        }
    }
}

// After a step from v, the variance has the mean v + (long_run - v) rise, and the variance slope v + floor.
typedef struct { scalar asset, first, long_run, rise, slope, floor; } VarianceTrack;

// Andersen's QE scheme. His a (b + z)^2 is multiplied out about its mean, so that a small step keeps its digits.
FUNCTION real next_variance(VarianceTrack t, real v, real z) {
    real mean = v + (t.long_run - v) * t.rise, per_mean = reciprocal(mean);
    real psi = (t.slope * v + t.floor) * per_mean * per_mean;
    real half_psi = REAL(0.5) * smaller(psi, (real)REAL(1.5));
    real rest = root(1 - half_psi), share = half_psi * reciprocal(1 + rest);
    real next = mean + mean * (2 * root(rest * share) * z + share * (z * z - 1));
    if (sum_lanes(psi > REAL(1.5) ? (real)1 : (real)0) > 0) {
        real scale = REAL(0.5) * (psi + 1), above = times_normal_cdf((real)1, gaussian(z), -z);
        next = psi > REAL(1.5) ? -mean * scale * log_of_ratio(above * scale, (real)1) : next;
    }
    return larger(next, (real)0);
}

KERNEL step_variances(uint32 steps, uint32 first_track, uint32 tracks, POOLS, INPUT(scalar) variance_tracks,
                      INPUT(real) variance_draws, OUTPUT(real) variances) {
    uint32 track = first_track + group_index() % tracks;
    VarianceTrack t = ((GLOBAL const VarianceTrack *)variance_tracks)[track];
    variance_draws += (uint64)t.asset * steps * row;
    variances += plane_of(track, kept, variance_shift, steps, row);
    real v[WALKERS];
    for (uint32 n = 0; n < WALKERS; n++) v[n] = t.first;
    UNROLL_PATHS
    for (uint32 step = 0; step < steps; step++) {
        for (uint32 n = 0; n < WALKERS; n++) {
            uint64 at = (uint64)step * row + walker_index(group_index() / tracks, n);
            variances[at] = v[n] = next_variance(t, v[n], variance_draws[at]);
        }
    }
}

// With v and v' the variances before and after, and m the mean of v', a step adds to the log of the spot
// drift + lever (v' - m) + pull (v + v') + sqrt(own (v + v') + floor) z, where z mixes the assets' own draws by `cholesky`.
typedef struct {
    scalar asset, variance_track, first_variance, long_run, rise, drift, lever, pull, own, floor, cholesky[ASSETS];
} SpotTrack;

KERNEL_IN(128)
step_spots(uint32 steps, uint32 first_track, uint32 tracks, POOLS, INPUT(scalar) spot_tracks,
           INPUT(real) spot_draws, INPUT(real) variances, OUTPUT(real) spots) {
    uint32 track = first_track + group_index() % tracks;
    SpotTrack t = ((GLOBAL const SpotTrack *)spot_tracks)[track];
    uint32 asset = (uint32)t.asset;
    variances += plane_of((uint32)t.variance_track, kept, variance_shift, steps, row);
    spots += plane_of(track, kept, spot_shift, steps, row);
    scalar least = t.floor + TINY;
    real v[WALKERS], log_return[WALKERS];
    for (uint32 n = 0; n < WALKERS; n++) v[n] = t.first_variance, log_return[n] = 0;
    UNROLL_PATHS
    for (uint32 step = 0; step < steps; step++) {
        for (uint32 n = 0; n < WALKERS; n++) {
            uint64 at = (uint64)step * row + walker_index(group_index() / tracks, n);
            real next = variances[at], mean = v[n] + (t.long_run - v[n]) * t.rise, both = v[n] + next, z = 0;
#pragma unroll
            for (uint32 j = 0; j < ASSETS; j++) {
                if (j <= asset) z += t.cholesky[j] * spot_draws[(uint64)j * steps * row + at];
            }
            log_return[n] += t.drift + t.lever * (next - mean) + t.pull * both + root(t.own * both + least) * z;
            spots[at] = exp_of_product(log_return[n], (real)1);
            v[n] = next;
        }
    }
}

// A row of `differences` is four scenarios, each with its weight. A work-group for each estimate and tile.
KERNEL take_differences(uint32 count, uint32 row, uint32 scenarios, uint32 estimates, scalar strike,
                        INPUT(scalar) differences, INPUT(real) payoffs, OUTPUT(scalar) payoff,
                        OUTPUT(scalar) effect, OUTPUT(scalar) moments) {
    LOCAL_ARRAY scalar scratch[MOMENTS_SCRATCH];
    uint32 tiles = row / (ITEMS_PER_THREAD * WORK_GROUP_SIZE), tile = group_index() % tiles, k = group_index() / tiles;
    GLOBAL const scalar *own = differences + 8 * k;
    real values[ITEMS_PER_THREAD];
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) {
        uint32 i = path_index(tile, turn);
        real value = 0;
        for (int n = 0; n < 8; n += 2) value += own[n + 1] * payoffs[(uint64)own[n] * row + i];
        values[turn] = value;
        for (uint32 lane = 0; lane < VECTOR_WIDTH; lane++) {
            uint64 path = (uint64)i * VECTOR_WIDTH + lane;
            effect[path * estimates + k] = LANE(value, lane);
            for (uint32 s = k; s < scenarios; s += estimates) {
                payoff[path * scenarios + s] = ((GLOBAL const scalar *)payoffs)[(uint64)s * row * VECTOR_WIDTH + path];
            }
        }
    }
    // store_moments() takes the work-group's number for the tile's, so the count and the place are shifted to suit.
    uint32 skipped = k * tiles;
    store_moments(values, count + skipped * ITEMS_PER_THREAD * WORK_GROUP_SIZE * VECTOR_WIDTH, strike * fabs(own[1]),
                  scratch, moments + 4 * (int)(tile * estimates + k - group_index()));
}
