// Written by tools/fit_polynomials.py: edit that script, not this file.
#include "lib/arithmetic.h"
#if FP64
// N(-d) e^(d^2/2) (4 + d), with x = (4 - d) / (4 + d), for x in [-0.36, 1]; error in N 5.7e-17
COEFFICIENTS short_tail_terms[] = {
    7.552851304156194e-01, 6.078966419962554e-01, 3.8713740008419867e-01, 1.8652186563459358e-01,
    6.0396527702290884e-02, 7.540336929432805e-03, -3.479757101574702e-03, -1.6322622866217352e-03,
    1.4011968451562362e-04, 2.1419035977542517e-04, 2.5429056232917523e-05, -6.488816037556333e-05,
    2.1858123425152507e-05, -2.5924377680554452e-06};
FUNCTION real short_tail_polynomial(real x) { return horner(x, short_tail_terms, 14); }
#else
// log2 N(-x), for x in [0, 5.5]; error in N 1.4e-08
COEFFICIENTS log_tail_terms[] = {
    -1.0e+00f, -1.1511058e+00f, -4.59204e-01f, -5.2508283e-02f, 7.0808264e-03f, -1.5043926e-04f, -1.8047744e-04f,
    3.8151386e-05f, -2.7304113e-06f};
FUNCTION real log_tail_polynomial(real x) { return horner(x, log_tail_terms, 9); }
// N(-d) e^(d^2/2) (4 + d), with x = (4 - d) / (4 + d), for x in [-0.16, 1]; error in N 9.2e-09
COEFFICIENTS short_tail_terms[] = {
    7.5529957e-01f, 6.0770667e-01f, 3.8810045e-01f, 1.841491e-01f, 6.3135535e-02f, 7.0121866e-03f, -5.403479e-03f};
FUNCTION real short_tail_polynomial(real x) { return horner(x, short_tail_terms, 7); }
#endif
