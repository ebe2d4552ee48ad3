// A tridiagonal system of NODES rows whose pivots are all equal, shared by a work-group. Each thread holds a run of RUN
// rows. Elimination is then y[j] += lower y[j - 1], and substitution y[j] += upper y[j + 1].
//
// In each sweep a thread first finds what its run adds by itself. A scan turns those into what the runs before it carry
// in, and the thread then sweeps its run from that.
#include "lib/arithmetic.h"
#include "lib/shuffle.h"

#define RUN ((NODES + WORK_GROUP_SIZE - 1) / WORK_GROUP_SIZE)
#if VECTOR_WIDTH == 1 && RUN <= 32
#define UNROLL_RUN _Pragma("unroll")
#else
#define UNROLL_RUN
#endif

#if HAS_SHUFFLES
#define UNROLL_SCAN _Pragma("unroll")
FUNCTION real from_thread(real x, uint32 thread, LOCAL real *scratch) { return of_thread(x, thread); }
#else
#define UNROLL_SCAN _Pragma("unroll 1")
FUNCTION real from_thread(real x, uint32 thread, LOCAL real *scratch) {
    scratch[thread_index()] = x;
    group_barrier();
    x = scratch[thread % WORK_GROUP_SIZE];
    group_barrier();
    return x;
}
#endif

// `way` is 1 for a sweep up the rows, and -1 for one down.
FUNCTION void sweep(real *y, real factor, int way, LOCAL real *scratch) {
    real carried = 0;
#if WORK_GROUP_SIZE > 1
    uint32 threads_before = way > 0 ? thread_index() : WORK_GROUP_SIZE - 1 - thread_index();
    real reach = 1;
    UNROLL_RUN
    for (int n = 0; n < RUN; n++) carried = y[way > 0 ? n : RUN - 1 - n] + (n ? factor * carried : (real)0), reach *= factor;
    UNROLL_SCAN
    for (uint32 gap = 1; gap < WORK_GROUP_SIZE; gap *= 2, reach *= reach) {
        carried += (threads_before >= gap ? reach : (real)0) * from_thread(carried, thread_index() - way * gap, scratch);
    }
    carried = from_thread(carried, thread_index() - way, scratch);
    carried = threads_before ? carried : (real)0;
#endif
    UNROLL_RUN
    for (int n = 0; n < RUN; n++) carried = y[way > 0 ? n : RUN - 1 - n] += factor * carried;
}

// Leaves the solution times the pivot, which is 1 / ((1 - lower) (1 - upper)). Nothing flows through the ends, so each
// sweep starts as if its first row's value went on for ever.
FUNCTION void solve(real *y, real lower, real upper, LOCAL real *scratch) {
    y[0] *= thread_index() == 0 ? reciprocal(1 - lower) : (real)1;
    sweep(y, lower, 1, scratch);
#if NODES % WORK_GROUP_SIZE
    UNROLL_RUN
    for (uint32 j = 0; j < RUN; j++) y[j] = thread_index() * RUN + j < NODES ? y[j] : (real)0;
#endif
    y[(NODES - 1) % RUN] *= thread_index() == (NODES - 1) / RUN ? reciprocal(1 - upper) : (real)1;
    sweep(y, upper, -1, scratch);
}
