// What the kernels that store whole paths share. A plane is an array with one number for every date and path. It is
// laid out a date at a time, and successive dates are `stride` elements apart.
#include "lib/items.h"
#include "lib/lanes.h"
#include "lib/moments.h"
#include "lib/streams.h"

// The variables of the regression, for one path on one date. x is the exercise value divided by the strike.
typedef struct { real x, y, v; } State;

// A GPU's thread simulates one path. A CPU's simulates a whole tile, so that it writes long runs of memory.
#if VECTOR_WIDTH == 1
#define PATHS_PER_THREAD 1
#define UNROLL_PATHS _Pragma("unroll 4")
#else
#define PATHS_PER_THREAD ITEMS_PER_THREAD
#define UNROLL_PATHS
#endif

// The index of the n-th path that this thread simulates. `group` numbers the work-groups that share a plane.
FUNCTION uint32 path_index(uint32 group, uint32 n) {
    return (group * PATHS_PER_THREAD + n) * WORK_GROUP_SIZE + thread_index();
}
