// American and European options on a Cox-Ross-Rubinstein tree, by backward induction through every node.
// A work-group shares each tree. The current row of nodes is kept in scratch memory, and is loaded into registers for
// many steps at a time.
#include "lib/elementary.h"
#include "lib/items.h"
#include "lib/lattice.h"
#include "lib/option.h"

// The tree of a put. `up` and `down` are the discounted probabilities, and `move` is the log of an up move.
typedef struct { real asset, cash, move, up, down; } Tree;

// What exercise pays at the node that is reached by `net_rises` more rises than falls.
// The floor keeps worthless nodes from decaying into denormals, which are slow on some CPUs.
FUNCTION real payoff(Tree t, int net_rises) {
    return larger(t.cash - t.asset * exp_of_product(splat((scalar)net_rises), t.move), splat(TINY));
}

FUNCTION real step_back(Tree t, real after_fall, real after_rise, real exercised) {
    real held = t.down * after_fall + t.up * after_rise;
    return AMERICAN ? larger(held, exercised) : held;
}

// Takes the row from step `step` back an even number of `levels`, for the window of nodes that starts at `base`.
// Two steps bring each register back to the same spot price, so what exercise pays there is worked out only once.
// Two steps also invalidate one node at each end of the window, because its neighbour lies outside.
FUNCTION void induct(Tree t, GLOBAL real *row, uint32 step, uint32 levels, uint32 base, uint32 width,
                     LOCAL real *scratch) {
    int lowest = 2 * (int)(base + thread_index() * width) - (int)step;
    real v[WIDEST], level[WIDEST], half_above[WIDEST], half_below = payoff(t, lowest - 1);
    load_run(v, width, row + base, step - base, scratch);
    UNROLL_NODES
    for (uint32 j = 0; j < width; j++) {
        level[j] = AMERICAN ? payoff(t, lowest + 2 * (int)j) : splat(0);
        half_above[j] = AMERICAN ? payoff(t, lowest + 2 * (int)j + 1) : splat(0);
    }
    for (uint32 done = 0; done < levels; done += 2) {
        Neighbours n = neighbours_of(v[0], v[width - 1], scratch);
        real below = step_back(t, n.before, v[0], half_below);
        UNROLL_NODES
        for (uint32 j = 0; j < width; j++) {
            real above = step_back(t, v[j], j + 1 < width ? v[j + 1] : n.after, half_above[j]);
            v[j] = step_back(t, below, above, level[j]);
            below = above;
        }
    }
    store_run(v, width, row + base, levels / 2, min(WORK_GROUP_SIZE * width, step + 1 - base) - levels, scratch);
}

// Takes the row from an even `step` back to the single node at time 0, with narrower windows as the row shrinks.
FUNCTION void induct_all(Tree t, GLOBAL real *row, uint32 step, LOCAL real *scratch) {
    UNROLL_NODES
    for (int width = WIDEST; width > 0; width -= NARROWING) {
        uint32 window = WORK_GROUP_SIZE * width, narrower = max(WORK_GROUP_SIZE * (width - NARROWING), 1);
        while (step >= narrower) {
            // A row that is too long for one window takes several, which overlap by the nodes that they invalidate.
            uint32 levels = step < window ? step + 1 - narrower : min(step + 1 - window, window / 8);
            levels += levels % 2;
            for (uint32 base = 0; base + levels <= step; base += window - levels) {
                induct(t, row, step, levels, base, width, scratch);
            }
            step -= levels;
        }
    }
}

// `scratch` has 3 (steps + 32) numbers for each option.
KERNEL binomial(uint64 first, uint32 count, uint32 steps, INPUT(code) type, INPUT(real) spot,
                INPUT(real) strike, INPUT(real) expiry, INPUT(real) rate, INPUT(real) dividend,
                INPUT(real) volatility, OUTPUT(real) price, GLOBAL real *scratch) {
    LOCAL_ARRAY real shared[LATTICE_SCRATCH];
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) {
        uint32 i = item_index(turn);
        // A call's top nodes would overflow. It is worth the put with spot and strike, and the two rates, exchanged.
        real side = side_of(type[i]);
        Tree t;
        t.asset = side > 0 ? strike[i] : spot[i];
        t.cash = side > 0 ? spot[i] : strike[i];
        real dt = expiry[i] / (scalar)steps;
        real growth = side * (dividend[i] - rate[i]) * dt;
        real discount_less_one = exp_less_one(-(side > 0 ? dividend[i] : rate[i]) * dt);

        // On the tree, a step's variance is move^2 - drift^2. If the drift takes away more than 4 / steps of the
        // variance, the move grows to make up the excess. It is never less than the drift, so that the probability
        // stays between 0 and 1.
        real variance = volatility[i] * volatility[i] * dt;
        real shortfall = growth * growth - variance * (4 / (scalar)steps);
        real move = shortfall > 0 ? sqrt(variance + shortfall) : volatility[i] * sqrt(dt);
        t.move = larger(larger(move, fabs(growth)), splat(TINY));
        // No exponent here is positive, so that a long step doesn't overflow.
        real up_chance =
            exp_of_product(growth - t.move, splat(1)) * exp_less_one(-growth - t.move) / exp_less_one(-2 * t.move);
        t.up = (1 + discount_less_one) * up_chance;
        // Any error in up + down compounds with each step, so each is rounded to fit the other.
        t.down = (1 - t.up) + discount_less_one;
        t.up = (1 - t.down) + discount_less_one;

        // induct() takes steps in pairs, so an odd last step is taken here.
        GLOBAL real *row = scratch + (uint64)i * 3 * (steps + 32);
        uint32 step = steps - steps % 2;
        for (uint32 j = thread_index(); j <= step; j += WORK_GROUP_SIZE) {
            int rises = 2 * (int)j - (int)step;
            real exercised = payoff(t, rises);
            row[j] = steps % 2 ? step_back(t, payoff(t, rises - 1), payoff(t, rises + 1), exercised) : exercised;
        }
        group_barrier();

        induct_all(t, row, step, shared);
        if (thread_index() == 0) price[i] = row[0] < REAL(1e6) * TINY ? splat(0) : row[0];
    }
}
