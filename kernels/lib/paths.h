// What kernels that store whole paths share. A plane holds one number for every date and path, a date at a time.
#include "lib/items.h"
#include "lib/lanes.h"
#include "lib/moments.h"
#include "lib/streams.h"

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
