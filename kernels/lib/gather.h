// Loads and stores in which each of a vector's lanes has an index of its own. Unrolling their loops would only
// slow the compiler down.
#include "lib/lanes.h"

// One of the lanes of a `word`.
#define WORD_LANE(vector, lane) (((uint32 *)&(vector))[lane])

FUNCTION real gather(GLOBAL const scalar *array, word index) {
    real values = splat(0);
#pragma unroll 1
    for (uint32 lane = 0; lane < VECTOR_WIDTH; lane++) LANE(values, lane) = array[WORD_LANE(index, lane)];
    return values;
}

FUNCTION void scatter(GLOBAL scalar *array, word index, real values) {
#pragma unroll 1
    for (uint32 lane = 0; lane < VECTOR_WIDTH; lane++) array[WORD_LANE(index, lane)] = LANE(values, lane);
}
