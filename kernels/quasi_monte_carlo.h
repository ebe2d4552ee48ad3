// An option's price from Sobol points and a Brownian bridge.
// Path p is point p / 16 under the digital shift of replicate p % 16.
//
// An average doesn't depend on the order of its dates, so the bridge is walked depth first, and a path keeps only one
// date for each depth. The tables list the dimensions in the order of that walk.
#include "lib/inverse_polynomial.h"
#include "lib/items.h"
#include "lib/lanes.h"
#include "lib/moments.h"
#include "lib/random.h"

#define REPLICATES 16
// A thread makes this many points in a row.
#define RUN 32
// A path needs a slot for its start, one for where it would end with no volatility, and one for each depth of a bridge
// of up to 1,024 dates.
#define SLOTS 13
#define TILE (WORK_GROUP_SIZE * ITEMS_PER_THREAD * VECTOR_WIDTH)

// Makes the Sobol points, with a thread for each run and dimension. Successive points' Gray codes differ in one bit, so
// the points differ by one direction number.
KERNEL make_points(uint64 first, uint32 runs, uint32 dimensions, INPUT(uint32) directions, OUTPUT(uint32) points) {
    uint32 job = group_index() * WORK_GROUP_SIZE + thread_index(), k = job % dimensions, start = job / dimensions * RUN;
    uint32 x = 0, last_code = 0;
    for (uint32 n = start; n < start + RUN && start < runs * RUN; n++) {
        uint32 number = (uint32)(first / REPLICATES) + n, gray = number ^ number >> 1;
        for (uint32 changed = gray ^ last_code, bit = 0; changed; changed >>= 1, bit++) {
            if (changed & 1) x ^= directions[bit * dimensions + k];
        }
        points[(uint64)n * dimensions + k] = x;
        last_code = gray;
    }
}

// The normal quantile of (x + 1/2) / 2^32. It is taken from the nearer end, so that both tails keep their digits.
FUNCTION real inverse_normal(word x) {
    signed_word bits = as_signed_word(x);
    real tail = UNIFORM(bits ^ bits >> 31), centred = 2 * UNIFORM(as_signed_word(x ^ 0x80000000u));
    real t = reciprocal(10 - log_of_ratio(4 * tail * (1 - tail), splat(1)));
    return centred * inverse_polynomial(29 * t - REAL(1.9));
}

// A date is `weight` of the way from the one in its left slot to that in its right, plus `deviation` times its draw.
// The table `slots` packs the numbers of the left slot, the right slot and the date's own slot, a byte each.
typedef struct __attribute__((aligned(2 * sizeof(scalar)))) { scalar weight, deviation; } Span;

// A path's average spot, discounted and divided by the first spot. `start` and `end` are the logs of its first and last
// spots in those terms, with no volatility. A vector's paths may run on into the next point, so a row of `shifts` lists
// the replicates twice.
FUNCTION real average(uint32 replicate, scalar start, scalar end, scalar deviation, uint32 dimensions,
                      GLOBAL const uint32 *point, GLOBAL const uint32 *shifts, GLOBAL const Span *spans,
                      GLOBAL const uint32 *slots) {
    real levels[INDEXED(SLOTS)], total = splat(0), lost = splat(0);
    levels[0] = splat(start), levels[1] = splat(end);
#pragma unroll 4
    for (uint32 k = 0; k < dimensions; k++) {
        word shift, here = splat_word(point[k]), next = splat_word(point[dimensions + k]);
        word x = replicate + lane_indices() < REPLICATES ? here : next;
        for (uint32 lane = 0; lane < VECTOR_WIDTH; lane++) {
            ((uint32 *)&shift)[lane] = shifts[2 * REPLICATES * k + replicate + lane];
        }
        Span span = spans[k];
        uint32 where = slots[k];
        real left = levels[where & 255], right = levels[where >> 8 & 255];
        real level = left + span.weight * (right - left) + deviation * span.deviation * inverse_normal(x ^ shift);
        levels[where >> 16] = level;
        total = add_keeping(total, lost + (GEOMETRIC ? level : exp_of_product(level, splat(1))), &lost);
    }
    return GEOMETRIC ? exp_of_product(total / (scalar)dimensions, splat(1)) : total / (scalar)dimensions;
}

// Writes the payoffs, and each tile's sum of them for each replicate. `side` is 1 for a call and -1 for a put.
KERNEL_IN(128)
price_paths(uint64 first, uint32 count, uint32 tiles, uint32 dimensions, scalar side, scalar spot, scalar strike,
            scalar expiry, scalar rate, scalar dividend, scalar volatility, INPUT(uint32) points,
            INPUT(uint32) shifts, INPUT(Span) spans, INPUT(uint32) slots, GLOBAL real *payoff,
            OUTPUT(scalar) tile_sums) {
    scalar start = -rate * expiry, end = -(dividend + REAL(0.5) * volatility * volatility) * expiry;
    real cash = strike * exp_of_product(splat(-rate), splat(expiry));
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) {
        uint32 i = item_index(turn), path = (uint32)first % REPLICATES + i * VECTOR_WIDTH;
        real mean = average(path % REPLICATES, start, end, volatility * sqrt(expiry), dimensions,
                            points + (uint64)(path / REPLICATES) * dimensions, shifts, spans, slots);
        payoff[i] = larger(side * (spot * mean - cash), splat(0));
    }
    group_barrier();
    uint32 begin = group_index() * TILE, stop = min(begin + TILE, count);
    for (uint32 replicate = thread_index(); replicate < REPLICATES; replicate += WORK_GROUP_SIZE) {
        scalar sum = 0;
        for (uint32 i = begin + (replicate - (uint32)first - begin) % REPLICATES; i < stop; i += REPLICATES) {
            sum += ((GLOBAL scalar *)payoff)[i];
        }
        tile_sums[(uint64)replicate * tiles + group_index()] = sum;
    }
}

// Adds up the tiles' sums by Kahan's method, with a work-group for each replicate.
KERNEL add_replicates(uint32 tiles, INPUT(scalar) tile_sums, OUTPUT(scalar) replicate_sums) {
    LOCAL_ARRAY scalar scratch[MOMENTS_SCRATCH];
    scalar total = 0, lost = 0;
#pragma unroll 8
    for (uint32 tile = thread_index(); tile < tiles; tile += WORK_GROUP_SIZE) {
        scalar addend = lost + tile_sums[(uint64)group_index() * tiles + tile], sum = total + addend;
        lost = addend - (sum - total), total = sum;
    }
    sum_over_group(&total, &lost, scratch);
    if (thread_index() == 0) replicate_sums[group_index()] = total + lost;
}
