// Delta-gamma Monte Carlo: draw the scenarios, multiply them by the loadings, and then by the desks' sensitivities, and
// find the highest losses. The draws and the returns are stored a tile at a time, as lib/matrix_product.h takes them.
#include "lib/lanes.h"
#include "lib/matrix_product.h"
#include "lib/random.h"
#include "lib/selection.h"

#define PRODUCT_REGISTERS (HAS_MATRIX || (FP64 && SUMS > 32) ? 255 : 128)

// There is a work-group for each tile and each DEPTH_UNIT of the draws.
KERNEL_IN(64) draw(uint64 first, uint64 seed, uint32 depth, OUTPUT(real) draws) {
    uint32 units = depth / DEPTH_UNIT, tile = group_index() / units;
    draws += (uint64)group_index() * DEPTH_UNIT * ITEMS_PER_THREAD;
    for (uint32 job = thread_index(); job < DEPTH_UNIT / 4 * ITEMS_PER_THREAD; job += WORK_GROUP_SIZE) {
        uint32 turn = job % ITEMS_PER_THREAD, block = job / ITEMS_PER_THREAD;
        word position = item_position(tile_item_index(tile, turn));
        Normals z = draw_normals(seed, first, position, group_index() % units * (DEPTH_UNIT / 4) + block);
        GLOBAL real *own = draws + 4 * block * ITEMS_PER_THREAD + turn;
        own[0] = z.z0, own[ITEMS_PER_THREAD] = z.z1, own[2 * ITEMS_PER_THREAD] = z.z2, own[3 * ITEMS_PER_THREAD] = z.z3;
    }
}

// There is a work-group for each tile and each panel of the factors.
KERNEL_IN(PRODUCT_REGISTERS)
find_returns(uint32 depth, INPUT(Packet) draws, INPUT(scalar) loadings, OUTPUT(Packet) returns) {
    LOCAL_ARRAY Packet stages[STAGES_LENGTH];
    uint32 panels = (depth + PANEL - 1) / PANEL, first_factor = group_index() % panels * PANEL;
    uint64 start = (uint64)(group_index() / panels) * depth * TILE_PACKETS;
    Sums sums;
    clear_sums(&sums);
    add_product(draws + start, 0, loadings + first_factor * depth, depth, stages, &sums);
#pragma unroll
    for (uint32 j = 0; j < OWN_COLUMNS; j++) {
        uint32 factor = first_factor + own_column(j);
        if (factor >= depth) continue;
#pragma unroll
        for (uint32 n = 0; n < OWN_ROWS / PACKET; n++) {
            Packet packet = packet_of_sums(&sums, n, j);
#pragma unroll
            for (uint32 place = 0; place < PACKET; place++) packet.at[place] = exp_less_one(packet.at[place]);
            returns[start + factor * TILE_PACKETS + row_packet(n)] = packet;
        }
    }
}

// `linear` is minus delta, and `quadratic` is minus half of gamma. There is a work-group for each tile and each panel
// of the desks. Row d + 1 of `by_desk` gets desk d's losses, and rows are `stride` elements of `real` apart.
KERNEL_IN(PRODUCT_REGISTERS)
find_losses(uint32 depth, uint32 desks, uint32 stride, INPUT(Packet) returns, INPUT(scalar) linear,
            INPUT(scalar) quadratic, OUTPUT(scalar) loss, OUTPUT(Packet) by_desk) {
    LOCAL_ARRAY Packet stages[STAGES_LENGTH];
    uint32 panels = (desks + PANEL - 1) / PANEL, tile = group_index() / panels;
    uint32 first_desk = group_index() % panels * PANEL;
    returns += (uint64)tile * depth * TILE_PACKETS;
    Sums sums;
    clear_sums(&sums);
    add_product(returns, 1, quadratic + first_desk * depth, depth, stages, &sums);
    add_product(returns, 0, linear + first_desk * depth, depth, stages, &sums);
#pragma unroll
    for (uint32 j = 0; j < OWN_COLUMNS; j++) {
        uint32 desk = first_desk + own_column(j);
        if (desk >= desks) continue;
#pragma unroll
        for (uint32 n = 0; n < OWN_ROWS / PACKET; n++) {
            uint32 index = tile * TILE_PACKETS + row_packet(n);
            Packet packet = packet_of_sums(&sums, n, j);
            by_desk[(uint64)(desk + 1) * (stride / PACKET) + index] = packet;
#pragma unroll
            for (uint32 place = 0; place < PACKET; place++) {
                store_value(loss, desks, index * PACKET + place, desk, packet.at[place]);
            }
        }
    }
}

// Writes the firm's losses to row 0. There is a thread for each element of a row, which loads a BATCH at a time.
KERNEL_IN(128) add_desks(uint32 desks, uint32 stride, GLOBAL real *by_desk) {
    uint32 i = group_index() * WORK_GROUP_SIZE + thread_index();
    if (i >= stride) return;
    real total = splat(0);
    for (uint32 row = 1; row <= desks; row += BATCH) {
        real batch[BATCH];
#pragma unroll
        for (uint32 n = 0; n < BATCH; n++) batch[n] = by_desk[(uint64)min(row + n, desks) * stride + i];
#pragma unroll
        for (uint32 n = 0; n < BATCH; n++) total += row + n <= desks ? batch[n] : splat(0);
    }
    by_desk[i] = total;
}

// Finds each row's `wanted` highest losses. There is a work-group for each row.
KERNEL_IN(128)
find_tails(uint32 count, uint32 stride, uint32 wanted, scalar filler, INPUT(scalar) by_desk, OUTPUT(scalar) tails) {
    LOCAL_ARRAY uint32 scratch[SELECTION_SCRATCH];
    select_highest(by_desk + (uint64)group_index() * stride * VECTOR_WIDTH, count, wanted, filler, scratch,
                   tails + (uint64)group_index() * wanted);
}
