// The Gregorian calendar, by the formulas of Neri and Schneider, "Euclidean affine functions and their application to
// calendar algorithms" (2022). Months count from March of the year 0, which puts each leap day at a year's end.
// This is scalar code: a kernel that uses it has a VECTOR_WIDTH of 1.
#define DAYS_BEFORE_1970 719468

// `serial` counts days from 1970-01-01, and `day` is the day of the month.
typedef struct { int serial, month, day; } Date;

FUNCTION Date date_of(int serial) {
    uint32 quarter_days = 4 * (uint32)(serial + DAYS_BEFORE_1970) + 3;
    uint32 in_century = quarter_days % 146097 | 3;
    uint32 year = 100 * (quarter_days / 146097) + in_century / 1461, in_year = in_century % 1461 / 4;
    uint32 month = (5 * in_year + 2) / 153;
    Date date = {serial, (int)(12 * year + month), (int)(in_year - (153 * month + 2) / 5 + 1)};
    return date;
}

FUNCTION int days_in_month(uint32 month) {
    // 0x6B5 has a bit set for each month of 31 days. A year that 25 divides is a leap year only if 16 divides it too.
    uint32 year = month / 12 + 1, in_year = month % 12;
    return in_year != 11 ? 30 + (0x6B5 >> in_year & 1) : 28 + !(year & (year % 25 ? 3 : 15));
}

// The date of a day in a month, or of the month's last day if the month is too short.
FUNCTION Date day_of_month(uint32 month, int day) {
    uint32 year = month / 12;
    uint32 days_before = 1461 * year / 4 - year / 100 + year / 400 + (153 * (month % 12) + 2) / 5;
    day = min(day, days_in_month(month));
    Date date = {(int)days_before - DAYS_BEFORE_1970 + day - 1, (int)month, day};
    return date;
}

enum { BOND_BASIS, ACT_ACT, THIRTY_360_US, THIRTY_E_360, ACT_365, ACT_360 };

FUNCTION bool ends_february(Date date) { return date.day == days_in_month(date.month) && date.day < 30; }

FUNCTION int days_between(Date from, Date to, int day_count) {
    if (day_count == ACT_ACT || day_count >= ACT_365) return to.serial - from.serial;
    int first = min(from.day, 30), last = to.day;
    if (day_count == THIRTY_360_US && ends_february(from)) first = 30, last = ends_february(to) ? 30 : last;
    if (first == 30 || day_count == THIRTY_E_360) last = min(last, 30);
    return 30 * (to.month - from.month) + last - first;
}
