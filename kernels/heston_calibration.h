// Fits Heston's model to each surface of quoted volatilities. A work-group shares each surface.
//
// An evaluation goes through the quadrature in rounds. In each, the threads first take a node each, and leave its terms
// in local memory. They then take a quote each, and add up its expiry's terms. A vector's lanes are neighbouring nodes.
#include "lib/long_running.h"
#include "lib/heston_function.h"
#include "lib/items.h"
#include "lib/least_squares.h"
#include "lib/normal.h"

#define EXPIRIES 8
#define STRIKES 9
#define AT_THE_MONEY 4
#define QUOTES (EXPIRIES * STRIKES)
#define NODES 64

// A round has PARTS runs of RUN vectors of nodes, for each expiry. There is a node job for each such vector. There is a
// quote job for each run and each quote but the one at the money, whose work the other eight share.
#define PARTS (WORK_GROUP_SIZE > 64 ? WORK_GROUP_SIZE / 64 : 1)
#define RUN (VECTOR_WIDTH > 8 ? NODES / VECTOR_WIDTH : 8)
#define ROUNDS (NODES / (PARTS * RUN * VECTOR_WIDTH))
#define NODE_JOBS (EXPIRIES * PARTS * RUN)
#define QUOTE_JOBS (EXPIRIES * (STRIKES - 1) * PARTS)
#define QUOTE_JOBS_EACH (QUOTE_JOBS / WORK_GROUP_SIZE)
// Columns are an odd distance apart, so that threads find the same row of each in different banks.
#define COLUMN_LENGTH (QUOTES + 1)

// A quote's residual is offset + scale * (Lewis's integral). Its phase is `turns` times the integral's variable.
typedef struct { scalar turns, scale, offset; } Quote;

typedef struct {
    Quote quotes[QUOTES];
    // For each expiry: its years, its total variance at the money, and the end of its integral.
    scalar years[EXPIRIES], variances[EXPIRIES], reaches[EXPIRIES];
} Surface;

// Black's price, for a forward of 1, of whichever of the call and the put is out of the money. It keeps more digits
// than the other, and the two differ by the same amount in every model.
FUNCTION scalar black_price(scalar moneyness, scalar deviation) {
    real side = splat(moneyness < 0 ? -1 : 1);
    real d1 = splat(deviation / 2 - moneyness / deviation), density = gaussian(d1);
    real cash = times_normal_cdf(splat(scalar_exp(moneyness)), density, side * (d1 - deviation));
    return first_lane(side * (times_normal_cdf(splat(1), density, side * d1) - cash));
}

FUNCTION void read_surface(GLOBAL const scalar *expiries, GLOBAL const scalar *moneyness,
                           GLOBAL const scalar *volatility, LOCAL Surface *surface) {
    for (uint32 n = thread_index(); n < QUOTES; n += WORK_GROUP_SIZE) {
        uint32 expiry = n / STRIKES;
        scalar root_years = sqrt(expiries[expiry]), k = moneyness[n], deviation = volatility[n] * root_years;
        scalar level = volatility[expiry * STRIKES + AT_THE_MONEY] * root_years;
        scalar density = first_lane(gaussian(splat(deviation / 2 - k / deviation)));
        scalar vega = root_years * REAL(0.3989422804014327) * density;
        Quote quote = {k / (2 * PI), -scalar_exp(k / 2) / (PI * vega),
                       (black_price(k, level) - black_price(k, deviation)) / vega};
        surface->quotes[n] = quote;
        if (n % STRIKES != AT_THE_MONEY) continue;
        surface->years[expiry] = expiries[expiry];
        surface->variances[expiry] = level * level;
        surface->reaches[expiry] = 24 / level;
    }
}

// Stores the integrand at one node job's nodes, but for the strike's phase; and its derivatives.
FUNCTION void store_terms(LOCAL const Surface *surface, LOCAL const scalar *trial, GLOBAL const real *quadrature,
                          uint32 round, uint32 job, LOCAL real *nodes, LOCAL Complex *terms) {
    uint32 expiry = job % EXPIRIES, node = round * PARTS * RUN + job / EXPIRIES;
    Heston model = {splat(trial[0]), splat(trial[1]), splat(trial[2]), splat(trial[3]), splat(trial[4])};
    real u = quadrature[node] * surface->reaches[expiry], square = u * u + REAL(0.25);
    real weight = quadrature[NODES / VECTOR_WIDTH + node] * surface->reaches[expiry] * reciprocal(square);
    Complex values[COLUMNS];
    characteristic_function(model, splat(surface->years[expiry]), u, weight, values);
    values[0].re -= weight * floored_exp(REAL(-0.5) * square * surface->variances[expiry]);
    nodes[job] = u;
#pragma unroll
    for (int column = 0; column < COLUMNS; column++) terms[column * NODE_JOBS + job] = values[column];
}

// Adds the real parts of one node job's terms, times e^(-i u k), to a quote's integrals.
FUNCTION void add_terms(scalar turns, uint32 job, LOCAL const real *nodes, LOCAL const Complex *terms,
                        real *integrals) {
    Complex phase = rotation(turns * nodes[job]);
#pragma unroll
    for (int column = 0; column < COLUMNS; column++) {
        Complex term = terms[column * NODE_JOBS + job];
        integrals[column] = fused(phase.im, term.im, fused(phase.re, term.re, integrals[column]));
    }
}

// Adds a run's terms to one quote job's integrals: COLUMNS for its own quote, and as many for the one at the money.
FUNCTION void add_run(LOCAL const Surface *surface, uint32 job, LOCAL const real *nodes, LOCAL const Complex *terms,
                      real *integrals) {
    uint32 expiry = job % EXPIRIES, other = job / EXPIRIES % (STRIKES - 1), part = job / (QUOTE_JOBS / PARTS);
    LOCAL const Quote *quotes = surface->quotes + expiry * STRIKES;
    uint32 first = part * RUN * EXPIRIES + expiry;
    scalar turns = quotes[other + (other >= AT_THE_MONEY)].turns;
#pragma unroll 4
    for (uint32 n = 0; n < RUN; n++) add_terms(turns, first + n * EXPIRIES, nodes, terms, integrals);
    if (other < RUN) add_terms(quotes[AT_THE_MONEY].turns, first + other * EXPIRIES, nodes, terms, integrals + COLUMNS);
}

// Adds up the quote jobs' shares of the integrals, and stores the residuals and their derivatives.
FUNCTION void store_columns(LOCAL const Surface *surface, LOCAL const scalar *shares, LOCAL scalar *columns) {
    for (uint32 job = thread_index(); job < COLUMNS * QUOTES; job += WORK_GROUP_SIZE) {
        uint32 expiry = job % EXPIRIES, column = job / EXPIRIES % COLUMNS, strike = job / (EXPIRIES * COLUMNS);
        scalar integral = 0;
        if (strike == AT_THE_MONEY) {
            uint32 first = (COLUMNS + column) * QUOTE_JOBS;
            for (uint32 n = expiry; n < QUOTE_JOBS; n += EXPIRIES) integral += shares[first + n];
        } else {
            uint32 own = column * QUOTE_JOBS + (strike - (strike > AT_THE_MONEY)) * EXPIRIES + expiry;
            for (uint32 part = 0; part < PARTS; part++) integral += shares[own + part * (QUOTE_JOBS / PARTS)];
        }
        Quote quote = surface->quotes[expiry * STRIKES + strike];
        scalar offset = column ? 0 : quote.offset;
        columns[column * COLUMN_LENGTH + strike * EXPIRIES + expiry] = quote.scale * integral + offset;
    }
}

// Stores the residuals at the trial's parameters, and their derivatives.
FUNCTION void evaluate(LOCAL const Surface *surface, LOCAL const scalar *trial, GLOBAL const real *quadrature,
                       LOCAL real *nodes, LOCAL Complex *terms, LOCAL scalar *columns) {
    real integrals[QUOTE_JOBS_EACH][2 * COLUMNS];
    for (uint32 turn = 0; turn < QUOTE_JOBS_EACH; turn++) {
        for (int n = 0; n < 2 * COLUMNS; n++) integrals[turn][n] = splat(0);
    }
#pragma unroll 1
    for (uint32 round = 0; round < ROUNDS; round++) {
        for (uint32 turn = 0; turn < NODE_JOBS / WORK_GROUP_SIZE; turn++) {
            store_terms(surface, trial, quadrature, round, turn * WORK_GROUP_SIZE + thread_index(), nodes, terms);
        }
        local_barrier();
        for (uint32 turn = 0; turn < QUOTE_JOBS_EACH; turn++) {
            add_run(surface, turn * WORK_GROUP_SIZE + thread_index(), nodes, terms, integrals[turn]);
        }
        local_barrier();
    }
    // The terms are done with, so their memory takes the shares.
    LOCAL scalar *shares = (LOCAL scalar *)terms;
    for (uint32 turn = 0; turn < QUOTE_JOBS_EACH; turn++) {
        for (int n = 0; n < 2 * COLUMNS; n++) {
            shares[n * QUOTE_JOBS + turn * WORK_GROUP_SIZE + thread_index()] = sum_lanes(integrals[turn][n]);
        }
    }
    local_barrier();
    store_columns(surface, shares, columns);
}

FUNCTION void multiply_columns(LOCAL const scalar *columns, LOCAL scalar *sums) {
    for (uint32 pair = thread_index(); pair < COLUMNS * COLUMNS; pair += WORK_GROUP_SIZE) {
        LOCAL const scalar *a = columns + pair / COLUMNS * COLUMN_LENGTH, *b = columns + pair % COLUMNS * COLUMN_LENGTH;
        scalar even = 0, odd = 0;
        for (uint32 n = 0; n < QUOTES; n += 2) even += a[n] * b[n], odd += a[n + 1] * b[n + 1];
        sums[pair] = even + odd;
    }
}

FUNCTION void start_heston_fit(GLOBAL const scalar *volatility, LOCAL Fit *fit) {
    scalar first = volatility[AT_THE_MONEY], last = volatility[QUOTES - STRIKES + AT_THE_MONEY];
    start_fit(fit);
    start_parameter(fit, 0, first * first, REAL(0.001), 1);
    start_parameter(fit, 1, 2, REAL(0.1), 10);
    start_parameter(fit, 2, last * last, REAL(0.001), 1);
    start_parameter(fit, 3, REAL(0.5), REAL(0.05), REAL(2.5));
    start_parameter(fit, 4, REAL(-0.5), REAL(-0.95), REAL(0.95));
}

KERNEL_IN(FP64 ? 128 : 80)
heston_calibration(uint64 first, uint32 count, INPUT(scalar) expiries, INPUT(real) quadrature, INPUT(scalar) moneyness,
                   INPUT(scalar) volatility, OUTPUT(scalar) variance, OUTPUT(scalar) reversion,
                   OUTPUT(scalar) long_variance, OUTPUT(scalar) vol_of_vol, OUTPUT(scalar) leverage,
                   OUTPUT(scalar) error) {
    LOCAL_ARRAY Complex terms[COLUMNS * NODE_JOBS];
    LOCAL_ARRAY real nodes[NODE_JOBS];
    LOCAL_ARRAY scalar columns[COLUMNS * COLUMN_LENGTH], sums[COLUMNS * COLUMNS];
    LOCAL_ARRAY Surface surface[1];
    LOCAL_ARRAY Fit fit[1];
    // The lanes hold nodes, so there is a work-group for each surface whatever the vectors' width.
    uint32 i = group_index();
    read_surface(expiries, moneyness + (uint64)i * QUOTES, volatility + (uint64)i * QUOTES, surface);
    if (thread_index() == 0) start_heston_fit(volatility + (uint64)i * QUOTES, fit);
    local_barrier();
    while (!fit->is_done) {
        evaluate(surface, fit->trial, quadrature, nodes, terms, columns);
        local_barrier();
        multiply_columns(columns, sums);
        local_barrier();
        if (thread_index() == 0) advance_fit(fit, sums);
        local_barrier();
    }
    if (thread_index() == 0) {
        variance[i] = fit->best[0], reversion[i] = fit->best[1], long_variance[i] = fit->best[2];
        vol_of_vol[i] = fit->best[3], leverage[i] = fit->best[4], error[i] = sqrt(fit->sums[0] / QUOTES);
    }
}
