// The model for lib/regression.h of one asset, whose plane holds x itself.
#include "lib/paths.h"

#define VARIABLES 1
#define TEAM WORK_GROUP_SIZE
#define MODEL uint32 row, scalar strike, scalar discount, INPUT(real) values
#define ON_DATE(scenario, date, first) date_at(date, first, row, strike, discount, values)

typedef struct { scalar worth; GLOBAL const real *values; } Date;

// `discount` is the log of one step's discount factor.
FUNCTION Date date_at(uint32 date, uint32 first, MODEL) {
    Date d = {strike * scalar_exp(discount * date), values + (uint64)(date - 1) * row + first};
    return d;
}

FUNCTION State state_of(Date d, uint32 i) {
    State s = {d.values[i], (real)0, (real)0};
    return s;
}
