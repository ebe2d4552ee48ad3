// The model for lib/regression.h of an option on the best of ASSETS assets.
//
// A track is one asset's variance, or its spot over the first and less the rate's growth, on every date and path.
// Scenarios share those that their bumps leave alone. Tracks are numbered, and a pool of planes holds the first
// `kept` for good. A batch's own tracks follow them there, with their numbers less a `shift`.
#include "lib/paths.h"

#define VARIABLES 3
#define TEAM (WORK_GROUP_SIZE < 32 ? WORK_GROUP_SIZE : 32)
#define POOLS uint32 row, uint32 kept, uint32 variance_shift, uint32 spot_shift
#define MODEL POOLS, scalar side, scalar strike, INPUT(scalar) scenarios, INPUT(real) variances, INPUT(real) spots
#define ON_DATE(scenario, date, first) \
    date_at(scenario, date, first, steps, row, kept, variance_shift, spot_shift, side, strike, scenarios, variances, spots)

// A row of `scenarios`: the rate times a step's length; then for each asset its spot over the strike, and its two tracks.
enum { RATE_STEP, MONEYNESS, SPOT_TRACK, VARIANCE_TRACK };
#define SCENARIO_LENGTH (1 + 3 * ASSETS)

// Where a track starts in its pool.
FUNCTION uint64 plane_of(uint32 track, uint32 kept, uint32 shift, uint32 steps, uint32 row) {
    return (uint64)(track < kept ? track : track - shift) * steps * row;
}

typedef struct {
    scalar worth, side, growth, weight[ASSETS];
    GLOBAL const real *spot[ASSETS], *variance[ASSETS];
} Date;

FUNCTION Date date_at(uint32 scenario, uint32 date, uint32 first, uint32 steps, MODEL) {
    GLOBAL const scalar *own = scenarios + scenario * SCENARIO_LENGTH;
    Date d;
    d.side = side;
    d.growth = scalar_exp(own[RATE_STEP] * date);
    d.worth = strike / d.growth;
#pragma unroll
    for (int j = 0; j < ASSETS; j++, own += 3) {
        uint64 today = (uint64)(date - 1) * row + first;
        d.weight[j] = side * own[MONEYNESS];
        d.spot[j] = spots + plane_of((uint32)own[SPOT_TRACK], kept, spot_shift, steps, row) + today;
        d.variance[j] = variances + plane_of((uint32)own[VARIANCE_TRACK], kept, variance_shift, steps, row) + today;
    }
    return d;
}

FUNCTION State state_of(Date d, uint32 i) {
    real first = d.weight[0] * d.spot[0][i], second = REAL(-1e30), v = d.variance[0][i];
#pragma unroll
    for (int j = 1; j < ASSETS; j++) {
        real value = d.weight[j] * d.spot[j][i], its_variance = d.variance[j][i];
        // Given a choice, NVIDIA's compiler loads the variance only once the spot has come. In fp32 a sum is quicker.
        real leads = value > first ? (real)1 : (real)0;
        v = FP64 ? (value > first ? its_variance : v) : v - leads * v + leads * its_variance;
        second = larger(second, smaller(first, value));
        first = larger(first, value);
    }
    State s = {d.growth * first - d.side, ASSETS > 1 ? d.growth * second - d.side : (real)0, v};
    return s;
}
