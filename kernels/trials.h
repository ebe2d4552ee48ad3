// Kernels that test each of lib/features.h's features on a device before it is used. The host judges what they return.
#include "lib/elementary.h"
#include "lib/items.h"

// This uses no feature, so it tells a device that can run nothing from one that fails a trial.
KERNEL try_nothing(OUTPUT(uint32) found) { found[item_index(0)] = item_index(0); }

// The threads try the numbers whose bit patterns run from `first` to `last`, in steps of `stride`. Each thread returns
// the argument at which `tried` was furthest from `standard`, and its value there. Errors are relative, or absolute for
// values below `least`. The two may compile to the same instruction, so a little noise breaks ties and spreads the
// sample.
#define TRIAL(name, tried, standard) \
    KERNEL name(uint64 first, uint64 last, uint64 stride, uint32 threads, scalar least, OUTPUT(real) found) { \
        uint32 i = item_index(0); \
        real worst = -1, worst_x = 0, worst_y = 0; \
        for (uint64 offset = i * stride; offset <= last - first; offset += threads * stride) { \
            real x = as_real((real_bits)(first + offset)), y = tried(x), wanted = standard; \
            real noise = (real)(uint32)(offset * 0x9E3779B97F4A7C15 >> 56) * (EPSILON / 1024); \
            real error = smaller(fabs(y - wanted) / larger(fabs(wanted), least), (real)1) + noise; \
            if (error > worst) worst = error, worst_x = x, worst_y = y; \
        } \
        found[i] = worst_x, found[threads + i] = worst_y; \
    }

#if HAS_EXP2
TRIAL(try_exp2, hardware_exp2, exp2(x))
#endif

#if HAS_LOG2
TRIAL(try_log2, hardware_log2, log2(x))
#endif

#if HAS_SINCOS
TRIAL(try_sine, hardware_sin, sin(x))
TRIAL(try_cosine, hardware_cos, cos(x))
#endif

#if HAS_ROOTS
TRIAL(try_reciprocal, reciprocal, 1 / x)
TRIAL(try_inverse_root, inverse_root, 1 / sqrt(x))
TRIAL(try_root, root, sqrt(x))
#endif

// Each thread of work-group n takes the value of the thread that is n places before it.
#if HAS_SHUFFLE
KERNEL try_shuffle(INPUT(real) given, OUTPUT(real) found) {
    uint32 i = item_index(0);
    found[i] = is_one_wave() ? shuffle_from(given[i], thread_index() - group_index()) : 0;
}
#endif

#if HAS_MAXIMUM
KERNEL try_maximum(INPUT(real) given, OUTPUT(real) found) {
    uint32 i = 2 * item_index(0);
    found[i] = hardware_maximum(given[i], given[i + 1]);
    found[i + 1] = hardware_maximum(given[i + 1], given[i]);
}
#endif

#if HAS_WIDE_PRODUCT
KERNEL try_wide_product(INPUT(word) given, OUTPUT(word) found) {
    uint32 i = 2 * item_index(0);
    word high;
    found[i] = hardware_wide_product(given[i], given[i + 1], &high);
    found[i + 1] = high;
}
#endif
