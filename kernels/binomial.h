// American and European options on a Cox-Ross-Rubinstein tree, by backward induction through every node.
// A work-group shares each tree. It lives in scratch memory, so the kernel needs no local memory at any size.
#include "lib/elementary.h"
#include "lib/items.h"
#include "lib/lattice.h"
#include "lib/option.h"

// Takes `values` from expiry back to time 0. `up` and `down` are the discounted probabilities.
// With t steps undone, node j's exercise value is number 2 j + t of `payoffs`.
FUNCTION void induct(Lattice values, Lattice payoffs, uint32 steps, real up, real down) {
    for (uint32 undone = 0; undone < steps; undone += BLOCK) {
        uint32 levels = min((uint32)BLOCK, steps - undone);
        uint32 columns = (steps - undone - levels) / BLOCK + 1;
        for (uint32 base = 0; base < columns; base += WORK_GROUP_SIZE) {
            uint32 column = base + thread_index();
            // A column needs the next one's nodes, which that column's thread is about to overwrite.
            real v[2 * BLOCK];
#pragma unroll
            for (uint32 j = 0; j < 2 * BLOCK; j++) v[j] = *node(values, min(column, columns - 1), j);
            group_barrier();
            if (column < columns) {
#pragma unroll
                for (uint32 level = 1; level <= BLOCK; level++) {
                    if (level > levels) continue;
#pragma unroll
                    for (uint32 j = 0; j < 2 * BLOCK - level; j++) {
                        v[j] = down * v[j] + up * v[j + 1];
                        if (AMERICAN) v[j] = larger(v[j], *node(payoffs, 2 * column + undone / BLOCK, 2 * j + level));
                    }
                }
#pragma unroll
                for (uint32 j = 0; j < BLOCK; j++) *node(values, column, j) = v[j];
            }
            group_barrier();
        }
    }
}

// `scratch` has 3 (steps + 32) numbers for each option.
KERNEL binomial(uint64 first, uint32 count, uint32 steps, INPUT(code) type, INPUT(real) spot,
                INPUT(real) strike, INPUT(real) expiry, INPUT(real) rate, INPUT(real) dividend,
                INPUT(real) volatility, OUTPUT(real) price, GLOBAL real *scratch) {
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) {
        uint32 i = item_index(turn);
        // A call's top nodes would overflow. It is worth the put with spot and strike, and the two rates, exchanged.
        real side = side_of(type[i]);
        real asset = side > 0 ? strike[i] : spot[i], cash = side > 0 ? spot[i] : strike[i];
        real dt = expiry[i] / (scalar)steps;
        real growth = side * (dividend[i] - rate[i]) * dt;
        real discount_less_one = exp_less_one(-(side > 0 ? dividend[i] : rate[i]) * dt);

        // A move is never less than the drift, so that the probability stays in [0, 1].
        real move = larger(larger(volatility[i] * sqrt(dt), fabs(growth)), (real)TINY);
        real fall = exp_less_one(-move);
        real up = (1 + discount_less_one) * (exp_less_one(growth) - fall) / (exp_less_one(move) - fall);
        // Any error in up + down compounds with each step, so each is rounded to fit the other.
        real down = (1 - up) + discount_less_one;
        up = (1 - down) + discount_less_one;

        uint32 columns = steps / BLOCK + 2;
        Lattice values = {scratch + (uint64)i * 3 * (steps + 32), columns};
        Lattice payoffs = {values.cells + BLOCK * columns, 2 * columns};
        for (uint32 column = thread_index(); column < 2 * columns; column += WORK_GROUP_SIZE) {
            for (uint32 j = 0; j < BLOCK; j++) {
                scalar net_rises = (scalar)(BLOCK * column + j) - (scalar)steps;
                // The floor keeps worthless nodes from decaying into denormals, which are slow on some CPUs.
                real payoff = larger(cash - asset * exp_of_product((real)net_rises, move), (real)TINY);
                *node(payoffs, column, j) = payoff;
                if (j % 2 == 0) *node(values, column / 2, (column % 2 * BLOCK + j) / 2) = payoff;
            }
        }
        group_barrier();

        induct(values, payoffs, steps, up, down);
        real value = *values.cells;
        if (thread_index() == 0) price[i] = value < REAL(1e6) * TINY ? (real)0 : value;
    }
}
