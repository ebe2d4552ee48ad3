// Heston's characteristic function of the log of the spot over its forward, at u - i/2, and its derivatives.
// It is in the form that has no branch cut (Albrecher and others, 2007), rearranged so that little cancels when the vol
// of vol is small. It depends on the leverage only through b, so it is differentiated by b and by s, the squared vol
// of vol.
#include "lib/complex.h"

typedef struct { real variance, reversion, long_variance, vol_of_vol, leverage; } Heston;

// Writes `weight` times the function to values[0], and its derivatives by Heston's fields, in order, to the next five.
FUNCTION void characteristic_function(Heston m, real expiry, real u, real weight, Complex *values) {
    real square = u * u + REAL(0.25), s = m.vol_of_vol * m.vol_of_vol, per_s = reciprocal(s);
    real coupling = m.leverage * m.vol_of_vol, pull = m.reversion * m.long_variance;
    Complex b = complex_of(m.reversion - REAL(0.5) * coupling, -coupling * u);
    Complex d = complex_root(plus(times(b, b), complex_of(s * square, splat(0)))), per_d = complex_inverse(d);
    // `limit` is the value that the exponent's term in the variance has after an endless time.
    Complex limit = scaled(complex_inverse(plus(b, d)), -square), decay = complex_exp(scaled(d, -expiry));
    Complex h = times(complex_of(REAL(0.5) - REAL(0.5) * decay.re, REAL(-0.5) * decay.im), per_d);
    Complex y = times(limit, h), z = scaled(y, s), log_w = complex_log_one_plus(z);
    Complex per_w = complex_inverse(complex_of(1 + z.re, z.im)), h_per_w = times(h, per_w), y_per_w = times(y, per_w);
    Complex in_long_run = combined(expiry, limit, -2 * per_s, log_w), in_first = scaled(h_per_w, -square);

    // The exponent's derivatives by y, and then by `limit` and by d with all that follows from each.
    Complex by_y_times_w = complex_of(-2 * pull - m.variance * s * in_first.re, -m.variance * s * in_first.im);
    Complex by_limit = plus(complex_of(pull * expiry, splat(0)), times(by_y_times_w, h_per_w));
    Complex by_h = times(minus(times(by_y_times_w, limit), complex_of(m.variance * square, splat(0))), per_w);
    Complex by_d = times(by_h, times(combined(REAL(0.5) * expiry, decay, splat(-1), h), per_d));
    Complex limit_part = times(by_limit, limit);
    Complex by_b = times(minus(times(by_d, b), limit_part), per_d);
    Complex by_s = times(combined(REAL(0.5) * square, by_d, splat(REAL(0.5)), times(limit_part, limit)), per_d);
    by_s = plus(by_s, combined(2 * pull * per_s * per_s, log_w, per_s, times(by_y_times_w, y_per_w)));
    Complex shifted_by_b = times(complex_of(splat(REAL(0.5)), u), by_b);

    Complex value = scaled(complex_exp(combined(pull, in_long_run, m.variance, in_first)), weight);
    values[0] = value;
    values[1] = times(value, in_first);
    values[2] = times(value, plus(scaled(in_long_run, m.long_variance), by_b));
    values[3] = times(value, scaled(in_long_run, m.reversion));
    values[4] = times(value, combined(2 * m.vol_of_vol, by_s, -m.leverage, shifted_by_b));
    values[5] = times(value, scaled(shifted_by_b, -m.vol_of_vol));
}
