// Written by tools/fit_polynomials.py: edit that script, not this file.
#include "lib/arithmetic.h"
#if FP64
// atan(t) / t, with x = t^2, for x in [0, 0.1716]; absolute error 6.9e-17
COEFFICIENTS arctangent_terms[] = {
    1.0e+00, -3.333333333332843e-01, 1.9999999998853618e-01, -1.4285714180856576e-01, 1.1111106175584769e-01,
    -9.090772961650327e-02, 7.689951902451446e-02, -6.64022008540203e-02, 5.6882767804654844e-02, -4.34784293457331e-02,
    2.1132810313338496e-02};
FUNCTION real arctangent_polynomial(real x) { return horner(x, arctangent_terms, 11); }
#else
// atan(t) / t, with x = t^2, for x in [0, 0.1716]; absolute error 3.7e-08
COEFFICIENTS arctangent_terms[] = {
    1.0e+00f, -3.3332786e-01f, 1.9974071e-01f, -1.384837e-01f, 7.9758964e-02f};
FUNCTION real arctangent_polynomial(real x) { return horner(x, arctangent_terms, 5); }
#endif
