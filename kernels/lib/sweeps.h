// A work-group solves a tridiagonal system of NODES rows whose pivots are all equal. Each thread holds a run of RUN
// rows. Elimination is then y[j] += lower y[j - 1], and substitution y[j] += upper y[j + 1].
//
// In each sweep a thread first finds what its run adds by itself. A scan turns those into what the runs before it carry
// in, and the thread then sweeps its run from that.
#include "lib/arithmetic.h"

#define RUN ((NODES + WORK_GROUP_SIZE - 1) / WORK_GROUP_SIZE)
#if VECTOR_WIDTH == 1 && RUN <= 32
#define UNROLL_RUN _Pragma("unroll")
#else
#define UNROLL_RUN
#endif

#if ON_GPU
#define UNROLL_SCAN _Pragma("unroll")
#else
#define UNROLL_SCAN _Pragma("unroll 1")
#endif

// The scans give what the runs before this thread's carry into it. `own` is what its own run adds, `gain` is the factor
// across a whole run, and `place` is the thread's position in the order of the sweep.
#if HAS_SHUFFLE
FUNCTION real scan_by_shuffles(real own, real gain, uint32 place, int direction) {
    UNROLL_SCAN
    for (uint32 gap = 1; gap < WORK_GROUP_SIZE; gap *= 2, gain *= gain) {
        own += (place >= gap ? gain : splat(0)) * shuffle_from(own, thread_index() - direction * gap);
    }
    real carried = shuffle_from(own, thread_index() - direction);
    return place ? carried : splat(0);
}
#endif

// The scratch has two rows of sums. Each comes after a row of zeros, which stands for the threads before the first.
#define SWEEPS_SCRATCH (4 * WORK_GROUP_SIZE)

FUNCTION void prepare_sweeps(LOCAL real *scratch) {
    scratch[thread_index()] = scratch[2 * WORK_GROUP_SIZE + thread_index()] = splat(0);
}

// Each round gathers four threads' sums. Rounds alternate between the two rows, so that each needs only one barrier.
FUNCTION real scan_in_local_memory(real own, real gain, uint32 place, uint32 *rounds, LOCAL real *scratch) {
    UNROLL_SCAN
    for (uint32 gap = 1; gap < WORK_GROUP_SIZE; gap *= 4) {
        LOCAL real *mine = scratch + ((*rounds)++ % 2 * 2 + 1) * WORK_GROUP_SIZE + place;
        *mine = own;
        local_barrier();
        // The scan is exclusive, so it starts from the thread before this one.
        if (gap == 1) own = *--mine;
        real power = gain;
        UNROLL_SCAN
        for (uint32 n = 1; n < 4; n++, power *= gain) {
            if (n * gap < WORK_GROUP_SIZE) own += power * *(mine - n * gap);
        }
        gain = power;
    }
    return own;
}

FUNCTION real scan(real own, real gain, int direction, uint32 *rounds, LOCAL real *scratch) {
    uint32 place = direction > 0 ? thread_index() : WORK_GROUP_SIZE - 1 - thread_index();
#if HAS_SHUFFLE
    if (is_one_wave()) return scan_by_shuffles(own, gain, place, direction);
#endif
    return scan_in_local_memory(own, gain, place, rounds, scratch);
}

// `direction` is 1 for a sweep up the rows, and -1 for one down.
FUNCTION void sweep(real *y, real factor, int direction, uint32 *rounds, LOCAL real *scratch) {
    real carried = splat(0);
#if WORK_GROUP_SIZE > 1
    real gain = 1;
    UNROLL_RUN
    for (int n = 0; n < RUN; n++) {
        carried = y[direction > 0 ? n : RUN - 1 - n] + (n ? factor * carried : splat(0));
        gain *= factor;
    }
    carried = scan(carried, gain, direction, rounds, scratch);
#endif
    UNROLL_RUN
    for (int n = 0; n < RUN; n++) carried = y[direction > 0 ? n : RUN - 1 - n] += factor * carried;
}

// Nothing flows through the ends, so each sweep starts as if its first row's value went on for ever. `at_first` and
// `at_last` are the factors that do this, and are 1 in the threads that don't hold those rows.
typedef struct { real lower, upper, at_first, at_last; } System;

FUNCTION System system_of(real lower, real upper) {
    System system = {lower, upper, thread_index() == 0 ? reciprocal(1 - lower) : splat(1),
                     thread_index() == (NODES - 1) / RUN ? reciprocal(1 - upper) : splat(1)};
    return system;
}

FUNCTION real inverse_pivot(System system) { return (1 - system.lower) * (1 - system.upper); }

// Replaces the right-hand side `y` with the solution times the pivot.
FUNCTION void solve(System system, real *y, LOCAL real *scratch) {
    // The two sweeps make an even number of rounds, so the next system starts at the first row too.
    uint32 rounds = 0;
    y[0] *= system.at_first;
    sweep(y, system.lower, 1, &rounds, scratch);
#if NODES % WORK_GROUP_SIZE
    UNROLL_RUN
    for (uint32 j = 0; j < RUN; j++) y[j] = thread_index() * RUN + j < NODES ? y[j] : splat(0);
#endif
    y[(NODES - 1) % RUN] *= system.at_last;
    sweep(y, system.upper, -1, &rounds, scratch);
}
