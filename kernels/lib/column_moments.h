// store_moments() for a column whose items have `width` values each, once the work-group has written its tile of them.
// A thread takes one of the values through all the tile's items, so no sum crosses threads.
#include "lib/items.h"

#define TILE (WORK_GROUP_SIZE * ITEMS_PER_THREAD * VECTOR_WIDTH)

// Of the distances from the centre, in units, and of their squares. Runs of 16 keep each value's roundings few.
FUNCTION scalar sum_distances(GLOBAL const scalar *values, uint32 width, uint32 number, scalar centre, scalar unit,
                              scalar *squares) {
    scalar sum = 0, per_unit = 1 / unit;
    *squares = 0;
    for (uint32 start = 0; start < number; start += 16) {
        scalar run = 0, run_of_squares = 0;
#pragma unroll
        for (uint32 n = 0; n < 16; n++) {
            scalar value = values[(uint64)min(start + n, number - 1) * width];
            scalar distance = start + n < number ? (value - centre) * per_unit : 0;
            run += distance, run_of_squares += distance * distance;
        }
        sum += run, *squares += run_of_squares;
    }
    return sum;
}

FUNCTION void store_column_moments(GLOBAL const scalar *column, uint32 width, uint32 count, scalar unit,
                                   GLOBAL scalar *moments) {
    uint32 number = min(count - group_index() * TILE, (uint32)TILE);
    group_barrier();
    for (uint32 k = thread_index(); k < width; k += WORK_GROUP_SIZE) {
        GLOBAL const scalar *values = column + (uint64)group_index() * TILE * width + k;
        GLOBAL scalar *mine = moments + 4 * ((uint64)group_index() * width + k);
        scalar squares, centre = sum_distances(values, width, number, 0, unit, &squares) / number * unit;
        mine[2] = sum_distances(values, width, number, centre, unit, &squares) * unit;
        mine[0] = number, mine[1] = centre, mine[3] = sqrt(squares) * unit;
    }
}
