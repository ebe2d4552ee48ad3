// Columns for a kernel that memory holds back. A GPU moves two neighbouring items in one instruction, if the kernel
// copies them as one struct. On a CPU, `real` already holds several items, and so a run is just one.
#include "lib/items.h"

#if VECTOR_WIDTH == 1 && ITEMS_PER_THREAD % 2 == 0
#define RUN 2
#define WHOLE_RUN(type) __attribute__((aligned(2 * sizeof(type))))
#else
#define RUN 1
#define WHOLE_RUN(type)
#endif
#define RUNS_PER_THREAD (ITEMS_PER_THREAD / RUN)

typedef struct WHOLE_RUN(real) { real of[RUN]; } Reals;
typedef struct WHOLE_RUN(code) { code of[RUN]; } Codes;

// The index, in a column of runs, of this thread's run number `turn`.
FUNCTION uint32 run_index(uint32 turn) {
    return (group_index() * RUNS_PER_THREAD + turn) * WORK_GROUP_SIZE + thread_index();
}
