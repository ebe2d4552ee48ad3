// Repos on fixed-rate bonds: each bond's yield, and the value of a forward on it at a simple Act/360 rate.
#include "lib/long_running.h"
#include "lib/bond_turns.h"

FUNCTION real years_act_360(Date from, Date to) { return (real)(to.serial - from.serial) * REAL(0.002777777777777778); }

KERNEL_IN(64)
repo(uint64 first, uint32 count, INPUT(int) issue, INPUT(int) maturity, INPUT(int) settlement,
     INPUT(real) coupon, INPUT(real) clean_price, INPUT(code) frequency, INPUT(code) day_count,
     INPUT(int) delivery, INPUT(real) repo_rate, INPUT(real) strike,
     OUTPUT(real) yield, OUTPUT(real) accrued, OUTPUT(real) dirty_price, OUTPUT(real) model_clean_price,
     OUTPUT(code) outcome, OUTPUT(real) accrued_at_delivery, OUTPUT(real) income,
     OUTPUT(real) income_at_delivery, OUTPUT(real) dirty_forward, OUTPUT(real) clean_forward, OUTPUT(real) npv,
     OUTPUT(real) implied_repo, OUTPUT(real) market_repo) {
    LOCAL_ARRAY uint32 scratch[TURNS_SCRATCH];
#pragma unroll
    for (int pass = 0; pass < PASSES; pass++) {
        uint32 turns = start_pass(pass, count, maturity, frequency, day_count, scratch);
#pragma unroll 1
        for (uint32 turn = 0; turn < turns; turn++) {
            uint32 i = bond_index(pass, turn, scratch);
            Bond b = bond_of(issue[i], maturity[i], coupon[i], frequency[i], day_count[i]);
            if (is_left_out(pass, count, b)) continue;
            Date start = date_of(settlement[i]), end = date_of(delivery[i]);

            // A coupon that falls on delivery is income, and leaves nothing accrued.
            int number = next_coupon(b, start);
            Period p = period_of(b, number);
            real received = 0;
            for (; p.end.serial <= end.serial && number > 0; p = period_of(b, --number)) {
                received += accrued_in(b, p, p.end) * reciprocal(1 + repo_rate[i] * years_act_360(start, p.end));
            }
            real accrued_then = accrued_in(b, p, end), term = years_act_360(start, end);

            Solution s = solve_yield(b, start, clean_price[i]);
            yield[i] = s.yield;
            accrued[i] = s.accrued;
            dirty_price[i] = s.dirty_price;
            model_clean_price[i] = s.dirty_price - s.accrued;
            outcome[i] = s.outcome;

            real growth = 1 + repo_rate[i] * term;
            // This uses the quoted price, because an overnight rate would magnify the rounding in the repriced one.
            real funded = s.outcome == OK ? clean_price[i] + s.accrued - received : NOT_A_NUMBER;
            accrued_at_delivery[i] = accrued_then;
            income[i] = received;
            income_at_delivery[i] = received * growth;
            dirty_forward[i] = funded * growth;
            clean_forward[i] = funded * growth - accrued_then;
            npv[i] = funded - strike[i] * reciprocal(growth);
            implied_repo[i] = (strike[i] - funded) / (funded * term);
            market_repo[i] = (growth - 1) * reciprocal(term);
        }
    }
}
