// Longstaff and Schwartz's walk back through the dates, for any number of scenarios at once.
//
// A model's header comes first. It gives VARIABLES, 1 for x alone or 3 for x, y and v; the kernel parameters MODEL;
// ON_DATE(scenario, date, first), which gives a Date with the strike's discounted `worth` and whatever state_of() needs
// for the paths from `first` on; and TEAM, the number of a work-group's threads that walk one scenario back together.
// Only dates from `first_date` to `steps` allow exercise. Each has a fit: its variables' centres, then its coefficients.
// Before the last date, a path is exercised only if x is inside its scenario's window, which is two numbers in `windows`.
// Outside it, the payoff on the forward shows that waiting is worth more, whatever the fit says.
// Measured from centres, the powers of x stay far enough apart for the normal equations, even in fp32.
#define WALK uint32 count, uint32 steps, uint32 first_date, uint32 first_scenario, uint32 batch
#define TERMS (VARIABLES + 3)
#define FIT_LENGTH (VARIABLES + TERMS)
#define FIT_OF(scenario, date) (fits + ((uint64)(scenario) * (steps + 1 - first_date) + (date) - first_date) * FIT_LENGTH)
// A term is dropped if those before it leave no more than this share of its sum of squares.
#define DEPENDENT (FP64 ? REAL(1e-10) : REAL(1e-4))

// The normal equations' distinct sums. The first four groups are times successive powers of x.
enum { POWERS = 0, FLOWS = 7, WITH_Y = 11, WITH_V = 15, Y_Y = 19, Y_V, V_V, Y_FLOW, V_FLOW };
#define SUMS (VARIABLES == 1 ? 11 : 24)

// Sums over a work-group, in a fixed order: each of its runs of 32 threads first, and then the runs.
#define RUN (WORK_GROUP_SIZE < 32 ? WORK_GROUP_SIZE : 32)
#define ROW (WORK_GROUP_SIZE + 1)
FUNCTION void sum_runs(const scalar *mine, uint32 count, LOCAL scalar *scratch) {
#pragma unroll
    for (uint32 k = 0; k < count; k++) scratch[k * ROW + thread_index()] = mine[k];
    local_barrier();
    for (uint32 job = thread_index(); job < count * (WORK_GROUP_SIZE / RUN); job += WORK_GROUP_SIZE) {
        LOCAL scalar *run = scratch + job % count * ROW + job / count * RUN;
        scalar sum = 0;
        for (uint32 n = 0; n < RUN; n++) sum += run[n];
        run[0] = sum;
    }
    local_barrier();
}

// Sum number k over so many threads, from the one at `scratch` on.
FUNCTION scalar total_of(uint32 k, uint32 threads, LOCAL scalar *scratch) {
    scalar sum = 0;
    for (uint32 run = 0; run < threads; run += RUN) sum += scratch[k * ROW + run];
    return sum;
}

FUNCTION scalar group_total(uint32 k, LOCAL scalar *scratch) { return total_of(k, WORK_GROUP_SIZE, scratch); }

FUNCTION uint32 path_index(uint32 tile, uint32 turn) {
    return (tile * ITEMS_PER_THREAD + turn) * WORK_GROUP_SIZE + thread_index();
}

// 1 for a path in the money, and 0 for any other or for padding.
FUNCTION real counts(State s, uint32 i, uint32 count) {
    real is_path = to_real(as_signed_word(count - item_position(i)));
    return s.x > 0 && is_path > 0 ? (real)1 : (real)0;
}

// A work-group for each scenario and date. The centres are the means over the first tile's paths in the money, or if
// there are none, over all of its paths with x taken as 0.
KERNEL find_centres(WALK, MODEL, GLOBAL scalar *fits) {
    LOCAL_ARRAY scalar scratch[4 * ROW];
    uint32 dates = steps + 1 - first_date;
    uint32 scenario = first_scenario + group_index() / dates, date = first_date + group_index() % dates;
    Date now = ON_DATE(scenario, date, 0);
    real weights = 0, x = 0, y = 0, v = 0;
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) {
        uint32 i = path_index(0, turn);
        State s = state_of(now, i);
        real weight = counts(s, i, count) + REAL(1e-12);
        weights += weight, x += weight * larger(s.x, (real)0), y += weight * s.y, v += weight * s.v;
    }
    scalar mine[4] = {sum_lanes(weights), sum_lanes(x), sum_lanes(y), sum_lanes(v)};
    sum_runs(mine, 4, scratch);
    for (uint32 k = thread_index(); k < FIT_LENGTH; k += WORK_GROUP_SIZE) {
        FIT_OF(scenario, date)[k] = k < VARIABLES ? group_total(k + 1, scratch) / group_total(0, scratch) : 0;
    }
}

// What a path pays, given what it pays if `held`. Above the window, x must beat itself: on a GPU that is quicker than a
// second comparison.
FUNCTION real after_exercise(const scalar *fit, State s, scalar low, scalar high, scalar worth, real held) {
    const scalar *c = fit + VARIABLES;
    real x = s.x - fit[0], fitted = c[0] + x * (c[1] + x * (c[2] + x * c[3]));
    if (VARIABLES > 1) fitted = fitted + c[TERMS - 2] * (s.y - fit[1]) + c[TERMS - 1] * (s.v - fit[2]);
    return s.x > larger(fitted, s.x < high ? (real)low : s.x) ? worth * s.x : held;
}

FUNCTION void add_path(real *sums, const scalar *centres, State s, real flow, real one) {
    real x = one > 0 ? s.x - centres[0] : (real)0, powers[4] = {one, x, x * x, x * x * x};
    real y = one * (s.y - centres[VARIABLES / 2]), v = one * (s.v - centres[VARIABLES - 1]);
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

// A team for each scenario and tile, where a tile is the paths of one team. It exercises on `date`, and adds up its share
// of the date before's sums. A work-group's teams take the same paths, so they find their common tracks in the cache.
KERNEL_IN(FP64 && VARIABLES > 1 ? 168 : 128)
step_back(WALK, MODEL, uint32 date, uint32 tiles, INPUT(scalar) windows, INPUT(scalar) fits,
          GLOBAL real *RESTRICT payoffs, OUTPUT(scalar) tile_sums) {
    LOCAL_ARRAY scalar scratch[SUMS * ROW];
    uint32 teams = WORK_GROUP_SIZE / TEAM, groups = (batch + teams - 1) / teams, member = thread_index() % TEAM;
    uint32 tile = group_index() / groups, number = group_index() % groups * teams + thread_index() / TEAM;
    uint32 scenario = first_scenario + number, first = tile * ITEMS_PER_THREAD * TEAM + member;
    real sums[V_FLOW + 1], paid[ITEMS_PER_THREAD];
    for (int k = 0; k < SUMS; k++) sums[k] = 0;

    if (number < batch) {
        payoffs += (uint64)scenario * tiles * ITEMS_PER_THREAD * TEAM + first;
        scalar fit[FIT_LENGTH];
        for (int k = 0; k < FIT_LENGTH; k++) fit[k] = FIT_OF(scenario, date)[k];
        scalar low = windows[2 * scenario], high = windows[2 * scenario + 1];
        if (date == steps) low = 0, high = REAL(3e38);
        Date now = ON_DATE(scenario, date, first);
        UNROLL_ITEMS
        for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) {
            State s = state_of(now, turn * TEAM);
            real held = date == steps ? (real)0 : payoffs[turn * TEAM];
            paid[turn] = after_exercise(fit, s, low, high, now.worth, held);
        }

        uint32 date_before = max(date - 1, first_date);
        for (int k = 0; k < VARIABLES; k++) fit[k] = FIT_OF(scenario, date_before)[k];
        Date before = ON_DATE(scenario, date_before, first);
        UNROLL_ITEMS
        for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) {
            State s = state_of(before, turn * TEAM);
            add_path(sums, fit, s, paid[turn], counts(s, first + turn * TEAM, count));
        }
        // The stores come last, since no load could be moved ahead of one.
        UNROLL_ITEMS
        for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) payoffs[turn * TEAM] = paid[turn];
    }

    scalar mine[SUMS];
#pragma unroll
    for (int k = 0; k < SUMS; k++) mine[k] = sum_lanes(sums[k]);
    sum_runs(mine, SUMS, scratch);
    for (uint32 k = member; k < SUMS && number < batch; k += TEAM) {
        tile_sums[((uint64)number * SUMS + k) * tiles + tile] = total_of(k, TEAM, scratch + thread_index() - member);
    }
}

// Where the sum for terms j <= k is. The cash flow counts as the last term.
FUNCTION int sum_for(int j, int k) {
    if (k == TERMS) return j < 4 ? FLOWS + j : Y_FLOW + j - 4;
    return k < 4 ? POWERS + j + k : j < 4 ? WITH_Y + 4 * (k - 4) + j : Y_Y + j + k - 8;
}

// The coefficients `c`, from the normal equations' sums over all paths, by elimination with no need to pivot.
FUNCTION void fit_coefficients(const scalar *sums, scalar worth, scalar *c) {
    scalar a[TERMS][TERMS + 1], least[TERMS], inverse[TERMS], per_worth = 1 / worth;
#pragma unroll
    for (int j = 0; j < TERMS; j++) {
#pragma unroll
        for (int k = j; k <= TERMS; k++) a[j][k] = sums[sum_for(j, k)] * (k < TERMS ? 1 : per_worth);
        least[j] = DEPENDENT * a[j][j] + TINY;
    }
#pragma unroll
    for (int j = 0; j < TERMS; j++) {
        inverse[j] = a[j][j] > least[j] ? first_lane(reciprocal((real)a[j][j])) : 0;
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

// A work-group for each scenario. It adds the tiles' sums, and one thread solves.
KERNEL solve(WALK, MODEL, uint32 date, uint32 tiles, INPUT(scalar) tile_sums, GLOBAL scalar *RESTRICT fits) {
    LOCAL_ARRAY scalar scratch[SUMS * ROW];
    uint32 scenario = first_scenario + group_index();
    scalar worth = ON_DATE(scenario, date, 0).worth, sums[SUMS], c[TERMS];
    for (int k = 0; k < SUMS; k++) sums[k] = 0;
    for (uint32 tile = thread_index(); tile < tiles; tile += WORK_GROUP_SIZE) {
#pragma unroll
        for (int k = 0; k < SUMS; k++) sums[k] += tile_sums[((uint64)group_index() * SUMS + k) * tiles + tile];
    }
    sum_runs(sums, SUMS, scratch);
    if (thread_index() > 0) return;

#pragma unroll
    for (int k = 0; k < SUMS; k++) sums[k] = group_total(k, scratch);
    fit_coefficients(sums, worth, c);
    for (int j = 0; j < TERMS; j++) FIT_OF(scenario, date)[VARIABLES + j] = c[j];
}
