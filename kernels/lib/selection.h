// A work-group finds the highest of many numbers, exactly, and with no sorting and no atomics. Each number has an
// integer key that sorts as it does, so radix selection finds the boundary a digit at a time.
#include "lib/items.h"
#include "lib/prefix_sum.h"

#define DIGIT_BITS 4
#define DIGITS (1 << DIGIT_BITS)
// Each digit has a row in the scratch, which holds each thread's count and then their total.
#define COUNTS_ROW (WORK_GROUP_SIZE + 1)
#define SELECTION_SCRATCH (DIGITS * COUNTS_ROW)
#define KEY_BITS (FP64 ? 64 : 32)
#define HIGHEST_KEY ((scalar_bits)(~(uint64)0 >> (65 - KEY_BITS)))

// Turns a number's bit pattern into its key, or back. Negative numbers' patterns run the wrong way.
FUNCTION scalar_bits flipped(scalar_bits bits) { return bits ^ (bits >> (KEY_BITS - 1) & HIGHEST_KEY); }

// A thread loads a batch of keys before it uses any, so that it waits for memory once. The lowest key pads the last.
#define BATCH 16
FUNCTION void load_batch(GLOBAL const scalar_bits *values, uint32 start, uint32 count, scalar_bits *batch) {
#pragma unroll
    for (uint32 n = 0, i = start; n < BATCH; n++, i += WORK_GROUP_SIZE) {
        batch[n] = flipped(values[min(i, count - 1)] | -(scalar_bits)(i >= count));
    }
}

// Counts the keys whose bits from `shift` up are `base` plus each digit.
FUNCTION void count_digits(GLOBAL const scalar_bits *values, uint32 count, int shift, scalar_bits base,
                           LOCAL uint32 *counts) {
    for (uint32 digit = 0; digit < DIGITS; digit++) counts[digit * COUNTS_ROW + thread_index()] = 0;
    for (uint32 i = thread_index(); i < count; i += BATCH * WORK_GROUP_SIZE) {
        scalar_bits batch[BATCH];
        load_batch(values, i, count, batch);
#pragma unroll
        for (uint32 n = 0; n < BATCH; n++) {
            scalar_bits leading = batch[n] >> shift;
            if (leading < base || leading > base + (DIGITS - 1)) continue;
            counts[(uint32)(leading - base) * COUNTS_ROW + thread_index()]++;
        }
    }
    local_barrier();
    for (uint32 digit = thread_index(); digit < DIGITS; digit += WORK_GROUP_SIZE) {
        uint32 total = 0;
        for (uint32 thread = 0; thread < WORK_GROUP_SIZE; thread++) total += counts[digit * COUNTS_ROW + thread];
        counts[digit * COUNTS_ROW + WORK_GROUP_SIZE] = total;
    }
    local_barrier();
}

// A key that has `wanted` keys above it. If a tie leaves no such key, it is the tied one, which has fewer above it.
FUNCTION scalar_bits boundary_of(GLOBAL const scalar_bits *values, uint32 count, uint32 wanted, LOCAL uint32 *counts) {
    scalar_bits leading = 0;
    int shift = KEY_BITS;
    while (shift > 0 && wanted > 0) {
        scalar_bits base = shift == KEY_BITS ? -DIGITS / 2 : leading * DIGITS;
        shift -= DIGIT_BITS;
        count_digits(values, count, shift, base, counts);
        uint32 digit = DIGITS - 1;
        for (; digit > 0 && counts[digit * COUNTS_ROW + WORK_GROUP_SIZE] <= wanted; digit--) {
            wanted -= counts[digit * COUNTS_ROW + WORK_GROUP_SIZE];
        }
        leading = base + (scalar_bits)digit;
    }
    scalar_bits unit = (scalar_bits)1 << shift;
    return leading * unit + (unit - 1);
}

// Writes the `wanted` highest, in no order. If there are too few numbers, the places left over get `filler`.
FUNCTION void select_highest(GLOBAL const scalar *numbers, uint32 count, uint32 wanted, scalar filler,
                             LOCAL uint32 *scratch, GLOBAL scalar *highest) {
    GLOBAL const scalar_bits *values = (GLOBAL const scalar_bits *)numbers;
    GLOBAL scalar_bits *found = (GLOBAL scalar_bits *)highest;
    scalar_bits boundary = boundary_of(values, count, wanted, scratch), batch[BATCH];
    uint32 own_above = 0, above;
    for (uint32 i = thread_index(); i < count; i += BATCH * WORK_GROUP_SIZE) {
        load_batch(values, i, count, batch);
#pragma unroll
        for (uint32 n = 0; n < BATCH; n++) own_above += batch[n] > boundary;
    }
    local_barrier();
    uint32 place = sum_before(own_above, scratch, &above);
    for (uint32 i = thread_index(); i < count; i += BATCH * WORK_GROUP_SIZE) {
        load_batch(values, i, count, batch);
#pragma unroll
        for (uint32 n = 0; n < BATCH; n++) {
            if (batch[n] > boundary) found[place++] = flipped(batch[n]);
        }
    }
    for (uint32 i = above + thread_index(); i < wanted; i += WORK_GROUP_SIZE) {
        if (i < count) found[i] = flipped(boundary);
        else highest[i] = filler;
    }
}
