// The textbook port with directives. It is OpenACC with -fopenacc or -acc; OpenMP target with -fopenmp -DOFFLOAD; and
// OpenMP on the CPU with -fopenmp alone. The first two fall back on the CPU where they find no GPU, and say so.
#include "textbook.h"

#define TEXT_OF(x) #x
#define TEXT(x) TEXT_OF(x)
#if defined(__NVCOMPILER)
#define COMPILER "nvc++ " TEXT(__NVCOMPILER_MAJOR__) "." TEXT(__NVCOMPILER_MINOR__)
#elif defined(__clang__)
#define COMPILER __VERSION__
#else
#define COMPILER "GCC " __VERSION__
#endif

static finbench_port port;
static const char *const NO_ERROR = nullptr;

#if defined(_OPENACC)
#include <openacc.h>

template <typename Work> const char *for_each_item(Work work, uint64_t count) {
#pragma acc parallel loop firstprivate(work)
    for (uint64_t i = 0; i < count; i++) work(i);
    return NO_ERROR;
}

const finbench_port *finbench_open(uint32_t) {
    port = textbook_port("OpenACC", COMPILER);
    acc_device_t type = acc_get_device_type();
    if (type == acc_device_host) port.threads = 1;
    else port.gpu = acc_get_property_string(acc_get_device_num(type), type, acc_property_name);

    port.allocate = [](size_t bytes) { return acc_malloc(bytes); };
    port.release = [](void *memory) { acc_free(memory); };
    port.upload = [](void *to, const void *from, size_t n) { return acc_memcpy_to_device(to, (void *)from, n), NO_ERROR; };
    port.download = [](void *to, const void *from, size_t n) { return acc_memcpy_from_device(to, (void *)from, n), NO_ERROR; };
    port.fill = [](void *memory, int byte, size_t bytes) {
        unsigned char *each = (unsigned char *)memory;
#pragma acc parallel loop deviceptr(each)
        for (size_t i = 0; i < bytes; i++) each[i] = byte;
        return NO_ERROR;
    };
    port.wait = [] { return acc_wait_all(), NO_ERROR; };
    return &port;
}

#elif defined(OFFLOAD)
#include <omp.h>

// OpenMP has no call for a device's name. With the one that `finbench devices` shows, a report puts the two together.
#ifndef GPU_NAME
#define GPU_NAME "OpenMP's default device"
#endif

static int device;

template <typename Work> const char *for_each_item(Work work, uint64_t count) {
#pragma omp target teams distribute parallel for device(device) firstprivate(work)
    for (uint64_t i = 0; i < count; i++) work(i);
    return NO_ERROR;
}

static const char *copy(void *to, const void *from, size_t bytes, int to_device, int from_device) {
    return omp_target_memcpy(to, from, bytes, 0, 0, to_device, from_device) ? "omp_target_memcpy failed" : NO_ERROR;
}

const finbench_port *finbench_open(uint32_t threads) {
    port = textbook_port("OpenMP target", COMPILER);
    device = omp_get_num_devices() ? omp_get_default_device() : omp_get_initial_device();
    if (omp_get_num_devices()) {
        port.gpu = GPU_NAME;
    } else {
        int team = 0;
#pragma omp target teams distribute parallel for device(device) reduction(max : team) map(tofrom : team)
        for (uint32_t i = 0; i < threads; i++) team = omp_get_num_threads();
        port.threads = team;
    }

    port.allocate = [](size_t bytes) { return omp_target_alloc(bytes, device); };
    port.release = [](void *memory) { omp_target_free(memory, device); };
    port.upload = [](void *to, const void *from, size_t n) { return copy(to, from, n, device, omp_get_initial_device()); };
    port.download = [](void *to, const void *from, size_t n) { return copy(to, from, n, omp_get_initial_device(), device); };
    port.fill = [](void *memory, int byte, size_t bytes) {
        unsigned char *each = (unsigned char *)memory;
#pragma omp target teams distribute parallel for device(device) is_device_ptr(each)
        for (size_t i = 0; i < bytes; i++) each[i] = byte;
        return NO_ERROR;
    };
    // A target region is over when it returns.
    port.wait = [] { return NO_ERROR; };
    return &port;
}

#else

template <typename Work> const char *for_each_item(Work work, uint64_t count) {
#pragma omp parallel for num_threads(port.threads)
    for (uint64_t i = 0; i < count; i++) work(i);
    return NO_ERROR;
}

const finbench_port *finbench_open(uint32_t threads) {
    port = textbook_port("OpenMP", COMPILER);
    port.threads = threads;
    return &port;
}

#endif
