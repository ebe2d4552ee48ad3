// Conversions between `real`, which may be a vector of items, and `scalar`, which is one number.
#include "lib/elementary.h"

// One of a vector's items.
#define LANE(vector, lane) (((scalar *)&(vector))[lane])

FUNCTION scalar first_lane(real x) { return LANE(x, 0); }
FUNCTION scalar scalar_exp(scalar x) { return first_lane(exp_of_product(splat(x), splat(1))); }
FUNCTION scalar scalar_reciprocal(scalar x) { return first_lane(reciprocal(splat(x))); }

// Writes value number k of the items at `index`, in a column whose items have `width` values each.
FUNCTION void store_value(GLOBAL scalar *column, uint32 width, uint32 index, uint32 k, real value) {
    for (uint32 lane = 0; lane < VECTOR_WIDTH; lane++) {
        column[((uint64)index * VECTOR_WIDTH + lane) * width + k] = LANE(value, lane);
    }
}

// The length to give a thread's array of n values that is indexed at run time. NVIDIA's compiler would keep a shorter
// one in registers, and try each of them at every use.
#define INDEXED(n) (VECTOR_WIDTH > 1 || (n) > 48 ? (n) : 48)
