// A fixed-rate bond: its schedule, its accrued interest and its yield. Times are in coupon periods, money is per 100.
#include "lib/calendar.h"
#include "lib/elementary.h"

enum { OK, NO_YIELD, NOT_CONVERGED };

#define MOST_EVALUATIONS 32
#define NEVER 1000000000
// Newton's next step from a residual this small is exact to rounding.
#define CLOSE (FP64 ? REAL(1e-9) : REAL(1e-4))
// A geometric series whose last term is this near its first is summed as a straight line.
#define FLAT (FP64 ? REAL(3e-8) : REAL(5e-4))
// Up to this many periods are quicker to discount one at a time than to sum as a series.
#define FEW_PERIODS 8

typedef struct {
    Date issue, maturity;
    // Coupons fall on this day of the month, or on the month's last; 31 if maturity is a month's last day.
    int coupon_day, period_months, coupons_a_year, day_count;
    // A period differs from a whole one only if an odd coupon starts or ends it. Under Act/365 and Act/360 every coupon
    // is odd. Under 30/360 a coupon is odd if February is too short for its day. `last_odd` is the last odd coupon's
    // number, or NEVER, and `odd_every` is the number of periods from one to the next.
    int last_odd, odd_every;
    // `day` is a day's length, unless the day count is Act/Act.
    real frequency, payment, day;
} Bond;

FUNCTION uint32 months_since_february(Date date) { return (uint32)(date.month + 1) % 12; }

// Whether a 30/360 bond has coupons in February that fall on that month's last day, which changes their periods' days.
FUNCTION bool is_cut_short(Date maturity, int frequency, int day_count) {
    uint32 months = months_since_february(maturity);
    bool is_late = maturity.day > (day_count == THIRTY_360_US || months == 0 ? 27 : 28);
    return is_late && months * frequency % 12 == 0 && day_count != ACT_ACT && day_count < ACT_365;
}

FUNCTION Bond bond_of(int issue, int maturity, real coupon, int frequency, int day_count) {
    Bond b;
    b.issue = date_of(issue);
    b.maturity = date_of(maturity);
    b.coupon_day = b.maturity.day == days_in_month(b.maturity.month) ? 31 : b.maturity.day;
    b.frequency = (real)frequency;
    // A GPU has no instruction that divides integers.
    b.period_months = (int)(12 * reciprocal(b.frequency) + REAL(0.5));
    b.coupons_a_year = frequency;
    b.day_count = day_count;
    int last_in_february = months_since_february(b.maturity) * frequency / 12;
    b.last_odd = day_count >= ACT_365 ? 0 : is_cut_short(b.maturity, frequency, day_count) ? last_in_february : NEVER;
    b.odd_every = day_count >= ACT_365 ? 1 : frequency;
    b.payment = 100 * coupon * reciprocal(b.frequency);
    b.day = b.frequency * (day_count == ACT_365 ? REAL(0.0027397260273972603) : REAL(0.002777777777777778));
    return b;
}

// Coupons are numbered back from maturity, which is number 0.
FUNCTION Date coupon_date(Bond b, int number) {
    return day_of_month(b.maturity.month - number * b.period_months, b.coupon_day);
}

// The number of the first coupon after a date. A coupon that falls on the date is the seller's.
FUNCTION int next_coupon(Bond b, Date date) {
    int number = (uint32)(b.maturity.month - date.month) * b.coupons_a_year / 12;
    return coupon_date(b, number).serial > date.serial ? number : number - 1;
}

// The period that ends at a coupon, and the length of one of its days.
typedef struct { Date start, end; real day; } Period;

FUNCTION Period period_of(Bond b, int number) {
    Period p = {coupon_date(b, number + 1), coupon_date(b, number), b.day};
    int whole_start = p.start.serial;
    if (p.start.serial < b.issue.serial) {
        // A short first period's whole one is counted back from its own end, not from maturity.
        whole_start = day_of_month(p.start.month, b.coupon_day == 31 ? 31 : p.end.day).serial;
        p.start = b.issue;
    }
    if (b.day_count == ACT_ACT) p.day = reciprocal((real)(p.end.serial - whole_start));
    return p;
}

FUNCTION int days_into(Bond b, Period p, Date date) { return days_between(p.start, date, b.day_count); }

FUNCTION real accrued_in(Bond b, Period p, Date date) { return b.payment * (real)days_into(b, p, date) * p.day; }

// The cash flows after some date. `value` is their value on that date, and `lost` is its rounding error. `timed` is the
// sum of each flow's value times its time. `odd_days` is by how many days their periods are longer than whole ones.
typedef struct { real value, lost, timed; int odd_days; } Flows;

// Adds a coupon to the flows, and discounts them to the start of its period. `decay` is that discount factor minus 1.
FUNCTION Flows period_back(Flows f, real payment, real length, real decay) {
    real flow = payment * length, due = f.value + flow;
    // In fp32 the change is computed separately and added by Kahan's method, because over hundreds of periods a rounded
    // discount factor would cost two digits.
    f.value = FP64 ? due + due * decay : add_keeping(f.value, flow + due * decay + (f.lost + f.lost * decay), &f.lost);
    f.timed += length * due;
    f.timed += f.timed * decay;
    return f;
}

// By how many days an odd period is longer than a whole one. `seen` counts the odd periods visited before it. Under
// 30/360 the answers repeat with the leap years, so `cache` keeps eight of them between Newton's steps, each plus 8 in
// four bits.
FUNCTION int odd_days(Bond b, int number, uint32 seen, bool repeats, uint32 *cache) {
    int shift = 4 * (seen % 8), digit = *cache >> shift & 15;
    if (digit) return digit - 8;
    int days = days_between(coupon_date(b, number + 1), coupon_date(b, number), b.day_count) - 30 * b.period_months;
    if (repeats) *cache |= (uint32)(days + 8) << shift;
    return days;
}

// Discounts back through the bond's last `count` periods, one at a time. Date arithmetic stays out of the inner loop,
// where it would make a GPU's threads diverge.
FUNCTION Flows walk_back(Bond b, Flows f, int count, real x, real whole_decay, bool repeats, uint32 *cache) {
    int number = 0, odd = b.last_odd;
    for (uint32 seen = 0;; seen++) {
        int whole_until = min(odd - 1, count);
#pragma unroll 1
        for (; number < whole_until; number++) f = period_back(f, b.payment, 1, whole_decay);
        if (number == count) return f;
        int extra = odd_days(b, number, seen, repeats, cache);
        real length = (real)(30 * b.period_months + extra) * b.day;
        f = period_back(f, b.payment, length, exp_less_one(-x * length));
        f.odd_days += extra;
        if (++number > odd) odd += b.odd_every;
    }
}

// Sums `times` repeats of a run of coupons as a geometric series, and adds the principal. `length` and `decay`
// describe one run.
FUNCTION Flows repeated(Flows run, real length, real decay, real times, real x) {
    real span = length * times, last_discount = exp_of_product(-x, span);
    // `sum` adds up the runs' discount factors, and `numbered` adds up each factor times its run's number.
    real numbered = times * (times - 1) / 2, sum = times - x * length * numbered;
    if (fabs(x * span) > FLAT) {
        real over_decay = reciprocal(decay);
        sum = (fabs(x * span) < REAL(0.34) ? exp_less_one(-x * span) : last_discount - 1) * over_decay;
        numbered = (times * last_discount - sum - sum * decay) * over_decay;
    }
    real principal = 100 * last_discount;
    Flows f = {run.value * sum + principal, 0, run.timed * sum + run.value * length * numbered + principal * span, 0};
    return f;
}

// The number of periods after which their lengths repeat. Odd periods follow the cycle of leap years, which the end of
// a century interrupts.
FUNCTION int cycle_of(Bond b, Date settlement) {
    if (b.last_odd == NEVER) return 1;
    return settlement.month / 1200 == (b.maturity.month + 1) / 1200 ? 4 * b.coupons_a_year : NEVER;
}

// Values the flows after coupon `next`, on its date, at x = ln(1 + yield / frequency).
FUNCTION Flows roll_back(Bond b, int next, int cycle, real x, uint32 *cache) {
    real whole_decay = exp_less_one(-x);
    // A long bond walks through one cycle, repeats that, and walks through the rest. One loop for both saves registers.
    int cycles = next > cycle + FEW_PERIODS ? (uint32)next / (uint32)cycle : 0, rest = next - cycles * cycle;
    Flows f = {(real)(cycles ? 0 : 100), 0, 0, 0};
    while (true) {
        f = walk_back(b, f, cycles ? cycle : rest, x, whole_decay, cycle != NEVER && b.day_count < ACT_365, cache);
        if (!cycles) return f;
        real length = cycle == 1 ? 1 : (real)(4 * 360 + f.odd_days) * b.day;
        f = repeated(f, length, cycle == 1 ? whole_decay : exp_less_one(-x * length), (real)cycles, x);
        cycles = 0;
    }
}

typedef struct { real yield, accrued, dirty_price; int outcome; } Solution;

// Finds the yield by Newton's method on ln(value / price), which is convex in x, and so needs no bracket.
FUNCTION Solution solve_yield(Bond b, Date settlement, real clean_price) {
    int next = next_coupon(b, settlement);
    Period p = period_of(b, next);
    int days = days_into(b, p, p.end), days_gone = days_into(b, p, settlement);
    real wait = (real)(days - days_gone) * p.day, next_flow = b.payment * (real)days * p.day;
    Solution s = {NOT_A_NUMBER, b.payment * (real)days_gone * p.day, NOT_A_NUMBER, NO_YIELD};
    real price = clean_price + s.accrued;
    if (!(clean_price > 0) || (next == 0 && wait == 0)) return s;
    if (SIMPLE_FINAL_PERIOD && next == 0) {
        real gain = (100 + next_flow - price) / price;
        s.yield = b.frequency * gain / wait;
        s.dirty_price = (100 + next_flow) / (1 + gain);
        s.outcome = OK;
        return s;
    }

    // The first guess is a period's income and pull to par, over the mean of the price and par.
    real pull = (100 - clean_price) * reciprocal((real)next + wait);
    real x = smaller(larger(2 * (b.payment + pull) * reciprocal(100 + clean_price), REAL(-0.01)), REAL(0.25));
    s.outcome = NOT_CONVERGED;
    bool was_close = false;
    int cycle = cycle_of(b, settlement);
    uint32 cache = 0;
    for (int evaluation = 0; evaluation < MOST_EVALUATIONS; evaluation++) {
        Flows later = roll_back(b, next, cycle, x, &cache);
        real value = next_flow + later.value;
        real residual = log_of_ratio(value, price) - x * wait;
        if (was_close && fabs(residual) < CLOSE) {
            real yield = b.frequency * exp_less_one(x);
            if (!isfinite(yield)) return s;
            s.yield = yield;
            s.dirty_price = value * exp_of_product(-x, wait);
            s.outcome = OK;
            return s;
        }
        was_close = fabs(residual) < CLOSE;
        x += residual * value * reciprocal(later.timed + wait * value);
    }
    return s;
}
