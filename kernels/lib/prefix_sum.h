// A work-group gives each of its threads a place in a list, with no atomics, so the order is always the same.
#define PREFIX_RUN (WORK_GROUP_SIZE < 16 ? WORK_GROUP_SIZE : 16)
#define PREFIX_RUNS (WORK_GROUP_SIZE / PREFIX_RUN)
// Each run of threads has a row in the scratch, which holds the sum before each thread and then the run's total.
#define PREFIX_SCRATCH (PREFIX_RUNS * (PREFIX_RUN + 1))

// The sum of `own` over the threads before this one. `total` gets its sum over them all. Every thread must call this.
FUNCTION uint32 sum_before(uint32 own, LOCAL uint32 *scratch, uint32 *total) {
    uint32 own_run = thread_index() / PREFIX_RUN;
    scratch[thread_index() + own_run] = own;
    local_barrier();
    if (thread_index() < PREFIX_RUNS) {
        LOCAL uint32 *row = scratch + thread_index() * (PREFIX_RUN + 1);
        uint32 sum = 0;
        for (uint32 n = 0; n < PREFIX_RUN; n++) {
            uint32 next = sum + row[n];
            row[n] = sum, sum = next;
        }
        row[PREFIX_RUN] = sum;
    }
    local_barrier();
    uint32 before = scratch[thread_index() + own_run];
    *total = 0;
    for (uint32 run = 0; run < PREFIX_RUNS; run++) {
        uint32 sum = scratch[run * (PREFIX_RUN + 1) + PREFIX_RUN];
        before += run < own_run ? sum : 0;
        *total += sum;
    }
    local_barrier();
    return before;
}
