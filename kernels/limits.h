// Small kernels that measure a device's memory bandwidth and its peak rate of arithmetic.
#include "lib/items.h"
#include "lib/arithmetic.h"

// Loads come before stores, so that each thread has several in flight.
KERNEL copy(INPUT(real) source, OUTPUT(real) target) {
    real values[ITEMS_PER_THREAD];
#pragma unroll
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) values[turn] = source[item_index(turn)];
#pragma unroll
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) target[item_index(turn)] = values[turn];
}

// Each item is a chain of 32 * rounds multiply-adds. A thread's chains are independent, so they fill its pipelines.
KERNEL multiply_add(uint32 rounds, scalar factor, scalar addend, INPUT(real) source, OUTPUT(real) target) {
    real values[ITEMS_PER_THREAD];
#pragma unroll
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) values[turn] = source[item_index(turn)];
    for (uint32 round = 0; round < rounds; round++) {
#pragma unroll
        for (uint32 step = 0; step < 32; step++) {
#pragma unroll
            for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) {
                values[turn] = fused(values[turn], splat(factor), splat(addend));
            }
        }
    }
#pragma unroll
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) target[item_index(turn)] = values[turn];
}
