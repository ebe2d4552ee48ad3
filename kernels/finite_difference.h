// American and European options by Crank-Nicolson, with early exercise by Ikonen and Toivanen's splitting.
// A work-group shares each option, and keeps its row of nodes in registers from expiry to today.
//
// The grid moves with the forward, and values are in today's money, so the equation is a diffusion and nothing else.
#include "lib/elementary.h"
#include "lib/items.h"
#include "lib/option.h"
#include "lib/sweeps.h"

#define CENTRE (NODES / 2)

// A put's terms. `base` is subtracted from every value, so the differences behind delta and gamma keep their digits.
typedef struct { real asset, cash, asset_yield, rate, base; } Put;

// At a node whose spot is 1 + rise times the centre's, exercise at a given time pays base + level - slope * rise.
typedef struct { real level, slope; } Exercise;

FUNCTION Exercise exercise_at(Put put, real time) {
    Exercise e;
    e.slope = put.asset * exp_of_product(-put.asset_yield, time);
    e.level = put.cash * exp_of_product(-put.rate, time) - e.slope - put.base;
    return e;
}

// Each of the four schemes below takes this thread's nodes one step back in time. They all solve the same system: that
// of an implicit half-step. A Crank-Nicolson step is such a half-step, extrapolated as far again.
FUNCTION void european_half_step(System system, real *value, LOCAL real *scratch) {
    real scale = inverse_pivot(system);
    solve(system, value, scratch);
    UNROLL_RUN
    for (int j = 0; j < RUN; j++) value[j] *= scale;
}

FUNCTION void european_crank_nicolson(System system, real *value, LOCAL real *scratch) {
    real y[RUN], scale = 2 * inverse_pivot(system);
    UNROLL_RUN
    for (int j = 0; j < RUN; j++) y[j] = value[j];
    solve(system, y, scratch);
    UNROLL_RUN
    for (int j = 0; j < RUN; j++) value[j] = scale * y[j] - value[j];
}

// The second stage of the splitting, at a node that is worth `held` if it isn't exercised. It gives the node's new
// value, and `lifted`, which is that value plus the splitting's Lagrange multiplier times the step's length.
FUNCTION void exercise_node(Exercise e, real rise, real held, real *value, real *lifted) {
    *value = larger(held, e.level - e.slope * rise);
    *lifted = fused(*value, splat(2), -held);
}

FUNCTION void american_half_step(Exercise e, System system, const real *rise, real *value, real *lifted,
                                 LOCAL real *scratch) {
    real y[RUN], scale = inverse_pivot(system);
    UNROLL_RUN
    for (int j = 0; j < RUN; j++) y[j] = lifted[j];
    solve(system, y, scratch);
    UNROLL_RUN
    for (int j = 0; j < RUN; j++) {
        exercise_node(e, rise[j], scale * y[j] - (lifted[j] - value[j]), value + j, lifted + j);
    }
}

FUNCTION void american_crank_nicolson(Exercise e, System system, const real *rise, real *value, real *lifted,
                                      LOCAL real *scratch) {
    real y[RUN], scale = inverse_pivot(system);
    UNROLL_RUN
    for (int j = 0; j < RUN; j++) y[j] = value[j] + lifted[j];
    solve(system, y, scratch);
    UNROLL_RUN
    for (int j = 0; j < RUN; j++) exercise_node(e, rise[j], scale * y[j] - lifted[j], value + j, lifted + j);
}

// Takes implicit half-steps back from time `from` to time `to`, which are counted in half-steps after today.
FUNCTION void damp(Put put, real half_step, uint32 from, uint32 to, System system, const real *rise,
                   real *value, real *lifted, LOCAL real *scratch) {
#pragma unroll 1
    for (uint32 left = from; left > to; left--) {
        Exercise e = exercise_at(put, half_step * (scalar)(left - 1));
        if (AMERICAN) american_half_step(e, system, rise, value, lifted, scratch);
        else european_half_step(system, value, scratch);
    }
}

// Takes `value` from expiry to today. The first two steps are each two implicit half-steps, which damp the payoff's
// kink (Rannacher). If the steps are long for the grid, Crank-Nicolson leaves ripples from exercise, so the last four
// steps are damped in the same way.
FUNCTION void walk_back(Put put, real expiry, uint32 steps, System system, const real *rise, real *value,
                        LOCAL real *scratch, LOCAL Exercise *exercises) {
    real lifted[RUN], half_step = expiry / (scalar)(2 * steps);
    uint32 left = steps - min(steps, 2u), damped = NODES * NODES > 512 * steps ? min(left, 4u) : 0;
    UNROLL_RUN
    for (int j = 0; j < RUN; j++) lifted[j] = value[j];
    damp(put, half_step, 2 * steps, 2 * left, system, rise, value, lifted, scratch);
    // The multiplier's part of `lifted` doubles with the step's length here, and halves again below.
    UNROLL_RUN
    for (int j = 0; j < RUN; j++) lifted[j] += lifted[j] - value[j];
    while (left > damped) {
        // Each thread works out what exercise pays at one of the coming steps.
        uint32 coming = min(left - damped, (uint32)WORK_GROUP_SIZE), mine = left - min(thread_index() + 1, coming);
        local_barrier();
        exercises[thread_index()] = exercise_at(put, half_step * (scalar)(2 * mine));
        local_barrier();
#pragma unroll 1
        for (uint32 n = 0; n < coming; n++) {
            if (AMERICAN) american_crank_nicolson(exercises[n], system, rise, value, lifted, scratch);
            else european_crank_nicolson(system, value, scratch);
        }
        left -= coming;
    }
    if (!damped) return;
    UNROLL_RUN
    for (int j = 0; j < RUN; j++) lifted[j] -= REAL(0.5) * (lifted[j] - value[j]);
    damp(put, half_step, 2 * damped, 0, system, rise, value, lifted, scratch);
}

// The grid's half-width in the log of the spot, which is five standard deviations. The Greeks of a grid narrower than
// 0.01 lose digits, so it widens towards that, but only half-way to the payoff's kink.
FUNCTION real grid_half_width(Put put, real expiry, real deviation) {
    real drift = (put.rate - put.asset_yield) * expiry;
    real to_kink = fabs(log_of_ratio(put.asset, put.cash) + (AMERICAN ? smaller(drift, splat(0)) : drift));
    real least = larger(smaller(REAL(0.5) * to_kink, splat(REAL(0.01))), splat(REAL(1e-10)));
    return smaller(larger(5 * deviation, least), splat(16));
}

// Broadcasts a node's value from the thread that holds it to the whole work-group.
FUNCTION real at_node(const real *row, uint32 node, LOCAL real *broadcast) {
    local_barrier();
    if (thread_index() == node / RUN) *broadcast = row[node % RUN];
    local_barrier();
    return *broadcast;
}

KERNEL_IN(RUN > 8 ? 255 : FP64 ? 100 : 64)
finite_difference(uint64 first, uint32 count, uint32 steps, INPUT(code) type, INPUT(real) spot,
                  INPUT(real) strike, INPUT(real) expiry, INPUT(real) rate, INPUT(real) dividend,
                  INPUT(real) volatility, OUTPUT(real) price, OUTPUT(real) delta, OUTPUT(real) gamma) {
    LOCAL_ARRAY real scratch[SWEEPS_SCRATCH], broadcast[1];
    LOCAL_ARRAY Exercise exercises[WORK_GROUP_SIZE];
    prepare_sweeps(scratch);
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) {
        uint32 i = item_index(turn);
        // A call is worth the put with spot and strike, and the two rates, exchanged.
        real side = side_of(type[i]);
        Put put = {side > 0 ? strike[i] : spot[i], side > 0 ? spot[i] : strike[i], side > 0 ? rate[i] : dividend[i],
                   side > 0 ? dividend[i] : rate[i], splat(0)};
        Exercise last = exercise_at(put, expiry[i]);
        put.base = larger(larger(last.level, AMERICAN ? put.cash - put.asset : splat(0)), splat(0));

        real deviation = volatility[i] * sqrt(expiry[i]);
        real spacing = grid_half_width(put, expiry[i], deviation) * (REAL(2.0) / NODES);
        real up = exp_less_one(spacing), down = exp_less_one(-spacing);
        // A half-step puts these weights on the nodes above and below. They leave the forward unchanged.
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
        walk_back(put, expiry[i], steps, system_of(below / pivot, above / pivot), rise, value, scratch, exercises);

        // `slope` and `bend` are the put's first and second derivatives by the asset, times the asset and its square.
        real centre = at_node(value, CENTRE, broadcast), premium = put.base + centre;
        real slope_above = (at_node(value, CENTRE + 1, broadcast) - centre) / up;
        real slope_below = (at_node(value, CENTRE - 1, broadcast) - centre) / down;
        real slope = (up * slope_below - down * slope_above) / (up - down);
        real bend = deviation > 0 ? 2 * (slope_above - slope_below) / (up - down) : splat(0);
        real spot_delta = (side > 0 ? premium - slope : slope) / spot[i];
        if (AMERICAN) {
            // An option that is exercised today has its payoff's Greeks, even if the next node is held.
            real payoff = put.cash - put.asset;
            spot_delta = payoff > 0 && centre <= payoff - put.base ? side : spot_delta;
            bend = payoff > 0 && centre <= payoff - put.base ? splat(0) : bend;
        }
        if (thread_index() == 0) {
            price[i] = premium < REAL(2e6) * TINY ? splat(0) : premium;
            delta[i] = spot_delta;
            gamma[i] = bend / spot[i] / spot[i];
        }
    }
}
