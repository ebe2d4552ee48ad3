// A worst-of autocallable note under local volatility, where each item is a path. A work-group takes its tile's paths
// through one observation period at a time. It then packs the list of those still live, so that no lane idles.
#include "lib/long_running.h"
#include "lib/gather.h"
#include "lib/moments.h"
#include "lib/prefix_sum.h"
#include "lib/streams.h"

#define PATHS_PER_THREAD (ITEMS_PER_THREAD * VECTOR_WIDTH)
#define TILE_PATHS (WORK_GROUP_SIZE * PATHS_PER_THREAD)
#define STEPS_PER_ROW 7
// A row of 128 nodes has 127 cells between them, and a flat one beyond each end.
#define CELLS 129
// This takes the place of a path that has ended, in the list of live paths.
#define ENDED 0xFFFFFFFFu

// A tile's state is a row of TILE_PATHS numbers for each asset's log of its spot over its forward, and then these two:
// the log of the lowest spot so far, and the number of coupons that are unpaid.
enum { LOWEST = ASSETS, UNPAID, STATE_ROWS };

// In one cell, the local volatility is intercept + slope * the asset's state.
typedef struct __attribute__((aligned(2 * sizeof(scalar)))) { scalar intercept, slope; } Line;
// A row of `calendar`. The first four are for the period's end. `growth` is a step's change in the log of the forward.
// An asset's shock is `own` times its draw plus `common` times the sum of all the draws.
typedef struct { scalar steps_taken, time, discount, log_forward, growth, half_dt, own, common; } Period;
// The barriers are logarithms.
typedef struct { scalar coupon, coupon_barrier, call_barrier, knock_in; } Note;

// The lesser of two numbers, which in a GPU's fp32 is one instruction.
FUNCTION real lesser(real a, real b) { return -larger(-a, -b); }

FUNCTION real local_volatility(GLOBAL const Line *lines, uint32 first_cell, real state) {
    // The cell is the integer nearest to 32 state + 80.5, which adding ROUNDER leaves in the low bits.
    real shifted = fused(state, splat(32), splat(REAL(80.5))) + ROUNDER;
    signed_word cell = to_signed_word(as_real_bits(shifted) - as_real_bits(splat(ROUNDER)));
    cell = max(min(cell, as_signed_word(splat_word(CELLS - 1))), as_signed_word(splat_word(0)));
    real intercept = splat(0), slope = splat(0);
#pragma unroll
    for (uint32 lane = 0; lane < VECTOR_WIDTH; lane++) {
        Line line = lines[first_cell + WORD_LANE(cell, lane)];
        LANE(intercept, lane) = line.intercept, LANE(slope, lane) = line.slope;
    }
    return fused(slope, state, intercept);
}

// Takes an Euler step of every asset, and returns the lowest of their new states.
FUNCTION real take_step(Period p, GLOBAL const Line *lines, uint32 row, uint64 seed, uint64 first, word path,
                        uint32 step, real *states) {
    Normals a = draw_from_stream(seed, first, path, step, 0);
    Normals b = ASSETS > 4 ? draw_from_stream(seed, first, path, step, 1) : a;
    real draws[8] = {a.z0, a.z1, a.z2, a.z3, b.z0, b.z1, b.z2, b.z3}, sum = draws[0], worst = splat(0);
#pragma unroll
    for (uint32 asset = 1; asset < ASSETS; asset++) sum += draws[asset];
    real shared = p.common * sum;
#pragma unroll
    for (uint32 asset = 0; asset < ASSETS; asset++) {
        real volatility = local_volatility(lines, (row * ASSETS + asset) * CELLS, states[asset]);
        real shock = fused(splat(p.own), draws[asset], shared);
        states[asset] = fused(volatility, fused(splat(-p.half_dt), volatility, shock), states[asset]);
        worst = asset == 0 ? states[0] : lesser(worst, states[asset]);
    }
    return worst;
}

// Takes a path through a period's steps, from `step` on, and returns the log of its worst spot at the end.
FUNCTION real walk(Period p, GLOBAL const Line *lines, uint64 seed, uint64 first, word path, uint32 step,
                   GLOBAL scalar *state) {
    real states[ASSETS], lowest = gather(state + LOWEST * TILE_PATHS, path), worst = splat(0);
#pragma unroll
    for (uint32 asset = 0; asset < ASSETS; asset++) states[asset] = gather(state + asset * TILE_PATHS, path);
    scalar steps_left = p.steps_taken - step;
    for (uint32 row = step / STEPS_PER_ROW; steps_left > 0; row++) {
#pragma unroll 1
        for (uint32 end = min((row + 1) * STEPS_PER_ROW, (uint32)p.steps_taken); step < end; step++) {
            steps_left -= 1;
            worst = take_step(p, lines, row, seed, first, path, step, states);
            worst += p.log_forward - p.growth * steps_left;
            lowest = lesser(lowest, worst);
        }
    }
#pragma unroll
    for (uint32 asset = 0; asset < ASSETS; asset++) scatter(state + asset * TILE_PATHS, path, states[asset]);
    scatter(state + LOWEST * TILE_PATHS, path, lowest);
    return worst;
}

// What a path is paid on an observation date, before discounting.
FUNCTION real observe(Note note, bool is_expiry, word path, real worst, GLOBAL scalar *state) {
    real due = gather(state + UNPAID * TILE_PATHS, path) + 1, paid = worst >= note.coupon_barrier ? due : splat(0);
    scatter(state + UNPAID * TILE_PATHS, path, due - paid);
    real uncalled = splat(0);
    if (is_expiry) {
        real lowest = gather(state + LOWEST * TILE_PATHS, path);
        uncalled = lowest < note.knock_in ? exp_of_product(lesser(worst, splat(0)), splat(1)) : splat(1);
    }
    return note.coupon * paid + (worst >= note.call_barrier ? splat(1) : uncalled);
}

// Removes the paths that have ended from a list of `length`, and returns how many are left. They keep their order.
FUNCTION uint32 pack(LOCAL uint32 *list, uint32 length, LOCAL uint32 *scratch) {
    uint32 mine[PATHS_PER_THREAD], kept = 0, total;
    for (uint32 n = 0; n < PATHS_PER_THREAD; n++) {
        uint32 slot = thread_index() * PATHS_PER_THREAD + n;
        mine[n] = slot < length ? list[slot] : ENDED;
        kept += mine[n] != ENDED;
    }
    uint32 place = sum_before(kept, scratch, &total);
    for (uint32 n = 0; n < PATHS_PER_THREAD; n++) {
        if (mine[n] != ENDED) list[place++] = mine[n];
    }
    local_barrier();
    return total;
}

FUNCTION void store_mean(GLOBAL const real *column, uint32 count, LOCAL scalar *scratch, GLOBAL scalar *moments) {
    real values[ITEMS_PER_THREAD];
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) values[turn] = column[tile_item_index(0, turn)];
    store_moments(values, count, 1, scratch, moments);
}

KERNEL_IN(FP64 || ASSETS > 4 ? 128 : 64)
autocallable(uint64 first, uint32 count, uint64 seed, uint32 observations, scalar coupon, scalar coupon_barrier,
             scalar call_barrier, scalar knock_in, INPUT(Line) lines, INPUT(Period) calendar, GLOBAL scalar *payoff,
             GLOBAL scalar *life, OUTPUT(scalar) payoff_moments, OUTPUT(scalar) life_moments, GLOBAL scalar *state) {
    LOCAL_ARRAY uint32 list[TILE_PATHS];
    LOCAL_ARRAY uint32 places[PREFIX_SCRATCH];
    LOCAL_ARRAY scalar scratch[MOMENTS_SCRATCH];
    Note note = {coupon, coupon_barrier, call_barrier, knock_in};
    // From here on, paths are numbered within the tile.
    uint32 start = group_index() * TILE_PATHS, live = min(count - start, (uint32)TILE_PATHS), step = 0;
    first += start, payoff += start, life += start, state += (uint64)start * STATE_ROWS;
    for (uint32 path = thread_index(); path < TILE_PATHS; path += WORK_GROUP_SIZE) {
        for (uint32 row = 0; row < STATE_ROWS; row++) state[row * TILE_PATHS + path] = row == LOWEST ? 1 / TINY : 0;
        list[path] = path, payoff[path] = 0, life[path] = 0;
    }
    group_barrier();

    for (uint32 period = 0; period < observations && live > 0; period++) {
        Period p = calendar[period];
        for (uint32 slot = thread_index() * VECTOR_WIDTH; slot < live; slot += WORK_GROUP_SIZE * VECTOR_WIDTH) {
            // Lanes past the end of the list repeat its last path.
            word path = splat_word(0);
            for (uint32 lane = 0; lane < VECTOR_WIDTH; lane++) WORD_LANE(path, lane) = list[min(slot + lane, live - 1)];
            real worst = walk(p, lines, seed, first, path, step, state);
            real cash = observe(note, period + 1 == observations, path, worst, state);
            scatter(payoff, path, gather(payoff, path) + p.discount * cash);
            scatter(life, path, splat(p.time));
            for (uint32 lane = 0; lane < VECTOR_WIDTH; lane++) {
                if (LANE(worst, lane) >= call_barrier) list[slot + lane] = ENDED;
            }
        }
        // Another thread may take a path on from here, so it must see that path's state.
        group_barrier();
        live = pack(list, live, places), step = (uint32)p.steps_taken;
    }
    store_mean((GLOBAL const real *)payoff, count, scratch, payoff_moments);
    store_mean((GLOBAL const real *)life, count, scratch, life_moments);
}
