// The model, for lib/regression.h, of an option on the best of ASSETS assets.
//
// A track is one asset's variance, or its spot, and it fills one plane. Spots are stored divided by the first spot and
// by the growth at the interest rate. Scenarios share the tracks that their bumps don't change.
//
// A plane has a row for each date of one segment. Where memory allows, that is every date. Otherwise its further rows
// are checkpoints, from which each of the other segments is simulated again when the induction reaches it.
#include "lib/paths.h"

#define VARIABLES 3
#define MANY_LOADS (FP64 && ASSETS > 5)
#define TEAM (WORK_GROUP_SIZE < 32 ? WORK_GROUP_SIZE : 32)

// A row of the table `scenarios`: the rate times a step's length, and each asset's first spot divided by the strike.
typedef struct { scalar rate_step, moneyness[ASSETS]; } Scenario;
// The table `scenario_tracks` has one of these for each scenario and asset.
typedef struct { uint32 spot, variance; } Tracks;

// Variances and spots each have a buffer of planes, which may be too small for all the tracks at once. The first `kept`
// tracks, which are the unbumped scenario's, stay in place. Any other track's plane is its number minus `shift`.
typedef struct { uint32 rows, stride, kept, shift; } Layout;

FUNCTION uint32 first_row(Layout layout, uint32 track) {
    return (track < layout.kept ? track : track - layout.shift) * layout.rows;
}

FUNCTION uint64 track_offset(Layout layout, uint32 track) { return (uint64)first_row(layout, track) * layout.stride; }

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
    GLOBAL const real *spot[ASSETS], *variances;
    uint32 variance_row[ASSETS], stride;
} Date;

FUNCTION scalar growth_until(GLOBAL const Scenario *scenario, uint32 date) {
    return scalar_exp(scenario->rate_step * date);
}

FUNCTION Date date_at(Paths paths, uint32 scenario, uint32 date, uint32 first) {
    GLOBAL const Tracks *tracks = paths.tracks + scenario * ASSETS;
    uint64 today = (uint64)(date - 1 - paths.first_step) * paths.spot_layout.stride + first;
    Date d;
    d.side = paths.side;
    d.variances = paths.variances + today, d.stride = paths.variance_layout.stride;
    d.growth = growth_until(paths.scenarios + scenario, date);
#pragma unroll
    for (int j = 0; j < ASSETS; j++) {
        d.weight[j] = paths.side * paths.scenarios[scenario].moneyness[j];
        d.spot[j] = paths.spots + track_offset(paths.spot_layout, tracks[j].spot) + today;
        d.variance_row[j] = first_row(paths.variance_layout, tracks[j].variance);
    }
    return d;
}

FUNCTION real variance_in(Date d, uint32 row, uint32 i) { return (d.variances + (uint64)row * d.stride)[i]; }

// Only the best asset's variance is needed. A GPU's thread chooses among the assets' rows, and then loads one variance.
// A vector's lanes would each need another row, so a CPU loads every variance, and chooses among those.
#if VECTOR_WIDTH == 1
typedef uint32 Candidate;
FUNCTION Candidate candidate(Date d, int asset, uint32 i) { return d.variance_row[asset]; }
FUNCTION real variance_of(Date d, Candidate chosen, uint32 i) { return variance_in(d, chosen, i); }
#else
typedef real Candidate;
FUNCTION Candidate candidate(Date d, int asset, uint32 i) { return variance_in(d, d.variance_row[asset], i); }
FUNCTION real variance_of(Date d, Candidate chosen, uint32 i) { return chosen; }
#endif

// x is the best asset's exercise value, y is the runner-up's, and v is the best asset's variance.
FUNCTION State state_of(Date d, uint32 i) {
    real first = d.weight[0] * d.spot[0][i], second = splat(0);
    Candidate best = candidate(d, 0, i);
#pragma unroll
    for (int j = 1; j < ASSETS; j++) {
        real value = d.weight[j] * d.spot[j][i], loser = value > first ? first : value;
        Candidate other = candidate(d, j, i);
        best = value > first ? other : best;
        second = j == 1 ? loser : larger(second, loser);
        first = value > first ? value : first;
    }
    State s = {d.growth * first - d.side, ASSETS > 1 ? d.growth * second - d.side : splat(0), variance_of(d, best, i)};
    return s;
}

typedef struct { scalar strike; GLOBAL const Scenario *scenarios; } Discounting;

FUNCTION scalar discounted_strike(Discounting d, uint32 scenario, uint32 date) {
    return d.strike * scalar_reciprocal(growth_until(d.scenarios + scenario, date));
}
