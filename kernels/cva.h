// Counterparty exposure by full revaluation: simulate the assets, value every live trade on every path and date, and
// find each date's highest exposures. Prices are in units of the assets' first spot.
#include "lib/long_running.h"
#include "lib/column_moments.h"
#include "lib/lanes.h"
#include "lib/moments.h"
#include "lib/quick_normal.h"
#include "lib/selection.h"
#include "lib/streams.h"

// Rows of the tables. Trade t is on asset t % assets, and trades are in order of expiry. `side` is 1 for a call.
typedef struct { scalar netting_set, side, quantity, strike, expiry; } Trade;
typedef struct { scalar time, first_live, loss_weight; } Date;

// A trade's Black-Scholes terms on one date. If x is the log of the spot, then side * d1 = slope * x + offset, and
// side * d2 = side * d1 - gap.
typedef struct __attribute__((aligned(16))) { scalar slope, offset, gap, cash, weight; uint32 netting_set; } Terms;

// Works out the Terms, which are the same on every path. There is a thread for each date and trade.
KERNEL prepare(uint32 trades, uint32 assets, uint32 dates, scalar rate, INPUT(Trade) book, INPUT(scalar) volatilities,
               INPUT(Date) calendar, OUTPUT(Terms) terms) {
    uint32 job = group_index() * WORK_GROUP_SIZE + thread_index();
    if (job >= trades * dates) return;
    Trade t = book[job % trades];
    scalar years = t.expiry - calendar[job / trades].time, volatility = volatilities[job % trades % assets];
    scalar deviation = sqrt(max(volatility * volatility * years, (scalar)TINY));
    scalar log_cash = first_lane(log_of_ratio(splat(t.strike), splat(1))) - rate * years, slope = t.side / deviation;
    Terms result = {slope, t.side * deviation / 2 - slope * log_cash, t.side * deviation,
                    t.strike * scalar_exp(-rate * years), t.side * t.quantity, (uint32)t.netting_set};
    terms[job] = result;
}

// Stores the log of each asset's spot on each date. There is a work-group for each asset and tile.
// Stream 0 has the draws that the assets have in common, and stream j + 1 has asset j's independent draws.
KERNEL simulate(uint64 first, uint64 seed, uint32 assets, uint32 dates, uint32 stride, scalar rate, scalar correlation,
                INPUT(scalar) volatilities, INPUT(Date) calendar, OUTPUT(real) log_spots) {
    uint32 asset = group_index() % assets, tile = group_index() / assets;
    scalar volatility = volatilities[asset], dt = calendar[0].time, drift = rate - volatility * volatility / 2;
    scalar common = volatility * sqrt(dt * correlation), own = volatility * sqrt(dt * (1 - correlation));
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) {
        uint32 i = (tile * ITEMS_PER_THREAD + turn) * WORK_GROUP_SIZE + thread_index();
        real shocks = splat(0);
        for (uint32 done = 0; done < dates; done += 4) {
            Normals a = draw_from_stream(seed, first, item_position(i), done / 4, 0);
            Normals b = draw_from_stream(seed, first, item_position(i), done / 4, asset + 1);
            real four[4] = {common * a.z0 + own * b.z0, common * a.z1 + own * b.z1, common * a.z2 + own * b.z2,
                            common * a.z3 + own * b.z3};
#pragma unroll
            for (uint32 k = 0; k < 4; k++) {
                if (done + k >= dates) break;
                shocks += four[k];
                log_spots[((uint64)(done + k) * assets + asset) * stride + i] =
                    drift * calendar[done + k].time + shocks;
            }
        }
    }
}

// A trade's value, divided by its weight.
FUNCTION real trade_value(Terms t, real log_spot, real spot) {
    real d1 = t.slope * log_spot + t.offset;
    return quick_price(spot, splat(t.cash), d1, d1 - t.gap);
}

// Values the live trades, nets them by set, and stores the exposure. There is a work-group for each date and tile.
// The first dates have the most live trades, so they start first.
KERNEL_IN(128)
revalue(uint32 trades, uint32 assets, uint32 stride, INPUT(Date) calendar, INPUT(Terms) terms, INPUT(real) log_spots,
        OUTPUT(real) exposures) {
    LOCAL_ARRAY Terms fetched[WORK_GROUP_SIZE];
    uint32 tiles = stride / (ITEMS_PER_THREAD * WORK_GROUP_SIZE), date = group_index() / tiles;
    uint32 first = group_index() % tiles * ITEMS_PER_THREAD * WORK_GROUP_SIZE + thread_index();
    uint32 first_live = (uint32)calendar[date].first_live;
    real sets[INDEXED(NETTING_SETS)][ITEMS_PER_THREAD], log_spot[ITEMS_PER_THREAD], spot[ITEMS_PER_THREAD];
    for (uint32 set = 0; set < NETTING_SETS; set++) {
        for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) sets[set][turn] = splat(0);
    }
    terms += (uint64)date * trades;
    for (uint32 start = first_live; start < min(first_live + assets, trades); start++) {
        UNROLL_ITEMS
        for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) {
            log_spot[turn] =
                log_spots[((uint64)date * assets + start % assets) * stride + first + turn * WORK_GROUP_SIZE];
            spot[turn] = exp_of_product(log_spot[turn], splat(1));
        }
        // The threads fetch the asset's trades together, so that the work-group waits for memory only once.
        uint32 live = (trades - 1 - start) / assets + 1;
        for (uint32 done = 0; done < live; done += WORK_GROUP_SIZE) {
            local_barrier();
            if (done + thread_index() < live) fetched[thread_index()] = terms[start + (done + thread_index()) * assets];
            local_barrier();
#pragma unroll 4
            for (uint32 n = 0; n < min(live - done, (uint32)WORK_GROUP_SIZE); n++) {
                Terms t = fetched[n];
                UNROLL_ITEMS
                for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) {
                    sets[t.netting_set][turn] += t.weight * trade_value(t, log_spot[turn], spot[turn]);
                }
            }
        }
    }
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) {
        real exposure = splat(0);
        for (uint32 set = 0; set < NETTING_SETS; set++) exposure += sets[set][turn] <= 0 ? splat(0) : sets[set][turn];
        exposures[(uint64)date * stride + first + turn * WORK_GROUP_SIZE] = exposure;
    }
}

// Adds up each path's expected loss over the dates, and writes the outputs and their moments.
KERNEL_IN(128)
add_losses(uint32 count, uint32 dates, uint32 stride, scalar unit, INPUT(Date) calendar, INPUT(real) exposures,
           OUTPUT(real) loss, GLOBAL scalar *exposure, OUTPUT(scalar) loss_moments, OUTPUT(scalar) exposure_moments) {
    LOCAL_ARRAY scalar scratch[MOMENTS_SCRATCH];
    real losses[ITEMS_PER_THREAD];
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) {
        uint32 i = item_index(turn);
        losses[turn] = splat(0);
        for (uint32 date = 0; date < dates; date++) {
            real value = exposures[(uint64)date * stride + i];
            losses[turn] += calendar[date].loss_weight * value;
            store_value(exposure, dates, i, date, value);
        }
        loss[i] = losses[turn];
    }
    store_moments(losses, count, unit, scratch, loss_moments);
    store_column_moments(exposure, dates, count, unit, exposure_moments);
}

// Finds each date's `wanted` highest exposures. There is a work-group for each date.
KERNEL_IN(128)
find_tails(uint32 count, uint32 stride, uint32 wanted, INPUT(scalar) exposures, OUTPUT(scalar) tails) {
    LOCAL_ARRAY uint32 scratch[SELECTION_SCRATCH];
    select_highest(exposures + (uint64)group_index() * stride * VECTOR_WIDTH, count, wanted, 0, scratch,
                   tails + (uint64)group_index() * wanted);
}
