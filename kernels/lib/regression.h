// Longstaff and Schwartz's backward induction, for a batch of scenarios at once. A benchmark's kernels call
// store_centres() once, and then on each date, from the last to the first, store_coefficients() and exercise_and_sum().
//
// Include a model's header first, such as lib/one_asset.h. It must define:
//
//   VARIABLES    1 to regress on powers of x alone, or 3 to regress on y and v as well.
//   TEAM         How many of a work-group's threads work on the same scenario.
//   MANY_LOADS   Whether a thread's registers are too few for all of its paths' loads on one date.
//   Paths        A struct that describes the stored paths, of which there are `count`.
//   Date         A struct for one scenario's paths on one date. date_at(paths, scenario, date, first) makes it, and
//                state_of(date, i) reads the State of path number first + i.
//   Discounting  A struct from which discounted_strike(discounting, scenario, date) gives today's value of the strike.
//
// Each scenario and exercise date has a fit: the centres of its variables, and then its coefficients. The variables are
// measured from their centres, which keeps the normal equations well conditioned, even in fp32.
//
// Each scenario also has a window, which is two numbers. Before the last date, a path is exercised only if x lies
// between them. Elsewhere the payoff on the forward shows that waiting is worth more, whatever the fit says.

// The dates from `first_date` to `steps` allow exercise. The batch is `batch` scenarios, from `first_scenario` on.
typedef struct { uint32 steps, first_date, first_scenario, batch; } Induction;

#define TERMS (VARIABLES + 3)
#define FIT_LENGTH (VARIABLES + TERMS)
// A term is dropped if the earlier terms explain all but this share of its sum of squares.
#define DEPENDENT (FP64 ? REAL(1e-10) : REAL(1e-4))

// The normal equations have SUMS distinct sums over the paths in the money. They start at these indices: x^0 to x^6;
// then the cash flow, y and v, each times x^0 to x^3; and then the products of y, v and the cash flow.
enum { POWERS = 0, FLOWS = 7, WITH_Y = 11, WITH_V = 15, Y_Y = 19, Y_V, V_V, Y_FLOW, V_FLOW };
#define SUMS (VARIABLES == 1 ? 11 : 24)

FUNCTION uint32 date_count(Induction induction) { return induction.steps + 1 - induction.first_date; }

FUNCTION uint64 fit_offset(Induction induction, uint32 scenario, uint32 date) {
    return ((uint64)scenario * date_count(induction) + date - induction.first_date) * FIT_LENGTH;
}

// Sums over threads are taken in a fixed order: first within each run of RUN threads, and then across the runs.
// The scratch has a row of ROW numbers for each sum. The extra number keeps the rows in different banks.
#define RUN (WORK_GROUP_SIZE < 32 ? WORK_GROUP_SIZE : 32)
#define ROW (WORK_GROUP_SIZE + 1)

// Sums each of the thread's `count` values over its run, and leaves the result in the run's first place in the scratch.
FUNCTION void sum_runs(const scalar *values, uint32 count, LOCAL scalar *scratch) {
#pragma unroll
    for (uint32 k = 0; k < count; k++) scratch[k * ROW + thread_index()] = values[k];
    local_barrier();
    for (uint32 job = thread_index(); job < count * (WORK_GROUP_SIZE / RUN); job += WORK_GROUP_SIZE) {
        LOCAL scalar *run = scratch + job % count * ROW + job / count * RUN;
        scalar sum = 0;
        for (uint32 n = 0; n < RUN; n++) sum += run[n];
        run[0] = sum;
    }
    local_barrier();
}

// After sum_runs(), the total of value k over `threads` threads, of which the first has its place at `scratch`.
FUNCTION scalar total_of(uint32 k, uint32 threads, LOCAL scalar *scratch) {
    scalar sum = 0;
    for (uint32 run = 0; run < threads; run += RUN) sum += scratch[k * ROW + run];
    return sum;
}

FUNCTION scalar group_total(uint32 k, LOCAL scalar *scratch) { return total_of(k, WORK_GROUP_SIZE, scratch); }

// 1 if path i is in the money, and 0 if it isn't or if it is padding.
FUNCTION real in_the_money(State s, uint32 i, uint32 count) {
    real is_path = to_real(as_signed_word(count - item_position(i)));
    return s.x > 0 && is_path > 0 ? splat(1) : splat(0);
}

#define CENTRES_SCRATCH (4 * ROW)
#define SUMS_SCRATCH (SUMS * ROW)

// Starts a fit with its centres and with coefficients of 0. Launch a work-group for each scenario and date.
// A centre is the mean over the first tile's paths in the money. If there are none, it is the mean over all of that
// tile's paths, with x taken as 0.
FUNCTION void store_centres(Induction induction, Paths paths, uint32 scenario, uint32 date, LOCAL scalar *scratch,
                            GLOBAL scalar *fits) {
    Date now = date_at(paths, scenario, date, 0);
    real weights = splat(0), x = splat(0), y = splat(0), v = splat(0);
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) {
        uint32 i = tile_item_index(0, turn);
        State s = state_of(now, i);
        real weight = in_the_money(s, i, paths.count) + REAL(1e-12);
        weights += weight, x += weight * larger(s.x, splat(0)), y += weight * s.y, v += weight * s.v;
    }
    scalar thread_sums[4] = {sum_lanes(weights), sum_lanes(x), sum_lanes(y), sum_lanes(v)};
    sum_runs(thread_sums, 4, scratch);
    for (uint32 k = thread_index(); k < FIT_LENGTH; k += WORK_GROUP_SIZE) {
        scalar centre = k < VARIABLES ? group_total(k + 1, scratch) / group_total(0, scratch) : 0;
        fits[fit_offset(induction, scenario, date) + k] = centre;
    }
}

// A path's discounted cash flow: its exercise value if that beats the fitted continuation value, and otherwise `held`.
// `strike` is discounted. Above the window x is compared with itself, which on a GPU beats a second comparison.
FUNCTION real after_exercise(const scalar *fit, State s, scalar low, scalar high, scalar strike, real held) {
    const scalar *c = fit + VARIABLES;
    real x = s.x - fit[0], fitted = c[0] + x * (c[1] + x * (c[2] + x * c[3]));
    if (VARIABLES > 1) fitted = fitted + c[TERMS - 2] * (s.y - fit[1]) + c[TERMS - 1] * (s.v - fit[2]);
    return s.x > larger(fitted, s.x < high ? splat(low) : s.x) ? strike * s.x : held;
}

// Adds a path to the normal equations' sums. Its `weight` is 1 or 0.
FUNCTION void add_path(real *sums, const scalar *centres, State s, real flow, real weight) {
    real x = weight > 0 ? s.x - centres[0] : splat(0), powers[4] = {weight, x, x * x, x * x * x};
    real y = weight * (s.y - centres[VARIABLES / 2]), v = weight * (s.v - centres[VARIABLES - 1]);
#pragma unroll
    for (int k = 0; k < 4; k++) {
        sums[POWERS + k] += powers[k];
        sums[FLOWS + k] += powers[k] * flow;
        if (k > 0) sums[POWERS + 3 + k] += powers[k] * powers[3];
        if (VARIABLES > 1) sums[WITH_Y + k] += powers[k] * y, sums[WITH_V + k] += powers[k] * v;
    }
    if (VARIABLES > 1) {
        sums[Y_Y] += y * y, sums[Y_V] += y * v, sums[V_V] += v * v;
        sums[Y_FLOW] += y * flow, sums[V_FLOW] += v * flow;
    }
}

// Updates `payoffs` for exercise on `date`, and writes each tile's sums for the regression on the date before.
// Here a tile is the paths of one team, and there is a team for each scenario and tile. The teams of a work-group take
// the same paths in different scenarios, so what those scenarios share is already in the cache.
FUNCTION void exercise_and_sum(Induction induction, Paths paths, Discounting discounting, uint32 date, uint32 tiles,
                               GLOBAL const scalar *windows, GLOBAL const scalar *fits, LOCAL scalar *scratch,
                               GLOBAL real *payoffs, GLOBAL scalar *tile_sums) {
    uint32 teams = WORK_GROUP_SIZE / TEAM, groups_per_tile = (induction.batch + teams - 1) / teams;
    uint32 member = thread_index() % TEAM, tile = group_index() / groups_per_tile;
    // Every other date takes the tiles backwards, so that it starts with the paths that are still in a GPU's cache.
    if (VECTOR_WIDTH == 1 && date % 2) tile = tiles - 1 - tile;
    uint32 in_batch = group_index() % groups_per_tile * teams + thread_index() / TEAM;
    uint32 scenario = induction.first_scenario + in_batch, first = tile * ITEMS_PER_THREAD * TEAM + member;
    real sums[V_FLOW + 1], paid[ITEMS_PER_THREAD];
    for (int k = 0; k < SUMS; k++) sums[k] = splat(0);

    if (in_batch < induction.batch) {
        payoffs += (uint64)scenario * tiles * ITEMS_PER_THREAD * TEAM + first;
        scalar fit[FIT_LENGTH];
        for (int k = 0; k < FIT_LENGTH; k++) fit[k] = fits[fit_offset(induction, scenario, date) + k];
        scalar low = windows[2 * scenario], high = windows[2 * scenario + 1];
        if (date == induction.steps) low = 0, high = REAL(3e38);
        scalar strike = discounted_strike(discounting, scenario, date);
        Date now = date_at(paths, scenario, date, first);
        // On the last date `payoffs` is garbage. A compiler turns a choice into a branch, and loads no path before it.
        // A mask lets the loads start sooner, unless they are too many for the registers.
        scalar_bits is_held = (int)(date - induction.steps) >> 31;
        UNROLL_ITEMS
        for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) {
            State s = state_of(now, turn * TEAM);
            real held = payoffs[turn * TEAM];
            held = !MANY_LOADS ? as_real(as_real_bits(held) & is_held) : date == induction.steps ? splat(0) : held;
            paid[turn] = after_exercise(fit, s, low, high, strike, held);
        }

        uint32 date_before = max(date - 1, induction.first_date);
        scalar centres[VARIABLES];
        for (int k = 0; k < VARIABLES; k++) centres[k] = fits[fit_offset(induction, scenario, date_before) + k];
        Date before = date_at(paths, scenario, date_before, first);
        UNROLL_ITEMS
        for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) {
            State s = state_of(before, turn * TEAM);
            add_path(sums, centres, s, paid[turn], in_the_money(s, first + turn * TEAM, paths.count));
        }
        // The stores come last, because the compiler can't move a load ahead of one.
        UNROLL_ITEMS
        for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) payoffs[turn * TEAM] = paid[turn];
    }

    scalar thread_sums[SUMS];
#pragma unroll
    for (int k = 0; k < SUMS; k++) thread_sums[k] = sum_lanes(sums[k]);
    sum_runs(thread_sums, SUMS, scratch);
    for (uint32 k = member; k < SUMS && in_batch < induction.batch; k += TEAM) {
        tile_sums[((uint64)in_batch * SUMS + k) * tiles + tile] = total_of(k, TEAM, scratch + thread_index() - member);
    }
}

// The index of the sum of the products of terms j and k, where j <= k. The cash flow counts as term number TERMS.
FUNCTION int sum_index(int j, int k) {
    if (k == TERMS) return j < 4 ? FLOWS + j : Y_FLOW + j - 4;
    return k < 4 ? POWERS + j + k : j < 4 ? WITH_Y + 4 * (k - 4) + j : Y_Y + j + k - 8;
}

// Solves the normal equations for the coefficients `c`, by Gaussian elimination. The matrix is positive semi-definite,
// so it needs no pivoting. The cash flows are divided by the discounted `strike`, which puts them in the units of x.
FUNCTION void fit_coefficients(const scalar *sums, scalar strike, scalar *c) {
    scalar a[TERMS][TERMS + 1], least[TERMS], inverse[TERMS], per_strike = scalar_reciprocal(strike);
#pragma unroll
    for (int j = 0; j < TERMS; j++) {
#pragma unroll
        for (int k = j; k <= TERMS; k++) a[j][k] = sums[sum_index(j, k)] * (k < TERMS ? 1 : per_strike);
        least[j] = DEPENDENT * a[j][j] + TINY;
    }
#pragma unroll
    for (int j = 0; j < TERMS; j++) {
        inverse[j] = a[j][j] > least[j] ? scalar_reciprocal(a[j][j]) : 0;
#pragma unroll
        for (int i = j + 1; i < TERMS; i++) {
#pragma unroll
            for (int k = i; k <= TERMS; k++) a[i][k] -= a[j][i] * inverse[j] * a[j][k];
        }
    }
#pragma unroll
    for (int j = TERMS - 1; j >= 0; j--) {
        c[j] = a[j][TERMS];
#pragma unroll
        for (int k = j + 1; k < TERMS; k++) c[j] -= a[j][k] * c[k];
        c[j] *= inverse[j];
    }
}

// Adds up the tiles' sums, and writes the coefficients of `fit`. `strike` is discounted from the fit's date.
// Launch a work-group for each scenario of the batch.
FUNCTION void store_coefficients(scalar strike, uint32 tiles, GLOBAL const scalar *tile_sums, LOCAL scalar *scratch,
                                 GLOBAL scalar *fit) {
    scalar sums[SUMS], c[TERMS];
    for (int k = 0; k < SUMS; k++) sums[k] = 0;
    for (uint32 tile = thread_index(); tile < tiles; tile += WORK_GROUP_SIZE) {
#pragma unroll
        for (int k = 0; k < SUMS; k++) sums[k] += tile_sums[((uint64)group_index() * SUMS + k) * tiles + tile];
    }
    sum_runs(sums, SUMS, scratch);
    if (thread_index() > 0) return;

#pragma unroll
    for (int k = 0; k < SUMS; k++) sums[k] = group_total(k, scratch);
    fit_coefficients(sums, strike, c);
    for (int j = 0; j < TERMS; j++) fit[VARIABLES + j] = c[j];
}
