// black-scholes and monte-carlo as a textbook gives them. Each is a struct that is read from a launch, and works out one
// item when it is called.
#pragma once
#include "finbench.h"
#include "philox.h"

// The Makefile defines this.
#ifndef BUILD_FLAGS
#define BUILD_FLAGS ""
#endif

template <typename real> ON_DEVICE real normal_cdf(real x) { return erfc(-x * real(0.7071067811865476)) / 2; }

template <typename real> struct BlackScholes {
    const uint8_t *is_put;
    const real *spot, *strike, *expiry, *rate, *dividend, *volatility;
    real *price;

    explicit BlackScholes(const finbench_launch *launch) {
        auto column = [&](const char *name) { return (real *)finbench_data(launch, name); };
        is_put = (const uint8_t *)finbench_data(launch, "type");
        spot = column("spot"), strike = column("strike"), expiry = column("expiry"), rate = column("rate");
        dividend = column("dividend"), volatility = column("volatility"), price = column("price");
    }

    ON_DEVICE void operator()(uint64_t i) const {
        real side = is_put[i] ? -1 : 1;
        real asset = spot[i] * exp(-dividend[i] * expiry[i]), cash = strike[i] * exp(-rate[i] * expiry[i]);
        real deviation = volatility[i] * sqrt(expiry[i]), value = side * (asset - cash);
        if (deviation > 0) {
            real d1 = log(asset / cash) / deviation + deviation / 2;
            value = side * (asset * normal_cdf(side * d1) - cash * normal_cdf(side * (d1 - deviation)));
        }
        price[i] = fmax(value, real(0));
    }
};

// It has only the European payoff, and tells finbench so.
#define TEXTBOOK_ONLY "payoff=european"

template <typename real> struct MonteCarlo {
    uint64_t seed, first;
    uint32_t steps;
    real side, spot, strike, discount, drift, diffusion;
    real *payoff;

    explicit MonteCarlo(const finbench_launch *launch) : seed(launch->seed), first(launch->first) {
        auto number = [&](const char *name) { return finbench_value(launch, name).number; };
        steps = uint32_t(number("steps"));
        side = strcmp(finbench_value(launch, "type").text, "put") ? 1 : -1;
        spot = real(number("spot")), strike = real(number("strike"));
        double dt = number("expiry") / steps, volatility = number("volatility");
        discount = real(exp(-number("rate") * number("expiry")));
        drift = real((number("rate") - number("dividend") - volatility * volatility / 2) * dt);
        diffusion = real(volatility * sqrt(dt));
        payoff = (real *)finbench_data(launch, "payoff");
    }

    ON_DEVICE void operator()(uint64_t i) const {
        real log_return = 0, draws[4];
        for (uint32_t step = 0; step < steps; step++) {
            if (step % 4 == 0) draw_normals(seed, first + i, step / 4, draws);
            log_return += drift + diffusion * draws[step % 4];
        }
        payoff[i] = discount * fmax(side * (spot * exp(log_return) - strike), real(0));
    }
};

// Each programming model defines this. It calls `work` for each of so many items, and gives null or an error.
template <typename Work> const char *for_each_item(Work work, uint64_t count);

template <typename real> const char *run_in(const finbench_launch *launch) {
    if (!strcmp(launch->benchmark, "black-scholes")) return for_each_item(BlackScholes<real>(launch), launch->count);
    return for_each_item(MonteCarlo<real>(launch), launch->count);
}

// What all the models' descriptions share.
inline finbench_port textbook_port(const char *model, const char *compiler) {
    finbench_port port = {};
    port.version = FINBENCH_PORT_VERSION;
    port.name = "textbook", port.model = model, port.compiler = compiler, port.flags = BUILD_FLAGS;
    port.benchmarks = "black-scholes monte-carlo", port.only = TEXTBOOK_ONLY;
    port.run = [](const finbench_launch *launch) { return launch->is_fp64 ? run_in<double>(launch) : run_in<float>(launch); };
    return port;
}
