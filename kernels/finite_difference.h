// American and European options by Crank-Nicolson, with early exercise by Ikonen and Toivanen's splitting.
// A work-group shares each option, and keeps its row of nodes in registers from expiry to today.
//
// The grid moves with the forward, and values are in today's money, so the equation is a diffusion and nothing else.
#include "lib/elementary.h"
#include "lib/items.h"
#include "lib/option.h"
#include "lib/sweeps.h"

#define CENTRE (NODES / 2)

// A put. `base` is taken off every value, so that the differences behind delta and gamma keep their digits.
typedef struct { real asset, cash, asset_yield, rate, base; } Put;

// What exercise pays at some time, less the base, is level - slope * rise, at a node that is `rise` above the centre.
typedef struct { real level, slope; } Exercise;

FUNCTION Exercise exercise_at(Put put, real time) {
    Exercise e;
    e.slope = put.asset * exp_of_product(-put.asset_yield, time);
    e.level = put.cash * exp_of_product(-put.rate, time) - e.slope - put.base;
    return e;
}

// One implicit half-step, or with two `halves` a Crank-Nicolson step, which has the same matrix and goes as far again.
// `lifted` is the value plus what holds it up against exercise: the splitting's multiplier times this step's length.
FUNCTION void step_back(scalar halves, Exercise e, real lower, real upper, const real *rise, real *value, real *lifted,
                        LOCAL real *scratch) {
    real y[RUN], scale = (AMERICAN ? 1 : halves) * (1 - lower) * (1 - upper);
    UNROLL_RUN
    for (int j = 0; j < RUN; j++) y[j] = !AMERICAN ? value[j] : halves > 1 ? value[j] + lifted[j] : lifted[j];
    solve(y, lower, upper, scratch);
    UNROLL_RUN
    for (int j = 0; j < RUN; j++) {
        real before = AMERICAN ? lifted[j] : value[j], held = scale * y[j] - (halves > 1 ? before : before - value[j]);
        value[j] = AMERICAN ? larger(held, e.level - e.slope * rise[j]) : held;
        if (AMERICAN) lifted[j] = fused(value[j], (real)2, -held);
    }
}

// Implicit half-steps, from `from` half-steps after today back to `to`.
FUNCTION void damp(Put put, real half_step, uint32 from, uint32 to, real lower, real upper, const real *rise,
                   real *value, real *lifted, LOCAL real *scratch) {
#pragma unroll 1
    for (uint32 left = from; left > to; left--) {
        step_back(1, exercise_at(put, half_step * (scalar)(left - 1)), lower, upper, rise, value, lifted, scratch);
    }
}

// The first two steps back are each two implicit half-steps, which damp the payoff's kink. Where steps are long for the
// grid, Crank-Nicolson also leaves the ripples that exercise makes, so the last four steps are damped too.
FUNCTION void walk_back(Put put, real expiry, uint32 steps, real lower, real upper, const real *rise, real *value,
                        LOCAL real *scratch, LOCAL Exercise *exercises) {
    real lifted[RUN], half_step = expiry / (scalar)(2 * steps);
    uint32 left = steps - min(steps, 2u), damped = NODES * NODES > 512 * steps ? min(left, 4u) : 0;
    UNROLL_RUN
    for (int j = 0; j < RUN; j++) lifted[j] = value[j];
    damp(put, half_step, 2 * steps, 2 * left, lower, upper, rise, value, lifted, scratch);
    UNROLL_RUN
    for (int j = 0; j < RUN; j++) lifted[j] += lifted[j] - value[j];
    while (left > damped) {
        // Each thread works out the exercise for one of the coming steps.
        uint32 coming = min(left - damped, (uint32)WORK_GROUP_SIZE), mine = left - min(thread_index() + 1, coming);
        local_barrier();
        exercises[thread_index()] = exercise_at(put, half_step * (scalar)(2 * mine));
        local_barrier();
#pragma unroll 1
        for (uint32 n = 0; n < coming; n++) step_back(2, exercises[n], lower, upper, rise, value, lifted, scratch);
        left -= coming;
    }
    if (!damped) return;
    UNROLL_RUN
    for (int j = 0; j < RUN; j++) lifted[j] -= REAL(0.5) * (lifted[j] - value[j]);
    damp(put, half_step, 2 * damped, 0, lower, upper, rise, value, lifted, scratch);
}

// How far the grid reaches each way, in the log of the spot: five deviations. The Greeks of a grid narrower than 0.01
// lose digits, so it widens towards that, but only half-way to the payoff's kink.
FUNCTION real reach_of(Put put, real expiry, real deviation) {
    real drift = (put.rate - put.asset_yield) * expiry;
    real to_kink = fabs(log_of_ratio(put.asset, put.cash) + (AMERICAN ? smaller(drift, (real)0) : drift));
    real least = larger(smaller(REAL(0.5) * to_kink, (real)REAL(0.01)), (real)REAL(1e-10));
    return smaller(larger(5 * deviation, least), (real)16);
}

// Every thread gets the value that one of them holds.
FUNCTION real at_node(const real *row, uint32 node, LOCAL real *passed) {
    local_barrier();
    if (thread_index() == node / RUN) *passed = row[node % RUN];
    local_barrier();
    return *passed;
}

KERNEL_IN(RUN > 8 ? 255 : FP64 ? 100 : 64)
finite_difference(uint64 first, uint32 count, uint32 steps, INPUT(code) type, INPUT(real) spot,
                  INPUT(real) strike, INPUT(real) expiry, INPUT(real) rate, INPUT(real) dividend,
                  INPUT(real) volatility, OUTPUT(real) price, OUTPUT(real) delta, OUTPUT(real) gamma) {
    LOCAL_ARRAY real scratch[SWEEPS_SCRATCH], passed[1];
    LOCAL_ARRAY Exercise exercises[WORK_GROUP_SIZE];
    prepare_sweeps(scratch);
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) {
        uint32 i = item_index(turn);
        // A call is worth the put with spot and strike, and the two rates, exchanged.
        real side = side_of(type[i]);
        Put put = {side > 0 ? strike[i] : spot[i], side > 0 ? spot[i] : strike[i], side > 0 ? rate[i] : dividend[i],
                   side > 0 ? dividend[i] : rate[i], (real)0};
        Exercise last = exercise_at(put, expiry[i]);
        put.base = larger(larger(last.level, AMERICAN ? put.cash - put.asset : (real)0), (real)0);

        real deviation = volatility[i] * sqrt(expiry[i]);
        real spacing = reach_of(put, expiry[i], deviation) * (REAL(2.0) / NODES);
        real up = exp_less_one(spacing), down = exp_less_one(-spacing);
        // A half-step's weights on the nodes above and below, which leave the forward as it is.
        real both = deviation * deviation / (spacing * spacing * (scalar)(2 * steps));
        real above = both / (2 + up), below = both - above;
        real pivot = REAL(0.5) * (1 + both + sqrt(1 + 2 * both + (below - above) * (below - above)));

        // The floor keeps worthless nodes from decaying into denormals, which are slow on some CPUs.
        real rise[RUN], value[RUN];
        UNROLL_RUN
        for (int j = 0; j < RUN; j++) {
            rise[j] = exp_less_one(spacing * (scalar)(min((int)thread_index() * RUN + j, NODES - 1) - CENTRE));
            value[j] = larger(last.level - put.base - last.slope * rise[j], REAL(1e6) * TINY - put.base);
        }
        walk_back(put, expiry[i], steps, below / pivot, above / pivot, rise, value, scratch, exercises);

        // The put's derivatives by the asset, times the asset and its square.
        real centre = at_node(value, CENTRE, passed), worth = put.base + centre;
        real slope_above = (at_node(value, CENTRE + 1, passed) - centre) / up;
        real slope_below = (at_node(value, CENTRE - 1, passed) - centre) / down;
        real slope = (up * slope_below - down * slope_above) / (up - down);
        real bend = deviation > 0 ? 2 * (slope_above - slope_below) / (up - down) : (real)0;
        real change = (side > 0 ? worth - slope : slope) / spot[i];
        if (AMERICAN) {
            // An option that is exercised today has its payoff's Greeks, even if the next node is held.
            real payoff = put.cash - put.asset;
            change = payoff > 0 && centre <= payoff - put.base ? side : change;
            bend = payoff > 0 && centre <= payoff - put.base ? (real)0 : bend;
        }
        if (thread_index() == 0) {
            price[i] = worth < REAL(2e6) * TINY ? (real)0 : worth;
            delta[i] = change;
            gamma[i] = bend / spot[i] / spot[i];
        }
    }
}
