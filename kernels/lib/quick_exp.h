// A faster e^(a b), for a loop that does little else. The hardware's exponential is within two units in the last place,
// and rounding its argument adds about |a b| more.
#include "lib/elementary.h"

#if HAS_EXP2
FUNCTION real quick_exp(real a, real b) { return hardware_exp2(a * REAL(1.4426950408889634) * b); }
#else
FUNCTION real quick_exp(real a, real b) { return exp_of_product(a, b); }
#endif
