// A work-group finds the highest of many numbers that aren't negative, exactly, and with no sorting and no atomics.
// Such numbers sort as their bit patterns do, so radix selection finds the lowest wanted one a digit at a time.
#include "lib/items.h"

#define DIGIT_BITS 4
#define DIGITS (1 << DIGIT_BITS)
// Each digit has a row in the scratch, which holds each thread's count and then their total.
#define COUNTS_ROW (WORK_GROUP_SIZE + 1)
#define SELECTION_SCRATCH (DIGITS * COUNTS_ROW)

// A thread loads a batch of values before it uses any, so that it waits for memory once. Zeros pad the last batch.
#define BATCH 16
FUNCTION void load_batch(GLOBAL const scalar_bits *values, uint32 start, uint32 count, scalar_bits *batch) {
#pragma unroll
    for (uint32 n = 0, i = start; n < BATCH; n++, i += WORK_GROUP_SIZE) {
        batch[n] = values[min(i, count - 1)] & -(scalar_bits)(i < count);
    }
}

// The bit pattern of the number that is `rank`-th from the top, counting from 1.
FUNCTION scalar_bits bits_at_rank(GLOBAL const scalar_bits *values, uint32 count, uint32 rank, LOCAL uint32 *counts) {
    scalar_bits prefix = 0, batch[BATCH];
    for (int shift = 8 * sizeof(scalar) - DIGIT_BITS; shift >= 0; shift -= DIGIT_BITS) {
        for (uint32 digit = 0; digit < DIGITS; digit++) counts[digit * COUNTS_ROW + thread_index()] = 0;
        for (uint32 i = thread_index(); i < count; i += BATCH * WORK_GROUP_SIZE) {
            load_batch(values, i, count, batch);
#pragma unroll
            for (uint32 n = 0; n < BATCH; n++) {
                scalar_bits digit = (batch[n] ^ prefix) >> shift;
                if (digit >= 0 && digit < DIGITS) counts[digit * COUNTS_ROW + thread_index()]++;
            }
        }
        local_barrier();
        for (uint32 digit = thread_index(); digit < DIGITS; digit += WORK_GROUP_SIZE) {
            uint32 total = 0;
            for (uint32 thread = 0; thread < WORK_GROUP_SIZE; thread++) total += counts[digit * COUNTS_ROW + thread];
            counts[digit * COUNTS_ROW + WORK_GROUP_SIZE] = total;
        }
        local_barrier();
        uint32 digit = DIGITS - 1;
        for (; digit > 0 && counts[digit * COUNTS_ROW + WORK_GROUP_SIZE] < rank; digit--) {
            rank -= counts[digit * COUNTS_ROW + WORK_GROUP_SIZE];
        }
        prefix |= (scalar_bits)digit << shift;
    }
    return prefix;
}

// Writes the `wanted` highest, with the lowest of them last. If there are too few, the places left over get 0.
FUNCTION void select_highest(GLOBAL const scalar *numbers, uint32 count, uint32 wanted, LOCAL uint32 *scratch,
                             GLOBAL scalar *highest) {
    GLOBAL const scalar_bits *values = (GLOBAL const scalar_bits *)numbers;
    GLOBAL scalar_bits *found = (GLOBAL scalar_bits *)highest;
    scalar_bits lowest = bits_at_rank(values, count, wanted, scratch), batch[BATCH];
    uint32 own_above = 0, place = 0, above = 0;
    for (uint32 i = thread_index(); i < count; i += BATCH * WORK_GROUP_SIZE) {
        load_batch(values, i, count, batch);
#pragma unroll
        for (uint32 n = 0; n < BATCH; n++) own_above += batch[n] > lowest;
    }
    scratch[thread_index()] = own_above;
    local_barrier();
    for (uint32 thread = 0; thread < WORK_GROUP_SIZE; thread++) {
        place += thread < thread_index() ? scratch[thread] : 0;
        above += scratch[thread];
    }
    for (uint32 i = thread_index(); i < count; i += BATCH * WORK_GROUP_SIZE) {
        load_batch(values, i, count, batch);
#pragma unroll
        for (uint32 n = 0; n < BATCH; n++) {
            if (batch[n] > lowest) found[place++] = batch[n];
        }
    }
    for (uint32 i = above + thread_index(); i < wanted; i += WORK_GROUP_SIZE) found[i] = lowest;
}
