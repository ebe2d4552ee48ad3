// The model, for lib/regression.h, of an option on one asset. It has one scenario, and one plane that holds x itself.
#include "lib/paths.h"

#define VARIABLES 1
#define MANY_LOADS 0
#define TEAM WORK_GROUP_SIZE

typedef struct { uint32 count, stride; GLOBAL const real *values; } Paths;
typedef struct { GLOBAL const real *values; } Date;

FUNCTION Date date_at(Paths paths, uint32 scenario, uint32 date, uint32 first) {
    Date d = {paths.values + (uint64)(date - 1) * paths.stride + first};
    return d;
}

FUNCTION State state_of(Date d, uint32 i) {
    State s = {d.values[i], splat(0), splat(0)};
    return s;
}

// `log_discount` is the log of one step's discount factor.
typedef struct { scalar strike, log_discount; } Discounting;

FUNCTION scalar discounted_strike(Discounting d, uint32 scenario, uint32 date) {
    return d.strike * scalar_exp(d.log_discount * date);
}
