// Which bonds a thread works on. A few bonds in a book have periods that February cuts short. Those take several times
// as long as the others, and every thread of a GPU's wave would wait for them. So a long launch leaves them out of
// their tiles, and each of its first work-groups gathers those of GATHERED_ROWS rows. A row has a bond for each thread.
#include "lib/bond.h"
#include "lib/items.h"
#include "lib/prefix_sum.h"

#define GATHERED_ROWS 32
// A shorter launch doesn't fill a large GPU, so it lasts as long as its slowest bond in any case.
#define FEWEST_TO_GATHER 300000
#define TURNS_SCRATCH (2 * WORK_GROUP_SIZE + PREFIX_SCRATCH)

FUNCTION bool gathers(uint32 count) { return WORK_GROUP_SIZE > 1 && count >= FEWEST_TO_GATHER; }

FUNCTION uint32 index_in_row(uint32 row, uint32 thread) {
    return (group_index() * GATHERED_ROWS + row) * WORK_GROUP_SIZE + thread;
}

// A kernel makes two passes: over its own tile, and then over the bonds that it gathers. With that loop unrolled, the
// first pass is as short as if there were no second.
enum { OWN_TILE, GATHERED };
#define PASSES (WORK_GROUP_SIZE > 1 ? 2 : 1)

// The number of turns that this thread takes in a pass. To gather, the scratch gets for each thread how many bonds the
// threads before it found, and then a bit for each row where it found one. Every thread must call this.
FUNCTION uint32 start_pass(int pass, uint32 count, GLOBAL const int *maturity, GLOBAL const code *frequency,
                           GLOBAL const code *day_count, LOCAL uint32 *scratch) {
    if (pass == OWN_TILE) return ITEMS_PER_THREAD;
    if (!gathers(count) || group_index() > (count - 1) / (GATHERED_ROWS * WORK_GROUP_SIZE)) return 0;
    uint32 rows = 0, found = 0, total;
#pragma unroll 4
    for (uint32 row = 0; row < GATHERED_ROWS; row++) {
        uint32 index = index_in_row(row, thread_index()), i = min(index, count - 1);
        uint32 is_found = is_cut_short(date_of(maturity[i]), frequency[i], day_count[i]) && index < count;
        rows |= is_found << row, found += is_found;
    }
    scratch[thread_index()] = sum_before(found, scratch + 2 * WORK_GROUP_SIZE, &total);
    scratch[WORK_GROUP_SIZE + thread_index()] = rows;
    local_barrier();
    return (total + WORK_GROUP_SIZE - 1 - thread_index()) / WORK_GROUP_SIZE;
}

// The index of the bond for one of this thread's turns.
FUNCTION uint32 bond_index(int pass, uint32 turn, LOCAL const uint32 *scratch) {
    if (pass == OWN_TILE) return item_index(turn);
    uint32 place = turn * WORK_GROUP_SIZE + thread_index(), finder = 0, row = 0;
    for (uint32 step = WORK_GROUP_SIZE / 2; step > 0; step /= 2) finder += scratch[finder + step] <= place ? step : 0;
    uint32 rows = scratch[WORK_GROUP_SIZE + finder];
#pragma unroll 1
    for (uint32 passed = scratch[finder]; passed < place; passed++) rows &= rows - 1;
#pragma unroll 1
    while (!(rows >> row & 1)) row++;
    return index_in_row(row, finder);
}

// Whether a bond is left to the work-group that gathers it.
FUNCTION bool is_left_out(int pass, uint32 count, Bond b) {
    return pass == OWN_TILE && gathers(count) && is_cut_short(b.maturity, b.coupons_a_year, b.day_count);
}
