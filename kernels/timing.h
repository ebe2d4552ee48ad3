// Kernels that run just before a timed launch on a GPU. Each writes its result only if that equals `never`, which keeps
// the compiler from removing the work.
#include "lib/items.h"

// Reads a buffer larger than the cache, so that a sample finds none of its data there, and no dirty line to flush.
KERNEL evict(INPUT(uint32) junk, uint32 never, OUTPUT(uint32) sink) {
    uint32 seen = 0;
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) seen |= junk[item_index(turn)];
    if (seen == never) *sink = seen;
}

// Keeps the device busy while the host queues the sample. It spins for a fixed count, because waiting for the host can
// deadlock a profiler.
KERNEL spin(uint32 turns, uint32 never, OUTPUT(uint32) sink) {
    uint32 state = thread_index() + 1;
    for (uint32 turn = 0; turn < turns; turn++) {
        state ^= state << 13;
        state ^= state >> 17;
        state ^= state << 5;
    }
    if (state == never) *sink = state;
}
