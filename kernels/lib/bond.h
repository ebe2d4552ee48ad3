// A fixed-rate bond: its schedule, its accrued interest and its yield. Times are in coupon periods, money is per 100.
#include "lib/calendar.h"
#include "lib/elementary.h"

enum { THIRTY_360, ACT_ACT };
enum { OK, NO_YIELD, NOT_CONVERGED };

#define MOST_EVALUATIONS 32
#define NEVER 1000000000
// Newton's next step from a residual this small is exact to rounding.
#define CLOSE (FP64 ? REAL(1e-9) : REAL(1e-4))

typedef struct {
    Date issue, maturity;
    // Coupons fall on this day of the month, or on the month's last; 31 if maturity is a month's last day.
    int coupon_day, period_months, coupons_a_year, day_count;
    // Under 30/360 a period differs from a whole one only where February cuts a coupon's day short, at its start or its
    // end. This is the number of the last such coupon, or NEVER.
    int last_february;
    real frequency, payment;
} Bond;

FUNCTION Bond bond_of(int issue, int maturity, real coupon, int frequency, int day_count) {
    Bond b;
    b.issue = date_of(issue);
    b.maturity = date_of(maturity);
    b.coupon_day = b.maturity.day == days_in_month(b.maturity.month) ? 31 : b.maturity.day;
    b.period_months = 12 / frequency;
    b.coupons_a_year = frequency;
    b.day_count = day_count;
    uint32 since_february = (uint32)(b.maturity.month + 1) % 12, periods = since_february * frequency / 12;
    bool cut_short = day_count == THIRTY_360 && b.coupon_day > 28 && periods * b.period_months == since_february;
    b.last_february = cut_short ? periods : NEVER;
    b.frequency = (real)frequency;
    b.payment = 100 * coupon * reciprocal(b.frequency);
    return b;
}

// Coupons are numbered back from maturity, which is number 0.
FUNCTION Date coupon_date(Bond b, int number) {
    return day_of_month(b.maturity.month - number * b.period_months, b.coupon_day);
}

// The first coupon after a date. One that falls on the date is the seller's.
FUNCTION int next_coupon(Bond b, Date date) {
    int number = (uint32)(b.maturity.month - date.month) / (uint32)b.period_months;
    return coupon_date(b, number).serial > date.serial ? number : number - 1;
}

// The period that ends at a coupon. `whole_days` is what the day count takes for a whole one.
typedef struct { Date start, end; int whole_days; } Period;

FUNCTION Period period_of(Bond b, int number) {
    Period p = {coupon_date(b, number + 1), coupon_date(b, number), 30 * b.period_months};
    int whole_start = p.start.serial;
    if (p.start.serial < b.issue.serial) {
        // A short first period's whole one is counted back from its own end, not from maturity.
        whole_start = day_of_month(p.start.month, b.coupon_day == 31 ? 31 : p.end.day).serial;
        p.start = b.issue;
    }
    if (b.day_count == ACT_ACT) p.whole_days = p.end.serial - whole_start;
    return p;
}

FUNCTION int days_into(Bond b, Period p, Date date) {
    return b.day_count == ACT_ACT ? date.serial - p.start.serial : days_30_360(p.start, date);
}

FUNCTION real accrued_in(Bond b, Period p, Date date) {
    return b.payment * (real)days_into(b, p, date) * reciprocal((real)p.whole_days);
}

// The value of the flows that are still to come, what rounding has lost from it, and each one's value times its time.
typedef struct { real value, lost, timed; } Flows;

// Back from just after a coupon to the start of its period. `decay` is the period's discount factor less 1.
FUNCTION Flows period_back(Flows f, real payment, real length, real decay) {
    real flow = payment * length, due = f.value + flow;
    // fp32 forms the change apart from the value, and keeps what adding it loses: over hundreds of periods, a rounded
    // discount factor would cost two digits.
    f.value = FP64 ? due + due * decay : add_keeping(f.value, flow + due * decay + (f.lost + f.lost * decay), &f.lost);
    f.timed += length * due;
    f.timed += f.timed * decay;
    return f;
}

// The flows after coupon `next`, on its date, at x = ln(1 + yield / frequency). It rolls back from maturity a period at
// a time. The calendar stays out of the inner loop, where one thread's use of it would hold up its neighbours.
FUNCTION Flows roll_back(Bond b, int next, real x) {
    Flows f = {100, 0, 0};
    real whole_decay = exp_less_one(-x);
    int number = 0, february = b.last_february;
    while (true) {
        int whole_until = min(february - 1, next);
        for (; number < whole_until; number++) f = period_back(f, b.payment, 1, whole_decay);
        if (number == next) return f;
        int days = days_30_360(coupon_date(b, number + 1), coupon_date(b, number));
        real length = (real)days * b.frequency * REAL(0.002777777777777778);
        f = period_back(f, b.payment, length, exp_less_one(-x * length));
        if (++number > february) february += b.coupons_a_year;
    }
}

typedef struct { real yield, accrued, dirty_price; int outcome; } Solution;

// Newton's method on ln(value / price), which is convex in x, and so needs no bracket.
FUNCTION Solution solve_yield(Bond b, Date settlement, real clean_price) {
    int next = next_coupon(b, settlement);
    Period p = period_of(b, next);
    real wait = (real)(days_into(b, p, p.end) - days_into(b, p, settlement)) * reciprocal((real)p.whole_days);
    real next_flow = accrued_in(b, p, p.end);
    Solution s = {NOT_A_NUMBER, accrued_in(b, p, settlement), NOT_A_NUMBER, NO_YIELD};
    real price = clean_price + s.accrued;
    if (!(clean_price > 0) || (next == 0 && wait == 0)) return s;

    // The first guess is a period's income and pull to par, over the mean of the price and par.
    real pull = (100 - clean_price) * reciprocal((real)next + wait);
    real x = smaller(larger(2 * (b.payment + pull) * reciprocal(100 + clean_price), REAL(-0.01)), REAL(0.25));
    s.outcome = NOT_CONVERGED;
    bool was_close = false;
    for (int evaluation = 0; evaluation < MOST_EVALUATIONS; evaluation++) {
        Flows later = roll_back(b, next, x);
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
