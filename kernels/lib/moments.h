// A tile's share of a mean and its standard error, summed in a fixed order. The host merges the tiles in float64.
#include "lib/items.h"

#define MOMENTS_SCRATCH (2 * WORK_GROUP_SIZE)

// Sums `a` and `b` over the work-group, as a tree. Every thread gets both sums.
FUNCTION void sum_over_group(scalar *a, scalar *b, LOCAL scalar *scratch) {
    LOCAL scalar *mine = scratch + thread_index();
    mine[0] = *a;
    mine[WORK_GROUP_SIZE] = *b;
    local_barrier();
#pragma unroll
    for (uint32 stride = WORK_GROUP_SIZE / 2; stride > 0; stride /= 2) {
        if (thread_index() < stride) {
            mine[0] += mine[stride];
            mine[WORK_GROUP_SIZE] += mine[WORK_GROUP_SIZE + stride];
        }
        local_barrier();
    }
    *a = scratch[0];
    *b = scratch[WORK_GROUP_SIZE];
    local_barrier();
}

// Writes a tile's moments, as set number `set` in `moments`. They are four numbers: how many values the tile holds, a
// centre near their mean, the sum of their deviations from it, and the root of the sum of the squared deviations.
// `values` are this thread's, and `count` is the launch's. `unit`, the values' rough size, keeps the squares in range.
FUNCTION void store_tile_moments(const real *values, uint32 tile, uint32 count, scalar unit, LOCAL scalar *scratch,
                                 GLOBAL scalar *moments, uint32 set) {
    real weights[ITEMS_PER_THREAD], sums = splat(0), squares = splat(0), present = splat(0);
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) {
        signed_word remaining = as_signed_word(count - item_position(tile_item_index(tile, turn)));
        weights[turn] = to_real(remaining) > 0 ? splat(1) : splat(0);
        present += weights[turn];
        sums += weights[turn] * values[turn];
    }
    scalar total = sum_lanes(sums), number = sum_lanes(present);
    sum_over_group(&total, &number, scratch);

    scalar centre = total / number, per_unit = 1 / unit;
    sums = splat(0);
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) {
        real deviation = weights[turn] * (values[turn] - centre) * per_unit;
        sums += deviation;
        squares += deviation * deviation;
    }
    scalar sum = sum_lanes(sums), sum_of_squares = sum_lanes(squares);
    sum_over_group(&sum, &sum_of_squares, scratch);

    if (thread_index() == 0) {
        GLOBAL scalar *mine = moments + 4 * set;
        mine[0] = number;
        mine[1] = centre;
        mine[2] = sum * unit;
        mine[3] = sqrt(sum_of_squares) * unit;
    }
}

// Writes this work-group's moments, in a launch that has one work-group for each tile.
FUNCTION void store_moments(const real *values, uint32 count, scalar unit, LOCAL scalar *scratch,
                            GLOBAL scalar *moments) {
    store_tile_moments(values, group_index(), count, unit, scratch, moments, group_index());
}
