// A cash-or-nothing option: the discounted chance, N(d2) for a call and N(-d2) for a put, that it ends in the money.
#include "lib/items.h"
#include "lib/normal.h"
#include "lib/option.h"

KERNEL digital(uint64 first, uint32 count, INPUT(code) type, INPUT(real) spot, INPUT(real) strike, INPUT(real) expiry,
               INPUT(real) rate, INPUT(real) dividend, INPUT(real) volatility, OUTPUT(real) price) {
    for (uint32 turn = 0; turn < ITEMS_PER_THREAD; turn++) {
        uint32 i = item_index(turn);
        real side = side_of(type[i]);
        Forward f = forward_of(side, spot[i], strike[i], expiry[i], rate[i], dividend[i]);
        real d = side * spread_of(f.moneyness, volatility[i] * volatility[i] * expiry[i]).d2;
        real discount = exp_of_product(-rate[i], expiry[i]);
        price[i] = times_normal_cdf(discount, discount * gaussian(d), d);
    }
}
