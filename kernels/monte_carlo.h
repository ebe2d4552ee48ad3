// Monte Carlo price of an option under geometric Brownian motion, where each item is a path.
#include "lib/long_running.h"
#include "lib/items.h"
#include "lib/moments.h"
#include "lib/random.h"

// The values of PAYOFF.
enum { EUROPEAN, ASIAN, GEOMETRIC_ASIAN };

// After step k, the log of the spot over its first value, discounted from expiry, is
// growth k + discount (steps - k) + diffusion (the sum of the draws so far).
// The drifts are multiplied by k, because adding them step by step would accumulate rounding errors of one sign.
typedef struct { scalar steps, growth, discount, diffusion; } Model;

FUNCTION real discounted_return(Model m, scalar step, real draws) {
    return exp_of_product(m.growth * step + m.discount * (m.steps - step) + m.diffusion * draws, splat(1));
}

// What step number `step` adds to the average that an Asian option pays on.
FUNCTION real observe(Model m, uint32 step, real draws) {
    return PAYOFF == EUROPEAN ? splat(0) : PAYOFF == ASIAN ? discounted_return(m, step, draws) : draws;
}

// Simulates a path, and returns its last or average spot, discounted and divided by the first spot.
FUNCTION real walk(Model m, uint64 seed, uint64 first, word position, uint32 steps) {
    real draws = splat(0), total = splat(0), lost = splat(0);
    UNROLL_DRAWS
    for (uint32 block = 0; block < steps / 4; block++) {
        Normals z = draw_normals(seed, first, position, block);
        real addend = lost + observe(m, 4 * block + 1, draws += z.z0);
        addend += observe(m, 4 * block + 2, draws += z.z1);
        addend += observe(m, 4 * block + 3, draws += z.z2);
        addend += observe(m, 4 * block + 4, draws += z.z3);
        total = add_keeping(total, addend, &lost);
    }
    if (steps % 4 > 0) {
        Normals z = draw_normals(seed, first, position, steps / 4);
        total += observe(m, steps / 4 * 4 + 1, draws += z.z0);
        if (steps % 4 > 1) total += observe(m, steps / 4 * 4 + 2, draws += z.z1);
        if (steps % 4 > 2) total += observe(m, steps / 4 * 4 + 3, draws += z.z2);
    }
    if (PAYOFF == ASIAN) return total / m.steps;
    // The log is linear in the step and the draws, so its mean is its value at their means.
    if (PAYOFF == GEOMETRIC_ASIAN) return discounted_return(m, (m.steps + 1) / 2, total / m.steps);
    return discounted_return(m, m.steps, draws);
}

// `side` is 1 for a call and -1 for a put.
KERNEL_IN(128)
monte_carlo(uint64 first, uint32 count, uint64 seed, uint32 steps, scalar side, scalar spot, scalar strike,
            scalar expiry, scalar rate, scalar dividend, scalar volatility, OUTPUT(real) payoff, OUTPUT(scalar) moments) {
    LOCAL_ARRAY scalar scratch[MOMENTS_SCRATCH];
    scalar dt = expiry / steps;
    scalar decay = dividend + REAL(0.5) * volatility * volatility;
    Model m = {(scalar)steps, -decay * dt, -rate * dt, volatility * sqrt(dt)};
    real cash = strike * exp_of_product(splat(-rate), splat(expiry));

    real payoffs[ITEMS_PER_THREAD];
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) {
        uint32 i = item_index(turn);
        real growth = walk(m, seed, first, item_position(i), steps);
        payoff[i] = payoffs[turn] = larger(side * (spot * growth - cash), splat(0));
    }
    store_moments(payoffs, count, spot + strike, scratch, moments);
}
