// Where a binomial tree's nodes are kept. A thread takes BLOCK nodes back BLOCK steps at a time, in registers.
#if VECTOR_WIDTH == 1 && !FP64
#define BLOCK 16
#else
#define BLOCK 8
#endif

// Nodes stand in columns of BLOCK, stored by rows, so that neighbouring threads read neighbouring addresses.
typedef struct { GLOBAL real *cells; uint32 columns; } Lattice;

// Node number BLOCK column + offset. The offset is meant to be a constant.
FUNCTION GLOBAL real *node(Lattice lattice, uint32 column, uint32 offset) {
    return lattice.cells + (offset % BLOCK) * lattice.columns + column + offset / BLOCK;
}
