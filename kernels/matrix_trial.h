// The trial of a matrix unit, which is compiled with the feature and without it. The host judges its results and times.
#include "lib/matrix_product.h"

// Every work-group works out the same product, and number `writer` returns it, a column at a time.
KERNEL_IN(HAS_MATRIX || FP64 ? 255 : 128)
try_matrix(uint32 depth, uint32 writer, INPUT(Packet) tile, INPUT(scalar) panel, OUTPUT(Packet) found) {
    LOCAL_ARRAY Packet stages[STAGES_LENGTH];
    Sums sums;
    clear_sums(&sums);
    add_product(tile, 0, panel, depth, stages, &sums);
    if (group_index() != writer) return;
#pragma unroll
    for (uint32 j = 0; j < OWN_COLUMNS; j++) {
#pragma unroll
        for (uint32 n = 0; n < OWN_ROWS / PACKET; n++) {
            found[own_column(j) * TILE_PACKETS + row_packet(n)] = packet_of_sums(&sums, n, j);
        }
    }
}
