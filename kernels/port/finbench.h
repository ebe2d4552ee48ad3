/* A port is a shared library that runs some of finbench's benchmarks in its own way. It defines finbench_open, and
 *
 *     finbench run black-scholes --port libmine.so
 *
 * then checks and times it. docs/ports.md tells more. This header is C99 and C++. */
#ifndef FINBENCH_H
#define FINBENCH_H
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/* It changes whenever a struct below does. */
#define FINBENCH_PORT_VERSION 1

/* One of the columns or tables that `finbench list BENCHMARK` shows, in the port's memory and aligned as `allocate`
 * aligns it, or to 128 bytes on the host. Real numbers are float in fp32 and double in fp64, a label is a uint8_t that
 * counts from 0, and a date is an int32_t of days from 1970-01-01. `list` gives other types, and shapes, in C's order. */
typedef struct {
    const char *name;
    void *data;
    uint64_t bytes;
} finbench_buffer;

/* `text` is as --set takes it. `number` is the value in the launch's precision, or a choice's place, from 0. */
typedef struct {
    const char *name;
    const char *text;
    double number;
} finbench_parameter;

/* Items number `first` to `first + count - 1` of a problem. Element 0 of each column is item `first`'s. */
typedef struct {
    const char *benchmark;
    uint64_t is_fp64, seed, first, count;
    /* Each list ends with an entry whose name is null. */
    const finbench_buffer *buffers;
    const finbench_parameter *parameters;
} finbench_launch;

/* Text is UTF-8, and any that is optional may be null. A function that returns text gives null, or an error. */
typedef struct {
    uint32_t version; /* FINBENCH_PORT_VERSION */
    uint32_t threads; /* How many it uses, on a CPU. */
    const char *name;
    const char *model;      /* Such as "OpenACC". */
    const char *compiler;   /* With its version. */
    const char *flags;      /* Optional. */
    const char *benchmarks; /* Their names, with spaces between. */
    /* Runs a launch, and fills every output. It may return before the work ends only if there is a `wait`. */
    const char *(*run)(const finbench_launch *launch);

    /* The rest is optional. */
    const char *only;        /* Any parameter, precision or size that it can't vary, such as "payoff=european size=1000". */
    const char *unavailable; /* Why it can't run on this machine, if it can't. */
    uint64_t padding;        /* Columns get room for a multiple of this many items. Spare inputs repeat the last. */
    const char *gpu;         /* The GPU's name. Null means the host's CPU. */
    const char *pci_address; /* Such as "0000:3b:00.0". It gives the GPU's free memory, clocks and energy. */

    /* A port whose memory isn't the host's gives all six. Copies are over when they return. */
    void *(*allocate)(size_t bytes);
    void (*release)(void *memory);
    const char *(*upload)(void *to, const void *from, size_t bytes);
    const char *(*download)(void *to, const void *from, size_t bytes);
    const char *(*fill)(void *memory, int byte, size_t bytes);
    /* Returns once all that `run` and `fill` started is over. */
    const char *(*wait)(void);
    /* It may also give the host's memory for those copies, such as pinned memory. */
    void *(*allocate_host)(size_t bytes);
    void (*release_host)(void *memory);
} finbench_port;

/* Called before all else, with the threads that a CPU should use. What it returns must outlive the call. */
#ifdef _WIN32
__declspec(dllexport)
#else
__attribute__((visibility("default")))
#endif
const finbench_port *finbench_open(uint32_t threads);

/* A buffer's data, or null if there is none of that name. */
static inline void *finbench_data(const finbench_launch *launch, const char *name) {
    const finbench_buffer *buffer = launch->buffers;
    while (buffer->name && strcmp(buffer->name, name)) buffer++;
    return buffer->data;
}

/* A parameter. If there is none of that name, its text is empty and its number is NaN. */
static inline finbench_parameter finbench_value(const finbench_launch *launch, const char *name) {
    const finbench_parameter *parameter = launch->parameters;
    while (parameter->name && strcmp(parameter->name, name)) parameter++;
    return *parameter;
}

#ifdef __cplusplus
}
#endif
#endif
