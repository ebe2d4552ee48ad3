// A work-group multiplies a tile of items by a panel of PANEL columns. Each thread holds SUMS of the results, so a text
// that includes this has SHARED_ITEMS, and SUMS among its shape's own values.
//
// Both operands are stored a depth at a time: all the tile's items at depth 0, then at depth 1, and so on. The depth is
// padded with zeros to a multiple of DEPTH_UNIT. add_product() adds to a thread's sums[i][j], which belongs to the item
// at place i % PACKET of the packet row_packet(i / PACKET), and to the column own_column(j).
#include "lib/features.h"
#include "lib/items.h"

#define PANEL (SUMS * WORK_GROUP_SIZE / ITEMS_PER_THREAD)
#define DEPTH_UNIT 16

// A GPU's thread moves 16 bytes at a time. A CPU's `real` is already a vector.
#define PACKET (WORK_GROUP_SIZE == 1 ? 1 : FP64 ? 2 : 4)
typedef struct __attribute__((aligned(PACKET * sizeof(real)))) { real at[PACKET]; } Packet;
#define TILE_PACKETS (ITEMS_PER_THREAD / PACKET)
#define PANEL_PACKETS (PANEL / PACKET)

// A slice is as much of the depth as the threads multiply in one go. A thread loads OWN_DEPTHS of it, for each of its
// OWN_ROWS items and LOADED_COLUMNS columns.
#if WORK_GROUP_SIZE == 1
#define OWN_ROWS ITEMS_PER_THREAD
FUNCTION uint32 row_packet(uint32 n) { return n; }
FUNCTION uint32 own_column(uint32 j) { return j; }

#elif HAS_MATRIX
// Each wave takes 64 of the tile's items. Its threads share what they load, through the matrix unit.
#define OWN_ROWS (64 / MATRIX_LINES)
#define LOADED_COLUMNS (SUMS / 16)
#define OWN_DEPTHS MATRIX_DEPTHS
#define SLICE_DEPTH (4 * OWN_DEPTHS)
#define RESULTS (MATRIX_LINES / 4)
#define WAVES_DOWN (ITEMS_PER_THREAD / 64)
FUNCTION uint32 wave_index(void) { return thread_index() / (4 * MATRIX_LINES); }
FUNCTION uint32 own_depth(uint32 n) { return 4 * n + matrix_depth(); }
FUNCTION uint32 row_packet(uint32 n) {
    return (wave_index() % WAVES_DOWN * (OWN_ROWS / PACKET) + n) * MATRIX_LINES + matrix_line();
}
FUNCTION uint32 packet_of_line(uint32 line, uint32 n) {
    return (wave_index() / WAVES_DOWN * (LOADED_COLUMNS / PACKET) + n) * MATRIX_LINES + line;
}
FUNCTION uint32 column_packet(uint32 n) { return packet_of_line(matrix_line(), n); }
FUNCTION uint32 own_column(uint32 j) {
    return packet_of_line(matrix_result_line(j % RESULTS), j / RESULTS / PACKET) * PACKET + j / RESULTS % PACKET;
}

#else
#define OWN_ROWS 8
#define LOADED_COLUMNS (SUMS / OWN_ROWS)
#define OWN_DEPTHS 1
#define SLICE_DEPTH 1
#define THREADS_DOWN (ITEMS_PER_THREAD / OWN_ROWS)
FUNCTION uint32 own_depth(uint32 n) { return 0; }
FUNCTION uint32 row_packet(uint32 n) { return n * THREADS_DOWN + thread_index() % THREADS_DOWN; }
FUNCTION uint32 own_column(uint32 j) { return thread_index() / THREADS_DOWN * LOADED_COLUMNS + j; }
FUNCTION uint32 column_packet(uint32 n) { return thread_index() / THREADS_DOWN * (LOADED_COLUMNS / PACKET) + n; }
#endif

#if WORK_GROUP_SIZE > 1 && LOADED_COLUMNS < PACKET
#error SUMS is too small for a thread to load whole packets.
#endif

#define OWN_COLUMNS (SUMS / OWN_ROWS)
typedef struct { real at[OWN_ROWS][OWN_COLUMNS]; } Sums;

FUNCTION void clear_sums(Sums *sums) {
#pragma unroll
    for (uint32 n = 0; n < SUMS; n++) sums->at[n / OWN_COLUMNS][n % OWN_COLUMNS] = splat(0);
}

// The sums of column own_column(j), for the items of the packet row_packet(n).
FUNCTION Packet packet_of_sums(const Sums *sums, uint32 n, uint32 j) {
    Packet packet;
#pragma unroll
    for (uint32 place = 0; place < PACKET; place++) packet.at[place] = sums->at[n * PACKET + place][j];
    return packet;
}

#if WORK_GROUP_SIZE == 1
#define STAGES_LENGTH 1

// Adds the product of a tile, or of its squares, and a panel. A CPU's caches do the work of a GPU's stages.
FUNCTION void add_product(GLOBAL const Packet *tile, int squares, GLOBAL const scalar *panel, uint32 depth,
                          LOCAL Packet *stages, Sums *sums) {
    for (uint32 k = 0; k < depth; k++, tile += TILE_PACKETS, panel += PANEL) {
#pragma unroll
        for (uint32 n = 0; n < SUMS; n++) {
            uint32 i = n % OWN_ROWS, j = n / OWN_ROWS;
            real item = tile[i].at[0];
            sums->at[i][j] = fused(squares ? item * item : item, splat(panel[j]), sums->at[i][j]);
        }
    }
}

#else
// A stage is as much of the depth as is in local memory at once. The threads fill one stage while they use the other.
// A matrix unit's threads read four depths at once, and the padding puts those in different banks.
#define STAGE_DEPTH (HAS_MATRIX && !FP64 ? 16 : 8)
#define STAGE_ROW (TILE_PACKETS + PANEL_PACKETS + (HAS_MATRIX ? 2 : 0))
#define STAGE_LENGTH (STAGE_DEPTH * STAGE_ROW)
#define STAGES_LENGTH (2 * STAGE_LENGTH)
#define SLICES (STAGE_DEPTH / SLICE_DEPTH)
#define FETCHES(packets) ((STAGE_DEPTH * (packets) + WORK_GROUP_SIZE - 1) / WORK_GROUP_SIZE)

// A thread's share of a stage, on its way from global to local memory.
typedef struct { Packet tile[FETCHES(TILE_PACKETS)], panel[FETCHES(PANEL_PACKETS)]; } Fetched;
typedef struct { real left[OWN_ROWS][OWN_DEPTHS], right[LOADED_COLUMNS][OWN_DEPTHS]; } Slice;

// Whether a stage has packet number n of an operand that is so many packets wide.
FUNCTION int is_in_stage(uint32 n, uint32 width) {
    return STAGE_DEPTH * width % WORK_GROUP_SIZE == 0 || n < STAGE_DEPTH * width;
}

FUNCTION void fetch(GLOBAL const Packet *operand, uint32 width, uint32 stage, Packet *fetched) {
    operand += stage * STAGE_DEPTH * width + thread_index();
#pragma unroll
    for (uint32 turn = 0; turn < FETCHES(width); turn++) {
        uint32 offset = turn * WORK_GROUP_SIZE;
        if (is_in_stage(offset + thread_index(), width)) fetched[turn] = operand[offset];
    }
}

FUNCTION void put(const Packet *fetched, uint32 width, int squares, LOCAL Packet *stage) {
#pragma unroll
    for (uint32 turn = 0; turn < FETCHES(width); turn++) {
        uint32 n = turn * WORK_GROUP_SIZE + thread_index();
        if (!is_in_stage(n, width)) continue;
        Packet packet = fetched[turn];
#pragma unroll
        for (uint32 place = 0; place < PACKET; place++) packet.at[place] *= squares ? packet.at[place] : 1;
        stage[n / width * STAGE_ROW + n % width] = packet;
    }
}

// Fills a stage with what was fetched, and starts to fetch stage number `next`.
FUNCTION void pass_on(GLOBAL const Packet *tile, int squares, GLOBAL const scalar *panel, uint32 next,
                      Fetched *fetched, LOCAL Packet *stage) {
    put(fetched->tile, TILE_PACKETS, squares, stage);
    put(fetched->panel, PANEL_PACKETS, 0, stage + TILE_PACKETS);
    fetch(tile, TILE_PACKETS, next, fetched->tile);
    fetch((GLOBAL const Packet *)panel, PANEL_PACKETS, next, fetched->panel);
    local_barrier();
}

FUNCTION void load_slice(LOCAL const Packet *stage, uint32 number, Slice *slice) {
#pragma unroll
    for (uint32 k = 0; k < OWN_DEPTHS; k++) {
        LOCAL const Packet *row = stage + (number * SLICE_DEPTH + own_depth(k)) * STAGE_ROW;
#pragma unroll
        for (uint32 n = 0; n < OWN_ROWS / PACKET; n++) {
            Packet packet = row[row_packet(n)];
#pragma unroll
            for (uint32 place = 0; place < PACKET; place++) slice->left[n * PACKET + place][k] = packet.at[place];
        }
#pragma unroll
        for (uint32 n = 0; n < LOADED_COLUMNS / PACKET; n++) {
            Packet packet = row[TILE_PACKETS + column_packet(n)];
#pragma unroll
            for (uint32 place = 0; place < PACKET; place++) slice->right[n * PACKET + place][k] = packet.at[place];
        }
    }
}

FUNCTION void add_slice(const Slice *slice, Sums *sums) {
#pragma unroll
    for (uint32 i = 0; i < OWN_ROWS; i += HAS_MATRIX ? 2 : 1) {
#pragma unroll
        for (uint32 j = 0; j < LOADED_COLUMNS; j++) {
#if HAS_MATRIX
            hardware_matrix_product(slice->left[i], slice->left[i + 1], slice->right[j], sums->at[i] + j * RESULTS,
                                    sums->at[i + 1] + j * RESULTS);
#else
            sums->at[i][j] = fused(slice->left[i][0], slice->right[j][0], sums->at[i][j]);
#endif
        }
    }
}

// Adds the product of a tile, or of its squares, and a panel. While the threads multiply one slice, the next is on its
// way from local memory, and a later stage from global memory. The last stage is fetched again, and goes unused.
FUNCTION void add_product(GLOBAL const Packet *tile, int squares, GLOBAL const scalar *panel, uint32 depth,
                          LOCAL Packet *stages, Sums *sums) {
    uint32 last = depth / STAGE_DEPTH - 1;
    Fetched fetched;
    Slice slices[2];
    fetch(tile, TILE_PACKETS, 0, fetched.tile);
    fetch((GLOBAL const Packet *)panel, PANEL_PACKETS, 0, fetched.panel);
    local_barrier();
    pass_on(tile, squares, panel, min(1u, last), &fetched, stages);
    load_slice(stages, 0, slices);
#pragma unroll 1
    for (uint32 stage = 0; stage <= last; stage++) {
#pragma unroll
        for (uint32 n = 1; n < SLICES; n++) {
            load_slice(stages + stage % 2 * STAGE_LENGTH, n, slices + n % 2);
            add_slice(slices + (n - 1) % 2, sums);
        }
        LOCAL Packet *other = stages + (stage + 1) % 2 * STAGE_LENGTH;
        pass_on(tile, squares, panel, min(stage + 2, last), &fetched, other);
        load_slice(other, 0, slices);
        add_slice(slices + 1, sums);
    }
}
#endif

// Rearranges a table of `rows` by `columns` as panels, times `factor`. There is a work-group for each panel and each
// DEPTH_UNIT of the depth.
KERNEL pack(uint32 rows, uint32 columns, uint32 depth, scalar factor, INPUT(scalar) table, OUTPUT(scalar) panels) {
    uint32 units = depth / DEPTH_UNIT, top = group_index() % units * DEPTH_UNIT, left = group_index() / units * PANEL;
    for (uint32 n = thread_index(); n < DEPTH_UNIT * PANEL; n += WORK_GROUP_SIZE) {
        uint32 row = top + n / PANEL, column = left + n % PANEL;
        panels[group_index() * DEPTH_UNIT * PANEL + n] =
            row < rows && column < columns ? factor * table[row * columns + column] : 0;
    }
}
