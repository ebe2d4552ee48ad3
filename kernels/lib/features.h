// Features are operations that a GPU may do faster than plain C. A kernel tests `#if HAS_NAME`, and has a plain form
// too. Once a device has passed a feature's trial, the harness sets that macro to name the file in features/ that
// provides it.
//
//   EXP2          fp32  hardware_exp2(x), for x up to 127. A result below the normal numbers may be 0.
//   LOG2          fp32  hardware_log2(x), for positive, normal x. Near 1 its error is absolute, and not relative.
//   SINCOS        fp32  hardware_sin(x) and hardware_cos(x), for x from -pi to pi, with an absolute error.
//   ROOTS         fp32  hardware_reciprocal(x), hardware_inverse_root(x) and hardware_root(x).
//                 fp64  rough_reciprocal(x) and rough_inverse_root(x), to about 20 bits.
//   MAXIMUM       fp64  hardware_maximum(a, b), in one instruction where a comparison and a choice take three.
//   SHUFFLE       both  shuffle_from(x, thread), which gives that thread's x if is_one_wave(). Numbers wrap round.
//   WIDE_PRODUCT  both  hardware_wide_product(a, b, &high), which gives the low word of a 64-bit product.
//   MATRIX        both  hardware_matrix_product(a, b, column, a_sums, b_sums), which a whole wave calls together.
//
// For MATRIX, a wave's threads stand in MATRIX_LINES lines of four. Each line gives two rows, a and b, and one column.
// A thread gives their values at MATRIX_DEPTHS depths: matrix_depth(), and every fourth one after it. Sum n of each of
// its line's rows gains that row's product with the column of line matrix_result_line(n), for n below MATRIX_LINES / 4.
#include "features/standard.h"
#include "features/nvidia.h"
#include "features/amd.h"
