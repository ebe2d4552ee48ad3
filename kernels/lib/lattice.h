// How a work-group holds a row of a binomial tree. Each thread keeps a run of neighbouring nodes in registers: WIDEST
// of them at first, and NARROWING fewer each time that the row has shrunk enough.
#include "lib/features.h"

#if ON_GPU
// A work-group holds the row of a 2,048-step tree if it can. A node takes three numbers, and no GPU gives a thread more
// than 1 KiB of registers.
#define NODES_THAT_FIT (FP64 ? 32 : 64)
#define NODES_WANTED (WORK_GROUP_SIZE > 128 ? 16 : 2048 / WORK_GROUP_SIZE)
#define WIDEST ((NODES_WANTED < NODES_THAT_FIT ? NODES_WANTED : NODES_THAT_FIT) + 1)
#define NARROWING (WORK_GROUP_SIZE <= 32 ? 8 : WIDEST / 8)
#define UNROLL_NODES _Pragma("unroll")
#elif VECTOR_WIDTH == 1
// A CPU's compiler is slow to unroll loops around barriers.
#define WIDEST 17
#define NARROWING 12
#define UNROLL_NODES _Pragma("unroll")
#else
// A CPU has few registers, so its run is an array in the cache.
#define WIDEST 257
#define NARROWING 32
#define UNROLL_NODES
#endif

#if ON_GPU && WORK_GROUP_SIZE <= 32
#define LATTICE_SCRATCH (WIDEST * WORK_GROUP_SIZE)

// Long runs pass through local memory, so that neighbouring threads touch neighbouring addresses of the row.
// A run's width is odd, so there are no bank conflicts.
FUNCTION void load_run(real *run, uint32 width, GLOBAL real *row, uint32 last, LOCAL real *scratch) {
    UNROLL_NODES
    for (uint32 j = 0; j < width; j++) run[j] = row[min(WORK_GROUP_SIZE * j + thread_index(), last)];
    UNROLL_NODES
    for (uint32 j = 0; j < width; j++) scratch[WORK_GROUP_SIZE * j + thread_index()] = run[j];
    group_barrier();
    UNROLL_NODES
    for (uint32 j = 0; j < width; j++) run[j] = scratch[thread_index() * width + j];
    local_barrier();
}

FUNCTION void store_run(const real *run, uint32 width, GLOBAL real *row, uint32 skip, uint32 count, LOCAL real *scratch) {
    UNROLL_NODES
    for (uint32 j = 0; j < width; j++) scratch[thread_index() * width + j] = run[j];
    local_barrier();
#pragma unroll 8
    for (uint32 node = thread_index(); node < count; node += WORK_GROUP_SIZE) row[node] = scratch[skip + node];
    group_barrier();
}
#else
#define LATTICE_SCRATCH (2 * WORK_GROUP_SIZE)

// Loads this thread's run of the window that starts at `row`. Nodes past number `last` repeat that one.
FUNCTION void load_run(real *run, uint32 width, GLOBAL real *row, uint32 last, LOCAL real *scratch) {
    UNROLL_NODES
    for (uint32 j = 0; j < width; j++) run[j] = row[min(thread_index() * width + j, last)];
    group_barrier();
}

// Writes `count` nodes of the window, after its first `skip`.
FUNCTION void store_run(const real *run, uint32 width, GLOBAL real *row, uint32 skip, uint32 count, LOCAL real *scratch) {
    UNROLL_NODES
    for (uint32 j = 0; j < width; j++) {
        uint32 node = thread_index() * width + j - skip;
        if (node < count) row[node] = run[j];
    }
    group_barrier();
}
#endif

// The last node of the thread before, and the first of the thread after. At the window's ends they are arbitrary.
typedef struct { real before, after; } Neighbours;

FUNCTION Neighbours neighbours_of(real first, real last, LOCAL real *scratch) {
    Neighbours n = {last, first};
#if HAS_SHUFFLE
    if (is_one_wave()) {
        n.before = shuffle_from(last, thread_index() - 1), n.after = shuffle_from(first, thread_index() + 1);
        return n;
    }
#endif
#if WORK_GROUP_SIZE > 1
    scratch[thread_index()] = last;
    scratch[WORK_GROUP_SIZE + thread_index()] = first;
    local_barrier();
    n.before = scratch[(thread_index() - 1) % WORK_GROUP_SIZE];
    n.after = scratch[WORK_GROUP_SIZE + (thread_index() + 1) % WORK_GROUP_SIZE];
    local_barrier();
#endif
    return n;
}
