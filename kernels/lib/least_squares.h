// Levenberg and Marquardt's method for a few parameters within bounds. One thread runs it, between evaluations.
// The file that includes this passes each evaluation as `sums`: the products of each pair of COLUMNS columns, which are
// the residuals and then their derivatives. So it has the sum of squares, half its gradient, and J'J.
#include "lib/lanes.h"

#define PARAMETERS 5
#define COLUMNS (1 + PARAMETERS)
#define MOST_ITERATIONS 50

typedef struct {
    scalar lowest[PARAMETERS], highest[PARAMETERS];
    // The best point so far and its sums, and the point to evaluate next.
    scalar best[PARAMETERS], sums[COLUMNS * COLUMNS], trial[PARAMETERS];
    // `foreseen` is the fall in the sum of squares that the linear model gives the trial.
    scalar damping, foreseen;
    uint32 iterations, is_done;
} Fit;

FUNCTION scalar within_bounds(LOCAL const Fit *fit, int i, scalar value) {
    return value < fit->lowest[i] ? fit->lowest[i] : value > fit->highest[i] ? fit->highest[i] : value;
}

FUNCTION void start_parameter(LOCAL Fit *fit, int i, scalar value, scalar lowest, scalar highest) {
    fit->lowest[i] = lowest, fit->highest[i] = highest;
    fit->trial[i] = within_bounds(fit, i, value);
}

FUNCTION void start_fit(LOCAL Fit *fit) { fit->damping = REAL(0.01), fit->iterations = fit->is_done = 0; }

// Writes the damped Gauss-Newton step to `change`, by elimination. Returns the fall in the sum of squares that the step
// promises, if it is undamped. A parameter stays where it is if it is on a bound that the gradient would cross.
FUNCTION scalar newton_step(LOCAL const Fit *fit, scalar damping, scalar *change) {
    scalar rows[PARAMETERS][PARAMETERS], per_pivot[PARAMETERS], promise = 0;
#pragma unroll
    for (int i = 0; i < PARAMETERS; i++) {
        scalar gradient = fit->sums[1 + i];
        change[i] = -gradient;
#pragma unroll
        for (int j = i; j < PARAMETERS; j++) rows[i][j] = fit->sums[(1 + i) * COLUMNS + 1 + j];
        rows[i][i] *= 1 + damping;
#pragma unroll
        for (int above = 0; above < i; above++) {
            scalar factor = rows[above][i] * per_pivot[above];
            change[i] -= factor * change[above];
#pragma unroll
            for (int j = i; j < PARAMETERS; j++) rows[i][j] -= factor * rows[above][j];
        }
        int is_free = gradient > 0 ? fit->best[i] > fit->lowest[i] : fit->best[i] < fit->highest[i];
        per_pivot[i] = is_free ? scalar_reciprocal(rows[i][i]) : 0;
        promise += change[i] * change[i] * per_pivot[i];
    }
#pragma unroll
    for (int i = PARAMETERS - 1; i >= 0; i--) {
#pragma unroll
        for (int j = i + 1; j < PARAMETERS; j++) change[i] -= rows[i][j] * change[j];
        change[i] *= per_pivot[i];
    }
    return promise;
}

// Keeps the trial if it is the first or a better one. The damping follows the trial's gain, which is its fall in the
// sum of squares over the fall that was foreseen (Nielsen, 1999).
FUNCTION void judge_trial(LOCAL Fit *fit, LOCAL const scalar *sums) {
    if (fit->iterations > 0) {
        scalar gain = (fit->sums[0] - sums[0]) / fabs(fit->foreseen), odd = 2 * gain - 1;
        fit->damping *= gain > 0 ? max(1 - odd * odd * odd, REAL(1.0) / 3) : 4;
        if (!(gain > 0)) return;
    }
    for (int i = 0; i < PARAMETERS; i++) fit->best[i] = fit->trial[i];
    for (int n = 0; n < COLUMNS * COLUMNS; n++) fit->sums[n] = sums[n];
}

// Takes the sums at `trial`, and either sets `is_done` or gives the next trial.
FUNCTION void advance_fit(LOCAL Fit *fit, LOCAL const scalar *sums) {
    judge_trial(fit, sums);
    // A fall that is smaller than the second term would be lost in the residuals' rounding.
    scalar change[PARAMETERS], least = REAL(1e-6) * fit->sums[0] + 100 * EPSILON * sqrt(fit->sums[0]);
    fit->is_done = newton_step(fit, 0, change) < least || fit->iterations == MOST_ITERATIONS;
    if (fit->is_done) return;
    newton_step(fit, fit->damping, change);
    scalar rise = 0;
#pragma unroll
    for (int i = 0; i < PARAMETERS; i++) {
        fit->trial[i] = within_bounds(fit, i, fit->best[i] + change[i]);
        change[i] = fit->trial[i] - fit->best[i];
        scalar slope = fit->sums[1 + i];
#pragma unroll
        for (int j = 0; j < i; j++) slope += fit->sums[(1 + i) * COLUMNS + 1 + j] * change[j];
        rise += change[i] * (2 * slope + fit->sums[(1 + i) * (COLUMNS + 1)] * change[i]);
    }
    fit->foreseen = -rise, fit->iterations++;
}
