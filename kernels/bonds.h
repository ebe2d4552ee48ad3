// Fixed-rate bonds' yields from their prices, with the schedule built here from plain dates.
#include "lib/long_running.h"
#include "lib/bond_turns.h"

KERNEL_IN(64)
bonds(uint64 first, uint32 count, INPUT(int) issue, INPUT(int) maturity, INPUT(int) settlement,
      INPUT(real) coupon, INPUT(real) clean_price, INPUT(code) frequency, INPUT(code) day_count,
      OUTPUT(real) yield, OUTPUT(real) accrued, OUTPUT(real) dirty_price, OUTPUT(real) model_clean_price,
      OUTPUT(code) outcome) {
    LOCAL_ARRAY uint32 scratch[TURNS_SCRATCH];
#pragma unroll
    for (int pass = 0; pass < PASSES; pass++) {
        uint32 turns = start_pass(pass, count, maturity, frequency, day_count, scratch);
#pragma unroll 1
        for (uint32 turn = 0; turn < turns; turn++) {
            uint32 i = bond_index(pass, turn, scratch);
            Bond b = bond_of(issue[i], maturity[i], coupon[i], frequency[i], day_count[i]);
            if (is_left_out(pass, count, b)) continue;
            Solution s = solve_yield(b, date_of(settlement[i]), clean_price[i]);
            yield[i] = s.yield;
            accrued[i] = s.accrued;
            dirty_price[i] = s.dirty_price;
            model_clean_price[i] = s.dirty_price - s.accrued;
            outcome[i] = s.outcome;
        }
    }
}
