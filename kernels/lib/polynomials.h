// Written by tools/fit_polynomials.py: edit that script, not this file.
#include "lib/arithmetic.h"
#if FP64
// (e^x - 1) / x, for x in [-0.35, 0.35]; absolute error 3.6e-17
COEFFICIENTS exp_terms[] = {
    1.0e+00, 5.000000000000007e-01, 1.666666666666667e-01, 4.166666666656548e-02, 8.333333333325551e-03,
    1.388888893514123e-03, 1.9841269876840357e-04, 2.4801501014878055e-05, 2.755725286336732e-06, 2.762773069846965e-07,
    2.5106262550879078e-08};
FUNCTION real exp_polynomial(real x) { return horner(x, exp_terms, 11); }
// ln((1 + s) / (1 - s)) / s, with x = s^2, for x in [0, 0.0405]; absolute error 6.1e-17
COEFFICIENTS log_terms[] = {
    2.0e+00, 6.666666666667618e-01, 3.9999999995074775e-01, 2.857142954158218e-01, 2.222212855686877e-01,
    1.8186713855809228e-01, 1.5243693657565766e-01, 1.5414996019010888e-01};
FUNCTION real log_polynomial(real x) { return horner(x, log_terms, 8); }
// sin(2 pi t) / t, with x = t^2, for x in [0, 0.0625]; absolute error 1.1e-15
COEFFICIENTS sine_terms[] = {
    6.283185307179585e+00, -4.1341702240398284e+01, 8.160524927557977e+01, -7.670585968962867e+01,
    4.205868995395094e+01, -1.509450614073429e+01, 3.817365633469135e+00, -6.925067010720717e-01};
FUNCTION real sine_polynomial(real x) { return horner(x, sine_terms, 8); }
// cos(2 pi t), with x = t^2, for x in [0, 0.0625]; absolute error 9.8e-17
COEFFICIENTS cosine_terms[] = {
    1.0e+00, -1.9739208802178705e+01, 6.493939402266395e+01, -8.545681720598061e+01, 6.024464131316041e+01,
    -2.6426254066690255e+01, 7.903462492085097e+00, -1.7132184107005932e+00, 2.719458494999813e-01};
FUNCTION real cosine_polynomial(real x) { return horner(x, cosine_terms, 9); }
// N(-d) e^(d^2/2) (4 + d), with x = (4 - d) / (4 + d), for x in [-0.82, 1]; absolute error 1.1e-16
COEFFICIENTS tail_terms[] = {
    7.552851304157515e-01, 6.078966419718907e-01, 3.8713740074220454e-01, 1.8652185795979287e-01, 6.039657489136119e-02,
    7.54018896258533e-03, -3.4796923739264084e-03, -1.6308183992745414e-03, 1.3334435663403744e-04,
    2.3109448260711144e-04, -1.9083672241279354e-06, -3.514257718421017e-05, 7.164022028512249e-07,
    5.914056870622099e-06, -6.272046695935478e-07, -1.0105531916209806e-06, 2.6463915919518295e-07,
    1.4337341225864483e-07, -7.484346352292081e-08, -7.387611153180709e-09, 1.1562997972745353e-08,
    -2.1109251171464097e-09};
FUNCTION real tail_polynomial(real x) { return horner(x, tail_terms, 22); }
#else
// (e^x - 1) / x, for x in [-0.35, 0.35]; absolute error 2.4e-08
COEFFICIENTS exp_terms[] = {
    1.0e+00f, 5.0e-01f, 1.6666499e-01f, 4.1666456e-02f, 8.369861e-03f, 1.3934532e-03f};
FUNCTION real exp_polynomial(real x) { return horner(x, exp_terms, 6); }
// ln((1 + s) / (1 - s)) / s, with x = s^2, for x in [0, 0.0405]; absolute error 1.1e-08
COEFFICIENTS log_terms[] = {
    2.0e+00f, 6.666706e-01f, 3.9951593e-01f, 3.0456895e-01f};
FUNCTION real log_polynomial(real x) { return horner(x, log_terms, 4); }
// sin(2 pi t) / t, with x = t^2, for x in [0, 0.0625]; absolute error 2.2e-07
COEFFICIENTS sine_terms[] = {
    6.2831855e+00f, -4.1341682e+01f, 8.160248e+01f, -7.658117e+01f, 3.9759827e+01f};
FUNCTION real sine_polynomial(real x) { return horner(x, sine_terms, 5); }
// cos(2 pi t), with x = t^2, for x in [0, 0.0625]; absolute error 1.1e-07
COEFFICIENTS cosine_terms[] = {
    9.9999994e-01f, -1.9739172e+01f, 6.493457e+01f, -8.523987e+01f, 5.62387e+01f};
FUNCTION real cosine_polynomial(real x) { return horner(x, cosine_terms, 5); }
// N(-d) e^(d^2/2) (4 + d), with x = (4 - d) / (4 + d), for x in [-0.56, 1]; absolute error 1.7e-08
COEFFICIENTS tail_terms[] = {
    7.5528514e-01f, 6.078966e-01f, 3.8713667e-01f, 1.865228e-01f, 6.0406618e-02f, 7.528482e-03f, -3.5252364e-03f,
    -1.5711525e-03f, 1.9883156e-04f, 1.2122947e-04f};
FUNCTION real tail_polynomial(real x) { return horner(x, tail_terms, 10); }
#endif
