// The model, for lib/regression.h, of an option on the best of ASSETS assets.
//
// A track is one asset's variance, or its spot, and it fills one plane. Spots are stored divided by the first spot and
// by the growth at the interest rate. Scenarios share the tracks that their bumps don't change.
//
// A plane has a row for each date of one segment. Where memory allows, that is every date. Otherwise its further rows
// are checkpoints, from which each of the other segments is simulated again when the induction reaches it.
#include "lib/paths.h"

#define VARIABLES 3
#define TEAM (WORK_GROUP_SIZE < 32 ? WORK_GROUP_SIZE : 32)

// A row of the table `scenarios`: the rate times a step's length, and each asset's first spot divided by the strike.
typedef struct { scalar rate_step, moneyness[ASSETS]; } Scenario;
// The table `scenario_tracks` has one of these for each scenario and asset.
typedef struct { uint32 spot, variance; } Tracks;

// Variances and spots each have a buffer of planes, which may be too small for all the tracks at once. The first `kept`
// tracks, which are the unbumped scenario's, stay in place. Any other track's plane is its number minus `shift`.
typedef struct { uint32 rows, stride, kept, shift; } Layout;

FUNCTION uint64 track_offset(Layout layout, uint32 track) {
    return (uint64)(track < layout.kept ? track : track - layout.shift) * layout.rows * layout.stride;
}

// The planes start with the date after `first_step`. `side` is 1 for a call and -1 for a put.
typedef struct {
    uint32 count, first_step;
    Layout variance_layout, spot_layout;
    scalar side;
    GLOBAL const Scenario *scenarios;
    GLOBAL const Tracks *tracks;
    GLOBAL const real *variances, *spots;
} Paths;

typedef struct {
    scalar side, growth, weight[ASSETS];
    GLOBAL const real *spot[ASSETS], *variance[ASSETS];
} Date;

FUNCTION scalar growth_until(GLOBAL const Scenario *scenario, uint32 date) {
    return scalar_exp(scenario->rate_step * date);
}

FUNCTION Date date_at(Paths paths, uint32 scenario, uint32 date, uint32 first) {
    GLOBAL const Tracks *tracks = paths.tracks + scenario * ASSETS;
    uint64 today = (uint64)(date - 1 - paths.first_step) * paths.spot_layout.stride + first;
    Date d;
    d.side = paths.side;
    d.growth = growth_until(paths.scenarios + scenario, date);
#pragma unroll
    for (int j = 0; j < ASSETS; j++) {
        d.weight[j] = paths.side * paths.scenarios[scenario].moneyness[j];
        d.spot[j] = paths.spots + track_offset(paths.spot_layout, tracks[j].spot) + today;
        d.variance[j] = paths.variances + track_offset(paths.variance_layout, tracks[j].variance) + today;
    }
    return d;
}

// x is the best asset's exercise value, y is the runner-up's, and v is the best asset's variance.
FUNCTION State state_of(Date d, uint32 i) {
    real first = d.weight[0] * d.spot[0][i], second = splat(REAL(-1e30)), v = d.variance[0][i];
#pragma unroll
    for (int j = 1; j < ASSETS; j++) {
        real value = d.weight[j] * d.spot[j][i], its_variance = d.variance[j][i];
        // With a select, NVIDIA's compiler loads the variance only after the spot arrives. In fp32 a sum is faster.
        real leads = value > first ? splat(1) : splat(0);
        v = FP64 ? (value > first ? its_variance : v) : v - leads * v + leads * its_variance;
        second = larger(second, smaller(first, value));
        first = larger(first, value);
    }
    State s = {d.growth * first - d.side, ASSETS > 1 ? d.growth * second - d.side : splat(0), v};
    return s;
}

typedef struct { scalar strike; GLOBAL const Scenario *scenarios; } Discounting;

FUNCTION scalar discounted_strike(Discounting d, uint32 scenario, uint32 date) {
    return d.strike / growth_until(d.scenarios + scenario, date);
}
