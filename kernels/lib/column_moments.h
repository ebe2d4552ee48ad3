// The moments of lib/moments.h, for a column whose items have `width` values each, from a tile that is already written.
// A thread takes one of the values through all the tile's items, so no sum crosses threads.
#include "lib/items.h"

#define TILE (WORK_GROUP_SIZE * ITEMS_PER_THREAD * VECTOR_WIDTH)

// Returns the sum of (value - centre) / unit over `number` values, and writes the sum of its squares to `squares`.
// Summing in runs of 16 limits the roundings that each value goes through.
FUNCTION scalar sum_deviations(GLOBAL const scalar *values, uint32 width, uint32 number, scalar centre, scalar unit,
                               scalar *squares) {
    scalar sum = 0, per_unit = 1 / unit;
    *squares = 0;
    for (uint32 start = 0; start < number; start += 16) {
        scalar run = 0, run_of_squares = 0;
#pragma unroll
        for (uint32 n = 0; n < 16; n++) {
            scalar value = values[(uint64)min(start + n, number - 1) * width];
            scalar deviation = start + n < number ? (value - centre) * per_unit : 0;
            run += deviation, run_of_squares += deviation * deviation;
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
        scalar squares, centre = sum_deviations(values, width, number, 0, unit, &squares) / number * unit;
        mine[2] = sum_deviations(values, width, number, centre, unit, &squares) * unit;
        mine[0] = number, mine[1] = centre, mine[3] = sqrt(squares) * unit;
    }
}
