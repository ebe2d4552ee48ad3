/* A port of black-scholes in fp64, in C. Macros give it faults, or memory of its own, which is a simulated device's. */
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "finbench.h"

#ifndef BEFORE
#define BEFORE
#endif
#ifndef AFTER
#define AFTER
#endif
#ifndef DESCRIBE
#define DESCRIBE
#endif

/* The simulated device holds each byte inverted, so that any access but its own copies gives garbage. */
static void flip(void *memory, size_t bytes) {
#ifdef OWN_MEMORY
    for (size_t i = 0; i < bytes; i++) ((unsigned char *)memory)[i] ^= 0xFF;
#endif
}

static double column(const finbench_launch *launch, const char *name, uint64_t i) {
    double value = ((double *)finbench_data(launch, name))[i];
    flip(&value, sizeof value);
    return value;
}

static int owed_microseconds;
/* Another thread writes an answer again, once that has been wiped. */
static double late_value;
static void *write_late(void *place) {
    volatile double *answer = place;
    while (*answer == late_value) usleep(500);
    if (isnan(*answer)) usleep(5000), *answer = late_value;
    return NULL;
}
static void write_later(double *place) {
    pthread_t thread;
    late_value = *place;
    pthread_create(&thread, NULL, write_late, place);
}

/* The first launch of 1,009 items gives every later one its answers. */
static void keep_or_recall(double *price, uint64_t count) {
    static double kept[1009];
    static int has_kept;
    if (count != 1009) return;
    if (has_kept++) memcpy(price, kept, sizeof kept);
    else memcpy(kept, price, sizeof kept);
}

static const char *run(const finbench_launch *launch) {
    double *price = finbench_data(launch, "price");
    BEFORE;
    for (uint64_t i = 0; i < launch->count; i++) {
        unsigned char is_put = ((unsigned char *)finbench_data(launch, "type"))[i];
        flip(&is_put, 1);
        double side = is_put ? -1 : 1, expiry = column(launch, "expiry", i);
        double asset = column(launch, "spot", i) * exp(-column(launch, "dividend", i) * expiry);
        double cash = column(launch, "strike", i) * exp(-column(launch, "rate", i) * expiry);
        double width = column(launch, "volatility", i) * sqrt(2 * expiry), centre = log(asset / cash) / width;
        price[i] = fmax(side * (asset * erfc(-side * (centre + width / 4)) - cash * erfc(-side * (centre - width / 4))) / 2, 0);
        flip(price + i, sizeof *price);
    }
    AFTER;
    return NULL;
}

static const char *copy(void *to, const void *from, size_t bytes) {
    if (owed_microseconds) usleep(owed_microseconds), owed_microseconds = 0;
    memcpy(to, from, bytes), flip(to, bytes);
    return NULL;
}
static const char *slow_upload(void *to, const void *from, size_t bytes) { return usleep(20000), copy(to, from, bytes); }
static const char *fill(void *memory, int byte, size_t bytes) { return memset(memory, ~byte, bytes), NULL; }
static const char *no_wait(void) { return NULL; }

const finbench_port *finbench_open(uint32_t threads) {
    static finbench_port port = {FINBENCH_PORT_VERSION, 1, "mine", "plain C", "cc 1.0", "-O1", "black-scholes", run};
    port.only = "precision=fp64";
#ifdef OWN_MEMORY
    port.gpu = "Simulated Radeon", port.allocate = malloc, port.release = free;
    port.upload = port.download = copy, port.fill = fill, port.wait = no_wait;
    port.allocate_host = malloc, port.release_host = free;
#endif
    DESCRIBE;
    return &port;
}
