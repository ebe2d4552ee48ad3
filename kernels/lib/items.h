// Which items a thread works on. A work-group owns one tile of WORK_GROUP_SIZE * ITEMS_PER_THREAD * VECTOR_WIDTH
// items. The harness pads every column to whole tiles, so no load or store needs a bounds check.
// With SHARED_ITEMS, a work-group's threads all work on the same items, so a tile is ITEMS_PER_THREAD * VECTOR_WIDTH.
#define INPUT(type) GLOBAL const type *RESTRICT
#define OUTPUT(type) GLOBAL type *RESTRICT

// The index, in a column of `real`, of this thread's item number `turn` in a tile. Adjacent threads get adjacent items.
FUNCTION uint32 tile_item_index(uint32 tile, uint32 turn) {
    uint32 row = tile * ITEMS_PER_THREAD + turn;
    return SHARED_ITEMS ? row : row * WORK_GROUP_SIZE + thread_index();
}

// The index of this thread's item number `turn`, in a launch that has one work-group for each tile.
FUNCTION uint32 item_index(uint32 turn) { return tile_item_index(group_index(), turn); }

// Each lane's position in the launch. Positions of `count` and more are padding.
FUNCTION word item_position(uint32 index) { return index * VECTOR_WIDTH + lane_indices(); }
