// How a work-group holds a row of a binomial tree. Each thread keeps a run of neighbouring nodes in registers: WIDEST
// of them at first, and NARROWING fewer each time that the row has shrunk enough.
#include "lib/shuffle.h"

#if HAS_SHUFFLES
#define WIDEST (FP64 ? 33 : 65)
#define NARROWING 8
#define UNROLL_NODES _Pragma("unroll")
#elif VECTOR_WIDTH == 1
#define WIDEST 17
#define NARROWING 12
#define UNROLL_NODES _Pragma("unroll")
#else
// A CPU has few registers, so its run is an array in the cache.
#define WIDEST 257
#define NARROWING 32
#define UNROLL_NODES
#endif

// The last node of the thread before, and the first of the thread after. Past the row's ends they are some other node.
typedef struct { real before, after; } Neighbours;

#if HAS_SHUFFLES
#define LATTICE_SCRATCH (WIDEST * WORK_GROUP_SIZE)

// Runs pass through local memory, so that neighbouring threads touch neighbouring addresses of the row.
// A run's width is odd, so no two threads meet in a bank.
FUNCTION void load_run(real *run, uint32 width, GLOBAL real *row, uint32 last, LOCAL real *scratch) {
    UNROLL_NODES
    for (uint32 j = 0; j < width; j++) run[j] = row[min(32 * j + thread_index(), last)];
    UNROLL_NODES
    for (uint32 j = 0; j < width; j++) scratch[32 * j + thread_index()] = run[j];
    group_barrier();
    UNROLL_NODES
    for (uint32 j = 0; j < width; j++) run[j] = scratch[thread_index() * width + j];
    group_barrier();
}

FUNCTION void store_run(const real *run, uint32 width, GLOBAL real *row, uint32 skip, uint32 count, LOCAL real *scratch) {
    UNROLL_NODES
    for (uint32 j = 0; j < width; j++) scratch[thread_index() * width + j] = run[j];
    group_barrier();
#pragma unroll 8
    for (uint32 node = thread_index(); node < count; node += 32) row[node] = scratch[skip + node];
    group_barrier();
}

FUNCTION Neighbours neighbours_of(real first, real last, LOCAL real *scratch) {
    Neighbours n = {of_thread(last, thread_index() - 1), of_thread(first, thread_index() + 1)};
    return n;
}
#else
#define LATTICE_SCRATCH (2 * WORK_GROUP_SIZE)

// This thread's run of the window that starts at `row`. Nodes past number `last` repeat that one.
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

FUNCTION Neighbours neighbours_of(real first, real last, LOCAL real *scratch) {
    Neighbours n = {last, first};
#if WORK_GROUP_SIZE > 1
    scratch[thread_index()] = last;
    scratch[WORK_GROUP_SIZE + thread_index()] = first;
    group_barrier();
    n.before = scratch[(thread_index() - 1) % WORK_GROUP_SIZE];
    n.after = scratch[WORK_GROUP_SIZE + (thread_index() + 1) % WORK_GROUP_SIZE];
    group_barrier();
#endif
    return n;
}
#endif
