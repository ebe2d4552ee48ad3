// What kernels that store whole paths share. A plane holds one number for every date and path, a date at a time.
#include "lib/items.h"
#include "lib/moments.h"
#include "lib/random.h"

// A path's exercise value over the strike, and two further variables for the regression.
typedef struct { real x, y, v; } State;

// While it simulates, a GPU's thread takes one path. A CPU's takes a whole tile, so that it writes memory in long runs.
#if VECTOR_WIDTH == 1
#define WALKERS 1
#define UNROLL_PATHS _Pragma("unroll 4")
#else
#define WALKERS ITEMS_PER_THREAD
#define UNROLL_PATHS
#endif
FUNCTION uint32 walker_index(uint32 group, uint32 n) { return (group * WALKERS + n) * WORK_GROUP_SIZE + thread_index(); }

// The elements of `real` in a date's row of a plane.
FUNCTION uint32 row_length(uint32 tiles) { return tiles * ITEMS_PER_THREAD * WORK_GROUP_SIZE; }

// One of a vector's items.
#define LANE(vector, lane) (((scalar *)&(vector))[lane])

FUNCTION scalar scalar_exp(scalar x) {
    real value = exp_of_product((real)x, (real)1);
    return LANE(value, 0);
}

// draw_normals(), from a further stream of the same seed.
FUNCTION Normals draw_from_stream(uint64 seed, word path, uint32 block, uint32 stream) {
    Words counter = {path, (word)0, (word)block, (word)stream};
    Words x = philox(counter, (uint32)seed, (uint32)(seed >> 32));
    Normals z;
    z.z0 = box_muller(x.x0, x.x1, &z.z1);
    z.z2 = box_muller(x.x2, x.x3, &z.z3);
    return z;
}
