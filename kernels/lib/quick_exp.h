// e^(a b), for a loop that does little else. NVIDIA's fp32 instruction is within two units in the last place, and rounding
// its argument adds about |a b| more.
#include "lib/elementary.h"

#if HAS_PTX && !FP64
FUNCTION real power_of_two(real x) { real y; asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x)); return y; }
FUNCTION real quick_exp(real a, real b) { return power_of_two(a * REAL(1.4426950408889634) * b); }
#else
FUNCTION real quick_exp(real a, real b) { return exp_of_product(a, b); }
#endif
